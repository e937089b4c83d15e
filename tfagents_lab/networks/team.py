"""DOP's networks: recurrent agents that share their weights, and their decomposed critic."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfagents_lab.networks.distributions import FORBIDDEN
from tfagents_lab.networks.heads import POLICY
from tfagents_lab.networks.moments import RunningMoments
from tfagents_lab.networks.own import OwnNetwork
from tfagents_lab.plumbing import nests

_MIXER_UNITS = 32


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Agents(keras.Model):
    """Each of n agents chooses from its own observation, last action, index and memory alone.

    Inputs: `observations` `[B, n, observed]`, `last_actions` `[B, n]` (-1 at first), `action_mask`
    `[B, n * actions]` and `memory` `[B, memory_size]`. Outputs: `logits` `[B, n * actions]` and the
    next `memory`. A user's `model` takes the place of one agent's layers. It is given the three
    inputs of that agent, joined into one vector, with the last two one-hot.
    """

    def __init__(
        self,
        agents: int,
        observed: int,
        actions: int,
        units: int = 64,
        normalize: bool = False,
        model: keras.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.agents = agents
        self.observed = observed
        self.actions = actions
        self.normalizers = _normalizers("observations", (agents, observed), normalize)
        self.has_user_layers = model is not None
        if model is None:
            self.hidden = keras.layers.Dense(units, "relu", name="hidden")
            self.cell = keras.layers.GRUCell(units, name="gru")
            small = keras.initializers.Orthogonal(0.01)  # So that all actions start out alike.
            self.head = keras.layers.Dense(actions, kernel_initializer=small, name="head")
        else:
            row = {"kind": "vector", "shape": (observed + actions + agents,), "dtype": "float32"}
            self.own = OwnNetwork(model, {"observation": row}, {POLICY: actions}, name="agent")
        self.units = units if model is None else self.own.memory_size
        self.memory_size = agents * self.units

    def build(self, input_shape: Any) -> None:
        if self.has_user_layers:
            self.own.build(None)
            return
        self.hidden.build((None, self.observed + self.actions + self.agents))
        self.cell.build((None, self.units))
        self.head.build((None, self.units))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        rows = {"observation": self._rows(inputs)}
        if self.units:
            rows["memory"] = tf.reshape(inputs["memory"], [-1, self.units])
        if self.has_user_layers:
            outputs = self.own(rows)
        else:
            memory, _ = self._recall(rows["memory"], self.hidden(rows["observation"]))
            outputs = {"logits": self.head(memory), "memory": memory}
        joined = {"logits": self._masked(outputs["logits"], inputs)}
        if self.units:
            joined["memory"] = tf.reshape(outputs["memory"], [-1, self.memory_size])
        return joined

    def unroll(
        self, inputs: Mapping[str, tf.Tensor], memory: tf.Tensor, forget: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Does what `ActorCritic.unroll` does."""
        rows = self._rows(inputs)
        memory = tf.reshape(memory, [-1, self.units])
        forget = tf.repeat(forget, self.agents, axis=1)
        forget.set_shape([None, memory.shape[0]])
        if self.has_user_layers:
            logits = self.own.unroll({"observation": rows}, memory, forget)["logits"]
        else:
            logits = self.head(nests.recur(self._recall, memory, self.hidden(rows), forget))
        return {"logits": self._masked(logits, inputs)}

    def standardized(self, observations: tf.Tensor) -> tf.Tensor:
        return self.normalizers["observations"](observations) if self.normalizers else observations

    def _rows(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        last = tf.one_hot(inputs["last_actions"], self.actions)
        return _rows_of_agents(self.standardized(inputs["observations"]), last)

    def _recall(self, memory: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        memory, _ = self.cell(features, [memory])
        return memory, memory

    def _masked(self, logits: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        logits = tf.reshape(logits, [-1, self.agents * self.actions])
        return tf.where(inputs["action_mask"], logits, FORBIDDEN)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("agents", "observed", "actions", "units")}
        own["model"] = self.own.model if self.has_user_layers else None
        return super().get_config() | own | {"normalize": bool(self.normalizers)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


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
        self.normalizers = _normalizers("state", (state_size,), normalize)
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
        state = self.normalizers["state"](inputs["state"]) if self.normalizers else inputs["state"]
        features = _rows_of_agents(tf.stack([state] * self.agents, axis=1), inputs["observations"])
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


def _normalizers(leaf: str, shape: tuple[int, ...], wanted: bool) -> dict[str, RunningMoments]:
    return {leaf: RunningMoments(shape, name=f"moments_{leaf}")} if wanted else {}


def _rows_of_agents(*parts: tf.Tensor) -> tf.Tensor:
    """Joins `[B, n, ...]` parts and each agent's one-hot index into `[B * n, F]` rows."""
    indices = tf.eye(parts[0].shape[1], batch_shape=tf.shape(parts[0])[:1])
    return nests.merge_time(tf.concat([*parts, indices], axis=2))
