"""Dice of masks, and the plain threshold that a segmenter has to beat."""

import numpy as np


def dice(chosen: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """Returns the Dice score of each class but the background, or NaN where neither mask has it.

    Pixels whose `true` class is negative are left out.
    """
    chosen = chosen[true >= 0]
    true = true[true >= 0]
    first, second, both = (
        np.bincount(each, minlength=classes)[1:] for each in (chosen, true, true[true == chosen])
    )
    return 2 * both / np.where(first + second, first + second, np.nan)


def threshold(pixels: np.ndarray) -> np.ndarray:
    """Returns 1 on the smaller side of Otsu's threshold (1979), and 0 on the other."""
    counts, edges = np.histogram(pixels, 256)
    below = np.cumsum(counts) / pixels.size
    sums = np.cumsum(counts * np.arange(256)) / pixels.size
    between = (sums[-1] * below - sums) ** 2 / np.maximum(below * (1 - below), 1e-12)
    cut = between[:-1].argmax()
    return ((pixels >= edges[cut + 1]) == (below[cut] >= 0.5)).astype(np.int8)
