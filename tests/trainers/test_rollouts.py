import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.acting import rollouts
from tfagents_lab.envs.tensor_env import TensorBatch, Transition
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.trainers.base.aggregate import Aggregate


class Counter(TensorBatch):
    """Counts from 0. Row 0 terminates at 2, and row 1 is truncated at 3."""

    tasks, noise_size = ("a", "b"), 1

    def reset(self, noise):
        return tf.zeros(2)

    def step(self, state, action, noise):
        return Transition(state + 1, state, state + 1 == [2, -1], state + 1 == [-1, 3])

    def observe(self, state):
        return state

    def task(self, state):
        return tf.range(2)


def test_no_transition_joins_two_episodes():
    @Compiled
    def unroll(state, seed):
        def act(observation, memory, noise):
            return tf.zeros(2), memory + 1, memory

        return rollouts.roll_out(Counter(), state, state, act, tf.zeros([5, 2]), Draws(seed))

    state, memory, rollout = unroll(tf.zeros(2), Stream(0, 0).seed(0))
    assert rollout.observation.numpy().T.tolist() == [[0, 1, 0, 1, 0], [0, 1, 2, 0, 1]]
    assert rollout.next_observation.numpy().T.tolist() == [[1, 2, 1, 2, 1], [1, 2, 3, 1, 2]]
    assert np.argwhere(rollout.terminated).tolist() == [[1, 0], [3, 0]]
    assert np.argwhere(rollout.truncated).tolist() == [[2, 1]]
    assert state.numpy().tolist() == [1, 2]
    np.testing.assert_array_equal(rollout.extras, rollout.observation)  # Memory was cleared.
    np.testing.assert_array_equal(memory, state)

    tags = rollouts.LENGTH, rollouts.RETURN, rollouts.SUCCESS
    table, carried = rollouts.episode_table(rollout, tags, 2, tf.constant([[10.0, 20], [0, 0]]))
    assert table.numpy().tolist() == [[14, 22, 2, 2], [3, 3, 0, 1]]
    assert carried.numpy().tolist() == [[1, 0], [2, 1]]


@given(st.lists(st.integers(1, 7), min_size=1, max_size=6))
def test_the_aggregate_holds_exactly_the_newest_rows(counts):
    aggregate, added = Aggregate.empty(tf.zeros([1], tf.int32), capacity=7), []
    for count in counts:
        added += range(len(added) + 1, len(added) + 1 + count)
        aggregate = aggregate.add(tf.constant([-1, *added[-count:]]), tf.range(count + 1) > 0)
    drawn = aggregate.sample(tf.linspace(0.0, 1 - 2**-23, 50))
    assert set(drawn.numpy()) == set(added[-7:])
