"""Small scene dumps, written the way the published ones are laid out."""

import collections

import h5py
import numpy as np

from tfagents_lab.envs.navigation.recorder import grid_graph


def slow_distances(graph):
    """`[from, to]` by one plain breadth-first search from each state."""
    distances = np.full((len(graph), len(graph)), -1)
    for start in range(len(graph)):
        distances[start, start], queue = 0, collections.deque([start])
        while queue:
            here = queue.popleft()
            for there in graph[here]:
                if there >= 0 and distances[start, there] < 0:
                    distances[start, there] = distances[start, here] + 1
                    queue.append(there)
    return distances


def write_dump(path, width=3, depth=3, seed=0, cells=None, size=32, variants=2, **changes):
    """`changes` replace datasets; None leaves one out, and a function edits it."""
    cells = cells or [(x, y) for x in range(width) for y in range(depth)]
    graph, random = grid_graph(cells), np.random.default_rng(seed)
    states = len(graph)
    noise = 0.05 * random.normal(size=(states, variants, size))
    datasets = {
        "observation": random.integers(256, size=(states, 6, 8, 3), dtype=np.uint8),
        "resnet_feature": (random.normal(size=(states, 1, size)) + noise).astype(np.float32),
        "location": 0.5 * np.repeat(cells, 4, axis=0),
        "rotation": np.tile([0.0, 90.0, 180.0, 270.0], len(cells)),
        "graph": graph.astype(np.int64),
        "shortest_path_distance": slow_distances(graph),
    }
    with h5py.File(path, "w") as dump:
        for name, data in datasets.items():
            change = changes.get(name, data)
            if change is not None:
                dump[name] = change(data) if callable(change) else change
    return path
