"""The pictures that a generator learns to imitate, from arrays, pen strokes or a folder."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.adversarial import AdversarialSettings, GANSettings, SpiralSettings
from tfagents_lab.data import arrays, classes, images, listing, sketches
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.splits import Splits
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError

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
        elif not parts and path.is_dir():
            parts = listing.read_folders(path, _read_folder)
        elif not parts:
            raise InputError(
                f"{path}: expected a folder, an .npz or .npy file, or an idx file of images."
            )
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
        return _Facts(pixels.shape, has_dark_edges(pixels))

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
        return {
            "inputs": self._ink(
                super().example(record, random)["inputs"], self.schema["light_on_dark"]
            )
        }

    def of_user(self, record: Record) -> np.ndarray:
        """A file that need not be like the data: it keeps its proportions, on paper of its own."""
        pixels, side = images.with_channels(images.read(record.path), 1), self.shape[0]
        sizes = [
            max(1, round(side * length / max(pixels.shape[:2]))) for length in pixels.shape[:2]
        ]
        ink = self._ink(images.resized(pixels, *sizes), has_dark_edges(pixels))
        gaps = [((side - size) // 2, (side - size + 1) // 2) for size in sizes]
        return np.pad(ink.round() if self.settings.binarize else ink, [*gaps, (0, 0)])

    def _ink(self, pixels: np.ndarray, light_on_dark: bool) -> np.ndarray:
        inverted = light_on_dark if self.settings.invert is None else self.settings.invert
        return pixels if inverted else 1 - pixels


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
        train, test = (
            (records[:-1], records[-1:]) if self.settings.conditional else (records[:1],) * 2
        )
        return Splits(train, train, test, spare=[], held_out={})


def has_dark_edges(pixels: np.ndarray) -> bool:
    return bool(pixels[[0, -1]].mean() + pixels[:, [0, -1]].mean() < 1)


def _is_sketch(record: Record) -> bool:
    return record.content is not None and record.content.ndim == 2


def _read_folder(folder: Path) -> list[Record]:
    """A picture in an inner folder has that one's name as its label."""
    names = listing.find(folder, images.SUFFIXES)
    return [
        Record(folder, n, classes.tidy(n.partition("/")[0]) if "/" in n else None) for n in names
    ]
