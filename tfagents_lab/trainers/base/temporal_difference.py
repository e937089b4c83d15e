"""What DQN, SAC, TD3 and QMIX share: batches from replay, and many updates in one call."""

import abc
import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.rollouts import Rollout
from tfagents_lab.config.trainers.off_policy import TemporalDifferenceSettings
from tfagents_lab.envs.host import goals
from tfagents_lab.errors import InputError
from tfagents_lab.networks.moments import Moments
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.replay import sampling
from tfagents_lab.replay.hindsight import Hindsight
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import GLOBAL, Scalars
from tfagents_lab.trainers.base.off_policy import Experience, OffPolicyTrainer

_BYTES_AT_ONCE = 2**26  # Of the batches that one call of the graph learns from.


class _Drawn(NamedTuple):
    """Batches for one call. Only the first `size` are learnt, so that all calls have one shape."""

    size: int
    serials: np.ndarray  # [batches, B]
    data: Any


class Learnt(NamedTuple):
    """What one update returns."""

    figures: Mapping[str, tf.Tensor]  # Scalars to log. Those of losses and norms must be finite.
    errors: tf.Tensor  # [B] the temporal differences, which become the rows' priorities.


class TemporalDifferenceTrainer(OffPolicyTrainer):
    """A subclass gives one update, in `learn_from`."""

    settings: TemporalDifferenceSettings
    learns_from_episodes = False  # Whether its batches are `Episodes`, and not `Transitions`.

    def __init__(self, settings: TemporalDifferenceSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self._hindsight: Hindsight | None = None

    @property
    def rows(self) -> int:
        """This process's share of a batch."""
        return math.ceil(self.settings.batch_size / self.peers.size)

    @property
    def uses_xla(self) -> bool:
        return self.settings.xla

    @abc.abstractmethod
    def learn_from(
        self, batch: Any, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        """Takes one update, with a new `seed`.

        `importance` `[B]` weighs the rows' errors. Without priorities, it is all 1.
        """

    def prepare(self) -> None:
        super().prepare()
        settings = self.settings
        if settings.hindsight:
            self._hindsight = self._make_hindsight()
        if self.learns_from_episodes:
            self._train = Compiled(self._one_update, any_batch_size=True)
        else:
            self._train = Compiled(self._updates, xla=self.uses_xla, wide=settings.batch_shards > 1)

    def moments(self, rollout: Rollout, **others: tf.Tensor) -> dict[str, Moments]:
        """In hindsight, achieved goals become desired ones, so those are scaled to hold both."""
        moments = super().moments(rollout, **others)
        if self.settings.hindsight and goals.DESIRED in moments:
            moments[goals.DESIRED] = moments[goals.DESIRED].merged(moments[goals.ACHIEVED])
        return moments

    def learn(self, experiences: Sequence[Experience], step: int) -> list[Scalars]:
        if self._hindsight:
            for experience in experiences:
                self._hindsight.check(experience.steps)
        return super().learn(experiences, step)

    def update(self, count: int, step: int, random: np.random.Generator) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        priorities = self.replay.priorities
        exponent = self.settings.importance_exponent_at(step / self.final_step)
        draw = self._draw_episodes if self.learns_from_episodes else self._draw_steps
        (keys,) = random.spawn(1)
        scalars = []
        for size, serials, drawn in draw(count, random):
            importance = np.ones(serials.shape, np.float32)
            if priorities:
                importance = priorities.importance(serials, exponent)
            figures, errors = self._train(
                self.tensors(drawn),
                tf.constant(importance),
                tf.constant(np.full(len(serials), rate, np.float32)),
                tf.constant(keys.integers(2**62, size=(len(serials), 2))),
                tf.constant([size]),
            )
            sums = {name: float(value) for name, value in figures.items()}
            require_finite(*(_total(sums, kind) for kind in ("Loss", "Gradient Norm")))
            if priorities:
                priorities.update(serials[:size], errors.numpy()[:size])
            scalars.append(Scalars((GLOBAL,), tuple(sums), [list(sums.values())], [size]))
        return [*scalars, Scalars.of({"Learning Rate": rate})]

    def _draw_steps(self, count: int, random: np.random.Generator) -> Iterator[_Drawn]:
        settings = self.settings
        replay = self.replay
        batch_bytes = 2 * settings.batch_size * replay.layout.stack * replay.layout.record_bytes
        earned = math.ceil(self.world.batch * settings.rollout_steps / settings.learn_every)
        most = min(earned, max(1, _BYTES_AT_ONCE // batch_bytes))
        for done in range(0, count, most):
            serials = sampling.steps(replay, (most, self.rows), random)
            paths = sampling.paths(replay, serials, settings.n_step)
            if self._hindsight:
                data = self._hindsight.transitions(replay, paths, random)
            else:
                data = sampling.transitions(replay, paths)
            yield _Drawn(min(most, count - done), serials, data)

    def _draw_episodes(self, count: int, random: np.random.Generator) -> Iterator[_Drawn]:
        whole = self.whole_episodes()
        for _ in range(count if len(whole) else 0):
            chosen = sampling.among(self.replay, whole, self.rows, random)
            yield _Drawn(1, chosen[None], sampling.episodes(self.replay, chosen))

    def _updates(self, *arguments: Any) -> Learnt:
        """Takes an update for each row. Returns the sums of their figures, and all their errors."""
        *rows, size = arguments
        _, (figures, errors) = nests.scan(
            lambda _, row: ((), self.learn_from(*row)), (), rows, stop=size[0]
        )
        return Learnt({name: tf.reduce_sum(each) for name, each in figures.items()}, errors)

    def _one_update(self, batch: Any, *rows: tf.Tensor) -> Learnt:
        figures, errors = self.learn_from(batch, *(each[0] for each in rows[:-1]))
        return Learnt(figures, errors[None])

    def _make_hindsight(self) -> Hindsight:
        if self.world.stack > 1 or self.learns_from_episodes:
            raise InputError("--hindsight takes neither --frame_stack nor a recurrent --policy.")
        if len(self.world.env.tasks) > 1:
            raise InputError("--hindsight takes one --env, as replay does not tell tasks apart.")
        # Once closed, it still works out rewards, and holds no simulator's process.
        with contextlib.closing(self.world.make_env(None)) as env:
            reward, terminates = goals.functions(env)
        leaves = {leaf.path: n for n, leaf in enumerate(self.world.observations.leaves.values())}
        achieved, desired = leaves[goals.ACHIEVED,], leaves[goals.DESIRED,]
        return Hindsight(self.settings.hindsight_share, achieved, desired, reward, terminates)


def figures_of(
    loss: tf.Tensor, norm: tf.Tensor, values: tf.Tensor, errors: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Returns what is logged of a step that fits values to their targets."""
    means = {"Q Mean": tf.reduce_mean(values), "TD Error": tf.reduce_mean(tf.abs(errors))}
    return {"Loss": loss, "Gradient Norm": norm, **means}


def _total(sums: Mapping[str, float], kind: str) -> float:
    return sum(value for name, value in sums.items() if name.endswith(kind))
