"""What the bounds of a Box mean: the scale of a picture, and the units of a policy's actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

_MOST_SCALES = 64  # Bounds that differ in more places than this are not those of channels.
_PIXEL_RANGES = (255, 65_535)


def is_finite(bound: np.ndarray) -> np.ndarray:
    """Tells real bounds from infinity, and from a type's largest number, which means the same."""
    whole = np.issubdtype(bound.dtype, np.integer)
    return np.abs(bound.astype(float)) < (2**31 - 1 if whole else 1e30)


def looks_like_pixels(space: spaces.Box) -> bool:
    """Says whether every entry runs from 0 to the same finite bound, as in a grey picture."""
    high = space.high.ravel()
    return bool(not space.low.any() and is_finite(high).all() and (high == high[:1]).all())


def has_pixel_range(space: spaces.Box) -> bool:
    """Says whether its bounds are those of pixels of 8 or 16 bits, whatever its shape and type."""
    return looks_like_pixels(space) and space.high.max(initial=0) in _PIXEL_RANGES


def picture_scale(space: spaces.Box) -> dict[str, Any]:
    """Returns the `smallest` and `largest` value of each channel, unless they are 0 and 1.

    Each is a number, or nested lists that broadcast against a picture. A picture that has a channel
    without bounds is marked `unbounded`, and that channel is left as it is.
    """
    bounded = is_finite(space.low) & is_finite(space.high)
    scaled = bounded & (space.high > space.low)
    low = _collapsed(np.where(scaled, space.low, 0), np.min)
    high = _collapsed(np.where(scaled, space.high, 1), np.max)
    facts = {"smallest": low, "largest": high, "unbounded": not bounded.all()}
    plain = {"smallest": 0, "largest": 1, "unbounded": False}
    return {name: value for name, value in facts.items() if value != plain[name]}


def _collapsed(bound: np.ndarray, extreme: Any) -> Any:
    for axis in range(bound.ndim):
        if (bound == (first := bound.take([0], axis))).all():
            bound = first
    return (bound if 1 < bound.size <= _MOST_SCALES else extreme(bound)).tolist()


def centre_and_radius(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the action at a policy's 0, and the size of its 1: 0 and 1 without two bounds."""
    bounded = is_finite(low) & is_finite(high)
    low = np.where(bounded, low, -1)
    high = np.where(bounded, high, 1)
    return (high + low) / 2, (high - low) / 2


def clear_of_one_bound(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Does as `centre_and_radius`, but keeps the centre a radius or more inside a lone bound.

    A centre beyond the bound would have every action clipped to it, and nothing to learn from.
    """
    centre, radius = centre_and_radius(low, high)
    for sign, bound, other in ((1, low, high), (-1, high, low)):
        lone = is_finite(bound) & ~is_finite(other)
        reach = np.where(lone, sign * bound, 0)
        radius = np.where(lone, np.maximum(1, reach / 100), radius)  # 1 is lost beside 1e8.
        centre = np.where(lone, sign * np.maximum(0, reach + radius), centre)
    return centre, radius
