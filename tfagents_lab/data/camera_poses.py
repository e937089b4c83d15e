"""Reads a table of pictures with the position and the heading from which each was taken."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfagents_lab.config.record import COMPASS, PlaceSettings
from tfagents_lab.data.reading import Reading, listed
from tfagents_lab.data.records import Record
from tfagents_lab.data.tabular import columns
from tfagents_lab.data.tabular.columns import Column
from tfagents_lab.errors import InputError

_USUAL = {
    "picture": ("picture", "image", "photo", "file", "filename", "file_name", "path"),
    "x": ("x", "x_m", "x_(m)", "pos_x", "position_x"),
    "y": ("y", "y_m", "y_(m)", "pos_y", "position_y"),
    "heading": ("heading", "heading_deg", "heading_(deg)", "rotation", "yaw", "angle", "bearing"),
    "blocked": ("blocked", "wall"),
}
_YES = ("1", "true", "yes", "y", "x")
_NO = ("", "0", "false", "no", "n")


class Poses(NamedTuple):
    """One entry for each picture."""

    rows: list[Record]  # For messages.
    pictures: list[Path]
    location: np.ndarray  # [N, 2]
    heading: np.ndarray  # [N] degrees clockwise from +y, from 0 to 360.
    blocked: np.ndarray  # [N] flags of the pictures that face a wall.


def read(settings: PlaceSettings) -> Poses:
    path = settings.poses
    wanted = [Column(role, getattr(settings, f"{role}_column"), _USUAL[role]) for role in _USUAL]
    reading = Reading()
    numbered = "--picture_column=1 --x_column=2 --y_column=3 --heading_column=4"
    table = columns.read(path, wanted, reading, numbered)
    for column in wanted:
        if column.role not in table.names and (column.flag or column.role != "blocked"):
            raise InputError(table.lack(column))
    if reading.faults or not table.rows:
        raise InputError(reading.faults[0] if reading.faults else f"{path}: lists no pictures.")
    folder = settings.pictures or path.parent
    rows = [Record(path, number, content=cells) for number, cells in table.rows.items()]
    numbers = np.array([[_number(row, role) for role in ("x", "y", "heading")] for row in rows])
    heading = numbers[:, 2]
    if 0 < np.abs(heading).max() < 7:
        raise rows[int(np.abs(heading).argmax())].refuse(
            f"no heading is larger than this one, {np.abs(heading).max():g}. Give degrees, and "
            "not radians or quarter turns."
        )
    heading = heading if settings.headings == COMPASS else 90 - heading
    pictures = [_picture(row, folder) for row in rows]
    blocked = np.array(list(map(_is_blocked, rows)))
    return Poses(rows, pictures, numbers[:, :2], heading % 360, blocked)


def _number(row: Record, role: str) -> float:
    cell = row.content[role]
    try:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e9:
        raise row.refuse(f"its {role} is {cell[:30]!r}, and not a number.")
    return number


def _picture(row: Record, folder: Path) -> Path:
    name = row.content["picture"].replace("\\", "/")
    if not (name and "\0" not in name and len(name) < 250 and (folder / name).is_file()):
        raise row.refuse(f"there is no picture {name[:250]!r} in {folder}. See --pictures.")
    return folder / name


def _is_blocked(row: Record) -> bool:
    if (cell := row.content.get("blocked", "").lower().removesuffix(".0")) not in _YES + _NO:
        raise row.refuse(f"blocked is {cell[:30]!r}. Expected one of {listed(_YES + _NO[1:])}.")
    return cell in _YES
