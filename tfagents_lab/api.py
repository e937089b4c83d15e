"""What the commands do, as functions. See docs/python.md.

Bad input raises `InputError`, and a run that fails raises `RunError`. No signal handler is
installed, so every function works in a notebook and on any thread.
"""

import concurrent.futures
import contextlib
import dataclasses
import logging
import os
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np

from tfagents_lab.acting.policy import Player
from tfagents_lab.config import commands, values
from tfagents_lab.config.run import EvaluateSettings, RunSettings
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.dagger import DaggerSettings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.config.trainers.off_policy import DOPSettings, DQNSettings
from tfagents_lab.config.trainers.on_policy import A3CSettings, PPOSettings
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.config.trainers.spiral import SpiralSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.config.worlds.gym import FROM_PYTHON
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime import command, evaluation, exporting, prediction, training
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.runtime.training import Outcome
from tfagents_lab.trainers.base.acting import WorldTrainer

__all__ = [
    "A3CSettings",
    "Agent",
    "ClassifierSettings",
    "DOPSettings",
    "DQNSettings",
    "DaggerSettings",
    "GANSettings",
    "InputError",
    "Outcome",
    "PPOSettings",
    "PoseSettings",
    "RunError",
    "RunSettings",
    "SegmenterSettings",
    "SpiralSettings",
    "TextSettings",
    "Training",
    "evaluate",
    "export",
    "load",
    "predict",
    "read_settings",
    "start",
    "train",
]

_log = logging.getLogger(__name__)

_Path = str | os.PathLike[str]
_EnvFactory = Callable[..., Any]  # Returns a gymnasium.Env, or for DOP, a PettingZoo one.
_EncoderFactory = Callable[[gymnasium.Space], keras.Layer]
_Expert = Callable[[Any], Any]


def read_settings(flagfile: _Path, **flags: Any) -> RunSettings:
    """The settings of a flag file, which may be a shipped one's name, with `flags` over them."""
    return commands.for_train(_arguments({"flagfile": flagfile, **flags}))


def train(
    settings: RunSettings,
    *,
    env: _EnvFactory | None = None,
    encoder: _EncoderFactory | None = None,
    expert_function: _Expert | None = None,
) -> Outcome:
    """Trains, or resumes, the run in `settings.run_dir`. A KeyboardInterrupt saves it first.

    Each function takes the place of the flag of its name.
    """
    return _train(settings, Stop(), env=env, encoder=encoder, expert_function=expert_function)


def start(
    settings: RunSettings,
    *,
    env: _EnvFactory | None = None,
    encoder: _EncoderFactory | None = None,
    expert_function: _Expert | None = None,
) -> "Training":
    """As `train`, but on a thread of its own."""
    functions = {"env": env, "encoder": encoder, "expert_function": expert_function}
    return Training(lambda stop: _train(settings, stop, **functions))


