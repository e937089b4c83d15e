"""Finds the copies of an image, of which none may be held out while another is trained on."""

import hashlib
import logging
from collections import Counter
from collections.abc import Hashable, Sequence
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
        _digest(record) if size and counts[size] > 1 and record.group is None else index
        for index, (record, size) in enumerate(zip(records, sizes, strict=True))
    ]
    copies = Counter(digests)
    labels = [record.label for record in records]
    different = Counter(label for label, _ in set(zip(labels, digests, strict=True)))
    repeated = {label for label, digest in zip(labels, digests, strict=True) if copies[digest] > 1}
    if uniform := {label for label in repeated if different[label] < _PARTS}:
        _log.warning(
            "These classes are copies of one or two images, so their held-out scores say nothing "
            "of new ones: %s.",
            listed(sorted(uniform)),
        )
    return [
        record._replace(group=f"copies of {digest}")
        if copies[digest] > 1 and record.label not in uniform
        else record
        for record, digest in zip(records, digests, strict=True)
    ]


def _size(record: Record) -> int:
    """Returns the number of its bytes, or 0 for a file that the survey will find to be bad."""
    if isinstance(record.content, np.ndarray):
        return record.content.nbytes
    try:
        return _file(record).stat().st_size
    except OSError:
        return 0


def _digest(record: Record) -> Hashable:
    if isinstance(record.content, np.ndarray):
        return hashlib.sha256(record.content.tobytes()).hexdigest()
    try:
        with _file(record).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return record.place


def _file(record: Record) -> Path:
    return record.content or record.path
