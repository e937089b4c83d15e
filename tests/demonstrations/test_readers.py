import json
import tracemalloc

import minari
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer

from tests.support.taught import recorded
from tests.support.worlds import Match
from tfagents_lab.demonstrations import npz, sources
from tfagents_lab.demonstrations.store import Demonstrations
from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.errors import InputError


def stored(*paths, env=None):
    found = sources.open_all(list(map(str, paths)))
    seen, done = (env.observation_space, env.action_space) if env else sources.spaces_of(found)
    return Demonstrations(found, Observations(seen), Actions(done))


def saved(folder, arrays, name="demos.npz"):
    np.savez(folder / name, **{key: value for key, value in arrays.items() if value is not None})
    return folder / name


def with_finals(arrays):
    ends = np.flatnonzero(arrays["terminations"]) + 1
    return {"observations": np.insert(arrays["observations"], ends, 0.5, axis=0)}


@pytest.mark.parametrize(
    "change",
    [
        with_finals,
        lambda a: {"observations": np.asfortranarray(a["observations"]).astype(">f8")},
        lambda a: {"actions": a["actions"][:, None].astype(float), "rewards": a["actions"]},
        lambda a: {"terminations": None, "terminals": a["terminations"].astype("float32")},
        lambda a: {"terminations": 0 * a["terminations"], "truncated": a["terminations"]},
    ],
)
@pytest.mark.parametrize("limit", [2**22, 40])
def test_the_ways_of_saving_give_the_same_steps(change, limit, tmp_path, monkeypatch):
    arrays = recorded(5)
    clean = stored(saved(tmp_path, arrays), env=Match())
    monkeypatch.setattr(npz, "_IN_MEMORY", limit)
    monkeypatch.setattr(npz, "_CHUNK", limit)
    other = stored(saved(tmp_path, arrays | change(arrays), "other.npz"), env=Match())
    assert other.digests == clean.digests and other.lengths.tolist() == [4] * 5
    observation, action = other.at(np.arange(20))
    np.testing.assert_array_equal(observation["observation"], arrays["observations"])
    np.testing.assert_array_equal(action, arrays["actions"] - 5)


def at_row(array, value):
    array = array.astype(float)
    array[13] = value
    return array


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("observations", lambda a: at_row(a, np.nan), "row 13: has a NaN or infinite observation"),
        ("actions", lambda a: at_row(a, 9), "row 13: the action 9.0 is not in Discrete"),
        ("actions", lambda a: at_row(a, 5.5), "row 13: the action 5.5 is not in Discrete"),
        ("actions", lambda a: at_row(a, np.inf), "row 13: has a NaN or infinite action"),
        ("actions", lambda a: np.eye(3)[a - 5], "row 0: an action has 3 numbers"),
        ("terminations", lambda a: at_row(a, 2), "row 13: terminations is 2.0"),
        ("terminations", lambda a: a[1:], r"terminations has shape \(19,\)"),
        ("terminations", lambda a: None, "holds observations, actions. Expected"),
        ("observations", lambda a: a[:, :2], r"row 0: The observation has shape \(2,\)"),
        ("observations", lambda a: a[2:], "has 18 rows. Expected 20, .* or 25"),
        ("observations", lambda a: a.astype(object), "holds Python objects"),
        ("actions", lambda a: a[:0], "holds no steps"),
    ],
)
def test_a_bad_step_is_refused_by_file_and_row(name, change, message, tmp_path):
    arrays = recorded(5)
    path = saved(tmp_path, arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match=f"demos.npz.*{message}"):
        stored(path, env=Match())


def test_no_array_is_passed_over_in_silence(tmp_path, caplog):
    arrays = recorded(2)
    path = saved(tmp_path, arrays | {"goal": arrays["actions"], "rewards": arrays["actions"]})
    assert len(stored(path, tmp_path).episodes) == 2  # It is named twice, and read once.
    assert "goal will not be used" in caplog.text and "rewards" not in caplog.text
    with pytest.raises(InputError, match="both observations and observations_goal"):
        stored(saved(tmp_path, arrays | {"observations_goal": arrays["actions"]}))


def test_an_action_in_other_units_is_refused_and_not_clipped(tmp_path):
    arrays = recorded(5, done="box")
    arrays["actions"][7] = 110
    with pytest.raises(InputError, match="row 7: an action holds 110, outside Box"):
        stored(saved(tmp_path, arrays), env=Match(done="box"))


