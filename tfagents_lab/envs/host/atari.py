"""Atari games with the preprocessing of Mnih et al. (2015), and the game's own score as reward.

An observation is the last few frames, square and grey, each the brighter of two. An action lasts
four frames, and an episode is a whole game that starts with up to 30 no-ops.
"""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from tfagents_lab.errors import InputError

# Those of a game that the vector version takes too.
NATIVE_OPTIONS = ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode")
_FRAMES_PER_ACTION = 4
_MOST_NOOPS = 30


class Preprocessing(NamedTuple):
    stack: int
    side: int
    fire_on_reset: bool
    end_on_life_loss: bool
    version: int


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


def shows_ram(keywords: Mapping[str, Any], version: int) -> bool:
    return version > 1 and keywords.get("obs_type") == "ram"


def make(spec: EnvSpec, keywords: Mapping[str, Any], how: Preprocessing) -> gymnasium.Env:
    register(spec.id)
    keywords = dict(keywords)
    limit = None
    if how.version > 1:  # Around the game itself, a limit would count frames and no-ops.
        limit = keywords.get("max_episode_steps") or spec.max_episode_steps
        keywords["max_episode_steps"] = -1
    ram = shows_ram(keywords, how.version)
    env = gymnasium.make(spec, **{"frameskip": _FRAMES_PER_ACTION if ram else 1, **keywords})
    if not ram:
        noops = _MOST_NOOPS if _has_noop(env) else 0
        env = gymnasium.wrappers.AtariPreprocessing(env, noops, _FRAMES_PER_ACTION, how.side)
    if how.fire_on_reset:
        env = _FireOnReset(env)
    if limit and limit > 0:
        env = gymnasium.wrappers.TimeLimit(env, limit)
    if how.stack > 1 or not ram:  # Padded as by ALE's vector version.
        env = gymnasium.wrappers.FrameStackObservation(env, how.stack, padding_type="zero")
    return _EpisodePerLife(env) if how.end_on_life_loss else env


def _has_noop(env: gymnasium.Env) -> bool:
    """Says whether action 0 does nothing. Backgammon and Video Checkers have no such action."""
    discrete = isinstance(env.action_space, gymnasium.spaces.Discrete)
    return discrete and env.get_wrapper_attr("get_action_meanings")()[0] == "NOOP"


def make_native(
    spec: EnvSpec, keywords: Mapping[str, Any], how: Preprocessing, count: int
) -> VectorEnv:
    """Returns ale-py's vector environment, which steps and preprocesses on C++ threads."""
    from ale_py.vector_env import AtariVectorEnv

    register(spec.id)
    options = {name: spec.kwargs[name] for name in NATIVE_OPTIONS if name in spec.kwargs}
    env = AtariVectorEnv(
        spec.kwargs["game"],
        count,
        autoreset_mode=AutoresetMode.SAME_STEP,
        reward_clipping=False,
        stack_num=how.stack,
        img_height=how.side,
        img_width=how.side,
        use_fire_reset=how.fire_on_reset,
        **options | dict(keywords),
    )
    return _VectorEpisodePerLife(env) if how.end_on_life_loss else env


class _FireOnReset(gymnasium.Wrapper):
    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        if "FIRE" in (meanings := self.env.get_wrapper_attr("get_action_meanings")()):
            observation, *_, info = self.env.step(meanings.index("FIRE"))
        return observation, info


class _EpisodePerLife(gymnasium.Wrapper):
    """A lost life terminates the episode, and the next one goes on with the same game."""

    _going_on: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is None and self._going_on:
            return self._going_on
        observation, info = self.env.reset(seed=seed, options=options)
        self._lives = info["lives"]
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        lost = 0 < info["lives"] < self._lives and not (terminated or truncated)
        self._lives = info["lives"]
        self._going_on = (observation, info) if lost else None
        return observation, reward, terminated or lost, truncated, info


class _VectorEpisodePerLife(VectorWrapper):
    """Ends episodes at lost lives in the vector version. Its own option restarts the game."""

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._lives = info["lives"].copy()
        return observation, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        lives = info["lives"].copy()
        lost = (lives > 0) & (lives < self._lives) & ~(terminated | truncated)
        self._lives = lives
        if lost.any():
            finals = info.get("final_obs", observation)
            info["final_obs"] = np.where(lost[:, None, None, None], observation, finals)
        return observation, reward, terminated | lost, truncated, info
