"""Takes pictures of a map from exact poses, with no window."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.doom import engine, wad
from tfagents_lab.errors import RunError
from tfagents_lab.plumbing import extras

with extras.needed("doom"):
    import vizdoom

_FIELD_OF_VIEW = 110  # Degrees. At Doom's 90, a wall one faces fills the whole view.
_POSE = (
    vizdoom.GameVariable.POSITION_X,
    vizdoom.GameVariable.POSITION_Y,
    vizdoom.GameVariable.ANGLE,
    vizdoom.GameVariable.PITCH,
)


class Shot(NamedTuple):
    frame: np.ndarray  # [120, 160, 3]
    depth: np.ndarray  # [120, 160] bytes, in steps of about 7 map units.
    boxes: dict[int, tuple[int, int, int, int]]  # Left, top, right, bottom, by index of the prop.


def photograph(map_file: bytes, poses: Sequence[tuple[int, int, int]]) -> np.ndarray:
    """Renders `[N, 120, 160, 3]` views from poses (x, y, degrees anticlockwise from +x)."""
    with _engine(map_file) as game:
        return np.stack([shot.frame for shot in _shots(game, [(*pose, 0) for pose in poses])])


def survey(
    map_file: bytes, poses: Sequence[tuple[int, int, int, int]]
) -> Generator[Shot, None, None]:
    """Takes photographs with their depth and visible props. A pose ends in its degrees down."""
    with _engine(map_file, surveying=True) as game:
        yield from _shots(game, poses)


def _shots(game: vizdoom.DoomGame, poses: Sequence[tuple[int, int, int, int]]) -> Iterator[Shot]:
    found = [game.get_game_variable(variable) for variable in _POSE]
    for x, y, angle, pitch in poses:
        if moving := found[:2] != [x, y]:
            game.send_game_command(f"warp {x} {y}")
        game.make_action([_turn(found[2], angle), found[3] - pitch])
        if moving:
            game.make_action([0, 0], 2)  # A console command takes effect some tics later.
        state = game.get_state()
        assert state is not None and state.game_variables is not None
        found = state.game_variables.tolist()
        errors = found[0] - x, found[1] - y, _turn(found[2], angle), found[3] - pitch
        if max(map(abs, errors)) > 0.1:
            raise RunError(f"ViZDoom put the camera at {found} instead of {x, y, angle, pitch}.")
        boxes = {
            index: (label.x, label.y, label.x + label.width, label.y + label.height)
            for label in state.labels or ()
            if (index := wad.prop_index(label.object_name)) is not None
        }
        yield Shot(np.array(state.screen_buffer), np.array(state.depth_buffer), boxes)


def _turn(start: float, end: float) -> float:
    """Degrees to the right."""
    return (start - end + 180) % 360 - 180


@contextlib.contextmanager
def _engine(map_file: bytes, surveying: bool = False) -> Iterator[vizdoom.DoomGame]:
    with engine.prepared(map_file) as game, engine.watching():
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_labels_buffer_enabled(surveying)
        game.set_depth_buffer_enabled(surveying)
        game.set_available_buttons(
            [vizdoom.Button.TURN_LEFT_RIGHT_DELTA, vizdoom.Button.LOOK_UP_DOWN_DELTA]
        )
        game.set_available_game_variables(list(_POSE))
        game.init()
        game.send_game_command(f"fov {_FIELD_OF_VIEW}")
        yield game
