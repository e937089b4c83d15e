"""A user's trainer, as small as one can be, that misbehaves on request."""

import dataclasses
import threading
import time

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import setting
from tfagents_lab.io import files
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import (
    Collected,
    Evaluation,
    Scalars,
    Trainer,
    Validation,
    Worker,
)
from tfagents_lab.runtime.streams import Draws, Stream

STEPS_PER_COLLECT = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProbeSettings(OptimizerSettings, RunSettings):
    """Probe"""

    trainer: str = "tests.support.probe:Probe"
    fault: str = setting("", "What goes wrong: raise, exit, stall, learn, nan or video.")
    fault_at: int = setting(0, "The step from which it does.")
    pause: float = setting(0.0, "Seconds that each collect takes.")
    size: int = setting(3, "Inputs of the network.")
    extra_layer: bool = setting(False, "Whether the network has a second layer.")
    best_at: int = setting(0, "The validation score peaks after this many updates.")
    task: str = setting("task", "Prefix of the tasks' names.")


class Probe(Trainer):
    """Fits a line to noise."""

    settings_class = ProbeSettings

    def __init__(self, settings):
        super().__init__(settings)
        layers = [keras.Input((settings.size,)), keras.layers.Dense(1, name="line")]
        layers += [keras.layers.Dense(1, name="extra")] * settings.extra_layer
        self.network = keras.Sequential(layers, name="network")
        self.updater = Updater(self.network.trainable_weights, settings)
        self.updates = keras.Variable(0, dtype="int64", trainable=False, name="updates")
        self.gradients, self._apply = Compiled(self._gradients), Compiled(self.updater.apply)

    def _gradients(self, seed, drift):
        inputs = Draws(seed).uniform([4, self.settings.size])
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.network(inputs) - drift))
        return tape.gradient(loss, self.updater.weights), drift + inputs[0, 0] - 0.5

    def variables(self):
        return [*self.network.weights, *self.updater.variables, self.updates]

    def make_worker(self, index):
        return _Worker(self, index)

    def faulty(self, kind, step):
        return self.settings.fault == kind and step >= self.settings.fault_at

    def learn(self, experiences, step):
        rate = self.updater.learning_rate(step, self.settings.steps)
        for gradients in experiences:
            self._apply(gradients, tf.constant(rate, tf.float32))
            self.updates.assign_add(1)
        if self.faulty("learn", step):
            raise KeyError("half way through an update")
        if self.faulty("nan", step):
            self.network.weights[1].assign([np.nan])
        return [Scalars.of({"Learning Rate": rate})]

    def validate(self):
        return Validation(-abs(int(self.updates.numpy()) - self.settings.best_at))

    def example_inputs(self):
        return tf.zeros([1, self.settings.size])


class _Worker(Worker):
    def __init__(self, trainer, index):
        self._trainer, self._index = trainer, index
        self._stream = Stream(trainer.settings.seed, index)
        self.tasks = (f"{trainer.settings.task}-{index}",)

    def initial_state(self, step):
        return {"drift": tf.constant(0.0)}

    def collect(self, state, step):
        trainer = self._trainer
        time.sleep(trainer.settings.pause)
        if self._index == 1:
            if trainer.faulty("raise", step):
                raise ZeroDivisionError("the simulator broke")
            if trainer.faulty("exit", step):
                raise SystemExit(0)
            if trainer.faulty("stall", step):
                threading.Event().wait()
        gradients, drift = trainer.gradients(self._stream.seed(step), state["drift"])
        figures = {"Drift": float(drift), "Device": int(gradients[0].backing_device[-1])}
        scalars = [Scalars.of(figures, self.tasks[0])]
        return Collected(STEPS_PER_COLLECT, gradients, {"drift": drift}, scalars)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoredSettings(ProbeSettings):
    """Probe"""

    trainer: str = "tests.support.probe:Scored"


class Scored(Probe):
    """Also has rules of validation, an evaluation, a video, predictions and an asset."""

    settings_class = ScoredSettings

    def __init__(self, settings, assets=None, source_assets=None):
        super().__init__(settings)
        self._assets = assets or source_assets or {"origin.txt": settings.task.encode()}

    def assets(self):
        return self._assets

    def validation_rules(self):
        return f"--validation_episodes={self.settings.validation_episodes}"

    def evaluate(self, episodes, videos):
        updates = int(self.updates.numpy())
        if videos:
            if self.settings.fault == "video":
                raise OSError("the renderer broke")
            files.replace_text(videos / "walk.gif", f"after {updates}")
        return Evaluation({"updates": updates}, {}, {"table.csv": f"{updates}".encode()})

    def predict(self, paths):
        for path in paths:
            yield f"{path.stem}.txt", f"after {int(self.updates.numpy())}".encode()
