"""A problem as trainers see it: its environments, the policy that fits them, and its evaluation."""

import abc
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np

from tfagents_lab.acting.policy import Policy
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.serving.model import Served, signature_of


class World(abc.ABC):
    policy: Policy
    batch: int  # Environments of each worker.
    stack: int = 1  # Frames along the first axis of each leaf of an observation, but the mask.
    outcome: str  # The tag that says how well an episode went.
    example_inputs: Mapping[str, Any]

    @property
    @abc.abstractmethod
    def env(self) -> BatchEnv:
        """First used after the variables are restored."""

    @property
    def variables(self) -> list[keras.Variable]:
        return self.policy.network.weights

    @abc.abstractmethod
    def identity(self) -> dict[str, str]: ...

    def worker_identity(self) -> str:
        return ""

    def validation_rules(self) -> list[str]:
        """What its scores rest on, besides the flags that every world has."""
        return []

    @abc.abstractmethod
    def validate(self, episodes: int, tags: Sequence[str]) -> Validation:
        """Its scalars are those of `tags` that the world can measure."""

    @abc.abstractmethod
    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation: ...

    def show(self, episodes: int) -> None:
        raise InputError("This run's world has no live window. Use --video.")

    def served(self) -> Served:
        """The policy, on the observations and actions of the world's Gymnasium environment."""
        return self.policy.served(signature_of(self.example_inputs))

    def close(self, worker: int) -> None:
        """Called for each worker, once the run has ended."""
        self.env.close(worker)

    @abc.abstractmethod
    def make_env(self, render_mode: str | None) -> gymnasium.Env: ...

    @abc.abstractmethod
    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        """The network's batch of one for an observation of the world's Gymnasium environment."""

    @abc.abstractmethod
    def action_of(self, actions: np.ndarray) -> Any:
        """That environment's action for the policy's batch of one."""


def checksum(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:8]
