import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.scenes import slow_distances
from tfagents_lab.envs.navigation.paths import shortest_paths

graphs = st.integers(1, 8).flatmap(
    lambda states: arrays(int, (states, 4), elements=st.integers(-1, states - 1), fill=st.nothing())
)


def paths(graph, state, goal, length):
    """Lists every sequence of exactly `length` actions that ends at the goal."""
    if length == 0:
        return [[]] if state == goal else []
    moves = [(action, there) for action, there in enumerate(graph[state]) if there >= 0]
    return [
        [action, *rest] for action, there in moves for rest in paths(graph, there, goal, length - 1)
    ]


@given(graphs)
def test_the_expert_weights_tied_actions_by_their_number_of_shortest_paths(graph):
    distances, policy = shortest_paths(graph, np.arange(len(graph)))
    np.testing.assert_array_equal(distances.T, slow_distances(graph))
    for (goal, state), length in np.ndenumerate(distances):
        firsts = [path[0] for path in paths(graph, state, goal, length)] if length > 0 else []
        expected = [firsts.count(action) / max(len(firsts), 1) for action in range(4)]
        np.testing.assert_allclose(policy[goal, state], expected, atol=1e-6)


def test_counts_too_large_for_a_float_do_no_harm():
    corridor = np.minimum(np.arange(1, 1001), 999)[:, None].repeat(4, axis=1)  # 4^999 paths.
    np.testing.assert_allclose(shortest_paths(corridor, np.array([999])).policy[0, 0], 0.25)
