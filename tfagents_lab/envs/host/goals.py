"""The goal functions of an environment that keeps Gymnasium-Robotics' contract, for batches."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.user_code import as_input_error

ACHIEVED = "achieved_goal"
DESIRED = "desired_goal"
_TRIAL_STEPS = 20

_OfBatch = Callable[[np.ndarray, np.ndarray], np.ndarray]


def functions(env: gymnasium.Env) -> tuple[_OfBatch, _OfBatch | None]:
    """Returns its `compute_reward`, and its `compute_terminated` if it has one.

    It plays a few random steps, to see that the former gives the rewards of `step`.
    """
    parts = getattr(env.observation_space, "spaces", {})
    goals = [parts.get(name) if isinstance(parts, dict) else None for name in (ACHIEVED, DESIRED)]
    if not all(isinstance(goal, spaces.Space) and goal.shape is not None for goal in goals):
        raise InputError(
            f"--hindsight needs a Dict observation with the arrays {ACHIEVED} and {DESIRED}, but "
            f"the environment has {env.observation_space}."
        )
    if len({(goal.shape, goal.dtype) for goal in goals if goal is not None}) > 1:
        raise InputError(f"--hindsight needs {ACHIEVED} and {DESIRED} of one shape and type.")
    if not env.has_wrapper_attr("compute_reward"):
        raise InputError("--hindsight needs the method compute_reward(achieved, desired, info).")

    achieved, desired, rewards = _trial(env)
    reward = _for_batches(env, "compute_reward", achieved, desired)
    if not np.allclose(computed := reward(achieved, desired), rewards, atol=1e-4):
        worst = np.abs(computed - rewards).argmax()
        raise InputError(
            f"--hindsight: a step paid {rewards[worst]:g}, but compute_reward gives "
            f"{computed[worst]:g} for it. Rewards must follow from the two goals alone, and no "
            "wrapper may change either."
        )
    if not env.has_wrapper_attr("compute_terminated"):
        return reward, None
    try:
        return reward, _for_batches(env, "compute_terminated", achieved, desired)
    except InputError as error:  # Gymnasium-Robotics' base class has one that only raises.
        if isinstance(error.__cause__, NotImplementedError):
            return reward, None
        raise


def _trial(env: gymnasium.Env) -> list[np.ndarray]:
    """Returns the achieved goals, the desired goals and the rewards of some steps."""
    env.action_space.seed(0)
    steps = []
    observation, _ = env.reset(seed=0)
    for _ in range(_TRIAL_STEPS):
        desired = np.array(observation[DESIRED])
        masked = isinstance(env.action_space, spaces.Discrete) and MASK in observation
        mask = np.asarray(observation[MASK], np.int8) if masked else None
        observation, reward, *ended, _ = env.step(env.action_space.sample(mask))
        steps.append((np.array(observation[ACHIEVED]), desired, float(reward)))
        if any(ended):
            observation, _ = env.reset()
    return list(map(np.array, zip(*steps, strict=True)))


def _for_batches(
    env: gymnasium.Env, name: str, achieved: np.ndarray, desired: np.ndarray
) -> _OfBatch:
    """Calls the method once for a whole batch if that gives the same values, and else by rows."""
    method = env.get_wrapper_attr(name)

    def by_rows(*goals: np.ndarray) -> np.ndarray:
        pairs = zip(*(each.astype(achieved.dtype) for each in goals), strict=True)
        return np.array([method(*pair, {}) for pair in pairs], float).reshape(len(goals[0]))

    def at_once(*goals: np.ndarray) -> np.ndarray:
        infos: Any = np.full(len(goals[0]), {})
        return np.asarray(method(*(each.astype(achieved.dtype) for each in goals), infos), float)

    # Both goals that are missed and goals that are met.
    trial = np.concatenate([achieved, achieved]), np.concatenate([desired, achieved])
    with as_input_error(f"--hindsight: the call {name}(achieved, desired, {{}}) failed"):
        wanted = by_rows(*trial)
    try:
        found = at_once(*trial)
    except Exception:  # A method for single goals may fail in any way.
        return by_rows
    return at_once if found.shape == wanted.shape and np.allclose(found, wanted) else by_rows
