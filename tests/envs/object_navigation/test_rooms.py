import json
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import rooms
from tfagents_lab.config.worlds.object_navigation import ObjectNavigationSettings
from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.benchmark import CLASSES, DONE
from tfagents_lab.envs.object_navigation.dataset import Dataset
from tfagents_lab.envs.object_navigation.poses import Pose
from tfagents_lab.envs.object_navigation.room import read_room
from tfagents_lab.errors import InputError

KITCHEN = benchmark.PLANS[0]
GRID, DETR, START = "resnet18_featuremap.hdf5", "detr_features_22cls.hdf5", "0.00|0.25|45|0"


def training(folder, **flags):
    return Dataset(ObjectNavigationSettings(scenes=(folder,), **flags)).split("train")


def check_expert(folder, name):
    """Against a plain search. Returns how many states have no path."""
    room = read_room(KITCHEN, folder)
    atlas, slow = Atlas([room], CLASSES), rooms.slow_lengths(folder, name)
    goal, states = atlas.goal(0, name), np.arange(len(room))
    lengths, policy = atlas.length(goal, states), atlas.policy[atlas.offset[goal] + states]
    assert lengths.tolist() == [slow.get(key, -1) for key in room.keys]
    closer = lengths[atlas.successors] == lengths[:, None] - 1
    closer[:, DONE] = lengths == 1
    assert ((policy > 0) == closer).all()
    np.testing.assert_allclose(policy.sum(axis=1), lengths > 0, atol=1e-5)
    assert {room.keys[start] for start in atlas.starts(goal)} == {k for k in slow if k[-2:] == "|0"}
    return len(room) - len(slow)


@given(st.sets(st.tuples(st.integers(-3, 2), st.integers(-2, 2)), min_size=1, max_size=12))
def test_the_expert_knows_every_shortest_path(tmp_path_factory, points):
    folder = tmp_path_factory.mktemp("room") / "FloorPlan1"
    rooms.write_layout(folder, [(x / 4, z / 4) for x, z in points])
    check_expert(folder, "Toaster")


@pytest.mark.parametrize(("number", "whole"), [(1, True), (29, False), (211, False), (408, True)])
def test_real_layouts_even_where_they_fall_apart(public_data, tmp_path, number, whole):
    points = np.load(public_data / "navigation" / "layouts" / f"FloorPlan{number}-layout.npy")
    x, z = points[0].tolist()
    rooms.write_layout(tmp_path / "room", points.tolist(), {"Sink|": (x, z + 0.1)}, reach=0.11)
    assert (check_expert(tmp_path / "room", "Sink") == 0) == whole


def test_actions_follow_the_published_order_and_need_an_edge(tmp_path):
    rooms.write_layout(folder := tmp_path / "FloorPlan1")
    graph = json.loads((folder / "graph.json").read_text())
    graph["edges"] = graph.pop("links")  # As NetworkX now calls them.
    graph["edges"].remove({"source": "0.00|0.00|0|0", "target": "0.00|0.25|0|0"})
    (folder / "graph.json").write_text(json.dumps(graph), encoding="utf-8-sig")
    room = read_room(KITCHEN, folder)

    def after(key):
        return [room.keys[to] if to >= 0 else None for to in room.graph[room.keys.index(key)]]

    turned = ["0.00|0.00|90|0", "0.00|0.00|180|0"]
    assert after("0.00|0.00|135|0") == ["0.25|-0.25|135|0", *turned, None, "0.00|0.00|135|30"]
    assert after("0.00|0.00|0|0")[:2] == [None, "0.00|0.00|315|0"]
    assert Pose.parse("-0.00|0.25|315|30").key == "0.00|0.25|315|30"


def test_the_simulators_metadata_says_what_the_visibility_map_does(tmp_path):
    poses = rooms.write_layout(folder := tmp_path / "FloorPlan1")
    mapped, path = read_room(KITCHEN, folder), folder / "visible_object_map_1.5.json"
    visible = json.loads(path.read_text()).items()
    metadata = {
        k: {"objects": [{"objectId": o, "visible": k in v} for o, v in visible]} for k in poses
    }
    path.rename(folder / "metadata.json").write_text(json.dumps(metadata))
    np.testing.assert_equal(read_room(KITCHEN, folder).visible, mapped.visible)


def test_scenes_are_split_by_number():
    splits = [benchmark.plan_named(f"FloorPlan{n}").split for n in ("20", "221_physics", "430")]
    assert splits == ["train", "val", "test"]
    assert sum(plan.split == "test" for plan in benchmark.PLANS) == 20


