"""DQN (Mnih et al., 2015): fit Q to steps from replay, with targets from a trailing copy.

The network's `logits` are Q, or with `--dueling`, the advantages beside its `value`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.exploration import EpsilonExploration
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.trainers.off_policy import DQNSettings, ExplorationSettings
from tfagents_lab.errors import InputError
from tfagents_lab.losses import q_learning
from tfagents_lab.networks import spreading
from tfagents_lab.networks.distributions import Categorical, allowed
from tfagents_lab.networks.heads import ADVANTAGE, VALUE, Q
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.replay import sampling
from tfagents_lab.replay.sampling import Episodes, Transitions
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import GLOBAL, Scalars
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.off_policy import OffPolicyTrainer

_FIGURES = ("Loss", "Gradient Norm", "Q Mean", "TD Error")
_BYTES_AT_ONCE = 2**26  # Of the batches that one call of the graph learns from.
_Drawn = tuple[int, Any]  # A number of updates, and their data.


class DQN(OffPolicyTrainer):
    settings_class = DQNSettings
    settings: DQNSettings

    def __init__(self, settings: DQNSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.target = TargetWeights(
            self.network.trainable_weights,
            settings.target_every,
            settings.target_rate,
            self.policy.training.statistics,
        )
        if self.policy.memory_size:
            settings.refuse(["n_step", "batch_shards"], "a recurrent --policy")
            self._train = Compiled(self._update_on_episodes, any_batch_size=True)
        else:
            self._train = Compiled(
                self._updates, any_batch_size=True, xla=settings.xla, wide=settings.batch_shards > 1
            )

    def heads(self) -> Sequence[str]:
        if len(self.world.actions.sizes) != 1:
            raise InputError(
                f"--trainer=dqn needs Discrete actions, which {self.settings.env} lacks. Use "
                "--trainer=ppo or --trainer=a3c."
            )
        return (ADVANTAGE, VALUE) if self.settings.dueling else (Q,)

    def make_exploration(self) -> EpsilonExploration:
        assert isinstance(self.policy.distribution, Categorical)
        return EpsilonExploration(self.settings.part(ExplorationSettings), self.policy.distribution)

    def update(self, count: int, step: int, random: np.random.Generator) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        scalars = []
        draw = self._draw_episodes if self.policy.memory_size else self._draw_steps
        (keys,) = random.spawn(1)
        for size, drawn in draw(count, random):
            rates = tf.constant(np.full(size, rate, np.float32))
            # The seeds of a user's dropout.
            seeds = keys.integers(2**62, size=(size, 2))
            sums = self._train(self.tensors(drawn), rates, tf.constant(seeds)).numpy()
            require_finite(*sums[:2].tolist())
            scalars.append(Scalars((GLOBAL,), _FIGURES, [sums], [size]))
        return [*scalars, Scalars.of({"Learning Rate": rate})]

    @property
    def _rows(self) -> int:
        """This process's share of a batch."""
        return math.ceil(self.settings.batch_size / self.peers.size)

    def _draw_steps(self, count: int, random: np.random.Generator) -> Iterator[_Drawn]:
        settings = self.settings
        layout = self.replay.layout
        batch_bytes = 2 * settings.batch_size * layout.stack * layout.record_bytes
        most = max(1, _BYTES_AT_ONCE // batch_bytes)
        for done in range(0, count, most):
            shape = min(most, count - done), self._rows
            yield shape[0], sampling.transitions(self.replay, shape, settings.n_step, random)

    def _draw_episodes(self, count: int, random: np.random.Generator) -> Iterator[_Drawn]:
        whole = self.whole_episodes()
        for _ in range(count if len(whole) else 0):
            yield 1, sampling.episodes(self.replay, random.choice(whole, self._rows))

    def _updates(self, batches: Transitions, rates: tf.Tensor, seeds: tf.Tensor) -> tf.Tensor:
        """Takes an update for each row, and returns the sums of their figures."""
        rows = batches, rates, seeds
        _, figures = nests.scan(lambda _, row: ((), self._update(*row)), (), rows)
        return tf.reduce_sum(figures, axis=0)

    def _update(self, batch: Transitions, rate: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        def outputs(observation: Any) -> Outputs:
            shards = self.devices[:1] * self.settings.batch_shards
            inputs = self.world.env.inputs(observation)
            return spreading.by_rows(self.network, inputs, self._rows, shards)

        following = self._next_value(lambda: outputs(batch.next_observation))
        rewards = self.clipped(batch.rewards)
        discount = self.settings.discount
        targets = q_learning.n_step_targets(
            rewards, batch.filled, batch.terminated, following, discount
        )
        return self._fit(lambda: outputs(batch.observation), batch.action, targets, rate, seed)

    def _update_on_episodes(self, batch: Episodes, rates: tf.Tensor, seeds: tf.Tensor) -> tf.Tensor:
        """Unrolls a recurrent network along whole episodes (Hausknecht and Stone, 2015)."""

        def outputs(times: slice) -> Outputs:
            unrolled = self.unroll_episodes(batch.observation)
            return {name: tf.boolean_mask(x[times], batch.filled) for name, x in unrolled.items()}

        action, reward, terminated = (
            tf.boolean_mask(each, batch.filled)
            for each in (batch.action, batch.reward, batch.terminated)
        )
        following = tf.where(terminated, 0.0, self._next_value(lambda: outputs(slice(1, None))))
        targets = tf.stop_gradient(self.clipped(reward) + self.settings.discount * following)
        return self._fit(lambda: outputs(slice(-1)), action, targets, rates[0], seeds[0])

    def _next_value(self, outputs: Callable[[], Outputs]) -> tf.Tensor:
        """Returns the target network's value of the best next action, all in inference mode."""
        with self.target.in_use():
            following, free = self._values(outputs())
        preferences = self._values(outputs())[0] if self.settings.double else following
        return q_learning.greedy_value(following, preferences, free)

    def _fit(
        self,
        outputs: Callable[[], Outputs],
        action: tf.Tensor,
        targets: tf.Tensor,
        rate: tf.Tensor,
        seed: tf.Tensor,
    ) -> tf.Tensor:
        """Takes one step towards the targets, and returns the values of `_FIGURES`."""
        with tf.GradientTape() as tape:
            with self.policy.training.begin(seed).entered() as run:
                values = q_learning.taken(self._values(outputs())[0], action)
            errors = values - targets
            penalty = q_learning.huber if self.settings.loss == "huber" else tf.square
            loss = with_layer_losses({"Loss": tf.reduce_mean(penalty(errors))}, run)["Loss"]
        norm = self.updater.apply(self.updater.gradients(tape, loss), rate)
        self.policy.training.assign(run.statistics, self.peers)
        self.target.count_step()
        return tf.stack([loss, norm, tf.reduce_mean(values), tf.reduce_mean(tf.abs(errors))])

    def _values(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns Q `[B, A]`, and which actions are allowed."""
        values = outputs["logits"]
        free = allowed(outputs["logits"])
        if self.settings.dueling:
            values = q_learning.dueling(outputs["value"], values, free)
        return values, free
