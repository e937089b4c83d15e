"""NIfTI volumes, turned so that their axes lead right, forward and up however they were stored."""

import contextlib
import gzip
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

SUFFIXES = (".nii", ".nii.gz")
MAX_VOXELS = 2**30


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read(path: Path) -> np.ndarray:
    """`[X, Y, Z, C]`, in the units of the scan."""
    with _opened(path) as (nibabel, scan):
        if not 3 <= len(scan.shape) <= 4 or not 0 < math.prod(scan.shape) <= MAX_VOXELS:
            raise ValueError(
                f"it is {scan.shape}: expected 3 or 4 axes, and at most {MAX_VOXELS:,} voxels"
            )
        voxels = nibabel.apply_orientation(
            scan.get_fdata(dtype=np.float32), nibabel.io_orientation(scan.affine)
        )
        if not np.isfinite(voxels).all():
            raise ValueError("some of its voxels are not numbers")
    return np.ascontiguousarray(voxels.reshape(*voxels.shape[:3], -1))


def require_aligned(scan: Path, masks: Sequence[str]) -> None:
    """Else turning each by its own affine would move a mask off its scan."""
    ours = _placement(scan)
    for mask in map(Path, masks):
        if not is_volume(mask) or not np.allclose(_placement(mask), ours, atol=0.1):
            raise InputError(
                f"{mask}: lies elsewhere in space than {scan}. Save it with that scan's affine."
            )


def to_nifti(mask: np.ndarray, like: Path) -> bytes:
    """A `.nii.gz` file of an `[X, Y, Z]` mask, with the axes and the affine of that scan."""
    with _opened(like) as (nibabel, scan):
        stored, ours = nibabel.io_orientation(scan.affine), nibabel.io_orientation(np.eye(4))
        turned = nibabel.apply_orientation(mask, nibabel.orientations.ornt_transform(ours, stored))
        result = nibabel.Nifti1Image(turned, scan.affine, dtype=mask.dtype)
        result.header.set_xyzt_units(scan.header.get_xyzt_units()[0])
    return gzip.compress(result.to_bytes(), compresslevel=6, mtime=0)


def _placement(path: Path) -> np.ndarray:
    """The affine of the volume as `read` turns it."""
    with _opened(path) as (nibabel, scan):
        turn = nibabel.io_orientation(scan.affine)
        return scan.affine @ nibabel.orientations.inv_ornt_aff(turn, scan.shape)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    nibabel = extras.require("nibabel", "medical")
    try:
        yield nibabel, nibabel.load(path)
    except Exception as error:  # Its errors share no base class.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path}: cannot be read as NIfTI: {cause}.") from None
