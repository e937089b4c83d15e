"""A3C (Mnih et al., 2016): each worker takes its rollout's gradient on a copy of the weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.on_policy import A3CSettings
from tfagents_lab.errors import InputError
from tfagents_lab.losses import policy_gradient
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import GLOBAL, Collected, Scalars
from tfagents_lab.trainers.base import local_updates
from tfagents_lab.trainers.base.acting import Gradient, WorkerState, with_layer_losses
from tfagents_lab.trainers.base.local_updates import Change, LocalUpdates
from tfagents_lab.trainers.base.on_policy import Batch, PolicyGradientTrainer


class A3C(PolicyGradientTrainer):
    settings_class = A3CSettings
    settings: A3CSettings

    def __init__(self, settings: A3CSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self._figures: tuple[str, ...] = ()  # Their names, once `_cycle` has been traced.
        self._cycle = Compiled(self._take_gradient, xla=self.rolls_out_in_xla)
        self._apply = Compiled(self._apply_gradient, xla=settings.xla)
        self._local_cycles: dict[int, Compiled] = {}  # By worker, under `--updates_per_call`.
        self._add = Compiled(self._add_change)

    def prepare(self) -> None:
        super().prepare()
        if (count := self.settings.updates_per_call) == 1:
            return
        scales_loss = self.settings.precision == "mixed_float16"
        if self.peers.size > 1 or scales_loss or self.policy.training.statistics:
            raise InputError(
                f"--updates_per_call={count} does not work on a cluster, in mixed_float16 or with "
                "batch norm. Give --updates_per_call=1."
            )
        for worker in range(self.settings.workers):
            local = LocalUpdates(self.updater, self.acting_weights, self._take_gradient, count)
            self._local_cycles[worker] = Compiled(local.take, xla=self.rolls_out_in_xla)
        self._slots = self._read_slots()

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        settings = self.settings
        weights = self.published.weights
        entropy_weight = np.float32(settings.entropy_weight_at(step, self.final_step))
        if local_cycle := self._local_cycles.get(worker):
            rate = self.updater.learning_rate(step, self.final_step)
            coefficients = tf.constant(np.array([rate, entropy_weight], np.float32))
            results = local_cycle(weights, self._slots, state, seed, coefficients)
        else:
            results = self._cycle(weights, state, seed, tf.constant(entropy_weight))
        state, experience, table, figures = results
        *figures, steps = figures.numpy().tolist()
        require_finite(figures[self._figures.index("Loss")], figures[-1])
        general = Scalars((GLOBAL,), self._figures, [figures], [settings.updates_per_call])
        return Collected(int(steps), experience, state, [self.episodes(table), general])

    def learn(self, experiences: Sequence[Gradient | Change], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        for experience in experiences:
            if isinstance(experience, Change):
                weights, self._slots = self._add(experience)
            else:
                weights = self._apply(experience, tf.constant(np.float32(rate)))
            self.published.offer(weights)
        return [Scalars.of({"Learning Rate": rate})]

    def _take_gradient(
        self,
        weights: list[tf.Tensor],
        state: WorkerState,
        seed: tf.Tensor,
        entropy_weight: tf.Tensor,
    ) -> tuple[Any, ...]:
        # Targets rest on the values in inference mode, which are those of acting.
        modes_differ = self.policy.training.differs
        with self.using(weights):
            after, rollout, moments, table = self.gather(state, seed, keep_outputs=modes_differ)
            shares = policy_gradient.shares(rollout.valid)
            trained = [tf.convert_to_tensor(weight) for weight in self.updater.weights]
            with tf.GradientTape() as tape:
                tape.watch(trained)
                with self.policy.training.begin(seed).entered() as run:
                    outputs = self.unroll(rollout.observation, state.memory, rollout.forget)
                with tape.stop_recording():
                    values = (rollout.extras.outputs if modes_differ else outputs)["value"]
                    advantages = self.advantages(rollout, values)
                    scaled = self.scaled(advantages, shares)
                    targets = values + advantages
                batch = Batch(
                    rollout.observation, rollout.action, scaled, tf.stop_gradient(targets), shares
                )
                figures = with_layer_losses(self.loss(batch, outputs, entropy_weight), run)
                if self.settings.loss_reduction == "sum":
                    figures["Loss"] *= rollout.steps
            gradients = self.updater.gradients(tape, figures["Loss"], trained)
        gradient = Gradient(gradients, self.updater.norm(gradients), moments, run.statistics)
        self._figures = (*figures, "Gradient Norm")
        return after, gradient, table, tf.stack([*figures.values(), gradient.norm, rollout.steps])

    def _apply_gradient(self, gradient: Gradient, rate: tf.Tensor) -> list[tf.Tensor]:
        self.apply(gradient, rate)
        return self.published.read()

    def _add_change(self, change: Change) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        local_updates.apply(change, self.updater)
        for number in range(self.settings.updates_per_call):
            self.absorb(nests.gather(change.moments, number))
        return self.published.read(), self._read_slots()

    def _read_slots(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self.updater.variables]
