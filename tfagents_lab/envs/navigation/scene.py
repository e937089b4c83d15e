"""The HDF5 scene dump of Zhu et al. (2017), in which a state is one position and heading."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from tfagents_lab.envs.navigation.splits import TRAIN
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

ACTIONS = ("forward", "right", "left", "backward")
# A move is an action, or after a collision, 4 more. This one stands before the first action.
NO_MOVE = 2 * len(ACTIONS)
MAX_STATES = 10_000  # The expert's tables grow with the square of this.
MAX_FEATURE_VALUES = 2**29  # Of the variants that are read: 2 GiB a scene.
MAX_FRAME_PIXELS = 2**24
SUFFIXES = (".h5", ".hdf5")


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """All of a dump but its frames, which stay on disk."""

    path: Path
    features: np.ndarray  # [N, K, F]
    graph: np.ndarray  # [N, 4] the state that each action leads to; -1 is a collision.
    location: np.ndarray  # [N, 2] metres.
    rotation: np.ndarray  # [N] degrees.
    split: str = TRAIN  # A scene of another is never entered in training.

    @property
    def name(self) -> str:
        return self.path.stem

    @functools.cached_property
    def cells(self) -> np.ndarray:
        """A number for each state, `[N]`, which the headings of one position share."""
        return np.unique(self.location.round(2), axis=0, return_inverse=True)[1].ravel()

    @property
    def turns_by_quarters(self) -> bool:
        """Whether four turns to the right, and no fewer, lead back to each state."""
        right = self.graph[:, ACTIONS.index("right")]
        half = right[right]
        states = np.arange(len(self))
        return bool((half != states).all() and (half[half] == states).all())

    def __len__(self) -> int:
        return len(self.graph)

    def frames(self, states: Sequence[int]) -> list[np.ndarray]:
        """Returns the `[H, W, 3]` byte image of each state."""
        with _open(self.path) as dump:
            frames = _dataset(dump, "observation", (len(self), "height", "width", 3))
            if frames.shape[1] * frames.shape[2] > MAX_FRAME_PIXELS:
                raise InputError(f"{self.path}: frames have over {MAX_FRAME_PIXELS:,} pixels.")
            read = {state: _as_bytes(frames[state]) for state in set(states)}
        return [read[state] for state in states]


def read_scenes(
    paths: Sequence[Path], variants: int = 1, held_out: Mapping[str, Sequence[Path]] | None = None
) -> list[Scene]:
    """Reads dumps and folders of dumps: first `paths`, and then those of each other split.

    Within a split, they are in the order of their names.
    """
    scenes: dict[str, Scene] = {}
    for split, given in {TRAIN: paths, **(held_out or {})}.items():
        found = (file for path in given for file in _scene_files(path))
        for path in sorted(found, key=lambda file: file.stem):
            scene = dataclasses.replace(read_scene(path, variants), split=split)
            _require_fit(scene, scenes)
            scenes[scene.name] = scene
    return list(scenes.values())


def _require_fit(scene: Scene, others: Mapping[str, Scene]) -> None:
    if scene.name in others:
        raise InputError(
            f"{scene.path}: {others[scene.name].path} is also named {scene.name}. Tasks and heads "
            "are named after their scene's file, so rename or drop one."
        )
    first = next(iter(others.values()), scene)
    if scene.features.shape[2] != first.features.shape[2]:
        raise InputError(
            f"{scene.path}: resnet_feature has {scene.features.shape[2]} values a view, but "
            f"{first.path} has {first.features.shape[2]}. One network needs one size."
        )
    for other in (other for other in others.values() if other.split != scene.split):
        if np.array_equal(other.features[0], scene.features[0]):
            raise InputError(
                f"{scene.path} is held out, but begins with the same view as {other.path}."
            )


def read_scene(path: Path, variants: int = 1) -> Scene:
    """Reads and checks one dump, with the first `variants` feature vectors of each state."""
    with _open(path) as dump:
        states = len(_dataset(dump, "location", ("states", 2)))
        if states > MAX_STATES:
            raise InputError(f"{path}: has {states:,} states; the limit is {MAX_STATES:,}.")
        features = _dataset(dump, "resnet_feature", (states, "variants", "features"))
        if features.shape[1] < variants:
            raise InputError(
                f"{path}: --feature_variants={variants}, but resnet_feature holds only "
                f"{features.shape[1]} for each state."
            )
        if states * variants * features.shape[2] > MAX_FEATURE_VALUES:
            raise InputError(
                f"{path}: {states} x {variants} x {features.shape[2]} feature values are past "
                f"the limit of {MAX_FEATURE_VALUES:,} a scene."
            )
        # Part of the format, though the expert's distances are worked out from the graph.
        _dataset(dump, "shortest_path_distance", (states, states))
        return Scene(
            path,
            features=_finite(path, "resnet_feature", features.astype(np.float32)[:, :variants]),
            graph=_edges(path, _dataset(dump, "graph", (states, len(ACTIONS)))[()]),
            location=_finite(path, "location", dump["location"].astype(float)[()]),
            rotation=_finite(path, "rotation", _dataset(dump, "rotation", (states,))[()]),
        )


def write_scene(scene: Scene, frames: np.ndarray, distances: np.ndarray) -> None:
    """Writes `scene.path`, with `[N, H, W, 3]` frames and `[from, to]` distances."""
    with files.replacing(scene.path) as scratch, h5py.File(scratch, "w") as dump:
        dump.create_dataset(
            "observation", data=frames, chunks=(1, *frames.shape[1:]), compression="gzip"
        )
        dump["resnet_feature"] = scene.features
        dump["location"] = scene.location
        dump["rotation"] = scene.rotation
        dump["graph"] = scene.graph
        dump["shortest_path_distance"] = distances


def _scene_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    )
    if not found:
        raise InputError(f"{path}: this folder holds no {' or '.join(SUFFIXES)} file.")
    return found


@contextlib.contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(
            f"{path}: no such scene file. Give --scenes the path of AI2-THOR dumps, or of scenes "
            "made by `python -m tfagents_lab.record`."
        )
    try:
        with h5py.File(path, "r") as dump:
            yield dump
    except OSError as error:
        raise InputError(f"{path}: cannot be read as HDF5: {error}") from error


def _dataset(dump: h5py.File, name: str, shape: tuple[int | str, ...]) -> h5py.Dataset:
    """Returns a numeric dataset of `shape`, in which a word stands for any positive length."""
    dataset = dump.get(name)
    if not isinstance(dataset, h5py.Dataset):
        raise InputError(f"{dump.filename}: the dataset '{name}' is missing.")
    if dataset.dtype.kind not in "iuf":
        raise InputError(f"{dump.filename}: '{name}' holds {dataset.dtype}; expected numbers.")
    found = dataset.shape or ()
    if len(found) != len(shape) or not all(
        length > 0 if isinstance(wanted, str) else length == wanted
        for length, wanted in zip(found, shape, strict=True)
    ):
        expected = " x ".join(map(str, shape))
        raise InputError(f"{dump.filename}: '{name}' has shape {found}; expected {expected}.")
    return dataset


def _finite(path: Path, name: str, array: np.ndarray) -> np.ndarray:
    bad = ~np.isfinite(array).reshape(len(array), -1).all(axis=1)
    if bad.any():
        raise InputError(f"{path}: '{name}' is NaN or infinite at state {bad.argmax()}.")
    return array


def _edges(path: Path, graph: np.ndarray) -> np.ndarray:
    bad = np.argwhere(~np.isin(graph, np.arange(-1, len(graph))))
    if len(bad):
        state, action = bad[0]
        raise InputError(
            f"{path}: an edge of 'graph' is out of range: action {action} at state {state} leads "
            f"to {graph[state, action]}; expected 0 to {len(graph) - 1}, or -1 for a collision."
        )
    return graph.astype(np.int32)


def _as_bytes(frame: np.ndarray) -> np.ndarray:
    scale = 255 if frame.dtype.kind == "f" and frame.max() <= 1 else 1
    return np.clip(frame * scale, 0, 255).round().astype(np.uint8)
