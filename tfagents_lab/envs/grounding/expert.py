"""Steers to the right object, around the wrong ones."""

import cmath
import math

import numpy as np

from tfagents_lab.envs.grounding.layout import REACH, SIDE, Layout

LEFT, RIGHT, FORWARD = range(3)
_IN_VIEW = 50  # Degrees from straight ahead.
_MEMORY = 4  # Steps.
_AIMED = 10  # Degrees. A turn is 9 at first, and then 18.
_SLIDE = 7  # Tics of its present velocity that the agent allows for.
_CLEARANCE, _TOLL = REACH + 8, 12  # Each unit nearer to a wrong object counts as this many.
_GRID = np.linspace(24, SIDE - 24, 10)
_WAYPOINTS = (_GRID + 1j * _GRID[:, None]).ravel()


class Expert:
    """For one episode. Unless it has just seen the object it turns right, as a learner could."""

    def __init__(self, layout: Layout) -> None:
        self._target = layout.places[0]
        self._others = layout.places[1:, None]
        self._onward = self._cost(_WAYPOINTS, self._short_of(_WAYPOINTS))
        self._recall = 0

    def advise(self, position: complex, angle: float, velocity: complex) -> int:
        facing = cmath.rect(1, math.radians(angle))
        in_view = abs(_bearing(self._target - position, facing)) < _IN_VIEW
        self._recall = _MEMORY if in_view else self._recall - 1
        if self._recall <= 0:
            return RIGHT
        error = _bearing(self._aim(position) - position - _SLIDE * velocity, facing)
        return FORWARD if abs(error) < _AIMED else LEFT if error > 0 else RIGHT

    def _aim(self, position: complex) -> complex:
        """Returns the target, or the one waypoint by which it is cheaper to go."""
        costs = self._cost(position, np.append(_WAYPOINTS, self._short_of(position)))
        detours = costs[:-1] + self._onward + _TOLL
        return _WAYPOINTS[detours.argmin()] if detours.min() < costs[-1] else self._target

    def _short_of(self, origin: np.ndarray | complex) -> np.ndarray:
        """Returns where a straight walk from `origin` comes within reach."""
        return self._target + REACH * np.exp(1j * np.angle(origin - self._target))

    def _cost(self, start: np.ndarray | complex, end: np.ndarray) -> np.ndarray:
        """Returns the `[N]` lengths of straight walks, with their tolls."""
        way = end - start + 1e-6
        nearest = start + way * ((self._others - start) / way).real.clip(0, 1)
        return abs(way) + _TOLL * (_CLEARANCE - abs(self._others - nearest)).clip(0).sum(axis=0)


def _bearing(way: complex, facing: complex) -> float:
    """Degrees to the left."""
    return math.degrees(cmath.phase(way / facing))
