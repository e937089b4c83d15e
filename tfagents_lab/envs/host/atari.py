"""Atari games with the preprocessing of Mnih et al. (2015), and the game's own score as reward.

An observation is the last four frames, 84 x 84 and grey, each the brighter of two. An action lasts
four frames, and an episode is a whole game that starts with up to 30 no-ops.
"""

import importlib
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from tfagents_lab.errors import InputError

# Those of a game that the vector version takes too.
NATIVE_OPTIONS = ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode")


def register(env_id: str) -> None:
    """Registers the games, or without the extra, refuses an id that looks like one."""
    try:
        ale_py = importlib.import_module("ale_py")
    except ImportError as error:
        if env_id.startswith("ALE/") or "NoFrameskip" in env_id:
            raise InputError(
                f'{env_id} needs an extra: run `pip install ".[atari]"` in the checkout.'
            ) from error
    else:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py") and spec.kwargs.get("obs_type") != "ram"


def make(spec: EnvSpec, keywords: Mapping[str, Any]) -> gymnasium.Env:
    register(spec.id)
    env = gymnasium.wrappers.AtariPreprocessing(
        gymnasium.make(spec, **{"frameskip": 1, **keywords})
    )
    return gymnasium.wrappers.FrameStackObservation(env, 4, padding_type="zero")  # As ale-py's.


def make_native(spec: EnvSpec, keywords: Mapping[str, Any], count: int) -> VectorEnv:
    """ale-py's own, which steps and preprocesses on C++ threads."""
    from ale_py.vector_env import AtariVectorEnv

    register(spec.id)
    options = {name: spec.kwargs[name] for name in NATIVE_OPTIONS if name in spec.kwargs}
    return AtariVectorEnv(
        spec.kwargs["game"],
        count,
        autoreset_mode=AutoresetMode.SAME_STEP,
        reward_clipping=False,
        use_fire_reset=False,
        **options | dict(keywords),
    )
