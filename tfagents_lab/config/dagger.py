"""Settings of DAgger."""

import dataclasses

from tfagents_lab.config.navigation import NavigationSettings
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class DaggerSettings(NavigationSettings, OptimizerSettings, RunSettings):
    """DAgger"""

    trainer: str = "dagger"
    env: str = setting("navigation", "The world to learn in.", choices=("navigation",))
    envs_per_worker: int = setting(
        64, "Environments in a worker's batch; at least one per scene is used.", low=1, high=2**16
    )
    rollout_steps: int = setting(
        5, "Steps that each environment takes between updates.", low=1, high=2**16
    )
    diffidence: float = setting(
        0.0,
        "The expert acts with probability k / (k + exp(step / k)), which is one half at step "
        "k ln k. This is k; with 0 the expert never acts.",
        low=0,
    )
    aggregate_size: int = setting(
        16_384,
        "Newest labelled steps that a worker keeps and trains on; 0 uses each rollout once.",
        low=0,
        high=2**24,
    )
    encourage_symmetry: bool = setting(
        False, "Swap view and target in half of the training pairs, and ask the expert anew."
    )
    loss_reduction: str = setting(
        "mean", "How the losses of a batch are joined.", choices=("mean", "sum")
    )
    entropy_weight: float = setting(0.0, "Weight of the entropy bonus.", low=0)
    entropy_schedule: Schedule = setting(Schedule(), "As --learning_rate_schedule.")
    distance_weight: float = setting(
        1.0, "Weight of the metric network's error in the expert's distance to the target.", low=0
    )
    move_weight: float = setting(
        0.1, "Weight of the metric network's error in predicting its own moves.", low=0
    )
