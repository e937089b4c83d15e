"""Tables that list image files, with the label of each and perhaps its part and its group."""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from tfagents_lab.data import listing
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import TRAIN, Parts, Record, part_named
from tfagents_lab.data.tabular import labelled_tables, tables
from tfagents_lab.data.tabular.columns import Column
from tfagents_lab.data.vision import images
from tfagents_lab.errors import InputError

_FILES = (
    *("file", "filename", "file_name", "filepath", "file_path", "path", "fname"),
    *("image", "image_path", "image_name", "image_file", "img", "img_path", "img_name"),
)
_IDS = ("image_id", "id")  # These name the files only in a table that has none of the above.
_HEADER_ROWS = 50


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(tables.SUFFIXES) and not path.is_dir()


def find(folder: Path, flag: str) -> dict[str, Path]:
    """Returns the tables of image files in a folder, by the part that each is."""
    found = [path for path in listing.entries(folder) if is_table(path)]
    found = [path for path in found if "submission" not in path.name.lower()]
    found = [path for path in found if _lists_images(path, flag)]
    if len(found) == 1 and part_named(found[0].name) is None:
        return {TRAIN: found[0]}
    parts = listing.by_part(found)
    if TRAIN not in parts and len(found) > len(parts):
        names = " and ".join(path.name for path in found)
        raise InputError(f"{folder}: {names} could each list the images. Give one as --data.")
    return parts


def read(paths: Mapping[str, Path], layout: labelled_tables.Layout, reading: Reading) -> Parts:
    """Returns a record for each row, whose content is the path of its image."""
    flag = layout.content.flag
    table = paths.get(TRAIN) or next(iter(paths.values()))
    cells = _first_cells(table)
    column = Column("file", flag, _IDS if cells.isdisjoint(_FILES) else _FILES)
    layout = layout._replace(content=column)
    locator = _Locator(table.parent)
    parts: Parts = {}
    first: dict[Path, Record] = {}
    for part, records in labelled_tables.read(paths.items(), layout, reading).items():
        for record in records:
            try:
                located = record._replace(content=locator.locate(record, part))
                if (other := first.setdefault(located.content, located)) is not located:
                    raise record.refuse(f"its image is listed in {other.place} too. Keep one.")
            except InputError as error:
                reading.reject(error)
            else:
                parts.setdefault(part, []).append(located)
    return parts


class _Locator:
    """Finds the image that a cell names: by its path, or else by its name anywhere in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def locate(self, record: Record, part: str) -> Path:
        typed = PurePosixPath(record.content.replace("\\", "/"))
        for root in (self._folder, self._folder / os.pardir):
            if os.path.isfile(root / typed):  # noqa: PTH113 (it never raises)
                return Path(os.path.normpath(root / typed))
        found = self._by_name.get(typed.name, [])
        for fits in (
            lambda folders: typed.parent.name in folders,
            lambda folders: part in map(part_named, folders),
            lambda folders: record.label in folders,
        ):
            found = [name for name in found if fits(name.split("/")[:-1])] or found
        if len(found) == 1:
            return self._folder / found[0]
        if found:
            raise record.refuse(f"its image could be {found[0]} or {found[1]}. Give its path.")
        raise record.refuse(f"the image {record.content[:200]!r} is not in {self._folder}.")

    @functools.cached_property
    def _by_name(self) -> Mapping[str, Sequence[str]]:
        """The paths of the folder's images, by their names with and without the suffix."""
        found = defaultdict(list)
        for path in listing.below(self._folder, images.SUFFIXES):
            name = path.rpartition("/")[2]
            found[name].append(path)
            found[listing.stem(name)].append(path)
        return found


def _lists_images(path: Path, flag: str) -> bool:
    cells = _first_cells(path)
    if flag:
        return flag.isdecimal() or _plain(flag) in cells
    if not cells.isdisjoint(_FILES):
        return True
    # A table of ids that names the folders of classes is a list of those classes.
    inner = [each for each in listing.entries(path.parent) if each.is_dir()]
    trains = [each for each in inner if part_named(each.name) == TRAIN]
    inner += [each for train in trains for each in listing.entries(train) if each.is_dir()]
    named = cells & {_plain(each.name) for each in inner if not part_named(each.name)}
    return not cells.isdisjoint(_IDS) and (len(named) < 2 or "split" in cells)


def _first_cells(path: Path) -> set[str]:
    """Returns the cells of the rows that may hold a header, or none if it is no table."""
    try:
        rows = itertools.islice(tables.read_rows(path).values(), _HEADER_ROWS)
    except InputError:
        return set()
    return {_plain(cell) for row in rows for cell in row}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name[:200].lower())
