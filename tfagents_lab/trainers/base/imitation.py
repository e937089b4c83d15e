"""What cloning and DAgger share: labelled steps, the loss on them, and runs of updates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.trainers.imitation import ImitationSettings
from tfagents_lab.demonstrations.store import Drawn
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.networks.heads import POLICY
from tfagents_lab.networks.moments import Moments
from tfagents_lab.networks.training_mode import Statistics
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.runtime.streams import Stream
from tfagents_lab.trainers.base.acting import WorldTrainer, with_layer_losses, with_terms


class Labelled(NamedTuple):
    """Steps `[N, ...]`, or for a network with memory, sequences `[N, T, ...]`."""

    observation: Any
    advice: Advice
    forget: Any  # Of sequences, the flags of the steps after which an episode begins.
    valid: tf.Tensor  # The flags of the steps that have a label.
    memory: Any  # [N, ...] as each sequence began.


class Lessons(NamedTuple):
    """The experience of several updates, which `learn` takes one after another."""

    batches: Labelled  # With a further first axis, for the updates.
    moments: Mapping[str, Moments]
    transitions: Any = ()  # An observation, an action and the next, for auxiliary losses.


class ImitationTrainer(WorldTrainer):
    settings: ImitationSettings

    def __init__(self, settings: ImitationSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self._masks = Stream(settings.seed, worker=0, purpose=2)  # Of a user's dropout.
        self._updates = Compiled(self._take_updates)

    def heads(self) -> Sequence[str]:
        return (POLICY,)

    def inputs(self, observation: Any) -> Any:
        """Returns what the network is given for observations as they are stored."""
        return observation

    def loss(
        self, advice: Advice, outputs: Outputs, shares: tf.Tensor, entropy_weight: tf.Tensor
    ) -> Outputs:
        """Returns the `Loss` and its terms. A sum under `shares` is the mean over the samples."""
        distribution = self.policy.distribution
        losses = distribution.imitation_loss(outputs, advice.policy)
        if self.settings.entropy_weight:
            losses -= entropy_weight * distribution.entropy(outputs)
        terms = self.policy.auxiliary_losses.of_outputs(outputs, advice)
        return with_terms({"Loss": tf.reduce_sum(shares * losses)}, terms, shares)

    def outputs(self, batch: Labelled) -> tuple[Outputs, Advice, tf.Tensor]:
        """Returns the network's outputs, the labels and their flags. Sequences have time first."""
        if not self.policy.memory_size:
            return self.network(self.inputs(batch.observation)), batch.advice, batch.valid
        observation, advice, forget, valid = nests.swap_axes(batch[:-1])
        seen = self.inputs(nests.merge_time(observation))
        return self.policy.unroll(seen, batch.memory, forget), advice, valid

    def gradients(
        self, batch: Labelled, transitions: Any, entropy_weight: tf.Tensor, *seeds: Any
    ) -> tuple[list[tf.Tensor | None], Outputs, Statistics]:
        """Runs the network in training mode, and returns gradients, figures and statistics."""
        summing = self.settings.loss_reduction == "sum"
        with tf.GradientTape() as tape:
            with self.policy.training.begin(*seeds).entered() as run:
                outputs, advice, valid = self.outputs(batch)
            counted = tf.cast(valid, tf.float32)
            shares = counted if summing else counted / tf.maximum(tf.reduce_sum(counted), 1)
            figures = with_layer_losses(self.loss(advice, outputs, shares, entropy_weight), run)
            if transitions:
                before, action, after = transitions
                losses = self.policy.auxiliary_losses
                terms = losses.of_transitions(self.inputs(before), action, self.inputs(after))
                share = 1.0 if summing else 1 / action.shape[0]
                figures = with_terms(figures, terms, tf.constant(share))
        return self.updater.gradients(tape, figures["Loss"]), figures, run.statistics

    def learn_lessons(self, experiences: Sequence[Lessons], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        entropy_weight = self.settings.entropy_weight_at(step, self.final_step)
        coefficients = tf.constant([rate, entropy_weight], tf.float32)
        scalars = []
        for number, lessons in enumerate(experiences):
            means = self._updates(lessons, self._masks.seed(step + number), coefficients)
            figures = {name: float(mean) for name, mean in means.items()}
            require_finite(figures["Loss"], figures["Gradient Norm"])
            scalars.append(Scalars.of(figures | {"Learning Rate": rate}))
        return scalars

    def labelled(self, drawn: Drawn) -> Labelled:
        """Returns demonstrated steps as the loss takes them. Sequences begin with no memory."""
        advice = Advice(self.policy.distribution.label(drawn.action))
        if not self.policy.memory_size:
            return Labelled(drawn.observation, advice, (), drawn.valid, ())
        memory = tf.zeros([*drawn.valid.shape[:-1], self.policy.memory_size])
        return Labelled(drawn.observation, advice, drawn.ended, drawn.valid, memory)

    def moments_of(self, drawn: Drawn) -> dict[str, Moments]:
        """Returns the moments of `[updates, N, ...]` demonstrated steps."""
        steps = drawn.observation, drawn.valid
        observation, valid = nests.merge_time(steps) if self.policy.memory_size else steps
        return {name: Moments.of_rollout(observation[name], valid) for name in self.normalizers}

    def _take_updates(self, lessons: Lessons, seed: tf.Tensor, coefficients: tf.Tensor) -> Outputs:
        rate, entropy_weight = tf.unstack(coefficients)
        self.absorb(lessons.moments)

        def update(_: Any, row: tuple[Labelled, tf.Tensor]) -> tuple[Any, Outputs]:
            gradients, figures, statistics = self.gradients(
                row[0], lessons.transitions, entropy_weight, seed, row[1], self.peers.rank
            )
            norm = self.updater.apply(gradients, rate)
            self.policy.training.assign(statistics, self.peers)
            return (), figures | {"Gradient Norm": norm}

        numbers = tf.range(lessons.batches.valid.shape[0])
        figures = nests.scan(update, (), (lessons.batches, numbers))[1]
        return tf.nest.map_structure(tf.reduce_mean, figures)


def generator(seed: tf.Tensor) -> np.random.Generator:
    """Returns NumPy's generator for one seed of a `Stream`."""
    return np.random.default_rng(seed.numpy())
