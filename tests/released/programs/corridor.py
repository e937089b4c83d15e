import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Walk to the lit end. A step costs 0.1, and the lit end pays 1."""

    def __init__(self, length=5):
        self.length = length
        self.observation_space = spaces.Dict(place=spaces.Discrete(length), lit=spaces.Discrete(2))
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # Draw from `np_random`, and --seed covers it.
        self.place, self.lit, self.steps = self.length // 2, self.np_random.integers(2), 0
        return self.observe(), {}

    def step(self, action):
        self.place, self.steps = self.place + (1 if action else -1), self.steps + 1
        terminated = self.place in (0, self.length - 1)
        reward = float(self.place == self.lit * (self.length - 1)) - 0.1
        # A time limit truncates: the critic still values what would have followed.
        return self.observe(), reward, terminated, self.steps >= 50, {}

    def observe(self):
        return {"place": np.int64(self.place), "lit": self.lit}
