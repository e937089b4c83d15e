"""The keypoints of one subject in one image, as every reader of pose files gives them."""

import math
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from tfagents_lab.data.records import Record

BOX_MARGIN = 1.25  # A subject's square is so much wider than its box, as is usual.


class Pose(NamedTuple):
    """The label of a record whose content is its image's path."""

    joints: tuple[str, ...]
    points: np.ndarray  # [K, 2] x and y, from the first pixel's centre. NaN if missing.
    box: tuple[float, float, float] | None = None  # The x, y and side of the subject's square.
    among_others: bool = False  # Whether the image may show others, so that the box is needed.
    head: float | None = None  # The size that PCKh measures by. NaN where MPII's is not given.
    video: str | None = None  # What its image is a frame of.


def locate(record: Record, name: str, first: Sequence[Path] = ()) -> Path:
    """Finds the image that a row names. Paths start at the project's root, above the file."""
    folder = record.origin.absolute().parent
    typed = name.replace("\\", "/")
    roots = [*first, folder, *folder.parents[:2], folder / "images", folder.parent / "images"]
    for path in [*(root / typed for root in roots), folder / PureWindowsPath(typed).name]:
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            return path
    raise record.refuse(f"the image {name[:200]!r} is not there.")


def group_name(path: Path) -> str:
    """Names an image or a video's folder, with its own name first, as messages cut it short."""
    return f"{path.name} in {os.path.normpath(path.parent)}"


def square(x: float, y: float, side: float) -> tuple[float, float, float]:
    """Returns the box about a subject with this centre and this longer side."""
    if not (side > 0 and math.isfinite(x + y + side)):
        raise ValueError("expected a box or a scale above 0")
    return x, y, BOX_MARGIN * side


def cause_of(error: Exception) -> str:
    """Words an error that an entry of a JSON file has raised."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
