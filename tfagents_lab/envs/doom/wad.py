"""Writes a grid of square cells as a Doom map in the UDMF text format."""

import dataclasses
import json
import struct
from collections.abc import Iterable, Iterator, Mapping

Cell = tuple[int, int]

CELL_SIZE = 96  # Map units. The player is 32 wide, with eyes at a height of 41.
CEILING_HEIGHT = 128
MAP_NAME = "map01"
SIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))
# A side's ends, as offsets from the cell's corner, ordered so that the cell lies to the right.
_SIDE_ENDS = (((1, 1), (1, 0)), ((0, 1), (1, 1)), ((0, 0), (0, 1)), ((1, 0), (0, 0)))
_PLAYER_START = 1


@dataclasses.dataclass(frozen=True)
class Wall:
    """How one side of a cell looks, where a wall or a step up stands there."""

    texture: str
    offset: tuple[int, int]  # Of the texture, across and down.


@dataclasses.dataclass(frozen=True)
class Sector:
    """One open cell."""

    floor: str
    ceiling: str
    light: int
    walls: tuple[Wall, ...]  # One for each of `SIDES`.
    floor_height: int = 0
    thing: int | None = None  # The editor number of an object that stands here.


def centre(cell: Cell) -> tuple[int, int]:
    return cell[0] * CELL_SIZE + CELL_SIZE // 2, cell[1] * CELL_SIZE + CELL_SIZE // 2


def build(sectors: Mapping[Cell, Sector], start: Cell) -> bytes:
    """The WAD file of a map whose other cells are solid. The engine builds its nodes."""
    blocks = (*_sectors(sectors.values()), *_lines(sectors), *_things(sectors, start))
    text = "\n".join(('namespace = "zdoom";', *blocks)).encode()
    lumps = ((MAP_NAME.upper(), 0), ("TEXTMAP", len(text)), ("ENDMAP", 0))
    header = struct.pack("<4sii", b"PWAD", len(lumps), 12 + len(text))
    return header + text + b"".join(struct.pack("<ii8s", 12, n, name.encode()) for name, n in lumps)


def _sectors(sectors: Iterable[Sector]) -> Iterator[str]:
    for sector in sectors:
        yield _block(
            "sector",
            texturefloor=sector.floor,
            textureceiling=sector.ceiling,
            heightfloor=sector.floor_height,
            heightceiling=CEILING_HEIGHT,
            lightlevel=sector.light,
        )


def _lines(sectors: Mapping[Cell, Sector]) -> Iterator[str]:
    """Side `k` of sector `i` is sidedef `4 i + k`. Neighbours share one two-sided line."""
    numbers = {cell: number for number, cell in enumerate(sectors)}
    vertices: dict[Cell, int] = {}
    for (x, y), number in numbers.items():
        for side, wall in enumerate(sectors[x, y].walls):
            beyond = numbers.get((x + SIDES[side][0], y + SIDES[side][1]))
            part = "texturemiddle" if beyond is None else "texturebottom"
            looks = {part: wall.texture, "offsetx": wall.offset[0], "offsety": wall.offset[1]}
            yield _block("sidedef", sector=number, **looks)
            v1, v2 = (
                vertices.setdefault((x + dx, y + dy), len(vertices)) for dx, dy in _SIDE_ENDS[side]
            )
            line = {"v1": v1, "v2": v2, "sidefront": 4 * number + side}
            if beyond is None:
                yield _block("linedef", blocking=True, **line)
            elif beyond > number:
                yield _block("linedef", twosided=True, sideback=4 * beyond + (side + 2) % 4, **line)
    for x, y in vertices:
        yield _block("vertex", x=float(x * CELL_SIZE), y=float(y * CELL_SIZE))


def _things(sectors: Mapping[Cell, Sector], start: Cell) -> Iterator[str]:
    things = [(cell, sector.thing) for cell, sector in sectors.items() if sector.thing]
    for cell, kind in ((start, _PLAYER_START), *things):
        x, y = centre(cell)
        yield _block("thing", x=float(x), y=float(y), type=kind, single=True, skill3=True)


def _block(kind: str, **fields: object) -> str:
    body = " ".join(f"{key} = {json.dumps(value)};" for key, value in fields.items())
    return f"{kind} {{ {body} }}"
