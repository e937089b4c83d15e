import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import write_dump
from tfagents_lab.config.worlds.navigation import NavigationSettings
from tfagents_lab.envs.navigation.scene import read_scenes
from tfagents_lab.envs.navigation.targets import choose_targets, trainable_states
from tfagents_lab.errors import InputError


@given(seed=st.integers(0, 1000), counts=st.tuples(*[st.integers(1, 3)] * 3))
def test_drawn_targets_have_cells_of_their_own(scenes, seed, counts):
    settings = NavigationSettings(
        scene_seed=seed,
        targets_per_scene=counts[0],
        validation_targets_per_scene=counts[1],
        test_targets_per_scene=counts[2],
    )
    (hall,) = read_scenes([scenes / "hall.h5"])
    targets = choose_targets([hall], settings)
    assert len({target.state // 4 for target in targets}) == sum(counts)
    held_out = {target.state // 4 for target in targets if target.split != "train"}
    assert trainable_states(hall, targets).tolist() == [
        s for s in range(36) if s // 4 not in held_out
    ]


def test_listed_targets_name_the_tasks(scenes):
    settings = NavigationSettings(targets="kitchen:3,9,hall:1", validation_targets="hall:20")
    tasks = [target.task for target in choose_targets(read_scenes([scenes]), settings)]
    assert tasks == ["hall-1", "hall-val-20", "kitchen-3", "kitchen-9"]


def test_listed_targets_that_share_a_cell_across_splits_are_warned_of(scenes, caplog):
    choose_targets(
        read_scenes([scenes / "hall.h5"]), NavigationSettings(targets="4,8,9", test_targets="5")
    )
    assert "the targets 4, 5 share their cells" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"targets": "12"}, r"room\.h5: --targets has 12, but the last state is 11"),
        ({"targets": "9"}, r"room\.h5: target 9 of --targets is unreachable"),
        ({"targets": "1", "validation_targets": "1"}, "in both --targets and --validation_targets"),
        ({"targets": "rom:1"}, "there is no scene rom"),
        ({"targets_per_scene": 3}, "only 2 cells are left"),
    ],
)
def test_bad_targets_are_refused(tmp_path, flags, message):
    with_island = write_dump(tmp_path / "room.h5", cells=[(0, 0), (0, 1), (5, 5)])
    with pytest.raises(InputError, match=message):
        choose_targets(read_scenes([with_island]), NavigationSettings(**flags))
