"""Images or volumes with a class for each pixel, as patches for training and whole for scoring."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.data import augmentation, images, listing, masks, volumes
from tfagents_lab.data.cache import Arrays, Cache
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError

IGNORED = -1  # In place of a class.

_MAX_CLASSES = 127
_WHITE = (1, 255, 65535)  # Each is the foreground in a mask of two classes.
_CENTRES = 256  # Kept of each class in an image, for patches to lie on.


class _Facts(NamedTuple):
    rank: int
    channels: int
    values: tuple[int, ...]  # Of its mask.


class MaskedImages(Dataset):
    settings: SegmenterSettings
    schema_keys = ("rank", "channels", "mask_values")

    @property
    def rank(self) -> int:
        return self.schema["rank"]

    @property
    def channels(self) -> int:
        return (self.rank == 2 and self.settings.channels) or self.schema["channels"]

    @property
    def values(self) -> list[int]:
        """Of each class, in a mask."""
        return list(self.settings.mask_values or self.schema["mask_values"])

    @property
    def patch_size(self) -> tuple[int, ...]:
        return self.settings.patch_size or ((96, 96) if self.rank == 2 else (32, 32, 32))

    def read(self, path: Path) -> Parts:
        return masks.find(path)

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        return listing.unlabelled(paths, masks.SUFFIXES)

    def inspect(self, record: Record) -> _Facts:
        pixels = _read(record.path)
        if record.label and pixels.ndim == 4:
            volumes.require_aligned(record.path, record.label)
        values = np.unique(masks.read(record.label or (), pixels.shape[:-1])).tolist()
        if len(values) > _MAX_CLASSES:
            raise InputError(
                f"{record.label[0]}: has {len(values)} values, and the limit is {_MAX_CLASSES}. "
                "Give all objects of a class one value, and save masks without loss, as PNG does."
            )
        kept = (value for value in values if value != self.settings.ignore_value)
        return _Facts(pixels.ndim - 1, pixels.shape[-1], tuple(kept) if record.label else ())

    def describe(self, facts: Sequence[_Facts]) -> dict[str, Any]:
        found = {value for each in facts[: len(self.splits.train)] for value in each.values}
        if len(found) > 1 and 0 not in found and not self.settings.mask_values:
            raise InputError(
                f"--data={self.settings.data}: no training mask has a 0. Give --mask_values, "
                f"background first. They have {', '.join(map(str, sorted(found)[:12]))}."
            )
        count = next(number for number in range(1, _MAX_CLASSES + 2) if number not in found)
        if count > 2:
            values = list(range(min(count, _MAX_CLASSES)))
        elif not found - {0}:
            raise InputError(f"--data={self.settings.data}: all its training masks are empty.")
        else:
            values = [0, 255 if found & {255, 65535} else 1]
        channels = max(each.channels for each in facts) if facts[0].rank == 2 else facts[0].channels
        return {"rank": facts[0].rank, "channels": channels, "mask_values": values}

    def check(self, record: Record, facts: _Facts) -> None:
        self._check_kind(record, facts.rank, facts.channels)
        self._classes(record, facts.values)

    def whole(self, record: Record) -> Arrays:
        """Its normalised pixels, `[..., C]`, and each one's class."""
        pixels, classes, _ = self._load(record)
        return self._widened(pixels), classes

    def example(self, record: Record, random: Random | None) -> Example:
        assert random is not None
        pixels, classes, centres = self._cache.get(record, lambda: self._load(record))
        sides, size = np.array(classes.shape), np.array(self.patch_size)
        centre = random.integers(sides)
        if random.random() < self.settings.foreground_share and len(centres):
            centre = centres[random.integers(len(centres))]
        corner = np.clip(centre - size // 2, 0, np.maximum(sides - size, 0))
        steps = random.choice([1, -1], self.rank) if self.settings.flip else [1] * self.rank
        part = tuple(map(slice, corner, corner + size))
        turn = tuple(slice(None, None, step) for step in steps)
        gaps = [(0, gap) for gap in np.maximum(size - sides, 0)]
        return {
            "inputs": self._widened(np.pad(pixels[part], [*gaps, (0, 0)], "edge")[turn]),
            "classes": np.pad(classes[part], gaps, constant_values=IGNORED)[turn].astype(np.int32),
        }

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        inputs = augmentation.jittered(inputs, self.settings.jitter, random)
        if noise := self.settings.noise * random.random():
            inputs = inputs + noise * random.standard_normal((*inputs.shape[:-1], 1), np.float32)
        return inputs

    @functools.cached_property
    def _cache(self) -> Cache:
        return Cache(self.settings.cache_megabytes)

    def _load(self, record: Record) -> Arrays:
        pixels = _read(record.path)
        self._check_kind(record, pixels.ndim - 1, pixels.shape[-1])
        if self.rank == 2 and pixels.shape[-1] > self.channels:
            pixels = images.with_channels(pixels, self.channels)
        mask = masks.read(record.label or (), pixels.shape[:-1])
        classes, centres = np.full(mask.shape, IGNORED, np.int8), [np.empty(0, int)]
        present = set(np.unique(mask).tolist() if record.label else ()) - {
            self.settings.ignore_value
        }
        for value, number in self._classes(record, sorted(present)).items():
            places = np.flatnonzero(mask == value)
            classes.flat[places] = number
            if number:
                centres.append(places[np.linspace(0, len(places) - 1, _CENTRES, dtype=int)])
        points = np.stack(np.unravel_index(np.concatenate(centres), mask.shape), axis=1)
        return self._normalised(pixels), classes, points

    def _normalised(self, pixels: np.ndarray) -> np.ndarray:
        if limits := self.settings.intensity_range:
            return np.interp(pixels, limits, (-1, 1)).astype(np.float32)
        axes = tuple(range(3)) if self.rank == 3 else None  # Scans' channels differ in their units.
        mean, deviation = pixels.mean(axes, float), pixels.std(axes, float)
        return ((pixels - mean) / np.maximum(deviation, 1e-8)).astype(np.float32)

    def _widened(self, pixels: np.ndarray) -> np.ndarray:
        """Grey images are cached with one channel."""
        return images.with_channels(pixels, self.channels)

    def _classes(self, record: Record, values: Sequence[int]) -> dict[int, int]:
        numbers = {value: number for number, value in enumerate(self.values)}
        if len(numbers) == 2 and len(set(values) - {0}) == 1 and not self.settings.mask_values:
            numbers |= dict.fromkeys(_WHITE, 1)
        if wrong := [value for value in values if value not in numbers]:
            raise InputError(
                f"{record.label[0]}: the value {wrong[0]} is out of range, as the classes are "
                f"{', '.join(map(str, self.values))}. It has {', '.join(map(str, values[:12]))}"
                f"{', ...' * (len(values) > 12)}. If that is meant, give --mask_values or "
                "--ignore_value."
            )
        return {value: numbers[value] for value in values}

    def _check_kind(self, record: Record, rank: int, channels: int) -> None:
        if rank != self.rank:
            raise record.refuse(f"is {rank}D, but this run's data is {self.rank}D.")
        if rank == 2 and self.settings.intensity_range:
            raise record.refuse("is an image, and --intensity_range is for scans. Leave it out.")
        if rank == 3 and channels != self.channels:
            raise record.refuse(
                f"has {channels} channel(s), but this run's scans have {self.channels}."
            )


def _read(path: Path) -> np.ndarray:
    return volumes.read(path) if volumes.is_volume(path) else images.read(path, any_range=True)
