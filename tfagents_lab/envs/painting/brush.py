"""Reads MyPaint's .myb brushes. libmypaint would end the process on a malformed one."""

import itertools
import json
import math
from pathlib import Path
from typing import NamedTuple

from tfagents_lab.errors import InputError

MARKER = Path(__file__).with_name("marker.myb")

_MOST_POINTS = 64  # Of a curve, in libmypaint.
_LARGEST, _MOST_DABS = 1e4, 1000  # Past these, a stroke may never end.


class Setting(NamedTuple):
    base: float
    curves: dict[str, list[tuple[float, float]]]  # By input, such as pressure: what is added.


Brush = dict[str, Setting]


def parse(content: bytes, source: object, radius: float | None) -> Brush:
    """Returns the brush in black, and with this radius in pixels, if one is given."""
    try:
        brush = {
            name: _setting(name, entry) for name, entry in json.loads(content)["settings"].items()
        }
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{source}: is not a brush in the JSON format of MyPaint 1.1 and later: {cause}."
        ) from None
    if radius is not None:
        own = brush.get("radius_logarithmic", Setting(0, {}))
        brush["radius_logarithmic"] = own._replace(base=math.log(radius))
    return brush | {name: Setting(0, {}) for name in ("color_h", "color_s", "color_v")}


def _setting(name: str, entry: dict) -> Setting:
    curves = {
        source: [(float(x), float(y)) for x, y in points]
        for source, points in entry.get("inputs", {}).items()
        if points
    }
    numbers = [base := float(entry["base_value"])]
    for points in curves.values():
        if not 2 <= len(points) <= _MOST_POINTS or any(
            a[0] > b[0] for a, b in itertools.pairwise(points)
        ):
            raise ValueError(
                f"a curve of {name} needs 2 to {_MOST_POINTS} points, from left to right"
            )
        numbers += itertools.chain(*points)
    limit = _MOST_DABS if name.startswith("dabs_") else _LARGEST
    if not all(abs(number) <= limit for number in numbers):
        raise ValueError(f"{name} is past the limit of {limit:g}")
    return Setting(base, curves)
