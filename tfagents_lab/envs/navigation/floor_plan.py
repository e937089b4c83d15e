"""Seeded floor plans: rooms joined by doors, and furniture that blocks no route.

Run folders refer to recorded scenes by seed, so a seed's plan must never change.
`np.random.RandomState` is used because NumPy guarantees its stream.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from tfagents_lab.envs.doom.wad import SIDES, Cell

_SMALLEST_ROOM = 3
_FURNISHED_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class FloorPlan:
    rooms: dict[Cell, int]  # The room of each cell that is not wall. Doors belong to one.
    furniture: tuple[Cell, ...]

    @property
    def walkable(self) -> list[Cell]:
        return sorted(set(self.rooms) - set(self.furniture))


def draw_floor_plan(size: int, random: np.random.RandomState) -> FloorPlan:
    rooms = {
        (x, y): number
        for number, (xs, ys) in enumerate(_split(range(size), range(size), random))
        for x in xs
        for y in ys
    }
    inside = sorted(rooms)
    rooms |= _doors(rooms, random)
    free = set(rooms)
    furniture = list[Cell]()
    for index in random.permutation(len(inside)):
        if len(furniture) >= _FURNISHED_SHARE * len(inside):
            break
        if connected(free - {inside[index]}):
            free.remove(inside[index])
            furniture.append(inside[index])
    return FloorPlan(rooms, tuple(furniture))


def _split(xs: range, ys: range, random: np.random.RandomState) -> Iterator[tuple[range, range]]:
    """Cuts a rectangle's longer side by a wall one cell thick, until rooms are small."""
    side = max(xs, ys, key=len)
    if len(side) <= 2 * _SMALLEST_ROOM + 1:
        yield xs, ys
        return
    wall = random.randint(_SMALLEST_ROOM, len(side) - _SMALLEST_ROOM)
    for part in (side[:wall], side[wall + 1 :]):
        yield from _split(part, ys, random) if side is xs else _split(xs, part, random)


def _doors(rooms: dict[Cell, int], random: np.random.RandomState) -> dict[Cell, int]:
    """Returns one door between each pair of rooms that share a wall."""
    places: dict[tuple[int, int], list[Cell]] = {}
    for (x, y), room in rooms.items():
        for dx, dy in SIDES[:2]:
            wall = (x + dx, y + dy)
            beyond = (x + 2 * dx, y + 2 * dy)
            if wall not in rooms and beyond in rooms:
                places.setdefault((room, rooms[beyond]), []).append(wall)
    return {walls[random.randint(len(walls))]: room for (room, _), walls in places.items()}


def connected(cells: set[Cell]) -> bool:
    unseen = set(cells)
    frontier = [unseen.pop()]
    while frontier:
        x, y = frontier.pop()
        found = unseen.intersection((x + dx, y + dy) for dx, dy in SIDES)
        unseen -= found
        frontier += found
    return not unseen