def test_spaces_follow_from_all_the_files(tmp_path):
    parts = {"observations_cell": [0, 1], "observations/note": ["a", "b"], "terminations": [0, 1]}
    saved(tmp_path, parts | {"actions": [0, 1]}, "a.npz")
    saved(tmp_path, parts | {"actions": [3, 1], "observations_cell": [0, 6]}, "b.npz")
    seen, done = sources.spaces_of(sources.open_all([str(tmp_path)]))
    assert done == spaces.Discrete(4) and seen["cell"] == spaces.Discrete(7)
    assert isinstance(seen["note"], spaces.Text)
    with pytest.raises(InputError, match="may be choices or quantities"):
        stored(saved(tmp_path, parts | {"actions": [0.0, 1.0]}))


def test_a_file_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "_CHUNK", 2**20)
    frames = np.zeros((4000, 64, 64, 3), np.uint8)
    arrays = {"actions": np.arange(4000) % 3, "terminations": np.arange(4000) == 3999}
    np.savez_compressed(tmp_path / "large.npz", observations=frames, **arrays)
    tracemalloc.start()
    try:
        assert stored(tmp_path / "large.npz").lengths.tolist() == [4000]
        assert tracemalloc.get_traced_memory()[1] < frames.nbytes / 3
    finally:
        tracemalloc.stop()


@pytest.fixture
def written_by_minari(tmp_path, monkeypatch):
    def write(data_format, bad=0.0):
        monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
        arrays, env, episodes = recorded(3), Match(), []
        arrays["observations"][6] += bad
        for rows in np.arange(12).reshape(3, 4):
            seen = np.vstack([arrays["observations"][rows], np.ones((1, 3), "float32")])
            flags = dict.fromkeys(["terminations", "truncations"], arrays["terminations"][rows])
            own = {"observations": seen, "actions": arrays["actions"][rows], "rewards": [1.0] * 4}
            episodes.append(EpisodeBuffer(**own, **flags))
        both = {"observation_space": env.observation_space, "action_space": env.action_space}
        minari.create_dataset_from_buffers(
            "toy/match-v0", episodes, data_format=data_format, **both
        )
        return tmp_path / "toy" / "match-v0"

    return write


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_minari_is_read_by_id_and_by_folder(data_format, written_by_minari, tmp_path):
    folder = written_by_minari(data_format)
    expected = stored(saved(tmp_path, recorded(3)), env=Match()).digests
    for name in ("toy/match-v0", folder, folder / "data"):
        assert stored(name).digests == expected
    with pytest.raises(InputError, match="minari download"):
        stored("toy/other-v0")


@pytest.mark.filterwarnings("ignore")
def test_minari_is_refused_by_episode_and_never_runs_what_it_names(written_by_minari, tmp_path):
    folder = written_by_minari("hdf5", bad=np.nan)
    with pytest.raises(InputError, match="match-v0, episode 1, row 2: has a NaN"):
        stored(folder)
    facts = json.loads((path := folder / "data" / "metadata.json").read_text())
    call = {"id": "X-v0", "entry_point": "os:mkdir", "kwargs": {"path": str(tmp_path / "ran")}}
    del facts["action_space"]
    path.write_text(
        json.dumps(facts | {"env_spec": json.dumps(call | {"additional_wrappers": []})})
    )
    with pytest.raises(InputError, match="has no observation_space or action_space"):
        stored(folder)
    assert not (tmp_path / "ran").exists()


@settings(max_examples=25)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=9), st.integers(1, 8), st.integers(1, 4))
def test_parts_are_whole_episodes_and_each_step_is_scored_once(
    tmp_path_factory, lengths, length, rows
):
    steps = np.arange(sum(lengths))
    last = np.cumsum(lengths) - 1
    arrays = {
        "observations": steps + 0.5,
        "actions": 0 * steps,
        "terminations": np.isin(steps, last),
    }
    found = stored(saved(tmp_path_factory.mktemp("demos"), arrays))
    parts = found.split([0.2, 0.2], seed=0)
    assert sorted(np.concatenate(parts)) == list(range(len(lengths))) and len(parts[-1])
    for part in filter(len, parts):
        own = [step for step in steps if np.searchsorted(last, step) in part]
        sequences = found.sequences(part, length)
        scored = [b.observation["observation"][b.valid] for b in sequences.each(rows, in_time=True)]
        assert sorted(np.concatenate(scored).astype(int)) == own
        drawn = sequences.draw(np.random.default_rng(0), (2, 5), in_time=True)
        numbers = drawn.observation["observation"].astype(int)
        assert set(numbers.ravel()) <= set(own)
        np.testing.assert_array_equal(drawn.ended, np.isin(numbers, last))


def test_an_episode_with_a_copy_is_never_held_out(tmp_path):
    found = stored(saved(tmp_path, recorded(12)), saved(tmp_path, recorded(6), "copy.npz"))
    validation, test, _ = found.split([0.3, 0.3], seed=1)
    assert len(validation) and len(test)
    assert all(found.digests.count(found.digests[each]) == 1 for each in [*validation, *test])
