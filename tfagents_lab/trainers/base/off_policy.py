"""What replay trainers share: workers that explore, and one replay buffer that they all fill."""

import abc
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.exploration import Exploration
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.trainers.off_policy import OffPolicySettings
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.networks.moments import Moments
from tfagents_lab.plumbing import nests
from tfagents_lab.replay import sampling
from tfagents_lab.replay.buffer import Layout, ReplayBuffer, Steps
from tfagents_lab.replay.capacity import require_room
from tfagents_lab.runtime import devices
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base.acting import WorkerState, WorldTrainer
from tfagents_lab.trainers.base.published import Published

_log = logging.getLogger(__name__)

_SAMPLING_STREAM = 3


class Experience(NamedTuple):
    worker: int
    steps: Steps
    moments: Mapping[str, Moments]


class OffPolicyTrainer(WorldTrainer):
    """It owns the replay buffer. A subclass gives the exploration and the update rule."""

    settings: OffPolicySettings
    replay: ReplayBuffer

    def __init__(self, settings: OffPolicySettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        if self.world.needs_scaled_rewards:
            raise InputError(
                f"--trainer={settings.trainer} replays old rewards, which NormalizeReward would "
                "have scaled by statistics that differ by environment and start afresh in each "
                "validation and resume. Remove that wrapper, and scale rewards by a constant or "
                "give --clip_rewards. To keep it all the same, give --keep_wrapper_statistics."
            )
        self.exploration = self.make_exploration()
        if name := self.exploration.name:
            self.headlines = {**self.headlines, name.lower(): name}
        self._roll_out = Compiled(self._explore)
        self._publish = Compiled(self._absorb_and_read)
        self._has_waited = False
        self.published = Published(self.acting_weights, self.overlaps)

    @abc.abstractmethod
    def make_exploration(self) -> Exploration:
        """Returns the way in which workers choose their actions."""

    @abc.abstractmethod
    def update(self, count: int, step: int, random: np.random.Generator) -> list[Scalars]:
        """Takes `count` updates on draws from `replay`."""

    def prepare(self) -> None:
        self._example = self.world.env.example_observation()
        settings = self.settings
        layout = self._layout()
        workers = settings.workers // self.peers.size
        round_steps = workers * self.world.batch * settings.rollout_steps
        require_room(settings.replay_size, layout, round_steps, devices.usable_memory())
        if settings.warmup_steps >= settings.steps and not settings.episodes:
            _log.warning("The run ends within --warmup_steps, so it will learn nothing.")
        self.replay = ReplayBuffer(
            settings.replay_size,
            layout,
            settings.workers,
            self.world.batch,
            settings.prioritization,
        )
        self.published.start()

    def replay_arrays(self) -> Mapping[str, np.ndarray]:
        if not self.settings.save_replay:
            return {}
        return {**self.replay.arrays(), "origin": np.array(self.world.dynamics())}

    def restore_replay(self, arrays: Mapping[str, np.ndarray]) -> None:
        if (origin := str(arrays["origin"])) == self.world.dynamics():
            self.replay.load(arrays)
            self.replay.keep_tails(self.peers.own(range(self.settings.workers)))
        else:
            _log.warning("The saved replay buffer is left behind, as it is from %s.", origin)

    def begin(self, state: WorkerState) -> WorkerState:
        return state._replace(memory=self.policy.blank_memory(self.world.batch))

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        amount = self.exploration.amount(step)
        state, steps, moments, table = self._roll_out(
            self.published.weights, state, seed, tf.constant(np.float32(amount))
        )
        steps = tf.nest.map_structure(np.asarray, steps)
        scalars = [self.episodes(table)]
        if self.exploration.name:
            scalars.append(Scalars.of({self.exploration.name: amount}))
        return Collected(int(steps.valid.sum()), Experience(worker, steps, moments), state, scalars)

    def learn(self, experiences: Sequence[Experience], step: int) -> list[Scalars]:
        settings = self.settings
        before = self.replay.added
        if step and not before and self.peers.is_chief:
            _log.warning(
                "No replay buffer is restored, so learning goes on once %s steps have refilled it.",
                f"{settings.warmup_steps:,}",
            )
        for experience in experiences:
            self.replay.add(experience.worker, experience.steps)
        counts = self.peers.gather([self.replay.added - before, self.replay.added])
        new, added = counts.sum(axis=0).tolist()
        warm = min(new, added - settings.warmup_steps)  # Of these steps.
        last = step + new
        scalars = []
        if (count := settings.updates_between(last - warm, last)) > 0:
            random = np.random.default_rng((settings.seed, _SAMPLING_STREAM, step, self.peers.rank))
            scalars = self.update(count, step, random)
        self.published.offer(self._publish([experience.moments for experience in experiences]))
        return scalars

    def tensors(self, drawn: Any) -> Any:
        """Returns a draw from the buffer as tensors, with observations nested as the world's."""
        observations = {
            name: tf.nest.pack_sequence_as(self._example, getattr(drawn, name))
            for name in drawn._fields
            if name.endswith("observation")
        }
        return tf.nest.map_structure(tf.constant, drawn._replace(**observations))

    def whole_episodes(self) -> np.ndarray:
        """Returns the episodes that replay holds whole, or none until every process has one."""
        whole = sampling.whole_episodes(self.replay)
        ring = self.replay.ring
        if self.peers.gather(len(whole)).all():
            return whole
        if not len(whole) and ring.end > ring.capacity:
            raise RunError(
                "its replay buffer holds no whole episode. Raise --replay_size, or give the "
                "environment a time limit."
            )
        if not self._has_waited:
            _log.warning("No episode has ended yet, and this run learns from whole episodes only.")
        self._has_waited = True
        return whole[:0]

    def unroll_episodes(self, observation: Any) -> Outputs:
        """Returns the network's outputs for the `[T, B]` observations of whole episodes."""
        first = tf.nest.flatten(observation)[0]
        batch = first.shape[1]
        never = tf.ensure_shape(tf.zeros(tf.shape(first)[:2], tf.bool), [None, batch])
        inputs = self.world.env.inputs(nests.merge_time(observation))
        return self.policy.unroll(inputs, self.policy.blank_memory(batch), never)

    def clipped(self, rewards: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(rewards, -1, 1) if self.settings.clip_rewards else rewards

    def _explore(
        self, weights: list[tf.Tensor], state: WorkerState, seed: tf.Tensor, amount: tf.Tensor
    ) -> tuple[Any, ...]:
        env = self.world.env
        distribution = self.policy.distribution
        draws = Draws(seed)

        def act(observation: Any, memory: Any, noise: tf.Tensor) -> tuple[tf.Tensor, Any, Any]:
            outputs, memory = self.policy.step(env.inputs(observation), memory)
            return self.exploration.act(outputs, amount, noise), memory, ()

        shape = [self.settings.rollout_steps, self.world.batch, distribution.size]
        with self.using(weights):
            env_state, memory, rollout = rollouts.roll_out(
                env, state.env, state.memory, act, distribution.noise(draws.uniform(shape)), draws
            )
        table, episode = rollouts.episode_table(rollout, self.tags, len(env.tasks), state.episode)
        steps = Steps(
            tf.nest.flatten(rollout.observation),
            rollout.action,
            rollout.reward,
            rollout.terminated,
            rollout.ended,
            tf.nest.flatten(rollout.next_observation),
            rollout.valid,
            under_way=state.episode[:, rollouts.summed(self.tags).index(rollouts.LENGTH)] > 0,
        )
        return WorkerState(env_state, episode, memory), steps, self.moments(rollout), table

    def _absorb_and_read(self, batches: Sequence[Mapping[str, Moments]]) -> list[tf.Tensor]:
        for moments in batches:
            self.absorb(moments)
        return self.published.read()

    def _layout(self) -> Layout:
        actions, stack = self.world.actions, self.world.stack
        leaves = [leaf.numpy()[0, ...] for leaf in tf.nest.flatten(self._example)]
        stacked = [name != MASK for name in sorted(self._example)] if stack > 1 else None
        action = np.zeros_like(actions.from_env([actions.space.sample()])[0, ...])
        return Layout(leaves, action, stack, stacked or [False] * len(leaves))
