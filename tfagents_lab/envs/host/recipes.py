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
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True)
class Recipe:
    task: str
    source: EnvSpec | Callable[..., gymnasium.Env]
    keywords: Mapping[str, Any]
    action_mask: bool = False

    @property
    def is_atari(self) -> bool:
        return isinstance(self.source, EnvSpec) and atari.is_atari(self.source)

    @property
    def prefers_native(self) -> bool:
        known = set(self.keywords) <= set(atari.NATIVE_OPTIONS)
        return self.is_atari and known and not self.action_mask

    def make(self, render_mode: str | None = None) -> gymnasium.Env:
        keywords = {**self.keywords, **({"render_mode": render_mode} if render_mode else {})}
        with self._explaining():
            if not isinstance(self.source, EnvSpec):
                env = self.source(**keywords)
            elif self.is_atari:
                env = atari.make(self.source, keywords)
            else:
                env = gymnasium.make(self.source, **keywords)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"The factory of {self.task} returned {env!r}, not a gymnasium.Env.")
        return ObserveActionMask(env) if self.action_mask else env

    def make_native(self, count: int) -> gymnasium.vector.VectorEnv:
        spec = self.source
        if not isinstance(spec, EnvSpec) or not (spec.vector_entry_point or self.is_atari):
            raise InputError(f"{self.task} has no native vector version. Drop --vectorization.")
        if self.action_mask:
            raise InputError("--action_mask needs --vectorization=inline or subprocess.")
        with self._explaining():
            if self.is_atari:
                return atari.make_native(spec, self.keywords, count)
            return gymnasium.make_vec(spec, count, "vector_entry_point", **self.keywords)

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


def find(name: str) -> EnvSpec:
    """The registered environment `Id`, or `module:Id` after importing the module."""
    module, _, env_id = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise InputError(f"--env={name}: {module} cannot be imported: {error}") from error
    if env_id not in gymnasium.registry:
        atari.register(env_id)
    try:
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        raise InputError(
            f"--env={name}: {error} For an environment of your own, write module:Id."
        ) from error
