"""DeepLabCut's tables, which have a row for each frame and two columns for each joint."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.data.keypoints import poses
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import Record
from tfagents_lab.data.tabular import tables
from tfagents_lab.errors import InputError
from tfagents_lab.io import sheets

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


def read(paths: Sequence[Path], reading: Reading) -> list[Record]:
    """Returns a record for each frame of these tables. A frame's folder is its video."""
    records: dict[Path, Record] = {}
    for record in (record for path in paths for record in _read_table(path, reading)):
        # A second copy of an image could be held out while the first is trained on.
        if (first := records.setdefault(record.content, record)) is not record:
            reading.reject(record.refuse(f"its image is labelled in {first.place} too. Keep one."))
    return list(records.values())


def to_csv(joints: Sequence[str], paths: Sequence[Path], found: np.ndarray) -> bytes:
    """Lays `[N, K, 3]` places and likelihoods out as DeepLabCut's predictions are."""
    header = [
        ["scorer", *["tfagents_lab"] * 3 * len(joints)],
        ["bodyparts", *(joint for joint in joints for _ in range(3))],
        ["coords", *["x", "y", "likelihood"] * len(joints)],
    ]
    cells = found.astype(float).round(3).reshape(len(paths), -1).tolist()
    return sheets.to_csv(
        [*header, *([str(path), *row] for path, row in zip(paths, cells, strict=True))]
    )


def _read_table(path: Path, reading: Reading) -> list[Record]:
    header, rows = _split_header(tables.read_rows(path))
    parts = header.get("bodyparts", [])
    axes = [cell.lower() for cell in header.get("coords", [])]
    columns = [column for column in range(len(axes) - 1) if axes[column : column + 2] == ["x", "y"]]
    if not columns or len(parts) <= columns[-1] or not rows:
        raise InputError(
            f"{path}: expected DeepLabCut's rows scorer, bodyparts and coords, and then labels."
        )
    joints = tuple(parts[column] for column in columns)
    if len(set(joints)) < len(joints):
        raise InputError(
            f"{path}: has a body part twice. For several animals in an image, give COCO's layout."
        )
    records = []
    for number, cells in rows.items():
        record = Record(path, number)
        try:
            points = _points(record, cells, len(axes), dict(zip(joints, columns, strict=True)))
            image = poses.locate(record, "/".join(filter(None, cells[: columns[0]])))
        except InputError as error:
            reading.reject(error)
            continue
        pose = poses.Pose(joints, points, video=poses.group_name(image.parent))
        records.append(record._replace(label=pose, content=image))
    return records


def _split_header(rows: tables.Rows) -> tuple[dict[str, list[str]], tables.Rows]:
    """Returns the header's rows by their first cells, and the rows below them."""
    header: dict[str, list[str]] = {}
    last = 0
    for number, cells in rows.items():
        if cells[0].lower() in _HEADINGS:
            header[cells[0].lower()] = cells
            last = number
        elif "coords" in header:
            break
    return header, {number: cells for number, cells in rows.items() if number > last}


def _points(record: Record, cells: list[str], width: int, columns: dict[str, int]) -> np.ndarray:
    if len(cells) > width:
        raise record.refuse(f"has {len(cells)} cells, and the header {width}.")
    cells = cells + [""] * (width - len(cells))
    points = []
    for joint, column in columns.items():
        x, y = (_number(record, cell) for cell in cells[column : column + 2])
        if math.isnan(x) != math.isnan(y):
            raise record.refuse(f"{joint} has only one of x and y.")
        points.append((x, y))
    return np.array(points)


def _number(record: Record, cell: str) -> float:
    try:
        return math.nan if cell.lower() in _MISSING else float(cell.replace(",", "."))
    except ValueError:
        raise record.refuse(f"{cell[:30]!r} is not a number.") from None
