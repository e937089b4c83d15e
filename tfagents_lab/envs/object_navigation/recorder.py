"""Records furnished rooms as offline AI2-THOR folders, with ViZDoom's labels as the detector."""

import contextlib
import itertools
import json
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tfagents_lab.config.worlds.object_navigation import ObjectRecordingSettings
from tfagents_lab.envs.object_navigation import benchmark, features, furnishing, room, view_files
from tfagents_lab.envs.object_navigation.benchmark import Plan
from tfagents_lab.envs.object_navigation.furnishing import Item
from tfagents_lab.envs.object_navigation.poses import Pose, poses_at
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

_RANGE = 150  # Centimetres, within which an object that shows counts as visible.
_PATCH = 2  # Colours along a box.
_SHOTS_AT_ONCE = 8
_SURE_AREA = 100  # Pixels. Smaller boxes score less.
_FILMED_RANK = 22  # Only the first test scene of each type keeps its frames, which are large.


def record(settings: ObjectRecordingSettings, folder: Path) -> None:
    """Records scenes. One that is already in `folder` is an error, and is never overwritten."""
    plans = _plans(settings)
    for plan in plans:
        if (folder / plan.name).exists():
            raise InputError(f"{folder / plan.name} exists. Choose another --out, or delete it.")
    _record_all(settings, plans, folder)


def cached_scenes(settings: ObjectRecordingSettings) -> list[Path]:
    """Returns the folders of these scenes in the user's cache, and records any that it lacks."""
    detector = f"misses{settings.detection_misses}-noise{settings.detection_noise}"
    views = "" if settings.views == "blocks" else f"-{settings.views}"
    folder = files.cache() / "rooms" / f"seed{settings.scene_seed}-{detector}{views}"
    plans = _plans(settings)
    _record_all(settings, [plan for plan in plans if not (folder / plan.name).exists()], folder)
    return [folder / plan.name for plan in plans]


def write_layout(folder: Path, poses: Sequence[Pose], seen: Mapping[str, list[Pose]]) -> None:
    """Writes the grid, the graph of all moves among `poses`, and where each object is visible."""
    keys: dict[tuple[int, ...], str] = {pose: pose.key for pose in poses}
    points = dict.fromkeys((pose.x / 100, pose.z / 100) for pose in poses)
    links = [(keys[pose], keys[to]) for pose in poses for to in pose.moves() if to in keys]
    for name, content in {
        "grid.json": [{"x": x, "y": 0.0, "z": z} for x, z in points],
        room.GRAPH: {
            **{"directed": True, "multigraph": False, "graph": {}},
            "nodes": [{"id": key} for key in keys.values()],
            "links": [{"source": source, "target": target} for source, target in links],
        },
        room.VISIBILITY: {name: [keys[pose] for pose in each] for name, each in seen.items()},
    }.items():
        (folder / name).write_text(json.dumps(content))


def _plans(settings: ObjectRecordingSettings) -> list[Plan]:
    ranks = [*range(1, 1 + settings.train_rooms), *range(21, 21 + 2 * settings.held_out_rooms)]
    wanted = settings.room_types
    return [plan for plan in benchmark.PLANS if plan.rank in ranks and plan.room_type in wanted]


def _record_all(settings: ObjectRecordingSettings, plans: Sequence[Plan], root: Path) -> None:
    if not plans:
        return
    extract = features.make_extractor(settings)
    for done, plan in enumerate(plans, start=1):
        with files.creating_folder(root / plan.name) as folder:
            states = _record_room(settings, plan, folder, extract)
        _log.info("Recorded %s (%d of %d): %d states", root / plan.name, done, len(plans), states)


def _record_room(
    settings: ObjectRecordingSettings, plan: Plan, folder: Path, extract: features.Extractor
) -> int:
    from tfagents_lab.envs.doom.camera import survey  # ViZDoom is loaded only when used.

    random = np.random.RandomState([settings.scene_seed, plan.number])
    interior = furnishing.furnish(plan.room_type, random)
    items = interior.items
    poses = poses_at(interior.points)
    cameras = [(*furnishing.in_map(x, z), (90 - turn) % 360, tilt) for x, z, turn, tilt in poses]
    seen: dict[Item, list[Pose]] = {item: [] for item in items}
    with contextlib.ExitStack() as stack:
        grids, detections, *images = (
            stack.enter_context(view_files.writer(folder / name))
            for name in (view_files.FEATURES, view_files.DETR)
            + (view_files.IMAGES,) * (plan.rank == _FILMED_RANK)
        )
        shots = stack.enter_context(contextlib.closing(survey(interior.map_file, cameras)))
        batches = iter(lambda: list(itertools.islice(shots, _SHOTS_AT_ONCE)), [])
        views = (view for some in batches for view in zip(some, extract(some), strict=True))
        for pose, (shot, grid) in zip(poses, views, strict=True):
            image = Image.fromarray(shot.frame)
            rows = []
            for index, box in sorted(shot.boxes.items()):
                item = items[index]
                if math.dist((item.x, item.z), (pose.x, pose.z)) <= _RANGE:
                    seen[item].append(pose)
                if random.rand() >= settings.detection_misses:
                    rows.append(_detect(item, box, image, settings.detection_noise, random))
            grids(pose.key, grid)
            detections(pose.key, view_files.detr_table(rows, len(items), 3 * _PATCH**2))
            for write in images:
                write(pose.key, shot.frame)
    write_layout(folder, poses, {_object_id(item): each for item, each in seen.items()})
    return len(poses)


def _detect(
    item: Item,
    box: tuple[int, int, int, int],
    image: Image.Image,
    noise: float,
    random: np.random.RandomState,
) -> view_files.Detection:
    width = box[2] - box[0]
    height = box[3] - box[1]
    *shifts, doubt = noise * random.randn(5)
    corners = (box + np.multiply(shifts, [width, height] * 2)) / (image.size * 2)
    patch = image.crop(box).resize((_PATCH, _PATCH), Image.Resampling.BOX)
    return view_files.Detection(
        benchmark.CLASSES.index(item.name),
        appearance=np.asarray(patch).ravel() / 255,
        box=corners.clip(0, 1) * benchmark.IMAGE_SIZE,
        score=(1 + min(1, width * height / _SURE_AREA)) / 2 * math.exp(-abs(doubt)),
    )


def _object_id(item: Item) -> str:
    return f"{item.name}|{item.x / 100:+06.2f}|+00.00|{item.z / 100:+06.2f}"
