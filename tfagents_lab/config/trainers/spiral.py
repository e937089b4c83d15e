"""Settings of SPIRAL."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.data.images import DrawingSettings
from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers.adversarial import AdversarialSettings
from tfagents_lab.errors import InputError

TOY = "toy"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpiralSettings(AdversarialSettings, DrawingSettings):
    """SPIRAL"""

    trainer: str = "spiral"
    env: str = setting(
        "mypaint",
        "A canvas for --data, or 3 x 3 pixels with patterns of their own.",
        choices=("mypaint", TOY),
    )
    grid_size: int = setting(16, "Places along a side that the pen can go to.", low=2, high=128)
    brush: Path | None = setting(
        None, "A MyPaint .myb file. If empty, a round marker.", at_evaluation=True
    )
    brush_radius: float | None = setting(
        None, "In pixels, in place of the brush's own.", low=0.2, high=100, at_evaluation=True
    )
    strokes: int = setting(16, "Moves of the pen in a painting, up or down.", low=1, high=1000)
    reward: str = setting(
        "l2", "The squared error, or a discriminator's score.", choices=("l2", "dcgan", "wgangp")
    )
    reward_each_stroke: bool = setting(
        True, "Reward each stroke by its change to the score, not just the end."
    )
    reward_scale: float = setting(1.0, "Multiplies that score.", low=0)
    staying_penalty: float = setting(0.0, "For a move to where the pen already is.", low=0)
    empty_penalty: float = setting(0.1, "For a painting in which the pen was never down.", low=0)
    policy: str = setting(
        "",
        "module:function, from the observation space and the heads to a Keras model, in place of "
        "the built-in painter.",
        parse=parse_function,
        from_python=True,
    )
    width: int = setting(16, "Channels of the policy's first layer.", low=1, high=1024)
    ink_prior: float = setting(1.0, "How much the pen favours cells that still lack ink.", low=0)
    lstm_units: int = setting(64, "Of its memory.", low=1, high=4096)
    discount: float = setting(0.8, "Weight of each later stroke's reward.", low=0, high=1)
    gae_lambda: float = setting(0.7, "GAE's lambda; 1 gives plain returns.", low=0, high=1)
    value_weight: float = setting(0.5, "Weight of the critic's mean squared error.", low=0)
    entropy_weight: float = setting(0.1, "Weight of the entropy bonus.", low=0)
    pen_barrier: float = setting(
        0.0,
        "Weight of a loss that keeps the pen from staying up for good, under --entropy_schedule.",
        low=0,
        formerly="0",
    )
    entropy_schedule: Schedule = setting(
        Schedule("linear", final=0.1), "As --learning_rate_schedule."
    )
    evaluation_temperature: float | None = setting(
        None,
        "0 takes the likeliest stroke. If empty, 0 with a target, and else 1.",
        low=0,
        at_evaluation=True,
        may_change=True,
    )

    judge: Path | None = setting(
        None, "A classifier's run, which sorts the paintings of a test.", at_evaluation=True
    )

    batch_size: int = setting(8, "Paintings in one worker's update.", low=1, high=4096)
    validation_episodes: int = setting(
        200, "Paintings in a validation.", low=1, high=100_000, may_change=True
    )
    test_episodes: int = setting(
        1000,
        "Paintings in a test, unless evaluate is given --episodes.",
        low=1,
        high=100_000,
        may_change=True,
    )
    steps: int = 150_000
    learning_rate: float = 1.5e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    clip_norm: float = 1.0
    workers: int = 2
    op_threads: int = 1
    beta1: float = 0.9
    epochs: float | None = unused(None)
    epoch_decay: float = unused(1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy:
            self.refuse(["width", "ink_prior", "lstm_units"], "a --policy of your own")
        if self.reward == "l2":
            unused_here = ["discriminator_learning_rate", "gradient_penalty", "l2_penalty"]
            unused_here += ["discriminator_width", "dense_units", "r1_penalty"]
            self.refuse(unused_here, "--reward=l2, which has no discriminator")
        elif self.reward != "wgangp":
            self.refuse(["gradient_penalty"], f"--reward={self.reward}")
        if not self.conditional:
            self.refuse(["ink_prior"], "--noconditional, which has no target")
        if not (self.entropy_weight or self.pen_barrier):
            self.refuse(["entropy_schedule"], "--entropy_weight=0")
        if self.env == TOY:
            of_data = ["data", "validation_data", "test_data", "label", "light_on_dark"]
            of_data += ["binarize", "validation_share", "test_share", "split_seed"]
            of_data += ["skip_bad", "file_column", "label_column", "group_column"]
            self.refuse([*of_data, "image_size", "grid_size", "brush", "brush_radius"], "--env=toy")
        elif self.image_size % self.grid_size:
            raise InputError(
                f"--image_size={self.image_size} is no multiple of --grid_size={self.grid_size}."
            )

    @property
    def needs_data(self) -> bool:
        return self.env != TOY
