"""The fixed episodes of validation and test: read from the published lists, or else drawn."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.poses import Pose
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_log = logging.getLogger(__name__)

_STAND_INS: documents.StandIns = {
    "ThorAgentState": documents.Fields,  # Its module differs between the projects.
    "torch._utils._rebuild_tensor": documents.nothing,
    "torch._utils._rebuild_tensor_v2": documents.nothing,
    "torch.storage._load_from_bytes": documents.nothing,
}


class Listed(NamedTuple):
    scene: str
    target: str  # A class.
    start: Pose


class Episodes(NamedTuple):
    """`[E]` each, numbered as in an atlas."""

    goal: np.ndarray
    start: np.ndarray


def read_list(path: Path) -> list[Listed]:
    is_json = path.suffix == ".json"
    entries = documents.read_json(path) if is_json else documents.read_pickle(path, _STAND_INS)
    if not isinstance(entries, list):
        raise InputError(f"{path}: expected a list of episodes.")
    listed = []
    for number, entry in enumerate(entries, start=1):
        try:
            listed.append(_listed(entry))
        except ValueError as error:
            raise InputError(f"{path}, episode {number}: {error}.") from None
    return listed


def find_list(folder: Path, room_type: str, split: str, savn: bool) -> Path:
    if not folder.is_dir():
        raise InputError(f"--episode_lists={folder}: expected the folder that holds the lists.")
    stem = f"{room_type}_{split}{'' if savn else '_22'}"
    for path in (folder / f"{stem}.json", folder / f"{stem}.pkl"):
        if path.exists():
            return path
    whose = "SAVN's targets" if savn else "the 22 classes"
    raise InputError(f"{folder} has neither {stem}.pkl nor .json, the episodes for {whose}.")


def from_list(path: Path, atlas: Atlas) -> Episodes:
    """Returns the listed episodes whose scenes the atlas has, in their order."""
    rooms = {room.plan: index for index, room in enumerate(atlas.rooms)}
    rows = []
    absent = set()
    for number, (scene, target, start) in enumerate(read_list(path), start=1):
        plan = benchmark.plan_named(scene)
        place = f"{path}, episode {number}"
        if plan not in rooms:
            absent.add(scene)
            continue
        room = atlas.rooms[index := rooms[plan]]
        if target not in atlas.classes:
            raise InputError(f"{place}: {target:.80} is none of {', '.join(atlas.classes)}.")
        if start not in room.states:
            raise InputError(
                f"{place}: {room.folder} has no state {start.key}. Was the list made for these "
                "scenes?"
            )
        rows.append((atlas.goal(index, target), atlas.first_state[index] + room.states[start]))
    if not rows:
        raise InputError(f"{path}: none of its episodes is in a scene of this split of --scenes.")
    if absent:
        _log.warning(
            "%s: the episodes in %.200s are left out, as this split has no such scene. The scores "
            "are not the benchmark's.",
            *(path, ", ".join(sorted(absent))),
        )
    episodes = Episodes(*np.array(rows).T)
    if lost := np.count_nonzero(atlas.length(*episodes) < 0):
        _log.warning("%s: %d of %d episodes have no path, and must fail.", path, lost, len(rows))
    return episodes


def draw(atlas: Atlas, room_type: str, count: int, seed: int) -> Episodes:
    """Draws episodes as training does, with the rooms in turn. A larger count only adds to them."""
    random = np.random.RandomState(seed)  # NumPy guarantees its stream.
    rooms = [i for i, room in enumerate(atlas.rooms) if room.plan.room_type == room_type]
    targets = [atlas.targets(room) for room in rooms]
    rows = []
    for episode in range(count):
        goal = random.choice(targets[episode % len(rooms)])
        rows.append((goal, random.choice(atlas.starts(goal))))
    return Episodes(*np.array(rows).T)


def _listed(entry: Any) -> Listed:
    try:
        scene, target, state = entry["scene"], entry["goal_object_type"], entry["state"]
        if isinstance(state, str):
            start = Pose.parse(state)
        else:
            start = Pose.of(*map(float, (state.x, state.z, state.rotation, state.horizon)))
        if isinstance(scene, str) and isinstance(target, str):
            return Listed(scene, target, start)
    except (AttributeError, LookupError, OverflowError, TypeError):
        pass
    raise ValueError("expected a scene, a goal_object_type and a state")
