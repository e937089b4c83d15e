"""A team of agents as one Gymnasium environment, so that batches and evaluators serve it too."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.host import conformance
from tfagents_lab.envs.host.infos import numbers
from tfagents_lab.envs.spaces import LATEST, MASK
from tfagents_lab.errors import InputError, RunError


class Team(gymnasium.Env):
    """Wraps a PettingZoo parallel environment, or a Gymnasium one with a Tuple of actions.

    The reward is the sum of the agents'. An action has a choice for each of the n agents, among as
    many as any has. An observation holds:
        observations  [n, d] each agent's own, flattened and padded with zeros
        last_actions  [n] -1 at first
        action_mask   [n * choices] an agent that is not in play has only its first
        state         the environment's `state()`, or else all observations
    Entries that run from 0 to 255 are pixels, and are scaled to run to 1. The last `info` has the
    mean of each number in the agents' own.
    """

    def __init__(self, task: str, env: Any, version: int = LATEST) -> None:
        self._innermost = getattr(env, "unwrapped", env)
        if isinstance(env, gymnasium.Env):
            env = _Parallel(task, env)
        elif hasattr(env, "agent_iter") or not hasattr(env, "possible_agents"):
            raise InputError(f"{task} returned {env!r}. Name PettingZoo's parallel_env function.")
        self._task = task
        self._env = env
        self._agents = list(env.possible_agents)
        self.metadata = getattr(env, "metadata", self.metadata)
        self.render_mode = getattr(env, "render_mode", None)
        self._seen = [_without_mask(env.observation_space(agent)) for agent in self._agents]
        self._choices = [env.action_space(agent) for agent in self._agents]
        self._state_space = getattr(env, "state_space", None)
        for agent, seen, choices in zip(self._agents, self._seen, self._choices, strict=True):
            if not isinstance(choices, spaces.Discrete) or not seen.is_np_flattenable:
                raise InputError(
                    f"An agent needs Discrete actions and observations of a fixed size, but in "
                    f"{task}, {agent} has {choices} and {seen}."
                )

        self._scales = [_pixel_scale(each, version) for each in self._seen]
        self._state_scale = _pixel_scale(self._state_space, version)
        count = len(self._agents)
        self._most = max(int(each.n) for each in self._choices)
        self._shape = count, max(map(spaces.flatdim, self._seen))
        known = self._state_space is not None
        state_size = spaces.flatdim(env.state_space) if known else count * self._shape[1]
        self.action_space = spaces.MultiDiscrete([self._most] * count)
        self.observation_space = spaces.Dict(
            observations=spaces.Box(-np.inf, np.inf, self._shape),
            last_actions=spaces.MultiDiscrete([self._most + 1] * count, start=[-1] * count),
            action_mask=spaces.MultiBinary(count * self._most),
            state=spaces.Box(-np.inf, np.inf, (state_size,)),
        )

    @property
    def unwrapped(self) -> Any:
        return self._innermost

    @property
    def env(self) -> Any:
        """The environment that it wraps, whose methods a callback may call."""
        return self._env

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._env.reset(seed=seed, options=options)
        return self._observe(observations, infos, np.full(len(self._agents), -1), False), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = {
            agent: int(choices.start + choice)
            for agent, choices, choice in zip(self._agents, self._choices, action, strict=True)
            if agent in self._env.agents
        }
        observations, rewards, terminations, truncations, infos = self._env.step(actions)
        over = all(terminations.get(each) or truncations.get(each) for each in self._env.agents)
        terminated = over and all(terminations.values())
        observation = self._observe(observations, infos, np.array(action), over)
        reward = float(sum(each.item() if np.ndim(each) else each for each in rewards.values()))
        info = _mean_numbers(infos) if over else {}
        return observation, reward, terminated, over and not terminated, info

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _observe(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any],
        last_actions: np.ndarray,
        over: bool,
    ) -> dict[str, np.ndarray]:
        seen = np.zeros(self._shape, np.float32)
        mask = np.zeros((len(self._agents), self._most), np.int8)
        # After a time limit, those that would go on count as playing.
        playing = observations if over else self._env.agents
        for row, agent in enumerate(self._agents):
            if agent not in playing:
                continue
            own = observations[agent]
            free = infos.get(agent, {}).get(MASK, 1)
            if isinstance(own, Mapping):
                free = own.get(MASK, free)
            flat = self._flattened(row, own)
            if np.shape(free) not in ((), (choices := int(self._choices[row].n),)):
                raise RunError(
                    f"{self._task} gave {agent} a mask of shape {np.shape(free)} for its "
                    f"{choices} actions."
                )
            seen[row, : len(flat)] = flat * self._scales[row]
            mask[row, :choices] = free
            if not over and not mask[row].any():
                raise RunError(f"{self._task} gave {agent} a mask that allows no action.")
        mask[:, 0] |= ~mask.any(axis=1)
        state: Any = seen
        if self._state_space is not None:
            state = np.asarray(spaces.flatten(self._state_space, self._env.state()))
            state = state * self._state_scale
        return {
            "observations": seen,
            "last_actions": last_actions,
            MASK: mask.ravel(),
            "state": np.asarray(state, np.float32).ravel(),
        }

    def _flattened(self, row: int, observation: Any) -> np.ndarray:
        space = self._seen[row]
        try:
            # PettingZoo's tutorial adds a mask, but declares only the space of what is beside it.
            if isinstance(observation, Mapping) and not isinstance(space, spaces.Dict):
                observation = observation["observation"]
            return np.asarray(spaces.flatten(space, observation)).reshape(spaces.flatdim(space))
        except (LookupError, TypeError, ValueError) as error:
            raise RunError(
                f"{self._task} gave {self._agents[row]} an observation that is not of {space}: "
                f"{type(error).__name__}: {error}"
            ) from error


class _Parallel:
    """PettingZoo's interface to a Gymnasium environment with an entry per agent in its spaces."""

    def __init__(self, task: str, env: gymnasium.Env) -> None:
        seen, choices = env.observation_space, env.action_space
        if not (
            isinstance(seen, spaces.Tuple)
            and isinstance(choices, spaces.Tuple)
            and len(seen) == len(choices)
        ):
            raise InputError(
                f"{task} has no team: its spaces are not Tuples with an entry for each agent. For "
                "one agent, use --trainer=dqn or --trainer=ppo."
            )
        self.env = env
        self._task = task
        self.possible_agents = list(range(len(choices)))
        self.observation_space = seen.__getitem__
        self.action_space = choices.__getitem__
        self.metadata = env.metadata
        self.render_mode = env.render_mode
        self.render = env.render
        self.close = env.close

    def reset(self, seed: int | None, options: Any) -> tuple[dict[int, Any], dict[int, Any]]:
        self.agents = self.possible_agents
        return dict(enumerate(conformance.reset(self._task, self.env, seed, options))), {}

    def step(self, actions: Mapping[int, int]) -> tuple[dict[Any, Any], ...]:
        result = conformance.step(self._task, self.env, tuple(actions.values()), of_team=True)
        observations, reward, terminated, truncated, info = result
        if np.all(np.logical_or(terminated, truncated)):  # Either may have an entry for each agent.
            self.agents = []
        terminated = bool(np.all(terminated)) and not _foraging_timed_out(self.env.unwrapped)
        rewards = {0: np.asarray(reward).sum()}
        return dict(enumerate(observations)), rewards, {0: terminated}, {}, {"team": info}


def _foraging_timed_out(env: Any) -> bool:
    """Detects lbforaging's time limit, which it reports as a termination with food left."""
    return type(env).__module__.startswith("lbforaging.") and bool(env.field.any())


def _pixel_scale(space: gymnasium.Space | None, version: int) -> np.ndarray | float:
    """Returns the factor of each entry of a flattened observation."""
    if space is None or version == 1:
        return 1
    flat: Any = spaces.flatten_space(space)
    pixels = (flat.low == 0) & (flat.high == 255)
    return np.where(pixels, np.float32(1 / 255), np.float32(1)) if pixels.any() else 1


def _mean_numbers(infos: Mapping[Any, Any]) -> dict[str, float]:
    found = defaultdict(list)
    for info in infos.values():
        for name, value in numbers(info).items():
            found[name].append(value)
    return {name: float(np.mean(values)) for name, values in found.items()}


def _without_mask(space: gymnasium.Space) -> gymnasium.Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: part for key, part in space.spaces.items() if key != MASK})
    return space
