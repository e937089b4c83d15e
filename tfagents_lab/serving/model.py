"""A network with all that goes before and after it, from named inputs to named outputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

Tensors = Mapping[str, tf.Tensor]
Signature = Mapping[str, tuple[Sequence[int | None], str]]  # Shapes without the batch, and types.

_ANY_SIDE = 3


def signature_of(example: Tensors) -> dict[str, tuple[Sequence[int | None], str]]:
    return {name: (list(each.shape[1:]), each.dtype.name) for name, each in example.items()}


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Served(keras.Model):
    """Serves a network. Unless a subclass names them, lone tensors are `inputs` and `outputs`.

    `facts` are plain data: what a subclass computes with, and what a user needs to know.
    """

    def __init__(
        self,
        network: keras.Layer,
        signature: Signature,
        facts: Mapping[str, Any] | None = None,
        before: keras.Layer | None = None,
    ) -> None:
        super().__init__(name="served")
        self.network = network
        self.before = before
        self._described = json.dumps([signature, facts or {}])  # Keras would wrap a dictionary.

    @property
    def specs(self) -> dict[str, tf.TensorSpec]:
        signature = json.loads(self._described)[0].items()
        return {
            name: tf.TensorSpec([None, *shape], kind, name) for name, (shape, kind) in signature
        }

    @property
    def facts(self) -> dict[str, Any]:
        return json.loads(self._described)[1]

    @property
    def input_layout(self) -> Any:
        """The nest of the inputs' names that a `Predictor` takes. A lone input stands alone."""
        names = list(self.specs)
        return names[0] if len(names) == 1 else {name: name for name in names}

    @property
    def output_layout(self) -> Any:
        """The nest of the outputs' names that a `Predictor` returns, or None for a dictionary."""
        return None

    def build(self, input_shape: Any) -> None:
        """Its parts build themselves in the first call."""

    def get_build_config(self) -> dict[str, Any]:
        return {"by_example": True}

    def build_from_config(self, config: Any) -> None:
        self(self.example())

    def example(self) -> Tensors:
        return {
            name: tf.zeros([1, *(n or _ANY_SIDE for n in spec.shape[1:])], spec.dtype)
            for name, spec in self.specs.items()
        }

    def call(self, inputs: Tensors) -> Tensors:
        if not isinstance(inputs, Mapping) or self.specs.keys() - inputs.keys():
            raise ValueError(f"Expected a dictionary with {', '.join(self.specs)}.")
        return self.serve({name: tf.cast(inputs[name], s.dtype) for name, s in self.specs.items()})

    def serve(self, inputs: Tensors) -> Tensors:
        outputs = self.network(inputs["inputs"] if list(inputs) == ["inputs"] else inputs)
        return outputs if isinstance(outputs, Mapping) else {"outputs": outputs}

    def get_config(self) -> dict[str, Any]:
        return {"network": self.network, "before": self.before, "described": self._described}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        network, before = (
            keras.saving.deserialize_keras_object(config[name]) for name in ("network", "before")
        )
        signature, facts = json.loads(config["described"])
        return cls(network, signature, facts, before)


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedText(Served):
    def serve(self, inputs: Tensors) -> Tensors:
        return labelled(self.network(inputs["tokens"]), self.facts["temperature"])


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedGenerator(Served):
    def serve(self, inputs: Tensors) -> Tensors:
        return {"image": self.network(inputs["noise"])}


def labelled(logits: tf.Tensor, temperature: float) -> Tensors:
    probabilities = tf.nn.softmax(logits / temperature)
    return {"probabilities": probabilities, "label": tf.argmax(logits, 1, tf.int32)}
