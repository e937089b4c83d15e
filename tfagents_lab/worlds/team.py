"""A team of agents as a world. Its policy never sees the state, so evaluation is decentralised."""

from collections.abc import Callable
from typing import Any

import keras

from tfagents_lab.acting.policy import PolicyFactory, user_model
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.gym import parse_keywords
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.networks.team import Agents
from tfagents_lab.worlds.host import HostWorld, named_sources
from tfagents_lab.worlds.world import floats


class TeamWorld(HostWorld):
    """Its environments are those of `envs.host.teams.Team`. `env` is the Python API's function."""

    settings_class = TeamSettings
    settings: TeamSettings

    def __init__(
        self,
        settings: TeamSettings,
        run: RunSettings,
        with_expert: bool = False,
        env: Callable[..., Any] | None = None,
    ) -> None:
        self._given_env = env
        super().__init__(settings, run, with_expert)
        self.goal = settings.stop_at_return
        self.agents, self.observed = self.observations.leaves["observations"].shape
        self.choices = self.actions.sizes[0]  # The actions of one agent.
        (self.state_size,) = self.observations.leaves["state"].shape

    def make_recipes(self) -> list[Recipe]:
        sources = named_sources(self.settings, self._given_env, example="MatrixGame-v0")
        keywords = parse_keywords(self.settings.env_kwargs)
        return [Recipe(task, source, keywords, team=True) for task, source in sources.items()]

    def default_network(self, heads: Heads) -> keras.Model:
        return self._agents(units=self.settings.agent_units)

    def own_network(self, factory: PolicyFactory, heads: Heads) -> keras.Model:
        """The model is that of one agent, and all agents share it."""
        assert VALUE not in heads
        space = floats(self.observed + self.choices + self.agents)
        return self._agents(model=user_model(factory, space, dict.fromkeys(heads, self.choices)))

    def dynamics(self) -> str:
        return f"--env={self.settings.env} --env_kwargs={self.settings.env_kwargs}"

    def _agents(self, **network: Any) -> Agents:
        normalize = self.settings.normalize_observations
        sizes = self.agents, self.observed, self.choices
        return Agents(*sizes, normalize=normalize, name="network", **network)
