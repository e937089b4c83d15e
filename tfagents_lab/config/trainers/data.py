"""Settings that the trainers on data sets share."""

import dataclasses
import math
from pathlib import Path

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import Footprint, RunSettings
from tfagents_lab.config.settings import Settings, setting, unused
from tfagents_lab.errors import InputError

CHANNELS_HELP = "1 reads images as grey, and 3 in colour. If empty, 3 if any image has colour."
JITTER_HELP = "Vary brightness and contrast by up to this share."
CACHE_HELP = "The most that is kept of decoded images."


def parse_channels(text: str) -> int | None:
    if text not in ("", "1", "3"):
        raise ValueError("expected 1, for grey, or 3, for colour")
    return int(text) if text else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class BatchSettings(OptimizerSettings, RunSettings):
    """Splits and batches"""

    validation_share: float = setting(
        0.1, "The share of --data to hold out, if no validation data is given.", low=0, below=1
    )
    test_share: float = setting(
        0.1, "The share of --data to hold out, if no test data is given.", low=0, below=1
    )
    split_seed: int = setting(0, "Chooses what is held out, whatever --seed is.", low=0)
    epochs: float | None = setting(
        None,
        "The budget in passes over the training data. Of it and --steps, the later counts.",
        above=0,
        high=1e9,
        instead_of="steps",
        may_change=True,
    )
    steps: int | None = setting(  # type: ignore[assignment]
        None,
        "The budget in examples, resumed ones included. If it and --epochs are empty, the budget "
        "follows from the data's size.",
        low=1,
        may_change=True,
    )
    batch_size: int = setting(64, "Examples in one update.", low=1, high=65_536)
    epoch_decay: float = setting(
        1.0, "Each epoch multiplies the learning rate by this.", above=0, high=1
    )

    workers: int = 1
    op_threads: int = 0
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    validation_episodes: int = unused(10)
    test_episodes: int = unused(100)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation_share + self.test_share >= 1:
            raise InputError("--validation_share and --test_share leave nothing to train on.")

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
class DataSettings(BatchSettings):
    """Data"""

    data: Path | None = setting(None, "The data set's file or folder.", at_evaluation=True)
    data_hint: str = setting(
        "", "Where to get --data. The error for a missing path repeats it.", may_change=True
    )
    validation_data: Path | None = setting(
        None, "The data that chooses the best checkpoint.", at_evaluation=True
    )
    test_data: Path | None = setting(None, "The data that `evaluate` scores.", at_evaluation=True)
    labelled_examples: int | None = setting(
        None, "Keep the labels of only this many training examples.", low=1
    )
    skip_bad: bool = setting(
        False,
        "Leave out the files and rows that cannot be read, in place of refusing the data.",
        at_evaluation=True,
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs_data and self.data is None:
            raise InputError(f"Give --data, the data set's file or folder. {self.data_hint}")

    @property
    def needs_data(self) -> bool:
        return True


@dataclasses.dataclass(frozen=True, kw_only=True)
class GroupSettings(Settings):
    """Groups"""

    group_column: str = setting(
        "", "A table's column, such as a subject's id, whose equal values stay in one part."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImageTableSettings(GroupSettings, DataSettings):
    """A table of image files"""

    file_column: str = setting(
        "",
        "Its name or, in a table with no header, its number from 1. If empty, it is looked for.",
        at_evaluation=True,
    )
    label_column: str = setting("", "The same for the labels.", at_evaluation=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherSettings(DataSettings):
    """Mean teacher"""

    mean_teacher: bool = setting(
        False, "Keep a moving average of the network, which teaches it and predicts in its place."
    )
    teacher_decay: float = setting(0.99, "What an update keeps of the average.", low=0, below=1)
    consistency_weight: float = setting(
        1.0, "Of the squared distance between student's and teacher's probabilities.", low=0
    )
    teacher_temperature: float = setting(
        1.0, "Below 1, it sharpens the probabilities that the teacher teaches.", low=0.01
    )
    consistency_ramp: float = setting(
        0.3, "The share of the budget over which that weight grows.", low=0, high=1
    )
    unlabelled_data: Path | None = setting(None, "More images, which need no labels.")
    unlabelled_batch_size: int | None = setting(
        None,
        "Examples in one update's consistency loss. If empty, --batch_size.",
        low=1,
        high=65_536,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        teaching = ["teacher_temperature", "consistency_ramp"]
        teaching += ["unlabelled_data", "unlabelled_batch_size"]
        if not self.mean_teacher:
            idle = [*teaching, "teacher_decay", "consistency_weight"]
            self.refuse(idle, "a run without --mean_teacher")
        elif not self.consistency_weight:
            self.refuse(teaching, "--consistency_weight=0")
