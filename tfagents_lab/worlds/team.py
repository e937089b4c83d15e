"""A team of agents as a world. Its policy never sees the state, so evaluation is decentralised."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from gymnasium import spaces

from tfagents_lab.acting.policy import PolicyFactory, user_model
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.envs.spaces import MASK, Observations
from tfagents_lab.errors import InputError
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.networks.team import Agents, own_leaves
from tfagents_lab.networks.team_critics import AgentValues
from tfagents_lab.worlds.host import NamedWorld
from tfagents_lab.worlds.world import floats


class TeamWorld(NamedWorld):
    """Its environments are those of `envs.host.teams.Team`."""

    settings_class = TeamSettings
    settings: TeamSettings
    example = "MatrixGame-v0"

    def __init__(
        self, settings: TeamSettings, run: RunSettings, with_expert: bool = False, **given: Any
    ) -> None:
        super().__init__(settings, run, with_expert, **given)
        leaves = self.observations.leaves
        rows: Any = leaves["observations"].space
        self.agents = rows.shape[0]
        self.observed = rows.low[0].size
        # One agent's choices, or the dimensions of its Box.
        self.choices = (sum(self.actions.sizes) or self.actions.dimensions) // self.agents
        self.state_size = leaves["state"].shape[0] if "state" in leaves else 0
        self._picture = None
        if len(rows.shape) > 2:
            self._picture = spaces.Box(rows.low[0], rows.high[0], dtype=rows.dtype)
        if self.actions.sizes:
            settings.refuse(["initial_log_std"], "discrete actions")

    def recipe_options(self) -> dict[str, Any]:
        own = {"team": True, "team_pictures": not self.settings.flatten_pictures}
        return super().recipe_options() | own

    def summary(self) -> dict[str, list[str]]:
        seen = f"{self.observed} numbers for each agent"
        if self._picture:
            seen = f"a picture of {self._picture.shape} for each agent"
        if self.state_size:
            seen += f", and a state of {self.state_size}"
            seen += ", standardised by running moments" * self.settings.normalize_observations
        kind = "choices" if self.actions.sizes else "continuous controls"
        return super().summary() | {
            "Observation": [seen],
            "Actions": [f"{self.agents} agents, with up to {self.choices} {kind} each"],
        }

    def require_choices(self, trainer: str) -> None:
        if not self.actions.sizes:
            raise InputError(
                f"--trainer={trainer} needs Discrete actions. For a Box, use --trainer=mappo."
            )

    def by_agent(self, joined: tf.Tensor) -> tf.Tensor:
        """Reshapes `[..., n * A]` to `[..., n, A]`."""
        return tf.reshape(joined, [-1, *joined.shape[1:-1], self.agents, self.choices])

    def in_play(self, observation: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Returns `[..., n]` flags. An agent that is not in play sees zeros and has no choice."""
        sees = tf.reduce_any(tf.not_equal(observation["observations"], 0), axis=-1)
        return sees | tf.reduce_any(self.by_agent(observation[MASK])[..., 1:], axis=-1)

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        return self._agents(heads, units=settings.agent_units, recurrent=settings.agent_memory)

    def own_network(self, factory: PolicyFactory, heads: Heads) -> keras.Model:
        """Returns a network in which all agents share the user's model of a single agent."""
        choices = self.choices * bool(self.actions.sizes)
        leaves = own_leaves(self.agents, self.observed, choices, self._picture_leaf())
        if self._picture:
            space: Any = spaces.Dict(agent=floats(*leaves["agent"]["shape"]), picture=self._picture)
        else:
            space = floats(*leaves["observation"]["shape"])
        head = next(iter(heads))
        return self._agents(
            heads, model=user_model(factory, space, {head: self.choices}), head=head
        )

    def dynamics(self) -> str:
        return f"--env={self.settings.env} --env_kwargs={self.settings.env_kwargs}"

    def _picture_leaf(self) -> Mapping[str, Any] | None:
        return Observations(self._picture).describe()["observation"] if self._picture else None

    def _agents(self, heads: Heads, **network: Any) -> Agents:
        settings = self.settings
        normalize = settings.normalize_observations
        critic = None
        if VALUE in heads:
            central = not settings.independent_critics
            with keras.name_scope("network"):
                critic = AgentValues(
                    settings.value_units, central, self.state_size, normalize, name="critic"
                )
        return Agents(
            *(self.agents, self.observed, self.choices),
            normalize=normalize,
            log_std=None if self.actions.sizes else settings.initial_log_std,
            picture=self._picture_leaf(),
            critic=critic,
            name="network",
            **network,
        )
