"""The 18 objects of the room, by Doom's names for them."""

from typing import NamedTuple


class Looks(NamedTuple):
    kind: str
    colour: str
    height: str  # Only torches and pillars are tall or short.
    size: int  # In pixels, as the original measured it. It decides largest and smallest.


OBJECTS = {
    "RedTorch": Looks("torch", "red", "tall", 2487),
    "GreenTorch": Looks("torch", "green", "tall", 1963),
    "BlueTorch": Looks("torch", "blue", "tall", 2409),
    "ShortRedTorch": Looks("torch", "red", "short", 828),
    "ShortGreenTorch": Looks("torch", "green", "short", 813),
    "ShortBlueTorch": Looks("torch", "blue", "short", 805),
    "TallRedColumn": Looks("pillar", "red", "tall", 2667),
    "TallGreenColumn": Looks("pillar", "green", "tall", 2632),
    "ShortRedColumn": Looks("pillar", "red", "short", 2052),
    "ShortGreenColumn": Looks("pillar", "green", "short", 1911),
    "BlueArmor": Looks("armor", "red", "", 851),  # Freedoom paints it red.
    "GreenArmor": Looks("armor", "green", "", 616),
    "RedCard": Looks("keycard", "red", "", 315),
    "BlueCard": Looks("keycard", "blue", "", 333),
    "YellowCard": Looks("keycard", "yellow", "", 315),
    "RedSkull": Looks("skullkey", "red", "", 236),
    "BlueSkull": Looks("skullkey", "blue", "", 236),
    "YellowSkull": Looks("skullkey", "yellow", "", 236),
}
KINDS = ("torch", "pillar", "armor", "keycard", "skullkey")
COLOURS = ("red", "green", "blue", "yellow")
HEIGHTS = ("tall", "short")
