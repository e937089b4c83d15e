"""Writes a grid of square cells as a Doom map in the UDMF text format."""

import dataclasses
import json
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence

Cell = tuple[int, int]

CELL_SIZE = 96  # Map units. The player is 32 wide, with eyes at a height of 41.
CEILING_HEIGHT = 128
MAP_NAME = "map01"
SIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))
# A side's ends, as offsets from the cell's corner, ordered so that the cell lies to the right.
_SIDE_ENDS = (((1, 1), (1, 0)), ((0, 1), (1, 1)), ((0, 0), (0, 1)), ((1, 0), (0, 0)))
_PLAYER_START = 1
_FIRST_PROP = 20_000  # No built-in object has an editor number from here on.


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
    ceiling_height: int = CEILING_HEIGHT


@dataclasses.dataclass(frozen=True)
class Prop:
    """A still picture that stands on the floor, blocks nothing and cannot be picked up."""

    sprite: str  # Freedoom's name for it, such as MEDI.
    position: tuple[int, int]  # In map units.


def prop_index(name: str) -> int | None:
    """Returns which of a map's props the engine calls by this name, if any."""
    return int(name.removeprefix("Prop")) if name.startswith("Prop") else None


def centre(cell: Cell) -> tuple[int, int]:
    return cell[0] * CELL_SIZE + CELL_SIZE // 2, cell[1] * CELL_SIZE + CELL_SIZE // 2


def build(sectors: Mapping[Cell, Sector], start: Cell, props: Sequence[Prop] = ()) -> bytes:
    """Returns the WAD file of a map whose other cells are solid. The engine builds its nodes."""
    return _map_file(sectors, start, props, CELL_SIZE)


def square_room(sector: Sector, side: int) -> bytes:
    """Returns the WAD file of one room, from 0 to `side` in x and y."""
    return _map_file({(0, 0): sector}, (0, 0), (), side)


def _map_file(
    sectors: Mapping[Cell, Sector], start: Cell, props: Sequence[Prop], cell_size: int
) -> bytes:
    lines = _lines(sectors, cell_size)
    blocks = (*_sectors(sectors.values()), *lines, *_things(sectors, start, props))
    text = "\n".join(('namespace = "zdoom";', *blocks))
    actors = "\n".join(
        f"actor Prop{index} {_FIRST_PROP + index} {{ Radius 1 "
        f"States {{ Spawn: {prop.sprite} A -1\nStop }} }}"
        for index, prop in enumerate(props)
    )
    return _pack({MAP_NAME.upper(): "", "TEXTMAP": text, "ENDMAP": "", "DECORATE": actors})


def _pack(lumps: Mapping[str, str]) -> bytes:
    body = directory = b""
    for name, text in lumps.items():
        directory += struct.pack("<ii8s", 12 + len(body), len(text), name.encode())
        body += text.encode("ascii")
    return struct.pack("<4sii", b"PWAD", len(lumps), 12 + len(body)) + body + directory


def _sectors(sectors: Iterable[Sector]) -> Iterator[str]:
    for sector in sectors:
        yield _block(
            "sector",
            texturefloor=sector.floor,
            textureceiling=sector.ceiling,
            heightfloor=sector.floor_height,
            heightceiling=sector.ceiling_height,
            lightlevel=sector.light,
        )


def _lines(sectors: Mapping[Cell, Sector], cell_size: int) -> Iterator[str]:
    """Returns the linedefs.

    Side `k` of sector `i` is sidedef `4 i + k`, and neighbours share one.
    """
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
        yield _block("vertex", x=float(x * cell_size), y=float(y * cell_size))


def _things(sectors: Mapping[Cell, Sector], start: Cell, props: Sequence[Prop]) -> Iterator[str]:
    things = [(centre(cell), sector.thing) for cell, sector in sectors.items() if sector.thing]
    things += [(prop.position, _FIRST_PROP + index) for index, prop in enumerate(props)]
    for (x, y), kind in ((centre(start), _PLAYER_START), *things):
        yield _block("thing", x=float(x), y=float(y), type=kind, single=True, skill3=True)


def _block(kind: str, **fields: object) -> str:
    body = " ".join(f"{key} = {json.dumps(value)};" for key, value in fields.items())
    return f"{kind} {{ {body} }}"
