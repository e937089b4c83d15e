"""What the commands do, as functions. See docs/how-to/python.md.

Bad input raises `InputError`, and a run that fails raises `RunError`. No signal handler is
installed, so every function works in a notebook and on any thread.
"""

import concurrent.futures
import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np

from tfagents_lab.acting.policy import Player
from tfagents_lab.config import commands, values
from tfagents_lab.config.imports import FROM_PYTHON
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import options, setting
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.continuous import SACSettings, TD3Settings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.config.trainers.imitation import CloningSettings, DaggerSettings
from tfagents_lab.config.trainers.off_policy import DQNSettings
from tfagents_lab.config.trainers.on_policy import A3CSettings, IMPALASettings, PPOSettings
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.config.trainers.spiral import SpiralSettings
from tfagents_lab.config.trainers.supervised import SupervisedSettings
from tfagents_lab.config.trainers.teams import DOPSettings, MAPPOSettings, QMIXSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.envs.tensor.check import check_tensor_env
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing import generators
from tfagents_lab.runtime import command, evaluation, exporting, prediction, training
from tfagents_lab.runtime.callback import Callback, RunControl
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.runtime.training import Outcome
from tfagents_lab.serving.predictor import Predictor
from tfagents_lab.trainers.base.acting import WorldTrainer
from tfagents_lab.trainers.base.on_data import DataTrainer
from tfagents_lab.trainers.ppo import PPO, Minibatch
from tfagents_lab.worlds.gym import GymWorld
from tfagents_lab.worlds.world import World

__all__ = [
    "PPO",
    "A3CSettings",
    "Agent",
    "Callback",
    "ClassifierSettings",
    "CloningSettings",
    "DOPSettings",
    "DQNSettings",
    "DaggerSettings",
    "GANSettings",
    "GymSettings",
    "GymWorld",
    "IMPALASettings",
    "InputError",
    "MAPPOSettings",
    "Minibatch",
    "Outcome",
    "PPOSettings",
    "PoseSettings",
    "Predictor",
    "QMIXSettings",
    "RunControl",
    "RunError",
    "RunSettings",
    "SACSettings",
    "SegmenterSettings",
    "SpiralSettings",
    "SupervisedSettings",
    "TD3Settings",
    "TensorEnv",
    "TextSettings",
    "Training",
    "World",
    "WorldSettings",
    "check_tensor_env",
    "evaluate",
    "export",
    "load",
    "predict",
    "read_settings",
    "setting",
    "start",
    "train",
]

_log = logging.getLogger(__name__)

_Path = str | os.PathLike[str]


def read_settings(flagfile: _Path, **flags: Any) -> RunSettings:
    """Returns the settings of a flag file.

    Args:
        flagfile: A path, or the name of a shipped file, such as `"cartpole_ppo"`.
        flags: Values that take the place of the file's, such as `steps=50_000`.
    """
    return commands.for_train(_arguments({"flagfile": flagfile, **flags}))


def train(settings: RunSettings, *, resume: bool = False, **objects: Any) -> Outcome:
    """Trains a new run, or resumes the same experiment. A KeyboardInterrupt saves it first.

    Args:
        settings: Those of a settings class, or of `read_settings`.
        resume: Whether to go on in `settings.run_dir` even if its run had other flags.
        objects: Your own parts, such as `env`, `policy` or `model`. Each takes the place of the
            flag of its name.
    """
    return _train(settings, Stop(), resume, objects)


def start(settings: RunSettings, *, resume: bool = False, **objects: Any) -> "Training":
    """Does what `train` does, on a thread of its own, and returns at once."""
    return Training(lambda stop: _train(settings, stop, resume, objects))


class Training:
    """A run in the background. If Python exits first, it is saved and stopped."""

    def __init__(self, run: Callable[[Stop], Outcome]) -> None:
        self._stop = Stop()
        self._outcome = concurrent.futures.Future[Outcome]()
        # Not an executor's thread, which Python would join before it ends the main one.
        threading.Thread(target=self._run, args=[run], daemon=False).start()
        threading.Thread(target=self._stop_at_exit, daemon=True).start()

    @property
    def running(self) -> bool:
        """Whether the run has yet to finish, stop or fail."""
        return not self._outcome.done()

    def wait(self, timeout: float | None = None) -> Outcome:
        """Waits for the run to end. It raises what the run raised, or else `TimeoutError`."""
        return self._outcome.result(timeout)

    def stop(self) -> Outcome:
        """Stops the run, and returns once it is saved."""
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


def evaluate(run_dir: _Path, **flags: Any) -> dict[str, Any]:
    """Scores a run's best checkpoint, writes `evaluation.json`, and returns its content.

    Args:
        run_dir: The run's folder.
        flags: Those of the `evaluate` command, such as `episodes=10`, and any objects that
            `train` was given.
    """
    arguments, objects = _split(run_dir, flags)
    settings, request = commands.for_evaluate(arguments)
    settings = _set_up(settings, objects)
    with _keeping_global_state():
        if request.render:
            evaluation.show(settings, request, **objects)
            return {}
        return evaluation.evaluate(settings, request, **objects)


