"""Finds what would make a tensor environment silently wrong: impurity, shapes and types."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.host import conformance
from tfagents_lab.envs.spaces import MASK, Actions, Observations
from tfagents_lab.envs.tensor.batch import to_env
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import nests

_ROWS, _FEWER_ROWS = 7, 2  # Not 1, which any shape broadcasts to.
_STEPS_AT_START = 2
_RANDOM_OP = re.compile(r"Random|Truncated|ParameterizedTruncated|Multinomial|Rng|Stateful[^P]")
_STATEFUL_OP = re.compile(r"Assign|Resource(Scatter|StridedSliceAssign|Apply)|(Eager)?PyFunc$")
_REMEDY = "Take all chance from `noise`, and keep all that changes in the state."


def check_tensor_env(env: TensorEnv, steps: int = 200) -> None:
    """Plays random steps, and raises an `InputError` that names the first fault that it finds.

    It checks shapes, types and ranges, that `reset`, `step`, `observe` and `info` compile and are
    pure, and that no environment of a batch depends on another.
    """
    if not isinstance(env, TensorEnv):
        raise InputError(f"Expected an instance of a subclass of api.TensorEnv, not {env!r}.")
    if remark := _Checker(type(env).__name__, env).play(steps):
        raise InputError(remark)


def at_start(task: str, env: TensorEnv) -> None:
    """Checks a few steps. As in other environments, a value a little out of bounds may pass."""
    _Checker(task, env).play(_STEPS_AT_START)


class _Checker:
    def __init__(self, task: str, env: TensorEnv) -> None:
        self._task = task
        self._env = env
        conformance.check_spaces(task, env)
        for name, least in (("reset_noise", 0), ("step_noise", 0), ("max_episode_steps", 1)):
            value = getattr(env, name)
            if not (isinstance(value, int) and value >= least) and (value, least) != (None, 1):
                raise self._fault(name, f"is {value!r}, and not a whole number from {least} up.")
        self._observations = Observations(env.observation_space)
        self._actions = Actions(env.action_space)
        self._random = np.random.default_rng(0)
        self._graphs: dict[str, Callable[..., Any]] = {}

    def play(self, steps: int) -> str | None:
        """Returns the first remark on a value outside its bounds."""
        env = self._env
        state = self._call("reset", self._noise(env.reset_noise))
        self._check_state(state)
        ages = np.zeros(_ROWS)
        seen = self._observe(state)
        remark = conformance.check_ranges(self._task, self._observations, seen)
        for _ in range(steps):
            result = self._call("step", state, self._action(seen), self._noise(env.step_noise))
            ages += 1
            ended = self._check_step(state, result) | (ages == env.max_episode_steps)
            last = self._observe(result[0])
            remark = remark or conformance.check_ranges(self._task, self._observations, last)
            fresh = self._call("reset", self._noise(env.reset_noise))
            state = nests.select(tf.constant(ended), fresh, result[0])
            ages[ended] = 0
            seen = self._observe(state)
        return remark

    # Purity

    def _call(self, method: str, *arguments: Any) -> Any:
        """Returns the method's result. Its first call is tried in several ways."""
        if method in self._graphs:
            return self._graphs[method](*arguments)
        first = self._eagerly(method, arguments)
        if method != "step" or isinstance(first, tuple | list):
            self._require_rows(method, first)
        attributes = dict(vars(self._env))
        again = self._eagerly(method, arguments)
        for name, value in vars(self._env).items():
            if attributes.get(name) is not value:
                raise self._fault(method, f"is not pure: it changes self.{name}. {_REMEDY}")
        graph = self._traced(method, arguments)
        if not _close(first, again) or not _close(first, graph(*arguments)):
            raise self._fault(
                method, f"is not pure: the same arguments gave two results. {_REMEDY}"
            )
        if not _close(_fewer(first), self._eagerly(method, _fewer(arguments))):
            raise self._fault(
                method,
                "mixes the environments of a batch: one's result depends on the others. Look for a "
                "sum, norm or the like without an axis.",
            )
        self._graphs[method] = graph
        return first

    def _eagerly(self, method: str, arguments: Any) -> Any:
        try:
            return getattr(self._env, method)(*tf.nest.map_structure(tf.identity, arguments))
        except Exception as error:
            given = tf.nest.map_structure(_described, list(arguments))
            cause = re.sub(r"\{\{.*?\}\} ", "", f"{type(error).__name__}: {error}")
            raise self._fault(method, f"failed on {given}: {cause}") from error

    def _traced(self, method: str, arguments: Any) -> Callable[..., Any]:
        function = tf.function(lambda *given: getattr(self._env, method)(*given), autograph=False)
        try:
            concrete = function.get_concrete_function(*arguments)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].partition(". ")[0]
            raise self._fault(
                method,
                f"does not compile ({type(error).__name__}: {cause}). Use TensorFlow's functions "
                "on tensors, and tf.where in place of if.",
            ) from error
        graph = concrete.graph.as_graph_def()
        inner = (node for each in graph.library.function for node in each.node_def)
        for op in (node.op for node in (*graph.node, *inner)):
            if _RANDOM_OP.match(op) or _STATEFUL_OP.match(op):
                raise self._fault(method, f"is not pure: it uses the op {op}. {_REMEDY}")
        for leaf in tf.nest.flatten(concrete.structured_outputs):
            if not leaf.shape.is_fully_defined():
                raise self._fault(
                    method, f"gives a shape, {leaf.shape}, that is unknown before it runs."
                )
        return function

    # Shapes and types

    def _require_rows(self, method: str, result: Any) -> None:
        named = {"": result}
        if method == "step":
            if len(result) != 4:
                raise self._fault(method, "must return (state, reward, terminated, truncated).")
            names = ("state", "reward", "terminated", "truncated")
            named = {f" as {name}": part for name, part in zip(names, result, strict=True)}
        for place, part in named.items():
            if part is False and place.endswith("ted"):
                continue
            for leaf in tf.nest.flatten(part):
                if not tf.is_tensor(leaf) or leaf.shape[:1] != [_ROWS] or leaf.dtype == tf.string:
                    raise self._fault(
                        method,
                        f"gave {_described(leaf)}{place} for a batch of {_ROWS}. Each part must be "
                        "a tensor of numbers or flags, whose first axis is the batch.",
                    )

    def _check_state(self, state: Any) -> None:
        if not tf.nest.flatten(state):
            raise self._fault("reset", "gave a state that holds no tensor.")

    def _check_step(self, state: Any, result: Any) -> np.ndarray:
        """Returns where an episode has ended."""
        after, reward, *flags = result
        before, now = (tf.nest.map_structure(_described, each) for each in (state, after))
        if before != now or type(state) is not type(after):
            raise self._fault("step", f"gave the state {now}, but reset gave {before}.")
        if getattr(reward, "shape", None) != [_ROWS]:
            raise self._fault("step", f"gave {_described(reward)} as reward, and not [{_ROWS}].")
        if not np.isfinite(reward).all():
            raise self._fault("step", "gave a NaN or infinite reward.")
        for name, flag in zip(("terminated", "truncated"), flags, strict=True):
            if np.asarray(flag).dtype != bool or np.shape(flag) not in ((), (_ROWS,)):
                raise self._fault(
                    "step", f"gave {_described(flag)} as {name}, and not bool[{_ROWS}]."
                )
        return np.logical_or(*flags)

    def _observe(self, state: Any) -> dict[str, np.ndarray]:
        observations = self._observations
        observation = tf.nest.map_structure(np.asarray, self._call("observe", state))
        try:
            for leaf in observations.leaves.values():
                if (shape := np.shape(leaf.of(observation))) != (_ROWS, *leaf.shape):
                    raise InputError(
                        f"The {leaf.label} has shape {shape}, but a batch of {_ROWS} of its space "
                        f"has {(_ROWS, *leaf.shape)}."
                    )
            first_row = tf.nest.map_structure(lambda leaf: leaf[0], observation)
            conformance.check_parts(observations, first_row)
            arrays = observations.copy(observation)
        except InputError as error:
            raise self._fault("observe", f"does not fit the observation space. {error}") from None
        if fault := observations.fault(arrays):
            raise self._fault("observe", f"gave {fault[1]}.")
        info = self._call("info", state)
        if not isinstance(info, Mapping) or any(
            not isinstance(name, str) or getattr(value, "shape", None) != [_ROWS]
            for name, value in info.items()
        ):
            given = tf.nest.map_structure(_described, info)
            raise self._fault("info", f"gave {given}, and not a tensor of [{_ROWS}] for each name.")
        return arrays

    # Random inputs

    def _noise(self, size: int) -> tf.Tensor:
        return tf.constant(self._random.random((_ROWS, size), np.float32))

    def _action(self, seen: Mapping[str, np.ndarray]) -> tf.Tensor:
        """Returns actions that any mask allows."""
        actions = self._actions
        draws = self._random.uniform(-1, 1, (_ROWS, actions.dimensions or sum(actions.sizes)))
        if actions.dimensions:
            return to_env(actions, tf.constant(1.5 * draws, tf.float32))
        if self._observations.masked and seen[MASK].shape == draws.shape:
            draws += 2 * seen[MASK]
        parts = np.split(draws, np.cumsum(actions.sizes[:-1], dtype=int), axis=1)
        choices = np.stack([part.argmax(axis=1) for part in parts], axis=1)
        return to_env(actions, tf.constant(choices, tf.int32))

    def _fault(self, member: str, text: str) -> InputError:
        return InputError(f"In {self._task}, {member} {text}")


def _described(leaf: Any) -> str:
    if tf.is_tensor(leaf):
        return f"{leaf.dtype.name}{leaf.shape.as_list()}"
    return f"a {type(leaf).__name__}"


def _fewer(nest: Any) -> Any:
    return tf.nest.map_structure(lambda x: x[:_FEWER_ROWS] if tf.is_tensor(x) else x, nest)


def _close(first: Any, second: Any) -> bool:
    """Compares up to rounding, as compiling or another size of batch may change the last bits."""
    pairs = zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=False)
    return all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True)
        for a, b in pairs
    )
