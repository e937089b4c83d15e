"""The discriminator that a GAN and SPIRAL play against, with its loss and optimizer."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfagents_lab.config.trainers.adversarial import DiscriminatorSettings
from tfagents_lab.losses import adversarial
from tfagents_lab.networks import spreading
from tfagents_lab.networks.adversarial import discriminator
from tfagents_lab.optim.updater import Updater

NORM = "Discriminator Gradient Norm"


class Discriminator:
    def __init__(
        self,
        settings: DiscriminatorSettings,
        kind: str,
        loss: str,
        shape: tuple[int, int, int],
        devices: Sequence[str] = (),
    ) -> None:
        self._settings = settings
        self._loss = loss
        self._devices = devices
        with keras.name_scope("discriminator"):
            self.network = discriminator(
                kind, shape, settings.discriminator_width, settings.dense_units
            )
        self.updater = Updater(
            self.network.trainable_weights,
            settings,
            "discriminator_optimizer",
            settings.discriminator_learning_rate,
        )

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.network.weights, *self.updater.variables]

    def score(self, pictures: tf.Tensor) -> tf.Tensor:
        return spreading.by_rows(self.network, pictures, pictures.shape[0], self._devices)[:, 0]

    def gradients(
        self, real: tf.Tensor, fake: tf.Tensor, uniform: tf.Tensor
    ) -> tuple[list[tf.Tensor], dict[str, tf.Tensor]]:
        """Returns the gradients of its loss on `[B, H, W, C]` pictures, and the figures to log.

        `uniform` has a number for each picture.
        """
        settings = self._settings
        weights = self.updater.watched()
        with tf.GradientTape() as tape:
            tape.watch(weights)
            of_real, of_fake = tf.split(
                self.score(tf.concat([real, tf.stop_gradient(fake)], axis=0)), 2
            )
            figures = {"Real Score": tf.reduce_mean(of_real), "Fake Score": tf.reduce_mean(of_fake)}
            loss = adversarial.discriminator_loss(self._loss, of_real, of_fake)
            if self._loss == "wgangp":
                figures["Gradient Penalty"] = adversarial.gradient_penalty(
                    self.score, real, fake, uniform
                )
                loss += settings.gradient_penalty * figures["Gradient Penalty"]
            if settings.r1_penalty:  # A quarter of the batch estimates it well enough.
                some = real[: max(2, real.shape[0] // 4)]
                figures["R1 Penalty"] = adversarial.r1_penalty(self.score, some)
                loss += settings.r1_penalty * figures["R1 Penalty"]
            if settings.l2_penalty:
                loss += (
                    2 * settings.l2_penalty * tf.add_n([tf.nn.l2_loss(each) for each in weights])
                )
        gradients = self.updater.gradients(tape, loss, weights, spread=len(self._devices) > 1)
        return gradients, figures | {"Discriminator Loss": loss, NORM: self.updater.norm(gradients)}
