"""The rules of the benchmark (Wortsman et al., 2019; Du et al., 2020)."""

from typing import NamedTuple

from tfagents_lab.config.worlds.object_navigation import ROOM_TYPES

ACTIONS = ("MoveAhead", "RotateLeft", "RotateRight", "LookUp", "LookDown", "Done")
DONE = ACTIONS.index("Done")
NO_ACTION = len(ACTIONS)  # Stands for the previous one at an episode's start.
SUCCESS_REWARD = 5.0
STEP_REWARD = -0.01
LONG_PATH = 5  # Actions, Done included.
IMAGE_SIZE = 300  # Boxes are in the pixels of a square image of this side.
TRAIN = "train"
VALIDATION = "val"
TEST = "test"

# fmt: off
CLASSES = (
    "AlarmClock", "Book", "Bowl", "CellPhone", "Chair", "CoffeeMachine", "DeskLamp", "FloorLamp",
    "Fridge", "GarbageCan", "Kettle", "Laptop", "LightSwitch", "Microwave", "Pan", "Plate", "Pot",
    "RemoteControl", "Sink", "StoveBurner", "Television", "Toaster",
)
# Where these stand among the 60 classes that ORG detects.
ROWS_AMONG_60 = (
    0, 3, 4, 10, 11, 12, 14, 18, 19, 20, 22, 26, 27, 28, 32, 37, 38, 39, 42, 48, 50, 53,
)
SAVN_TARGETS = {
    "kitchen": ("Toaster", "Microwave", "Fridge", "CoffeeMaker", "GarbageCan", "Box", "Bowl"),
    "living_room": ("Pillow", "Laptop", "Television", "GarbageCan", "Box", "Bowl"),
    "bedroom": ("HousePlant", "Lamp", "Book", "AlarmClock"),
    "bathroom": ("Sink", "ToiletPaper", "SoapBottle", "LightSwitch"),
}
# fmt: on
SAVN_CLASSES = tuple(sorted({name for names in SAVN_TARGETS.values() for name in names}))

_FIRST_NUMBERS = dict(zip(ROOM_TYPES, (0, 200, 300, 400), strict=True))


class Plan(NamedTuple):
    """One of the 120 floor plans."""

    room_type: str
    rank: int  # From 1 to 30.

    @property
    def number(self) -> int:
        return _FIRST_NUMBERS[self.room_type] + self.rank

    @property
    def name(self) -> str:
        return f"FloorPlan{self.number}"

    @property
    def split(self) -> str:
        return TRAIN if self.rank <= 20 else VALIDATION if self.rank % 2 else TEST


PLANS = tuple(Plan(room_type, rank) for room_type in ROOM_TYPES for rank in range(1, 31))
_BY_NAME = {plan.name: plan for plan in PLANS}


def evaluation_cap(room_type: str) -> int:
    return 200 if room_type == "living_room" else 100


def plan_named(name: str) -> Plan | None:
    return _BY_NAME.get(name.removesuffix("_physics"))
