"""What a trainer asks of its data, whether that is a folder of files or a user's own arrays."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from tfagents_lab.data.stream import Batch


class Source(Protocol):
    """Training batches by their position, and two held-out parts.

    A held-out part is false if it is empty. Only the trainer's own `score` looks inside it.
    """

    @property
    def assets(self) -> Mapping[str, bytes]:
        """The files that a run keeps, from which a network can be built without the data."""

    @property
    def batch_size(self) -> int:
        """The steps that one training batch counts for."""

    def epoch_size(self) -> int:
        """Returns the steps of one pass over the training data."""

    def check_if_changed(self) -> None:
        """Raises if training cannot go on with the data as it now is."""

    def announce(self, steps: float | None = None) -> None:
        """Logs what was read, and how many epochs a budget of `steps` is."""

    def training_batches(self, positions: range, unlabelled: int = 0) -> Iterator[Batch]:
        """Returns the batches that begin at these positions of the endless training sequence."""

    def validation_records(self) -> Any:
        """Returns the part that chooses the best checkpoint."""

    def validation_fingerprint(self) -> str:
        """Returns a text that changes if the validation data does."""

    def test_records(self) -> Any:
        """Returns the part that `evaluate` scores, and raises if there is none."""
