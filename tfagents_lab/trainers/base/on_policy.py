"""What A3C, PPO and IMPALA share: rollouts on one copy of the weights, and advantages."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.policy import Outputs, Term
from tfagents_lab.acting.rollouts import Rollout
from tfagents_lab.config.trainers.on_policy import ActorCriticSettings
from tfagents_lab.losses import policy_gradient, returns
from tfagents_lab.networks.heads import POLICY, VALUE
from tfagents_lab.networks.moments import Moments, RunningMoments
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base.acting import WorkerState, WorldTrainer, with_terms
from tfagents_lab.trainers.base.published import Published

_REWARDS = "/rewards"  # No observation has this name.


class Acted(NamedTuple):
    """What the policy worked out as it acted, `[T, B, ...]`."""

    memory: Any  # After the step, even where the episode ends.
    outputs: Any  # If asked for.


class Gathered(NamedTuple):
    state: WorkerState
    rollout: Rollout  # Its rewards are those to learn from.
    moments: dict[str, Moments]  # For `absorb`.
    table: tf.Tensor  # Of the episodes that ended.


class Batch(NamedTuple):
    """A rollout as the loss sees it. Every leaf begins with `[T, B]`."""

    observation: Any
    action: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor  # Of the value.
    shares: tf.Tensor  # Weights under which a sum is the mean over the steps that count.


class OnPolicyTrainer(WorldTrainer):
    settings: ActorCriticSettings
    value_shape: tuple[int, ...] = ()  # Of the critic's output for one observation.

    def __init__(self, settings: ActorCriticSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        # XLA cannot call Python, as a rollout does unless its environments are tensors.
        self.rolls_out_in_xla = settings.xla and self.world.steps_as_tensors
        self._scales_rewards = settings.normalize_rewards or self.world.needs_scaled_rewards
        if self._scales_rewards:
            self.normalizers[_REWARDS] = RunningMoments((), name="reward_moments")
            self.acting_weights += self.normalizers[_REWARDS].weights
        self.published = Published(self.acting_weights, self.overlaps)

    def heads(self) -> Sequence[str]:
        return POLICY, VALUE

    def prepare(self) -> None:
        self.published.start()

    def begin(self, state: WorkerState) -> WorkerState:
        batch = self.world.batch
        discounted = tf.zeros([batch]) if self._scales_rewards else ()
        return state._replace(memory=self.policy.blank_memory(batch), discounted=discounted)

    def gather(self, state: WorkerState, seed: tf.Tensor, keep_outputs: bool = False) -> Gathered:
        """Rolls out. With `keep_outputs`, the rollout's extras hold the network's."""
        settings = self.settings
        policy = self.policy
        env = self.world.env
        draws = Draws(seed)

        def act(observation: Any, memory: Any, noise: tf.Tensor) -> tuple[tf.Tensor, Any, Acted]:
            outputs, memory = policy.step(env.inputs(observation), memory)
            action = policy.distribution.sample(outputs, noise)
            return action, memory, Acted(memory, outputs if keep_outputs else ())

        uniform = draws.uniform(
            [settings.rollout_steps, self.world.batch, policy.distribution.size]
        )
        noise = policy.distribution.noise(uniform)
        env_state, memory, rollout = rollouts.roll_out(
            env, state.env, state.memory, act, noise, draws
        )
        table, episode = rollouts.episode_table(rollout, self.tags, len(env.tasks), state.episode)

        rewards = rollout.reward
        discounted = state.discounted
        measured = {}
        if settings.clip_rewards:
            rewards = tf.clip_by_value(rewards, -1, 1)
        if self._scales_rewards:
            decays = tf.where(rollout.forget, 0.0, settings.discount)
            measured[_REWARDS], discounted = returns.running_sums(rewards, decays, discounted)
        moments = self.moments(rollout, **measured)
        if self._scales_rewards:  # With this rollout's own, so that the first is scaled too.
            rewards = self.normalizers[_REWARDS].moments().merged(moments[_REWARDS]).scaled(rewards)
        state = WorkerState(env_state, episode, memory, discounted)
        return Gathered(state, rollout._replace(reward=rewards), moments, table)

    def unroll(self, observation: Any, memory: Any, forget: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the network's outputs for `[T, B]` observations."""
        inputs = self.world.env.inputs(nests.merge_time(observation))
        return self.policy.unroll(inputs, memory, forget)

    def cuts(self, rollout: Rollout) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the steps past which no sum runs, and the values of what those led to."""
        length = rollout.valid.shape[0]
        cut = rollout.forget | (tf.range(length) == length - 1)[:, None]
        return cut, self._bootstraps(rollout, cut & rollout.valid & ~rollout.terminated)

    def advantages(self, rollout: Rollout, values: tf.Tensor) -> tf.Tensor:
        settings = self.settings
        return returns.advantages(
            rollout.reward, values, *self.cuts(rollout), settings.discount, settings.gae_lambda
        )

    def scaled(self, advantages: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if self.settings.normalize_advantages:
            return policy_gradient.standardized(advantages, weights)
        return advantages

    def _bootstraps(self, rollout: Rollout, wanted: tf.Tensor) -> tf.Tensor:
        """Returns `[T, B]` values of the next observations where `wanted`, and 0 elsewhere.

        Few are wanted, so each pass of the critic takes every environment's first that is left.
        """
        length, batch = wanted.shape
        flat = nests.merge_time((rollout.next_observation, rollout.extras.memory))

        def one_pass(left: tf.Tensor, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            time = tf.reduce_min(tf.where(left, tf.range(length)[:, None], length - 1), axis=0)
            observation, memory = nests.gather(flat, time * batch + tf.range(batch))
            outputs, _ = self.policy.step(self.world.env.inputs(observation), memory)
            taken = left & (tf.range(length)[:, None] == time)
            found = tf.reshape(outputs["value"], [batch, *self.value_shape])
            rows = tf.reshape(taken, [length, batch, *(1 for _ in self.value_shape)])
            return left & ~taken, tf.where(rows, found, values)

        start = wanted, tf.zeros([length, batch, *self.value_shape])
        return tf.while_loop(lambda left, _: tf.reduce_any(left), one_pass, start)[1]


class PolicyGradientTrainer(OnPolicyTrainer):
    """It has the plain actor-critic loss, which A3C and IMPALA give their own advantages."""

    def loss(self, batch: Batch, outputs: Outputs, entropy_weight: tf.Tensor) -> Outputs:
        """Returns the `Loss` and its terms, for the network's `[T, B, ...]` outputs."""
        settings = self.settings
        distribution = self.policy.distribution
        log_probability = distribution.log_probability(outputs, batch.action)
        terms = {
            "Policy Loss": Term(
                1, policy_gradient.policy_gradient(log_probability, batch.advantage)
            ),
            "Value Loss": Term(settings.value_weight, tf.square(outputs["value"] - batch.target)),
            "Entropy": Term(
                settings.entropy_weight and -entropy_weight, distribution.entropy(outputs)
            ),
        }
        terms |= self.policy.auxiliary_losses.of_outputs(outputs, None)
        return with_terms({}, terms, batch.shares)


class RoundTrainer(OnPolicyTrainer):
    """Its workers only roll out, and it learns from a whole round at once, as PPO and IMPALA do."""

    needs_rounds = True

    def __init__(self, settings: ActorCriticSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self._roll_out = Compiled(self.experience, xla=self.rolls_out_in_xla)

    @abc.abstractmethod
    def experience(
        self, weights: list[tf.Tensor], state: WorkerState, seed: tf.Tensor
    ) -> tuple[Any, ...]:
        """Returns the next state, what `learn` needs, the ended episodes' table and the steps."""

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        state, experience, table, steps = self._roll_out(self.published.weights, state, seed)
        return Collected(int(steps), experience, state, [self.episodes(table)])

    def conclude(self, weights: list[tf.Tensor], figures: Outputs, rate: float) -> list[Scalars]:
        """Publishes a round's new weights, and returns its figures if they are finite."""
        self.published.offer(weights)
        numbers = {name: float(value) for name, value in figures.items()}
        require_finite(numbers["Loss"], numbers["Gradient Norm"])
        return [Scalars.of({**numbers, "Learning Rate": rate})]
