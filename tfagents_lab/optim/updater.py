"""The one place where gradients are averaged over a cluster, clipped and applied."""

import copy
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.optim.adam import FusedAdam
from tfagents_lab.optim.loss_scale import LossScale
from tfagents_lab.optim.rmsprop import RMSProp
from tfagents_lab.plumbing.peers import ALONE


def global_norm(gradients: Sequence[tf.Tensor | None]) -> tf.Tensor:
    return tf.linalg.global_norm([each for each in gradients if each is not None])


def require_finite(loss: float, norm: float) -> None:
    if not math.isfinite(loss + norm):
        raise RunError(
            f"the loss ({loss}) or its gradient (of norm {norm}) is not finite, and was not "
            "applied. Try a lower --learning_rate, from an earlier checkpoint."
        )


class Updater:
    """An optimizer whose slots exist from the start, so that a restore can fill them.

    `self.weights` are those that `--train_only` leaves free. Frozen ones have slots too, so that
    a resume may free them. `base_rate` takes the place of `--learning_rate`.
    """

    def __init__(
        self,
        weights: Sequence[keras.Variable],
        settings: OptimizerSettings,
        name: str = "optimizer",
        base_rate: float | None = None,
    ) -> None:
        self.weights = [each for each in weights if each.path.startswith(settings.train_only or "")]
        self._settings = settings
        self._base_rate = settings.learning_rate if base_rate is None else base_rate
        self._factors = [1.0] * len(self.weights)  # Of each weight's rate.
        self._all_weights = list(weights)
        self._optimizer = _built_optimizer(settings, name, weights)
        self.peers = ALONE
        with keras.name_scope(name):
            self._scale = LossScale() if settings.precision == "mixed_float16" else None

    @property
    def variables(self) -> list[keras.Variable]:
        """The slots and counters."""
        return [*self._optimizer.variables, *([self._scale.variable] if self._scale else [])]

    @property
    def steps(self) -> tf.Tensor:
        """The number of updates that it has applied."""
        return tf.convert_to_tensor(self._optimizer.iterations)

    def fork(self) -> "Updater":
        """Returns an updater with the same rules, for copies of the weights and with new slots."""
        copies = {
            id(each): keras.Variable(each.numpy(), name=f"copy_{number}")
            for number, each in enumerate(self._all_weights)
        }
        for each in self._all_weights:
            copies[id(each)].constraint = each.constraint
        other = copy.copy(self)
        other.weights = [copies[id(each)] for each in self.weights]
        other._all_weights = list(copies.values())
        other._optimizer = _built_optimizer(self._settings, "fork", other._all_weights)
        return other

    def watched(self) -> list[tf.Tensor]:
        """Returns the weights as a tape must watch them, even while a scope stands others in."""
        return [weight.value for weight in self.weights]

    def learning_rate(self, step: int, budget: float) -> float:
        return self._base_rate * self._settings.learning_rate_schedule(step, budget)

    def mark_pretrained(self, names: Collection[str]) -> None:
        """Gives these `--pretrained_learning_rate`. Call it before any update is traced."""
        if (rate := self._settings.pretrained_learning_rate) is None:
            return
        if not self._base_rate:
            raise InputError(
                "--pretrained_learning_rate needs the other rates above 0. To freeze weights, use "
                "--train_only."
            )
        factor = rate / self._base_rate
        self._factors = [factor if weight.path in names else 1.0 for weight in self.weights]

    def gradients(
        self,
        tape: tf.GradientTape,
        loss: tf.Tensor,
        sources: Sequence[tf.Tensor] | None = None,
        *,
        spread: bool = False,
    ) -> list[tf.Tensor | None]:
        """Returns the gradients of `loss` for the weights, or for `sources` that stand in for them.

        With `spread`, each op's gradient runs on that op's device. Where loss scaling overflows,
        applying them only lowers the scale.
        """
        sources = self.watched() if sources is None else sources
        factor = self._scale.factor() if self._scale else None
        found = (tf.gradients if spread else tape.gradient)(loss, sources, factor)
        # An embedding's comes as slices, whose norm is wrong until those of one row are summed.
        gradients = [None if each is None else tf.convert_to_tensor(each) for each in found]
        return [each if each is None or factor is None else each / factor for each in gradients]

    def norm(self, gradients: Sequence[tf.Tensor | None]) -> tf.Tensor:
        """Returns the global norm. It is 0 for an overflow that a lower loss scale may mend."""
        return self._reported(global_norm(gradients))

    def _reported(self, norm: tf.Tensor) -> tf.Tensor:
        if not self._scale:
            return norm
        return tf.where(tf.math.is_finite(norm) | (self._scale.factor() == 1), norm, 0.0)

    def apply(self, gradients: Sequence[tf.Tensor | None], learning_rate: tf.Tensor) -> tf.Tensor:
        """Updates the weights that have a gradient, and returns their `norm` before clipping.

        If they are not finite, no weight changes.
        """
        if not self.weights:  # `--train_only` has frozen them all.
            return tf.zeros([])
        gradients = self._averaged(gradients)
        norm = global_norm(gradients)
        reported = self._reported(norm)  # Before an overflow lowers the scale.

        def update() -> tf.Tensor:
            self._step(gradients, norm, learning_rate)
            return tf.constant(False)

        skipped = tf.cond(tf.math.is_finite(norm), update, lambda: tf.constant(True))
        if self._scale:
            self._scale.note(overflowed=skipped)
        return reported

    def apply_finite(
        self, gradients: Sequence[tf.Tensor | None], norm: tf.Tensor, learning_rate: tf.Tensor
    ) -> None:
        """Applies gradients whose norm the caller has already taken, and has seen to be finite."""
        if self._scale or self.peers.size > 1:  # Then that norm does not tell.
            self.apply(gradients, learning_rate)
        else:
            self._step(gradients, norm, learning_rate)

    def _averaged(self, gradients: Sequence[tf.Tensor | None]) -> Sequence[tf.Tensor | None]:
        if self.peers.size == 1:
            return gradients
        dense = [
            tf.ensure_shape(tf.convert_to_tensor(gradient), weight.shape)
            for gradient, weight in zip(gradients, self.weights, strict=True)
            if gradient is not None
        ]
        means = iter(self.peers.mean(dense))
        return [None if each is None else next(means) for each in gradients]

    def _step(
        self, gradients: Sequence[tf.Tensor | None], norm: tf.Tensor, learning_rate: tf.Tensor
    ) -> None:
        rows = zip(gradients, self.weights, self._factors, strict=True)
        present = [row for row in rows if row[0] is not None]
        clipped = self._clip([tf.convert_to_tensor(gradient) for gradient, _, _ in present], norm)
        by_factor = defaultdict(list)
        for gradient, (_, weight, factor) in zip(clipped, present, strict=True):
            if l2_decay := self._settings.l2_decay:
                gradient += l2_decay * tf.convert_to_tensor(weight.value)
            by_factor[factor].append((gradient, weight))
        for index, (factor, pairs) in enumerate(by_factor.items()):
            if index:  # A Keras optimizer has one rate, and counts each call as a step.
                self._optimizer.iterations.assign_sub(1)
            self._optimizer.learning_rate.assign(learning_rate * factor)
            self._optimizer.apply_gradients(pairs)

    def _clip(self, gradients: list[tf.Tensor], norm: tf.Tensor) -> list[tf.Tensor]:
        limit = self._settings.clip_norm
        if not limit:
            return gradients
        if self._settings.clip_by == "tensor":
            return [tf.clip_by_norm(gradient, limit) for gradient in gradients]
        return tf.clip_by_global_norm(gradients, limit, use_norm=norm)[0]


