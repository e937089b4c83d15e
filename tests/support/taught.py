"""Small environments with text or with a hidden goal, experts for them, and demonstrations."""

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.support.worlds import Match, Recall

ENV = "--env=tests.support.taught:"
COLOURS = ("red", "green", "blue")


class Told(gymnasium.Env):
    """Names a colour, and pays for the column of the grid that holds it."""

    observation_space = spaces.Dict(
        grid=spaces.MultiDiscrete(np.full((1, 3, 1), 3)), order=spaces.Text(40)
    )
    action_space = spaces.Discrete(3)

    def __init__(self, prefix="Take the"):
        self._prefix = prefix

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        grid, wanted = self.np_random.permutation(3), self.np_random.integers(3)
        self._seen = {"grid": grid.reshape(1, 3, 1), "order": f"{self._prefix} {COLOURS[wanted]}!"}
        return self._seen, {"expert_action": told_expert(self._seen)}

    def step(self, action):
        won = action == told_expert(self._seen)
        return self._seen, float(won), True, False, {"is_success": won}


def told_expert(observation):
    colour = COLOURS.index(observation["order"].split()[-1].removesuffix("!"))
    return observation["grid"].ravel().tolist().index(colour)


class Peeker:
    """Reads the cue from the live environment, and knows whether it was told every action."""

    def __init__(self, env):
        self._env, self._told = env.unwrapped, 0

    def act(self, observation):
        assert self._told == self._env._steps
        return self._env._answer(self._env.cue)

    def observe(self, action):
        assert self._env.action_space.contains(action)
        self._told += 1


class Quitter(Peeker):
    """Gives up once the learner has erred."""

    def observe(self, action):
        super().observe(action)
        if action != self._said:
            raise LookupError("off the route")

    def act(self, observation):
        self._said = super().act(observation)
        return self._said


class Broken(Peeker):
    def act(self, observation):
        return self.typo


def recorded(episodes=40, recall=False, seed=0, **keywords):
    """The arrays of an `.npz` file, with the right action at every step."""
    env, rows = (Recall if recall else Match)(**keywords), []
    for episode in range(episodes):
        observation = env.reset(seed=seed + episode)[0]
        for _ in range(4):
            action = np.array(env._answer(env.cue), env.action_space.dtype)
            following, _, ended, *_ = env.step(action)
            rows.append((observation, action, ended))
            observation = following
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("observations", "actions", "terminations"), columns, strict=True))
