"""Images with keypoints, as square crops."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.data import augmentation, images, listing, pose_files
from tfagents_lab.data.cache import Arrays, Cache
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError

OVERSIZE = 1.25  # Of a cached crop, against the network's input.
_MARGIN = 2  # Pixels by which a label may miss its image.


class PosedImages(Dataset):
    settings: PoseSettings
    schema_keys = ("joints", "channels")

    @property
    def joints(self) -> list[str]:
        return self.schema["joints"]

    @property
    def channels(self) -> int:
        return self.settings.channels or self.schema["channels"]

    @functools.cached_property
    def mirrored(self) -> list[int]:
        """The joint that each becomes in a mirror."""
        pairs = [pair.split(":") for pair in self.settings.flip_pairs]
        if not pairs:
            known = {name.lower(): name for name in self.joints}
            rights = {name: name.replace("left", "right") for name in known if "left" in name}
            pairs = [[known[left], known[r]] for left, r in rights.items() if r in known]
        named = [name for pair in pairs for name in pair]
        if any(len(pair) != 2 for pair in pairs) or len(set(named) & set(self.joints)) < len(named):
            raise InputError(
                "--flip_pairs takes pairs of different joints, as a:b,c:d. The joints are "
                f"{', '.join(self.joints)}."
            )
        swaps = {first: second for pair in pairs for first, second in (pair, pair[::-1])}
        return [self.joints.index(swaps.get(name, name)) for name in self.joints]

    def read(self, path: Path) -> Parts:
        return pose_files.read(path)

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        found = listing.unlabelled(paths, images.SUFFIXES)
        return [record._replace(content=record.path) for record in found]

    def inspect(self, record: Record) -> tuple[int, ...]:
        return self.pixels(record).shape

    def describe(self, facts: Sequence[tuple[int, ...]]) -> dict[str, Any]:
        joints = self.splits.train[0].label.joints
        return {"joints": list(joints), "channels": max(shape[2] for shape in facts)}

    def check(self, record: Record, facts: tuple[int, ...]) -> None:
        points, (height, width, _) = self.points(record), facts
        if record.label and record.label.box is None:  # MPII labels joints beyond the edge too.
            outside = (points < -_MARGIN) | (points > np.array([width, height]) + _MARGIN)
            outside |= (points == -1).all(axis=1, keepdims=True)  # A common mark of a missing one.
            if (wrong := np.flatnonzero(outside.any(axis=1))).size:
                x, y = points[wrong[0]]
                raise record.refuse(
                    f"{self.joints[wrong[0]]} at ({x:g}, {y:g}) is out of range, as its image is "
                    f"{width} wide and {height} high. Leave the cells of a missing joint empty."
                )

    def pixels(self, record: Record) -> np.ndarray:
        try:
            return images.read(record.content)
        except InputError as error:
            raise record.refuse(str(error)) if isinstance(record.key, int) else error from None

    def points(self, record: Record) -> np.ndarray:
        """`[K, 2]` in the image, in the order of `joints`."""
        if record.label is None:
            return np.full((len(self.joints), 2), np.nan)
        if odd := set(record.label.joints) ^ set(self.joints):
            raise record.refuse(f"its joints are not this run's: only one of them has {min(odd)}.")
        return record.label.points[[record.label.joints.index(name) for name in self.joints]]

    def example(self, record: Record, random: Random | None) -> Example:
        """`points` are in the crop, from 0 to 1, and `to_image` maps such points back."""
        settings, side = self.settings, self.settings.image_size
        pixels, box, shrink = self._cache.get(
            (record.origin, record.key), lambda: self._load(record)
        )
        points, middle, across = self.points(record), box[:2], box[2] * np.eye(2)
        if random is not None:
            angle = math.radians(random.uniform(-settings.rotation, settings.rotation))
            cos, sin = math.cos(angle), math.sin(angle)
            across = (
                random.uniform(1 - settings.zoom, 1 + settings.zoom)
                * across
                @ [[cos, -sin], [sin, cos]]
            )
            middle = middle + box[2] * random.uniform(-settings.shift, settings.shift, 2)
            if settings.flip and random.random() < 0.5:
                across, points = across * [-1, 1], points[self.mirrored]
        corner = middle - across.sum(axis=1) / 2
        to_cached = shrink[:, None] * np.column_stack([across / side, corner + 0.5])
        return {
            "inputs": images.with_channels(images.warped(pixels, side, to_cached), self.channels),
            "points": np.linalg.solve(across, (points - corner).T).T.astype(np.float32),
            "to_image": np.column_stack([across, corner]),
        }

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        return augmentation.jittered(inputs, self.settings.jitter, random)

    @functools.cached_property
    def _cache(self) -> Cache:
        return Cache(self.settings.cache_megabytes)

    def _load(self, record: Record) -> Arrays:
        """The image, shrunk so that a warp skips no pixels; the box; and by how much."""
        pixels = self.pixels(record)
        size = np.array(pixels.shape[1::-1])
        box = (record.label and record.label.box) or (*(size - 1) / 2, size.max())
        width, height = np.ceil(size * min(1, OVERSIZE * self.settings.image_size / box[2])).astype(
            int
        )
        return images.resized(pixels, height, width), np.array(box, float), (width, height) / size
