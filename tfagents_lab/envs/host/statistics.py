"""Wrappers that keep running statistics, whose work the run takes over.

Inside an environment, statistics start afresh in every validation, resume and loaded agent, and
no export has them. So Gymnasium's own normalisers are turned off, and the run's do their work.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from tfagents_lab.envs.host import conformance
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import generators

OBSERVATIONS, REWARDS = "observation", "reward"  # Also the methods of wrappers that change them.

_TURNED_OFF = "_turned_off_by_the_run"
# Standardising comes to the same before these as after them.
_REARRANGING = (
    wrappers.FlattenObservation,
    wrappers.ReshapeObservation,
    wrappers.DelayObservation,
)
_KNOWN = ("gymnasium.", "tfagents_lab.")  # The packages whose wrappers need no trial.
_MARK = 1234.5  # Beyond any clip.
_SMALLEST_CLIP = 3  # In deviations. A tighter clip is more than a guard against outliers.


def turn_off(task: str, env: gymnasium.Env) -> None:
    """Makes Gymnasium's normalisers, and the clipping that follows them, pass values through."""
    off: set[str] = set()
    for wrapper in _inside_out(env):
        if isinstance(wrapper, wrappers.NormalizeObservation) and wrapper.update_running_mean:
            _pass_through(wrapper, OBSERVATIONS)
        elif isinstance(wrapper, wrappers.NormalizeReward) and wrapper.update_running_mean:
            _pass_through(wrapper, REWARDS)
        elif OBSERVATIONS in off and _alters_observations(wrapper):
            _require_clip(task, wrapper, OBSERVATIONS, wrapper.env.observation_space.shape)
        elif REWARDS in off and isinstance(wrapper, gymnasium.RewardWrapper):
            _require_clip(task, wrapper, REWARDS, ())
        off |= turned_off(wrapper)


def turned_off(env: Any) -> set[str]:
    """Returns which of `OBSERVATIONS` and `REWARDS` the run must normalise for its wrappers."""
    return {vars(each)[_TURNED_OFF] for each in _inside_out(env) if _TURNED_OFF in vars(each)}


def refuse_others(task: str, env: gymnasium.Env, make: Callable[[], gymnasium.Env]) -> None:
    """Tries a user's own wrappers in `env`, which is then of no more use. `make` makes another."""
    for depth, wrapper in enumerate(_inside_out(env)):
        if type(wrapper).__module__.startswith(_KNOWN) or _TURNED_OFF in vars(wrapper):
            continue
        if isinstance(wrapper, wrappers.NormalizeObservation | wrappers.NormalizeReward):
            continue  # Its statistics are frozen.
        if OBSERVATIONS in turned_off(wrapper) and not _passes_on(wrapper):
            raise _builds_on_statistics(task, wrapper, OBSERVATIONS)
        if _holds_moments(wrapper) or _learns_from_observations(wrapper, depth, make):
            raise InputError(
                f"{type(wrapper).__name__} in {task} keeps statistics, which would start afresh "
                "in each validation, resume and loaded agent. Remove it, and give "
                "--normalize_observations or --normalize_rewards, which the run saves. To keep it "
                "all the same, give --keep_wrapper_statistics."
            )


def _inside_out(env: Any) -> list[gymnasium.Wrapper]:
    return [*_inside_out(env.env), env] if isinstance(env, gymnasium.Wrapper) else []


def _pass_through(wrapper: Any, what: str) -> None:
    setattr(wrapper, _TURNED_OFF, what)
    if what == OBSERVATIONS:
        wrapper.observation = functools.partial(np.array, dtype=np.float32)
        wrapper.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, wrapper.observation_space.shape
        )
    else:
        wrapper.step = wrapper.env.step


def _alters_observations(wrapper: gymnasium.Wrapper) -> bool:
    return isinstance(wrapper, gymnasium.ObservationWrapper) and not isinstance(
        wrapper, _REARRANGING
    )


