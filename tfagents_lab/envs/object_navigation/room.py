"""Finds scene folders, and reads the graph of each and what is visible from where."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.benchmark import Plan
from tfagents_lab.envs.object_navigation.poses import Pose
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_log = logging.getLogger(__name__)

GRAPH = "graph.json"
VISIBILITY = "visible_object_map_1.5.json"
_VISIBILITY_FILES = (VISIBILITY, "visible_object_map.json", "metadata.json")
MAX_STATES = 50_000


@dataclasses.dataclass(frozen=True, eq=False)
class Room:
    """All of a scene but its views. States are numbered in the order of their poses."""

    plan: Plan
    folder: Path
    states: dict[Pose, int]
    keys: list[str]  # Each state as the scene's files spell it.
    graph: np.ndarray  # [N, 5] the state that each action but Done leads to; -1 if it fails.
    visible: dict[str, np.ndarray]  # By class, [N] whether any instance is. None is all false.
    instances: dict[str, int]  # By class, how many are visible from somewhere.

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def poses(self) -> np.ndarray:
        return np.array(list(self.states))


def find_folders(paths: Sequence[Path]) -> dict[Plan, Path]:
    """Returns the scenes' folders, from paths that are each such a folder or a folder of them."""
    found: dict[Plan, Path] = {}
    for path in paths:
        for plan, folder in _scenes_in(path):
            if not found.setdefault(plan, folder).samefile(folder):
                raise InputError(f"{found[plan]} and {folder} are both {plan.name}. Drop one.")
    return {plan: found[plan] for plan in benchmark.PLANS if plan in found}


def read_room(plan: Plan, folder: Path) -> Room:
    keys, edges = _read_graph(folder / GRAPH)
    states: dict[Any, int] = {pose: state for state, pose in enumerate(keys)}
    graph = [[states[to] if (pose, to) in edges else -1 for to in pose.moves()] for pose in keys]
    if any(a[:2] != b[:2] for a, b in edges) and all(row[0] < 0 for row in graph):
        raise InputError(f"{folder / GRAPH}: no link is a step ahead on a grid of 0.25 m.")

    by_key = {key: state for state, key in enumerate(keys.values())}
    visible: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(len(keys), bool))
    instances = collections.Counter[str]()
    strays = 0
    path = next((folder / name for name in _VISIBILITY_FILES if (folder / name).exists()), None)
    if path is None:
        raise InputError(f"{folder}: has none of {', '.join(_VISIBILITY_FILES)}.")
    for object_id, listed in _read_visibility(path).items():
        numbers = [
            by_key[key] if key in by_key else states.get(_parse(path, key)) for key in listed
        ]
        strays += numbers.count(None)
        if rows := [state for state in numbers if state is not None]:
            name = object_id.partition("|")[0]
            visible[name][rows] = True
            instances[name] += 1
    if strays:
        _log.warning("%s: %d of its entries are no state of %s.", path, strays, GRAPH)
    successors = np.array(graph, np.int32)
    return Room(plan, folder, states, [*keys.values()], successors, {**visible}, {**instances})


def _scenes_in(path: Path) -> list[tuple[Plan, Path]]:
    try:
        folders = [path] if benchmark.plan_named(path.absolute().name) else sorted(path.iterdir())
    except OSError as error:
        raise InputError(f"--scenes={path}: cannot be listed: {error.strerror}.") from None
    named = ((benchmark.plan_named(each.absolute().name), each) for each in folders)
    if found := [(plan, folder) for plan, folder in named if plan and folder.is_dir()]:
        return found
    raise InputError(
        f"--scenes={path}: no scene is there. Expected folders FloorPlan1 to 30, 201 to 230, 301 "
        "to 330 or 401 to 430, as `python -m tfagents_lab.record --env=object_navigation` makes."
    )


def _read_graph(path: Path) -> tuple[dict[Pose, str], set[tuple[Pose, Pose]]]:
    """Returns each pose's key, and the edges.

    NetworkX calls those `edges` since its version 3.6.
    """
    data = documents.read_json(path)
    try:
        if not 0 < (count := len(data["nodes"])) <= MAX_STATES:
            raise InputError(f"{path}: has {count:,} states; expected 1 to {MAX_STATES:,}.")
        if data.get("directed") is False:
            raise InputError(f"{path}: the graph must be directed.")
        poses = {node["id"]: _parse(path, node["id"]) for node in data["nodes"]}
        links = [(link["source"], link["target"]) for link in data.get("edges") or data["links"]]
        if strays := [end for link in links for end in link if end not in poses]:
            raise InputError(f"{path}: a link ends at {strays[0]!r:.80}, which is not a node.")
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{path}: expected NetworkX's node-link data: nodes with an id, and links with a "
            "source and a target."
        ) from None
    edges = {(poses[source], poses[target]) for source, target in links}
    return dict(sorted((pose, key) for key, pose in poses.items())), edges


def _read_visibility(path: Path) -> dict[str, list[str]]:
    """Returns the states in which each object is visible, from that map or the simulator's
    metadata.
    """
    data = documents.read_json(path)
    try:
        if all(_all_text(listed) for listed in data.values()):
            return data
        found = collections.defaultdict(list)
        for key, metadata in data.items():
            for each in metadata["objects"]:
                if each["visible"]:
                    found[str(each["objectId"])].append(key)
        return found
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{path}: expected a list of states for each object's id, or the simulator's metadata "
            "for each state."
        ) from None


def _all_text(items: Iterable[Any]) -> bool:
    return isinstance(items, list) and all(isinstance(item, str) for item in items)


def _parse(path: Path, key: str) -> Pose:
    try:
        return Pose.parse(key)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
