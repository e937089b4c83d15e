"""A network with its distribution of actions, used in the same way with memory and without."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.networks.distributions import Distribution
from tfagents_lab.networks.encoders import Leaves
from tfagents_lab.networks.heads import FOR_ACTING, Heads
from tfagents_lab.networks.training_mode import TrainingMode
from tfagents_lab.plumbing import nests
from tfagents_lab.plumbing.user_code import as_input_error
from tfagents_lab.runtime.compiled import Compiled

Inputs = Mapping[str, Any]
Outputs = dict[str, tf.Tensor]
PolicyFactory = Callable[[gymnasium.Space, Heads], keras.Layer]  # What `--policy` names.


class Term(NamedTuple):
    """A term of a loss, with a value for each sample."""

    weight: float | tf.Tensor
    values: tf.Tensor


class AuxiliaryLosses:
    """The terms, by their names in the logs, that a network adds to whichever loss trains it."""

    def of_outputs(self, outputs: Outputs, advice: Advice | None) -> dict[str, Term]:
        """Returns those that follow from its outputs, and from an expert's advice if any."""
        return {}

    def of_transitions(self, before: Inputs, action: tf.Tensor, after: Inputs) -> dict[str, Term]:
        """Returns those that follow from one step of each environment."""
        return {}


class Policy:
    """Builds the network for observations with these `leaves`, and runs it.

    Memory is `[B, memory_size]`, or for a feed-forward network, an empty tuple. `temperature` is
    the noise of its actions when it is scored. If it is `squashed`, an action is the tanh of a draw
    from the distribution.
    """

    def __init__(
        self,
        network: keras.Model,
        distribution: Distribution,
        leaves: Leaves,
        temperature: float = 0.0,
        auxiliary_losses: AuxiliaryLosses | None = None,
        squashed: bool = False,
    ) -> None:
        self.network = network
        self.distribution = distribution
        self.squashed = squashed
        self.temperature = temperature
        self.auxiliary_losses = auxiliary_losses or AuxiliaryLosses()
        self.memory_size: int = getattr(network, "memory_size", 0)
        self.example_inputs = {
            name: tf.zeros([1, *leaf["shape"]], leaf["dtype"]) for name, leaf in leaves.items()
        }
        if self.memory_size:
            self.example_inputs["memory"] = self.blank_memory(1)
        if not network.built:
            network.build({name: tuple(x.shape) for name, x in self.example_inputs.items()})
        self.training = TrainingMode(network, self.example_inputs)
        self.act = Compiled(self._act, any_batch_size=True)

    def at(self, temperature: float) -> "Policy":
        """Returns the same policy at another temperature."""
        other = copy.copy(self)
        other.temperature = temperature
        return other

    def blank_memory(self, batch: int) -> Any:
        return tf.zeros([batch, self.memory_size]) if self.memory_size else ()

    def step(self, inputs: Inputs, memory: Any, *further: str) -> tuple[Outputs, Any]:
        """Returns the `[B, ...]` outputs that acting needs, any `further`, and the next memory."""
        outputs = self.network({**inputs, "memory": memory} if self.memory_size else inputs)
        needed = {name: outputs[name] for name in (*FOR_ACTING, *further) if name in outputs}
        return needed, outputs["memory"] if self.memory_size else ()

    def sample(self, outputs: Outputs, noise: tf.Tensor) -> tf.Tensor:
        """Returns actions, with this `noise` of the distribution's. Zeros give the likeliest."""
        drawn = self.distribution.sample(outputs, noise)
        return tf.tanh(drawn) if self.squashed else drawn

    def unroll(self, inputs: Inputs, memory: Any, forget: tf.Tensor) -> Outputs:
        """Returns all outputs for `[T * B, ...]` inputs, as `[T, B, ...]`.

        Memory is cleared after each step where `forget` `[T, B]`.
        """
        network = self.network
        outputs = network.unroll(inputs, memory, forget) if self.memory_size else network(inputs)
        return nests.split_time(dict(outputs), forget.shape)

    def _act(
        self, inputs: Inputs, memory: Any, uniform: tf.Tensor, temperature: tf.Tensor
    ) -> tuple[tf.Tensor, Any]:
        outputs, memory = nests.never_alone(self.step, inputs, memory)
        noise = temperature * self.distribution.noise(uniform)
        return self.sample(outputs, noise), memory


def user_model(factory: PolicyFactory, space: gymnasium.Space, heads: Heads) -> keras.Layer:
    """Calls a user's `--policy` function. The names of its weights begin with `network/`."""
    with keras.name_scope("network"), as_input_error("The call policy(space, heads) failed"):
        model = factory(space, dict(heads))
    if not isinstance(model, keras.Layer):
        raise InputError(f"The policy function returned {model!r}, and not a Keras model.")
    return model


class Player:
    """Runs a policy on arrays, outside any graph, and keeps its memory between steps."""

    def __init__(self, policy: Policy, seed: Any) -> None:
        self._policy = policy
        self._random = np.random.default_rng(seed)
        self._memory: Any = ()

    def keep(self, rows: np.ndarray) -> None:
        """Says that the next batch holds only these rows of the last."""
        self._memory = nests.gather(self._memory, rows)

    def __call__(self, inputs: Inputs, first: np.ndarray) -> np.ndarray:
        """Returns actions for `[B, ...]` inputs. `first` `[B]` says where an episode begins."""
        policy = self._policy
        batch = len(first)
        if first.all():
            self._memory = policy.blank_memory(batch)
        elif policy.memory_size and first.any():
            self._memory = tf.where(first[:, None], 0.0, self._memory)
        action, self._memory = policy.act(
            {name: tf.constant(value) for name, value in inputs.items()},
            self._memory,
            tf.constant(self._random.random((batch, policy.distribution.size), np.float32)),
            tf.constant(np.full((batch, 1), policy.temperature, np.float32)),
        )
        return action.numpy()
