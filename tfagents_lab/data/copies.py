"""Finds the copies of an image, of which none may be held out while another is trained on."""

import hashlib
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.data.reading import listed
from tfagents_lab.data.records import Record

_log = logging.getLogger(__name__)

_PARTS = 3  # A class needs so many different images to be in training, validation and the test.


def grouped(records: Sequence[Record]) -> list[Record]:
    """Returns the records, with one group for all that have the same bytes and no group yet."""
    sizes = [_size(record) for record in records]
    counts = Counter(sizes)
    digests = [
        digest(record) if size and counts[size] > 1 and record.group is None else index
        for index, (record, size) in enumerate(zip(records, sizes, strict=True))
    ]
    copies = Counter(digests)
    labels = [record.label for record in records]
    different = Counter(label for label, _ in set(zip(labels, digests, strict=True)))
    repeated = {label for label, each in zip(labels, digests, strict=True) if copies[each] > 1}
    if uniform := {label for label in repeated if different[label] < _PARTS}:
        _log.warning(
            "These classes are copies of one or two images, so their held-out scores say nothing "
            "of new ones: %s.",
            listed(sorted(uniform)),
        )
    return [
        record._replace(group=f"copies of {each:016x}")
        if copies[each] > 1 and record.label not in uniform
        else record
        for record, each in zip(records, digests, strict=True)
    ]


def among(records: Sequence[Record], originals: Sequence[Record]) -> list[bool]:
    """Says of each record whether its image is one of the originals'. It reads few of the files.

    A class that is all copies of one or two images is let be, as it would otherwise vanish.
    """
    sizes = [_size(record) for record in records]
    shared = (set(sizes) & set(map(_size, originals))) - {0}
    known = {digest(record) for record in originals if _size(record) in shared}
    digests = [
        digest(r) if size in shared else None for r, size in zip(records, sizes, strict=True)
    ]
    labels = [record.label if isinstance(record.label, str) else None for record in records]
    by_class = defaultdict(set)
    for label, each in zip(labels, digests, strict=True):
        by_class[label].add(each)
    uniform = {label for label, own in by_class.items() if own <= known and len(own) < _PARTS}
    pairs = zip(labels, digests, strict=True)
    return [each in known and label not in uniform for label, each in pairs]


def digest(record: Record) -> int:
    """Returns 64 bits that stand for the bytes of its image."""
    if isinstance(record.content, np.ndarray):
        return digest_of(record.content.tobytes())
    try:
        with _file(record).open("rb") as file:
            return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    except OSError:
        return digest_of(os.fsencode(record.place))


def digest_of(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def _size(record: Record) -> int:
    """Returns the number of its bytes, or 0 for a file that the survey will find to be bad."""
    if isinstance(record.content, np.ndarray):
        return record.content.nbytes
    try:
        return _file(record).stat().st_size
    except OSError:
        return 0


def _file(record: Record) -> Path:
    return record.content if isinstance(record.content, Path) else record.path
