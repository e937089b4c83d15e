"""A GIF of a search: the agent's view, a view of the object, and the path on a map."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.envs.navigation.video import Take, save_takes
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.dataset import Split
from tfagents_lab.envs.object_navigation.episodes import Episodes
from tfagents_lab.envs.object_navigation.room import Room
from tfagents_lab.envs.object_navigation.view_files import IMAGES, ViewFiles
from tfagents_lab.envs.object_navigation.walks import Walks


def choose(split: Split, episodes: Episodes, count: int) -> Episodes:
    """Returns the first episodes that have a path, in scenes that have frames."""
    atlas = split.atlas
    rooms = atlas.room_of[episodes.start]
    framed = np.array([(room.folder / IMAGES).exists() for room in atlas.rooms])
    rows = np.flatnonzero(framed[rooms] & (atlas.length(*episodes) > 0))[:count]
    return Episodes(episodes.goal[rows], episodes.start[rows])


def save(path: Path, split: Split, episodes: Episodes, walks: Walks) -> None:
    atlas = split.atlas
    takes = []
    for goal, route, success in zip(episodes.goal, walks.routes, walks.success, strict=True):
        room, shown = atlas.locate(route[-1] if success else _nearest_sight(atlas, goal, route[0]))
        within = [atlas.locate(state)[1] for state in route]
        name = atlas.classes[goal % len(atlas.classes)]
        outcome = "found" if success else "failed"
        takes.append(Take(_Set(room, split.files), within, shown, name, outcome))
    save_takes(path, takes)


def _nearest_sight(atlas: Atlas, goal: np.ndarray, state: int) -> int:
    for _ in range(atlas.length(goal, np.array(state))):
        state = atlas.successors[state, atlas.policy[atlas.offset[goal] + state].argmax()]
    return state


@dataclasses.dataclass(frozen=True)
class _Set:
    room: Room
    files: ViewFiles

    @property
    def location(self) -> np.ndarray:
        return self.room.poses[:, :2] / 100

    @property
    def rotation(self) -> np.ndarray:
        return self.room.poses[:, 2]

    def frames(self, states: Sequence[int]) -> list[np.ndarray]:
        return self.files.frames(self.room, states)
