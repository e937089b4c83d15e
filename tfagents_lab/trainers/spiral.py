"""SPIRAL (Ganin et al., 2018): A3C workers paint, and a shared discriminator scores their work.

A worker finishes its paintings within one turn, so it has no state, and a resume is exact.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfagents_lab.acting.policy import Policy, PolicyFactory, user_model
from tfagents_lab.acting.rollouts import RETURN, Rollout
from tfagents_lab.config.data.images import DrawingSettings
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.adversarial import DiscriminatorSettings
from tfagents_lab.config.trainers.spiral import TOY, SpiralSettings
from tfagents_lab.data import splits
from tfagents_lab.data.vision.real_pictures import Drawings, ToyPatterns
from tfagents_lab.envs.painting import brush
from tfagents_lab.envs.painting.canvas import Canvases, MyPaintCanvases, Rules, ToyCanvases
from tfagents_lab.envs.spaces import Observations
from tfagents_lab.io import documents
from tfagents_lab.losses import adversarial, pen, policy_gradient, returns
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.heads import POLICY, VALUE
from tfagents_lab.networks.own import OwnNetwork
from tfagents_lab.networks.painter import Painter
from tfagents_lab.networks.training_mode import Statistics
from tfagents_lab.optim.updater import Updater, require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import (
    Collected,
    Evaluation,
    Scalars,
    State,
    Trainer,
    Validation,
    Worker,
)
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.serving.model import Served, signature_of
from tfagents_lab.serving.policy import ServedPolicy
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.discriminator import NORM, Discriminator
from tfagents_lab.trainers.base.sample_features import ClassifierFeatures
from tfagents_lab.worlds.painting import PaintingEvaluator, paint

_BRUSH = "brush.myb"
_BRUSH_PATH = "brush_path.txt"


class _Gradient(NamedTuple):
    gradients: list[tf.Tensor]
    norm: tf.Tensor
    statistics: Statistics  # Of a user's batch norm.


class Spiral(Trainer):
    settings_class = SpiralSettings
    settings: SpiralSettings

    def __init__(
        self,
        settings: SpiralSettings,
        assets: Mapping[str, bytes] | None = None,
        policy: PolicyFactory | None = None,
    ) -> None:
        self._judge = ClassifierFeatures(settings.judge) if settings.judge else None
        keras.utils.set_random_seed(settings.seed)  # The judge's own was set meanwhile.
        super().__init__(settings)
        reader = ToyPatterns if settings.env == TOY else Drawings
        self.dataset = reader(settings.part(DrawingSettings), assets or {})
        self.env = env = self._make_env()
        self.policy = self._make_policy(policy)
        self.network = self.policy.network
        self.updater = Updater(self.network.trainable_weights, settings.part(OptimizerSettings))
        self.discriminator = None
        self._updaters = [self.updater]
        if settings.reward != "l2":
            loss = adversarial.JSD if settings.reward == "dcgan" else settings.reward
            self.discriminator = Discriminator(
                settings.part(DiscriminatorSettings),
                "dcgan",
                loss,
                (env.side, env.side, 1 + settings.conditional),
            )
            self._updaters.append(self.discriminator.updater)
        self._weights = [weight for updater in self._updaters for weight in updater.weights]
        self._weights += self.policy.training.statistics
        self._evaluator = PaintingEvaluator(settings, self.dataset, env, self.policy)
        self.headlines = {"return": RETURN, "l2": "L2"}
        self.plotted = (RETURN, "L2")
        self._cycle, self._apply = Compiled(self._take_gradients), Compiled(self._apply_gradients)

    def collect(self, worker: int, step: int) -> Collected:
        settings = self.settings
        train = self.dataset.splits.train
        chosen = np.random.default_rng([settings.seed, worker, step]).integers(
            len(train), size=settings.batch_size
        )
        targets = tf.constant(self.dataset.pictures([train[index] for index in chosen]))
        exploration = settings.entropy_schedule(step, self.final_step)
        seed = Stream(settings.seed, worker).seed(step)
        gradients, *figures = self._cycle(
            self.published,
            targets,
            tf.constant(worker),
            seed,
            tf.constant(exploration, tf.float32),
        )
        own, general = tf.nest.map_structure(float, figures)
        require_finite(general["Loss"], general["Gradient Norm"] + general.get(NORM, 0))
        scalars = [Scalars.of(own, "training"), Scalars.of(general)]
        return Collected(settings.batch_size * settings.strokes, gradients, (), scalars)

    def learn(self, experiences: Sequence[list[_Gradient]], step: int) -> list[Scalars]:
        rates = [updater.learning_rate(step, self.final_step) for updater in self._updaters]
        for gradients in experiences:
            self.published = self._apply(gradients, tf.constant(rates, tf.float32))
        return [Scalars.of({"Learning Rate": rates[0]})]

    def _take_gradients(
        self,
        weights: list[tf.Tensor],
        targets: tf.Tensor,
        easel: tf.Tensor,
        seed: tf.Tensor,
        exploration: tf.Tensor,
    ) -> tuple[Any, ...]:
        """With `--noconditional`, the policy does not see the targets."""
        draws = Draws(seed)
        with keras.StatelessScope(list(zip(self._weights, weights, strict=True))):
            rollout = paint(self.env, self.policy, targets, easel, draws)
            rewards = rollout.reward + self._rewards(rollout, targets)
            paintings = rollout.next_observation[-1]
            own, figures = self._policy_gradient(
                rollout._replace(reward=rewards), seed, exploration
            )
            gradients = [own]
            if self.discriminator:
                real, fake = (self._paired(each, targets) for each in (targets, paintings))
                theirs, more = self.discriminator.gradients(
                    real, fake, draws.uniform(targets.shape[:1])
                )
                gradients = [own, _Gradient(theirs, more[NORM], {})]
                figures = figures | more
        outcomes = {RETURN: tf.reduce_mean(tf.reduce_sum(rewards, axis=0))}
        if self.settings.conditional:
            outcomes["L2"] = tf.reduce_mean(tf.square(paintings - targets))
        return gradients, outcomes, figures

    def _rewards(self, rollout: Rollout, targets: tf.Tensor) -> tf.Tensor:
        """Returns `[T, B]` rewards, whose sum is a painting's gain over a blank canvas."""
        canvases = rollout.next_observation
        length = self.settings.strokes
        judged = canvases if self.settings.reward_each_stroke else canvases[-1:]
        stages = tf.concat([tf.zeros_like(judged[:1]), judged], axis=0)
        if self.discriminator:
            pairs = self._paired(stages, tf.broadcast_to(targets, stages.shape))
            scores = tf.reshape(self.discriminator.score(nests.merge_time(pairs)), stages.shape[:2])
            scores = tf.nn.softplus(scores) if self.settings.reward == "dcgan" else scores
        else:  # In units of a blank canvas's error, so that penalties mean the same for any data.
            errors = tf.reduce_mean(tf.square(stages - targets), axis=(2, 3, 4))
            scores = -errors / tf.maximum(tf.reduce_mean(errors[0]), 1e-3)
        gains = self.settings.reward_scale * (scores[1:] - scores[:-1])
        return tf.pad(gains, [(length - judged.shape[0], 0), (0, 0)])

    def _policy_gradient(
        self, rollout: Rollout, seed: tf.Tensor, exploration: tf.Tensor
    ) -> tuple[_Gradient, dict[str, tf.Tensor]]:
        settings = self.settings
        policy = self.policy
        trained = self.updater.watched()
        memory = policy.blank_memory(settings.batch_size)
        shares = policy_gradient.shares(rollout.valid)
        with tf.GradientTape() as tape:
            tape.watch(trained)
            seen = nests.merge_time(rollout.observation)
            with policy.training.begin(seed).entered() as run:
                outputs = policy.unroll(seen, memory, rollout.forget)
            values = outputs["value"]  # Targets rest on those of inference mode.
            if policy.training.differs:
                values = policy.unroll(seen, memory, rollout.forget)["value"]
            advantages = returns.advantages(
                rollout.reward,
                values,
                rollout.ended,
                tf.zeros_like(values),
                settings.discount,
                settings.gae_lambda,
            )
            terms = {
                "Policy Loss": policy_gradient.policy_gradient(
                    policy.distribution.log_probability(outputs, rollout.action),
                    policy_gradient.standardized(advantages, shares),
                ),
                "Value Loss": tf.square(outputs["value"] - tf.stop_gradient(values + advantages)),
                "Entropy": policy.distribution.entropy(outputs),
            }
            means = {name: tf.reduce_mean(term) for name, term in terms.items()}
            loss = means["Policy Loss"] + settings.value_weight * means["Value Loss"]
            loss -= exploration * settings.entropy_weight * means["Entropy"]
            if settings.pen_barrier:
                barrier = pen.barrier(outputs["logits"], rollout.action)
                loss += exploration * settings.pen_barrier * barrier
            figures = with_layer_losses({"Loss": loss, **means}, run)
        gradients = self.updater.gradients(tape, figures["Loss"], trained)
        norm = self.updater.norm(gradients)
        return _Gradient(gradients, norm, run.statistics), figures | {"Gradient Norm": norm}

    def _apply_gradients(self, gradients: list[_Gradient], rates: tf.Tensor) -> list[tf.Tensor]:
        for index, (updater, gradient) in enumerate(zip(self._updaters, gradients, strict=True)):
            updater.apply_finite(gradient.gradients, gradient.norm, rates[index])
        self.policy.training.assign(gradients[0].statistics, self.peers)
        return self._read_weights()

    def _paired(self, pictures: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.concat([pictures, targets], axis=-1) if self.settings.conditional else pictures

    def _read_weights(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(weight) for weight in self._weights]

    def _make_policy(self, given: PolicyFactory | None) -> Policy:
        settings = self.settings
        env = self.env
        actions = 2 * env.grid**2
        picture = spaces.Box(0, 1, (env.side, env.side, 1))
        parts = {"action": spaces.Discrete(actions), "progress": spaces.Box(0, 1, ())}
        seen = Observations(spaces.Dict(parts, canvas=picture, target=picture))
        if settings.policy:
            if not settings.conditional:
                seen = Observations(spaces.Dict(parts, canvas=picture))
            heads = {POLICY: actions, VALUE: 1}
            make = user_function("policy", settings.policy, given)
            model = user_model(make, seen.encoded_space, heads)
            network = OwnNetwork(model, seen.describe(), heads, name="network")
        else:
            sizes = env.grid, settings.width, settings.lstm_units
            network = Painter(*sizes, settings.conditional, settings.ink_prior, name="network")
            network(env.example_observation() | {"memory": tf.zeros([1, network.memory_size])})
        return Policy(network, Categorical([actions]), seen.describe())

    def _make_env(self) -> Canvases:
        """Makes the canvases. The run keeps its brush, so it needs the file no more."""
        settings = self.settings
        assets = self.dataset.assets
        rules = Rules(settings.strokes, settings.staying_penalty, settings.empty_penalty)
        if settings.env == TOY:
            return ToyCanvases(rules)
        named = os.fsencode(settings.as_text()["brush"]) + b"\n"
        if _BRUSH not in assets or assets.get(_BRUSH_PATH) != named:
            content = documents.read_bytes(settings.brush or brush.MARKER)
            assets |= {_BRUSH: content, _BRUSH_PATH: named}
        chosen = brush.parse(assets[_BRUSH], settings.brush or _BRUSH, settings.brush_radius)
        return MyPaintCanvases(settings.image_size, settings.grid_size, rules, chosen)

    def prepare(self) -> None:
        self.dataset.check_if_changed()
        self.dataset.announce()
        self.published = self._read_weights()

    def make_worker(self, index: int) -> Worker:
        return _Painter(self, index)

    def validate(self) -> Validation:
        return self._evaluator.validate()

    def validation_rules(self) -> str:
        flags = self.settings.as_text()
        rules = ["validation_episodes", "evaluation_temperature", "strokes", "binarize"]
        examples = splits.fingerprint(self.dataset.splits.validation)
        return " ".join([examples, *(flags[name] for name in (*rules, "brush", "brush_radius"))])

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        evaluation, ink = self._evaluator.evaluate(episodes)
        if not self._judge:
            return evaluation
        shown = ink if self.dataset.schema["light_on_dark"] else 1 - ink
        return self._judge.with_shares(evaluation, self._judge(shown)[1])

    def film(self, episodes: int, videos: Path) -> None:
        self._evaluator.film(episodes, videos)

    def evaluation_conditions(self, episodes: int) -> dict[str, Any]:
        return {"episodes": episodes, "temperature": self._evaluator.temperature}

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        return self._evaluator.predict(paths)

    def served(self) -> Served:
        facts = {"sizes": [self.policy.distribution.size], "starts": [0], "shape": []}
        return ServedPolicy(self.network, signature_of(self.example_inputs()), facts)

    def variables(self) -> list[keras.Variable]:
        """Leaves out dropout's seeds, which are a function of the step here."""
        return [*self.tracked.weights, *self.tracked.learning_state]

    def assets(self) -> Mapping[str, bytes]:
        return self.dataset.assets

    def example_inputs(self) -> dict[str, tf.Tensor]:
        return self.policy.example_inputs


class _Painter(Worker):
    def __init__(self, trainer: Spiral, index: int) -> None:
        self._trainer = trainer
        self._index = index

    def collect(self, state: State, step: int) -> Collected:
        return self._trainer.collect(self._index, step)
