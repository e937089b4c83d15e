"""A network with its distribution of actions, used in the same way with memory and without."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks.distributions import Distribution
from tfagents_lab.networks.encoders import Leaves
from tfagents_lab.networks.gated_attention import RECONSTRUCTION_ERROR
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.serving.model import Signature
from tfagents_lab.serving.policy import ServedPolicy

Inputs = Mapping[str, Any]


class Policy:
    """Memory is `[B, memory_size]`, or for a feed-forward network, an empty tuple."""

    def __init__(self, network: keras.Model, distribution: Distribution) -> None:
        self.network, self.distribution = network, distribution
        self.memory_size: int = getattr(network, "memory_size", 0)
        self.act = Compiled(self._act, any_batch_size=True)

    def build(self, leaves: Leaves) -> dict[str, tf.Tensor]:
        """Makes the network's weights, and returns a batch of one that it takes."""
        example = {n: tf.zeros([1, *leaf["shape"]], leaf["dtype"]) for n, leaf in leaves.items()}
        example |= {"memory": self.blank_memory(1)} if self.memory_size else {}
        self.network.build({name: tuple(each.shape) for name, each in example.items()})
        return example

    def blank_memory(self, batch: int) -> Any:
        return tf.zeros([batch, self.memory_size]) if self.memory_size else ()

    def step(self, inputs: Inputs, memory: Any) -> tuple[dict[str, tf.Tensor], Any]:
        """The `[B, ...]` outputs, and the next memory."""
        outputs = self.network({**inputs, "memory": memory} if self.memory_size else inputs)
        outputs.pop(RECONSTRUCTION_ERROR, None)  # So that acting does not run the decoder.
        return outputs, outputs.pop("memory", ())

    def unroll(self, inputs: Inputs, memory: Any, forget: tf.Tensor) -> dict[str, tf.Tensor]:
        """What `step` gave for `[T * B, ...]` inputs, as `[T, B, ...]`.

        Memory is cleared after each step where `forget` `[T, B]`.
        """
        network = self.network
        outputs = network.unroll(inputs, memory, forget) if self.memory_size else network(inputs)
        return {
            name: tf.reshape(value, [*forget.shape, *value.shape[1:]])
            for name, value in outputs.items()
        }

    def served(self, signature: Signature, before: keras.Layer | None = None) -> ServedPolicy:
        """For a policy with one choice, whose actions count from 0."""
        facts = {"sizes": [self.distribution.size], "starts": [0], "shape": []}
        return ServedPolicy(self.network, signature, facts, before)

    def _act(
        self, inputs: Inputs, memory: Any, uniform: tf.Tensor, temperature: tf.Tensor
    ) -> tuple[tf.Tensor, Any]:
        outputs, memory = self.step(inputs, memory)
        noise = temperature * self.distribution.noise(uniform)
        return self.distribution.sample(outputs, noise), memory


class Player:
    """Runs a policy on arrays, outside any graph, and keeps its memory between steps."""

    def __init__(self, policy: Policy, temperature: float, seed: Any) -> None:
        self._policy, self._temperature = policy, temperature
        self._random, self._memory = np.random.default_rng(seed), ()

    def keep(self, rows: np.ndarray) -> None:
        """The next batch holds only these rows of the last."""
        self._memory = nests.gather(self._memory, rows)

    def __call__(self, inputs: Inputs, first: np.ndarray) -> np.ndarray:
        """Actions for `[B, ...]` inputs. `first` `[B]` says where an episode begins."""
        policy, batch = self._policy, len(first)
        if first.all():
            self._memory = policy.blank_memory(batch)
        elif policy.memory_size and first.any():
            self._memory = tf.where(first[:, None], 0.0, self._memory)
        action, self._memory = policy.act(
            {name: tf.constant(value) for name, value in inputs.items()},
            self._memory,
            tf.constant(self._random.random((batch, policy.distribution.size), np.float32)),
            tf.constant(np.full((batch, 1), self._temperature, np.float32)),
        )
        return action.numpy()
