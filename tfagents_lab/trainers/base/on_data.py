"""What every trainer shares that takes one update on each batch of a data set."""

import abc
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfagents_lab.config.trainers.data import BatchSettings
from tfagents_lab.data.source import Source
from tfagents_lab.data.stream import Batch
from tfagents_lab.errors import InputError
from tfagents_lab.networks import spreading
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars, State, Trainer, Worker

_ENDLESS = 2**62


class DataTrainer(Trainer):
    """Its step counts the examples learnt from, and is its position in the `dataset`."""

    settings: BatchSettings
    needs_rounds = True
    has_videos = False
    updater: Updater
    unlabelled_batch_size = 0

    def __init__(self, settings: BatchSettings, dataset: Source) -> None:
        super().__init__(settings)
        self.dataset = dataset
        # The device of each part of a batch.
        self.shards = self.devices * (settings.batch_shards if len(self.devices) == 1 else 1)
        self._share_statistics = Compiled(self._average_statistics)

    @property
    def update_size(self) -> int:
        """The examples in one update: a batch from each process."""
        return self.dataset.batch_size * self.peers.size

    def forward(self, inputs: tf.Tensor, rows: int) -> tf.Tensor:
        """Returns the network's outputs in training, with a share of the rows in each shard."""
        network = functools.partial(self.network, training=True)
        return spreading.by_rows(network, inputs, rows, self.shards)

    def gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor | None]:
        return self.updater.gradients(tape, loss, spread=len(self.devices) > 1)

    @abc.abstractmethod
    def update(self, batch: Batch, step: int) -> list[Scalars]:
        """Learns from a batch. If it raises for a gradient that is not finite, none is saved."""

    def rate(self, updater: Updater, step: int) -> float:
        decay = self.settings.epoch_decay ** (step // self.epoch_size())
        return decay * updater.learning_rate(
            min(step, math.ceil(self.final_step) - 1), self.final_step
        )

    def prepare(self) -> None:
        self.dataset.check_if_changed()
        self.dataset.announce(self.settings.budget(self.epoch_size()).total)

    def make_worker(self, index: int) -> Worker:
        return _BatchLoader(self, index)

    def learn(self, experiences: Sequence[Batch], step: int) -> list[Scalars]:
        scalars = []
        for batch in experiences:
            scalars += self.update(batch, step)
            rate = self.rate(self.updater, step)
            step += self.update_size
            scalars.append(Scalars.of({"Learning Rate": rate, "Epoch": step / self.epoch_size()}))
        if self.peers.size > 1:
            self._share_statistics()
        return scalars

    def _average_statistics(self) -> None:
        """Averages batch norm's statistics, which follow each process's own batches."""
        moving = [
            v for v in self.variables() if v.path.endswith(("moving_mean", "moving_variance"))
        ]
        means = self.peers.mean(list(map(tf.convert_to_tensor, moving)))
        for variable, mean in zip(moving, means, strict=True):
            variable.assign(mean)

    def refuse_episodes(self, episodes: int) -> None:
        if episodes != self.settings.test_episodes:
            raise InputError(f"--trainer={self.settings.trainer} takes no --episodes.")

    def evaluation_conditions(self, episodes: int) -> Mapping[str, Any]:
        """Returns nothing, as the flags that name the test data say all."""
        return {}

    def assets(self) -> Mapping[str, bytes]:
        return self.dataset.assets

    def epoch_size(self) -> int:
        return self.dataset.epoch_size()


class _BatchLoader(Worker):
    """In a round that begins at a step, worker i brings the i-th batch from that position on."""

    def __init__(self, trainer: DataTrainer, index: int) -> None:
        self._trainer = trainer
        self._index = index
        self._batches: Iterator[Batch] | None = None

    def collect(self, state: State, step: int) -> Collected:
        trainer = self._trainer
        size = trainer.dataset.batch_size
        if self._batches is None:
            starts = range(step + self._index * size, _ENDLESS, trainer.settings.workers * size)
            self._batches = trainer.dataset.training_batches(starts, trainer.unlabelled_batch_size)
        return Collected(size, next(self._batches), state)

    def close(self) -> None:
        self._batches = None
