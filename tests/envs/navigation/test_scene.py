import shutil

import h5py
import numpy as np
import pytest

from tests.support.scenes import write_dump
from tfagents_lab.envs.navigation import scene as scene_module
from tfagents_lab.envs.navigation.scene import read_scene, read_scenes
from tfagents_lab.errors import InputError

DATASETS = ["resnet_feature", "location", "rotation", "graph", "shortest_path_distance"]


def with_value(index, value):
    def change(array):
        array = array.astype(float)
        array[index] = value
        return array

    return change


@pytest.mark.parametrize("dtype", ["f8", ">f4", "i2"])
def test_any_numeric_type_reads_the_same(tmp_path, dtype):
    plain = read_scene(write_dump(tmp_path / "a.h5"))
    casts = {name: lambda array: array.astype(dtype) for name in ("graph", "rotation")}
    other = read_scene(write_dump(tmp_path / "b.h5", resnet_feature=np.float64, **casts))
    for name in ("graph", "rotation", "features"):
        np.testing.assert_array_equal(getattr(other, name), getattr(plain, name))


def test_a_dump_of_real_size_is_read_without_its_frames_or_spare_variants(tmp_path):
    path = write_dump(tmp_path / "a.h5", observation=None, resnet_feature=None)
    with h5py.File(path, "a") as dump:
        dump.create_dataset("resnet_feature", (36, 10, 2048), "f4", fillvalue=1)
        # Stored in a file that is not there, so that any read of a frame fails.
        absent = [(str(tmp_path / "absent"), 0, h5py.h5f.UNLIMITED)]
        dump.create_dataset("observation", (36, 300, 400, 3), "u1", external=absent)
    scene = read_scene(path, variants=3)
    assert scene.features.shape == (36, 3, 2048)
    with pytest.raises(InputError, match="cannot be read"):
        scene.frames([0])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        *(({name: None}, f"the dataset '{name}' is missing") for name in DATASETS),
        ({"graph": with_value((5, 2), 36)}, "out of range: action 2 at state 5 leads to 36"),
        ({"graph": with_value((5, 2), -2)}, "out of range"),
        ({"graph": with_value((5, 2), 1.5)}, "out of range"),
        ({"graph": lambda graph: graph[:-1]}, r"'graph' has shape \(35, 4\); expected 36 x 4"),
        ({"resnet_feature": with_value((7, 0, 3), np.nan)}, "NaN or infinite at state 7"),
        ({"resnet_feature": lambda array: array[:, 0]}, "36 x variants x features"),
        ({"rotation": np.array([b"north"] * 36)}, "expected numbers"),
        ({"location": np.zeros((scene_module.MAX_STATES + 1, 2))}, "the limit is 10,000"),
    ],
)
def test_a_bad_dump_is_refused_by_file_and_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"bad\.h5: .*{cause}"):
        read_scene(write_dump(tmp_path / "bad.h5", **changes))


def test_files_that_are_not_whole_dumps(tmp_path):
    path = write_dump(tmp_path / "cut.h5")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"cut\.h5: cannot be read as HDF5"):
        read_scenes([path])
    with pytest.raises(InputError, match=r"absent\.h5: no such scene file"):
        read_scenes([tmp_path / "absent.h5"])


def test_a_folder_gives_its_dumps_by_name_and_skips_other_files(scenes, tmp_path):
    folder = shutil.copytree(scenes, tmp_path / "copy")
    (folder / "._hall.h5").write_text("macOS metadata")
    (folder / "README").write_text("notes")
    assert [scene.name for scene in read_scenes([folder])] == ["hall", "kitchen"]
    with pytest.raises(InputError, match="is also named hall"):
        read_scenes([folder, scenes])
