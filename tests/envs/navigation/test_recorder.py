import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import processes
from tests.support.scenes import slow_distances
from tfagents_lab.config.worlds.navigation import RecordingSettings
from tfagents_lab.envs.navigation import recorder
from tfagents_lab.envs.navigation.floor_plan import draw_floor_plan
from tfagents_lab.envs.navigation.paths import shortest_paths
from tfagents_lab.envs.navigation.scene import read_scene
from tfagents_lab.errors import InputError

SMALL = {"scene_count": 2, "scene_size": 5}


def datasets(path):
    with h5py.File(path) as dump:
        return {name: dump[name][()] for name in dump}


def test_the_command_records_what_training_would_cache_and_overwrites_nothing(tmp_path, caplog):
    result = processes.run("record", "--scene_count=2", "--scene_size=5", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["scenes"]
    first, second = (datasets(tmp_path / "scenes" / f"scene_0{n}.h5") for n in (0, 1))
    states = len(first["graph"])
    assert len({frame.tobytes() for frame in first["observation"]}) == states
    assert len(np.unique(first["resnet_feature"], axis=0)) == states
    np.testing.assert_array_equal(first["shortest_path_distance"], slow_distances(first["graph"]))
    assert not np.array_equal(first["observation"][0], second["observation"][0])

    cached = recorder.cached_scenes(RecordingSettings(**SMALL))
    np.testing.assert_equal(datasets(cached[0]), first)
    caplog.clear()
    assert recorder.cached_scenes(RecordingSettings(**SMALL)) == cached and not caplog.text
    with pytest.raises(InputError, match=r"scene_00\.h5 exists"):
        recorder.record(RecordingSettings(**SMALL), tmp_path / "scenes")


@given(size=st.integers(3, 14), seed=st.integers(0, 10_000))
def test_every_floor_plan_is_connected(size, seed):
    graph = recorder.grid_graph(draw_floor_plan(size, np.random.RandomState(seed)).walkable)
    assert (shortest_paths(graph, np.array([0])).distances >= 0).all()


def test_resnet_features(tmp_path):
    pytest.importorskip("safetensors", reason="needs the pretrained extra")
    try:
        recorder.record(
            RecordingSettings(scene_count=1, scene_size=3, features="resnet50"), tmp_path
        )
    except InputError as error:
        pytest.skip(f"needs a download: {error}")
    features = read_scene(tmp_path / "scene_00.h5").features
    assert features.shape[1:] == (1, 2048) and len(np.unique(features, axis=0)) == len(features)
