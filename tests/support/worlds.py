"""Tiny Gymnasium environments whose right answers are known. Use them as `env("Match")`."""

import functools
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class Match(gymnasium.Env):
    """Shows one of three cues, and pays 1 for the action that fits it. The best return is 4."""

    SEEN = {  # noqa: RUF012
        "vector": (spaces.Box(0, 1, (3,)), lambda cue: np.eye(3, dtype=np.float32)[cue]),
        "far": (spaces.Box(0, 1e4, (3,)), lambda cue: 5000 + np.eye(3, dtype=np.float32)[cue]),
        "scalar": (spaces.Box(-1, 1, (), np.float64), lambda cue: np.array(cue - 1.0)),
        "discrete": (spaces.Discrete(3, start=-7), lambda cue: cue - 7),
        "image": (
            spaces.Box(0, 255, (6, 6, 3), np.uint8),
            lambda cue: np.tile(255 * np.eye(3, dtype=np.uint8)[cue], (6, 6, 1)),
        ),
        "nested": (
            spaces.Dict({"a b": spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3)])}),
            lambda cue: {"a b": (np.ones(2, np.int8), cue)},
        ),
    }
    DONE = {  # noqa: RUF012
        "discrete": (spaces.Discrete(3, start=5), lambda cue: cue + 5),
        "multi": (spaces.MultiDiscrete([3, 2], start=[1, -1]), lambda cue: [cue + 1, -(cue % 2)]),
        "binary": (spaces.MultiBinary(2), lambda cue: [cue % 2, cue // 2]),
        "box": (spaces.Box(10, 14, (1,)), lambda cue: [11.0 + cue]),
    }

    def __init__(self, seen="vector", done="discrete", pay=1.0):
        self.observation_space, self._show = self.SEEN[seen]
        self.action_space, self._answer = self.DONE[done]
        self._pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._next(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        miss = np.abs(np.subtract(action, self._answer(self.cue))).sum()
        self._steps += 1
        return self._next(), self._pay * max(0, 1 - miss), self._steps == 4, False, {}

    def _next(self):
        self.cue = int(self.np_random.integers(3))
        return self._show(self.cue)


class Masked(Match):
    """Forbids one wrong action each step, and fails if it is taken."""

    def __init__(self, by="info"):
        super().__init__()
        self._by = by
        if by == "method":
            self.action_masks = self._mask

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], self._info()

    def step(self, action):
        assert self._mask()[action - 5], "a masked action was taken"
        return *super().step(action)[:4], self._info()

    def _mask(self):
        return np.arange(3) != (self.cue + 1) % 3

    def _info(self):
        return {"action_mask": self._mask()} if self._by == "info" else {}


class Recall(Match):
    """Shows the cue at the first step only."""

    def _next(self):
        return super()._next() if not self._steps else np.zeros(3, np.float32)


class Count(gymnasium.Env):
    """Observes its step, and pays 1. Episodes of three steps end as `ending` says."""

    observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Discrete(2)

    def __init__(self, ending="truncated", fault="", pids=None):
        self._ending, self._fault, self._lifetime = ending, fault, 0
        self._reported = {}
        if pids and "tensorflow" not in sys.modules:  # So in a worker's subprocess.
            for pid in (os.getpid(), subprocess.Popen(["sleep", "300"]).pid):
                Path(pids, str(pid)).touch()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._steps, self._lifetime = self._steps + 1, self._lifetime + 1
        fault, last = self._fault * (self._lifetime > 20), self._steps == 3
        if fault == "raise":
            raise ZeroDivisionError("the simulator broke")
        if fault == "crash":
            os._exit(7)
        if fault == "hang":
            time.sleep(300)
        observation = np.float32([np.nan if fault == "observation" else self._steps])
        flags = last and self._ending != "truncated", last and self._ending != "terminated"
        return observation, np.inf if fault == "reward" else 1.0, *flags, self._info()

    def report(self, factor, name):
        """From now on, `info` has `factor` times the step under this name."""
        self._reported = {name: factor}
        return name

    def _info(self):
        return {name: factor * self._steps for name, factor in self._reported.items()}


class Graded(Count):
    """Reports its arguments, and succeeds above level 2."""

    def __init__(self, level=0, length=0):
        super().__init__()
        self._facts = {"level": level, "length": length, "is_success": level > 2}

    def _info(self):
        return self._facts


class Push(gymnasium.Env):
    """Pays each action's size after a step's delay. Episodes of three steps end as told."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, ending="truncated", bound=1.0):
        self._ending = ending
        self.action_space = spaces.Box(-bound, bound, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps, self._last = 0, np.zeros(1, np.float32)
        return self._last, {}

    def step(self, action):
        self._steps += 1
        reward, self._last = float(self._last[0]), np.array(action, np.float32)
        last = self._steps == 3
        flags = last and self._ending == "terminated", last and self._ending == "truncated"
        return self._last, reward, *flags, {}


class Bits(gymnasium.Env):
    """Flips one bit a step, until all match a goal. Chance hardly ever gets there."""

    def __init__(self, size=8, bonus=0.0, prize=0.0, goal=None):
        self._size, self._bonus, self._prize, self._fixed = size, bonus, prize, goal
        names = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict(dict.fromkeys(names, spaces.MultiBinary(size)))
        self.action_space = spaces.Discrete(size)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._bits, self._goal = self.np_random.integers(2, size=(2, self._size), dtype=np.int8)
        if self._fixed is not None:
            self._goal[:] = self._fixed
        self._steps = 0
        return self._observe(), {}

    def step(self, action):
        self._bits[action] ^= 1
        self._steps += 1
        done = self.compute_terminated(self._bits, self._goal, {})
        reward = self.compute_reward(self._bits, self._goal, {}) + self._bonus + self._prize * done
        return self._observe(), reward, done, self._steps == self._size, {"is_success": done}

    def compute_reward(self, achieved, desired, info):
        return -(achieved != desired).any(axis=-1).astype(float)

    def compute_terminated(self, achieved, desired, info):
        return bool((achieved == desired).all())  # For one pair of goals only.

    def _observe(self):
        bits = self._bits.copy()
        return {"observation": bits, "achieved_goal": bits, "desired_goal": self._goal}


def counts(mode, num_envs, **keywords):
    makers = [lambda: Count(**keywords)] * num_envs
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode(mode))


MODES = ("NextStep", "SameStep", "Disabled")
for _each in (Match, Masked, Recall, Count, Graded, Push, Bits):
    gymnasium.register(f"{_each.__name__}-v0", _each)
gymnasium.register("Double-v0", Match, kwargs={"pay": 2.0})
for _mode in MODES:
    gymnasium.register(
        f"Count{_mode}-v0", Count, vector_entry_point=functools.partial(counts, _mode)
    )


def env(*names):
    return "--env=" + ",".join(f"{__name__}:{name}-v0" for name in names)


def match_expert(observation):
    return int(observation.argmax()) + 5


def masked_expert(observation):
    return int(observation["action_mask"].argmin()) + 5


def box_expert(observation):
    return [11.0 + observation.argmax()]


def encoder(space):
    import keras  # Not above, since subprocesses import this module.

    return keras.Sequential([keras.Input(space.shape), keras.layers.Dense(7, "tanh")])
