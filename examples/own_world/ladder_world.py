"""A world from another package, with its own flags, tasks, metric and expert.

pip install examples/own_world
python -m tfagents_lab.train --trainer=dagger --env=ladder --rungs=6 --steps=2e4
"""

import dataclasses
import functools
from typing import ClassVar

import gymnasium
import numpy as np

from tfagents_lab import api


class Ladder(gymnasium.Env):
    """Climb from the middle rung to the goal, which is the top or the bottom."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, rungs, upwards):
        self.observation_space = gymnasium.spaces.MultiDiscrete([rungs, rungs])
        self.top = rungs - 1
        self.goal = self.top if upwards else 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.top // 2
        self.steps = 0
        return np.array([self.rung, self.goal]), {}

    def step(self, action):
        self.rung = int(np.clip(self.rung + 2 * action - 1, 0, self.top))
        self.steps += 1
        arrived = self.rung == self.goal
        info = {"is_success": arrived, "rungs_left": abs(self.goal - self.rung)}
        return np.array([self.rung, self.goal]), arrived - 0.1, arrived, self.steps == 20, info


@dataclasses.dataclass(frozen=True, kw_only=True)
class LadderSettings(api.GymSettings):
    """Ladder"""

    has_expert: ClassVar = True

    rungs: int = api.setting(8, "The rungs of the ladder.", low=3)


class LadderWorld(api.GymWorld):
    settings_class = LadderSettings

    def environments(self):
        make = functools.partial(Ladder, self.settings.rungs)
        return {"up": functools.partial(make, True), "down": functools.partial(make, False)}

    def expert(self, observation):
        rung, goal = observation
        return int(goal > rung)
