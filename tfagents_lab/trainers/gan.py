"""A generative adversarial network (Goodfellow et al., 2014)."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.data.images import ResizedPictureSettings
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.adversarial import DiscriminatorSettings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.data import splits
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.data.vision import images, pictures
from tfagents_lab.data.vision.real_pictures import RealPictures
from tfagents_lab.losses import adversarial
from tfagents_lab.metrics import samples
from tfagents_lab.networks.adversarial import generator
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater, require_finite
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.serving.model import ServedGenerator
from tfagents_lab.trainers.base.discriminator import NORM, Discriminator
from tfagents_lab.trainers.base.on_data import DataTrainer
from tfagents_lab.trainers.base.sample_features import ClassifierFeatures, thumbnails

_SHOWN = 64
_BATCH = 250
_FEWEST = 8  # Validation pictures whose covariance says anything.
_GAUSSIAN_VALUES = 2**26  # The most that it is fitted to, in all pictures.


class GAN(DataTrainer):
    settings_class = GANSettings
    settings: GANSettings
    dataset: RealPictures

    def __init__(self, settings: GANSettings, assets: Mapping[str, bytes] | None = None) -> None:
        self._judge = ClassifierFeatures(settings.judge) if settings.judge else None
        keras.utils.set_random_seed(settings.seed)  # The judge's own was set meanwhile.
        super().__init__(
            settings, RealPictures(settings.part(ResizedPictureSettings), assets or {})
        )
        with keras.name_scope("network"):
            self.network = generator(
                settings.network,
                settings.noise_size,
                self.dataset.shape,
                settings.width,
                settings.dense_units,
            )
        self._untrained = [
            [each.numpy() for each in variables]
            for variables in (
                self.network.trainable_variables,
                self.network.non_trainable_variables,
            )
        ]
        self.updater = Updater(self.network.trainable_weights, settings.part(OptimizerSettings))
        self.average = None
        if settings.generator_average:
            self.average = TargetWeights(self.network.weights, 1, 1 - settings.generator_average)
        self.discriminator = Discriminator(
            settings.part(DiscriminatorSettings),
            settings.network,
            settings.loss,
            self.dataset.shape,
            self.devices,
        )
        self.discriminator_updater = self.discriminator.updater  # Where `--init_from` finds it.
        self.headlines = {"real": "Real Score", "fake": "Fake Score"}
        self.plotted = ("Real Score", "Fake Score", "Frechet Distance")
        self._steps = {
            both: Compiled(functools.partial(self._step, both)) for both in (True, False)
        }
        self._generate = Compiled(self._draw, any_batch_size=True)

    def prepare(self) -> None:
        super().prepare()
        self._noise = Stream(self.settings.seed, self.peers.rank)

    def update(self, batch: Batch, step: int) -> list[Scalars]:
        settings = self.settings
        rates = [self.rate(each, step) for each in (self.updater, self.discriminator.updater)]
        # At first the average is the plain mean of all the weights so far.
        rates.append(self.update_size / (step + self.update_size))
        both = (step // self.update_size + 1) % settings.discriminator_updates == 0
        seed = self._noise.seed(step)
        figures = self._steps[both](batch["inputs"], seed, tf.constant(rates, tf.float32))
        figures = {name: float(value) for name, value in figures.items()}
        require_finite(
            figures["Discriminator Loss"], figures[NORM] + figures.get("Gradient Norm", 0)
        )
        return [Scalars.of(figures)]

    def _step(
        self, both: bool, real: tf.Tensor, seed: tf.Tensor, rates: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Updates the discriminator, and if `both`, the generator too."""
        settings = self.settings
        discriminator = self.discriminator
        size = self.settings.batch_size
        with tf.GradientTape() as tape:
            fake = self.forward(tf.random.stateless_normal([size, settings.noise_size], seed), size)

        def generator_step() -> dict[str, tf.Tensor]:
            with tape:
                loss = adversarial.generator_loss(settings.loss, discriminator.score(fake))
            gradients = self.gradients(tape, loss)
            self.updater.apply_finite(gradients, norm := self.updater.norm(gradients), rates[0])
            if self.average:
                self.average.count_step(rates[2])
            return {"Generator Loss": loss, "Gradient Norm": norm}

        gradients, figures = discriminator.gradients(real, fake, Draws(seed).uniform([size]))
        if both and settings.updates == "simultaneous":
            figures |= generator_step()
        discriminator.updater.apply_finite(gradients, figures[NORM], rates[1])
        if settings.loss == "wgan" and (limit := settings.weight_clip):
            for weight in discriminator.updater.weights:
                weight.assign(tf.clip_by_value(weight, -limit, limit))
        if both and settings.updates == "alternating":
            figures |= generator_step()
        return figures

    def validate(self) -> Validation:
        parts = self.dataset.splits
        count = self.settings.validation_samples
        held_out = parts.validation if len(parts.validation) >= _FEWEST else parts.train
        fake = self._samples(count)
        real = self._some(held_out, count)
        distance = samples.frechet_distance(self._features(fake), self._features(real))
        scalars = [Scalars.of({"Frechet Distance": distance}, "validation")]
        # A blur matches the pixels' means and covariances, so only a judge can choose the best.
        score = -distance if self._judge or self.dataset.reading.stored else math.nan
        sheet = pictures.sheet(fake[:_SHOWN])
        return Validation(score, scalars, {"Samples": sheet}, keep_images=True)

    def validation_rules(self) -> str:
        judge = self._judge and (self._judge.step, self._judge.classes)
        examples = splits.fingerprint(self.dataset.splits.validation)
        return f"{examples} {self.settings.validation_samples} {judge}"

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        self.refuse_episodes(episodes)
        count = self.settings.test_samples
        real = self._features(self._some(self.dataset.test_records(), count))
        rows = min(2 * count, _GAUSSIAN_VALUES // math.prod(self.dataset.shape))
        fake = self._samples(count)
        train = self._some(self.dataset.splits.train, rows)
        random = np.random.default_rng(self.settings.seed)
        blurs = samples.gaussian_samples(train.reshape(len(train), -1), count, random)
        untrained = functools.partial(self.network.stateless_call, *self._untrained)
        others = {
            "gaussian_": blurs.clip(0, 1).astype(np.float32).reshape(fake.shape),
            "untrained_": self._samples(count, lambda noise: untrained(noise)[0]),
        }

        name = "frechet" if self._judge else "pixel_frechet"
        features, seen = self._judge(fake) if self._judge else (thumbnails(fake), np.empty(0))
        summary = {name: samples.frechet_distance(features, real)}
        summary |= {
            k + name: samples.frechet_distance(self._features(v), real) for k, v in others.items()
        }
        sheet = images.to_png(pictures.sheet(fake[:_SHOWN]))
        evaluation = Evaluation(summary, {}, {"samples.png": sheet})
        return self._judge.with_shares(evaluation, seen) if self._judge else evaluation

    def served(self) -> ServedGenerator:
        if self.average:
            self.average.take_over()
        return ServedGenerator(self.network, {"noise": ([self.settings.noise_size], "float32")})

    def variables(self) -> list[keras.Variable]:
        own = [*self.network.weights, *self.updater.variables]
        averaged = self.average.variables if self.average else []
        return [*own, *self.discriminator.variables, *averaged]

    def networks(self) -> list[keras.Layer]:
        return [self.network, self.discriminator.network]

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, self.settings.noise_size])

    def _draw(self, noise: tf.Tensor) -> tf.Tensor:
        with self.average.in_use() if self.average else contextlib.nullcontext():
            return self.network(noise)

    def _samples(
        self, count: int, generate: Callable[[tf.Tensor], Any] | None = None
    ) -> np.ndarray:
        """Returns pictures that are made from the same noise each time."""
        generate = generate or self._generate
        random = np.random.default_rng(self.settings.seed)
        noise = random.standard_normal((count, self.settings.noise_size), np.float32)
        batches = np.array_split(noise, math.ceil(count / _BATCH))
        return np.concatenate([generate(tf.constant(batch)) for batch in batches])

    def _some(self, records: Sequence[Record], most: int) -> np.ndarray:
        return self.dataset.pictures(splits.spread(records, most))

    def _features(self, some: np.ndarray) -> np.ndarray:
        return self._judge(some)[0] if self._judge else thumbnails(some)
