"""CIFAR-10 and CIFAR-100, as their authors publish them: pickles, or the binary version."""

from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.data import listing
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import TEST, TRAIN
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_SHAPE = (3, 32, 32)  # Of an image's bytes, plane after plane.
_PIXELS = 3 * 32 * 32
# By the file that marks each version: its training files and its test file.
_VERSIONS = {
    "batches.meta": ([f"data_batch_{n}" for n in range(1, 6)], "test_batch"),
    "batches.meta.txt": ([f"data_batch_{n}.bin" for n in range(1, 6)], "test_batch.bin"),
    "meta": (["train"], "test"),
    "fine_label_names.txt": (["train.bin"], "test.bin"),
}


def find(folder: Path) -> Path | None:
    """Returns the file of class names, in the folder or in the only one inside it that has such."""
    if not folder.is_dir():
        return None
    inner = [each for each in listing.entries(folder) if each.name.startswith("cifar-")]
    found = [
        place / name
        for place in (folder, *inner)
        for name, (training, _) in _VERSIONS.items()
        if (place / name).is_file() and (place / training[0]).is_file()
    ]
    if len(found) > 1:
        raise InputError(f"{folder}: holds both {found[0]} and {found[1]}. Give one's folder.")
    return found[0] if found else None


def read(meta: Path, reading: Reading) -> dict[str, tuple[Path, np.ndarray, np.ndarray | None]]:
    """Returns each part's origin, its `[N, 32, 32, 3]` images, and the names of their classes."""
    training, test = _VERSIONS[meta.name]
    names = np.array(_names(meta))
    reading.use(meta.parent)
    parts: dict[str, Any] = {}
    for part, files in {TRAIN: training, TEST: [test]}.items():
        batches = [_batch(meta.with_name(name), len(names)) for name in files]
        pixels, labels = map(np.concatenate, zip(*batches, strict=True))
        images = pixels.reshape(-1, *_SHAPE).transpose(0, 2, 3, 1)
        parts[part] = Path(f"{meta.parent}[{part}]"), images, names[labels]
    return parts


def _names(meta: Path) -> list[str]:
    if meta.suffix == ".txt":
        return documents.read_bytes(meta).decode(errors="replace").split()
    names = _field(meta, documents.read_pickle(meta, {}), "label_names", "fine_label_names")
    if not isinstance(names, list) or not all(isinstance(name, str | bytes) for name in names):
        raise InputError(f"{meta}: expected a list of the classes' names.")
    return list(map(_text, names))


def _batch(path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
    if path.suffix == ".bin":
        width = _PIXELS + (1 if "batch" in path.name else 2)  # CIFAR-100 has a coarse label first.
        data = np.frombuffer(documents.read_bytes(path), np.uint8)
        if not data.size or data.size % width:
            raise InputError(f"{path}: is not made of whole rows of {width:,} bytes.")
        rows = data.reshape(-1, width)
        pixels, labels = rows[:, -_PIXELS:], rows[:, -_PIXELS - 1].tolist()
    else:
        fields = documents.read_pickle(path, {})
        pixels, labels = _field(path, fields, "data"), _field(path, fields, "labels", "fine_labels")
    is_table = isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8
    if not (is_table and isinstance(labels, list) and pixels.shape == (len(labels), _PIXELS)):
        raise InputError(f"{path}: expected a row of {_PIXELS:,} bytes for each of its labels.")
    for row, label in enumerate(labels):
        if not (isinstance(label, int) and 0 <= label < classes):
            raise InputError(f"{path}, row {row}: expected a label from 0 to {classes - 1}.")
    return np.asarray(pixels), np.array(labels, int)


def _field(path: Path, fields: Any, *names: str) -> Any:
    """Returns the first of these entries. Python 3 has often saved their names again as bytes."""
    for key in [*names, *map(str.encode, names)]:
        if isinstance(fields, dict) and key in fields:
            return fields[key]
    raise InputError(f"{path}: is no file of CIFAR's, as it has no {names[0]}.")


def _text(name: str | bytes) -> str:
    return name.decode("latin1") if isinstance(name, bytes) else name
