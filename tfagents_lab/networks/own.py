"""A user's whole policy, made to meet the same contract as the built-in networks."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.losses.squashing import LOG_STD_RANGE
from tfagents_lab.networks import encoders, own_model, training_mode
from tfagents_lab.networks.distributions import FORBIDDEN
from tfagents_lab.networks.encoders import Leaves, make_normalizers
from tfagents_lab.networks.heads import VALUE, Heads, deviation
from tfagents_lab.networks.own_model import TRIAL_ROWS
from tfagents_lab.plumbing import nests
from tfagents_lab.plumbing.user_code import as_input_error

_Tensors = Mapping[str, tf.Tensor]
_MEMORY = "memory"


@keras.saving.register_keras_serializable(package="tfagents_lab")
class OwnNetwork(keras.Model):
    """Wraps a `model` that maps an observation to a dictionary with each of `heads`.

    The model is given the leaves but the action mask: one tensor, or a dictionary if they have
    names of their own. A recurrent one has a further input and output named `memory`, `[B, M]`.
    The wrapper's own inputs and outputs are those of `ActorCritic`.
    """

    has_user_layers = True

    def __init__(
        self,
        model: keras.Layer,
        leaves: Leaves,
        heads: Heads,
        *,
        log_std: float | None = None,
        normalize: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Pairs, since Keras would wrap a dictionary, and a saved one would lose its order.
        self._heads = tuple((name, size) for name, size in dict(heads).items())
        self._arguments: tuple[tuple[str, Any], ...] = (
            ("leaves", leaves),
            ("log_std", log_std),
            ("normalize", normalize),
        )
        self.model = model
        self.memory_size = _memory_size(model)
        self._masks = tuple(name for name, leaf in leaves.items() if leaf["kind"] == "mask")
        self._initial_log_std = log_std
        self._deviation = None if log_std is None else deviation(dict(heads))
        self.normalizers = make_normalizers(leaves, normalize)

    def build(self, input_shape: Any) -> None:
        """Tries the model on blank rows, so that a wrong shape is met at once."""
        leaves = dict(self._arguments)["leaves"]
        blank = {
            name: tf.zeros([TRIAL_ROWS, *leaf["shape"]], leaf["dtype"])
            for name, leaf in leaves.items()
        }
        if self.memory_size:
            blank[_MEMORY] = tf.zeros([TRIAL_ROWS, self.memory_size])
        given = self._model_inputs(blank)
        with as_input_error(f"The policy cannot take a batch of observations, {_shapes(given)}"):
            outputs = self.model(given, training=False)
        self._check(outputs)
        own_model.require_distinct_names(self.model)
        if not self._deviation:
            own_model.refuse_probabilities(outputs[self._heads[0][0]])
        if self._deviation in ("head", "none"):
            self._refuse_tanh(given)
        if self._deviation == "weight" and "log_std" not in outputs:
            initializer = keras.initializers.Constant(self._initial_log_std)
            shape = (self._heads[0][1],)
            self.log_std = self.add_weight(shape=shape, initializer=initializer, name="log_std")

    def call(self, inputs: _Tensors) -> dict[str, tf.Tensor]:
        outputs = dict(training_mode.call(self.model, self._model_inputs(inputs)))
        outputs = {name: tf.cast(value, tf.float32) for name, value in outputs.items()}
        first = outputs.pop(self._heads[0][0])
        if VALUE in dict(self._heads):
            outputs[VALUE] = tf.reshape(outputs[VALUE], [-1])
        else:
            outputs.pop(VALUE, None)  # Nothing would train it.
        if self._deviation == "none":
            outputs.pop("log_std", None)
            return outputs | {"mean": first}
        if self._deviation:
            log_std = self.log_std if hasattr(self, "log_std") else outputs["log_std"]
            if self._deviation == "head":
                log_std = tf.clip_by_value(log_std, *LOG_STD_RANGE)
            return outputs | {"mean": first, "log_std": tf.zeros_like(first) + log_std}
        for name in self._masks:
            first = tf.where(inputs[name], first, FORBIDDEN)
        return outputs | {"logits": first}

    def unroll(self, inputs: _Tensors, memory: tf.Tensor, forget: tf.Tensor) -> _Tensors:
        """Does what `ActorCritic.unroll` does, by calling the model once for each time step."""

        def step(memory: tf.Tensor, now: tuple[_Tensors, tf.Tensor]) -> tuple[tf.Tensor, Any]:
            outputs = self({**now[0], _MEMORY: memory})
            return tf.where(now[1][:, None], 0.0, outputs.pop(_MEMORY)), outputs

        by_time = nests.split_time(dict(inputs), forget.shape)
        return nests.merge_time(training_mode.scan(step, memory, (by_time, forget))[1])

    def get_config(self) -> dict[str, Any]:
        own = {"model": self.model, "heads": [list(pair) for pair in self._heads]}
        return super().get_config() | dict(self._arguments) | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))

    def _model_inputs(self, inputs: _Tensors) -> Any:
        seen = encoders.normalized(self.normalizers, inputs, dict(self._arguments)["leaves"])
        if self.memory_size:
            return seen | {_MEMORY: inputs[_MEMORY]}
        named = isinstance(getattr(self.model, "input", None), Mapping)
        return seen if named else encoders.unwrapped(seen)

    def _refuse_tanh(self, inputs: Any) -> None:
        """A second tanh would keep actions within three quarters of their range."""
        head = self._heads[0][0]
        traced = tf.function(lambda x: self.model(x, training=False)[head], autograph=False)
        last = traced.get_concrete_function(inputs).outputs[0].op
        while last.type in ("Identity", "Cast", "Reshape", "Mul") and last.inputs:
            last = last.inputs[0].op
        if last.type == "Tanh":
            raise InputError(
                f"The policy's {head!r} ends in tanh. Remove it: the trainer squashes."
            )

    def _check(self, outputs: Any) -> None:
        sizes = dict(self._heads) | ({_MEMORY: self.memory_size} if self.memory_size else {})
        wanted = ", ".join(f"{name!r}: [batch, {size}]" for name, size in sizes.items())
        found = outputs if isinstance(outputs, Mapping) else {}
        if "log_std" in found:
            sizes["log_std"] = self._heads[0][1]
        for name, size in sizes.items():
            allowed = [(TRIAL_ROWS, size), *[(TRIAL_ROWS,)] * (name == VALUE)]
            if name not in found or tuple(found[name].shape) not in allowed:
                raise InputError(
                    f"The policy must return the dictionary {{{wanted}}}, but for a batch of "
                    f"{TRIAL_ROWS} it returned {_shapes(outputs)}."
                )
        if _MEMORY in found and not self.memory_size:
            raise InputError(
                "The policy returns a memory, but takes none. Give it a dictionary of inputs with "
                "one named memory, or if it is a subclass of keras.Model, a memory_size."
            )


def _memory_size(model: keras.Layer) -> int:
    inputs = getattr(model, "input", None)
    if isinstance(inputs, Mapping) and _MEMORY in inputs:
        if len(shape := inputs[_MEMORY].shape) != 2 or not shape[1]:
            raise InputError(f"A policy's memory must be [batch, size], and not {list(shape)}.")
        return shape[1]
    return getattr(model, "memory_size", 0)


def _shapes(nest: Any) -> Any:
    if isinstance(nest, Mapping):
        return {name: _shapes(each) for name, each in nest.items()}
    if isinstance(nest, tuple | list):
        return f"a sequence of {', '.join(str(_shapes(each)) for each in nest)}"
    return list(getattr(nest, "shape", ()))
