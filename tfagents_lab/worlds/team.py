"""A team of agents as a world. Its policy never sees the state, so evaluation is decentralised."""

from typing import Any

import keras

from tfagents_lab.acting.policy import PolicyFactory, user_model
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.networks.team import Agents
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
        self.agents, self.observed = self.observations.leaves["observations"].shape
        self.choices = self.actions.sizes[0]  # The actions of one agent.
        (self.state_size,) = self.observations.leaves["state"].shape

    def recipe_options(self) -> dict[str, Any]:
        return super().recipe_options() | {"team": True}

    def summary(self) -> dict[str, list[str]]:
        standardized = ", standardised by running moments" * self.settings.normalize_observations
        seen = f"{self.observed} numbers for each agent, and a state of {self.state_size}"
        return super().summary() | {
            "Observation": [seen + standardized],
            "Actions": [f"{self.agents} agents, with up to {self.choices} choices each"],
        }

    def default_network(self, heads: Heads) -> keras.Model:
        return self._agents(units=self.settings.agent_units)

    def own_network(self, factory: PolicyFactory, heads: Heads) -> keras.Model:
        """Returns a network in which all agents share the user's model of a single agent."""
        assert VALUE not in heads
        space = floats(self.observed + self.choices + self.agents)
        return self._agents(model=user_model(factory, space, dict.fromkeys(heads, self.choices)))

    def dynamics(self) -> str:
        return f"--env={self.settings.env} --env_kwargs={self.settings.env_kwargs}"

    def _agents(self, **network: Any) -> Agents:
        normalize = self.settings.normalize_observations
        sizes = self.agents, self.observed, self.choices
        return Agents(*sizes, normalize=normalize, name="network", **network)
