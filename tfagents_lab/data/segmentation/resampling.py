"""Brings a scan to another spacing. Its outer faces stay where they are."""

from collections.abc import Sequence

import numpy as np


def sides_at(sides: Sequence[int], own: Sequence[float], other: Sequence[float]) -> tuple[int, ...]:
    """Returns the sides at another spacing. What has no spacing of its own keeps them."""
    if not own:
        return tuple(sides)
    return tuple(
        max(1, round(n * old / new)) for n, old, new in zip(sides, own, other, strict=True)
    )


def linear(voxels: np.ndarray, sides: Sequence[int]) -> np.ndarray:
    """Interpolates the leading axes of `[..., C]` to these sides."""
    for axis in _shrinking_first(voxels.shape, sides):
        old = voxels.shape[axis]
        places = np.clip(_centres(old, sides[axis]) - 0.5, 0, old - 1)
        below = places.astype(int)
        shares = (places - below).astype(np.float32).reshape(-1, *[1] * (voxels.ndim - axis - 1))
        above = voxels.take(np.minimum(below + 1, old - 1), axis)
        voxels = voxels.take(below, axis)
        voxels += shares * (above - voxels)
    return voxels


def nearest(classes: np.ndarray, sides: Sequence[int]) -> np.ndarray:
    """Gives each new voxel the class at its centre."""
    for axis in _shrinking_first(classes.shape, sides):
        classes = classes.take(_centres(classes.shape[axis], sides[axis]).astype(int), axis)
    return classes


def _shrinking_first(old: Sequence[int], new: Sequence[int]) -> list[int]:
    """Returns the axes that change, in the order that needs the least memory."""
    axes = [axis for axis, side in enumerate(new) if side != old[axis]]
    return sorted(axes, key=lambda axis: new[axis] / old[axis])


def _centres(old: int, new: int) -> np.ndarray:
    return (np.arange(new) + 0.5) * old / new
