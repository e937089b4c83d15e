"""A set of scene folders by split: their graphs, views and fixed episodes, each read once."""

import collections
import functools
import logging
import math
from pathlib import Path

import numpy as np

from tfagents_lab.config.worlds.object_navigation import ROOM_TYPES, ObjectNavigationSettings
from tfagents_lab.envs.object_navigation import benchmark, episodes, recorder, room, view_files
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.benchmark import TEST, TRAIN, VALIDATION
from tfagents_lab.envs.object_navigation.episodes import Episodes
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_RANKS = {TRAIN: "1 to 20", VALIDATION: "21, 23 ... 29", TEST: "22, 24 ... 30"}
_BYTES_AT_ONCE = 2**25


class Dataset:
    def __init__(self, settings: ObjectNavigationSettings) -> None:
        self._settings = settings
        found = room.find_folders(settings.scenes or recorder.cached_scenes(settings))
        self.folders = {
            plan: f for plan, f in found.items() if plan.room_type in settings.room_types
        }
        if not self.folders:
            raise InputError(
                f"--scenes has no scene of --room_types={','.join(settings.room_types)}."
            )
        plan, first = next(iter(self.folders.items()))
        for folder in self.folders.values():
            name = view_files.detection_file(folder, settings.detector)
            if name and not view_files.detection_file(first, settings.detector):
                raise InputError(f"{first} lacks {name}, which {folder} has.")
        self.files = view_files.ViewFiles(room.read_room(plan, first), settings.detector)
        # SAVN's data has other targets. It came before the detections and the newer file name.
        savn = not any(
            view_files.detection_file(folder, "auto") or (folder / room.VISIBILITY).exists()
            for folder in self.folders.values()
        )
        self.classes = benchmark.SAVN_CLASSES if savn else benchmark.CLASSES
        beside = first.absolute().parent / "test_val_split"
        self.lists = settings.episode_lists or (beside if beside.is_dir() else None)
        self.split = functools.cache(self._read_split)
        self._listed = functools.cache(self._read_list)

    def describe(self) -> str:
        counts = collections.Counter(plan.split for plan in self.folders)
        scenes = ", ".join(f"{counts[split]} {split}" for split in _RANKS)
        detections = self.files.detection_name or "no detections"
        return f"{scenes}; {len(self.classes)} classes; {detections}"

    def episodes(self, split: str, count: int) -> dict[str, Episodes]:
        """Returns the first `count` episodes of each room type that the split has."""
        atlas = self.split(split).atlas
        present = {each.plan.room_type for each in atlas.rooms}
        return {
            kind: Episodes(*(column[:count] for column in self._listed(split, kind)))
            if self.lists
            else episodes.draw(atlas, kind, count, self._settings.scene_seed)
            for kind in ROOM_TYPES
            if kind in present
        }

    def _read_split(self, split: str) -> "Split":
        rooms = [room.read_room(*each) for each in self.folders.items() if each[0].split == split]
        if not rooms:
            raise InputError(
                f"--scenes has no {split} scene. In each type of room, those are number "
                f"{_RANKS[split]}."
            )
        for each in rooms:
            self.files.check(each)
        return Split(Atlas(rooms, self.classes), self.files, 1e9 * self._settings.feature_gigabytes)

    def _read_list(self, split: str, room_type: str) -> Episodes:
        assert isinstance(self.lists, Path)
        savn = self.classes == benchmark.SAVN_CLASSES
        path = episodes.find_list(self.lists, room_type, split, savn)
        return episodes.from_list(path, self.split(split).atlas)


class Split:
    """An atlas and its views, which are held in memory if they take at most `most_bytes`."""

    def __init__(self, atlas: Atlas, files: view_files.ViewFiles, most_bytes: float) -> None:
        self.atlas = atlas
        self.files = files
        self._state_bytes = 4 * sum(map(math.prod, files.shapes.values()))
        self.gigabytes = self._state_bytes * len(atlas.room_of) / 1e9
        self.fits = 1e9 * self.gigabytes <= most_bytes

    def views(self, states: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the views of `[B]` states."""
        if self.fits:
            return {name: table[states] for name, table in self._tables.items()}
        return self.read(states)

    def read(self, states: np.ndarray) -> dict[str, np.ndarray]:
        """Reads the views of these states from the files."""
        atlas = self.atlas
        rooms = self.atlas.room_of[states]
        shapes = self.files.shapes
        most = max(1, _BYTES_AT_ONCE // self._state_bytes)
        views = {name: np.empty((len(states), *shapes[name]), np.float32) for name in shapes}
        for index in np.unique(rooms):
            own = np.flatnonzero(rooms == index)
            for rows in np.split(own, range(most, len(own), most)):
                within = states[rows] - atlas.first_state[index]
                for name, part in self.files.read(atlas.rooms[index], within.tolist()).items():
                    views[name][rows] = part
        return views

    def read_all(self) -> dict[str, np.ndarray]:
        states = len(self.atlas.room_of)
        rooms = self.atlas.rooms
        _log.info(
            "Reading %s views of %d %s scenes", f"{states:,}", len(rooms), rooms[0].plan.split
        )
        return self.read(np.arange(states))

    @functools.cached_property
    def _tables(self) -> dict[str, np.ndarray]:
        return self.read_all()
