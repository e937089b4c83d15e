"""Settings that the trainers on data sets share."""

import dataclasses
import math

from tfagents_lab.config.data.files import SplitSettings
from tfagents_lab.config.data.images import UnlabelledSettings
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import Footprint, RunSettings
from tfagents_lab.config.settings import setting, unused

SHARDS_HELP = (
    "Parts of a batch that go through the network side by side, each on a core of its own. Batch "
    "norm sees each part apart."
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EpochSettings(SplitSettings):
    """Splits and batches"""

    epochs: float | None = setting(
        None,
        "The budget in passes over the training data. Of it and --steps, the later counts.",
        above=0,
        high=1e9,
        instead_of="steps",
        may_change=True,
    )
    steps: int | None = setting(
        None,
        "The budget in examples, resumed ones included. If it and --epochs are empty, the budget "
        "follows from the data's size.",
        low=1,
        may_change=True,
    )

    @property
    def footprint(self) -> Footprint:
        return Footprint(rows=self.batch_size, flags="--batch_size")

    @property
    def epoch_budget(self) -> float | None:
        return self.epochs

    def default_steps(self, examples: int) -> int:
        """Returns the budget for so many training examples, if no flag gives one."""
        return self.steps_for(examples, epochs=30, least=300, most=30_000)

    def steps_for(self, examples: int, epochs: float, least: int, most: int) -> int:
        """Returns the steps of so many epochs, but of `least` to `most` updates."""
        updates = math.ceil(epochs * examples / self.batch_size)
        return self.batch_size * min(max(updates, least), most)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BatchSettings(EpochSettings, OptimizerSettings, RunSettings):
    """Splits and batches"""

    batch_shards: int = setting(1, SHARDS_HELP, low=1, high=256, formerly="1")
    epoch_decay: float = setting(
        1.0, "Each epoch multiplies the learning rate by this.", above=0, high=1
    )

    workers: int = 1
    op_threads: int = 0
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    validation_episodes: int = unused(10)
    test_episodes: int = unused(100)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherSettings(UnlabelledSettings, BatchSettings):
    """Mean teacher"""

    mean_teacher: bool = setting(
        False, "Keep a moving average of the network, which teaches it and predicts in its place."
    )
    teacher_decay: float = setting(0.99, "What an update keeps of the average.", low=0, below=1)
    consistency: str = setting(
        "squared",
        "The loss between the student's and the teacher's probabilities.",
        choices=("squared", "cross_entropy"),
        formerly="squared",
    )
    consistency_weight: float = setting(1.0, "Of that loss; 0 keeps only the average.", low=0)
    teacher_temperature: float = setting(
        1.0, "Below 1, it sharpens the probabilities that the teacher teaches.", low=0.01
    )
    consistency_ramp: float = setting(
        0.3, "The share of the budget over which that weight grows.", low=0, high=1
    )
    align_classes: bool = setting(
        False,
        "Shift the teacher's logits, so that it teaches each class as often as the labels do.",
        formerly="false",
    )
    cutmix: bool = setting(
        True,
        "The student sees half of each unlabelled patch pasted over another.",
        formerly="false",
    )
    unlabelled_batch_size: int | None = setting(
        None,
        "Examples in one update's consistency loss. If empty, --batch_size.",
        low=1,
        high=65_536,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        teaching = ["consistency", "teacher_temperature", "consistency_ramp", "teacher_noise"]
        teaching += ["unlabelled_data", "unlabelled_batch_size", "align_classes", "cutmix"]
        if not self.mean_teacher:
            idle = [*teaching, "teacher_decay", "consistency_weight"]
            self.refuse(idle, "a run without --mean_teacher")
        elif not self.consistency_weight:
            self.refuse(teaching, "--consistency_weight=0")
