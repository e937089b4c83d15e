import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import processes
from tfagents_lab.config.worlds.object_navigation import ROOM_TYPES, ObjectNavigationSettings
from tfagents_lab.envs.doom.camera import Shot
from tfagents_lab.envs.object_navigation import features, furnishing, recorder
from tfagents_lab.envs.object_navigation.benchmark import CLASSES
from tfagents_lab.envs.object_navigation.dataset import Dataset
from tfagents_lab.errors import InputError

FEW = {"room_types": "bathroom", "train_rooms": 1, "held_out_rooms": 1}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    out = tmp_path_factory.mktemp("recorded")
    flags = [f"--{name}={value}" for name, value in FEW.items()]
    assert (
        processes.run("record", "--env=object_navigation", f"--out={out}", *flags).returncode == 0
    )
    return out


def test_detections_show_objects_where_they_stand(recorded):
    assert sorted(path.name for path in recorded.iterdir()) == [
        f"FloorPlan{n}" for n in (401, 421, 422)
    ]
    split = Dataset(ObjectNavigationSettings(scenes=(recorded,))).split("test")
    room, detections = split.atlas.rooms[0], split.read_all()["detections"]
    assert split.files.frames(room, [0])[0].shape == (120, 160, 3)
    for object_id in json.loads((room.folder / "visible_object_map_1.5.json").read_text()):
        name, x, _, z = object_id.split("|")
        dx, dz = (100 * np.array([x, z], float) - room.poses[:, :2]).T
        left, top, right, _, score = detections[:, CLASSES.index(name), -5:].T
        assert (room.visible[name] == (score > 0) & (np.hypot(dx, dz) <= 150)).all()
        shown, bearing = (
            score > 0,
            (np.degrees(np.arctan2(dx, dz)) - room.poses[:, 2] + 180) % 360 - 180,
        )
        assert np.corrcoef(bearing[shown], (left + right)[shown])[0, 1] > 0.9
        both = shown[::2] & shown[1::2]  # A state that looks down follows its level one.
        assert both.any() and (top[1::2] <= top[::2])[both].all()
    with pytest.raises(InputError, match="FloorPlan401 exists"):
        recorder.record(ObjectNavigationSettings(**FEW), recorded)


def test_misses_and_noise_touch_only_the_detections(recorded):
    clean, noisy = (
        Dataset(ObjectNavigationSettings(**flags)).split("train")
        for flags in ({"scenes": recorded}, FEW | {"detection_misses": 0.3, "detection_noise": 0.1})
    )
    np.testing.assert_equal(clean.atlas.lengths, noisy.atlas.lengths)
    exact, rough = clean.read_all(), noisy.read_all()
    np.testing.assert_equal(exact["grid"], rough["grid"])
    found, kept = exact["detections"][..., -1] > 0, rough["detections"][..., -1] > 0
    assert kept.sum() / found.sum() == pytest.approx(0.7, abs=0.06) and found[kept].all()
    assert 0 < np.abs(exact["detections"] - rough["detections"])[kept][:, -5:-1].mean() < 0.03


@given(st.sampled_from(ROOM_TYPES), st.integers(0, 2**31))
def test_every_room_has_objects_within_reach(room_type, seed):
    interior = furnishing.furnish(room_type, np.random.RandomState(seed))
    assert len(interior.items) >= 2
    for _, x, z in interior.items:
        assert min(math.dist((x, z), point) for point in interior.points) <= 150


def test_objects_tend_to_stand_with_their_neighbours():
    kitchens = [furnishing.furnish("kitchen", np.random.RandomState(seed)) for seed in range(60)]
    places = [{name: (x, z) for name, x, z in kitchen.items} for kitchen in kitchens]
    pan, plate = (
        np.median([math.dist(each["StoveBurner"], each[name]) for each in places if name in each])
        for name in ("Pan", "Plate")
    )
    assert pan < 75 < 150 < plate


@pytest.mark.slow
def test_resnet_views_are_of_the_pixels_alone():
    try:
        extract = features.make_extractor(ObjectNavigationSettings(views="resnet18"))
    except InputError as error:
        pytest.skip(f"needs a download: {error}")
    wall = np.full((120, 160, 3), 90, np.uint8)
    marked = wall.copy()
    marked[95:103, 135:143] = 255, 0, 0
    depth = np.zeros((120, 160), np.uint8)
    near, far, seen = extract(
        [Shot(wall, depth, {}), Shot(wall, depth + 9, {}), Shot(marked, depth, {})]
    )
    assert near.shape == (1, 128, 3, 4) and np.array_equal(near, far)
    assert np.abs(seen - near).sum(axis=(0, 1)).argmax() == 11  # The bottom right cell.
