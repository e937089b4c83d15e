"""A team of agents as a world. Its policy never sees the state, so evaluation is decentralised."""

from collections.abc import Callable
from typing import Any

from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.trainers.off_policy import DOPSettings
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.team import Agents, DecomposedCritic
from tfagents_lab.worlds.host import HostWorld, named_recipes


class TeamWorld(HostWorld):
    """Its environments are those of `envs.host.teams.Team`."""

    def __init__(self, settings: DOPSettings, env: Callable[..., Any] | None = None) -> None:
        self._settings = settings
        super().__init__(settings, named_recipes(settings, env, team=True))

    def make_critic(self) -> DecomposedCritic:
        settings, (state_size,) = self._settings, self.tasks.observations.leaves["state"].shape
        critic = DecomposedCritic(
            *self._sizes(),
            state_size,
            settings.critic_units,
            settings.normalize_observations,
            name="critic",
        )
        critic.build({name: tuple(each.shape) for name, each in self.example_inputs.items()})
        return critic

    def _make_policy(self) -> Policy:
        settings = self._settings
        network = Agents(
            *self._sizes(), settings.agent_units, settings.normalize_observations, name="network"
        )
        return Policy(network, Categorical(self.tasks.actions.sizes))

    def _sizes(self) -> tuple[int, int, int]:
        agents, observed = self.tasks.observations.leaves["observations"].shape
        return agents, observed, self.tasks.actions.sizes[0]
