"""What SAC and TD3 share: an actor of squashed actions, and two critics of those actions."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import keras
import tensorflow as tf

from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.continuous import ContinuousSettings
from tfagents_lab.envs import bounds
from tfagents_lab.errors import InputError
from tfagents_lab.losses import q_learning
from tfagents_lab.networks import critics, encoders
from tfagents_lab.networks.training_mode import TrainingMode
from tfagents_lab.optim.updater import Updater
from tfagents_lab.plumbing.user_code import as_input_error
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.temporal_difference import (
    Learnt,
    TemporalDifferenceTrainer,
    figures_of,
)

CriticFactory = Callable[[gymnasium.Space, gymnasium.spaces.Box], keras.Layer]
_CRITICS = 2**20  # Sets the seeds of their dropout apart from the actor's.


class ContinuousTrainer(TemporalDifferenceTrainer):
    """Actions run from -1 to 1, in replay and in the critics. `critic` is from the Python API."""

    settings: ContinuousSettings

    def __init__(
        self, settings: ContinuousSettings, critic: CriticFactory | None = None, **objects: Any
    ) -> None:
        super().__init__(settings, **objects)
        if self.policy.memory_size:
            raise InputError(
                f"--trainer={settings.trainer} takes no recurrent --policy. Use --frame_stack, or "
                "--trainer=ppo."
            )
        self.critics = critics.Twins(lambda: self._make_critic(critic), name="critics")
        action = tf.zeros([1, self.world.actions.dimensions])
        example = self._critics_inputs(self.policy.example_inputs, action)
        self.critics.try_out(example)
        self.critic_training = TrainingMode(self.critics, example)
        optimizer = settings.part(OptimizerSettings)
        self.critic_updater = Updater(self.critics.trainable_weights, optimizer, "critic_optimizer")

    @property
    def uses_xla(self) -> bool:
        """On a CPU, its convolutions take several times as long as TensorFlow's own."""
        has_pictures = any(leaf["kind"] == "image" for leaf in self.world.leaves().values())
        return self.settings.xla and not has_pictures

    def require_bounded_actions(self) -> None:
        actions = self.world.actions
        name = f"--trainer={self.settings.trainer}"
        if actions.sizes:
            raise InputError(
                f"{name} needs a Box of actions, and not {actions.space}. Use --trainer=dqn or "
                "--trainer=ppo."
            )
        if not (bounds.is_finite(actions.low) & bounds.is_finite(actions.high)).all():
            raise InputError(
                f"{name} squashes actions into their bounds, and {actions.space} lacks some. "
                "Declare them, or use --trainer=ppo."
            )

    def act(self, observation: Any) -> Outputs:
        """Returns the actor's outputs, which are not yet squashed."""
        return self.network(self.world.env.inputs(observation))

    def values(self, observation: Any, action: tf.Tensor) -> tf.Tensor:
        """Returns `[2, B]` values, by each of the critics."""
        return self.critics(self._critics_inputs(self.world.env.inputs(observation), action))

    def fit_critics(
        self,
        batch: Transitions,
        following: tf.Tensor,
        importance: tf.Tensor,
        rate: tf.Tensor,
        seed: tf.Tensor,
    ) -> Learnt:
        """Steps both critics towards the rewards and the `following` value of where they led."""
        rewards = self.clipped(batch.rewards)
        targets = q_learning.n_step_targets(
            rewards, batch.filled, batch.terminated, following, self.settings.discount
        )
        with tf.GradientTape() as tape:
            with self.critic_training.begin(seed, _CRITICS).entered() as run:
                values = self.values(batch.observation, batch.action)
            errors = values - targets
            loss = tf.reduce_mean(importance * tf.square(errors))
            loss = with_layer_losses({"Loss": loss}, run)["Loss"]
        norm = self.critic_updater.apply(self.critic_updater.gradients(tape, loss), rate)
        self.critic_training.assign(run.statistics, self.peers)
        return Learnt(figures_of(loss, norm, values, errors), tf.reduce_mean(tf.abs(errors), 0))

    def fit_actor(
        self,
        observation: Any,
        loss_of: Callable[[Outputs], tf.Tensor],
        rate: tf.Tensor,
        seed: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        """Steps the actor alone down a loss of its outputs, if `--actor_every` makes that due."""
        every = self.settings.actor_every

        def step() -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                with self.policy.training.begin(seed).entered() as run:
                    outputs = self.act(observation)
                loss = with_layer_losses({"Loss": loss_of(outputs)}, run)["Loss"]
            norm = self.updater.apply(self.updater.gradients(tape, loss), rate)
            self.policy.training.assign(run.statistics, self.peers)
            return [every * loss, every * norm]  # The logs take means over all updates.

        def wait() -> list[tf.Tensor]:
            return [tf.zeros([]), tf.zeros([])]

        found = tf.cond(self.critic_updater.steps % every == 0, step, wait) if every > 1 else step()
        return dict(zip(("Actor Loss", "Actor Gradient Norm"), found, strict=True))

    def _critics_inputs(self, inputs: Mapping[str, tf.Tensor], action: tf.Tensor) -> dict[str, Any]:
        """The critics see observations as the actor does: standardised by its running moments."""
        seen = encoders.normalized(self.normalizers, inputs, self.world.leaves())
        return {"observation": seen, "action": action}

    def _make_critic(self, given: CriticFactory | None) -> keras.Layer:
        settings = self.settings
        if not settings.critic:
            return critics.ActionValue(self.world.make_encoder(), settings.critic_hidden)
        factory = user_function("critic", settings.critic, given)
        actions = gymnasium.spaces.Box(-1, 1, (self.world.actions.dimensions,))
        with as_input_error("The call critic(observation_space, action_space) failed"):
            model = factory(self.world.encoded_space(), actions)
        if not isinstance(model, keras.Layer):
            raise InputError(f"The critic function returned {model!r}, and not a Keras model.")
        return critics.OwnActionValue(model)
