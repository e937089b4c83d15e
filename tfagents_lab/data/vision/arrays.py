"""Images and their labels from idx files, as MNIST has them, and from CIFAR's and NumPy's files."""

import gzip
import math
import re
import struct
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.data import listing
from tfagents_lab.data.array_files import opened_npz, reading_arrays, require_room
from tfagents_lab.data.reading import Reading, UnlabelledError, listed
from tfagents_lab.data.records import TEST, TRAIN, Parts, Record, parts_named
from tfagents_lab.data.vision import cifar
from tfagents_lab.data.vision import images as image_files
from tfagents_lab.errors import InputError

_IDX_IMAGES = re.compile(r"images([-.])idx3(?=-ubyte(\.gz)?$)", re.IGNORECASE)
_NUMPY = (".npz", ".npy")
_IMAGE_WORDS = {"x", "images", "image", "imgs", "img"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "tag"}


_Pair = tuple[Path, np.ndarray, np.ndarray | None]  # A part's origin, images and labels.


def are_in(path: Path, stored: bool = False) -> bool:
    """Tells whether it is an npz, npy or idx file, or a folder of such files and no pictures."""
    if not path.is_dir():
        return path.suffix.lower() in _NUMPY or bool(_idx_files(path))
    if _idx_files(path) or cifar.find(path):
        return True
    has_arrays = not stored and bool(listing.having(listing.entries(path), _NUMPY))
    return has_arrays and not any(listing.below(path, image_files.SUFFIXES))


def read(
    path: Path, labelled: bool = True, reading: Reading | None = None, raw: bool = False
) -> Parts:
    """Returns a record for each image, whose content is its `[H, W, C]` row of the array.

    Numbers from 0 to 255 that are no unsigned integers are scaled to 0 to 1, unless they are `raw`.
    """
    reading = reading or Reading()
    if idx_files := _idx_files(path):
        pairs = _from_idx(idx_files, labelled, reading)
    elif meta := cifar.find(path):
        pairs = cifar.read(meta, reading)
        if not labelled:
            pairs = {part: (origin, stack, None) for part, (origin, stack, _) in pairs.items()}
    elif path.is_dir():
        pairs = _from_folder(path, labelled, reading)
    elif path.suffix.lower() == ".npz":
        pairs = _paired(path, _load_npz(path), labelled, reading)
    elif labelled:
        raise UnlabelledError(f"{path}: has no labels. Give the folder that holds both arrays.")
    else:
        pairs = {TRAIN: (path, _load_npy(path), None)}

    for part, (origin, _, labels) in list(pairs.items()):
        hidden = labels is None or (
            part == TEST and labels.dtype.kind in "if" and (labels < 0).all()
        )
        if labelled and hidden:
            if part == TRAIN or TRAIN not in pairs:
                raise UnlabelledError(f"{origin}: found no labels for these images.")
            reading.leave_unlabelled(origin)
            del pairs[part]
    stacks = {part: _channels_last(origin, stack) for part, (origin, stack, _) in pairs.items()}
    raw = raw or any(np.nanmin(each) < 0 or np.nanmax(each) > 255.0 for each in stacks.values())
    parts = {}
    for part, (origin, _, labels) in pairs.items():
        reading.note("Arrays", f"{origin} ({part})")
        parts[part] = _records(
            origin, _levels(stacks[part], raw and not reading.stored), labels, reading
        )
    return parts


def read_idx(path: Path) -> np.ndarray:
    with (
        reading_arrays(path),
        gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file,
    ):
        magic, rank = struct.unpack(">3sB", file.read(4))
        if magic != b"\0\0\x08":
            raise ValueError("it does not begin like an idx file of bytes")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        require_room(size := math.prod(shape))
        if len(data := file.read(size + 1)) != size:
            raise ValueError(f"its length does not fit its header's shape, {shape}")
        return np.frombuffer(data, np.uint8).reshape(shape)


def _idx_files(path: Path) -> list[Path]:
    paths = listing.entries(path) if path.is_dir() else [path]
    return [file for file in paths if _IDX_IMAGES.search(file.name) and file.is_file()]


def _from_idx(files: list[Path], labelled: bool, reading: Reading) -> dict[str, _Pair]:
    pairs = {}
    for part, path in _by_part(files, reading).items():
        beside = path.with_name(_IDX_IMAGES.sub(r"labels\1idx1", path.name))
        reading.use(path, beside)
        images = read_idx(path)
        if "emnist" in path.name.lower() and images.ndim == 3:  # It stores columns first.
            images = images.transpose(0, 2, 1)
        wanted = labelled and (part == TRAIN or beside.exists())
        pairs[part] = path, images, read_idx(beside) if wanted else None
    return pairs


def _from_folder(folder: Path, labelled: bool, reading: Reading) -> dict[str, _Pair]:
    """Reads an npz file for each part, or else npy files that are named as an npz's arrays are."""
    entries = listing.entries(folder)
    if archives := listing.having(entries, (".npz",)):
        pairs: dict[str, _Pair] = {}
        for part, path in _by_part(archives, reading).items():
            reading.use(path)
            own = _paired(path, _load_npz(path), labelled, reading)
            pairs |= own if len(own) > 1 else {part: next(iter(own.values()))}
        return pairs
    files = listing.having(entries, (".npy",))
    reading.use(*files)
    if len(files) == 1:
        return {TRAIN: (files[0], _load_npy(files[0]), None)}
    return _paired(folder, {path.stem: _load_npy(path) for path in files}, labelled, reading)


