"""Settings of every trainer that acts. They are composed with those of the chosen world."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from tfagents_lab.config import values
from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import Footprint, RunSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Flags, OtherFlag, Settings, names, options, setting, unused
from tfagents_lab.config.trainers import clones
from tfagents_lab.config.trainers.defaults import ByWorld
from tfagents_lab.config.worlds import registry
from tfagents_lab.config.worlds.world import DISTRIBUTION, MEMORY, WorldSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActingSettings(WorldSettings, OptimizerSettings, RunSettings):
    """Acting

    An instance also has the flags of the world that its `env` chooses, and no other world's.
    """

    traits: ClassVar[tuple[str, ...]] = ()  # Which of a world's flags it has a use for.
    defaults_by_world: ClassVar[ByWorld] = {}  # In place of its own, and of the world's.
    parts: ClassVar[tuple[type["ActingSettings"], type[WorldSettings]]]  # Of a composed class.

    policy: str = setting(
        "",
        "module:function, from the observation space and the heads to a Keras model, in place of "
        "the world's own network.",
        parse=parse_function,
        from_python=True,
    )
    episodes: int | None = setting(
        None,
        "A budget in episodes. Of it and --steps, the later counts.",
        instead_of="steps",
        low=1,
        may_change=True,
    )
    checkpoint_every_episodes: int | None = setting(
        None,
        "Episodes between saves, in place of the default of --checkpoint_every.",
        low=1,
        may_change=True,
    )
    validate_sampling: bool = setting(
        True,
        "With discrete actions and no --evaluation_temperature, validate both greedy and sampled "
        "actions. A checkpoint is then scored, loaded and exported with the better of the two.",
        formerly="false",
    )
    rollout_steps: int = setting(
        5, "Steps that each environment takes between updates.", low=1, high=2**16
    )

    @classmethod
    def world_settings(cls, flags: Flags) -> type[WorldSettings]:
        """Returns the settings class of the world that these flags choose."""
        return registry.settings_class(str(flags.get("env", cls.env)))

    @classmethod
    def composed(cls, flags: Flags) -> type[Self]:
        trainer = cls.parts[0] if "parts" in vars(cls) else cls
        return _compose(trainer, trainer.world_settings(flags))

    @classmethod
    def other_flags(cls) -> Mapping[str, OtherFlag]:
        return _other_flags(cls)

    def __post_init__(self) -> None:
        if self.init_from and "init_from" not in self._saved:
            self.derive(**clones.network_flags(Path(self.init_from).expanduser()))
        super().__post_init__()
        if self.policy:
            self.refuse(self.network_flags, "a --policy of your own")
        elif self.needs_memory and MEMORY not in self.traits:
            raise InputError(
                f"The network of --env={self.env} needs memory. Use --trainer=a3c, ppo, impala or "
                "dagger, or give a --policy."
            )
        if self.validate_every == 0 and "stop_at_return" not in self._typed:
            self.refuse(["stop_at_return"], "--validate_every=0")  # It drops a flag file's.
        if getattr(self, "stop_at_return", None) is not None and self.validate_every == 0:
            raise InputError(
                "--stop_at_return needs validation, which --validate_every=0 turns off."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find a composed class by its name."""
        return _blank, self.parts, vars(self)

    @property
    def world(self) -> Any:
        """The settings of the world alone."""
        return self.part(self.parts[1])

    @property
    def footprint(self) -> Footprint:
        return Footprint(
            rows=self.envs_per_worker * self.rollout_steps,
            flags="--envs_per_worker or --rollout_steps",
        )

    @property
    def may_suit_cpu(self) -> bool:
        return registry.name_of(self.env) == registry.GYMNASIUM

    @property
    def rows_in_shard(self) -> int:
        """The fewest rows that go through the network at once in an update."""
        return self.footprint.rows

    @property
    def suits_onednn(self) -> bool:
        rows = min(self.envs_per_worker, self.rows_in_shard)
        return self.has_large_convolutions and rows > 1 and not self.policy

    @property
    def episode_budget(self) -> int | None:
        return self.episodes

    @property
    def episodes_between_saves(self) -> int | None:
        return self.checkpoint_every_episodes


@functools.cache
def _compose(trainer: type[ActingSettings], world: type[WorldSettings]) -> Any:
    """Returns a class with the flags of both. The trainer's defaults take precedence."""
    own = {option.name: option for option in (*options(world), *options(trainer))}
    fields: dict[str, Any] = {}
    for chosen, defaults in trainer.defaults_by_world.items():
        if issubclass(world, chosen):
            fields |= {name: own[name].read(values.to_text(x)) for name, x in defaults.items()}
    for name, option in own.items():
        if option.spec.needs not in ("", *trainer.traits):
            fields[name] = unused(option.default)
    declared = [(name, own[name].kind, default) for name, default in fields.items()]
    bases = (trainer,) if issubclass(trainer, world) else (trainer, world)
    whole: Any = dataclasses.make_dataclass(
        trainer.__name__, declared, bases=bases, frozen=True, kw_only=True
    )
    whole.parts = (trainer, world)
    whole.__module__ = trainer.__module__
    return whole


@functools.cache
def _other_flags(whole: type[ActingSettings]) -> dict[str, OtherFlag]:
    """Returns the flags of the other worlds, and those of this one that the trainer cannot use."""
    world = whole.parts[1]
    found: dict[str, OtherFlag] = {}
    defaults: dict[str, set[str]] = defaultdict(set)
    for each in (*(settings for settings, _ in registry.BUILT_IN.values()), world):
        choice = "trainer" if each is world else "env"
        for option in (option for option in options(each) if option.name not in names(whole)):
            if each is world:  # Another world's default would be a request here, and go unmet.
                defaults[option.name].clear()
            defaults[option.name].add(values.to_text(option.default))
            found[option.name] = OtherFlag(option, defaults[option.name], choice)
    return found


def _blank(trainer: type[ActingSettings], world: type[WorldSettings]) -> ActingSettings:
    return object.__new__(_compose(trainer, world))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicySettings(ActingSettings):
    """Policy"""

    traits: ClassVar[tuple[str, ...]] = (DISTRIBUTION, MEMORY)

    entropy_weight: float = setting(0.0, "Weight of the entropy bonus.", low=0)
    entropy_schedule: Schedule = setting(Schedule(), "As --learning_rate_schedule.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.entropy_weight:
            self.refuse(["entropy_schedule"], "--entropy_weight=0")

    def entropy_weight_at(self, step: int, final_step: float | None = None) -> float:
        return self.entropy_weight * self.entropy_schedule(step, final_step or self.steps)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RewardSettings(Settings):
    """Rewards"""

    discount: float = setting(0.99, "Weight of each later step's reward.", low=0, high=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1].")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReductionSettings(Settings):
    """Policy"""

    loss_reduction: str = setting(
        "mean", "How the losses of a batch are joined.", choices=("mean", "sum")
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class OverlapSettings(Settings):
    """Acting"""

    overlap: bool = setting(
        False, "Collect each round while the last one is learnt, with weights one round older."
    )

    @property
    def overlaps(self) -> bool:
        return self.overlap


@dataclasses.dataclass(frozen=True, kw_only=True)
class XLASettings(WorldSettings):
    """Run"""

    xla: bool = setting(
        False,
        "Compile with XLA: seconds at start-up, and then often faster for small networks.",
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.suits_xla:
            self.refuse(["xla"], f"--env={self.env}")
