"""A curriculum: a corridor grows whenever the agent has mastered it.

See docs/how-to/callbacks.md.
"""

import gymnasium
import numpy as np

from tfagents_lab import api

LONGEST = 12


class Corridor(gymnasium.Env):
    """The agent starts at the left end, and is paid for reaching the right one in time."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.next_length = LONGEST  # Validation gets no calls, and so plays the whole task.

    def set_length(self, length):
        self.next_length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.length = self.next_length
        self.place = 0
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        self.place = max(0, self.place + 2 * int(action) - 1)
        self.steps += 1
        arrived = self.place == self.length
        late = self.steps >= self.length + 2
        return self._observe(), float(arrived), arrived, late and not arrived, {}

    def _observe(self):
        return np.array([self.place / LONGEST], np.float32)


class Curriculum(api.Callback):
    """Its attribute `length` is saved with every checkpoint."""

    def __init__(self):
        self.length = 2

    def on_start(self, run):
        run.call_environments("set_length", self.length)

    def on_summary(self, run, scalars):
        if scalars.get("Episode Return", 0) > 0.8 and self.length < LONGEST:
            self.length += 2
            run.call_environments("set_length", self.length)
        run.log({"Corridor Length": self.length})

    def on_validation(self, run, scalars):
        if self.length == LONGEST and scalars["Episode Return"] == 1:
            run.stop()


if __name__ == "__main__":
    settings = api.PPOSettings(
        run_dir="runs/curriculum",
        steps=50_000,
        summary_every=512,
        validate_every=2_048,
        workers=2,
        rollout_steps=32,
    )
    api.train(settings, env=Corridor, callbacks=[Curriculum()])
    print(api.evaluate("runs/curriculum", env=Corridor, episodes=10)["summary"])
