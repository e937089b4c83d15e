import json
import pickle
import sys
import types

import numpy as np
import pytest

from tests.support.rooms import key, write_layout, write_room
from tfagents_lab.config.worlds.object_navigation import ROOM_TYPES, ObjectNavigationSettings
from tfagents_lab.envs.object_navigation import benchmark, episodes, walks
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.benchmark import CLASSES, DONE, SAVN_CLASSES
from tfagents_lab.envs.object_navigation.dataset import Dataset
from tfagents_lab.envs.object_navigation.episodes import Episodes
from tfagents_lab.envs.object_navigation.poses import Pose
from tfagents_lab.envs.object_navigation.room import read_room
from tfagents_lab.errors import InputError


def entry(state="0.00|0.00|90|0", scene="FloorPlan22", target="Toaster"):
    return {"scene": scene, "goal_object_type": target, "task_data": [], "state": state}


@pytest.mark.parametrize(("name", "classes"), [("22", CLASSES), ("savn", SAVN_CLASSES)])
def test_the_published_lists_fit_the_splits_and_classes(public_data, name, classes):
    folder, count = public_data / "navigation" / f"splits_{name}", 0
    for room_type in ROOM_TYPES:
        for split in ("val", "test"):
            path = episodes.find_list(folder, room_type, split, savn=name == "savn")
            listed = episodes.read_list(path)
            plans = {benchmark.plan_named(each.scene) for each in listed}
            assert {(plan.room_type, plan.split) for plan in plans} == {(room_type, split)}
            assert {each.target for each in listed} <= set(classes)
            assert [e.start.key for e in listed] == [
                e["state"] for e in json.loads(path.read_text())
            ]
            count += len(listed)
    assert count == 8000


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_savns_pickles_are_read_without_its_code_or_pytorch(tmp_path, monkeypatch, protocol):
    def pretend(module, name, thing):
        thing.__module__, thing.__name__, thing.__qualname__ = module, name, name
        for path in (module.partition(".")[0], module):
            patch.setitem(sys.modules, path, sys.modules.get(path) or types.ModuleType(path))
        setattr(sys.modules[module], name, thing)
        return thing

    def reducing(function, *arguments):
        return type("Reduced", (), {"__reduce__": lambda _: (function, arguments)})()

    with monkeypatch.context() as patch:
        state = pretend("savn.offline_controller", "ThorAgentState", type("", (), {}))()
        vars(state).update(x=-1.4999, y=0.9, z=np.float64(0.25), rotation=315.0, horizon=0)
        storage = reducing(pretend("torch.storage", "_load_from_bytes", lambda: 0), b"\x80\x02")
        rebuild = pretend("torch._utils", "_rebuild_tensor_v2", lambda: 0)
        tensor = reducing(rebuild, storage, 0, (300,), (1,), False, None)
        listed = [entry(state) | {"glove_embedding": glove} for glove in (tensor, np.ones(300))]
        (tmp_path / "list.pkl").write_bytes(pickle.dumps(listed, protocol))
    expected = ("FloorPlan22", "Toaster", Pose(-150, 25, 315, 0))
    assert episodes.read_list(tmp_path / "list.pkl") == [expected] * 2


def listed_in(root, entries):
    write_room(root / "FloorPlan22", points=[(0, 0)])
    (root / "test_val_split").mkdir()
    (root / "test_val_split" / "kitchen_test_22.pkl").write_bytes(pickle.dumps(entries))
    return Dataset(ObjectNavigationSettings(scenes=(root,)))


def test_the_first_of_a_list_beside_the_scenes_are_played(tmp_path, caplog):
    entries = [entry(scene="FloorPlan24"), *(entry(key(0, 0, r, 30)) for r in (90, 0, 45))]
    data = listed_in(tmp_path, entries)
    starts, keys = data.episodes("test", 2)["kitchen"].start, data.split("test").atlas.rooms[0].keys
    assert [keys[start] for start in starts] == ["0.00|0.00|90|30", "0.00|0.00|0|30"]
    assert "the episodes in FloorPlan24 are left out" in caplog.text


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([entry(), entry("9.00|0.00|0|0")], "episode 2: .*FloorPlan22 has no state 9.00"),
        ([entry(target="Cat")], "episode 1: Cat is none of AlarmClock"),
        ([entry("north")], "episode 1: 'north' is not a state"),
        ([{"scene": "FloorPlan22"}], "expected a scene, a goal_object_type and a state"),
        ([entry(scene="FloorPlan21")], "none of its episodes"),
        ({}, "expected a list of episodes"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(tmp_path, entries, message):
    with pytest.raises(InputError, match=message):
        listed_in(tmp_path, entries).episodes("test", 10)


def test_more_drawn_episodes_add_to_the_same_ones(rooms):
    data = Dataset(ObjectNavigationSettings(scenes=(rooms,)))
    few, many = (np.array(data.episodes("val", count)["kitchen"]) for count in (5, 50))
    assert (many[:, :5] == few).all() and len(set(many[1])) > 20


@pytest.mark.parametrize("strict", [True, False])
def test_success_and_spl_count_done_and_every_turn(tmp_path, strict):
    write_layout(tmp_path / "room", [(0, 0), (5, 5)])
    room = read_room(benchmark.PLANS[0], tmp_path / "room")
    atlas, left, right = Atlas([room], CLASSES), 1, 2
    scripts = {
        "0.00|0.00|0|0": [DONE],
        "0.00|0.00|135|0": [right] * 5 + [DONE],  # Three turns to the left would do.
        "0.00|0.00|180|0": [DONE] + [left] * 4 + [DONE],
        "5.00|5.00|0|0": [left] * 9,  # There is no path.
    }
    actions, starts = list(map(iter, scripts.values())), list(map(room.keys.index, scripts))

    def agent(kept, *_):
        actions[:] = [actions[row] for row in kept]
        return np.array(list(map(next, actions)))

    goals = np.full(4, atlas.goal(0, "Toaster"))
    walked = walks.walk(atlas, Episodes(goals, np.array(starts)), agent, 8, strict)
    assert walked.length.tolist() == [1, 6, 1 if strict else 6, 8]
    assert walked.spl.tolist() == [1, 4 / 6, 0 if strict else 5 / 6, 0]
    assert walked.long.tolist() == [False, False, True, True]
    assert walked.returns[[0, 1, 3]].tolist() == pytest.approx([5, 4.95, -0.08])
