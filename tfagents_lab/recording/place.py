"""Builds a navigation scene from a user's pictures and the table of their poses."""

import logging

import numpy as np

from tfagents_lab.config.record import PlaceSettings
from tfagents_lab.data import camera_poses
from tfagents_lab.data.camera_poses import Poses
from tfagents_lab.data.vision import images
from tfagents_lab.envs.navigation.features import make_extractor
from tfagents_lab.envs.navigation.paths import shortest_paths
from tfagents_lab.envs.navigation.scene import MAX_STATES, SUFFIXES, Scene, write_scene
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_ASIDE = 22.5  # Degrees by which a move may turn, or go off its heading.
_SAME_HEADING = 5.0
_REACH = 1.5  # Of a move, in step lengths.
_SIDE = 224  # Of a frame for the ResNet, which was trained on such.
_FORWARD, _RIGHT, _LEFT, _BACKWARD = range(4)


def record(settings: PlaceSettings) -> None:
    path = settings.out
    if path.suffix.lower() not in SUFFIXES:
        path /= f"{(settings.pictures or settings.poses.parent).resolve().name or 'place'}.h5"
    if path.exists():
        raise InputError(f"{path} exists. Choose another --out, or delete it.")
    poses = camera_poses.read(settings)
    if len(poses.rows) > MAX_STATES:
        raise InputError(f"{settings.poses}: lists more than the limit of {MAX_STATES:,} pictures.")
    place, centres = _positions(poses, settings.position_tolerance)
    step = settings.step_length or _usual_step(poses, centres)
    graph = _graph(poses, place, centres, step)
    distances = shortest_paths(graph, np.arange(len(graph))).distances.T
    _require_connected(poses, distances, step)
    frames = _frames(poses, settings)
    features = make_extractor(settings)(frames)[:, None]
    write_scene(Scene(path, features, graph, centres[place], poses.heading), frames, distances)
    _log.info(
        "Recorded %s: %d states at %d positions, %g apart, with headings %s and %d marked blocked",
        *(path, len(graph), len(centres), step, settings.headings, poses.blocked.sum()),
    )


def _positions(poses: Poses, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the number of each picture's position, and the `[P, 2]` centres of those."""
    place = np.full(len(poses.rows), -1)
    centres: list[np.ndarray] = []
    for first, location in enumerate(poses.location):
        if place[first] < 0:
            near = (place < 0) & (np.hypot(*(poses.location - location).T) <= tolerance)
            place[near] = len(centres)
            centres.append(poses.location[near].mean(axis=0))
            if near.sum() == 1:
                raise poses.rows[first].refuse(
                    f"no other picture was taken within {tolerance:g} of ({location[0]:g}, "
                    f"{location[1]:g}), so the agent could not turn there. Check its x and y, or "
                    "raise --position_tolerance."
                )
    return place, np.array(centres)


def _usual_step(poses: Poses, centres: np.ndarray) -> float:
    if len(centres) == 1:
        raise InputError(f"{poses.rows[0].origin}: all pictures were taken at one position.")
    return float(np.median([np.partition(np.hypot(*(centres - at).T), 1)[1] for at in centres]))


def _graph(poses: Poses, place: np.ndarray, centres: np.ndarray, step: float) -> np.ndarray:
    """Returns the `[N, 4]` state that each action leads to, or -1 for a collision."""
    graph = np.full((len(place), 4), -1, np.int32)
    views = [np.flatnonzero(place == number) for number in range(len(centres))]
    for states in views:
        states = states[np.argsort(poses.heading[states], kind="stable")]
        graph[states, _RIGHT] = following = np.roll(states, -1)
        graph[states, _LEFT] = np.roll(states, 1)
        for pair in np.sort([states, following], axis=0).T:
            if _angle(*poses.heading[pair]) < _SAME_HEADING:
                raise poses.rows[pair[1]].refuse(
                    f"has the position and the heading of row {poses.rows[pair[0]].key}."
                )

    def neighbour(state: int, turn: int) -> int:
        """Returns the nearest position in reach that lies so many degrees from the heading."""
        east, north = (centres - centres[place[state]]).T
        distance = np.hypot(east, north)
        aside = _angle(np.degrees(np.arctan2(east, north)), poses.heading[state] + turn)
        fits = (distance > 0) & (distance <= _REACH * step) & (aside <= _ASIDE)
        return int(np.where(fits, distance, np.inf).argmin()) if fits.any() else -1

    blocked = np.flatnonzero(poses.blocked).tolist()
    walls = {frozenset([place[state], neighbour(state, 0)]) for state in blocked}
    for state, row in enumerate(poses.rows):
        for action, turn, side in ((_FORWARD, 0, "ahead of"), (_BACKWARD, 180, "behind")):
            if (there := neighbour(state, turn)) < 0 or frozenset([place[state], there]) in walls:
                continue
            angles = _angle(poses.heading[views[there]], poses.heading[state])
            if angles.min() > _ASIDE:
                raise row.refuse(
                    f"one step {side} it lies the position of row "
                    f"{poses.rows[views[there][0]].key}, which has no picture with its heading. "
                    "Add that picture, or mark a wall between them in a column named blocked."
                )
            graph[state, action] = views[there][angles.argmin()]
    return graph


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the degrees between two headings, from 0 to 180."""
    return np.abs((first - second + 180) % 360 - 180)


def _require_connected(poses: Poses, distances: np.ndarray, step: float) -> None:
    joined = (distances >= 0) & (distances.T >= 0)
    centre = int(joined.sum(axis=1).argmax())
    if len(cut_off := np.flatnonzero(~joined[centre])):
        raise poses.rows[cut_off[0]].refuse(
            f"no path joins it to row {poses.rows[centre].key}, and {len(cut_off)} pictures are "
            f"cut off in all. A move goes at most {_REACH * step:g}, and within {_ASIDE:g} degrees "
            "of a heading. Check its position, add pictures between, or raise --step_length."
        )


def _frames(poses: Poses, settings: PlaceSettings) -> np.ndarray:
    """Returns `[N, H, W, 3]` bytes, in the proportions of the first picture."""
    frames = []
    size = [120, 160] if settings.features == "pixels" else []
    seen: dict[int, int] = {}
    for state, (row, path) in enumerate(zip(poses.rows, poses.pictures, strict=True)):
        try:
            pixels = images.read(path)
        except InputError as error:
            raise row.refuse(str(error)) from None
        longest = max(pixels.shape[:2])
        size = size or [max(32, round(_SIDE * side / longest)) for side in pixels.shape[:2]]
        small = images.with_channels(images.resized(pixels, *size), 3)
        frames.append(np.round(255 * small.clip(0, 1)).astype(np.uint8))
        if (other := seen.setdefault(hash(frames[-1].tobytes()), state)) != state:
            raise row.refuse(f"has the same picture as row {poses.rows[other].key}.")
    return np.stack(frames)
