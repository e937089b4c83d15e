"""NIfTI volumes, turned so that their axes lead right, forward and up however they were stored."""

import contextlib
import gzip
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

SUFFIXES = (".nii", ".nii.gz")
MAX_VOXELS = 2**30

_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_SLACK = 0.25  # Voxels by which a mask's corner may miss its scan's.


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read(path: Path) -> np.ndarray:
    """Returns `[X, Y, Z, C]` in the units of the scan. All further axes are channels."""
    with _opened(path) as (nibabel, scan):
        if len(scan.shape) < 3 or not 0 < math.prod(scan.shape) <= MAX_VOXELS:
            raise ValueError(
                f"it is {scan.shape}: expected 3 or more axes, and at most {MAX_VOXELS:,} voxels"
            )
        voxels = nibabel.apply_orientation(
            scan.get_fdata(dtype=np.float32), nibabel.io_orientation(scan.affine)
        )
        if not np.isfinite(voxels).all():
            raise ValueError("some of its voxels are not numbers")
    return np.ascontiguousarray(voxels.reshape(*voxels.shape[:3], -1))


def spacing(path: Path) -> tuple[float, ...]:
    """Returns a voxel's sides in millimetres, along the axes that `read` gives."""
    affine, _ = _placement(path)
    with _opened(path) as (_, scan):
        unit = _MILLIMETRES.get(scan.header.get_xyzt_units()[0], 1)
    return tuple((unit * np.linalg.norm(affine[:3, :3], axis=0)).tolist())


def require_aligned(scan: Path, others: Sequence[Path]) -> None:
    """Raises unless the corners of these files, which have its size, are those of the scan."""
    ours, sides = _placement(scan)
    corners = np.array([*itertools.product(*((-0.5, side - 0.5) for side in sides), [1])]).T
    for other in others:
        gap = np.abs(np.linalg.solve(ours, _placement(other)[0] @ corners) - corners).max()
        if not gap <= _SLACK:
            raise InputError(
                f"{other}: lies elsewhere in space than {scan}, by {gap:.3g} voxels at a corner. "
                "Save it with that scan's affine."
            )


def to_nifti(mask: np.ndarray, like: Path) -> bytes:
    """Returns a `.nii.gz` file of an `[X, Y, Z]` mask, with that scan's axes and affine."""
    with _opened(like) as (nibabel, scan):
        stored = nibabel.io_orientation(scan.affine)
        ours = nibabel.io_orientation(np.eye(4))
        turned = nibabel.apply_orientation(mask, nibabel.orientations.ornt_transform(ours, stored))
        result = nibabel.Nifti1Image(turned, scan.affine, dtype=mask.dtype)
        result.header.set_xyzt_units(scan.header.get_xyzt_units()[0])
    return gzip.compress(result.to_bytes(), compresslevel=6, mtime=0)


def _placement(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Returns the affine and the sides of the volume as `read` turns it."""
    with _opened(path) as (nibabel, scan):
        turn = nibabel.io_orientation(scan.affine)
        affine = scan.affine @ nibabel.orientations.inv_ornt_aff(turn, scan.shape)
        return affine, np.array(scan.shape[:3])[np.argsort(turn[:, 0])]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    nibabel = extras.require("nibabel", "medical")
    try:
        yield nibabel, nibabel.load(path)
    except Exception as error:  # Its errors share no base class.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path}: cannot be read as NIfTI: {cause}.") from None
