"""An environment's own metrics are logged, and one chooses the best checkpoint.

Each number in an episode's last `info` is a metric. Add `wandb=True` or `mlflow=True` to the
settings to mirror the run to a tracker. See docs/how-to/callbacks.md.
"""

import gymnasium
import numpy as np

from tfagents_lab import api


class Parking(gymnasium.Env):
    """The agent has eight moves to bring a car to the middle of a street."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(-4, 5))
        self.moves = 0
        return self._observe(), {}

    def step(self, action):
        self.place = int(np.clip(self.place + int(action) - 1, -4, 4))
        self.moves += 1
        info = {"is_success": self.place == 0, "distance": abs(self.place)}
        return self._observe(), -abs(self.place) / 4, self.moves == 8, False, info

    def _observe(self):
        return np.array([self.place / 4], np.float32)


if __name__ == "__main__":
    settings = api.PPOSettings(
        run_dir="runs/own_metrics",
        best_by="min:distance",  # Or "success".
        steps=5_000,
        workers=2,
        rollout_steps=32,
    )
    api.train(settings, env=Parking)
    summary = api.evaluate("runs/own_metrics", env=Parking)["summary"]
    print(f"success {summary['success']:.2f}, distance {summary['distance']:.2f}")