def _require_clip(task: str, wrapper: Any, what: str, shape: Any) -> None:
    """Refuses any function but a clip after a normaliser, as it would be given unscaled values."""
    if not _only_clips(getattr(wrapper, what), shape):
        raise _builds_on_statistics(task, wrapper, what)
    _pass_through(wrapper, what)


def _builds_on_statistics(task: str, wrapper: Any, what: str) -> InputError:
    return InputError(
        f"In {task}, {type(wrapper).__name__} works on the result of Normalize{what.title()}, "
        "whose statistics would start afresh in each validation, resume and loaded agent. Put "
        f"the normaliser outermost, or remove it and give --normalize_{what}s. To keep both all "
        "the same, give --keep_wrapper_statistics."
    )


def _passes_on(wrapper: gymnasium.Wrapper) -> bool:
    """Says whether a wrapper leaves a normaliser's values as they are, or only pads them with 0."""
    inner = (each for each in _inside_out(wrapper) if vars(each).get(_TURNED_OFF) == OBSERVATIONS)
    normalizer: Any = next(inner)
    normalizer.observation = lambda observation: np.full(np.shape(observation), _MARK, np.float32)
    with generators.kept():
        observation = conformance.reset(type(wrapper.unwrapped).__name__, wrapper, 0)
    _pass_through(normalizer, OBSERVATIONS)
    return isinstance(observation, np.ndarray) and set(observation.flat) - {0} == {_MARK}


def _only_clips(function: Callable[[Any], Any], shape: tuple[int, ...]) -> bool:
    try:
        limit = np.max(function(np.full(shape, 1e6, np.float32)[()]))
        trials = (np.full(shape, x, np.float32)[()] for x in (-1e6, -2.5, -0.25, 0, 0.5, 2.75))
        clips = all(np.array_equal(function(x), np.clip(x, -limit, limit)) for x in trials)
    except Exception:  # Whatever it does with these, it is no clip.
        return False
    return clips and limit >= _SMALLEST_CLIP


def _holds_moments(wrapper: gymnasium.Wrapper) -> bool:
    """Copies of Gymnasium's and Stable-Baselines' normalisers hold such a `RunningMeanStd`."""
    held = (
        getattr(value, "__dict__", {})
        for value in vars(wrapper).values()
        if value is not wrapper.env
    )
    return any({"mean", "var", "count"} <= each.keys() for each in held)


def _learns_from_observations(wrapper: Any, depth: int, make: Callable[[], Any]) -> bool:
    """Says whether an episode's first observation depends on earlier episodes, not on chance."""
    if not isinstance(wrapper, gymnasium.ObservationWrapper):
        return False
    with contextlib.suppress(Exception), generators.kept():  # Later checks name other faults.
        given, first = _first_observation(wrapper)
        if not isinstance(given, np.ndarray) or np.asarray(first).dtype.kind != "f":
            return False
        for shift in range(1, 5):
            wrapper.observation(given + shift)
        given_again, again = _first_observation(wrapper)
        if np.array_equal(given, given_again) and not np.array_equal(first, again):
            with contextlib.closing(make()) as twin:
                return np.array_equal(first, _first_observation(_inside_out(twin)[depth])[1])
    return False


def _first_observation(wrapper: Any) -> tuple[Any, Any]:
    """Returns what the wrapper is given at a seeded reset, and what it makes of that."""
    generators.seed_global_generators([0])
    with _tapped(wrapper) as given:
        made = wrapper.reset(seed=0)[0]
    return given[-1], copy.deepcopy(made)


@contextlib.contextmanager
def _tapped(wrapper: Any) -> Iterator[list[Any]]:
    given: list[Any] = []
    original = wrapper.observation

    def observation(value: Any) -> Any:
        given.append(copy.deepcopy(value))
        return original(value)

    wrapper.observation = observation
    try:
        yield given
    finally:
        wrapper.observation = original
