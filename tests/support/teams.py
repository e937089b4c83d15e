"""Tiny PettingZoo environments with all the awkward features, and known best returns."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

RELAY = f"--env={__name__}:Relay"
AIMING = f"--env={__name__}:Aiming"


class Relay(ParallelEnv):
    """Each agent is paid 1 a step for naming a cue of its own, which it is shown only at first.

    `short` leaves after two steps, and `long` is cut off after three, so the best return is 5.
    `long` has an observation and a choice more, and a mask forbids one of its wrong choices.
    """

    possible_agents = ("short", "long")
    state_space = spaces.MultiDiscrete([2, 3, 4])

    def observation_space(self, agent):
        if agent == "short":
            return spaces.Box(0, 1, (2,))
        return spaces.Dict(observation=spaces.Box(0, 1, (3,)), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(2, start=10) if agent == "short" else spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents, self._steps = list(self.possible_agents), 0
        self._cues = self._random.integers([2, 3])
        return self._observe(), {}

    def step(self, actions):
        assert list(actions) == self.agents and self._mask()[actions["long"]]
        answers = {"short": 10 + self._cues[0], "long": self._cues[1]}
        rewards = {agent: float(action == answers[agent]) for agent, action in actions.items()}
        self._steps += 1
        observations = self._observe()
        terminations = {agent: agent == "short" and self._steps == 2 for agent in self.agents}
        truncations = dict.fromkeys(self.agents, self._steps == 3)
        self.agents = [
            each for each in self.agents if not (terminations[each] or truncations[each])
        ]
        return observations, rewards, terminations, truncations, {}

    def state(self):
        return np.array([*self._cues, self._steps])

    def _mask(self):
        return np.int8(
            [0 if self._steps == 0 and n == (self._cues[1] + 1) % 3 else 1 for n in range(3)]
        )

    def _observe(self):
        short, long = (
            np.eye(n)[cue] * (not self._steps) for n, cue in zip((2, 3), self._cues, strict=True)
        )
        seen = {"short": short, "long": {"observation": long, "action_mask": self._mask()}}
        return {agent: seen[agent] for agent in self.agents}


class Aiming(ParallelEnv):
    """Each agent is shown a cue, and is paid for aiming its own Box at it. The best return is 3.

    `wide` has two controls in other units, and `brief` leaves after the first of two steps. With
    `pictures`, a cue is the colour of a picture.
    """

    possible_agents = ("brief", "wide")

    def __init__(self, pictures=False):
        self._pictures = pictures

    def observation_space(self, agent):
        return spaces.Box(0, 255, (5, 5, 3), np.uint8) if self._pictures else spaces.Box(0, 1, (3,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, ()) if agent == "brief" else spaces.Box(10, 14, (2,), np.float64)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._observe(), {}

    def step(self, actions):
        assert list(actions) == self.agents
        rewards = {}
        for agent, action in actions.items():
            space = self.action_space(agent)
            assert space.contains(action), action
            share = (action - space.low) / (space.high - space.low)
            rewards[agent] = 1 - 4 * np.abs(share - (self._cues[agent] + 1) / 4).mean()
        observations = self._observe()
        terminations = {agent: agent == self.agents[0] for agent in self.agents}
        self.agents = self.agents[1:]
        return observations, rewards, terminations, dict.fromkeys(actions, False), {}

    def _observe(self):
        self._cues = {agent: self._random.integers(3) for agent in self.agents}
        seen = {agent: np.eye(3, dtype=np.float32)[cue] for agent, cue in self._cues.items()}
        if self._pictures:
            return {agent: np.tile(np.uint8(255 * each), (5, 5, 1)) for agent, each in seen.items()}
        return seen
