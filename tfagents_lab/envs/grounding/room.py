"""The room in ViZDoom: it places a layout, moves the agent and shows its view."""

import contextlib
from typing import NamedTuple

import numpy as np

from tfagents_lab.envs.doom import engine, wad
from tfagents_lab.envs.grounding.layout import SIDE, Layout
from tfagents_lab.envs.grounding.objects import OBJECTS
from tfagents_lab.plumbing import extras

with extras.needed("doom"):
    import vizdoom
    from vizdoom import Button, GameVariable, ScreenResolution

_TICS = 5  # For which an action is held.
_BUTTONS = Button.TURN_LEFT, Button.TURN_RIGHT, Button.MOVE_FORWARD, Button.TURN_LEFT_RIGHT_DELTA
_VARIABLES = (
    *(GameVariable.POSITION_X, GameVariable.POSITION_Y, GameVariable.ANGLE),
    *(GameVariable.VELOCITY_X, GameVariable.VELOCITY_Y),
)
_SECTOR = wad.Sector(
    "FLAT1", "CEIL4_1", 210, (wad.Wall("GSTONE1", (0, 0)),) * 4, ceiling_height=104
)


class Sight(NamedTuple):
    frame: np.ndarray  # [H, W, 3]
    position: complex
    angle: float  # Degrees anticlockwise from +x.
    velocity: complex  # Units a tic.


class Room:
    """Frames are the original's 400 x 225, or 256 x 144 where `size` is at most half of that."""

    def __init__(self, size: tuple[int, ...]) -> None:
        small = size[0] <= 72 and size[1] <= 128
        with contextlib.ExitStack() as stack, engine.watching():
            self.game: vizdoom.DoomGame = stack.enter_context(
                engine.prepared(wad.square_room(_SECTOR, SIDE))
            )
            self.game.set_screen_resolution(
                ScreenResolution.RES_256X144 if small else ScreenResolution.RES_400X225
            )
            self.game.set_available_buttons(list(_BUTTONS))
            self.game.set_available_game_variables(list(_VARIABLES))
            self.game.init()
            self.close = stack.pop_all().close

    def arrange(self, layout: Layout) -> Sight:
        game = self.game
        with engine.watching():
            game.new_episode()
            for name, place in zip(layout.names, layout.places, strict=True):
                # The engine summons an object this far ahead of the player, who faces +x.
                self._warp(place - (48 if OBJECTS[name].height else 56))
                game.send_game_command(f"summon {name}")
            self._warp(layout.start)
            game.make_action([0, 0, 0, -layout.angle])
            game.make_action([0, 0, 0, 0])  # The frame after a warp is drawn from the floor.
            return self._sight()

    def act(self, action: int) -> Sight:
        with engine.watching():
            self.game.make_action([button == action for button in range(len(_BUTTONS))], _TICS)
            return self._sight()

    def _warp(self, point: complex) -> None:
        self.game.send_game_command(f"warp {point.real:.0f} {point.imag:.0f}")

    def _sight(self) -> Sight:
        state = self.game.get_state()
        assert state is not None and state.game_variables is not None
        x, y, angle, *velocity = state.game_variables.tolist()
        return Sight(state.screen_buffer, complex(x, y), angle, complex(*velocity))
