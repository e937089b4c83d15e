"""Pictures of predictions, as `[H, W, 3]` bytes."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from tfagents_lab.data.vision import images

_GOLDEN = 0.381966  # Hues that are this far apart stay distinct for long.
_MOST_NAMED = 40  # Classes in a confusion matrix.


def colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN % 1, 0.9, 1))


def stretched(pixels: np.ndarray) -> np.ndarray:
    """Returns the image at full contrast. Of channels that are no colours, it shows the first."""
    pixels = images.with_channels(pixels if pixels.shape[2] == 3 else pixels[..., :1], 3)
    return np.round(255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8)


def with_mask(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Returns the image tinted by the classes of an `[H, W]` mask, but for the background."""
    picture = stretched(pixels)
    for number in np.unique(mask[mask > 0]).tolist():
        picture[mask == number] = 0.55 * picture[mask == number] + 0.45 * np.array(
            colour(number - 1)
        )
    return picture


def with_points(
    pixels: np.ndarray, points: np.ndarray, true: np.ndarray | None = None
) -> np.ndarray:
    """Draws a dot for each of the `[K, 2]` points, and a line from it to the `true` one."""
    picture = Image.fromarray(stretched(pixels))
    pen = ImageDraw.Draw(picture)
    radius = max(2, max(picture.size) / 100)
    for number, point in enumerate(points):
        if true is not None and np.isfinite(true[number]).all():
            pen.line([*point, *true[number]], colour(number))
        pen.ellipse([*(point - radius), *(point + radius)], colour(number))
    return np.array(picture)


def grid(pictures: Sequence[np.ndarray], columns: int, side: int = 256) -> np.ndarray:
    """Returns a sheet on which each picture is fitted into a square."""
    sheet = Image.new("RGB", (columns * side, math.ceil(len(pictures) / columns) * side), "grey")
    for index, picture in enumerate(pictures):
        scale = (side - 2) / max(picture.shape[:2])
        height, width = (max(1, round(scale * length)) for length in picture.shape[:2])
        cell = Image.fromarray(picture).resize((width, height))
        sheet.paste(cell, (index % columns * side + 1, index // columns * side + 1))
    return np.array(sheet)


def confusion(counts: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Draws a row for each true class, shaded by where its examples went."""
    shares = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[..., None]
    shades = np.round(255 - shares * (255 - np.array([30, 110, 200]))).astype(np.uint8)
    named = len(names) <= _MOST_NAMED
    cell, margin = (32, 120) if named else (max(1, 800 // len(names)), 0)
    picture = Image.new("RGB", (margin + cell * len(names), cell * len(names)), "white")
    picture.paste(Image.fromarray(shades.repeat(cell, axis=0).repeat(cell, axis=1)), (margin, 0))
    pen = ImageDraw.Draw(picture)
    for row, name in enumerate(names if named else ()):
        middle = (row + 0.5) * cell
        pen.text((margin - 4, middle), " ".join(name.split())[:20], "black", anchor="rm")
        for column in np.flatnonzero(counts[row]):
            place = margin + (column + 0.5) * cell, middle
            pen.text(place, str(counts[row, column]), "black", anchor="mm")
    return np.array(picture)


def sheet(pictures: np.ndarray, columns: int = 8) -> np.ndarray:
    """Returns a sheet of small `[N, H, W, C]` pictures from 0 to 1, enlarged by whole pixels."""
    scale = max(1, 64 // max(pictures.shape[1:3]))
    levels = np.round(255 * images.with_channels(pictures, 3).clip(0, 1)).astype(np.uint8)
    levels = levels.repeat(scale, axis=1).repeat(scale, axis=2)
    framed = np.pad(
        levels, [(0, -len(levels) % columns), (1, 1), (1, 1), (0, 0)], constant_values=160
    )
    return np.vstack([np.hstack(row) for row in framed.reshape(-1, columns, *framed.shape[1:])])
