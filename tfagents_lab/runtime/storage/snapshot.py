"""What one checkpoint holds, and its `tf.train.Checkpoint` files.

Values are restored by name, and every name must match. TensorFlow's own restore follows
object references, and is silent about a variable that it does not reach.
"""

import contextlib
import dataclasses
import json
import math
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.budget import Count
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.optim import loss_scale, target
from tfagents_lab.runtime.contract import State

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


class DamagedError(Exception):
    """A checkpoint's files are missing, cut short or corrupt."""


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """The content of one checkpoint, in memory."""

    step: int
    seconds: float  # Of training so far.
    score: float  # In validation at this very step; NaN if there was none.
    identity: Mapping[str, str]
    variables: Mapping[str, Any]
    workers: Mapping[str, Any]  # The leaves of every worker's state, by `flatten_states`.
    rules: str = ""  # Of validation.
    pretrained: tuple[str, ...] = ()  # The variables that --init_from loaded.
    source: Path | None = None  # The prefix that it was read from.
    episodes: int = 0  # Of training so far.
    own_score: float = math.nan  # The trainer's own, which `--best_by` replaces in `score`.
    callbacks: str = ""  # Their state, by `CallbackState.to_text`.

    @property
    def count(self) -> Count:
        return Count(self.step, self.episodes)

    def write(self, prefix: Path) -> None:
        for name, value in self.variables.items():
            if value.dtype.is_floating and not np.isfinite(value).all():
                raise RunError(f"{name} is not finite at step {self.step:,}, so it was not saved.")
        leaves = {
            "step": np.int64(self.step),
            "episodes": np.int64(self.episodes),
            "seconds": np.float64(self.seconds),
            "score": np.float64(self.score),
            "own_score": np.float64(self.own_score),
            "callbacks": self.callbacks,
            "identity": json.dumps(self.identity),
            "rules": self.rules,
            "pretrained": json.dumps(self.pretrained),
            **{f"variables/{name}": value for name, value in self.variables.items()},
            **{f"workers/{name}": value for name, value in self.workers.items()},
        }
        tree: dict[str, Any] = {}
        for path, value in leaves.items():
            *parents, name = path.split("/")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            with tf.device("/CPU:0"):
                node[name] = tf.Variable(value, trainable=False)
        try:
            tf.train.Checkpoint(**tree).write(str(prefix))
        except tf.errors.OpError as error:
            raise OSError(_cause(error)) from error

    @classmethod
    def read(cls, prefix: Path) -> Self:
        with _reader(prefix) as reader:
            leaves = {
                _unescape(key.removesuffix(_VALUE)): reader.get_tensor(key)
                for key in reader.get_variable_to_shape_map()
                if key.endswith(_VALUE)
            }
            return cls(
                step=int(leaves["step"]),
                seconds=float(leaves["seconds"]),
                score=float(leaves["score"]),
                identity=json.loads(leaves["identity"]),
                variables=_below("variables/", leaves),
                workers=_below("workers/", leaves),
                rules=leaves["rules"].decode(),
                pretrained=tuple(json.loads(leaves["pretrained"])),
                source=prefix,
                episodes=int(leaves["episodes"]),
                own_score=float(leaves.get("own_score", leaves["score"])),  # 0.1 had neither.
                callbacks=leaves.get("callbacks", b"").decode(),
            )

    def restore(self, identity: Mapping[str, str], variables: Sequence[keras.Variable]) -> None:
        """Assigns every variable, or else none."""
        for fact in (*identity, *self.identity):
            if self.identity.get(fact) != identity.get(fact):
                raise InputError(
                    f"it was saved with {fact}: {self.identity.get(fact) or 'none'}, but this run "
                    f"has {identity.get(fact) or 'none'}"
                )
        wanted = by_path(variables)
        # Only `--precision=mixed_float16` has these, and a resume may change that flag.
        optional = {n for n in wanted.keys() ^ self.variables if n.endswith(f"/{loss_scale.NAME}")}
        # Release 0.1 never moved a user's batch norm, so its target network has the first values.
        optional |= {n for n in wanted.keys() - self.variables if n.startswith(target.STATISTICS)}
        wanted = {name: each for name, each in wanted.items() if name not in optional}
        for name in (name for name in (*wanted, *self.variables) if name not in optional):
            if name not in self.variables:
                raise InputError(f"it lacks the variable {name}")
            if name not in wanted:
                raise InputError(f"it holds {name}, which this run lacks")
            found = np.shape(self.variables[name])
            shape = tuple(wanted[name].shape)
            if found != shape:
                raise InputError(f"its {name} has shape {found}, but this run's has {shape}")
        for name, variable in wanted.items():
            variable.assign(self.variables[name])

    def restore_states(self, like: Sequence[State]) -> list[State] | None:
        """Returns the workers' states, or None if they have another number or shape than `like`."""
        wanted = flatten_states(like)
        if {name: np.shape(leaf) for name, leaf in self.workers.items()} != {
            name: tuple(leaf.shape) for name, leaf in wanted.items()
        }:
            return None
        leaves = [tf.constant(self.workers[name], leaf.dtype) for name, leaf in wanted.items()]
        return tf.nest.pack_sequence_as(list(like), leaves)


def read_standing(prefix: Path) -> tuple[int, float, str]:
    """Returns a checkpoint's step, score and rules of validation, and reads nothing else."""
    with _reader(prefix) as reader:
        step, score, rules = (f"{name}{_VALUE}" for name in ("step", "score", "rules"))
        text = reader.get_tensor(rules).decode()
        return int(reader.get_tensor(step)), float(reader.get_tensor(score)), text


def by_path(variables: Sequence[keras.Variable]) -> dict[str, keras.Variable]:
    named: dict[str, keras.Variable] = {}
    for variable in variables:
        if named.setdefault(variable.path, variable) is not variable:
            raise RunError(f"Two variables are named {variable.path}. Name their layers apart.")
    return named


def flatten_states(states: Sequence[State]) -> dict[str, tf.Tensor]:
    """Returns each leaf by its path, such as `0/env/goal`, in the order of `tf.nest.flatten`."""

    def leaves(node: Any, path: str) -> Iterator[tuple[str, tf.Tensor]]:
        if not tf.nest.is_nested(node):
            yield path, node
            return
        if isinstance(node, Mapping):
            children = sorted(node.items())
        else:
            children = list(zip(getattr(node, "_fields", range(len(node))), node, strict=True))
        for name, child in children:
            yield from leaves(child, f"{path}/{name}")

    return {path[1:]: leaf for path, leaf in leaves(list(states), "")}


@contextlib.contextmanager
def _reader(prefix: Path) -> Iterator[Any]:
    with contextlib.ExitStack() as stack:
        if re.search(r"[*?\[\\]", str(prefix.parent)):  # TensorFlow would take it for a pattern.
            link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "folder")
            link.symlink_to(prefix.parent.absolute())
            prefix = link / prefix.name
        try:
            yield tf.train.load_checkpoint(str(prefix))
        except (tf.errors.OpError, LookupError, ValueError, RuntimeError) as error:
            raise DamagedError(_cause(error)) from error


def _cause(error: Exception) -> str:
    text = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", getattr(error, "message", str(error)), flags=re.S)
    return text.strip().partition("\n")[0]


def _below(parent: str, leaves: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(parent): v for name, v in leaves.items() if name.startswith(parent)}


def _unescape(key: str) -> str:
    return key.replace("..", ".")
