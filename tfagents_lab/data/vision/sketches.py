"""Sketch-RNN's files of pen strokes. A row is a move in x and y, and 1 to lift the pen after it."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from tfagents_lab.data.array_files import opened_npz
from tfagents_lab.data.records import TRAIN, Parts, Record, part_named
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_FINER = 4  # Lines are drawn this much larger, and then shrunk.
_MARGIN = 0.1  # As a share of a side.
_LINE = 0.07  # Likewise.


def read(path: Path) -> Parts:
    """Returns records of `[N, 3]` strokes, or none unless all the file's arrays are pickled."""
    parts: Parts = {}
    with opened_npz(path) as archive:
        for name in archive.namelist():
            if (pickled := _pickle_in(archive, name)) is None:
                return {}
            if (part := part_named(name) or TRAIN) in parts:
                raise InputError(f"{path}: expected one array each of train, valid and test.")
            origin = Path(f"{path}[{name.removesuffix('.npy')}]")
            rows = enumerate(documents.unpickle_list(pickled, origin))
            parts[part] = [_checked(Record(origin, row), each) for row, each in rows]
    return parts


def render(strokes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Draws them as `[H, W, 1]`, black on white, centred and as large as fits."""
    size = _FINER * np.array([width, height])
    points = np.cumsum([[0, 0], *strokes[:, :2]], axis=0)
    low = points.min(axis=0)
    high = points.max(axis=0)
    scale = (1 - 2 * _MARGIN) * size.min() / (max(high - low) or 1)
    paper = Image.new("L", tuple(size.tolist()), 255)
    thickness = max(1, round(_LINE * size.min()))
    pen = ImageDraw.Draw(paper)
    for line in np.split(
        size / 2 + scale * (points - (low + high) / 2), np.flatnonzero(strokes[:-1, 2]) + 2
    ):
        pen.line(line.ravel().tolist(), 0, thickness, joint="curve")
        for end in line[[0, -1]]:
            pen.ellipse([*(end - thickness / 2), *(end + thickness / 2)], 0)
    return np.asarray(paper.reduce(_FINER))[..., None] / np.float32(255)


def _pickle_in(archive: zipfile.ZipFile, name: str) -> bytes | None:
    with archive.open(name) as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        )
        return member.read() if read_header(member)[2].hasobject else None


def _checked(record: Record, strokes: Any) -> Record:
    numeric = isinstance(strokes, np.ndarray) and strokes.dtype.kind in "iuf"
    if not (numeric and strokes.shape[1:] == (3,) and len(strokes) and np.isfinite(strokes).all()):
        raise record.refuse("expected an array of strokes, with three numbers in each row.")
    return record._replace(content=np.asarray(strokes))
