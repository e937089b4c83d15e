"""An actor and a critic on one encoder, each with its own optional LSTM and hidden layers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.losses.squashing import LOG_STD_RANGE
from tfagents_lab.networks import encoders, own_model
from tfagents_lab.networks.distributions import FORBIDDEN
from tfagents_lab.networks.encoders import Leaves, SpaceEncoder, make_normalizers
from tfagents_lab.networks.heads import FEATURES
from tfagents_lab.plumbing import nests


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ActorCritic(keras.Model):
    """Inputs: a `[B, ...]` tensor for each of `leaves`; with an LSTM, `memory` `[B, memory_size]`.

    Outputs: `logits` `[B, actions]`, or given `log_std`, its first value, `mean` and `log_std`;
    the actor's last `features`; `value` `[B]` if it has a critic; with an LSTM, the next `memory`.
    `deviation` is as `heads.deviation` returns it, and `none` leaves `log_std` out.
    A user's `encoder` is given the leaves but the action mask: one tensor, or a dictionary if they
    have names of their own.
    """

    def __init__(
        self,
        leaves: Leaves,
        actions: int,
        *,
        hidden: Sequence[int] = (64, 64),
        activation: str = "tanh",
        lstm: int = 0,
        critic: bool = True,
        log_std: float | None = None,
        deviation: str = "weight",
        normalize: bool = False,
        encoder: keras.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Pairs, since Keras would wrap a dictionary and all that it holds.
        self._arguments: tuple[tuple[str, Any], ...] = (
            *(("leaves", leaves), ("actions", actions), ("hidden", hidden), ("lstm", lstm)),
            *(("activation", activation), ("critic", critic), ("log_std", log_std)),
            *(("deviation", deviation), ("normalize", normalize)),
        )
        self._masks = [name for name, leaf in leaves.items() if leaf["kind"] == "mask"]
        seen = {name: leaf for name, leaf in leaves.items() if name not in self._masks}
        self._deviation = None if log_std is None else deviation
        self.normalizers = make_normalizers(seen, normalize)
        self.has_user_layers = encoder is not None
        self.encoder = encoder or SpaceEncoder(seen, name="encoder")
        outputs = actions * (2 if self._deviation == "head" else 1)
        heads = {"actor": (outputs, 0.01), **({"critic": (1, 1.0)} if critic else {})}
        self.towers = [
            Tower(lstm, hidden, activation, *head, name=name) for name, head in heads.items()
        ]
        self.memory_size = 2 * lstm * len(self.towers)
        if self._deviation == "weight":
            initializer = keras.initializers.Constant(log_std)
            self.log_std = self.add_weight(
                shape=(actions,), initializer=initializer, name="log_std"
            )

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        leaves = dict(self._arguments)["leaves"]
        blank = {
            name: tf.zeros([1, *leaf["shape"]], leaf["dtype"]) for name, leaf in leaves.items()
        }
        features = self._encode(blank)
        if len(features.shape) != 2:
            raise InputError(f"An encoder must return [batch, features], not {features.shape}.")
        own_model.require_distinct_names(self.encoder)
        for tower in self.towers:
            tower.build(tuple(features.shape))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        features = self._encode(inputs)
        if not self.memory_size:
            return self._decide([features] * len(self.towers), inputs)
        memory, recalled = self._recall(inputs["memory"], features)
        return self._decide(recalled, inputs) | {"memory": memory}

    def unroll(
        self, inputs: Mapping[str, tf.Tensor], memory: tf.Tensor, forget: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Runs the recurrent network over `[T * B, ...]` inputs, which have time first.

        The memory starts as `memory`, and is cleared after each step where `forget` `[T, B]`.
        """
        return self._decide(nests.recur(self._recall, memory, self._encode(inputs), forget), inputs)

    def _encode(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        leaves = dict(self._arguments)["leaves"]
        return encoders.encode(self.encoder, encoders.normalized(self.normalizers, inputs, leaves))

    def _recall(self, memory: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        parts = iter(tf.split(memory, 2 * len(self.towers), axis=1))
        steps = [tower.cell(features, [next(parts), next(parts)]) for tower in self.towers]
        memory = tf.concat([part for _, state in steps for part in state], axis=1)
        return memory, [output for output, _ in steps]

    def _decide(
        self, features: Sequence[tf.Tensor], inputs: Mapping[str, tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        actor, *critic = (tower(each) for tower, each in zip(self.towers, features, strict=True))
        policy = actor[1]
        outputs = {FEATURES: actor[0]}
        if critic:
            outputs["value"] = tf.reshape(critic[0][1], [-1])
        if self._deviation:
            return outputs | self._gaussian(policy)
        for name in self._masks:
            policy = tf.where(inputs[name], policy, FORBIDDEN)
        return outputs | {"logits": policy}

    def _gaussian(self, policy: tf.Tensor) -> dict[str, tf.Tensor]:
        if self._deviation == "head":
            mean, log_std = tf.split(policy, 2, axis=1)
            return {"mean": mean, "log_std": tf.clip_by_value(log_std, *LOG_STD_RANGE)}
        if self._deviation == "weight":
            return {"mean": policy, "log_std": tf.zeros_like(policy) + self.log_std}
        return {"mean": policy}

    def get_config(self) -> dict[str, Any]:
        encoder = self.encoder if self.has_user_layers else None
        return super().get_config() | dict(self._arguments) | {"encoder": encoder}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


class _Tower(keras.layers.Layer):
    """Dense layers with orthogonal kernels, after a `cell` that its owner runs."""

    def __init__(
        self,
        lstm: int,
        hidden: Sequence[int],
        activation: str,
        outputs: int,
        gain: float,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self.cell: Any = keras.layers.LSTMCell(lstm, name="lstm") if lstm else None
        plan = [(f"hidden_{n}", units, activation, math.sqrt(2)) for n, units in enumerate(hidden)]
        self.stages = [
            keras.layers.Dense(
                units, function, kernel_initializer=keras.initializers.Orthogonal(scale), name=label
            )
            for label, units, function, scale in [*plan, ("head", outputs, None, gain)]
        ]

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        for stage in [self.cell, *self.stages] if self.cell else self.stages:
            stage.build(input_shape)
            input_shape = (None, stage.units)

    def call(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the head's input and its output."""
        for stage in self.stages[:-1]:
            features = stage(features)
        return features, self.stages[-1](features)


Tower = _Tower  # A `.keras` file finds the layers in a list by the name of their class.
