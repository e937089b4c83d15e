"""How to make a task's environment, in this process or in another."""

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import gymnasium
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.envs.host import advice, atari, conformance, masks, minigrid, statistics
from tfagents_lab.envs.host.teams import Team
from tfagents_lab.envs.spaces import LATEST, Observations
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError

_EXTRAS = dict.fromkeys(("pettingzoo", "mpe2", "lbforaging"), "teams")  # By their modules.
_EXTRAS |= {"gymnasium_robotics": "robotics", "mujoco": "mujoco", "minigrid": "minigrid"}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A task's environment, with the wrappers that the flags ask for."""

    task: str
    source: EnvSpec | Callable[..., Any]
    keywords: Mapping[str, Any]
    action_mask: bool = False
    frame_stack: int | None = None
    frame_size: int = 84
    fire_on_reset: bool = False
    end_on_life_loss: bool = False
    team: bool = False
    team_pictures: bool = False  # Whether a team's are kept, and not flattened.
    version: int = LATEST
    keep_wrapper_statistics: bool = False
    is_tensor: bool = False  # Whether the source has been seen to make a `TensorEnv`.
    vocabulary: Vocabulary | None = None
    expert: advice.Maker | None = None  # Of one that lives beside each environment.

    def __post_init__(self) -> None:
        if (self.fire_on_reset or self.end_on_life_loss) and not self.is_atari:
            flag = "fire_on_reset" if self.fire_on_reset else "end_on_life_loss"
            raise InputError(f"--{flag} is for Atari games, and {self.task} is none. Remove it.")

    @property
    def is_atari(self) -> bool:
        return isinstance(self.source, EnvSpec) and atari.is_atari(self.source)

    @property
    def prefers_native(self) -> bool:
        if not isinstance(self.source, EnvSpec) or not self.is_atari or self.action_mask:
            return False
        limited = self.version > 1 and self.source.max_episode_steps
        return set(self.keywords) <= set(atari.NATIVE_OPTIONS) and not limited

    @property
    def stack(self) -> int:
        """The number of frames in an observation."""
        pictures = self.is_atari and not atari.shows_ram(self.keywords, self.version)
        return self.frame_stack or (4 if pictures else 1)

    def observations(self, space: gymnasium.Space) -> Observations:
        return Observations(space, self.version, self.vocabulary)

    def make(self, render_mode: str | None = None) -> gymnasium.Env:
        return self.wrapped(self.make_bare(render_mode), render_mode)

    def make_bare(self, render_mode: str | None = None) -> Any:
        """Returns what the source makes, before any wrapper of the flags'."""
        keywords = dict(self.keywords)
        if render_mode and not self.is_tensor:
            keywords["render_mode"] = render_mode
        with self._explaining():
            if not isinstance(self.source, EnvSpec):
                return self.source(**keywords)
            if self.is_atari:
                return atari.make(self.source, keywords, self._preprocessing)
            # Gymnasium's checker objects to a reward for each agent, and ends in tracebacks.
            return gymnasium.make(self.source, **{"disable_env_checker": True} | keywords)

    def wrapped(self, env: Any, render_mode: str | None = None) -> gymnasium.Env:
        """Returns the Gymnasium environment that a run steps, for what `make_bare` returned."""
        if self.team:
            return Team(self.task, env, self.version, self.team_pictures)
        if isinstance(env, TensorEnv):
            env = env.as_gymnasium(render_mode)
        conformance.check_env(self.task, env)
        if not self.keep_wrapper_statistics:
            statistics.turn_off(self.task, env)
        if self.stack > 1 and not self.is_atari:
            env = masks.stacked(env, self.stack)
        if self.version > 2 and minigrid.is_minigrid(env):
            env = minigrid.Declared(env)
        if self.action_mask:
            env = masks.ObserveActionMask(env)
        return advice.Advised(env, self.expert) if self.expert else env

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
        return atari.Preprocessing(
            self.stack, self.frame_size, self.fire_on_reset, self.end_on_life_loss, self.version
        )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Reports bad arguments and missing packages as bad input.

        Other errors keep their traceback.
        """
        try:
            yield
        except InputError:
            raise
        except gymnasium.error.Error as error:
            if isinstance(error, gymnasium.error.DependencyNotInstalled) and "MuJoCo" in str(error):
                raise InputError(f"{self.task} needs MuJoCo{_install_line('mujoco')}") from error
            raise InputError(f"{self.task} cannot be made: {error}") from error
        except (TypeError, ValueError, KeyError, AssertionError) as error:
            if "Gym is incompatible with Gymnasium" in str(error):
                raise conformance.old_interface(self.task, "it is a gym.Env") from error
            if not self.keywords and "render_mode" not in str(error):
                raise
            cause = str(error).partition(" was raised from")[0]
            raise InputError(
                f"{self.task} cannot be made with {dict(self.keywords)}: "
                f"{type(error).__name__}: {cause}"
            ) from error


def find(name: str, flag: str = "env") -> EnvSpec | Callable[..., Any]:
    """Returns the spec of `Id`, or of `module:Id` after the import, or `module:make_env`."""
    module, _, env_id = name.rpartition(":")
    if module:
        try:
            function = getattr(importlib.import_module(module), env_id, None)
        except (ImportError, TypeError) as error:
            hint = _install_line(_EXTRAS.get(getattr(error, "name", None) or "", ""))
            raise InputError(
                f"--{flag}={name}: {module} cannot be imported: {error}{hint}"
            ) from error
        if callable(function) and env_id not in gymnasium.registry:
            return _vetted(f"--{flag}={name}", function)
    if env_id not in gymnasium.registry:
        atari.register(env_id)
    try:
        return gymnasium.spec(_with_version(env_id))
    except gymnasium.error.Error as error:
        if env_id in _old_registry():
            raise conformance.old_interface(env_id, "it is registered with gym") from error
        raise InputError(
            f"--{flag}={name}: {error} For one of your own or of another package, write module:Id, "
            "module:make_env or, for PettingZoo, module:parallel_env."
        ) from error


def _install_line(extra: str) -> str:
    return f'. Run `pip install ".[{extra}]"` in the checkout.' if extra else ""


def _with_version(env_id: str) -> str:
    """Adds the latest version to an id that has none, as `gymnasium.make` does."""
    namespace, name, version = registration.parse_env_id(env_id)
    if version is None and env_id not in gymnasium.registry:
        version = registration.find_highest_version(namespace, name)
    return registration.get_env_id(namespace, name, version)


def _old_registry() -> Collection[str]:
    """Returns the ids that a user's module has registered with the old `gym` package."""
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    return getattr(registry, "env_specs", registry)


def _vetted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses a function that makes no environments, as flags could call it with any arguments."""
    is_class = isinstance(function, type) and hasattr(function, "step")
    if not is_class and not name.endswith((":env", "_env")):
        raise InputError(
            f"{name}: expected a class of environments, or a function whose name ends in "
            "_env, such as make_env."
        )
    return function
