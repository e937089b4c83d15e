"""Lets MuJoCo draw on a machine that has no display."""

import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator

from tfagents_lab.errors import InputError


@contextlib.contextmanager
def for_mujoco(task: str) -> Iterator[None]:
    """Chooses EGL for a `render` inside it, unless there is a display or the user has chosen.

    Only now, since with `MUJOCO_GL` set, a machine that lacks EGL could not even import MuJoCo.
    """
    if "mujoco" not in sys.modules:
        yield
        return
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("MUJOCO_GL", "egl")
    try:
        yield
    except Exception as error:  # OpenGL's bindings raise a dozen kinds.
        frames = traceback.extract_tb(error.__traceback__)
        if not any(re.search("mujoco|OpenGL|glfw", frame.filename) for frame in frames):
            raise
        raise InputError(
            f"{task} could not draw a picture ({type(error).__name__}: {error}). Without a "
            "display, MuJoCo needs EGL. On Debian or Ubuntu, run "
            "`apt-get install libegl1 libgl1-mesa-dri`."
        ) from error
