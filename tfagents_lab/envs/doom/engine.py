"""A headless ViZDoom engine on one map, which cannot outlive the process that started it."""

import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfagents_lab.envs.doom import guardian, wad
from tfagents_lab.errors import RunError
from tfagents_lab.plumbing import extras

with extras.needed("doom"):
    import vizdoom

_FAILURES = (
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomUnexpectedExitException,
)


@contextlib.contextmanager
def prepared(map_file: bytes) -> Iterator[vizdoom.DoomGame]:
    """Returns a game that shows nothing but the map. The caller sets the rest, and calls `init`."""
    with tempfile.TemporaryDirectory(prefix="tfagents_lab-") as name:
        folder = Path(name)
        (folder / "map.wad").write_bytes(map_file)
        game = vizdoom.DoomGame()
        game.set_vizdoom_path(str(_write_launcher(folder)))
        game.set_doom_game_path(str(Path(vizdoom.__file__).with_name("freedoom2.wad")))
        game.set_doom_scenario_path(str(folder / "map.wad"))
        game.set_doom_map(wad.MAP_NAME)
        game.set_window_visible(False)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        game.set_render_messages(False)
        game.set_render_screen_flashes(False)
        game.set_episode_start_time(20)  # Tics. A player that has just appeared cannot turn.
        game.set_seed(0)
        try:
            yield game
        finally:
            game.close()


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Names the engine as the cause of its own failures."""
    try:
        yield
    except _FAILURES as error:
        raise RunError(f"The ViZDoom engine failed: {error}") from error


def _write_launcher(folder: Path) -> Path:
    engine = Path(vizdoom.__file__).with_name("vizdoom")
    command = (sys.executable, "-I", guardian.__file__, os.getpid(), folder, engine)
    launcher = folder / "vizdoom"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    launcher.chmod(0o700)
    return launcher
