"""Images and their labels from idx files, as MNIST has them, and from NumPy's files."""

import contextlib
import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfagents_lab.data import listing
from tfagents_lab.data.images import read as read_image
from tfagents_lab.data.records import TRAIN, Parts, Record, part_named
from tfagents_lab.errors import InputError

MAX_BYTES = 2**33  # Of a file's arrays, which are held in memory.

_IDX_IMAGES = re.compile(r"images([-.])idx3(?=-ubyte(\.gz)?$)", re.IGNORECASE)
_IMAGE_WORDS, _LABEL_WORDS = (
    {"x", "images", "image", "imgs", "img"},
    {"y", "labels", "label", "targets", "tag"},
)
_DAMAGE = (OSError, EOFError, ValueError, MemoryError, struct.error, zipfile.BadZipFile, zlib.error)


def are_in(path: Path) -> bool:
    """Whether it is an npz or npy file, an idx file of images, or a folder with such idx files."""
    return path.suffix.lower() in (".npz", ".npy") or bool(_idx_files(path))


def read(path: Path, labelled: bool = True) -> Parts:
    if path.suffix.lower() == ".npz":
        return _from_npz(path, labelled)
    if path.suffix.lower() == ".npy":
        if labelled:
            raise InputError(f"{path}: an .npy file has no labels.")
        with _reading(path):
            _require_room(path.stat().st_size)
            with path.open("rb") as file:
                return {TRAIN: _records(path, np.lib.format.read_array(file), None)}
    found = _idx_files(path)
    files = {TRAIN: found[0]} if len(found) == 1 else listing.by_part(found)
    return {part: _from_idx(file, labelled) for part, file in files.items()}


def read_idx(path: Path) -> np.ndarray:
    with (
        _reading(path),
        gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file,
    ):
        magic, rank = struct.unpack(">3sB", file.read(4))
        if magic != b"\0\0\x08":
            raise ValueError("it does not begin like an idx file of bytes")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        _require_room(size := math.prod(shape))
        if len(data := file.read(size + 1)) != size:
            raise ValueError(f"its length does not fit its header's shape, {shape}")
        return np.frombuffer(data, np.uint8).reshape(shape)


@contextlib.contextmanager
def opened_npz(path: Path) -> Iterator[zipfile.ZipFile]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        _require_room(sum(member.file_size for member in archive.infolist()))
        yield archive


def pixels_of(record: Record) -> np.ndarray:
    """From 0 to 1: its row of an array, or else its image file."""
    if (levels := record.content) is None:
        return read_image(record.path)
    return levels / np.float32(np.iinfo(levels.dtype).max) if levels.dtype.kind == "u" else levels


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{path}: cannot be read as plain arrays: {cause}.") from None


def _idx_files(path: Path) -> list[Path]:
    paths = listing.entries(path) if path.is_dir() else [path]
    return [file for file in paths if _IDX_IMAGES.search(file.name) and file.is_file()]


def _from_idx(path: Path, labelled: bool) -> list[Record]:
    beside = path.with_name(_IDX_IMAGES.sub(r"labels\1idx1", path.name))
    images = read_idx(path)
    if "emnist" in path.name.lower() and images.ndim == 3:  # It stores columns first.
        images = images.transpose(0, 2, 1)
    return _records(path, images, read_idx(beside) if labelled else None)


def _from_npz(path: Path, labelled: bool) -> Parts:
    with opened_npz(path), np.load(path, allow_pickle=False) as archive:
        arrays, parts = dict(archive), {}

    def named(words: set[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in (name for name in arrays if words & set(name.lower().split("_"))):
            if (first := found.setdefault(part_named(name) or TRAIN, name)) != name:
                raise InputError(f"{path}: either {first} or {name} could be meant. Keep one.")
        return found

    images, labels = named(_IMAGE_WORDS), named(_LABEL_WORDS) if labelled else {}
    images = images or {part: name for name in arrays if (part := part_named(name))}
    if not images or (labelled and images.keys() - labels.keys()):
        raise InputError(
            f"{path}: holds {', '.join(arrays) or 'nothing'}. Expected images and labels, x and y, "
            "or pairs such as x_train and y_train."
        )
    for part, name in images.items():
        origin = Path(f"{path}[{name}]") if len(images) > 1 else path
        parts[part] = _records(origin, arrays[name], arrays[labels[part]] if labelled else None)
    return parts


def _records(origin: Path, images: np.ndarray, labels: np.ndarray | None) -> list[Record]:
    images = _levels(origin, _channels_last(origin, images))
    names = [None] * len(images) if labels is None else _names(origin, labels, len(images))
    return [Record(origin, row, names[row], image) for row, image in enumerate(images)]


def _channels_last(origin: Path, images: np.ndarray) -> np.ndarray:
    if images.ndim == 2 and (side := math.isqrt(images.shape[1])) ** 2 == images.shape[1]:
        images = images.reshape(
            len(images), side, side
        )  # A row each, as in Quick, Draw!'s bitmaps.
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


def _levels(origin: Path, images: np.ndarray) -> np.ndarray:
    """Unsigned bytes or words that use their type's range, or floats from 0 to 1."""
    if images.dtype.kind not in "biuf":
        raise InputError(f"{origin}: the images are not numbers.")
    if images.dtype.kind == "u" and images.dtype.itemsize <= 2 and images.max() > 1:
        return images
    lows, highs = images.min(axis=(1, 2, 3)), images.max(axis=(1, 2, 3))
    if (wrong := np.flatnonzero(~((lows >= 0) & (highs <= 255.0)))).size:
        raise Record(origin, int(wrong[0])).refuse("expected pixels from 0 to 1, or from 0 to 255.")
    return images.astype(np.float32) / (255 if highs.max() > 1 else 1)


def _names(origin: Path, labels: np.ndarray, count: int) -> list[str]:
    if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biufSU":
        raise InputError(
            f"{origin}: has {count:,} images, but labels of shape {labels.shape}. Expected one "
            "number or name for each."
        )
    labels = labels.ravel()
    if labels.dtype.kind in "SU":
        return [
            each if isinstance(each, str) else each.decode("latin1") for each in labels.tolist()
        ]
    for row, label in enumerate(labels.tolist()):
        if not (label >= 0 and label % 1 == 0):
            raise Record(origin, row).refuse(
                f"the label {label} is out of range: expected 0, 1, 2..."
            )
    return [str(int(label)) for label in labels.tolist()]


def _require_room(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
