"""Inference on an image of any size, by a window that slides over it."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

_PIXELS_AT_ONCE = 2**18


def slide(
    infer: Callable[[np.ndarray], np.ndarray],
    pixels: np.ndarray,
    size: Sequence[int],
    overlap: float,
) -> np.ndarray:
    """Slides `infer`, from `[B, *size, C]` to `[B, *size, K]`, and averages the overlaps."""
    sides = pixels.shape[:-1]
    gaps = [(0, max(0, window - side)) for window, side in zip(size, sides, strict=True)]
    pixels = np.pad(pixels, [*gaps, (0, 0)], "edge")
    windows = list(itertools.product(*map(_spans, pixels.shape, size, itertools.repeat(overlap))))
    totals = np.empty(0)
    visits = np.zeros((*pixels.shape[:-1], 1), np.float32)
    at_once = max(1, _PIXELS_AT_ONCE // math.prod(size))
    for some in (windows[start : start + at_once] for start in range(0, len(windows), at_once)):
        results = infer(np.stack([pixels[window] for window in some]))
        if not totals.size:
            totals = np.zeros((*pixels.shape[:-1], results.shape[-1]), np.float32)
        for window, result in zip(some, results, strict=True):
            totals[window] += result
            visits[window] += 1
    totals /= visits
    return totals[tuple(map(slice, sides))]


def _spans(side: int, window: int, overlap: float) -> list[slice]:
    count = math.ceil((side - window) / max(1, int(window * (1 - overlap)))) + 1
    return [
        slice(start, start + window)
        for start in np.linspace(0, side - window, count).round().astype(int)
    ]