def test_both_detectors_and_the_real_shapes_give_the_same_views(tmp_path):
    real = {"grid": (1, 512, 7, 7), "size": 256, "points": [(0, 0)]}
    detr, org = (
        training(rooms.write_room(tmp_path / kind / "FloorPlan1", detector=kind, **real))
        for kind in ("detr", "faster_rcnn")
    )
    views, room = detr.views(np.arange(16)), detr.atlas.rooms[0]
    np.testing.assert_equal(views, org.views(np.arange(16)))
    with h5py.File(room.folder / GRID) as file:
        assert views["grid"][3, 1, 2, 500] == file[room.keys[3]][0, 500, 1, 2]
    ahead = views["detections"][room.keys.index("0.00|0.00|0|0")]
    assert ahead.shape == (22, 261) and np.flatnonzero(ahead[:, -1]).tolist() == [21]
    np.testing.assert_allclose(ahead[21, -5:], [0.411, 0.411, 0.589, 0.589, 0.9], atol=1e-3)


def test_of_several_detections_of_a_class_the_best_is_kept(tmp_path):
    folder = rooms.write_room(tmp_path / "FloorPlan1", points=[(0, 0)])
    with h5py.File(folder / DETR, "a") as file:
        table = file["0.00|0.00|0|0"]
        table[50:53, 3:5] = [[0.95, 22], [0.99, 0], [0.5, 22]]  # Label 0 is no class.
    scores = training(folder).views(np.array([0]))["detections"][0, :, -1]
    assert scores.tolist() == pytest.approx([0] * 21 + [0.95])


def test_savn_folders_have_savns_targets_for_their_type_of_room(tmp_path):
    objects = {**rooms.OBJECTS, "Bowl|+00.75": (0.75, 0), "Pillow|-00.75": (0, -0.75)}
    atlas = training(rooms.write_room(tmp_path / "FloorPlan1_physics", objects, None)).atlas
    assert sorted(atlas.classes[goal] for goal in atlas.targets(0)) == ["Bowl", "Bowl", "Toaster"]


def test_files_that_disagree_are_named(tmp_path, caplog):
    first = rooms.write_room(tmp_path / "FloorPlan1", points=[(0, 0)])
    other = rooms.write_room(tmp_path / "FloorPlan2", points=[(0, 0.25)])
    shutil.copy(other / "visible_object_map_1.5.json", first)
    training(tmp_path)
    assert "of its entries are no state of graph.json" in caplog.text
    (first / DETR).unlink()
    with pytest.raises(InputError, match=f"FloorPlan1 lacks {DETR}"):
        training(tmp_path)
    rooms.write_layout(wide := tmp_path / "wide", [(0, 0), (0, 0.25)])
    (wide / "graph.json").write_text((wide / "graph.json").read_text().replace("0.25", "0.50"))
    with pytest.raises(InputError, match="no link is a step ahead"):
        read_room(KITCHEN, wide)


def replace(name, array):
    def edit(folder):
        with h5py.File(folder / name, "a") as file:
            del file[START]
            if array is not None:
                file[START] = array

    return edit


def overwrite(name, text):
    return lambda folder: (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "graph.json").unlink(), "graph.json: cannot be read: No such"),
        (lambda folder: (folder / GRID).unlink(), f"{GRID}: no such file"),
        (lambda folder: next(folder.glob("visible*")).unlink(), "has none of visible_object_map"),
        (lambda folder: folder.rename(folder.with_name("Kitchen")), "no scene is there"),
        (lambda folder: folder.rename(folder.with_name("FloorPlan21")), "no train scene"),
        (lambda folder: folder.with_name("FloorPlan1_physics").mkdir(), "are both FloorPlan1"),
        (overwrite("graph.json", '{"nodes": [{"id": "0|0|0|0"}'), "cannot be read as JSON"),
        (overwrite("graph.json", '{"directed": false, "nodes": [0]}'), "must be directed"),
        (overwrite("graph.json", "[]"), "expected NetworkX's node-link data"),
        (overwrite("graph.json", '{"nodes": [{"id": 7}], "links": []}'), "7 is not a state"),
        (overwrite("visible_object_map_1.5.json", '{"Pot|": 3}'), "a list of states for each"),
        (overwrite("visible_object_map_1.5.json", '{"Pot|": []}'), "no target is visible"),
        (overwrite(DETR, "version https://git-lfs"), "cannot be read as HDF5"),
        (replace(DETR, None), "no dataset for the state 0.00.0.25.45.0"),
        (replace(GRID, np.zeros((1, 4, 2, 3))), r"has shape \(1, 4, 2, 3\); expected \(1, 4, 2, 2"),
        (replace(GRID, np.full((1, 4, 2, 2), np.nan)), "45.0 is NaN or infinite"),
        (replace(GRID, np.full((1, 4, 2, 2), b"text")), "cannot be read as HDF5 of numbers"),
    ],
)
def test_a_bad_scene_is_refused_with_its_cause(tmp_path, damage, message):
    damage(rooms.write_room(tmp_path / "FloorPlan1", points=[(0, 0), (0, 0.25)]))
    with pytest.raises(InputError, match=message):
        split = training(tmp_path)
        split.atlas.targets(0)
        split.read_all()
