"""Images or volumes with a class for each pixel, as patches for training and whole for scoring."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.data.masks import MaskSettings
from tfagents_lab.config.mask_values import as_text
from tfagents_lab.data import listing
from tfagents_lab.data.cache import Arrays, Cache
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.reading import listed
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.segmentation import mask_classes, mask_files, masks, resampling, volumes
from tfagents_lab.data.stream import Example
from tfagents_lab.data.vision import augmentation, images
from tfagents_lab.errors import InputError

IGNORED = -1  # In place of a class.

_CENTRES = 256  # Kept of each class in an image, for patches to lie on.
_FILTERS = {2: (16, 16, 32, 64, 96), 3: (8, 16, 32, 64)}  # By rank. The fifth is for large objects.
_THICK = 32  # Objects of more pixels across need a larger patch and a deeper network.


class _Facts(NamedTuple):
    sides: tuple[int, ...]
    channels: int
    spacing: tuple[float, ...]  # Of a scan.
    mask: mask_classes.Contents


class MaskedImages(Dataset):
    """Each training example is a random patch, at the one spacing that the run has for scans."""

    settings: MaskSettings
    schema_keys = ("rank", "channels", "mask_values")

    @property
    def rank(self) -> int:
        return self.schema["rank"]

    @property
    def channels(self) -> int:
        return (self._converts and self.settings.channels) or self.schema["channels"]

    @property
    def values(self) -> list[int]:
        """Each class's value in a mask."""
        return list(map(int, self.settings.mask_values or self.schema["mask_values"]))

    @property
    def spacing(self) -> tuple[float, ...]:
        """The voxel's sides that the network sees. It is empty if nothing is resampled."""
        return self.settings.spacing or tuple(self.schema.get("spacing", ()))

    @property
    def patch_size(self) -> tuple[int, ...]:
        formerly = (96, 96) if self.rank == 2 else (32, 32, 32)
        return self.settings.patch_size or tuple(self.schema.get("patch_size", formerly))

    @property
    def filters(self) -> tuple[int, ...]:
        return self.settings.filters or tuple(self.schema.get("filters", _FILTERS[self.rank]))

    def read(self, path: Path) -> Parts:
        if not self.reading.stored:
            mask_files.declared_classes(path, self.reading)
        return mask_files.find(path, self.reading)

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        records = listing.unlabelled(paths, mask_files.SUFFIXES)
        joined = self.schema.get("joined") if self.schema else self.splits.train[0].content
        return mask_files.with_channels_joined(records) if joined else records

    def files_of(self, record: Record) -> Iterable[Path]:
        return [record.path, *(record.content or ()), *map(Path, record.label or ())]

    def inspect(self, record: Record) -> _Facts:
        pixels = self._read(record)
        *sides, channels = pixels.shape
        spacing = volumes.spacing(record.path) if len(sides) == 3 else ()
        contents = mask_classes.Contents()
        if record.label:
            mask = masks.read(record.label, tuple(sides))
            contents = mask_classes.survey(mask, pixels, self._ignored)
        if spacing:
            volumes.require_aligned(record.path, list(self.files_of(record))[1:])
        return _Facts(tuple(sides), channels, spacing, contents)

    def describe(self, facts: Sequence[_Facts]) -> dict[str, Any]:
        rank = Counter(len(each.sides) for each in facts).most_common(1)[0][0]
        train = [each for each in facts[: len(self.splits.train)] if len(each.sides) == rank]
        if not train:
            raise InputError(f"--data={self.settings.data}: mixes images and scans. Keep one kind.")
        joined = any(record.content for record in self.splits.train)
        self._refuse_idle_flags(rank, joined)
        counts = Counter(each.channels for each in facts if len(each.sides) == rank)
        channels = max(counts) if rank == 2 and not joined else counts.most_common(1)[0][0]
        spacing = self.settings.spacing or np.median([e.spacing for e in train], axis=0).tolist()
        return (
            {"rank": rank, "channels": channels, "joined": joined, "spacing": list(spacing)}
            | self._describe_classes([each.mask for each in train])
            | self._describe_sizes(train, spacing)
        )

    def check(self, record: Record, facts: _Facts) -> None:
        self._check_kind(record, len(facts.sides), facts.channels)
        self._resampled_sides(record, facts.sides)
        contents = facts.mask
        if self.schema.get("by_colour"):
            contents = mask_classes.by_colour(contents)
        self._classes(
            record, [self._sharpened(v) if contents.lossy else v for v in contents.values]
        )

    def overview(self) -> dict[str, str]:
        names = self.schema.get("names", {})
        counts = {text: f"({n:,})" for text, n in self.schema.get("masks_with", {}).items()}
        classes = [
            " ".join(filter(None, [text, names.get(text), counts.get(text)]))
            for text in as_text(self.values)
        ]
        lines = {"Classes": f"{len(classes)}, with their training masks: {listed(classes, 127)}"}
        if self.schema.get("instances"):
            lines["Masks"] = "their values number objects, which are all one foreground class"
        first = self.splits.train[0]
        lines["Pairs"] = f"such as {first.path} and {first.label[0]}"
        patch = " x ".join(map(str, self.patch_size))
        lines["Images"] = f"{self.rank}D with {self.channels} channel(s), in patches of {patch}"
        if self.spacing:
            lines["Spacing"] = " x ".join(f"{side:.4g}" for side in self.spacing) + " mm"
        return lines

    def whole(self, record: Record) -> Arrays:
        """Returns its normalised pixels, `[..., C]`, and each one's class, at its own spacing."""
        pixels = self._pixels(record)
        return self._widened(self._normalised(pixels)), self._read_classes(
            record, pixels.shape[:-1]
        )

    def resampled(self, record: Record, pixels: np.ndarray) -> np.ndarray:
        """Returns a record's normalised pixels at the run's spacing."""
        sides = self._resampled_sides(record, pixels.shape[:-1])
        if sides == pixels.shape[:-1]:
            return pixels
        pixels = resampling.linear(pixels, sides)
        # An export standardises what it is given, so this has to come last here too.
        return pixels if self.settings.intensity_range else self._normalised(pixels)

    def example(self, record: Record, random: Random | None) -> Example:
        assert random is not None
        pixels, classes, centres = self._cache.get(record, lambda: self._load(record))
        sides = np.array(classes.shape)
        size = np.array(self.patch_size)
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

    @functools.cached_property
    def _declared(self) -> dict[int, str]:
        """The names of the values by `dataset.json`, which a run reads once and keeps."""
        if self.schema:
            return {int(value): name for value, name in self.schema.get("names", {}).items()}
        assert self.settings.data is not None
        return mask_files.declared_classes(self.settings.data, self.reading)

    @property
    def _ignored(self) -> int | None:
        if self.settings.ignore_value is not None:
            return self.settings.ignore_value
        marked = (value for value, name in self._declared.items() if name == "ignore")
        return next((value for value in marked if value not in self.settings.mask_values), None)

    @property
    def _converts(self) -> bool:
        """Whether the channels are grey or colours, so that one can be turned into the other."""
        return self.rank == 2 and not self.schema.get("joined")

    def _refuse_idle_flags(self, rank: int, joined: bool) -> None:
        if rank == 2:
            self.settings.refuse(["intensity_range", "spacing"], "images that are no scans")
        if rank == 3 or joined:
            self.settings.refuse(["channels"], "channels that are no colours")

    def _describe_classes(self, contents: Sequence[mask_classes.Contents]) -> dict[str, Any]:
        settings = self.settings
        declared = [value for value in self._declared if value != self._ignored]
        coloured = mask_classes.go_by_colour(contents)
        if settings.mask_values:  # Plain numbers are a palette's indices.
            coloured = any(text.startswith("#") for text in as_text(settings.mask_values))
        if coloured:
            contents = [mask_classes.by_colour(each) for each in contents]
        instances = settings.mask_kind == "instances"
        if settings.mask_kind == "auto" and not (settings.mask_values or declared):
            cellpose = listing.stem(self.splits.train[0].label[0]).endswith("_masks")
            instances = mask_classes.are_instances(contents, cellpose)
        if not any(set(each.values) - {0} for each in contents):
            raise InputError(f"--data={settings.data}: all its training masks are empty.")
        if instances:
            values = [0, 255]
            contents = [c._replace(values=tuple({v and 255 for v in c.values})) for c in contents]
        else:
            values = list(settings.mask_values) or declared or mask_classes.class_values(contents)
        if len(values) > mask_classes.MAX_CLASSES:
            raise InputError(
                f"There are {len(values)} classes, and the limit is {mask_classes.MAX_CLASSES}."
            )
        return {
            "mask_values": values,
            "instances": instances,
            "by_colour": coloured,
            "names": {str(value): name for value, name in self._declared.items()},
            "masks_with": _masks_with(values, contents),
        }

    def _describe_sizes(self, facts: Sequence[_Facts], spacing: Sequence[float]) -> dict[str, Any]:
        """Chooses a patch that holds a usual object, but is no larger than a usual image."""
        rank = len(facts[0].sides)
        usual = np.median([resampling.sides_at(e.sides, e.spacing, spacing) for e in facts], axis=0)
        thickness = np.median([each.mask.thickness for each in facts if each.mask.thickness] or [0])
        large = rank == 2 and thickness > _THICK and usual.min() > 64
        given = (*self.settings.patch_size, *self.settings.window_size)
        deep = large and not any(side % 16 for side in given)
        filters = self.settings.filters or _FILTERS[rank][: 5 if deep else 4]
        multiple = 2 ** (len(filters) - 1)
        most = 32 if rank == 3 else 128 if large else 64
        patch = [multiple * math.ceil(min(side, most) / multiple) for side in usual]
        return {"filters": list(filters), "patch_size": patch}

    def _load(self, record: Record) -> Arrays:
        """Returns the pixels and classes that patches are cut from, and foreground places."""
        pixels = self._pixels(record)
        classes = self._read_classes(record, pixels.shape[:-1])
        pixels = self.resampled(record, self._normalised(pixels))
        classes = resampling.nearest(classes, pixels.shape[:-1])
        centres = [np.empty(0, int)]
        present = np.unique(classes[classes > 0]).tolist()
        for number in sorted(present, key=self.values.__getitem__):
            places = np.flatnonzero(classes == number)
            centres.append(places[np.linspace(0, len(places) - 1, _CENTRES, dtype=int)])
        points = np.stack(np.unravel_index(np.concatenate(centres), classes.shape), axis=1)
        return pixels, classes, points

    def _read(self, record: Record) -> np.ndarray:
        planes = [
            volumes.read(path)
            if volumes.is_volume(path)
            else images.read(path, any_range=True, stored=self.reading.stored)
            for path in (record.path, *(record.content or ()))
        ]
        if len({each.shape[:-1] for each in planes}) > 1:
            raise record.refuse("the files of its channels differ in size.")
        return np.concatenate(planes, axis=-1) if record.content else planes[0]

    def _pixels(self, record: Record) -> np.ndarray:
        pixels = self._read(record)
        self._check_kind(record, pixels.ndim - 1, pixels.shape[-1])
        if pixels.shape[-1] > self.channels:
            return images.with_channels(pixels, self.channels)
        return pixels

    def _read_classes(self, record: Record, shape: tuple[int, ...]) -> np.ndarray:
        if not record.label:
            return np.full(shape, IGNORED, np.int8)
        mask = masks.read(record.label, shape, self.schema.get("by_colour", False))
        values = mask.values
        if mask.lossy and not self.reading.stored:
            values = masks.nearest(values, self._painted_values())
        present = np.unique(values)
        numbers = self._classes(record, [v for v in present.tolist() if v != self._ignored])
        table = np.array([numbers.get(value, IGNORED) for value in present.tolist()], np.int8)
        return table[np.searchsorted(present, values)]

    def _painted_values(self) -> list[int]:
        return self.values if self._ignored is None else [*self.values, self._ignored]

    def _sharpened(self, value: int) -> int:
        """Returns the class's value that a lossy mask's value stands for, if there is one."""
        nearest = int(masks.nearest(np.array([value]), self.values)[0])
        return nearest if masks.distance(value, nearest) <= masks.BLUR else value

    def _resampled_sides(self, record: Record, sides: tuple[int, ...]) -> tuple[int, ...]:
        if not self.spacing:
            return sides
        new = resampling.sides_at(sides, volumes.spacing(record.path), self.spacing)
        if math.prod(new) > volumes.MAX_VOXELS:
            raise record.refuse(
                f"at this run's spacing it would have more than {volumes.MAX_VOXELS:,} voxels. "
                "Check the voxel size in its header, or train with a wider --spacing."
            )
        return new

    def _normalised(self, pixels: np.ndarray) -> np.ndarray:
        if limits := self.settings.intensity_range:
            return np.interp(pixels, limits, (-1, 1)).astype(np.float32)
        axes = tuple(range(3)) if self.rank == 3 else None  # Scans' channels differ in their units.
        mean = pixels.mean(axes, float)
        deviation = pixels.std(axes, float)
        return ((pixels - mean) / np.maximum(deviation, 1e-8)).astype(np.float32)

    def _widened(self, pixels: np.ndarray) -> np.ndarray:
        """Grey images are cached with one channel, and get their three only now."""
        return images.with_channels(pixels, self.channels)

    def _classes(self, record: Record, values: Sequence[int]) -> dict[int, int]:
        """Returns the class of each of these values of a record's mask."""
        if self.schema.get("instances"):
            return {value: int(value != 0) for value in values}
        numbers = {value: number for number, value in enumerate(self.values)}
        if len(numbers) == 2 and len(set(values) - {0}) == 1 and not self.settings.mask_values:
            numbers = dict.fromkeys(mask_classes.WHITE, 1) | numbers
        if wrong := [value for value in values if value not in numbers]:
            raise InputError(
                f"{record.label[0]}: the value {as_text(wrong)[0]} is out of range, as the classes "
                f"are {listed(as_text(self.values))}. It has {listed(as_text(values), 12)}. If "
                "that is meant, give --mask_values, --ignore_value or --mask_kind=instances."
            )
        return {value: numbers[value] for value in values}

    def _check_kind(self, record: Record, rank: int, channels: int) -> None:
        if rank != self.rank:
            raise record.refuse(f"is {rank}D, but this run's data is {self.rank}D.")
        if not self._converts and channels != self.channels:
            raise record.refuse(f"has {channels} channel(s), but this run's data {self.channels}.")


def _masks_with(values: Sequence[int], contents: Sequence[mask_classes.Contents]) -> dict[str, int]:
    """Counts the masks that each class is in."""
    counts = Counter[int]()
    for each in contents:
        found = np.array(each.values, int)
        if each.lossy:
            found = masks.nearest(found, values)
        elif len(values) == 2:
            found = np.where(found == values[0], *values)
        counts.update(set(found.tolist()))
    return dict(zip(as_text(values), (counts[value] for value in values), strict=True))
