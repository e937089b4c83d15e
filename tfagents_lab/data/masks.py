"""Pairs each image with its mask, and reads masks."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.data import images, listing, volumes
from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

SUFFIXES = (*images.SUFFIXES, *volumes.SUFFIXES)

_IMAGE_FOLDERS = ("images", "imagestr", "image", "imgs")
_MASK_FOLDERS = ("masks", "labels", "labelstr", "mask", "annotations")
_MASK_ENDING = re.compile(r"[_-](mask|label|seg|segmentation|gt)$", re.IGNORECASE)


def find(folder: Path) -> Parts:
    """Each record's label is the paths of its masks: one, or one for each object."""
    if both := _folders(folder):
        pictures, masks = (
            listing.by_part(path for path in listing.entries(each) if path.is_dir())
            for each in both
        )
        if TRAIN in pictures:
            return {
                part: _by_name(path, masks.get(part, both[1] / path.name))
                for part, path in pictures.items()
            }
    return listing.read_folders(folder, _pair)


def _pair(folder: Path) -> list[Record]:
    if both := _folders(folder):
        return _by_name(*both)
    records = []
    for sample in (path for path in listing.entries(folder) if path.is_dir()):
        if both := _folders(sample):
            first, *others = listing.find(both[0], SUFFIXES)
            if others:
                raise InputError(
                    f"{sample}: has several images. Give it as --data, or name it train."
                )
            masks = tuple(str(both[1] / name) for name in listing.find(both[1], SUFFIXES))
            records.append(Record(folder, f"{sample.name}/{both[0].name}/{first}", masks))
    if not records:
        raise InputError(f"{folder}: expected the folders images and masks in it.")
    return records


def read(paths: Sequence[str], shape: tuple[int, ...]) -> np.ndarray:
    """The values of the masks' union. `shape` is their image's."""
    union = np.zeros(shape, np.int32)
    for index, path in enumerate(map(Path, paths)):
        values = _read_volume(path) if volumes.is_volume(path) else _read_image(path)
        if values.shape != shape:
            sizes = (" x ".join(map(str, each)) for each in (values.shape, shape))
            raise InputError(f"{path}: the mask is {next(sizes)}, but its image {next(sizes)}.")
        union = np.maximum(union, values) if index else values.astype(np.int32)
    return union


def _folders(folder: Path) -> tuple[Path, Path] | None:
    inner = {path.name.lower(): path for path in listing.entries(folder) if path.is_dir()}
    pictures, masks = (
        [inner[n] for n in names if n in inner] for names in (_IMAGE_FOLDERS, _MASK_FOLDERS)
    )
    if pictures and not masks:
        raise InputError(f"{pictures[0]}: its masks are missing. Put a masks folder beside it.")
    return (pictures[0], masks[0]) if pictures else None


def _by_name(pictures: Path, folder: Path) -> list[Record]:
    wanted, masks = _by_stem(pictures), _by_stem(folder)
    for stem in [stem for stem in masks if stem not in wanted]:
        if (bare := _MASK_ENDING.sub("", stem)) not in masks:
            masks[bare] = masks.pop(stem)
    if missing := [name for stem, name in wanted.items() if stem not in masks]:
        raise InputError(
            f"{pictures / missing[0]}: has no mask of the same name in {folder}. {len(missing)} "
            f"of {len(wanted)} images lack one."
        )
    if spare := [name for stem, name in masks.items() if stem not in wanted]:
        _log.warning(
            "%s: passing over %d mask(s) of no image, such as %s.", folder, len(spare), spare[0]
        )
    return [Record(pictures, name, (str(folder / masks[stem]),)) for stem, name in wanted.items()]


def _by_stem(folder: Path) -> dict[str, str]:
    names: dict[str, str] = {}
    for name in listing.find(folder, SUFFIXES):
        if (other := names.setdefault(listing.stem(name), name)) != name:
            raise InputError(f"{folder}: {other} and {name} differ only in their suffix. Keep one.")
    return names


def _read_image(path: Path) -> np.ndarray:
    with images.opened(path) as image:
        if image.mode == "L" or image.mode.startswith(("I", "F")):
            return _whole(path, np.asarray(image))
        # One class's colour may be a grey, so the whole palette decides.
        if (
            image.mode == "P"
            and np.ptp(np.reshape(image.getpalette() or (), (-1, 3)), axis=1).any()
        ):
            return np.asarray(image)
        colours = np.asarray(image.convert("RGBA"))
    if (colours[..., :3] != colours[..., :1]).any():
        raise InputError(f"{path}: the mask has colours. Save it with a palette, or in grey.")
    if colours[..., 3].min() == 0:  # Painted on a transparent layer, perhaps in black.
        return np.where(colours[..., 3] == 0, 0, colours[..., 0] if colours[..., 0].any() else 255)
    return colours[..., 0]


def _read_volume(path: Path) -> np.ndarray:
    voxels = volumes.read(path)
    return _whole(path, voxels[..., 0] if voxels.shape[3] == 1 else voxels)


def _whole(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    if not np.abs(values - values.round()).max() < 0.01:  # NIfTI may store them scaled.
        raise InputError(f"{path}: the mask has fractions. Was it resized with interpolation?")
    return values.round()
