"""Distributions of actions. Each reads its parameters from a network's outputs, `[..., A]` each."""

import abc
import math
from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.losses import imitation
from tfagents_lab.losses.entropy import categorical_entropy

Outputs = Mapping[str, tf.Tensor]

FORBIDDEN = -1e9  # A masked action's logit. Infinity would make the entropy NaN.
_TINY = 2.0**-25  # Keeps a uniform draw, a multiple of 2^-23, off 0.


def allowed(logits: tf.Tensor) -> tf.Tensor:
    """Returns the mask that a network has applied to its logits."""
    return tf.not_equal(logits, FORBIDDEN)


class Distribution(abc.ABC):
    size: int  # A, which is also the number of draws that one action takes.

    @abc.abstractmethod
    def noise(self, uniform: tf.Tensor) -> tf.Tensor:
        """Turns `[..., A]` uniform numbers into what `sample` takes."""

    @abc.abstractmethod
    def sample(self, outputs: Outputs, noise: tf.Tensor) -> tf.Tensor:
        """Samples with this noise.

        Scaling it by a temperature samples at that one, so 0 gives the mode.
        """

    @abc.abstractmethod
    def log_probability(self, outputs: Outputs, action: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def entropy(self, outputs: Outputs) -> tf.Tensor: ...

    @abc.abstractmethod
    def label(self, action: tf.Tensor) -> tf.Tensor:
        """Returns the `[..., A]` label of an expert that takes this action."""

    @abc.abstractmethod
    def follow(self, label: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns an action of the expert that says `label`."""

    @abc.abstractmethod
    def imitation_loss(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def similarity(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor:
        """Returns the cosine between the label and what the policy says."""


class Categorical(Distribution):
    """Independent choices among `sizes`, from `logits`. Actions are `[...]`, or `[..., parts]`."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = list(sizes)
        self.size = sum(sizes)

    def noise(self, uniform: tf.Tensor) -> tf.Tensor:
        return -tf.math.log(-tf.math.log(tf.maximum(uniform, _TINY)))  # Gumbel's.

    def sample(self, outputs: Outputs, noise: tf.Tensor) -> tf.Tensor:
        parts = [tf.argmax(part, -1, tf.int32) for part in self._split(outputs["logits"] + noise)]
        return tf.stack(parts, -1) if len(parts) > 1 else parts[0]

    def log_probability(self, outputs: Outputs, action: tf.Tensor) -> tf.Tensor:
        logs = tf.concat(list(map(tf.nn.log_softmax, self._split(outputs["logits"]))), axis=-1)
        # Picked from a flat array, as TensorFlow is slow along a short last axis.
        firsts = np.arange(0, logs.shape.num_elements(), self.size, dtype=np.int32)[:, None]
        starts = np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)
        places = action + (firsts + starts).reshape(action.shape)
        chosen = tf.gather(tf.reshape(logs, [-1]), places)
        return tf.reduce_sum(chosen, axis=-1) if len(self.sizes) > 1 else chosen

    def entropy(self, outputs: Outputs) -> tf.Tensor:
        return tf.add_n([categorical_entropy(part) for part in self._split(outputs["logits"])])

    def label(self, action: tf.Tensor) -> tf.Tensor:
        parts = tf.unstack(action, axis=-1) if len(self.sizes) > 1 else [action]
        return tf.concat(list(map(tf.one_hot, parts, self.sizes)), axis=-1)

    def follow(self, label: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.sample({"logits": tf.math.log(label + 1e-30)}, noise)

    def imitation_loss(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor:
        parts = self._split(outputs["logits"]), self._split(label)
        return tf.add_n(list(map(imitation.cross_entropy, *parts)))

    def similarity(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor:
        parts = self._split(outputs["logits"]), self._split(label)
        return tf.add_n(list(map(imitation.similarity, *parts))) / len(self.sizes)

    def _split(self, values: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(values, self.sizes, axis=-1) if len(self.sizes) > 1 else [values]


class Gaussian(Distribution):
    """Independent normals, from `mean` and `log_std`. Actions are `[..., A]`, not yet clipped."""

    def __init__(self, size: int) -> None:
        self.size = size

    def noise(self, uniform: tf.Tensor) -> tf.Tensor:
        return tf.math.ndtri(tf.maximum(uniform, _TINY))

    def sample(self, outputs: Outputs, noise: tf.Tensor) -> tf.Tensor:
        """A deterministic policy has no `log_std`, and takes the noise as it is."""
        return outputs["mean"] + tf.exp(outputs.get("log_std", 0.0)) * noise

    def log_probability(self, outputs: Outputs, action: tf.Tensor) -> tf.Tensor:
        action.shape.assert_is_compatible_with(outputs["mean"].shape)
        deviations = (tf.stop_gradient(action) - outputs["mean"]) * tf.exp(-outputs["log_std"])
        terms = tf.square(deviations) / 2 + outputs["log_std"] + math.log(2 * math.pi) / 2
        return -tf.reduce_sum(terms, axis=-1)

    def entropy(self, outputs: Outputs) -> tf.Tensor:
        return tf.reduce_sum(outputs["log_std"] + math.log(2 * math.pi * math.e) / 2, axis=-1)

    def label(self, action: tf.Tensor) -> tf.Tensor:
        return action

    def follow(self, label: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return label

    def imitation_loss(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor:
        """Returns the squared error of the mean.

        The likelihood of a sure expert would have no bound.
        """
        return tf.reduce_sum(tf.square(outputs["mean"] - tf.stop_gradient(label)), axis=-1)

    def similarity(self, outputs: Outputs, label: tf.Tensor) -> tf.Tensor:
        return -keras.losses.cosine_similarity(label, outputs["mean"])


class ByAgent:
    """Gives each of a team's n agents its own `[..., n]` log probability and entropy."""

    def __init__(self, joint: Distribution, agents: int) -> None:
        size = joint.size // agents
        self._agents = agents
        self._own = Categorical([size]) if isinstance(joint, Categorical) else Gaussian(size)

    def log_probability(self, outputs: Outputs, action: tf.Tensor) -> tf.Tensor:
        own = self._split(outputs)
        shape = own["logits"].shape[:-1] if "logits" in own else own["mean"].shape
        return self._own.log_probability(own, tf.reshape(action, shape))

    def entropy(self, outputs: Outputs) -> tf.Tensor:
        return self._own.entropy(self._split(outputs))

    def _split(self, outputs: Outputs) -> Outputs:
        return {
            name: tf.reshape(each, [*each.shape[:-1], self._agents, self._own.size])
            for name, each in outputs.items()
            if name in ("logits", "mean", "log_std")
        }
