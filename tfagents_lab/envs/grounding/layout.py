"""Where an episode's objects and agent stand. A point is `x + y * 1j`, in Doom's units."""

from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.grounding.grammar import DISTRACTORS, Instruction

SIDE = 384  # Of the square room.
REACH = 40  # An object this near the agent is chosen.
_START = 128 + 192j
_ROW = 1j * np.arange(64, SIDE, 64)
_MARGIN, _SPACING, _TRIES = 32, 90, 6


class Layout(NamedTuple):
    names: list[str]  # The right object comes first.
    places: np.ndarray  # [5] points.
    start: complex
    angle: int  # Degrees anticlockwise from +x.


def draw(instruction: Instruction, difficulty: str, random: np.random.Generator) -> Layout:
    target = instruction.targets[random.integers(len(instruction.targets))]
    others = random.choice(instruction.distractors(target), DISTRACTORS, replace=False)
    start, angle = _START, 0
    if difficulty == "hard":
        points = _scatter(2 + DISTRACTORS, random)
        start, places, angle = points[0], np.array(points[1:]), 90 * int(random.integers(4))
    else:
        places = _ROW + (256 if difficulty == "easy" else random.integers(192, 352, len(_ROW)))
    return Layout([target, *others.tolist()], random.permutation(places), start, angle)


def _scatter(count: int, random: np.random.Generator) -> list[complex]:
    """Draws a Poisson-disc set: each point is tried beside an earlier one, until that is given up."""
    points: list[complex] = []
    active: list[complex] = []
    while len(points) < count:
        if not active:
            points = [complex(*random.integers(_MARGIN, SIDE - _MARGIN, 2, endpoint=True))]
            active = [*points]
        parent = active[random.integers(len(active))]
        for offset in random.integers(-2 * _SPACING, 2 * _SPACING, (_TRIES, 2), endpoint=True):
            point = parent + complex(*offset)
            inside = all(_MARGIN <= each <= SIDE - _MARGIN for each in (point.real, point.imag))
            if inside and all(abs(point - other) >= _SPACING for other in points):
                points.append(point)
                active.append(point)
                break
        else:
            active.remove(parent)
    return points