def _by_part(files: list[Path], reading: Reading) -> dict[str, Path]:
    if len(files) == 1:
        return {TRAIN: files[0]}
    if parts := listing.by_part(files, reading.stored):
        return parts
    names = listed([path.name for path in files])
    raise InputError(f"{files[0].parent}: holds {names}. Give one of them as --data.")


def _load_npz(path: Path) -> dict[str, np.ndarray]:
    with opened_npz(path), np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _load_npy(path: Path) -> np.ndarray:
    with reading_arrays(path), path.open("rb") as file:
        require_room(path.stat().st_size)
        return np.lib.format.read_array(file)


def _paired(
    path: Path, arrays: Mapping[str, np.ndarray], labelled: bool, reading: Reading
) -> dict[str, _Pair]:
    """Finds each part's images and labels by their names, such as `x_train` and `y_train`."""
    parts = parts_named(arrays, reading.stored)

    def named(words: Collection[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in arrays:
            if not any(word in words for word in re.split(r"[_-]", name.lower())):
                continue
            if (first := found.setdefault(parts.get(name, TRAIN), name)) != name:
                raise InputError(f"{path}: either {first} or {name} could be meant. Keep one.")
        return found

    labels = named(_LABEL_WORDS) if labelled else {}
    images = named(_IMAGE_WORDS)
    images = images or {part: name for name, part in parts.items() if name not in labels.values()}
    if not images and len(stacks := [n for n in arrays if arrays[n].ndim > 2]) == 1:
        images = {TRAIN: stacks[0]}  # As `np.savez(path, x, y)` leaves them without names.
        if labelled and len(arrays) == 2:
            labels = {TRAIN: next(name for name in arrays if name not in stacks)}
    if not images or (labelled and TRAIN in images.keys() - labels.keys()):
        raise InputError(
            f"{path}: holds {listed(list(arrays)) or 'nothing'}. Expected images and labels, x and "
            "y, or pairs such as x_train and y_train."
        )
    if others := [name for name in arrays if name not in (*images.values(), *labels.values())]:
        reading.note("Not used", f"{listed(others)} of {path}")
    return {
        part: (
            Path(f"{path}[{name}]") if len(images) > 1 else path,
            arrays[name],
            arrays[labels[part]] if part in labels else None,
        )
        for part, name in images.items()
    }


def _records(
    origin: Path, images: np.ndarray, labels: np.ndarray | None, reading: Reading
) -> list[Record]:
    values = [None] * len(images) if labels is None else _label_values(origin, labels, len(images))
    finite = np.isfinite(images.min(axis=(1, 2, 3))) & np.isfinite(images.max(axis=(1, 2, 3)))
    records = []
    for row, (image, label) in enumerate(zip(images, values, strict=True)):
        record = Record(origin, row, label, image)
        if not finite[row]:
            reading.reject(record.refuse("some of its pixels are not numbers."))
        elif label is None or isinstance(label, str):
            records.append(record)
        elif label >= 0 and label % 1 == 0:
            records.append(record._replace(label=str(int(label))))
        else:
            reading.reject(record.refuse(f"the label {label} is out of range: expected 0, 1, 2..."))
    return records


def _channels_last(origin: Path, images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "biuf":
        raise InputError(f"{origin}: the images are not numbers.")
    if images.ndim == 2 and (side := math.isqrt(images.shape[1])) ** 2 == images.shape[1]:
        images = images.reshape(len(images), side, side)  # As in Quick, Draw!'s bitmaps.
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3) or not images.size:
        raise InputError(
            f"{origin}: the images have shape {images.shape}. Expected [N, H, W], or with 1 or 3 "
            "channels, [N, H, W, C] or [N, C, H, W]."
        )
    return images


def _levels(images: np.ndarray, raw: bool) -> np.ndarray:
    """Returns unsigned bytes and words and raw numbers as they are, and others from 0 to 1."""
    brightest = np.nanmax(images)
    if images.dtype.kind == "u" and images.dtype.itemsize <= 2 and brightest > 1:
        return images
    if raw:
        return images.astype(np.float32) if images.dtype.kind in "bf" else images
    return images.astype(np.float32) / (255 if brightest > 1 else 1)


def _label_values(origin: Path, labels: np.ndarray, count: int) -> list[Any]:
    """Returns a name or a number for each image. Rows with one 1 among zeros give its place."""
    numeric = labels.dtype.kind in "biuf"
    binary = numeric and labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all()
    if binary and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biufSU":
        raise InputError(
            f"{origin}: has {count:,} images, but labels of shape {labels.shape}. Expected one "
            "number, name or one-hot row for each."
        )
    values = labels.ravel().tolist()
    return [each.decode("latin1") if isinstance(each, bytes) else each for each in values]
