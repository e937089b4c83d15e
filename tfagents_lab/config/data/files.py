"""Where a data set is, and how it is split."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class SplitSettings(Settings):
    """Splits and batches"""

    validation_share: float = setting(
        0.1, "The share of --data to hold out, if no validation data is given.", low=0, below=1
    )
    test_share: float = setting(
        0.1, "The share of --data to hold out, if no test data is given.", low=0, below=1
    )
    split_seed: int = setting(0, "Chooses what is held out, whatever --seed is.", low=0)
    batch_size: int = setting(64, "Examples in one update.", low=1, high=65_536)

    seed: int = 0  # The run's flag, which orders the batches.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation_share + self.test_share >= 1:
            raise InputError("--validation_share and --test_share leave nothing to train on.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class FileSettings(SplitSettings):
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
class LabelSettings(GroupSettings):
    """Classes"""

    classes: tuple[str, ...] = setting(
        (), "Every label there may be, or a count N for 0 to N - 1. If empty, those in training."
    )
