"""The returns of a random and of a scripted team in mpe2's spread, which `spread_dop` lies between.

python -m scripts.benchmarks.spread
"""

import itertools
from collections.abc import Callable

import numpy as np
from mpe2 import simple_spread_v4

from tfagents_lab.envs.host.teams import Team

_EPISODES = 300
_AGENTS = 3
_PUSHES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])  # Of each action.
_BRAKING = 0.3
_NEAR_ENOUGH = 0.05


def scripted(observations: np.ndarray) -> np.ndarray:
    """Each agent heads for its own landmark, in the assignment with the least way to go."""
    velocities = observations[:, :2]
    offsets = observations[:, 4:10].reshape(_AGENTS, _AGENTS, 2)
    assignments = (offsets[range(_AGENTS), each] for each in itertools.permutations(range(_AGENTS)))
    ways = min(assignments, key=lambda each: np.linalg.norm(each, axis=1).sum())
    gains = (ways - _BRAKING * velocities) @ _PUSHES.T
    gains[:, 0] = _NEAR_ENOUGH
    return gains.argmax(axis=1)


def mean_return(team: Callable[[np.ndarray], np.ndarray]) -> float:
    env = Team("spread", simple_spread_v4.parallel_env())
    total = 0.0
    for seed in range(_EPISODES):
        observation = env.reset(seed=seed)[0]
        ended = False
        while not ended:
            observation, reward, *flags, _ = env.step(team(observation["observations"]))
            total = total + reward
            ended = any(flags)
    return total / _EPISODES


if __name__ == "__main__":
    random = np.random.default_rng(0)
    low, high = mean_return(lambda _: random.integers(5, size=_AGENTS)), mean_return(scripted)
    print(f"random {low:.1f}, scripted {high:.1f}, half way {(low + high) / 2:.1f}")
