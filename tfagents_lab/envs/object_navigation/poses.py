"""Where an agent stands and looks, and where its actions take it."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

GRID = 25  # Centimetres.
ROTATIONS = range(0, 360, 45)
HORIZONS = (0, 30)
_AHEAD = {
    rotation: (GRID * round(math.sin(angle)), GRID * round(math.cos(angle)))
    for rotation in ROTATIONS
    for angle in [math.radians(rotation)]
}


class Pose(NamedTuple):
    x: int  # Centimetres.
    z: int
    rotation: int  # Degrees from +z towards +x.
    horizon: int  # Degrees of looking down.

    @classmethod
    def of(cls, x: float, z: float, rotation: float, horizon: float) -> Self:
        """Makes a pose from metres, as a simulator reports them."""
        return cls(round(100 * x), round(100 * z), round(rotation) % 360, round(horizon))

    @classmethod
    def parse(cls, key: str) -> Self:
        try:
            pose = cls.of(*map(float, key.split("|")))
            if pose.rotation in _AHEAD:
                return pose
        except (AttributeError, OverflowError, TypeError, ValueError):
            pass
        raise ValueError(
            f"{key!r:.80} is not a state. Expected x|z|rotation|horizon, such as "
            "-1.50|0.25|315|30, with a rotation that is a multiple of 45"
        )

    @property
    def key(self) -> str:
        return f"{self.x / 100:.2f}|{self.z / 100:.2f}|{self.rotation}|{self.horizon}"

    def moves(self) -> tuple[tuple[int, int, int, int], ...]:
        """Returns where each action but Done would lead, were nothing in the way."""
        x, z, rotation, horizon = self
        dx, dz = _AHEAD[rotation]
        return (
            (x + dx, z + dz, rotation, horizon),
            (x, z, (rotation - 45) % 360, horizon),
            (x, z, (rotation + 45) % 360, horizon),
            (x, z, rotation, horizon - 30),
            (x, z, rotation, horizon + 30),
        )


def poses_at(points: Iterable[tuple[int, int]]) -> list[Pose]:
    return [Pose(x, z, turn, tilt) for x, z in points for turn in ROTATIONS for tilt in HORIZONS]
