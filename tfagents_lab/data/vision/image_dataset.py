"""What the data sets of whole images share: their layouts, and the scale of their pixels."""

import abc
import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.config.data.images import ImageTableSettings
from tfagents_lab.data import classes, listing
from tfagents_lab.data.dataset import Dataset
from tfagents_lab.data.reading import UnlabelledError
from tfagents_lab.data.records import TRAIN, Parts, Record, part_named
from tfagents_lab.data.tabular import labelled_tables
from tfagents_lab.data.tabular.columns import Column
from tfagents_lab.data.vision import arrays, image_tables, images, levels
from tfagents_lab.errors import InputError


class Facts(NamedTuple):
    """What a survey keeps of one image."""

    shape: tuple[int, ...]
    span: levels.Span
    edge: float = 0.0  # The mean level along its edges, for the data sets that ask.


class ImageDataset(Dataset):
    """Images from folders, from a table of their files, or from arrays."""

    settings: ImageTableSettings

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, int, int]:
        """The height, the width and the channels of the network's input."""

    @property
    def ranges(self) -> levels.Ranges:
        return self.schema.get("levels", {})

    def read_images(self, path: Path, labelled: bool, listed_classes: Sequence[str] = ()) -> Parts:
        """Returns the records at a path of any layout. Unless `labelled`, labels may be absent."""
        if arrays.are_in(path, self.reading.stored):
            parts = arrays.read(path, labelled, self.reading, raw=self._keeps_arrays_raw)
        elif image_tables.is_table(path):
            return self._read_tables({TRAIN: path}, labelled, listed_classes)
        elif path.is_dir():
            parts = self._read_folder(path, labelled, listed_classes)
        else:
            raise InputError(
                f"{path}: expected a folder of images, a table of their files, an .npz or .npy "
                "file, or an idx file of images, such as train-images-idx3-ubyte.gz."
            )
        if path == self.settings.data and "Tables" not in self.reading.notes:
            columns = ["file_column", "label_column", "group_column"]
            self.settings.refuse(columns, "--data without a table that has such columns")
        return parts

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        return listing.unlabelled(paths, images.SUFFIXES)

    def files_of(self, record: Record) -> Iterable[Path]:
        return [] if isinstance(record.content, np.ndarray) else super().files_of(record)

    def inspect(self, record: Record) -> Facts:
        raw = self.levels_of(record)
        return Facts(raw.shape, levels.span(raw))

    def describe_images(self, facts: Sequence[Facts], largest_side: int) -> dict[str, Any]:
        """Returns the part of the schema that gives the images' size, channels and levels."""
        shape = images.usual_shape([each.shape for each in facts], largest_side)
        return shape | {"levels": levels.ranges(each.span for each in facts)}

    def check(self, record: Record, facts: Facts) -> None:
        if not levels.fit(facts.span, self.ranges):
            raise record.refuse(
                f"its pixels are {facts.span.kind} from {facts.span.low:g} to {facts.span.high:g}, "
                f"but this run takes {levels.in_words(self.ranges)}."
            )

    def check_input(self, record: Record, facts: Facts) -> None:
        ImageDataset.check(self, record, facts)

    def overview(self) -> dict[str, str]:
        height, width, channels = self.shape
        text = f"{height} x {width}, in {'colour' if channels == 3 else 'grey'}"
        for kind, (black, white) in self.ranges.items():
            text += f"; {kind} are black at {black:g} and white at {white:g}"
        return {"Images": text}

    def levels_of(self, record: Record) -> np.ndarray:
        """Returns the `[H, W, C]` numbers of a record's row of an array, or of its file."""
        if isinstance(record.content, np.ndarray):
            return record.content
        return images.read_levels(record.content or record.path, self.reading.stored)

    def pixels_of(self, record: Record) -> np.ndarray:
        """Returns a record's image, `[H, W, C]` from 0 to 1."""
        return levels.scaled(self.levels_of(record), self.ranges)

    @property
    def _keeps_arrays_raw(self) -> bool:
        """Whether the run's arrays held other numbers than those from 0 to 255."""
        return any(black < 0 or white > 255 for black, white in self.ranges.values())

    def _read_folder(self, folder: Path, labelled: bool, listed_classes: Sequence[str]) -> Parts:
        trained_on = folder == self.settings.data
        while trained_on and (inner := self._wrapped(folder)) and not part_named(inner.name):
            folder = inner
        tables = self._tables_in(folder)

        def read_part(inner: Path) -> list[Record]:
            if inner == folder:
                return _class_folders(folder, labelled)
            if (twin := self._wrapped(inner)) and twin.name == inner.name:
                inner = twin
            own = self._tables_in(inner)
            part = part_named(inner.name)
            if not own and part in tables and TRAIN not in tables:
                own = {part: tables[part]}
            if own:
                with contextlib.suppress(UnlabelledError):  # Its folders may give the labels.
                    parts = self._read_tables(own, labelled, listed_classes)
                    return [record for records in parts.values() for record in records]
            return _class_folders(inner, labelled)

        def read_parts() -> Parts:
            suffixes = images.SUFFIXES
            return listing.read_folders(folder, read_part, self.reading, suffixes, listed_classes)

        if not tables or (trained_on and TRAIN not in tables):
            return read_parts()
        try:
            return self._read_tables(tables, labelled, listed_classes)
        except UnlabelledError:  # It may be a mere list of the files in folders of classes.
            self.reading.notes.pop("Tables", None)
            with contextlib.suppress(UnlabelledError):
                parts = read_parts()
                if len({record.label for part in parts.values() for record in part}) > 1:
                    for table in tables.values():
                        self.reading.leave(table, "has no labels, so the folders give them.")
                    return parts
            raise

    def _wrapped(self, folder: Path) -> Path | None:
        """Returns the one folder of folders that holds all its images, as unzipping leaves it."""
        entries = listing.entries(folder)
        if self.reading.stored or listing.having(entries, images.SUFFIXES):
            return None
        inner = [path for path in entries if path.is_dir() and not path.is_symlink()]
        alone = sum(path.is_dir() for path in entries) == len(inner) == 1
        if not alone or listing.having(listing.entries(inner[0]), images.SUFFIXES):
            return None
        return None if self._tables_in(folder) else inner[0]

    def _tables_in(self, folder: Path) -> dict[str, Path]:
        return {} if self.reading.stored else image_tables.find(folder, self.settings.file_column)

    def _read_tables(
        self, paths: dict[str, Path], labelled: bool, listed_classes: Sequence[str]
    ) -> Parts:
        settings = self.settings
        layout = labelled_tables.Layout(
            Column("file", settings.file_column),
            settings.label_column,
            settings.group_column,
            listed_classes,
            needs_groups=next(iter(paths.values())).is_relative_to(settings.data or ""),
            needs_labels=labelled,
        )
        return image_tables.read(paths, layout, self.reading)


def _class_folders(folder: Path, labelled: bool) -> list[Record]:
    """Returns a folder's images. One in an inner folder has that folder's name as its label."""
    names = listing.find(folder, images.SUFFIXES)
    labels = {inner: classes.tidy(inner) for inner in {name.partition("/")[0] for name in names}}
    records = [
        Record(folder, name, labels[name.partition("/")[0]] if "/" in name else None)
        for name in names
        if "/" in name or not labelled
    ]
    if not records:
        raise UnlabelledError(
            f"{folder}: its images have no labels. Put them in a folder per class, or list them "
            "in a table with the columns file and label."
        )
    return records
