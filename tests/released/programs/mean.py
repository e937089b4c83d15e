import dataclasses

import keras
import tensorflow as tf

from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import setting
from tfagents_lab.runtime.contract import Collected, Scalars, Trainer, Worker
from tfagents_lab.runtime.streams import Draws, Stream


@dataclasses.dataclass(frozen=True, kw_only=True)
class MeanSettings(RunSettings):
    """Mean"""

    rate: float = setting(0.1, "How far each batch moves the estimate.", above=0, high=1)


class Sampler(Worker):
    def __init__(self, stream):
        self.stream = stream

    def collect(self, state, step):
        samples = Draws(self.stream.seed(step)).uniform([100])
        return Collected(steps=100, experience=samples, state=state)


class Mean(Trainer):
    settings_class = MeanSettings

    def __init__(self, settings):
        super().__init__(settings)
        self.network = keras.Model(name="network")
        self.estimate = self.network.add_weight(shape=(), initializer="zeros", name="estimate")

    def variables(self):
        return [self.estimate]

    def make_worker(self, index):
        return Sampler(Stream(self.settings.seed, index))

    def learn(self, experiences, step):
        error = tf.reduce_mean(experiences) - self.estimate
        self.estimate.assign_add(self.settings.rate * error)
        return [Scalars.of({"Estimate": float(self.estimate)})]
