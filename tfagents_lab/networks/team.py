"""The policy of a team: agents that share their weights, and that each act on what they see."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfagents_lab.networks.distributions import FORBIDDEN
from tfagents_lab.networks.encoders import SpaceEncoder
from tfagents_lab.networks.heads import LOG_STD, POLICY, VALUE
from tfagents_lab.networks.moments import RunningMoments
from tfagents_lab.networks.own import OwnNetwork
from tfagents_lab.plumbing import nests

_Tensors = Mapping[str, tf.Tensor]


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Agents(keras.Model):
    """Each of n agents acts from its own observation, last choice, index and memory alone.

    Inputs: those of `envs.host.teams.Team`, and if it is `recurrent`, `memory` `[B, memory_size]`.
    Outputs: `logits` `[B, n * actions]`, or given a first `log_std`, `mean` and `log_std` of that
    shape; the next `memory`; and from a `critic`, `value` `[B, n]`. `picture` describes the leaf
    that one agent sees, if that is no vector of `observed` numbers.

    A user's `model`, with this `head`, takes the place of one agent's layers. It is given
    `own_leaves`.
    """

    def __init__(
        self,
        agents: int,
        observed: int,
        actions: int,
        units: int = 64,
        normalize: bool = False,
        model: keras.Layer | None = None,
        *,
        recurrent: bool = True,
        head: str = POLICY,
        log_std: float | None = None,
        picture: Mapping[str, Any] | None = None,
        critic: keras.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Pairs, since Keras would wrap a dictionary and all that it holds.
        self._arguments: tuple[tuple[str, Any], ...] = (
            *(("agents", agents), ("observed", observed), ("actions", actions), ("units", units)),
            *(("normalize", normalize), ("recurrent", recurrent), ("head", head)),
            *(("log_std", log_std), ("picture", picture)),
        )
        self.agents = agents
        self.actions = actions
        self._observed = observed
        self._chooses = log_std is None
        self._has_pictures = picture is not None
        self.critic = critic
        own = normalizer_of("observations", (agents, observed), normalize and not picture)
        self.normalizers = own | dict(getattr(critic, "normalizers", {}))
        self.has_user_layers = model is not None
        if picture:  # With a user's model, it serves the critic alone.
            self.encoder = SpaceEncoder({"picture": picture}, name="encoder")
        if model is None:
            self.hidden = keras.layers.Dense(units, "relu", name="hidden")
            if recurrent:
                self.cell = keras.layers.GRUCell(units, name="gru")
            else:
                self.second = keras.layers.Dense(units, "relu", name="hidden_1")
            small = keras.initializers.Orthogonal(0.01)  # So that all actions start out alike.
            self.head = keras.layers.Dense(actions, kernel_initializer=small, name="head")
            if log_std is not None:
                initializer = keras.initializers.Constant(log_std)
                self.log_std = self.add_weight((agents * actions,), initializer, name="log_std")
        else:
            leaves = own_leaves(agents, observed, actions * self._chooses, picture)
            self.own = OwnNetwork(model, leaves, {head: actions}, log_std=log_std, name="agent")
        self._agent_memory = units * recurrent if model is None else self.own.memory_size
        self.memory_size = agents * self._agent_memory

    def build(self, input_shape: Any) -> None:
        arguments = dict(self._arguments)
        size = self._observed
        if picture := arguments["picture"]:
            blank = tf.zeros([1, *picture["shape"]], picture["dtype"])
            size = self.encoder({"picture": blank}).shape[1]
        if self.critic:
            self.critic.build({"features": (None, self.agents, size)})
        if self.has_user_layers:
            self.own.build(None)
            return
        self.hidden.build((None, size + self.actions * self._chooses + self.agents))
        (self.cell if self.memory_size else self.second).build((None, arguments["units"]))
        self.head.build((None, arguments["units"]))

    def call(self, inputs: _Tensors) -> dict[str, tf.Tensor]:
        features = self._features(inputs)
        rows = self._rows(inputs, features)
        if self.memory_size:
            rows["memory"] = tf.reshape(inputs["memory"], [-1, self._agent_memory])
        if self.has_user_layers:
            outputs = self.own(rows)
        elif self.memory_size:
            memory, _ = self._recall(rows["memory"], self.hidden(rows["observation"]))
            outputs = self._decide(memory) | {"memory": memory}
        else:
            outputs = self._decide(self.second(self.hidden(rows["observation"])))
        joined = self._joined(outputs, inputs, features)
        if self.memory_size:
            joined["memory"] = tf.reshape(outputs["memory"], [-1, self.memory_size])
        return joined

    def unroll(self, inputs: _Tensors, memory: tf.Tensor, forget: tf.Tensor) -> _Tensors:
        """Does what `ActorCritic.unroll` does."""
        features = self._features(inputs)
        rows = self._rows(inputs, features)
        memory = tf.reshape(memory, [-1, self._agent_memory])
        forget = tf.repeat(forget, self.agents, axis=1)
        forget.set_shape([forget.shape[0], memory.shape[0]])
        if self.has_user_layers:
            outputs = self.own.unroll(rows, memory, forget)
        else:
            hidden = self.hidden(rows["observation"])
            outputs = self._decide(nests.recur(self._recall, memory, hidden, forget))
        return self._joined(outputs, inputs, features)

    def standardized(self, observations: tf.Tensor) -> tf.Tensor:
        normalizer = self.normalizers.get("observations")
        return normalizer(observations) if normalizer else observations

    def _features(self, inputs: _Tensors) -> tf.Tensor:
        """Returns what each agent sees, as `[B, n, F]`."""
        if not self._has_pictures:
            return self.standardized(inputs["observations"])
        features = self.encoder({"picture": nests.merge_time(inputs["observations"])})
        return tf.reshape(features, [-1, self.agents, features.shape[1]])

    def _rows(self, inputs: _Tensors, features: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the `[B * n, ...]` inputs of single agents."""
        last = [tf.one_hot(inputs["last_actions"], self.actions)] if self._chooses else []
        if self.has_user_layers and self._has_pictures:
            nothing = tf.zeros([tf.shape(inputs["observations"])[0], self.agents, 0])
            pictures = nests.merge_time(inputs["observations"])
            return {"picture": pictures, "agent": rows_of_agents(nothing, *last)}
        return {"observation": rows_of_agents(features, *last)}

    def _recall(self, memory: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        memory, _ = self.cell(features, [memory])
        return memory, memory

    def _decide(self, features: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"logits" if self._chooses else "mean": self.head(features)}

    def _joined(
        self, outputs: _Tensors, inputs: _Tensors, features: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the team's outputs. Those of an agent that is not in play are constants."""

        def of_team(name: str) -> tf.Tensor:
            return tf.reshape(outputs[name], [-1, self.agents * self.actions])

        if self._chooses:
            joined = {"logits": tf.where(inputs["action_mask"], of_team("logits"), FORBIDDEN)}
        else:
            log_std = of_team(LOG_STD) if self.has_user_layers else self.log_std
            used = inputs["controls"]
            joined = {"mean": used * of_team("mean"), LOG_STD: used * log_std}
        if self.critic:
            state = {"state": inputs["state"]} if "state" in inputs else {}
            joined[VALUE] = self.critic({"features": features, **state})
        return joined

    def get_config(self) -> dict[str, Any]:
        parts = {"model": self.own.model if self.has_user_layers else None, "critic": self.critic}
        return super().get_config() | dict(self._arguments) | parts

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


def own_leaves(
    agents: int, observed: int, choices: int, picture: Mapping[str, Any] | None
) -> dict[str, Mapping[str, Any]]:
    """Describes what a user's model of one agent is given.

    It is one vector of the observation, the one-hot last choice if actions are discrete, and the
    one-hot index. A picture stands apart from the rest.
    """

    def vector(size: int) -> dict[str, Any]:
        return {"kind": "vector", "shape": (size,), "dtype": "float32"}

    if picture:
        return {"agent": vector(choices + agents), "picture": picture}
    return {"observation": vector(observed + choices + agents)}


def normalizer_of(leaf: str, shape: tuple[int, ...], wanted: bool) -> dict[str, RunningMoments]:
    return {leaf: RunningMoments(shape, name=f"moments_{leaf}")} if wanted else {}


def rows_of_agents(*parts: tf.Tensor) -> tf.Tensor:
    """Joins `[B, n, ...]` parts and each agent's one-hot index into `[B * n, F]` rows."""
    batch = parts[0].shape[0] or tf.shape(parts[0])[0]
    indices = tf.tile(tf.eye(parts[0].shape[1])[None], [batch, 1, 1])
    return nests.merge_time(tf.concat([*parts, indices], axis=2))
