"""Seeded rooms of four types, in which objects tend to stand with their usual neighbours.

Run folders refer to recorded scenes by seed, so a seed's room must never change.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.doom import wad
from tfagents_lab.envs.doom.wad import Cell
from tfagents_lab.envs.navigation.decor import decorate
from tfagents_lab.envs.navigation.floor_plan import FloorPlan, connected
from tfagents_lab.envs.object_navigation.poses import GRID

CELL = 100  # Centimetres along a side of one of the map's cells.

# The sprite of Freedoom that stands in for each class.
# fmt: off
_SPRITES = {
    "AlarmClock": "BON2", "Book": "PMAP", "Bowl": "BSKU", "CellPhone": "YKEY", "Chair": "COL4",
    "CoffeeMachine": "CELP", "DeskLamp": "CAND", "FloorLamp": "TLP2", "Fridge": "COL1",
    "GarbageCan": "BAR1", "Kettle": "BON1", "Laptop": "PVIS", "LightSwitch": "RKEY",
    "Microwave": "MEDI", "Pan": "PIST", "Plate": "STIM", "Pot": "AMMO", "RemoteControl": "SHEL",
    "Sink": "ARM2", "StoveBurner": "SBOX", "Television": "BPAK", "Toaster": "CELL",
}
# fmt: on
_ON_THE_FLOOR = {"Chair", "FloorLamp", "Fridge", "GarbageCan"}
_ABSENT_SHARE = 0.15
_STRAY_SHARE = 0.15
_AGENT_RADIUS = 20  # Centimetres.
_SCREEN_HEIGHT, _TABLE_HEIGHTS = 80, (14, 32)  # Map units. The eyes are at 41.


class _Type(NamedTuple):
    sides: tuple[int, int]  # The fewest and most cells along each.
    screens: int  # Pieces of furniture that are too tall to see over.
    groups: tuple[str, ...]  # Each has a table of its own.


_TYPES = {
    "kitchen": _Type(
        (4, 4),
        1,
        (
            "StoveBurner Pan Pot Kettle",
            "Sink Plate Bowl GarbageCan",
            "Microwave Toaster CoffeeMachine Fridge",
        ),
    ),
    "living_room": _Type(
        (4, 6),
        2,
        ("Television RemoteControl", "Laptop Book Chair", "FloorLamp LightSwitch GarbageCan"),
    ),
    "bedroom": _Type(
        (3, 5), 1, ("AlarmClock DeskLamp CellPhone", "Laptop Book Chair", "LightSwitch GarbageCan")
    ),
    "bathroom": _Type((3, 3), 1, ("Sink GarbageCan", "LightSwitch")),
}


class Item(NamedTuple):
    name: str  # Of its class.
    x: int  # Centimetres.
    z: int


@dataclasses.dataclass(frozen=True)
class Interior:
    map_file: bytes  # Its props are the items, in their order.
    items: list[Item]
    points: list[tuple[int, int]]  # Where the agent can stand, in centimetres.


def furnish(room_type: str, random: np.random.RandomState) -> Interior:
    kind = _TYPES[room_type]
    width, depth = random.randint(kind.sides[0], kind.sides[1] + 1, size=2)
    cells = list(itertools.product(range(width), range(depth)))
    furniture = _place_furniture(cells, len(kind.groups) + kind.screens, random)
    tables = furniture[: len(kind.groups)]
    free = sorted(set(cells) - set(furniture))

    sectors = decorate(FloorPlan(dict.fromkeys(cells, 0), tuple(furniture)), random)
    for cell in furniture:
        height = random.randint(*_TABLE_HEIGHTS) if cell in tables else _SCREEN_HEIGHT
        sectors[cell] = dataclasses.replace(
            sectors[cell], floor="CRATOP1", floor_height=height, thing=None
        )
    items = []
    for group, own in zip(kind.groups, tables, strict=True):
        for index, name in enumerate(group.split()):
            if not index or random.rand() >= _ABSENT_SHARE:
                table = tables[random.randint(len(tables))] if random.rand() < _STRAY_SHARE else own
                items.append(_place_item(name, table, free, random))
    props = [wad.Prop(_SPRITES[item.name], in_map(item.x, item.z)) for item in items]
    return Interior(wad.build(sectors, free[0], props), items, _standing_points(free))


def in_map(x: int, z: int) -> tuple[int, int]:
    """Converts centimetres to map units. Points of the grid lie half a step inside the cells."""
    scale = wad.CELL_SIZE / CELL
    return round((x + GRID / 2) * scale), round((z + GRID / 2) * scale)


def _place_furniture(cells: list[Cell], count: int, random: np.random.RandomState) -> list[Cell]:
    """Places furniture so that the floor stays in one piece, and touches each item."""
    while True:
        furniture = [cells[index] for index in random.permutation(len(cells))[:count]]
        free = set(cells) - set(furniture)
        if connected(free) and all(free.intersection(_beside(cell)) for cell in furniture):
            return furniture


def _place_item(name: str, table: Cell, free: list[Cell], random: np.random.RandomState) -> Item:
    x, z = np.multiply(table, CELL) + random.randint(0, CELL - GRID + 1, size=2)
    if name in _ON_THE_FLOOR:  # Against the table, where the agent does not stand.
        sides = [cell for cell in _beside(table) if cell in free]
        step = np.subtract(sides[random.randint(len(sides))], table)
        edge = np.multiply(table, CELL) + np.where(step > 0, CELL, -GRID)
        x, z = np.where(step != 0, edge, (x, z))
    return Item(name, int(x), int(z))


def _standing_points(free: list[Cell]) -> list[tuple[int, int]]:
    steps = range(0, CELL, GRID)
    reach = (GRID // 2 - _AGENT_RADIUS, GRID // 2 + _AGENT_RADIUS)
    points = [(x * CELL + dx, z * CELL + dz) for x, z in free for dx in steps for dz in steps]
    return sorted(
        (x, z)
        for x, z in points
        if all(((x + dx) // CELL, (z + dz) // CELL) in free for dx in reach for dz in reach)
    )


def _beside(cell: Cell) -> list[Cell]:
    return [(cell[0] + dx, cell[1] + dz) for dx, dz in wad.SIDES]
