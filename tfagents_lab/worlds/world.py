"""A kind of problem as trainers see it: spaces, environments, scores and a default network."""

import abc
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.acting.experts import Expert, FunctionExpert
from tfagents_lab.acting.policy import AuxiliaryLosses, Policy, PolicyFactory, user_model
from tfagents_lab.acting.rollouts import RETURN
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.networks.distributions import Categorical, Gaussian
from tfagents_lab.networks.encoders import SpaceEncoder
from tfagents_lab.networks.heads import VALUE, Heads, squashes
from tfagents_lab.networks.moments import LARGEST
from tfagents_lab.networks.own import OwnNetwork
from tfagents_lab.networks.pretrained import Weights
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.serving.model import Served, signature_of
from tfagents_lab.serving.policy import ServedPolicy


class World(abc.ABC):
    """A world knows no algorithm. It is built from its own settings and from those of the run.

    `with_expert` says that the trainer will ask for its expert. A subclass sets `observations`,
    which is the space of what the network is given, and `actions`.
    """

    settings_class: ClassVar[type[WorldSettings]] = WorldSettings
    observations: Observations
    actions: Actions
    outcome = RETURN  # The tag that says how well an episode went.
    stack = 1  # Frames along the first axis of each leaf of an observation, but the mask.
    goal: float | None = None  # The validation score at which a run is finished.
    needs_scaled_rewards = False  # Whether the trainer stands in for a wrapper that scaled them.

    def __init__(self, settings: Any, run: RunSettings, with_expert: bool = False) -> None:
        self.settings = settings
        self.run = run
        self.with_expert = with_expert
        self.batch: int = settings.envs_per_worker  # Environments of each worker.

    # Training

    @abc.abstractmethod
    def make_training_env(self) -> BatchEnv:
        """Returns the environments of all workers. It is called after any restore."""

    @functools.cached_property
    def env(self) -> BatchEnv:
        return self.make_training_env()

    @property
    def steps_as_tensors(self) -> bool:
        """Whether a rollout is all TensorFlow ops."""
        return self.env.can_be_saved

    def make_expert(self, policy: Policy) -> Expert:
        """Returns the world's own expert, if its settings have `has_expert`."""
        raise NotImplementedError

    def function_expert(self, function: Callable[[Any], Any], policy: Policy) -> Expert:
        """Returns the expert that asks a Python function for the action of each observation."""
        return FunctionExpert(function, self.observations, self.actions, policy.distribution)

    def augment(self, observation: Any, advice: Advice, uniform: tf.Tensor) -> tuple[Any, Advice]:
        """May replace `[N]` labelled observations by others, with a uniform number for each."""
        return observation, advice

    def close(self, worker: int) -> None:
        """Releases a worker's environments, once the run has ended."""
        self.cancel_scoring()
        self.env.close(worker)

    def cancel_scoring(self) -> None:  # noqa: B027 (optional)
        """Ends a validation that is under way, as its run has stopped."""

    def announce(self, *labels: str) -> None:  # noqa: B027 (optional)
        """Logs what the run has read of it, or only the lines with these labels."""

    # The policy

    @abc.abstractmethod
    def default_network(self, heads: Heads) -> keras.Model:
        """Returns a model named `network`, whose outputs are those of `networks.ActorCritic`."""

    def own_network(self, factory: PolicyFactory, heads: Heads) -> keras.Model:
        """Returns the network around what a user's `--policy` function makes."""
        model = user_model(factory, self.encoded_space(), heads)
        return OwnNetwork(model, self.leaves(), heads, **self.network_options(), name="network")

    def leaves(self) -> dict[str, dict[str, Any]]:
        """Returns what a network is told of each of its inputs."""
        return self.observations.describe()

    def encoded_space(self) -> gymnasium.Space:
        """Returns the space of what a user's layers are given. Standardised pixels are floats."""
        space = self.observations.encoded_space
        changed = {
            name: gymnasium.spaces.Box(-LARGEST, LARGEST, leaf["shape"])
            for name, leaf in self.leaves().items()
            if "grey_level" in leaf
        }
        if isinstance(space, gymnasium.spaces.Dict):
            return gymnasium.spaces.Dict({**space.spaces, **changed})
        return changed.get("observation", space)

    def make_encoder(self) -> keras.Layer:
        """Returns a new encoder of observations, for a critic that is apart from the policy."""
        return SpaceEncoder(self.leaves(), name="encoder")

    def network_options(self) -> dict[str, Any]:
        """Returns the first `log_std` of Box actions, and whether to `normalize` observations."""
        return {"log_std": None if self.actions.sizes else 0.0, "normalize": False}

    def auxiliary_losses(self, network: keras.Model) -> AuxiliaryLosses:
        """Returns the terms that the default network adds to the loss."""
        return AuxiliaryLosses()

    def make_policy(
        self, asked: Sequence[str], factory: PolicyFactory | None, temperature: float
    ) -> Policy:
        """Returns a policy with the heads that an algorithm has asked for."""
        actions = self.actions
        distribution = Categorical(actions.sizes) if actions.sizes else Gaussian(actions.dimensions)
        heads = {name: 1 if name == VALUE else distribution.size for name in asked}
        network = self.own_network(factory, heads) if factory else self.default_network(heads)
        losses = None if factory else self.auxiliary_losses(network)
        leaves = self.observations.describe()
        return Policy(network, distribution, leaves, temperature, losses, squashes(heads))

    # Scores

    @abc.abstractmethod
    def validate(self, policy: Policy, episodes: int) -> Validation:
        """Returns the score that chooses the best checkpoint, from this many episodes a task."""

    @abc.abstractmethod
    def evaluate(self, policy: Policy, episodes: int) -> Evaluation:
        """Returns the figures of `evaluation.json`, from episodes that validation does not play."""

    def film(self, policy: Policy, episodes: int, folder: Path) -> None:
        """Saves GIFs in the folder. `episodes` is the number that the evaluation had."""
        raise InputError("This run's world makes no videos.")

    def show(self, policy: Policy, episodes: int) -> None:
        """Plays episodes in a live window."""
        raise InputError("This run's world has no live window. Use --video.")

    # What a checkpoint rests on

    @abc.abstractmethod
    def identity(self) -> dict[str, str]:
        """Returns the facts that the weights are meaningless without."""

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str], network: keras.Model
    ) -> Mapping[str, np.ndarray]:
        """Returns the weights of a run of another `identity` as `--init_from` should load them."""
        return weights

    def import_weights(self, weights: Weights, network: keras.Model) -> Mapping[str, np.ndarray]:
        """Returns the PyTorch weights of its paper's code by the network's paths, or nothing."""
        return {}

    def worker_identity(self) -> str:
        """Returns what only the workers' states rest on."""
        return ""

    def validation_rules(self) -> list[str]:
        """Returns what a validation's score rests on besides the weights."""
        flags = self.settings.as_text()
        names = ("env", "env_kwargs", "evaluation_steps", "evaluation_temperature")
        general = [f"--{name}={flags.get(name, '')}" for name in names]
        return [*general, f"--validation_episodes={self.run.validation_episodes}"]

    def dynamics(self) -> str:
        """Returns the flags that decide which steps follow from an action, as replay saves them."""
        flags = {"env_kwargs": "", "end_on_life_loss": "false"} | self.settings.as_text()
        names = ("env", "env_kwargs", "end_on_life_loss")
        return " ".join(f"--{name}={flags[name]}" for name in names)

    # A trained policy outside a run

    def served(self, policy: Policy, facts: Mapping[str, Any]) -> Served:
        """Returns the policy on the observations and actions of `make_env`'s environment."""
        return ServedPolicy(policy.network, signature_of(policy.example_inputs), facts)

    @abc.abstractmethod
    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        """Returns a new Gymnasium environment of the first task."""

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        """Returns the network's batch of one for an observation of that environment."""
        if action_mask is not None:
            raise InputError("This run's policy takes no action_mask beside its observation.")
        return checked_inputs(self.observations, observation)

    def action_of(self, actions: np.ndarray) -> Any:
        """Returns that environment's action for the policy's batch of one."""
        action = self.actions.to_env(actions)[0]
        return action if action.shape or self.actions.dimensions else int(action)


def checked_inputs(observations: Observations, observation: Any) -> dict[str, np.ndarray]:
    """Returns a user's observation as a batch of one, or says how it differs from the space."""
    try:
        inputs = observations.stack([observation])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"Expected one observation of {observations.space}: {error}") from error
    if fault := observations.fault(inputs):
        raise InputError(f"Cannot act on {fault[1]}.")
    return inputs


def floats(*shape: int) -> gymnasium.spaces.Box:
    """Returns the space of unbounded floats of this shape."""
    return gymnasium.spaces.Box(-np.inf, np.inf, shape)


def checksum(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:8]
