"""The pictures that a generator learns to imitate, from arrays, pen strokes or a folder."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.data.images import DrawingSettings, PictureSettings, ResizedPictureSettings
from tfagents_lab.data import classes
from tfagents_lab.data.dataset import Random
from tfagents_lab.data.records import Parts, Record
from tfagents_lab.data.splits import Splits
from tfagents_lab.data.stream import Example
from tfagents_lab.data.vision import images, levels, sketches
from tfagents_lab.data.vision.image_dataset import Facts, ImageDataset
from tfagents_lab.errors import InputError

_LARGEST_SIDE = 64  # Unless --image_size says otherwise.


class RealPictures(ImageDataset):
    settings: PictureSettings
    schema_keys = ("image_size", "channels", "light_on_dark")

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        assert isinstance(self.settings, ResizedPictureSettings)
        size = self.settings.image_size or self.schema["image_size"]
        return size[0], size[-1], self.settings.channels or self.schema["channels"]

    def read(self, path: Path) -> Parts:
        wanted = set(map(classes.tidy, self.settings.label))
        parts = sketches.read(path) if path.suffix.lower() == ".npz" else {}
        parts = parts or self.read_images(path, labelled=bool(wanted))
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

    def inspect(self, record: Record) -> Facts:
        if _is_sketch(record):
            return Facts((_LARGEST_SIDE, _LARGEST_SIDE, 1), levels.Span(levels.BYTES, 0, 255), 255)
        raw = self.levels_of(record)
        return Facts(raw.shape, levels.span(raw), float(_edges(raw).mean()))

    def describe(self, facts: Sequence[Facts]) -> dict[str, Any]:
        schema = self.describe_images(facts, _LARGEST_SIDE)
        dark = (each.edge < levels.middle(each.span.kind, schema["levels"]) for each in facts)
        return schema | {"light_on_dark": Counter(dark).most_common(1)[0][0]}

    def example(self, record: Record, random: Random | None) -> Example:
        height, width, channels = self.shape
        if _is_sketch(record):
            pixels = sketches.render(record.content, height, width)
        else:
            pixels = images.resized(self.pixels_of(record), height, width)
        pixels = images.with_channels(pixels, channels)
        return {"inputs": pixels.round() if self.settings.binarize else pixels}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        return inputs

    def pictures(self, records: Sequence[Record]) -> np.ndarray:
        """Returns the records' pictures, `[N, H, W, C]`."""
        return np.stack([self.example(record, None)["inputs"] for record in records])


class Drawings(RealPictures):
    """The pictures as a painter sees them: square, with 1 for ink and 0 for paper."""

    settings: DrawingSettings

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        return self.settings.image_size, self.settings.image_size, 1

    def example(self, record: Record, random: Random | None) -> Example:
        if _is_sketch(record):
            return {"inputs": self._fitted(1 - sketches.render(record.content, *self.shape[:2]))}
        pixels = images.with_channels(self.pixels_of(record), 1)
        if (light_on_dark := self.settings.light_on_dark) is None:
            paper = _edges(pixels).mean()
            light_on_dark = paper < 0.5 if abs(paper - 0.5) > 0.4 else self.schema["light_on_dark"]
        return {"inputs": self._fitted(pixels if light_on_dark else 1 - pixels)}

    def check_input(self, record: Record, facts: Facts) -> None:
        self.of_user(record)

    def of_user(self, record: Record) -> np.ndarray:
        """Returns the ink of a file that need not be like the data: its paper may be any shade."""
        raw = self.levels_of(record)
        pixels = images.with_channels(levels.scaled(raw, levels.ranges([levels.span(raw)])), 1)
        marks = pixels - np.median(_edges(pixels))
        if abs(strongest := marks.flat[np.abs(marks).argmax()]) < 0.05:
            raise record.refuse("is blank. What is transparent counts as white.")
        return self._fitted(np.maximum(marks / strongest, 0))

    def _fitted(self, ink: np.ndarray) -> np.ndarray:
        """Returns the ink in the middle of the canvas, in its own proportions."""
        side = self.shape[0]
        longer = max(ink.shape[:2])
        sizes = [max(1, round(side * length / longer)) for length in ink.shape[:2]]
        gaps = [((side - size) // 2, (side - size + 1) // 2) for size in sizes]
        ink = np.pad(images.resized(ink, *sizes), [*gaps, (0, 0)])
        return ink.round() if self.settings.binarize else ink


class ToyPatterns(Drawings):
    """Lines of three pixels, numbered row by row. Without a target, there is just the first."""

    _TRAINED = ((3, 4, 5), (0, 3, 6), (1, 4, 7), (6, 7, 8))
    _HELD_OUT = ((2, 5, 8),)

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
    return isinstance(record.content, np.ndarray) and record.content.ndim == 2
