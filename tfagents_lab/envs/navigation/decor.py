"""Dresses a floor plan in Freedoom's textures and objects. None of them is animated."""

from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.doom.wad import SIDES, Cell, Sector, Wall
from tfagents_lab.envs.navigation.floor_plan import FloorPlan
from tfagents_lab.envs.navigation.splits import TEST, TRAIN, VALIDATION


class Textures(NamedTuple):
    """Names of textures, with spaces between them."""

    walls: str
    hangings: str
    floors: str
    ceilings: str
    boxes: str
    box_top: str


# No two splits share a texture, nor any of the patches of which Freedoom composes its walls.
TEXTURES = {
    TRAIN: Textures(
        walls="BIGBRIK1 BRICK1 BRICK6 BRICK10 BRICK11 BSTONE1 CEMENT1 GRAY5 GSTONE1 MARBLE1 "
        "MODWALL1 PANEL6 STARG3 STARTAN2 STONE2 STUCCO TANROCK5 TEKGREN2 WOOD1 WOOD5 ZZWOLF1 "
        "ZZWOLF9 ZZWOLF11 SILVER1",
        hangings="PANBOOK PANBLUE PANRED PANCASE2 COMPBLUE COMPTALL COMPSTA1 BRWINDOW BIGDOOR2 "
        "BIGDOOR5 SPCDOOR3 SILVER3 REDWALL GSTVINE1 PIPE2 BRICKLIT",
        floors="FLOOR0_1 FLOOR1_1 FLOOR1_6 FLOOR3_3 FLOOR4_6 FLOOR4_8 FLOOR5_1 FLAT14 FLAT5_1 "
        "FLAT5_3 FLAT1_1 DEM1_5 GRASS1 FLAT8",
        ceilings="CEIL1_1 CEIL3_1 CEIL3_5 CEIL5_2 FLAT1 FLAT18 FLAT20 FLAT5_5",
        boxes="CRATE1 CRATE2 WOOD3 PANBOOK COMPWERD SHAWN2",
        box_top="CRATOP1",
    ),
    VALIDATION: Textures(
        walls="ASHWALL4 BRONZE1 BROWN1 GRAYBIG ICKWALL1 ROCK3 SP_HOT1 STONE6 ZIMMER1 A-MARBLE",
        hangings="BIGDOOR3 GSTLION SKINMET1 SPACEW3 TEKLITE ZZWOLF2",
        floors="FLAT3 FLAT5_7 FLOOR6_1 FLOOR7_2 MFLR8_2 RROCK12 RROCK17 SLIME14",
        ceilings="CEIL4_1 CEIL5_1 FLAT9 FLOOR0_3 SLIME13",
        boxes="METAL2 WOODMET1 TEKWALL1",
        box_top="FLAT23",
    ),
    TEST: Textures(
        walls="BLAKWAL1 BROWNHUG CAVERN1 ROCK5 SKIN2 SP_ROCK1 ZIMMER5 A-CONCTE A-REDROK A-MOSBRI",
        hangings="BIGDOOR4 MARBFACE PIPEWAL1 SPACEW4 TEKBRON1 ZZZFACE1",
        floors="FLAT4 FLAT10 FLOOR6_2 FLOOR7_1 GRNROCK MFLR8_1 RROCK10 RROCK19",
        ceilings="CEIL4_2 CEIL5_3 FLAT19 FLOOR5_4 RROCK03",
        boxes="METAL5 WOODVERT TEKWALL4",
        box_top="FLAT17",
    ),
}
_THINGS = (30, 31, 32, 33, 35, 43, 48, 54, 2028)  # Pillars, trees and lamps.
_HUNG_SHARE = 0.25


def decorate(
    plan: FloorPlan, random: np.random.RandomState, textures: Textures = TEXTURES[TRAIN]
) -> dict[Cell, Sector]:
    """Gives each stretch of wall its own texture offset, so that close-up views differ."""

    def pick(names: str) -> str:
        options = names.split()
        return options[random.randint(len(options))]

    def wall(beyond: Cell, usual: str) -> Wall:
        if beyond in plan.furniture:
            usual = pick(textures.boxes)
        elif random.rand() < _HUNG_SHARE:
            usual = pick(textures.hangings)
        return Wall(usual, offset=(random.randint(256), random.randint(128)))

    styles = {
        room: (
            pick(textures.walls),
            pick(textures.floors),
            pick(textures.ceilings),
            random.randint(200, 241),
        )
        for room in sorted(set(plan.rooms.values()))
    }
    sectors = {}
    for (x, y), room in plan.rooms.items():
        texture, floor, ceiling, light = styles[room]
        walls = tuple(wall((x + dx, y + dy), texture) for dx, dy in SIDES)
        height, thing = 0, None
        if (x, y) in plan.furniture:
            if random.rand() < 0.5:
                floor = textures.box_top
                height = random.randint(20, 72)
            else:
                thing = _THINGS[random.randint(len(_THINGS))]
        sectors[x, y] = Sector(floor, ceiling, light, walls, height, thing)
    return sectors