def _built_optimizer(
    settings: OptimizerSettings, name: str, weights: Sequence[keras.Variable]
) -> keras.optimizers.Optimizer:
    optimizer = _make_optimizer(settings, name)
    if vectors := [weight for weight in weights if len(weight.shape) < 2]:
        optimizer.exclude_from_weight_decay(var_list=vectors)  # Biases and gains.
    optimizer.build(list(weights))
    return optimizer


def _make_optimizer(settings: OptimizerSettings, name: str) -> keras.optimizers.Optimizer:
    common: dict[str, Any] = {
        "learning_rate": settings.learning_rate,
        "weight_decay": settings.weight_decay or None,
        "name": name,
    }
    if settings.optimizer == "rmsprop":
        return RMSProp(
            decay=settings.rmsprop_decay,
            momentum=settings.momentum,
            epsilon=settings.epsilon,
            start=settings.rmsprop_start,
            form=settings.rmsprop_form,
            debias=settings.rmsprop_debias,
            **common,
        )
    if settings.optimizer == "sgd":
        return keras.optimizers.SGD(momentum=settings.momentum, **common)
    return FusedAdam(
        beta_1=settings.beta1,
        beta_2=settings.beta2,
        epsilon=settings.epsilon,
        amsgrad=settings.optimizer == "amsgrad",
        **common,
    )
