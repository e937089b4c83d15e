"""Works out from a data set's masks what their values stand for: classes, or single objects."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfagents_lab.config.mask_values import COLOUR, as_text
from tfagents_lab.data.reading import listed
from tfagents_lab.data.segmentation import masks
from tfagents_lab.errors import InputError

MAX_CLASSES = 127
WHITE = (1, 255, 65535)  # Each is the foreground in a mask of two classes.

_MANY = 16  # More single pieces than this in one mask are seldom classes.


class Region(NamedTuple):
    """The pixels of one value in a mask."""

    area: int
    brightness: float  # Of the image there, in deviations from its mean.
    one_piece: bool  # Whether it leaves no gap along any axis.


class Contents(NamedTuple):
    """What is in one mask."""

    values: tuple[int, ...] = ()
    regions: tuple[Region, ...] = ()  # Of its values other than 0, if there are several.
    lossy: bool = False
    palette: tuple[tuple[int, int], ...] = ()
    thickness: float = 0.0  # Of its foreground, in pixels.


def survey(mask: masks.Mask, pixels: np.ndarray, ignored: int | None) -> Contents:
    """Describes a mask, given its image."""
    if mask.lossy:
        values = masks.levels(mask.values)
        clean = masks.nearest(mask.values, values or [0])
        values = [v for v in values if ignored is None or masks.distance(v, ignored) > masks.BLUR]
        return Contents(tuple(values), lossy=True, thickness=_thickness(clean))
    values = [value for value in np.unique(mask.values).tolist() if value != ignored]
    objects = [value for value in values if value]
    regions = _regions(mask.values, objects, pixels) if 1 < len(objects) <= MAX_CLASSES else ()
    palette = tuple(entry for entry in mask.palette if entry[0] != ignored)
    return Contents(tuple(values), regions, False, palette, _thickness(mask.values))


def go_by_colour(contents: Sequence[Contents]) -> bool:
    """Tells whether palettes' indices mean nothing, as one colour has several, or none."""
    entries = {entry for each in contents for entry in each.palette}
    indices = Counter(colour for _, colour in entries)
    shuffled = max(indices.values(), default=0) > 1 and len({each.palette for each in contents}) > 1
    distinct = all(len({c for _, c in each.palette}) == len(each.palette) for each in contents)
    return (shuffled and distinct) or any(max(each.values or [0]) >= COLOUR for each in contents)


def by_colour(contents: Contents) -> Contents:
    """Returns it with a palette's colours in place of its indices."""
    colours = dict(contents.palette)
    return contents._replace(values=tuple(colours.get(value, value) for value in contents.values))


def are_instances(contents: Sequence[Contents], cellpose: bool) -> bool:
    """Tells whether values number single objects. If that is in doubt, it asks for the flag."""
    background = 0 if any(0 in each.values for each in contents) else 255
    exact = [set(each.values) - {background} for each in contents if not each.lossy]
    objects = sorted(exact, key=len)
    most = max(map(len, objects), default=0)
    if most > MAX_CLASSES:
        return True
    regions = [region for each in contents for region in each.regions]
    if not regions or np.mean([region.one_piece for region in regions]) < 0.9:
        return False
    varieties = len({len(each) for each in objects if each})
    counted = all(each == set(range(1, len(each) + 1)) for each in objects)
    if counted and (cellpose or varieties > 3):
        return True
    # Colours that are handed out to objects in turn count them too, and random ones never recur.
    in_turn = counted or (
        max(objects[-1]) >= COLOUR and all(a <= b for a, b in itertools.pairwise(objects))
    )
    uses = Counter(value for each in objects for value in each)
    fleeting = len(uses) > max(2 * most, 0.9 * uses.total())
    if most > _MANY or fleeting or (in_turn and most > 2 and (varieties > 1 or _alike(contents))):
        raise InputError(
            f"The masks have up to {most} values, and each is one object. If they number the "
            "objects of one class, give --mask_kind=instances; if each is a class of its own, "
            "--mask_kind=classes."
        )
    return False


def class_values(contents: Sequence[Contents]) -> list[int]:
    """Returns the value of each class, background first."""
    found = {value for each in contents if not each.lossy for value in each.values}
    blurred = Counter(value for each in contents if each.lossy for value in each.values)
    for value, _ in blurred.most_common():
        if all(masks.distance(value, other) > masks.BLUR for other in found):
            found.add(value)
    in_colours = bool(blurred) or max(found) >= COLOUR
    background = 255 if in_colours and 0 not in found else 0
    if len(found) > 1 and background not in found:
        raise InputError(
            "No training mask has a 0. Give --mask_values, background first. They have "
            f"{listed(as_text(sorted(found)))}."
        )
    if in_colours and len(found) > MAX_CLASSES:
        raise InputError(
            f"The masks have {len(found):,} colours, and the limit is {MAX_CLASSES}. If they tell "
            "objects apart, give --mask_kind=instances. Else save masks without smoothing."
        )
    if in_colours and len(found) > 1:
        return [background, *sorted(found - {background})]
    count = next(number for number in range(1, MAX_CLASSES + 2) if number not in found)
    values = [0, 255 if found & {255, 65535} else 1]
    if count > 2:
        values = list(range(min(count, MAX_CLASSES)))
    _refuse_recurring_others(contents, values)
    return values


def _refuse_recurring_others(contents: Sequence[Contents], values: Sequence[int]) -> None:
    """A value that one mask has is that file's fault, but one that recurs needs a meaning."""
    uses = Counter[int]()
    for own in (set(each.values) for each in contents if not each.lossy):
        is_plain = len(values) == 2 and len(own - {0}) == 1 and own - {0} <= set(WHITE)
        uses.update(() if is_plain else own - set(values))
    if max(uses.values(), default=0) > 1:
        found = as_text(sorted({value for each in contents for value in each.values}))
        raise InputError(
            f"The masks hold {listed(found)}. If each is a class, give "
            f"--mask_values={','.join(found[:MAX_CLASSES])}. Name one that marks pixels without a "
            "label, as 255 often does, with --ignore_value."
        )


def _regions(mask: np.ndarray, values: list[int], pixels: np.ndarray) -> tuple[Region, ...]:
    places = np.nonzero(np.isin(mask, values))
    numbers = np.searchsorted(values, mask[places])
    areas = np.bincount(numbers)
    grey = pixels.mean(axis=-1)
    means = (np.bincount(numbers, grey[places]) / areas - grey.mean()) / (grey.std() or 1)
    pieces = np.ones(len(values), int)
    for place, side in zip(places, mask.shape, strict=True):
        shadow = np.zeros((len(values), side + 1), np.int8)
        shadow[numbers, place + 1] = 1
        pieces = np.maximum(pieces, (np.diff(shadow) > 0).sum(axis=1))
    return tuple(map(Region, areas.tolist(), means.tolist(), (pieces == 1).tolist()))


def _alike(contents: Sequence[Contents]) -> bool:
    """Tells whether the values of the fullest masks mark things of one size and shade."""
    most = max(len(each.regions) for each in contents)
    areas, shades, _ = np.mean([c.regions for c in contents if len(c.regions) == most], axis=0).T
    return bool(areas.max() < 3 * areas.min() and np.ptp(shades) < 0.5)


def _thickness(mask: np.ndarray) -> float:
    """Returns what is the side of a square or a cube, from the volume over the surface."""
    surface = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(mask.ndim))
    return math.floor(2 * mask.ndim * np.count_nonzero(mask) / surface) if surface else 0.0
