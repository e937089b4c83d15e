"""Settings of behaviour cloning and of DAgger."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config import values
from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.run import Footprint
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Settings, setting, unused
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.acting import PolicySettings, ReductionSettings
from tfagents_lab.config.trainers.data import EpochSettings
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION
from tfagents_lab.config.worlds.world import IMITATION
from tfagents_lab.errors import InputError

_EXPERTS = ("expert", "expert_function", "expert_run")


def parse_demonstrations(text: str) -> tuple[str, ...]:
    """Makes each path absolute, so that a resume finds it. Anything else is a Minari id."""
    paths = {name: Path(name).expanduser() for name in values.split_list(text)}
    return tuple(str(path.absolute()) if path.exists() else name for name, path in paths.items())


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExpertSettings(Settings):
    """Expert"""

    expert: str = setting(
        "",
        "module:Class, which is made as Class(env) after each reset, and has act(observation) and "
        'perhaps observe(action). If no expert is named, it is info["expert_action"], or in BabyAI '
        "its bot.",
        parse=parse_function,
        from_python=True,
    )
    expert_function: str = setting(
        "",
        "Or else module:function, from one observation to the expert's action.",
        parse=parse_function,
        from_python=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(named := [f"--{name}" for name in _EXPERTS if getattr(self, name, None)]) > 1:
            raise InputError(f"Give {named[0]} or {named[1]}, not both.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImitationSettings(ReductionSettings, PolicySettings):
    """Imitation"""

    traits: ClassVar = (*PolicySettings.traits, IMITATION)

    demonstrations: tuple[str, ...] = setting(
        (),
        "Minari data sets, by id or folder, and .npz files or folders of them.",
        parse=parse_demonstrations,
        at_evaluation=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.demonstrations and not isinstance(self, GymSettings):
            raise InputError(f"--demonstrations are for Gymnasium's spaces, not --env={self.env}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DaggerSettings(ExpertSettings, ImitationSettings):
    """DAgger"""

    defaults_by_world: ClassVar = defaults.DAGGER

    trainer: str = "dagger"
    env: str = NAVIGATION
    envs_per_worker: int = 64
    expert_run: Path | None = setting(
        None, "Where the world has no expert: the run whose best checkpoint is the expert."
    )
    diffidence: float = setting(
        0.0,
        "The expert acts with probability k / (k + exp(step / k)), which is one half at step "
        "k ln k. This is k; with 0 the expert never acts.",
        low=0,
    )
    ask_above: float = setting(
        0.0,
        "Ask for a label only where the learner expects a larger error than this, and in a "
        "twentieth of other steps. The error is the chance that its likeliest action is wrong, or "
        "for a Box, a distance in halves of the range. With 0 it always asks.",
        low=0,
        below=1,
    )
    aggregate_size: int = setting(
        16_384,
        "Newest labelled steps that a worker keeps and trains on; 0 uses each rollout once.",
        low=0,
        high=2**24,
    )
    updates_per_rollout: int = setting(
        1,
        "Updates after each rollout. Raise it where steps or labels are slow to get.",
        low=1,
        high=4096,
        formerly="1",
    )
    batch_size: int | None = setting(
        None, "Steps in one update. If empty, as many as in a rollout.", low=1, high=2**20
    )
    demonstration_share: float = setting(
        0.25, "The share of each batch that is drawn from --demonstrations.", above=0, below=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_expert:
            self.refuse(_EXPERTS, f"--env={self.env}, with its own expert")
        elif not isinstance(self, GymSettings):
            self.refuse(["expert"], f"--env={self.env}")
        if not self.demonstrations:
            self.refuse(["demonstration_share"], "a run without --demonstrations")
        if not self.aggregate_size:
            self.derive(updates_per_rollout=1, batch_size=None)
            if self.updates_per_rollout > 1 or self.batch_size or self.demonstrations:
                raise InputError(
                    "--aggregate_size=0 learns from each rollout once, so it takes no "
                    "--updates_per_rollout, --batch_size or --demonstrations."
                )

    @property
    def footprint(self) -> Footprint:
        rows = self.batch_size or super().footprint.rows
        flags = "--batch_size" if self.batch_size else super().footprint.flags
        return Footprint(rows, rows * self.updates_per_rollout, flags=flags)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CloningSettings(EpochSettings, ImitationSettings):
    """Behaviour cloning"""

    defaults_by_world: ClassVar = defaults.CLONING

    trainer: str = "bc"
    batch_size: int = setting(256, "Demonstrated steps in one update.", low=1, high=65_536)
    validation_share: float = setting(
        0.1, "The share of the episodes that validation holds out.", low=0, below=1
    )
    test_share: float = setting(
        0.1, "The share that only evaluate sees. With an environment, the default is 0.", low=0
    )
    sequence_steps: int = setting(
        128,
        "A network with memory learns from sequences as long as the longest episode, up to this.",
        low=1,
        high=2**14,
    )

    workers: int = 1
    envs_per_worker: int = 20
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    learning_rate_schedule: Schedule = Schedule.parse("linear")
    clip_norm: float = 1.0
    rollout_steps: int = unused(1)
    episodes: int | None = unused(None)
    checkpoint_every_episodes: int | None = unused(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.demonstrations:
            raise InputError("Give --demonstrations: a Minari data set, or an .npz file.")
        if self.env:
            self.derive(test_share=0)
        if not (self.policy or self.world.lstm_units):
            self.refuse(["sequence_steps"], "a network without memory")

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=50, least=2000, most=50_000)
