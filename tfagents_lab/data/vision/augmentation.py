"""Random changes to one image, `[..., C]`. None of them writes to its argument."""

import numpy as np


def shifted(pixels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Moves the image by whole pixels, and repeats its edge into the gap."""
    for axis, side in enumerate(pixels.shape[:2]):
        if most := round(share * side):
            offset = int(random.random() * (2 * most + 1)) - most
            pixels = pixels.take(np.arange(offset, offset + side), axis, mode="clip")
    return pixels


def jittered(pixels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Scales the contrast about the mean, and then all values."""
    if not share:
        return pixels
    contrast, brightness = random.uniform(1 - share, 1 + share, 2).tolist()
    return brightness * (contrast * pixels + (1 - contrast) * float(pixels.mean()))


def cut_out(pixels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Sets a patch, which may reach over the edge, to the mean (DeVries and Taylor, 2017)."""
    if not share:
        return pixels
    patch = []
    for side in pixels.shape[:2]:
        start = round((random.random() - share / 2) * side)
        patch.append(slice(max(start, 0), start + round(share * side)))
    result = pixels.copy()
    result[tuple(patch)] = pixels.mean()
    return result
