"""What values a team's play in training: MAPPO's critic, QMIX's mixer and DOP's critic."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.networks.actor_critic import Tower
from tfagents_lab.networks.team import normalizer_of, rows_of_agents

_MIXER_UNITS = 32
_HYPERNETWORK_UNITS = 64


@keras.saving.register_keras_serializable(package="tfagents_lab")
class AgentValues(keras.layers.Layer):
    """Gives each agent a value of the team's return, `[B, n]`, from its own features and index.

    Inputs: `features` `[B, n, F]`, and `state` `[B, state_size]` unless that size is 0. A `central`
    one sees the state as well, or without one, the features of all agents.
    """

    def __init__(
        self, units: int, central: bool, state_size: int, normalize: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.central = central
        self.state_size = state_size
        self.normalize = normalize
        self.normalizers = normalizer_of("state", (state_size,), normalize and self._sees_state)
        self.tower = Tower(0, (units, units), "relu", 1, 1.0, name="tower")

    @property
    def _sees_state(self) -> bool:
        return self.central and self.state_size > 0

    def build(self, input_shape: Mapping[str, Any]) -> None:
        _, agents, size = input_shape["features"]
        shared = (self.state_size or agents * size) * self.central
        self.tower.build((None, size + shared + agents))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        parts = [features := inputs["features"]]
        _, agents, size = features.shape
        if self._sees_state:
            parts.append(tf.stack([_state(self.normalizers, inputs)] * agents, axis=1))
        elif self.central:
            parts.append(tf.stack([tf.reshape(features, [-1, agents * size])] * agents, axis=1))
        return tf.reshape(self.tower(rows_of_agents(*parts))[1], [-1, agents])

    def get_config(self) -> dict[str, Any]:
        names = ("units", "central", "state_size", "normalize")
        return super().get_config() | {name: getattr(self, name) for name in names}


class MonotonicMixer(keras.layers.Layer):
    """Mixes the agents' `values` q `[B, n]` into the team's: ELU(q |W1| + b1) |w2| + V.

    All but q come from `state` `[B, state_size]`. As the weights are not negative, the team's value
    never falls when an agent's rises.
    """

    def __init__(self, agents: int, state_size: int, normalize: bool = False) -> None:
        super().__init__(name="mixer")
        self.agents = agents
        self.state_size = state_size
        self.normalizers = normalizer_of("state", (state_size,), normalize)
        hidden = (_HYPERNETWORK_UNITS,)
        # Small, so that the untrained team's value does not drown rare rewards.
        self.first = Tower(0, hidden, "relu", agents * _MIXER_UNITS, 0.3, name="first_weights")
        self.offsets = Tower(0, (), "relu", _MIXER_UNITS, 0.01, name="first_bias")
        self.second = Tower(0, hidden, "relu", _MIXER_UNITS, 0.3, name="second_weights")
        self.value = Tower(0, (_MIXER_UNITS,), "relu", 1, 0.01, name="state_value")

    def build(self, input_shape: Any) -> None:
        for tower in (self.first, self.offsets, self.second, self.value):
            tower.build((None, self.state_size))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        state = _state(self.normalizers, inputs)
        first = tf.reshape(_weights(self.first, state), [-1, self.agents, _MIXER_UNITS])
        mixed = tf.reduce_sum(inputs["values"][:, :, None] * first, axis=1)
        hidden = tf.nn.elu(mixed + self.offsets(state)[1])
        second = _weights(self.second, state)
        return tf.reduce_sum(hidden * second, axis=1) + self.value(state)[1][:, 0]


@keras.saving.register_keras_serializable(package="tfagents_lab")
class DecomposedCritic(keras.Model):
    """Values each agent's own actions, and says how those values mix into the team's.

    Inputs: `state` `[B, state_size]` and `observations` `[B, n, observed]`. Outputs: `values`
    `[B, n, actions]`, `shares` `[B, n]`, which are positive and sum to 1, and `bias` `[B]`.
    """

    def __init__(
        self,
        agents: int,
        observed: int,
        actions: int,
        state_size: int,
        units: int = 256,
        normalize: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.agents = agents
        self.observed = observed
        self.actions = actions
        self.state_size = state_size
        self.units = units
        self.normalizers = normalizer_of("state", (state_size,), normalize)
        # Small, or the agents would settle on the untrained critic's whims.
        small = keras.initializers.Orthogonal
        self.stages = [
            keras.layers.Dense(units, "relu", name="hidden_0"),
            keras.layers.Dense(units, "relu", name="hidden_1"),
            # A common part, and each action's own.
            keras.layers.Dense(1 + actions, kernel_initializer=small(0.01), name="head"),
        ]
        # The paper's four layers on the state, side by side: W, w, and two for the bias.
        self.mixer = keras.layers.Dense(
            (agents + 3) * _MIXER_UNITS, kernel_initializer=small(0.3), name="mixer"
        )
        self.state_value = keras.layers.Dense(1, name="mixer_value")

    def build(self, input_shape: Any) -> None:
        size = self.state_size + self.observed + self.agents
        for stage in self.stages:
            stage.build((None, size))
            size = stage.units
        self.mixer.build((None, self.state_size))
        self.state_value.build((None, _MIXER_UNITS))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        state = _state(self.normalizers, inputs)
        features = rows_of_agents(tf.stack([state] * self.agents, axis=1), inputs["observations"])
        for stage in self.stages:
            features = stage(features)
        values = tf.reshape(features[:, :1] + features[:, 1:], [-1, self.agents, self.actions])

        first, second, offsets, hidden = tf.split(
            self.mixer(state), [self.agents * _MIXER_UNITS, *[_MIXER_UNITS] * 3], axis=1
        )
        first = tf.reshape(tf.abs(first), [-1, self.agents, _MIXER_UNITS])
        second = tf.abs(second)
        weights = tf.reduce_sum(first * second[:, None], axis=2) + 1e-6  # A state may be all 0.
        shares = weights / tf.reduce_sum(weights, axis=1, keepdims=True)
        bias = tf.reduce_sum(offsets * second, axis=1) + self.state_value(tf.nn.relu(hidden))[:, 0]
        return {"values": values, "shares": shares, "bias": bias}

    def get_config(self) -> dict[str, Any]:
        names = ("agents", "observed", "actions", "state_size", "units")
        own = {name: getattr(self, name) for name in names}
        return super().get_config() | own | {"normalize": bool(self.normalizers)}


def _weights(hypernetwork: keras.Layer, state: tf.Tensor) -> tf.Tensor:
    """For a state of all zeros they would start at 0, where no gradient passes. Hence the shift."""
    return tf.abs(hypernetwork(state)[1] + 0.01)


def _state(normalizers: Mapping[str, keras.Layer], inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
    return normalizers["state"](inputs["state"]) if normalizers else inputs["state"]
