"""The world of a policy that is cloned with no environment: its spaces, and nothing to step."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from tfagents_lab.acting.policy import Policy
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError
from tfagents_lab.worlds.gym import GymWorld

_NO_ENVIRONMENT = "This run was trained with no environment. Name one with --validation_env."


class _Spaces(gymnasium.Env):
    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space = observation_space
        self.action_space = action_space

    def reset(self, **options: Any) -> Any:
        raise InputError(_NO_ENVIRONMENT)


class DemonstratedWorld(GymWorld):
    """`spaces` are those of the observations and of the actions."""

    def __init__(
        self, *arguments: Any, spaces: tuple[gymnasium.Space, gymnasium.Space], **given: Any
    ) -> None:
        self._spaces = spaces
        super().__init__(*arguments, **given)
        idle = set(self.settings.env_flags) - {"validation_env", "validation_env_kwargs"}
        self.settings.refuse(idle - {"preprocessing_version"}, "a run without --env")

    def environments(self) -> Mapping[str, Any]:
        return {"demonstrations": lambda **_: _Spaces(*self._spaces)}

    def require_alike(self, scored: Tasks) -> None:
        try:
            super().require_alike(scored)
        except InputError as error:
            raise InputError(f"{error} To score it there, clone again with --env.") from None

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        if not self.settings.validation_env:
            raise InputError(_NO_ENVIRONMENT)
        return self.make_validation_recipes()[0].make(render_mode)

    def show(self, policy: Policy, episodes: int) -> None:
        self.make_env(None).close()
        super().show(policy, episodes)
