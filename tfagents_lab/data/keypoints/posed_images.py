"""Images with keypoints, as square crops."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.data.keypoints import OVERSIZE, KeypointSettings
from tfagents_lab.data.cache import Arrays, Cache
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.keypoints import mirror_pairs, mpii, pose_files, videos
from tfagents_lab.data.reading import listed
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION, Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.data.vision import augmentation, images, levels
from tfagents_lab.errors import InputError

_MARGIN = 2  # Pixels by which a label may miss its image.
_SUBJECT_SIDE = 64  # Input pixels that a subject should span, which are 16 of a heatmap.
_IMAGE_SIZES = (128, 192, 256)  # From which the data chooses.


class _Facts(NamedTuple):
    shape: tuple[int, ...]
    span: levels.Span


class PosedImages(Dataset):
    """Each example is the square about a whole image, or about one of the subjects in it."""

    settings: KeypointSettings
    schema_keys = ("joints", "channels")

    @property
    def joints(self) -> list[str]:
        return self.schema["joints"]

    @property
    def channels(self) -> int:
        return self.settings.channels or self.schema["channels"]

    @property
    def image_size(self) -> int:
        return self.settings.image_size or self.schema.get("image_size", _IMAGE_SIZES[-1])

    @property
    def crops(self) -> bool:
        """Whether the network has learnt on subjects' boxes, and not on whole images."""
        return self.schema.get("crops", False)

    @property
    def ranges(self) -> levels.Ranges:
        """The levels of black and white in images of more than 8 bits."""
        return self.schema.get("levels", {})

    @functools.cached_property
    def pairs(self) -> mirror_pairs.Pairs:
        """The joints that change places in a mirror."""
        if self.settings.flip_pairs:
            return mirror_pairs.given(self.settings.flip_pairs, self.joints)
        pairs = mirror_pairs.by_name(self.joints, words_only=self.reading.stored)
        if self.settings.flip and not self.reading.stored:
            mirror_pairs.require_complete(pairs, self.joints)
        return pairs

    @functools.cached_property
    def mirrored(self) -> list[int]:
        """The number of the joint that each becomes in a mirror."""
        return mirror_pairs.permutation(self.pairs, self.joints)

    def read(self, path: Path) -> Parts:
        settings = self.settings
        parts = pose_files.read(path, self.reading)
        if self.reading.stored:
            return parts
        if settings.split_by == "image":
            self.reading.note("Split", "by images, so one video's frames may be in several parts")
            return {part: videos.by_image(records) for part, records in parts.items()}
        grouped = {part: videos.by_video(records) for part, records in parts.items()}
        if path == settings.data and TRAIN in parts:
            grouped[TRAIN] = videos.for_drawing(parts[TRAIN], self._shares(parts), self.reading)
        return grouped

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        return pose_files.read_unlabelled(paths, self.reading)

    def inspect(self, record: Record) -> _Facts:
        raw = self._levels(record)
        return _Facts(raw.shape, levels.span(raw))

    def describe(self, facts: Sequence[_Facts]) -> dict[str, Any]:
        train = self.splits.train
        crops = any(record.label.among_others for record in train)
        return {
            "joints": list(train[0].label.joints),
            "channels": max(each.shape[2] for each in facts),
            "levels": levels.ranges(each.span for each in facts),
            "crops": crops,
            "image_size": _fitting_size(train, [each.shape for each in facts], crops),
        }

    def overview(self) -> dict[str, str]:
        pairs = ", ".join(map(":".join, self.pairs)) or "none"
        subject = "each subject's box" if self.crops else "whole images"
        lines = {
            "Joints": f"{len(self.joints):,}: {listed(self.joints, most=100)}",
            "Mirror pairs": pairs + ("" if self.settings.flip else " (there is no --flip)"),
            "Images": f"{subject}, at {self.image_size} pixels with {self.channels} channel(s)",
        }
        heads = [record.label.head for record in self.splits.test]
        if heads and None not in heads:
            known = np.isfinite(heads).all()
            lines["PCKh"] = "by the test data's head boxes" if known else f"none. {mpii.NO_HEADS}"
        return lines

    def check(self, record: Record, facts: _Facts) -> None:
        self._require_fit(record, facts.span)
        points = self.points(record)
        height, width, _ = facts.shape
        if record.label and record.label.box is None:  # MPII and COCO have joints beyond it too.
            outside = (points < -_MARGIN) | (points > np.array([width, height]) + _MARGIN)
            outside |= (points == -1).all(axis=1, keepdims=True)  # A common mark of a missing one.
            if (wrong := np.flatnonzero(outside.any(axis=1))).size:
                x, y = points[wrong[0]]
                raise record.refuse(
                    f"{self.joints[wrong[0]]} at ({x:g}, {y:g}) is out of range, as its image is "
                    f"{width} wide and {height} high. Leave the cells of a missing joint empty."
                )

    def pixels(self, record: Record) -> np.ndarray:
        """Returns its image, on which black is 0 and white is 1."""
        raw = self._levels(record)
        self._require_fit(record, levels.span(raw))
        return levels.scaled(raw, self.ranges)

    def points(self, record: Record) -> np.ndarray:
        """Returns `[K, 2]` places in the image, in the order of `joints`."""
        if record.label is None or not record.label.joints:
            return np.full((len(self.joints), 2), np.nan)
        if odd := set(record.label.joints) ^ set(self.joints):
            raise record.refuse(f"its joints are not this run's: only one of them has {min(odd)}.")
        return record.label.points[[record.label.joints.index(name) for name in self.joints]]

    def example(self, record: Record, random: Random | None) -> Example:
        """Returns a crop. Its `points` run from 0 to 1, and `to_image` maps such points back."""
        settings = self.settings
        side = self.image_size
        pixels, box, shrink = self._cache.get(
            (record.origin, record.key), lambda: self._load(record)
        )
        points = self.points(record)
        middle = box[:2]
        across = box[2] * np.eye(2)
        if random is not None:
            angle = math.radians(random.uniform(-settings.rotation, settings.rotation))
            cos = math.cos(angle)
            sin = math.sin(angle)
            across = (
                random.uniform(1 - settings.zoom, 1 + settings.zoom)
                * across
                @ [[cos, -sin], [sin, cos]]
            )
            middle = middle + box[2] * random.uniform(-settings.shift, settings.shift, 2)
            if settings.flip and random.random() < 0.5:
                across = across * [-1, 1]
                points = points[self.mirrored]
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
        """Returns the image, shrunk so that a warp skips no pixels; the box; and the shrinkage."""
        pixels = self.pixels(record)
        size = np.array(pixels.shape[1::-1])
        box = self._box(record) or (*(size - 1) / 2, size.max())
        width, height = np.ceil(size * min(1, OVERSIZE * self.image_size / box[2])).astype(int)
        return images.resized(pixels, height, width), np.array(box, float), (width, height) / size

    def _shares(self, parts: Parts) -> list[float]:
        """Returns the shares that will be drawn from the training data."""
        settings = self.settings
        drawn_before = self.schema.get("held_out", ())
        return [
            share
            for part, share, given in [
                (VALIDATION, settings.validation_share, settings.validation_data),
                (TEST, settings.test_share, settings.test_data),
            ]
            if share and part not in parts and (not given or part in drawn_before)
        ]

    def _levels(self, record: Record) -> np.ndarray:
        try:
            return images.read_levels(record.content, self.reading.stored)
        except InputError as error:
            raise record.refuse(str(error)) if isinstance(record.key, int) else error from None

    def _require_fit(self, record: Record, span: levels.Span) -> None:
        if not levels.fit(span, self.ranges):
            raise record.refuse(
                f"its image has {span.kind} from {span.low:g} to {span.high:g}, but this run takes "
                f"{levels.in_words(self.ranges)}."
            )

    def _box(self, record: Record) -> tuple[float, float, float] | None:
        pose = record.label
        return pose.box if pose and (self.crops or pose.among_others) else None


def _fitting_size(records: Sequence[Record], shapes: Sequence[tuple[int, ...]], crops: bool) -> int:
    """Returns the smallest input in which a usual subject's joints stand apart."""
    sides = []
    wanted = []
    for record, shape in zip(records, shapes, strict=False):
        sides.append(record.label.box[2] if crops and record.label.box else max(shape[:2]))
        points = record.label.points[np.isfinite(record.label.points).all(axis=1)]
        if len(points) > 1:
            wanted.append(_SUBJECT_SIDE * sides[-1] / max(np.ptp(points, axis=0).max(), 1))
    least = np.median(wanted or [0])
    size = next((each for each in _IMAGE_SIZES if each >= least), _IMAGE_SIZES[-1])
    return min(size, 64 * math.ceil(np.median(sides) / 64))
