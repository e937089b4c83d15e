"""How to make a task's environment, in this process or in another."""

import contextlib
import dataclasses
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.envs.host import atari
from tfagents_lab.envs.host.masks import ObserveActionMask
from tfagents_lab.envs.host.teams import Team
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True)
class Recipe:
    task: str
    source: EnvSpec | Callable[..., gymnasium.Env]
    keywords: Mapping[str, Any]
    action_mask: bool = False
    frame_stack: int | None = None
    fire_on_reset: bool = False
    end_on_life_loss: bool = False
    team: bool = False

    def __post_init__(self) -> None:
        if (self.fire_on_reset or self.end_on_life_loss) and not self.is_atari:
            flag = "fire_on_reset" if self.fire_on_reset else "end_on_life_loss"
            raise InputError(f"--{flag} is for Atari games, and {self.task} is none. Remove it.")

    @property
    def is_atari(self) -> bool:
        return isinstance(self.source, EnvSpec) and atari.is_atari(self.source)

    @property
    def prefers_native(self) -> bool:
        known = set(self.keywords) <= set(atari.NATIVE_OPTIONS)
        return self.is_atari and known and not self.action_mask

    @property
    def stack(self) -> int:
        """Frames in an observation."""
        return self.frame_stack or (4 if self.is_atari else 1)

    def make(self, render_mode: str | None = None) -> gymnasium.Env:
        keywords = {**self.keywords, **({"render_mode": render_mode} if render_mode else {})}
        with self._explaining():
            if not isinstance(self.source, EnvSpec):
                env = self.source(**keywords)
            elif self.is_atari:
                env = atari.make(self.source, keywords, self._preprocessing)
            else:  # Gymnasium's checker objects to a reward for each agent.
                unchecked = {"disable_env_checker": True} if self.team else {}
                env = gymnasium.make(self.source, **unchecked | keywords)
        if self.team:
            return Team(self.task, env)
        if not isinstance(env, gymnasium.Env):
            hint = " For a team of agents, use --trainer=dop." * hasattr(env, "possible_agents")
            raise InputError(
                f"The factory of {self.task} returned {env!r}, not a gymnasium.Env.{hint}"
            )
        if self.stack > 1 and not self.is_atari:
            env = gymnasium.wrappers.FrameStackObservation(env, self.stack)
        return ObserveActionMask(env) if self.action_mask else env

    def make_native(self, count: int) -> gymnasium.vector.VectorEnv:
        spec = self.source
        if not isinstance(spec, EnvSpec) or not (spec.vector_entry_point or self.is_atari):
            raise InputError(f"{self.task} has no native vector version. Drop --vectorization.")
        if self.action_mask or (self.stack > 1 and not self.is_atari):
            flag = "action_mask" if self.action_mask else "frame_stack"
            raise InputError(f"--{flag} needs --vectorization=inline or subprocess.")
        with self._explaining():
            if self.is_atari:
                return atari.make_native(spec, self.keywords, self._preprocessing, count)
            return gymnasium.make_vec(spec, count, "vector_entry_point", **self.keywords)

    @property
    def _preprocessing(self) -> atari.Preprocessing:
        return atari.Preprocessing(self.stack, self.fire_on_reset, self.end_on_life_loss)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Bad arguments and missing packages are bad input. Other errors keep their traceback."""
        try:
            yield
        except gymnasium.error.Error as error:
            raise InputError(f"{self.task} cannot be made: {error}") from error
        except (TypeError, ValueError, KeyError, AssertionError) as error:
            if not self.keywords and "render_mode" not in str(error):
                raise
            cause = str(error).partition(" was raised from")[0]
            raise InputError(
                f"{self.task} cannot be made with {dict(self.keywords)}: "
                f"{type(error).__name__}: {cause}"
            ) from error


def find(name: str) -> EnvSpec | Callable[..., Any]:
    """The registered environment `Id`, `module:Id` after the import, or `module:make_env`."""
    module, _, env_id = name.rpartition(":")
    if module:
        try:
            function = getattr(importlib.import_module(module), env_id, None)
        except (ImportError, TypeError) as error:
            in_extra = getattr(error, "name", "") in ("pettingzoo", "mpe2", "lbforaging")
            hint = '. Run `pip install ".[teams]"` in the checkout.' * in_extra
            raise InputError(f"--env={name}: {module} cannot be imported: {error}{hint}") from error
        if callable(function) and env_id not in gymnasium.registry:
            return _vetted(name, function)
    if env_id not in gymnasium.registry:
        atari.register(env_id)
    try:
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        raise InputError(
            f"--env={name}: {error} For one of your own or of another package, write module:Id, "
            "module:make_env or, for PettingZoo, module:parallel_env."
        ) from error


def _vetted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`--env_kwargs` are its arguments, so a run's flags must not get to name just any function."""
    is_class = isinstance(function, type) and hasattr(function, "step")
    if not is_class and not name.endswith((":env", "_env")):
        raise InputError(
            f"--env={name}: expected a class of environments, or a function whose name ends in "
            "_env, such as make_env."
        )
    return function