def predict(run_dir: _Path, paths: _Path | Iterable[_Path], **flags: Any) -> list[Path]:
    """Writes a trained model's predictions for some files, and returns the paths that it wrote.

    Args:
        run_dir: The run's folder.
        paths: Files or folders to predict on.
        flags: Those of the `predict` command, such as `out`, and any `model` that `train` had.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    arguments, objects = _split(run_dir, flags)
    settings, request, found = commands.for_predict(
        [*arguments, *(str(Path(path).absolute()) for path in paths)]
    )
    settings = _set_up(settings, objects)
    with _keeping_global_state():
        return prediction.predict(settings, request, found, **objects)


def export(run_dir: _Path, **flags: Any) -> Path:
    """Exports a run's best checkpoint for other programs, and returns the export's folder.

    Args:
        run_dir: The run's folder.
        flags: Those of the `export` command, such as `format`, and any objects that `train` had.
    """
    arguments, objects = _split(run_dir, flags)
    settings, request = commands.for_export(arguments)
    settings = _set_up(settings, objects)
    with _keeping_global_state():
        return exporting.export(settings, request, **objects)


def load(run_dir: _Path, **flags: Any) -> "Agent | Predictor":
    """Loads a run's best checkpoint: an `Agent` for a policy, and else a `Predictor`.

    Args:
        run_dir: The run's folder.
        flags: Those of the `evaluate` command, such as `checkpoint="latest"`, and any objects
            that `train` was given. An agent acts as `evaluate` would under them.
    """
    arguments, objects = _split(run_dir, flags)
    settings, request = commands.for_evaluate(arguments)
    settings = _set_up(settings, objects)
    placement = evaluation.placement(settings)
    with placement.entered(), _keeping_global_state():
        trainer, step, _ = evaluation.load(settings, request.checkpoint, **objects)
        if isinstance(trainer, DataTrainer):
            return Predictor(trainer.served(), step, placement.entered)
    if not isinstance(trainer, WorldTrainer):
        raise InputError(f"--trainer={settings.trainer} has no policy to act with.")
    return Agent(trainer, step, placement.entered)


class Agent:
    """A trained policy, which plays one episode at a time.

    `network` is its Keras model, and `step` is the step of its checkpoint.
    """

    def __init__(self, trainer: WorldTrainer, step: int, on_device: Callable[[], Any]) -> None:
        self.network = trainer.network
        self.step = step
        self._world = trainer.world
        self._on_device = on_device
        self._first = True
        self._player = Player(trainer.scored_policy, trainer.settings.seed)

    def make_env(self, render_mode: str | None = None) -> gymnasium.Env:
        """Returns a new environment of the run's first task, with its preprocessing."""
        return self._world.make_env(render_mode)

    def reset(self) -> None:
        """Clears a recurrent network's memory. Call it whenever an episode begins."""
        self._first = True

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Returns the action for one observation, both as the Gymnasium environment has them."""
        with self._on_device():
            inputs = self._world.inputs_of(observation, action_mask)
            actions = self._player(inputs, np.array([self._first]))
        self._first = False
        return self._world.action_of(actions)


def _train(settings: RunSettings, stop: Stop, resume: bool, objects: dict[str, Any]) -> Outcome:
    objects = {name: each for name, each in objects.items() if each is not None}
    if isinstance(own := objects.get("trainer"), type):
        del objects["trainer"]
        settings = settings.replaced(trainer=f"{own.__module__}:{own.__qualname__}")
    settings = _set_up(settings.replaced(resume=True) if resume else settings, objects)
    return training.train(settings, stop, **objects)


def _split(run_dir: _Path, flags: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """Returns a command's arguments, and apart from them, the user's objects."""
    takes_object = _taking_objects(commands.saved(Path(run_dir).expanduser()))
    flags = {k: v for k, v in flags.items() if v is not None or k not in takes_object}
    objects = {
        name: value for name, value in flags.items() if name in takes_object and not _is_text(value)
    }
    others = {name: value for name, value in flags.items() if name not in objects}
    return _arguments({"run_dir": run_dir, **others}), objects


def _set_up(settings: RunSettings, objects: dict[str, Any]) -> RunSettings:
    """Returns the settings with `python` as the flag of each object.

    One that is only a name becomes the flag's value, and is taken out of `objects`.
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("Set KERAS_BACKEND=tensorflow before Keras is first imported.")
    command.show_messages(settings.verbosity)
    names = {name: objects.pop(name) for name in list(objects) if _is_text(objects[name])}
    marks = names | dict.fromkeys(objects, FROM_PYTHON)
    takes_object = _taking_objects(type(settings).composed(settings.as_text() | marks))
    for name in marks.keys() - takes_object:
        raise InputError(
            f"--trainer={settings.trainer} takes no object named {name}. A flag's value belongs in "
            "the settings."
        )
    return settings.replaced(**marks)


def _is_text(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _taking_objects(settings: RunSettings | type[RunSettings]) -> set[str]:
    settings_class = settings if isinstance(settings, type) else type(settings)
    return {option.name for option in options(settings_class) if option.spec.from_python}


@contextlib.contextmanager
def _keeping_global_state() -> Iterator[None]:
    """Restores the global generators and Keras's dtype policy, which building a trainer resets."""
    dtypes = keras.config.dtype_policy()
    try:
        with generators.kept():
            yield
    finally:
        keras.config.set_dtype_policy(dtypes)


def _arguments(flags: dict[str, Any]) -> list[str]:
    return [f"--{name}={values.to_text(value)}" for name, value in flags.items()]
