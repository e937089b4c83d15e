"""Finds a world and its settings by `--env`. A built-in world's own module is imported on use."""

import functools
import importlib.metadata
import pkgutil
from typing import Any

from tfagents_lab.config.worlds.grounding import GROUNDING, GroundingWorldSettings
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.navigation import NavigationWorldSettings
from tfagents_lab.config.worlds.object_navigation import ObjectNavigationWorldSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION, OBJECT_NAVIGATION
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.errors import InputError

ENTRY_POINTS = "tfagents_lab.worlds"
GYMNASIUM = ""  # The world of every name that is not registered.
BUILT_IN: dict[str, tuple[type[WorldSettings], str]] = {
    GYMNASIUM: (GymSettings, "tfagents_lab.worlds.gym:GymWorld"),
    NAVIGATION: (NavigationWorldSettings, "tfagents_lab.worlds.navigation:NavigationWorld"),
    OBJECT_NAVIGATION: (
        ObjectNavigationWorldSettings,
        "tfagents_lab.worlds.object_navigation:ObjectNavigationWorld",
    ),
    GROUNDING: (GroundingWorldSettings, "tfagents_lab.worlds.grounding:GroundingWorld"),
}


def name_of(env: str) -> str:
    """Returns the name of the world that `--env` chooses."""
    return env if env in BUILT_IN or env in _installed().names else GYMNASIUM


def settings_class(env: str) -> type[WorldSettings]:
    if (name := name_of(env)) in BUILT_IN:
        return BUILT_IN[name][0]
    found = getattr(world_class(name), "settings_class", None)
    if not (isinstance(found, type) and issubclass(found, WorldSettings)):
        raise InputError(f"--env={env}: {_installed()[env].value} is not a subclass of api.World.")
    return found


def world_class(env: str) -> Any:
    if (name := name_of(env)) in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name][1])
    entry = _installed()[name]
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"--env={env}: {entry.value} cannot be imported: {error}") from error


@functools.cache
def _installed() -> importlib.metadata.EntryPoints:
    return importlib.metadata.entry_points(group=ENTRY_POINTS)
