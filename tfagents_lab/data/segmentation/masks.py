"""Reads and writes the values of masks: grey levels, a palette's indices, or colours."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfagents_lab.config.mask_values import COLOUR
from tfagents_lab.data.segmentation import volumes
from tfagents_lab.data.vision import images
from tfagents_lab.errors import InputError

BLUR = 48  # By so many levels a lossy mask may miss a class's value.

_FLAT = 24  # The most by which neighbours differ within an area of a lossy mask.
_LEAST_AREA = 16
_MOST_LEVELS = 64


class Mask(NamedTuple):
    """The union of an image's masks."""

    values: np.ndarray
    lossy: bool = False  # Whether JPEG or interpolation has blurred its values.
    palette: tuple[tuple[int, int], ...] = ()  # Each index that it uses, and that one's colour.


def read(paths: Sequence[str], shape: tuple[int, ...], by_colour: bool = False) -> Mask:
    """Reads masks of their image's `shape`. With `by_colour`, a palette's indices do not count."""
    union = Mask(np.zeros(shape, np.int32))
    for index, path in enumerate(map(Path, paths)):
        mask = _read_volume(path) if volumes.is_volume(path) else _read_image(path, by_colour)
        if mask.values.shape != shape:
            sizes = (" x ".join(map(str, each)) for each in (mask.values.shape, shape))
            raise InputError(f"{path}: the mask is {next(sizes)}, but its image {next(sizes)}.")
        values = mask.values.astype(np.int32)
        values = np.maximum(union.values, values) if index else values
        union = Mask(values, union.lossy or mask.lossy, union.palette + mask.palette)
    return union


def encode(classes: np.ndarray, values: Sequence[int], like: Path) -> tuple[str, bytes]:
    """Returns the suffix and the content of a file with each class's value, for that image."""
    table = np.array(values)
    if classes.ndim == 2 and table.max() >= COLOUR:
        return ".png", images.to_png(to_rgb(table).astype(np.uint8)[classes])
    kind = next(k for k in (np.uint8, np.uint16, np.int32) if (table.astype(k) == table).all())
    if classes.ndim == 3:
        return ".nii.gz", volumes.to_nifti(table.astype(kind)[classes], like)
    return ".png", images.to_png(table.astype(kind)[classes])


def levels(values: np.ndarray) -> list[int]:
    """Returns the values that a lossy mask was painted in: those of its flat areas."""
    colours = to_rgb(values)
    padded = np.pad(colours, [(1, 1), (1, 1), (0, 0)], "edge")
    around = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    flat = np.all([np.abs(each - colours).max(axis=-1) <= _FLAT for each in around], axis=0)
    seen, counts = np.unique(values[flat], return_counts=True)
    found: list[int] = []
    while counts.sum() >= _LEAST_AREA and len(found) < _MOST_LEVELS:
        commonest = seen[counts.argmax()]
        near = distance(seen, commonest) <= BLUR
        if counts[near].sum() >= _LEAST_AREA:
            found.append(_tidied(commonest))
        seen = seen[~near]
        counts = counts[~near]
    if len(found) < 2 and colours.min(axis=-1).max() > 255 - 2 * BLUR:  # Thin white lines.
        found.append(255)
    return sorted(set(found))


def nearest(values: np.ndarray, choices: Sequence[int]) -> np.ndarray:
    """Replaces each value of a lossy mask by the most similar of these."""
    seen, places = np.unique(values, return_inverse=True)
    gaps = [np.square(to_rgb(seen) - to_rgb(np.array(each))).sum(axis=-1) for each in choices]
    return np.array(choices)[np.argmin(gaps, axis=0)][places].reshape(values.shape)


def distance(first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
    """Returns the most by which two values differ in red, green or blue."""
    return np.abs(to_rgb(np.asarray(first)) - to_rgb(np.asarray(second))).max(axis=-1)


def to_rgb(values: np.ndarray) -> np.ndarray:
    """Returns the `[..., 3]` colours of grey levels and of packed colours."""
    each = values[..., None].astype(np.int32)
    return np.where(each >= COLOUR, each >> np.array([16, 8, 0], np.int32) & 255, each)


def _packed(colours: np.ndarray) -> np.ndarray:
    """Packs each colour into one number. A grey keeps its level, so that black is always 0."""
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    return np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)


def _tidied(value: np.ndarray) -> int:
    """Undoes the small errors that JPEG leaves in greys, and in full or absent primaries."""
    colour = to_rgb(np.asarray(value))
    colour = np.where(colour <= 8, 0, np.where(colour >= 247, 255, colour))
    return int(np.median(colour) if np.ptp(colour) <= 8 else _packed(colour))


def _read_image(path: Path, by_colour: bool) -> Mask:
    if path.suffix.lower() in (".tif", ".tiff"):  # Of these, Pillow lacks the 64-bit ones.
        raw = images.read_levels(path)
        if raw.dtype.itemsize > 2 and raw.shape[2] == 1:
            return Mask(_whole(path, raw[..., 0]))
    with images.opened(path) as image:
        lossy = image.format in ("JPEG", "MPO")
        if image.mode.startswith(("I", "F")):
            return Mask(_whole(path, np.asarray(image)))
        if image.mode == "RGB" and not lossy:  # Pillow keeps only 8 bits of these.
            raw = images.read_levels(path)
            if raw.dtype != np.uint8 and raw.shape[2] == 1:
                return Mask(raw[..., 0])
        palette = np.reshape(image.getpalette() or (), (-1, 3))
        # One class's colour may be a grey, so the whole palette decides.
        if image.mode == "P" and not by_colour and np.ptp(palette, axis=1).any():
            indices = np.asarray(image)
            used = np.unique(indices[indices < len(palette)]).tolist()
            return Mask(
                indices, palette=tuple(zip(used, _packed(palette[used]).tolist(), strict=True))
            )
        values = (
            np.asarray(image) if image.mode == "L" else _painted(np.asarray(image.convert("RGBA")))
        )
    if lossy and 0 < to_rgb(values).max() <= BLUR // 2 and values.max() < COLOUR:
        raise InputError(f"{path}: JPEG has blurred its small values. Save masks as PNG.")
    return Mask(values, lossy or _has_soft_edges(values))


def _painted(colours: np.ndarray) -> np.ndarray:
    values = _packed(colours[..., :3])
    if colours[..., 3].min() > 0:
        return values
    # It is painted on a transparent layer, perhaps in black.
    return np.where(colours[..., 3] == 0, 0, values if values.any() else 255)


def _has_soft_edges(values: np.ndarray) -> bool:
    """Tells a black and white mask that was once resized, or saved as JPEG, from one of classes."""
    if values.max() != 255:
        return False
    light = np.bincount(values.ravel())[255 - BLUR : 255]
    return bool(np.count_nonzero(light) >= 4) and set(levels(values)) <= {0, 255}


def _read_volume(path: Path) -> Mask:
    voxels = volumes.read(path)
    return Mask(_whole(path, voxels[..., 0] if voxels.shape[3] == 1 else voxels))


def _whole(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        if not np.abs(values - values.round()).max() < 0.01:  # NIfTI may store them scaled.
            raise InputError(f"{path}: the mask has fractions. Was it resized with interpolation?")
        values = values.round()
    if values.max() >= COLOUR:
        raise InputError(f"{path}: the mask has values above the limit of {COLOUR - 1:,}.")
    return values
