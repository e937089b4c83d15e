"""Checks that an environment keeps to Gymnasium's interface, and to the spaces that it declares."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.spaces import Arrays, Leaf, Observations
from tfagents_lab.errors import InputError

_ROUNDING = 1e-5  # Of a bound, in single precision.


def old_interface(task: str, sign: str) -> InputError:
    return InputError(
        f"{task} is written for the old gym interface: {sign}. Subclass gymnasium.Env, with "
        "gymnasium.spaces. Its reset(self, *, seed=None, options=None) returns (observation, "
        "info), and its step returns (observation, reward, terminated, truncated, info)."
    )


def check_env(task: str, env: Any) -> None:
    """Refuses anything but a Gymnasium environment with both of its spaces."""
    if _is_of_gym(env):
        raise old_interface(task, "it is a gym.Env")
    if not isinstance(env, gymnasium.Env):
        hint = " For a team of agents, use --trainer=mappo, qmix or dop." * hasattr(
            env, "possible_agents"
        )
        if isinstance(env, gymnasium.vector.VectorEnv):
            hint = " Return a single environment: the run makes its own batches."
        raise InputError(f"The factory of {task} returned {env!r}, not a gymnasium.Env.{hint}")
    check_spaces(task, env)


def check_spaces(task: str, env: Any) -> None:
    for name in ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if _is_of_gym(space):
            raise old_interface(task, f"its {name} is of gym.spaces")
        if not isinstance(space, gymnasium.Space):
            raise InputError(f"{task} needs an {name} of gymnasium.spaces, but has {space!r}.")


def reset(task: str, env: gymnasium.Env, seed: int | None, options: Any = None) -> Any:
    """Returns an episode's first observation."""
    try:
        result = env.reset(seed=seed, **({"options": options} if options else {}))
    except (TypeError, ValueError) as error:
        if re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
            raise old_interface(task, "its reset does not take seed and options") from error
        if "unpack" not in str(error) or not _is_in_a_wrapper(error, env):
            raise
        result = None
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        raise old_interface(task, "its reset does not return two things")
    return result[0]


def step(task: str, env: gymnasium.Env, action: Any, of_team: bool = False) -> tuple[Any, ...]:
    """Takes a step. A team's environment may give a flag for each agent."""
    try:
        result = env.step(action)
    except ValueError as error:
        if "(expected 5, got 4)" not in str(error):  # As a wrapper unpacks them.
            raise
        raise old_interface(task, "its step does not return five things") from error
    if not isinstance(result, tuple | list) or len(result) != 5:
        raise old_interface(task, "its step does not return five things")
    for name, flag in zip(("terminated", "truncated"), result[2:4], strict=True):
        if not of_team and (isinstance(flag, Mapping) or np.size(flag) != 1):
            raise InputError(f"{task} gave {flag!r} as {name}, which must be True or False.")
    return tuple(result)


def rewards(task: str, given: Sequence[Any]) -> np.ndarray:
    """Returns `[B]` rewards, each of which was given as a number or as an array of one."""
    try:
        return np.array(given, np.float32).reshape(len(given))
    except (TypeError, ValueError):
        return np.array([_reward(task, each) for each in given], np.float32)


def check_parts(observations: Observations, observation: Any) -> None:
    """Refuses an observation of which a network would not be given all."""
    if observations.version == 1:
        return
    for label in _undeclared(observations.space, observation, "observation"):
        raise InputError(
            f"The observation has {label}, but its space does not. Declare it, or leave it out."
        )
    for leaf in observations.leaves.values():
        held = leaf.stack([observation]).ravel()
        given = np.ravel(leaf.of(observation))
        if leaf.kind != "mask" and given.dtype.kind in "iu" and (held != given).any():
            raise InputError(
                f"The {leaf.label} holds {given[held != given][0]}, which a network's single "
                "precision would round. Scale it, or split it into smaller numbers."
            )


def check_ranges(task: str, observations: Observations, arrays: Arrays) -> str | None:
    """Refuses values that would be misread. Returns a remark on others outside their bounds."""
    remark = None
    for name, leaf in observations.leaves.items():
        values = arrays[name]
        if leaf.has_codes:
            sizes, starts = leaf.categories
            if (outside := (values < starts) | (values >= starts + sizes)).any():
                raise InputError(_outside(task, leaf, values[outside][0]))
        elif leaf.kind != "mask" and isinstance(leaf.space, spaces.Box):
            if leaf.version > 1 and (leaf.kind == "image" or leaf.scale):
                _check_scale(task, leaf, values)
            low, high = _bounds(leaf.space)
            slack = _ROUNDING * np.abs(values)
            if (outside := (values + slack < low) | (values - slack > high)).any():
                remark = remark or _outside(task, leaf, values[outside][0])
    return remark


def _check_scale(task: str, leaf: Leaf, values: np.ndarray) -> None:
    """Refuses a picture far from its bounds, since it is scaled by them."""
    low, high = _bounds(leaf.space)
    width = np.maximum(high - low, 1)
    if (far := (values < low - width) | (values > high + width)).any():
        raise InputError(
            f"{_outside(task, leaf, values[far][0])} Pictures are scaled by their bounds, so "
            "declare the true ones."
        )
    if leaf.scale.get("largest") == 255 and values.max() <= 1 and (values % 1).any():
        raise InputError(
            f"The {leaf.label} of {task} holds only fractions up to 1, but its space, "
            f"{leaf.space}, runs to 255. Pictures are scaled by their bounds, so declare the true "
            "ones."
        )


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    return space.low.astype(float), space.high.astype(float)


def _outside(task: str, leaf: Leaf, value: Any) -> str:
    return f"The {leaf.label} of {task} holds {value:g}, outside the range of {leaf.space}."


def _undeclared(space: gymnasium.Space, observation: Any, label: str) -> Iterator[str]:
    if isinstance(space, spaces.Dict) and isinstance(observation, Mapping):
        declared: dict[Any, gymnasium.Space] = dict(space.spaces)
        given = dict(observation)
    elif isinstance(space, spaces.Tuple) and isinstance(observation, tuple | list):
        declared = dict(enumerate(space.spaces))
        given = dict(enumerate(observation))
    else:
        return
    for key, part in given.items():
        if key in declared:
            yield from _undeclared(declared[key], part, f"{label}[{key!r}]")
        else:
            yield f"{label}[{key!r}]"


def _reward(task: str, reward: Any) -> float:
    try:
        return np.asarray(reward, np.float32).item()
    except (TypeError, ValueError):
        raise InputError(f"{task} gave the reward {reward!r}, which is not one number.") from None


def _is_of_gym(thing: Any) -> bool:
    return any(base.__module__.startswith("gym.") for base in type(thing).__mro__)


def _is_in_a_wrapper(error: Exception, env: gymnasium.Env) -> bool:
    """Says whether the error was raised outside the environment's own code."""
    assert error.__traceback__
    frames = inspect.getinnerframes(error.__traceback__, context=0)
    return all(each.frame.f_locals.get("self") is not env.unwrapped for each in frames)
