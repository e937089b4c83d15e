"""Small offline AI2-THOR folders, written the way the published ones are laid out."""

import collections
import itertools
import json
import math

import h5py
import numpy as np

from tfagents_lab.envs.object_navigation.benchmark import CLASSES, ROWS_AMONG_60

SQUARE = tuple(itertools.product((-0.25, 0.0, 0.25), repeat=2))
OBJECTS = {"Toaster|+00.00|+00.90|+00.75": (0, 0.75), "Bowl|-00.75|+00.90|+00.00": (-0.75, 0)}
TOWARDS = {0: (0, 1), 45: (1, 1), 90: (1, 0), 135: (1, -1)}
TOWARDS |= {angle + 180: (-dx, -dz) for angle, (dx, dz) in TOWARDS.items()}


def key(x, z, rotation, horizon):
    return f"{x + 0.0:.2f}|{z + 0.0:.2f}|{rotation}|{horizon}"


def moves(x, z, rotation, horizon):
    dx, dz = TOWARDS[rotation]
    yield key(x + dx / 4, z + dz / 4, rotation, horizon)
    yield from (key(x, z, (rotation + turn) % 360, horizon) for turn in (-45, 45))
    yield from (key(x, z, rotation, horizon + tilt) for tilt in (-30, 30))


def in_view(pose, objects):
    """Each object within 45 degrees of straight ahead, with that angle and its distance."""
    x, z, rotation, _ = pose
    for name, (there_x, there_z) in objects.items():
        bearing = (math.degrees(math.atan2(there_x - x, there_z - z)) - rotation + 180) % 360 - 180
        if abs(bearing) < 44:
            yield name, bearing, math.dist((x, z), (there_x, there_z))


def write_layout(folder, points=SQUARE, objects=OBJECTS, reach=0.8, savn=False):
    """Returns the poses by their keys."""
    folder.mkdir(parents=True)
    poses = [(x, z, r, h) for x, z in points for r in range(0, 360, 45) for h in (0, 30)]
    poses = {key(*pose): pose for pose in poses}
    links = [{"source": k, "target": to} for k in poses for to in moves(*poses[k]) if to in poses]
    graph = {"directed": True, "nodes": [{"id": k} for k in reversed(poses)], "links": links}
    visible = {name: [] for name in objects}
    for state, pose in poses.items():
        for name, _, distance in in_view(pose, objects):
            visible[name] += [state] * (distance <= reach)
    (folder / "graph.json").write_text(json.dumps(graph))
    (folder / f"visible_object_map{'' if savn else '_1.5'}.json").write_text(json.dumps(visible))
    return poses


def write_room(
    folder, objects=OBJECTS, detector="detr", grid=(1, 4, 2, 2), size=3, shown=False, **layout
):
    """With no `detector`, it is SAVN's. `size` is that of a detection's appearance.

    The image's features are noise, unless the objects are `shown`, each in two channels.
    """
    poses = write_layout(folder, objects=objects, savn=not detector, **layout)
    random = np.random.default_rng(0)
    with h5py.File(folder / "resnet18_featuremap.hdf5", "w") as file:
        for state, pose in poses.items():
            features = 0.1 * random.random(grid, np.float32)
            for name, bearing, distance in in_view(pose, objects) if shown else ():
                channel = 2 * list(objects).index(name)
                features[0, channel], features[0, channel + 1] = 1 / distance, bearing / 45
            file[state] = features
    with h5py.File(folder / "images.hdf5", "w") as file:
        for state in poses:
            file[state] = random.integers(256, size=(6, 8, 3), dtype=np.uint8)
    if detector:
        name = "detr_features_22cls" if detector == "detr" else "det_feature_60_categories"
        with h5py.File(folder / f"{name}.hdf5", "w") as file:
            for state, pose in poses.items():
                file[state] = _detections(in_view(pose, objects), detector, size)
    return folder


def _detections(seen, detector, size):
    table = np.zeros((100, size + 8) if detector == "detr" else (60, size + 5), np.float32)
    for row, (name, bearing, distance) in enumerate(seen):
        index, centre, half = CLASSES.index(name.split("|")[0]), 150 + 3 * bearing, 20 / distance
        box = [centre - half, 150 - half, centre + half, 150 + half]
        if detector == "detr":
            table[row] = [*[0.5] * size, 0.9, index + 1, 0, 0, *box]
        else:
            table[ROWS_AMONG_60[index]] = [*[0.5] * size, *box, 0.9]
    return table


def slow_lengths(folder, name):
    """For each state with a path, the states on the shortest one to a sight of the class."""
    sources = collections.defaultdict(list)
    for link in json.loads((folder / "graph.json").read_text())["links"]:
        sources[link["target"]].append(link["source"])
    visible = json.loads(next(folder.glob("visible*")).read_text())
    lengths = {s: 1 for each, states in visible.items() if each.startswith(name) for s in states}
    queue = collections.deque(lengths)
    while queue:
        for source in sources[here := queue.popleft()]:
            if source not in lengths:
                lengths[source] = lengths[here] + 1
                queue.append(source)
    return lengths
