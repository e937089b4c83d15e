"""DOP (Wang et al., 2021): agents follow the gradient of a critic that is a sum of their own.

Tensors of episodes begin with `[T, B]`, or with `[T + 1, B]` if they follow observations.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.acting import exploration
from tfagents_lab.acting.exploration import EpsilonExploration
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.off_policy import ExplorationSettings
from tfagents_lab.config.trainers.teams import DOPSettings
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.losses import decomposed
from tfagents_lab.losses.decomposed import filled_mean
from tfagents_lab.losses.q_learning import taken
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.heads import POLICY
from tfagents_lab.networks.team_critics import DecomposedCritic
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater, require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.replay import sampling
from tfagents_lab.replay.sampling import Episodes
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.off_policy import OffPolicyTrainer
from tfagents_lab.worlds.team import TeamWorld

_Figures = dict[str, tf.Tensor]


class DOP(OffPolicyTrainer):
    settings_class = DOPSettings
    settings: DOPSettings
    world: TeamWorld

    def __init__(self, settings: DOPSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.critic = self._make_critic()
        self.normalizers |= self.critic.normalizers
        weights = self.critic.trainable_weights
        optimizer = settings.part(OptimizerSettings)
        self.critic_updater = Updater(
            weights, optimizer, "critic_optimizer", settings.critic_learning_rate
        )
        self.target = TargetWeights(weights, settings.target_every, settings.target_rate)
        self._train = Compiled(self.learn_from, any_batch_size=True)

    def world_class(self) -> type[TeamWorld]:
        return TeamWorld

    def heads(self) -> Sequence[str]:
        self.world.require_choices(self.settings.trainer)
        return (POLICY,)

    def make_exploration(self) -> EpsilonExploration:
        distribution = self.policy.distribution
        assert isinstance(distribution, Categorical)
        return EpsilonExploration(self.settings.part(ExplorationSettings), distribution, soft=True)

    def update(self, count: int, step: int, random: np.random.Generator) -> list[Scalars]:
        settings = self.settings
        scalars = []
        if not len(whole := self.whole_episodes()):
            return []
        (keys,) = random.spawn(1)  # The seeds of a user's dropout.

        def draw(among: np.ndarray, size: int) -> np.ndarray:
            return random.choice(among, size, replace=len(among) < size)

        rate = self.updater.learning_rate(step, self.final_step)
        critic_rate = self.critic_updater.learning_rate(step, self.final_step)
        coefficients = tf.constant([rate, critic_rate, settings.exploration_at(step)], tf.float32)
        recent = whole[-settings.recent_episodes :]
        size = settings.recent_batch_size
        newest = self.tensors(sampling.episodes(self.replay, np.resize(recent[-size:], size)))
        for _ in range(count):
            chosen = np.concatenate([draw(recent, size), draw(whole, settings.batch_size)])
            drawn = self.tensors(sampling.episodes(self.replay, chosen))
            seed = tf.constant(keys.integers(2**62, size=(1, 2)))
            found = self._train(drawn, newest, coefficients, seed)
            figures = {name: float(value) for name, value in found.items()}
            require_finite(figures["critic_loss"], figures["critic_grad_norm"])
            require_finite(figures["coma_loss"], figures["agent_grad_norm"])
            scalars.append(Scalars.of({**figures, "Learning Rate": rate}))
        return scalars

    def learn_from(
        self, drawn: Episodes, newest: Episodes, coefficients: tf.Tensor, seed: tf.Tensor
    ) -> _Figures:
        """Takes one update.

        `drawn` has recent episodes first, and then those from all of replay.
        """
        rate, critic_rate, epsilon = tf.unstack(coefficients, 3)
        figures = self._fit_critic(drawn, self._targets(drawn, epsilon), critic_rate)
        return figures | self._improve_agents(newest, epsilon, rate, seed[0])

    def _targets(self, episodes: Episodes, epsilon: tf.Tensor) -> tf.Tensor:
        """Returns TD(lambda) targets for recent episodes, and tree-backup ones for the rest."""
        settings = self.settings
        action = self._actions(episodes)
        policy = self._policy(episodes.observation, epsilon)
        with self.target.in_use():
            values, shares, bias = self._criticise(episodes.observation)
        expected = decomposed.mixed(tf.reduce_sum(policy * values, axis=-1), shares, bias)
        terms = (
            self.clipped(episodes.reward),
            decomposed.mixed(taken(values[:-1], action), shares[:-1], bias[:-1]),
            tf.where(episodes.terminated, 0.0, expected[1:]),
        )
        chances = tf.reduce_prod(taken(policy[:-1], action), axis=-1)
        size = settings.recent_batch_size
        on_policy = decomposed.td_lambda_targets(
            *(each[:, :size] for each in (*terms, episodes.filled)),
            discount=settings.discount,
            td_lambda=settings.td_lambda,
        )
        off_policy = decomposed.tree_backup_targets(
            *(each[:, size:] for each in (*terms, chances, episodes.filled)),
            discount=settings.discount,
            tree_lambda=settings.tree_lambda,
            steps=settings.tree_steps,
        )
        return tf.concat([on_policy, off_policy], axis=1)

    def _fit_critic(self, episodes: Episodes, targets: tf.Tensor, rate: tf.Tensor) -> _Figures:
        """Sweeps from the episodes' start to their end, with an optimizer step for each span."""
        own = tf.reduce_sum(tf.cast(tf.reduce_any(episodes.filled, axis=1), tf.int32))
        length = tf.reduce_max(self.peers.each(own))  # So that all take as many steps.
        span = -(-length // self.settings.critic_steps) if self.settings.critic_steps else 1
        sweep = episodes.observation, self._actions(episodes), targets, episodes.filled

        def step(_: Any, start: tf.Tensor) -> tuple[Any, _Figures]:
            times = tf.range(start, tf.minimum(start + span, length))
            observation, action, target, filled = nests.gather(sweep, tf.minimum(times, own - 1))
            filled &= (times < own)[:, None]
            with tf.GradientTape() as tape:
                values, shares, bias = self._criticise(observation)
                team_value = decomposed.mixed(taken(values, action), shares, bias)
                errors = tf.where(filled, team_value - target, 0.0)
                loss = filled_mean(tf.square(errors), filled)
            norm = self.critic_updater.apply(self.critic_updater.gradients(tape, loss), rate)
            self.target.count_step()
            terms = {
                "td_error_abs": tf.abs(errors),
                "q_taken_mean": team_value,
                "target_mean": target,
                **_extremes(values, self.world.by_agent(observation[MASK])),
            }
            means = {name: filled_mean(term, filled) for name, term in terms.items()}
            firsts = {
                f"q_{end}_first": tf.reduce_mean(terms[f"q_{end}_mean"][0])
                for end in ("max", "min")
            }
            return (), {"critic_loss": loss, "critic_grad_norm": norm, **means, **firsts}

        _, figures = nests.scan(step, (), tf.range(0, length, span))
        return {
            name: each[0] if name.endswith("_first") else tf.reduce_mean(each)
            for name, each in figures.items()
        }

    def _improve_agents(
        self, episodes: Episodes, epsilon: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> _Figures:
        observation = {name: leaf[:-1] for name, leaf in episodes.observation.items()}
        values, shares, _ = self._criticise(observation)
        with tf.GradientTape() as tape:
            with self.policy.training.begin(seed).entered() as run:
                policy = self._policy(observation, epsilon)
            loss = decomposed.actor_loss(
                policy, self._actions(episodes), values, shares, episodes.filled
            )
            entropy = decomposed.mean_entropy(policy, episodes.filled)
            total = loss - self.settings.entropy_weight * entropy
            total = with_layer_losses({"Loss": total}, run)["Loss"]
        norm = self.updater.apply(self.updater.gradients(tape, total), rate)
        self.policy.training.assign(run.statistics, self.peers)
        sureness = tf.reduce_mean(tf.reduce_max(policy, axis=-1), axis=-1)
        return {
            "coma_loss": loss,
            "agent_grad_norm": norm,
            "pi_max": filled_mean(sureness, episodes.filled),
        }

    def _policy(self, observation: Mapping[str, tf.Tensor], epsilon: tf.Tensor) -> tf.Tensor:
        """Returns the `[T, B, n, A]` probabilities that the agents would now act with."""
        logits = self.unroll_episodes(observation)["logits"]
        return exploration.epsilon_soft(self.world.by_agent(logits), epsilon)

    def _criticise(self, observation: Mapping[str, tf.Tensor]) -> list[tf.Tensor]:
        """Returns each agent's values `[T, B, n, A]`, their shares `[T, B, n]` and the bias `[T,
        B]`.
        """
        state, seen = nests.merge_time((observation["state"], observation["observations"]))
        outputs = self.critic({"state": state, "observations": self.network.standardized(seen)})
        batch = observation["state"].shape[1]
        return [
            tf.reshape(outputs[name], [-1, batch, *outputs[name].shape[1:]])
            for name in ("values", "shares", "bias")
        ]

    def _make_critic(self) -> DecomposedCritic:
        world = self.world
        critic = DecomposedCritic(
            world.agents,
            world.observed,
            world.choices,
            world.state_size,
            self.settings.critic_units,
            world.settings.normalize_observations,
            name="critic",
        )
        critic.build({name: tuple(x.shape) for name, x in self.policy.example_inputs.items()})
        return critic

    def _actions(self, episodes: Episodes) -> tf.Tensor:
        """Returns the actions as `[T, B, n]`, for a team of one too."""
        return tf.reshape(episodes.action, [-1, episodes.action.shape[1], self.critic.agents])


def _extremes(values: tf.Tensor, allowed: tf.Tensor) -> _Figures:
    """Returns the `[T, B]` mean and variance over agents of their best and worst allowed values."""
    figures = {}
    agents = values.shape[2]
    for end, sign in {"max": 1.0, "min": -1.0}.items():
        extreme = sign * tf.reduce_max(tf.where(allowed, sign * values, tf.float32.min), axis=-1)
        mean, variance = tf.nn.moments(extreme, axes=[2])
        figures[f"q_{end}_mean"] = mean
        figures[f"q_{end}_var"] = variance * agents / max(1, agents - 1)
    return figures
