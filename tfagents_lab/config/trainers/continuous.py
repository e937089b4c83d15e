"""Settings of SAC and TD3, which learn continuous actions from replay."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.off_policy import TemporalDifferenceSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class ContinuousSettings(TemporalDifferenceSettings):
    """SAC and TD3"""

    defaults_by_world: ClassVar = defaults.CONTINUOUS

    steps: int = 100_000
    workers: int = 1
    envs_per_worker: int = 4
    rollout_steps: int = 8
    learning_rate: float = 1e-3
    clip_norm: float = 0.0
    replay_size: int = 1_000_000
    learn_every: float = 1.0
    batch_size: int = 256
    target_every: int = 1
    target_rate: float = 0.005
    validate_sampling: bool = unused(False)
    batch_shards: int = unused(1)
    critic: str = setting(
        "",
        "module:function, from the spaces of observations and actions to a Keras model of their "
        "value. It is called once for each of the two critics.",
        parse=parse_function,
        from_python=True,
    )
    critic_hidden: tuple[int, ...] = setting(
        (256, 256),
        "Units in each critic's ReLU layers. Unless it is given, it follows --hidden.",
        low=1,
        high=2**14,
    )
    actor_every: int = setting(1, "The critics' updates for each of the actor's.", low=1, high=1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy or self.critic or getattr(self, "encoder", ""):
            self.derive(xla=False)  # It cannot compile every layer.
        if self.critic:
            self.refuse(["critic_hidden"], "a --critic of your own")
        elif hidden := getattr(self, "hidden", ()):
            self.derive(critic_hidden=hidden)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SACSettings(ContinuousSettings):
    """SAC"""

    trainer: str = "sac"
    entropy_weight: float = setting(1.0, "Alpha, the entropy's weight, as it starts.", above=0)
    learn_entropy_weight: bool = setting(True, "Move that weight to meet --target_entropy.")
    target_entropy: float | None = setting(
        None, "Of actions from -1 to 1. If empty, minus the number of their dimensions."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.learn_entropy_weight:
            self.refuse(["target_entropy"], "--nolearn_entropy_weight")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TD3Settings(ContinuousSettings):
    """TD3"""

    trainer: str = "td3"
    actor_every: int = 2
    target_every: int = 2
    action_noise: float = setting(
        0.1, "Deviation of the noise on the workers' actions, which run from -1 to 1.", low=0
    )
    target_noise: float = setting(0.2, "Deviation of that on the target actor's actions.", low=0)
    target_noise_clip: float = setting(0.5, "The largest size of the latter.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.derive(target_every=self.actor_every)