class Training:
    """A run in the background. If Python exits first, it is saved and stopped."""

    def __init__(self, run: Callable[[Stop], Outcome]) -> None:
        self._stop, self._outcome = Stop(), concurrent.futures.Future[Outcome]()
        # Not an executor's thread, which Python would join before it ends the main one.
        threading.Thread(target=self._run, args=[run], daemon=False).start()
        threading.Thread(target=self._stop_at_exit, daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._outcome.done()

    def wait(self, timeout: float | None = None) -> Outcome:
        """Raises what the run raised, or `TimeoutError`."""
        return self._outcome.result(timeout)

    def stop(self) -> Outcome:
        """Returns once the run is saved."""
        self._stop.request()
        return self.wait()

    def _run(self, run: Callable[[Stop], Outcome]) -> None:
        try:
            self._outcome.set_result(run(self._stop))
        except BaseException as error:
            _log.error("%s", error)  # Nobody may be waiting.
            self._outcome.set_exception(error)

    def _stop_at_exit(self) -> None:
        threading.main_thread().join()
        self._stop.request()


def evaluate(
    run_dir: _Path,
    *,
    env: _EnvFactory | None = None,
    encoder: _EncoderFactory | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Writes `evaluation.json`, and returns its content. `flags` are those of the command."""
    settings, request, parts = _open(run_dir, flags, env=env, encoder=encoder)
    with _keeping_global_state():
        if request.render:
            evaluation.show(settings, request, **parts)
            return {}
        return evaluation.evaluate(settings, request, **parts)


def predict(run_dir: _Path, paths: _Path | Iterable[_Path], **flags: Any) -> list[Path]:
    """Writes what the command does, and returns those files. `flags` are the command's."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    arguments = _arguments({"run_dir": run_dir, **flags})
    settings, request, found = commands.for_predict(
        [*arguments, *(str(Path(path).absolute()) for path in paths)]
    )
    _set_up(settings, {})
    with _keeping_global_state():
        return prediction.predict(settings, request, found)


def export(
    run_dir: _Path,
    *,
    env: _EnvFactory | None = None,
    encoder: _EncoderFactory | None = None,
    **flags: Any,
) -> Path:
    """Writes what the command does, and returns that folder. `flags` are the command's."""
    settings, request = commands.for_export(_arguments({"run_dir": run_dir, **flags}))
    parts = _set_up(settings, {"env": env, "encoder": encoder})
    with _keeping_global_state():
        return exporting.export(_marked(settings, parts), request, **parts)


def load(
    run_dir: _Path,
    *,
    env: _EnvFactory | None = None,
    encoder: _EncoderFactory | None = None,
    **flags: Any,
) -> "Agent":
    """The policy of a checkpoint, which acts as in `evaluate` with these flags."""
    settings, request, parts = _open(run_dir, flags, env=env, encoder=encoder)
    placement = evaluation.placement(settings)
    with placement.entered(), _keeping_global_state():
        trainer, step, _ = evaluation.load(settings, request.checkpoint, **parts)
    if not isinstance(trainer, WorldTrainer):
        raise InputError(f"--trainer={settings.trainer} has no policy to act with.")
    return Agent(trainer, step, placement.entered)


class Agent:
    """Plays one episode at a time. `network` is its Keras model, and `step` its checkpoint's."""

    def __init__(self, trainer: WorldTrainer, step: int, on_device: Callable[[], Any]) -> None:
        self.network, self.step = trainer.network, step
        self._world, self._on_device, self._first = trainer.world, on_device, True
        self._player = Player(trainer.policy, trainer.settings.temperature, trainer.settings.seed)

    def make_env(self, render_mode: str | None = None) -> gymnasium.Env:
        """A new environment of the run's first task, with its arguments and preprocessing."""
        return self._world.make_env(render_mode)

    def reset(self) -> None:
        """Clears a recurrent network's memory. Call it whenever an episode begins."""
        self._first = True

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The action for one observation, both as the Gymnasium environment has them."""
        with self._on_device():
            inputs = self._world.inputs_of(observation, action_mask)
            actions, self._first = self._player(inputs, np.array([self._first])), False
        return self._world.action_of(actions)


def _train(settings: RunSettings, stop: Stop, **functions: Any) -> Outcome:
    parts = _set_up(settings, functions)
    return training.train(_marked(settings, parts), stop, **parts)


def _open(
    run_dir: _Path, flags: dict[str, Any], **functions: Any
) -> tuple[RunSettings, EvaluateSettings, dict[str, Any]]:
    settings, request = commands.for_evaluate(_arguments({"run_dir": run_dir, **flags}))
    parts = _set_up(settings, functions)
    return _marked(settings, parts), request, parts


def _set_up(settings: RunSettings, functions: dict[str, Any]) -> dict[str, Any]:
    """Returns the functions that were given."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("Set KERAS_BACKEND=tensorflow before Keras is first imported.")
    command.show_messages(settings.verbosity)
    parts = {name: function for name, function in functions.items() if function is not None}
    for name, function in parts.items():
        if not hasattr(settings, name):
            raise InputError(f"--trainer={settings.trainer} takes no {name}.")
        if not callable(function) or isinstance(function, keras.Layer):
            raise InputError(f"{name} must be a function, not {function!r}. See docs/python.md.")
    return parts


def _marked(settings: RunSettings, parts: dict[str, Any]) -> RunSettings:
    marks: dict[str, Any] = dict.fromkeys(parts, FROM_PYTHON)
    return dataclasses.replace(settings, **marks)


@contextlib.contextmanager
def _keeping_global_state() -> Iterator[None]:
    """Building a trainer seeds the global generators and resets Keras's dtype policy."""
    python, numpy, dtypes = random.getstate(), np.random.get_state(), keras.config.dtype_policy()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        keras.config.set_dtype_policy(dtypes)


def _arguments(flags: dict[str, Any]) -> list[str]:
    return [f"--{name}={values.to_text(value)}" for name, value in flags.items()]
