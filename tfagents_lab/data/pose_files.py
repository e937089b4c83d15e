"""Keypoints from DeepLabCut's CSV files and from MPII's JSON files."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.data import listing, tables
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION, Parts, Record
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents, sheets
from tfagents_lab.plumbing import extras

MPII_JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("pelvis", "thorax", "upper_neck", "head_top"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
)


class Pose(NamedTuple):
    joints: tuple[str, ...]
    points: np.ndarray  # [K, 2] x and y, from the first pixel's centre. NaN if missing.
    box: tuple[float, float, float] | None = None  # A person's x, y and side. Else the image.
    head: float = math.nan  # The size that PCKh measures by.


def read(path: Path) -> Parts:
    """A record's content is its image's path, and its label a `Pose`."""
    if not path.is_dir():
        is_mpii = path.suffix.lower() == ".json"
        return _read_mpii(path) if is_mpii else _each_image_once(_read_deeplabcut(path))
    for pattern in (
        "CollectedData*.csv",
        "labeled-data/*/CollectedData*.csv",
        "*/CollectedData*.csv",
    ):
        if found := sorted(path.glob(pattern)):
            return _each_image_once([record for file in found for record in _read_deeplabcut(file)])
    folder = path / "annot" if (path / "annot").is_dir() else path
    files = listing.by_part(listing.having(listing.entries(folder), (".json",)))
    if TRAIN not in files:
        raise InputError(
            f"{path}: has neither CollectedData*.csv nor annot/train.json. Name the file."
        )
    # MPII's test set has no public labels, so papers report on its validation set.
    held_out = {TEST: _read_mpii(files[VALIDATION])[TRAIN]} if VALIDATION in files else {}
    return _read_mpii(files[TRAIN]) | held_out


def to_csv(joints: Sequence[str], paths: Sequence[Path], found: np.ndarray) -> bytes:
    """`[N, K, 3]` places and likelihoods, laid out as DeepLabCut's predictions are."""
    header = [
        ["scorer", *["tfagents_lab"] * 3 * len(joints)],
        ["bodyparts", *(joint for joint in joints for _ in range(3))],
        ["coords", *["x", "y", "likelihood"] * len(joints)],
    ]
    cells = found.astype(float).round(3).reshape(len(paths), -1).tolist()
    return sheets.to_csv(
        [*header, *([str(path), *row] for path, row in zip(paths, cells, strict=True))]
    )


def _read_deeplabcut(path: Path) -> list[Record]:
    rows, header = tables.read_rows(path), {}
    for number in list(rows)[:4]:
        if rows[number][0].lower() in ("scorer", "individuals", "bodyparts", "coords"):
            header[rows[number][0].lower()] = rows[number]
            del rows[number]
    parts, axes = header.get("bodyparts", []), header.get("coords", [])
    columns = [column for column in range(len(axes) - 1) if axes[column : column + 2] == ["x", "y"]]
    if not columns or len(parts) <= columns[-1] or not rows:
        raise InputError(
            f"{path}: expected DeepLabCut's rows scorer, bodyparts and coords, and then labels."
        )
    joints = tuple(parts[column] for column in columns)
    if len(set(joints)) < len(joints):
        raise InputError(
            f"{path}: has a body part twice. Several animals in an image are not supported."
        )
    records = []
    for number, cells in rows.items():
        record = Record(path, number)
        if len(cells) > len(axes):
            raise record.refuse(f"has {len(cells)} cells, and the header {len(axes)}.")
        cells += [""] * (len(axes) - len(cells))
        points = np.array([[_number(record, cell) for cell in cells[c : c + 2]] for c in columns])
        if (half := np.flatnonzero(np.isnan(points).sum(axis=1) == 1)).size:
            raise record.refuse(f"{joints[half[0]]} has only one of x and y.")
        image = _locate(record, "/".join(filter(None, cells[: columns[0]])))
        records.append(record._replace(label=Pose(joints, points), content=image))
    return records


def _each_image_once(records: list[Record]) -> Parts:
    """A second copy of an image could be held out while the first is trained on."""
    seen: dict[Path, Record] = {}
    for record in records:
        if (first := seen.setdefault(record.content, record)) is not record:
            raise record.refuse(f"its image is labelled in {first.place} too. Keep one.")
    return {TRAIN: records}


def _number(record: Record, cell: str) -> float:
    try:
        return float(cell.replace(",", ".") or "nan")
    except ValueError:
        raise record.refuse(f"{cell[:30]!r} is not a number.") from None


def _read_mpii(path: Path) -> Parts:
    people, parts = documents.read_json(path), {TRAIN: list[Record]()}
    if not isinstance(people, list) or not people:
        raise InputError(f"{path}: expected a list of people, as MPII's train.json has.")
    for row, (person, head) in enumerate(zip(people, _heads(path, len(people)), strict=True)):
        record = Record(path, row)
        try:
            name, pose = _person(person)
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise record.refuse(f"is not a person in MPII's layout: {cause}.") from None
        record = record._replace(label=pose._replace(head=head), content=_locate(record, name))
        parts.setdefault(TEST if person.get("isValidation") else TRAIN, []).append(record)
    return parts


def _person(person: dict[str, Any]) -> tuple[str, Pose]:
    if "joint_self" in person:
        name, centre, scale = (person[key] for key in ("img_paths", "objpos", "scale_provided"))
        points = np.array(person["joint_self"], float)[:, :2]
        present = points.min(axis=1) > 0  # Its third number says only whether it is hidden.
    else:
        name, centre, scale = (person[key] for key in ("image", "center", "scale"))
        points, present = (
            np.array(person["joints"], float),
            np.array(person["joints_vis"], float) > 0,
        )
    (x, y), scale = map(float, centre), float(scale)
    if points.shape != (len(present), 2) or not (scale > 0 and math.isfinite(x + y + scale)):
        raise ValueError("expected an x and a y for each joint, and a scale above 0")
    joints = MPII_JOINTS if len(points) == 16 else tuple(map(str, range(len(points))))
    # Pixels count from 1. The box is moved down and widened, as is usual, to hold the feet.
    box = (x - 1, y - 1 + 15 * scale, 1.25 * 200 * scale)
    return str(name), Pose(joints, np.where(present[:, None], points - 1, np.nan), box)


def _heads(path: Path, count: int) -> Iterator[float]:
    """0.6 of each head box's diagonal, from a file such as `gt_valid.mat` beside the JSON."""
    if not (beside := path.with_name(f"gt_{path.stem}.mat")).exists():
        return iter([math.nan] * count)
    reader = extras.require("scipy.io", "pose")
    try:
        boxes = reader.loadmat(beside, variable_names=["headboxes_src"])["headboxes_src"]
        corners = np.asarray(boxes, float).reshape(2, 2, count)
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{beside}: has no headboxes_src of {count} people: {error}") from None
    return iter(0.6 * np.linalg.norm(corners[1] - corners[0], axis=0))


def _locate(record: Record, name: str) -> Path:
    """Paths start at the project's root, which may be above the file."""
    folder, typed = record.origin.absolute().parent, name.replace("\\", "/")
    roots = [folder, *folder.parents[:2], folder / "images", folder.parent / "images"]
    for path in [*(root / typed for root in roots), folder / PureWindowsPath(typed).name]:
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            return path
    raise record.refuse(f"the image {name[:200]!r} is not there.")
