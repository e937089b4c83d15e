"""Images with one label each: a folder for each class, a table of their files, or arrays."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.data.images import LabelledImageSettings
from tfagents_lab.data import classes, copies
from tfagents_lab.data.dataset import Random
from tfagents_lab.data.records import TEST, TRAIN, Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.data.vision import arrays, augmentation, images
from tfagents_lab.data.vision.image_dataset import Facts, ImageDataset
from tfagents_lab.errors import InputError

# Unless --image_size says otherwise. A network that starts from nothing learns few images better
# and far sooner at a small size.
_LARGEST_SIDE = 224
_SIDE_FOR_FEWER_THAN = {5_000: 64, 50_000: 128}
_PRETRAINED_SIDE_FOR_FEWER_THAN = {5_000: 160}
_LEAST_PHOTO = 64  # Pixels along the longer side.


class LabelledImages(ImageDataset):
    settings: LabelledImageSettings
    schema_keys = ("classes", "image_size", "channels")

    def __init__(
        self,
        settings: LabelledImageSettings,
        assets: Mapping[str, bytes],
        source_assets: Mapping[str, bytes] | None = None,
        from_scratch: Callable[[bool], bool] = lambda photos: True,
    ) -> None:
        """`from_scratch` is told if the images are photos. If it says yes, they are smaller."""
        self._from_scratch = from_scratch
        super().__init__(settings, assets, source_assets)

    @functools.cached_property
    def classes(self) -> classes.Classes:
        return classes.Classes(classes.given(self.settings.classes) or self.schema["classes"])

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        size = self.settings.image_size or self.schema["image_size"]
        return size[0], size[-1], self.settings.channels or self.schema["channels"]

    @property
    def are_photos(self) -> bool:
        """Whether the images are files of a size that a pretrained network knows."""
        return bool(self.schema.get("photos"))

    def read(self, path: Path) -> Parts:
        parts = self.read_images(path, labelled=True, listed_classes=self.settings.classes)
        if self.reading.stored or TRAIN not in parts:
            return parts
        parts = classes.spelt_as_in_training(self._without_hidden_test(parts))
        if path == self.settings.data:
            parts[TRAIN] = copies.grouped(parts[TRAIN])
        return parts

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        records = []
        for path in paths:
            if not arrays.are_in(path, self.reading.stored):
                records += super().read_unlabelled([path])
                continue
            try:
                records += self._unlabelled_rows(path)
            except InputError as error:  # A pattern such as `new/*` may catch other arrays.
                if all(arrays.are_in(other) for other in paths):
                    raise
                self.reading.leave(path, f"not used. {error}")
        return records

    def describe(self, facts: Sequence[Facts]) -> dict[str, Any]:
        names = classes.given(self.settings.classes) or classes.found(self.splits.train)
        longer = int(np.median([max(each.shape[:2]) for each in facts]))
        in_files = not isinstance(self.splits.train[0].content, np.ndarray)
        photos = in_files and min(longer, max(self.settings.image_size or [longer])) >= _LEAST_PHOTO
        limits = (
            _SIDE_FOR_FEWER_THAN if self._from_scratch(photos) else _PRETRAINED_SIDE_FOR_FEWER_THAN
        )
        largest = min([_LARGEST_SIDE, *(s for count, s in limits.items() if len(facts) < count)])
        described = {"classes": names, "photos": photos} | self.describe_images(facts, largest)
        if 4 * max(Counter(each.shape[:2] for each in facts).values()) < len(facts):
            described["image_size"] = [min(longer, largest)] * 2  # No one shape is usual.
        return described

    def check(self, record: Record, facts: Facts) -> None:
        super().check(record, facts)
        self.classes.number(record)

    def example(self, record: Record, random: Random | None) -> Example:
        height, width, channels = self.shape
        pixels = images.resized(self.pixels_of(record), height, width)
        inputs = images.with_channels(pixels, channels)
        return {"inputs": inputs, "label": self.classes.number(record)}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        settings = self.settings
        inputs = augmentation.jittered(self._moved(inputs, random), settings.jitter, random)
        return augmentation.cut_out(inputs, settings.cutout, random)

    def teachers_view(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        return self._moved(inputs, random) if self.settings.teacher_noise else inputs

    def _moved(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        if self.settings.flip and random.random() < 0.5:
            inputs = inputs[:, ::-1]
        return augmentation.shifted(inputs, self.settings.shift, random)

    def _unlabelled_rows(self, path: Path) -> list[Record]:
        parts = arrays.read(path, False, self.reading, raw=self._keeps_arrays_raw)
        part = TRAIN if TRAIN in parts else next(iter(parts))
        if len(parts) > 1:
            self.reading.leave(path, f"reading only its {part} part.")
        return parts[part]

    def _without_hidden_test(self, parts: Parts) -> Parts:
        """Leaves out a test folder whose images all lie in one such as `unknown/` or `images/`."""
        test = parts.get(TEST, [])
        labels = {classes.plain(record.label) for record in test}
        known = {*classes.given(self.settings.classes), *(each.label for each in parts[TRAIN])}
        if (
            len(labels) != 1
            or labels & set(map(classes.plain, known))
            or test[0].content is not None
        ):
            return parts
        self.reading.leave_unlabelled(test[0].origin)
        return {part: records for part, records in parts.items() if part != TEST}
