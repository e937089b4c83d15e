"""A team of agents as one Gymnasium environment, so that batches and evaluators serve it too."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.host import conformance, team_actions
from tfagents_lab.envs.host.infos import numbers
from tfagents_lab.envs.spaces import LATEST, MASK, Observations
from tfagents_lab.errors import InputError, RunError


class Team(gymnasium.Env):
    """Wraps a PettingZoo parallel environment, or a Gymnasium one with a Tuple of actions.

    The reward is the sum of the agents'. An action has a row for each of the n agents. An
    observation holds the leaves of `team_actions`, and:
        observations  [n, d] each agent's own, flattened and padded with zeros
        state         the environment's `state()`, or else all observations
    Entries that run from 0 to 255 are pixels, and are scaled to run to 1. The last `info` has the
    mean of each number in the agents' own.

    With `keep_pictures`, agents that all see one kind of picture have `[n, H, W, ...]` observations
    as they are. There is then a `state` only if the environment's own is a vector.
    """

    def __init__(
        self, task: str, env: Any, version: int = LATEST, keep_pictures: bool = False
    ) -> None:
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
        for agent, seen in zip(self._agents, self._seen, strict=True):
            if not seen.is_np_flattenable:
                raise InputError(f"In {task}, {agent} observes {seen}, which has no fixed size.")
        self._actions = team_actions.join(
            task, self._agents, [env.action_space(agent) for agent in self._agents]
        )
        self.action_space = self._actions.space
        self._picture = _common_picture(self._seen) if keep_pictures else None
        self._state_space = getattr(env, "state_space", None)
        if self._picture and len(getattr(self._state_space, "shape", None) or ()) > 1:
            self._state_space = None
        self._state_scale = _pixel_scale(self._state_space, version)
        self._scales = [] if self._picture else [_pixel_scale(each, version) for each in self._seen]
        self._sizes = list(map(spaces.flatdim, self._seen))
        self._rows = self._space_of_rows()
        leaves = {"observations": self._rows, **self._actions.leaves}
        if self._state_space is not None:
            leaves["state"] = spaces.Box(-np.inf, np.inf, (spaces.flatdim(self._state_space),))
        elif not self._picture:
            leaves["state"] = spaces.Box(-np.inf, np.inf, (self._rows.low.size,))
        self.observation_space = spaces.Dict(leaves)

    @property
    def unwrapped(self) -> Any:
        return self._innermost

    @property
    def env(self) -> Any:
        """The environment that it wraps, whose methods a callback may call."""
        return self._env

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        result = self._env.reset(seed=seed, options=options)
        observations, infos = self._checked("reset", result, "observations", "infos")
        return self._observe(observations, infos, None, False), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        playing = self._env.agents
        actions = {
            agent: self._actions.of_agent(row, action[row])
            for row, agent in enumerate(self._agents)
            if agent in playing
        }
        names = "observations", "rewards", "terminations", "truncations", "infos"
        result = self._checked("step", self._env.step(actions), *names)
        observations, rewards, terminations, truncations, infos = result
        over = all(terminations.get(each) or truncations.get(each) for each in self._env.agents)
        terminated = over and all(terminations.values())
        if over and not terminated:  # After a time limit, those that would go on count as playing.
            observations = {k: x for k, x in observations.items() if not terminations.get(k)}
        observation = self._observe(observations, infos, action, over)
        reward = float(sum(np.asarray(each).item() for each in rewards.values()))
        info = _mean_numbers(infos) if over else {}
        return observation, reward, terminated, over and not terminated, info

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _checked(self, method: str, result: Any, *names: str) -> Any:
        fits = isinstance(result, tuple | list) and len(result) == len(names)
        if not (fits and all(isinstance(each, Mapping) for each in result)):
            found = [type(each).__name__ for each in result] if fits else type(result).__name__
            raise InputError(
                f"{self._task}: {method} must return {len(names)} dictionaries by agent "
                f"({', '.join(names)}), as in PettingZoo's parallel API, but it returned {found}."
            )
        return result

    def _space_of_rows(self) -> spaces.Box:
        count = len(self._agents)
        if (picture := self._picture) is None:
            return spaces.Box(-np.inf, np.inf, (count, max(self._sizes)))
        # An agent that is not in play has zeros.
        low, high = np.minimum(picture.low, 0), np.maximum(picture.high, 0)
        return spaces.Box(np.stack([low] * count), np.stack([high] * count), dtype=low.dtype.type)

    def _observe(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], last: Any, over: bool
    ) -> dict[str, np.ndarray]:
        seen = np.zeros(self._rows.shape, self._rows.dtype)
        masks = {}
        playing = observations if over else self._env.agents
        for row, agent in enumerate(self._agents):
            if agent not in playing:
                continue
            if agent not in observations:
                raise RunError(
                    f"{self._task} has {agent} in its agents, but gave it no observation."
                )
            own = observations[agent]
            masks[row] = infos.get(agent, {}).get(MASK, 1)
            if isinstance(own, Mapping):
                masks[row] = own.get(MASK, masks[row])
            flat = self._flattened(row, own)
            if self._picture:
                seen[row] = flat.reshape(seen.shape[1:])
            else:
                seen[row, : len(flat)] = flat * self._scales[row]
        found = {"observations": seen, **self._actions.observe(masks, last, over)}
        if self._state_space is not None:
            state = _flat(self._state_space, self._env.state()) * self._state_scale
            found["state"] = np.asarray(state, np.float32)
        elif not self._picture:
            found["state"] = seen.ravel()
        return found

    def _flattened(self, row: int, observation: Any) -> np.ndarray:
        space = self._seen[row]
        try:
            # PettingZoo's tutorial adds a mask, but declares only the space of what is beside it.
            if isinstance(observation, Mapping) and not isinstance(space, spaces.Dict):
                observation = observation["observation"]
            return _flat(space, observation).reshape(self._sizes[row])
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

    def step(self, actions: Mapping[int, Any]) -> tuple[dict[Any, Any], ...]:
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


def _flat(space: gymnasium.Space, value: Any) -> np.ndarray:
    return np.asarray(spaces.flatten(space, value))


def _common_picture(seen: Sequence[gymnasium.Space]) -> spaces.Box | None:
    """Returns the space of the picture that is all that each agent sees, if there is one."""
    first = seen[0]
    if isinstance(first, spaces.Dict) and len(first.spaces) == 1:
        (first,) = first.spaces.values()
    if not isinstance(first, spaces.Box) or len(first.shape) > 3:
        return None
    is_picture = Observations(first).leaves["observation"].kind == "image"
    return first if is_picture and all(each == seen[0] for each in seen) else None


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
