"""The pictures that a generator learns to imitate, from arrays, pen strokes or a folder."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.trainers.adversarial import AdversarialSettings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.config.trainers.spiral import SpiralSettings
from tfagents_lab.data import arrays, classes, images, listing, sketches
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.splits import Splits
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError

_ARRAYS = (".npy", ".npz")
_LARGEST_SIDE = 64  # Unless --image_size says otherwise.


class _Facts(NamedTuple):
    shape: tuple[int, ...]
    dark: bool  # Along its edges.


class RealPictures(Dataset):
    settings: AdversarialSettings
    schema_keys = ("image_size", "channels", "light_on_dark")

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        assert isinstance(self.settings, GANSettings)
        size = self.settings.image_size or self.schema["image_size"]
        return size[0], size[-1], self.settings.channels or self.schema["channels"]

    def read(self, path: Path) -> Parts:
        wanted = set(map(classes.tidy, self.settings.label))
        parts = sketches.read(path) if path.suffix.lower() == ".npz" else {}
        if not parts and arrays.are_in(path):
            parts = arrays.read(path, labelled=bool(wanted))
        elif not parts and path.is_dir() and not _has_only_arrays(path):
            parts = listing.read_folders(path, _read_folder, self.reading, images.SUFFIXES)
        elif not parts:
            raise InputError(f"{path}: expected a folder of images, or one .npz, .npy or idx file.")
        found = {record.label for records in parts.values() for record in records} - {None}
        if absent := wanted - found:
            there = (
                f"The labels are {', '.join(sorted(found)[:30])}" if found else "It has no labels"
            )
            raise InputError(f"--label={min(absent)}: no picture of {path} has it. {there}.")
        return {
            part: [
                each._replace(label=None) for each in records if not wanted or each.label in wanted
            ]
            for part, records in parts.items()
        }

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        return listing.unlabelled(paths, images.SUFFIXES)

    def inspect(self, record: Record) -> _Facts:
        if _is_sketch(record):
            return _Facts((_LARGEST_SIDE, _LARGEST_SIDE, 1), dark=False)
        pixels = arrays.pixels_of(record)
        return _Facts(pixels.shape, bool(_edges(pixels).mean() < 0.5))

    def describe(self, facts: Sequence[_Facts]) -> dict[str, Any]:
        return images.usual_shape([each.shape for each in facts], _LARGEST_SIDE) | {
            "light_on_dark": Counter(each.dark for each in facts).most_common(1)[0][0]
        }

    def check(self, record: Record, facts: _Facts) -> None:
        """Any picture that decodes will do."""

    def example(self, record: Record, random: Random | None) -> Example:
        height, width, channels = self.shape
        if _is_sketch(record):
            pixels = sketches.render(record.content, height, width)
        else:
            pixels = images.resized(arrays.pixels_of(record), height, width)
        pixels = images.with_channels(pixels, channels)
        return {"inputs": pixels.round() if self.settings.binarize else pixels}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        return inputs

    def pictures(self, records: Sequence[Record]) -> np.ndarray:
        """`[N, H, W, C]`"""
        return np.stack([self.example(record, None)["inputs"] for record in records])


class Drawings(RealPictures):
    """As a painter sees them: square, with 1 for ink and 0 for paper."""

    settings: SpiralSettings

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        return self.settings.image_size, self.settings.image_size, 1

    def example(self, record: Record, random: Random | None) -> Example:
        if _is_sketch(record):
            return {"inputs": self._fitted(1 - sketches.render(record.content, *self.shape[:2]))}
        pixels = images.with_channels(arrays.pixels_of(record), 1)
        if (light_on_dark := self.settings.light_on_dark) is None:
            paper = _edges(pixels).mean()
            light_on_dark = paper < 0.5 if abs(paper - 0.5) > 0.4 else self.schema["light_on_dark"]
        return {"inputs": self._fitted(pixels if light_on_dark else 1 - pixels)}

    def of_user(self, record: Record) -> np.ndarray:
        """A file that need not be like the data: its paper may be of any shade."""
        pixels = images.with_channels(images.read(record.path), 1)
        marks = pixels - np.median(_edges(pixels))
        if abs(strongest := marks.flat[np.abs(marks).argmax()]) < 0.05:
            raise record.refuse("is blank. What is transparent counts as white.")
        return self._fitted(np.maximum(marks / strongest, 0))

    def _fitted(self, ink: np.ndarray) -> np.ndarray:
        """In the middle of the canvas, in its own proportions."""
        side, longer = self.shape[0], max(ink.shape[:2])
        sizes = [max(1, round(side * length / longer)) for length in ink.shape[:2]]
        gaps = [((side - size) // 2, (side - size + 1) // 2) for size in sizes]
        ink = np.pad(images.resized(ink, *sizes), [*gaps, (0, 0)])
        return ink.round() if self.settings.binarize else ink


class ToyPatterns(Drawings):
    """Lines of three pixels, numbered row by row. Without a target, there is just the first."""

    _TRAINED, _HELD_OUT = [(3, 4, 5), (0, 3, 6), (1, 4, 7), (6, 7, 8)], [(2, 5, 8)]

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        return 3, 3, 1

    @functools.cached_property
    def splits(self) -> Splits:
        cells = np.arange(9).reshape(self.shape)
        records = [
            Record(
                Path("pattern"), "-".join(map(str, line)), content=np.float32(~np.isin(cells, line))
            )
            for line in (*self._TRAINED, *self._HELD_OUT)
        ]
        train = records[:-1] if self.settings.conditional else records[:1]
        test = records[-1:] if self.settings.conditional else train
        return Splits(train, train, test, spare=[], held_out={})


def _edges(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[[0, -1]], pixels[:, [0, -1]]], axis=None)


def _is_sketch(record: Record) -> bool:
    return record.content is not None and record.content.ndim == 2


def _has_only_arrays(folder: Path) -> bool:
    entries = listing.entries(folder)
    return len(listing.having(entries, _ARRAYS)) == len(entries) > 0


def _read_folder(folder: Path) -> list[Record]:
    """A picture in an inner folder has that one's name as its label."""
    names = listing.find(folder, images.SUFFIXES)
    return [
        Record(folder, n, classes.tidy(n.partition("/")[0]) if "/" in n else None) for n in names
    ]
