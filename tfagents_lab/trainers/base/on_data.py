"""What every trainer shares that takes one update on each batch of a data set."""

import abc
import functools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import tensorflow as tf

from tfagents_lab.config.trainers.data import DataSettings
from tfagents_lab.data.dataset import Dataset
from tfagents_lab.data.stream import Batch
from tfagents_lab.errors import InputError
from tfagents_lab.networks import spreading
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars, State, Trainer, Worker

_log = logging.getLogger(__name__)

_ENDLESS = 2**62


class DataTrainer(Trainer):
    settings: DataSettings
    needs_rounds = True
    updater: Updater
    unlabelled_batch_size = 0

    def __init__(self, settings: DataSettings, dataset: Dataset) -> None:
        super().__init__(settings)
        self.dataset = dataset
        self._share_statistics = Compiled(self._average_statistics)

    @property
    def update_size(self) -> int:
        """The examples in one update: a batch from each process."""
        return self.settings.batch_size * self.peers.size

    def forward(self, inputs: tf.Tensor, rows: int) -> tf.Tensor:
        """The network's outputs in training, with a share of the rows on each device."""
        network = functools.partial(self.network, training=True)
        return spreading.by_rows(network, inputs, rows, self.devices)

    def gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor | None]:
        return self.updater.gradients(tape, loss, spread=len(self.devices) > 1)

    @abc.abstractmethod
    def update(self, batch: Batch, step: int) -> list[Scalars]:
        """It may apply a gradient that is not finite and then raise: none of that is saved."""

    def rate(self, updater: Updater, step: int) -> float:
        decay = self.settings.epoch_decay ** (step // self.epoch_size())
        return decay * updater.learning_rate(
            min(step, math.ceil(self.final_step) - 1), self.final_step
        )

    def prepare(self) -> None:
        self.dataset.check_if_changed()
        parts = self.dataset.splits
        counts = {"training": parts.train, "validation": parts.validation, "test": parts.test}
        if self.unlabelled_batch_size:
            counts["unlabelled"] = [*parts.spare, *self.dataset.unlabelled]
        listed = (f"{len(records):,} {name}" for name, records in counts.items())
        _log.info("%-12s %s", "Examples:", ", ".join(listed))

    def make_worker(self, index: int) -> Worker:
        return _BatchLoader(self, index)

    def learn(self, experiences: Sequence[Batch], step: int) -> list[Scalars]:
        scalars = []
        for batch in experiences:
            scalars += self.update(batch, step)
            rate, step = self.rate(self.updater, step), step + self.update_size
            scalars.append(Scalars.of({"Learning Rate": rate, "Epoch": step / self.epoch_size()}))
        if self.peers.size > 1:
            self._share_statistics()
        return scalars

    def _average_statistics(self) -> None:
        """Batch norm's, which follow each process's own batches."""
        moving = [
            v for v in self.variables() if v.path.endswith(("moving_mean", "moving_variance"))
        ]
        means = self.peers.mean(list(map(tf.convert_to_tensor, moving)))
        for variable, mean in zip(moving, means, strict=True):
            variable.assign(mean)

    def refuse_episodes(self, episodes: int, videos: Path | None) -> None:
        if videos or episodes != self.settings.test_episodes:
            raise InputError(
                f"--trainer={self.settings.trainer} takes neither --episodes nor --video."
            )

    def assets(self) -> Mapping[str, bytes]:
        return self.dataset.assets

    def epoch_size(self) -> int:
        return len(self.dataset.splits.train)


class _BatchLoader(Worker):
    """In a round that begins at a step, worker i brings the i-th batch from that position on."""

    def __init__(self, trainer: DataTrainer, index: int) -> None:
        self._trainer, self._index = trainer, index
        self._batches: Iterator[Batch] | None = None

    def collect(self, state: State, step: int) -> Collected:
        trainer, size = self._trainer, self._trainer.settings.batch_size
        if self._batches is None:
            starts = range(step + self._index * size, _ENDLESS, trainer.settings.workers * size)
            self._batches = trainer.dataset.training_batches(starts, trainer.unlabelled_batch_size)
        return Collected(size, next(self._batches), state)

    def close(self) -> None:
        self._batches = None
