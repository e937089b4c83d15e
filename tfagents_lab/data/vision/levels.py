"""Scales the raw levels of images to 0 to 1, by the range that their data set uses.

Cameras and scanners put 10, 12 or 14 bits in a 16-bit file, and floats may have any unit. One range
for all of a data set keeps the differences in brightness between its images.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

Ranges = Mapping[str, Sequence[float]]  # The levels of black and white, for each kind of number.

BYTES = "bytes"
_INTEGERS = "integers"
_FLOATS = "floats"
_FULL = {BYTES: (0, 255), _INTEGERS: (0, 65535), _FLOATS: (0, 1)}
_WHITES = (255, 1023, 4095, 16383, 65535)  # Of 8, 10, 12, 14 and 16 bits.


class Span(NamedTuple):
    """The kind of an image's numbers, and bounds of their values."""

    kind: str
    low: float
    high: float


def span(levels: np.ndarray) -> Span:
    """Returns the bounds of an image's levels. Those of bytes are always 0 and 255."""
    if (kind := _kind(levels)) == BYTES:
        return Span(BYTES, *_FULL[BYTES])
    return Span(kind, float(levels.min()), float(levels.max()))


def ranges(spans: Iterable[Span]) -> dict[str, list[float]]:
    """Returns the range that holds all of these, for each kind but bytes that is among them."""
    found: dict[str, tuple[float, float]] = {}
    for kind, low, high in spans:
        if kind != BYTES:
            black, white = found.get(kind, (0, -math.inf))
            found[kind] = min(black, low), max(white, high)
    return {kind: _usual_range(kind, *bounds) for kind, bounds in found.items()}


def fit(its: Span, known: Ranges) -> bool:
    """Tells whether a span lies in its kind's range, or not far outside one that was measured."""
    black, white = known.get(its.kind, _FULL[its.kind])
    margin = (white - black) * (its.kind in known)
    return black - margin <= its.low and its.high <= white + margin


def scaled(levels: np.ndarray, known: Ranges) -> np.ndarray:
    """Returns floats on which black is 0 and white is 1. An unknown kind has its full range."""
    black, white = known.get(kind := _kind(levels), _FULL[kind])
    return (levels.astype(np.float32) - np.float32(black)) / np.float32(white - black)


def middle(kind: str, known: Ranges) -> float:
    """Returns the level that lies half way from black to white."""
    return sum(known.get(kind, _FULL[kind])) / 2


def in_words(known: Ranges) -> str:
    """Returns these ranges, and the full ones of the other kinds, as a phrase."""
    every = {**_FULL, **known}
    return ", ".join(f"{kind} from {low:g} to {high:g}" for kind, (low, high) in every.items())


def _usual_range(kind: str, low: float, high: float) -> list[float]:
    """Returns the range of a bit depth, or from 0 to 1, if the bounds suit one, and else these."""
    for white in _WHITES if kind == _INTEGERS else (1, 255):
        if low == 0 and high <= white and (kind == _INTEGERS or high > white / 4):
            return [0, white]
    return [low, high if high > low else low + 1]


def _kind(levels: np.ndarray) -> str:
    return BYTES if levels.dtype == np.uint8 else _FLOATS if levels.dtype.kind == "f" else _INTEGERS
