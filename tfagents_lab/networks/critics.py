"""Critics of continuous actions.

Each maps `observation`, a dictionary of `[B, ...]` leaves, and `action` `[B, A]` to `[B]` values.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.networks import encoders, own_model, training_mode
from tfagents_lab.networks.actor_critic import Tower
from tfagents_lab.networks.own_model import TRIAL_ROWS
from tfagents_lab.plumbing import nests
from tfagents_lab.plumbing.user_code import as_input_error


class ActionValue(keras.layers.Layer):
    """Joins the action to the `encoder`'s features, and passes them through ReLU layers."""

    def __init__(self, encoder: keras.Layer, hidden: Sequence[int]) -> None:
        super().__init__(name="critic")
        self.encoder = encoder
        self.has_user_layers = not isinstance(encoder, encoders.SpaceEncoder)
        self.tower = Tower(0, hidden, "relu", 1, 1.0, name="tower")

    def build(self, input_shape: Any) -> None:
        """Its parts build themselves in the first call."""

    def call(self, inputs: Mapping[str, Any]) -> tf.Tensor:
        features = encoders.encode(self.encoder, inputs["observation"])
        return self.tower(tf.concat([features, inputs["action"]], axis=1))[1][:, 0]


class OwnActionValue(keras.layers.Layer):
    """Wraps a user's `model`, which is given a lone leaf as a tensor, and may return `[B, 1]`."""

    has_user_layers = True

    def __init__(self, model: keras.Layer) -> None:
        super().__init__(name="critic")
        self.model = model

    def build(self, input_shape: Any) -> None:
        """The model builds itself in the first call."""

    def call(self, inputs: Mapping[str, Any]) -> tf.Tensor:
        values = training_mode.call(self.model, _given(inputs))
        is_column = tf.is_tensor(values) and values.shape[1:] == (1,)
        return tf.cast(values[:, 0], tf.float32) if is_column else values


class Twins(keras.layers.Layer):
    """Two critics from `make`, with weights of their own. It returns `[2, B]` values."""

    def __init__(self, make: Callable[[], keras.Layer], name: str) -> None:
        super().__init__(name=name)
        self.pair = []
        for index in range(2):
            with keras.name_scope(name), keras.name_scope(f"critic_{index}"):
                self.pair.append(make())
            self.pair[-1].name = f"critic_{index}"
        self.has_user_layers = self.pair[0].has_user_layers

    def build(self, input_shape: Any) -> None:
        """Its parts build themselves in `try_out`."""

    def call(self, inputs: Mapping[str, Any]) -> tf.Tensor:
        return tf.stack([critic(inputs) for critic in self.pair])

    def try_out(self, example: Mapping[str, Any]) -> None:
        """Builds both from a batch of one, and refuses what a user's critic can get wrong."""
        inputs = nests.gather(dict(example), tf.zeros([TRIAL_ROWS], tf.int32))
        for critic in self.pair:
            failure = f"The critic cannot take the dictionary {own_model.shapes(_given(inputs))}"
            with tf.GradientTape() as tape, keras.name_scope(self.name), as_input_error(failure):
                tape.watch(inputs["action"])
                values = critic(inputs)
            if not tf.is_tensor(values) or values.shape != (TRIAL_ROWS,):
                raise InputError(
                    f"The critic must return one value for each row, but for a batch of "
                    f"{TRIAL_ROWS} it returned {own_model.shapes(values)}."
                )
            if tape.gradient(values, inputs["action"]) is None:
                raise InputError(
                    "The critic's value has no gradient for its action, so the actor could not "
                    "learn. It must compute with inputs['action'], in differentiable ops."
                )
        first, second = ({id(each) for each in critic.trainable_weights} for critic in self.pair)
        if not first or first & second:
            raise InputError("A critic or an encoder must be made anew at each call, with weights.")
        own_model.require_distinct_names(self)


def _given(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the inputs as a user's model is given them."""
    return {**inputs, "observation": encoders.unwrapped(inputs["observation"])}
