"""Dresses a floor plan in Freedoom's textures and objects. None of them is animated."""

import numpy as np

from tfagents_lab.envs.doom.wad import SIDES, Cell, Sector, Wall
from tfagents_lab.envs.navigation.floor_plan import FloorPlan

# fmt: off
_WALLS = (
    "BIGBRIK1", "BRICK1", "BRICK6", "BRICK10", "BRICK11", "BSTONE1", "CEMENT1", "GRAY5",
    "GSTONE1", "MARBLE1", "MODWALL1", "PANEL6", "STARG3", "STARTAN2", "STONE2", "STUCCO",
    "TANROCK5", "TEKGREN2", "WOOD1", "WOOD5", "ZZWOLF1", "ZZWOLF9", "ZZWOLF11", "SILVER1",
)
_HANGINGS = (
    "PANBOOK", "PANBLUE", "PANRED", "PANCASE2", "COMPBLUE", "COMPTALL", "COMPSTA1", "BRWINDOW",
    "BIGDOOR2", "BIGDOOR5", "SPCDOOR3", "SILVER3", "REDWALL", "GSTVINE1", "PIPE2", "BRICKLIT",
)
_FLOORS = (
    "FLOOR0_1", "FLOOR1_1", "FLOOR1_6", "FLOOR3_3", "FLOOR4_6", "FLOOR4_8", "FLOOR5_1", "FLAT14",
    "FLAT5_1", "FLAT5_3", "FLAT1_1", "DEM1_5", "GRASS1", "FLAT8",
)
_CEILINGS = ("CEIL1_1", "CEIL3_1", "CEIL3_5", "CEIL5_2", "FLAT1", "FLAT18", "FLAT20", "FLAT5_5")
# fmt: on
_BOXES = ("CRATE1", "CRATE2", "WOOD3", "PANBOOK", "COMPWERD", "SHAWN2")
_THINGS = (30, 31, 32, 33, 35, 43, 48, 54, 2028)  # Pillars, trees and lamps.
_HUNG_SHARE = 0.25


def decorate(plan: FloorPlan, random: np.random.RandomState) -> dict[Cell, Sector]:
    """Gives each stretch of wall its own texture offset, so that close-up views differ."""

    def pick(options: tuple[str, ...]) -> str:
        return options[random.randint(len(options))]

    def wall(beyond: Cell, usual: str) -> Wall:
        if beyond in plan.furniture:
            usual = pick(_BOXES)
        elif random.rand() < _HUNG_SHARE:
            usual = pick(_HANGINGS)
        return Wall(usual, offset=(random.randint(256), random.randint(128)))

    styles = {
        room: (pick(_WALLS), pick(_FLOORS), pick(_CEILINGS), random.randint(200, 241))
        for room in sorted(set(plan.rooms.values()))
    }
    sectors = {}
    for (x, y), room in plan.rooms.items():
        texture, floor, ceiling, light = styles[room]
        walls = tuple(wall((x + dx, y + dy), texture) for dx, dy in SIDES)
        height, thing = 0, None
        if (x, y) in plan.furniture:
            if random.rand() < 0.5:
                floor = "CRATOP1"
                height = random.randint(20, 72)
            else:
                thing = _THINGS[random.randint(len(_THINGS))]
        sectors[x, y] = Sector(floor, ceiling, light, walls, height, thing)
    return sectors
