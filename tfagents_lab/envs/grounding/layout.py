"""Where an episode's objects and agent stand. A point is `x + y * 1j`, in Doom's units."""

from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.grounding.grammar import DISTRACTORS, Instruction

SIDE = 384  # Of the square room.
REACH = 40  # An object this near the agent is chosen.
_START = 128 + 192j
_ROW = 1j * np.arange(64, SIDE, 64)
_MARGIN = 32
_SPACING = 90
_TRIES = 6


class Layout(NamedTuple):
    names: list[str]  # The right object comes first.
    places: np.ndarray  # [5] points.
    start: complex
    angle: int  # Degrees anticlockwise from +x.


def draw(instruction: Instruction, difficulty: str, random: np.random.Generator) -> Layout:
    target = instruction.targets[random.integers(len(instruction.targets))]
    others = random.choice(instruction.distractors(target), DISTRACTORS, replace=False)
    start = _START
    angle = 0
    if difficulty == "hard":
        points = _scatter(2 + DISTRACTORS, random)
        start = points[0]
        places = np.array(points[1:])
        angle = 90 * int(random.integers(4))
    else:
        places = _ROW + (256 if difficulty == "easy" else random.integers(192, 352, len(_ROW)))
    return Layout([target, *others.tolist()], random.permutation(places), start, angle)


def _scatter(count: int, random: np.random.Generator) -> list[complex]:
    """Draws a Poisson-disc set: points are tried beside each earlier one, a few times each."""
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
