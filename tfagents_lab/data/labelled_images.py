"""Images with one label each: a folder for each class, or arrays."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.data import arrays, augmentation, classes, images, listing
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.reading import UnlabelledError
from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_LARGEST_SIDE = 224  # Unless --image_size says otherwise.


class LabelledImages(Dataset):
    settings: ClassifierSettings
    schema_keys = ("classes", "image_size", "channels")

    @functools.cached_property
    def classes(self) -> classes.Classes:
        return classes.Classes(classes.given(self.settings.classes) or self.schema["classes"])

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        size = self.settings.image_size or self.schema["image_size"]
        return size[0], size[-1], self.settings.channels or self.schema["channels"]

    def read(self, path: Path) -> Parts:
        if arrays.are_in(path):
            return arrays.read(path)
        if not path.is_dir():
            raise InputError(
                f"{path}: expected a folder, an .npz file, or an idx file of images, such as "
                "train-images-idx3-ubyte.gz."
            )
        return listing.read_folders(
            path, _read_class_folders, self.reading, images.SUFFIXES, self.settings.classes
        )

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        records = []
        for path in paths:
            if arrays.are_in(path):
                parts = arrays.read(path, labelled=False)
                part = TRAIN if TRAIN in parts else next(iter(parts))
                if len(parts) > 1:
                    _log.warning("%s: reading only its %s part.", path, part)
                records += parts[part]
            else:
                records += listing.unlabelled([path], images.SUFFIXES)
        return records

    def inspect(self, record: Record) -> tuple[int, ...]:
        return (images.read(record.path) if record.content is None else record.content).shape

    def describe(self, facts: Sequence[tuple[int, ...]]) -> dict[str, Any]:
        names = classes.given(self.settings.classes) or classes.found(self.splits.train)
        return {"classes": names} | images.usual_shape(facts, _LARGEST_SIDE)

    def check(self, record: Record, facts: Any) -> None:
        self.classes.number(record)

    def example(self, record: Record, random: Random | None) -> Example:
        height, width, channels = self.shape
        pixels = images.with_channels(
            images.resized(arrays.pixels_of(record), height, width), channels
        )
        return {"inputs": pixels, "label": self.classes.number(record)}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        settings = self.settings
        if settings.flip and random.random() < 0.5:
            inputs = inputs[:, ::-1]
        inputs = augmentation.shifted(inputs, settings.shift, random)
        inputs = augmentation.jittered(inputs, settings.jitter, random)
        return augmentation.cut_out(inputs, settings.cutout, random)


def _read_class_folders(folder: Path) -> list[Record]:
    label = functools.cache(classes.tidy)
    names = [name for name in listing.find(folder, images.SUFFIXES) if "/" in name]
    if not names:
        raise UnlabelledError(
            f"{folder}: its images have no labels. Put them in a folder per class."
        )
    return [Record(folder, name, label(name.partition("/")[0])) for name in names]
