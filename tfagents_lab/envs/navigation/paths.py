"""Shortest paths on a scene's graph: the expert's knowledge."""

from typing import NamedTuple

import numpy as np

_PAIRS_AT_ONCE = 2**21


class ShortestPaths(NamedTuple):
    distances: np.ndarray  # [G, N] actions from each state to each goal; -1 if there is no way.
    policy: np.ndarray  # [G, N, A] the share of shortest paths that begins with each action.


def shortest_paths(graph: np.ndarray, goals: np.ndarray) -> ShortestPaths:
    """Searches back from `goals` `[G]` through `graph` `[N, A]`, where -1 is a collision.

    Paths are counted, not listed: n(goal) = 1, and n(s) is the sum of n over the successors
    one step closer. The policy is all zero at the goal and wherever it cannot be reached.
    """
    distances = np.full((len(goals), len(graph)), -1, np.int32)
    policy = np.zeros((len(goals), *graph.shape), np.float32)
    block = max(1, _PAIRS_AT_ONCE // len(graph))
    for first in range(0, len(goals), block):
        rows = slice(first, first + block)
        _search(graph, goals[rows], distances[rows], policy[rows])
    return ShortestPaths(distances, policy)


def successors(graph: np.ndarray) -> np.ndarray:
    """Returns the graph with each collision replaced by the state itself."""
    return np.where(graph < 0, np.arange(len(graph))[:, None], graph)


def _search(
    graph: np.ndarray, goals: np.ndarray, distances: np.ndarray, policy: np.ndarray
) -> None:
    """Fills `distances` and `policy` level by level, for all the goals at once."""
    states, actions = graph.shape
    leads_to = successors(graph)
    # The edges into state s come from sources[first_edge[s]:][:edge_count[s]].
    sources = np.argsort(leads_to, axis=None) // actions
    edge_count = np.bincount(leads_to.ravel(), minlength=states)
    first_edge = np.cumsum(edge_count) - edge_count

    log_paths = np.full(distances.shape, -np.inf)  # Counts grow exponentially with distance.
    goal = np.arange(len(goals))
    state = goals
    level = 0
    distances[goal, state] = log_paths[goal, state] = 0
    while len(state):
        level += 1
        count = edge_count[state]
        edges = np.repeat(first_edge[state] - np.cumsum(count) + count, count)
        goal = np.repeat(goal, count)
        state = sources[edges + np.arange(len(edges))]
        new = distances[goal, state] < 0
        goal, state = np.divmod(np.unique(goal[new] * states + state[new]), states)
        # Only states of the previous level have a count yet and can follow a new state.
        through = log_paths[goal[:, None], leads_to[state]]
        total = np.logaddexp.reduce(through, axis=1)
        distances[goal, state], log_paths[goal, state] = level, total
        policy[goal, state] = np.exp(through - total[:, None])
