"""Records scenes in the format of AI2-THOR dumps, from every cell and heading of a Doom map."""

import hashlib
import logging
from pathlib import Path

import numpy as np

from tfagents_lab.config.worlds.navigation import NavigationSettings, RecordingSettings
from tfagents_lab.envs.doom import wad
from tfagents_lab.envs.navigation.decor import TEXTURES, decorate
from tfagents_lab.envs.navigation.features import Extractor, make_extractor
from tfagents_lab.envs.navigation.floor_plan import draw_floor_plan
from tfagents_lab.envs.navigation.paths import shortest_paths
from tfagents_lab.envs.navigation.scene import Scene, read_scenes, write_scene
from tfagents_lab.envs.navigation.splits import TEST, TRAIN, VALIDATION
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

_CELL_METRES = 0.5
_HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # 0, 90, 180 and 270 degrees clockwise from +y.
_ATTEMPTS = 20
_STREAMS = {VALIDATION: 1, TEST: 2}  # These set the plans of held-out scenes apart.


def record(settings: RecordingSettings, folder: Path) -> None:
    """Records scenes into `folder`. A file already there is an error, never overwritten."""
    paths = _paths(settings, folder, TRAIN, settings.scene_count)
    for path in paths.values():
        if path.exists():
            raise InputError(f"{path} exists. Choose another --out or --scene_seed, or delete it.")
    _record_all(settings, paths, TRAIN)


def scenes_of(settings: NavigationSettings) -> list[Scene]:
    """Returns the user's scenes, or if none are given, recorded ones."""
    held_out = {
        split: getattr(settings, f"{split}_scenes")
        or cached_scenes(settings, split, getattr(settings, f"{split}_scene_count"))
        for split in (VALIDATION, TEST)
    }
    trained = settings.scenes or cached_scenes(settings)
    return read_scenes(trained, settings.feature_variants, held_out)


def cached_scenes(
    settings: RecordingSettings, split: str = TRAIN, count: int | None = None
) -> list[Path]:
    """Returns the files of these scenes in the user's cache, recorded now if they are not there."""
    kind = f"size{settings.scene_size}-{settings.features}"
    if settings.features == "resnet50":
        kind += "-" + hashlib.sha256(settings.resnet_weights.encode()).hexdigest()[:8]
    count = settings.scene_count if count is None else count
    paths = _paths(settings, files.cache() / "scenes" / kind, split, count)
    if missing := {seed: path for seed, path in paths.items() if not path.exists()}:
        _record_all(settings, missing, split)
    return list(paths.values())


def _paths(settings: RecordingSettings, folder: Path, split: str, count: int) -> dict[int, Path]:
    name = "scene" if split == TRAIN else split
    seeds = range(settings.scene_seed, settings.scene_seed + count)
    return {seed: folder / f"{name}_{seed:02d}.h5" for seed in seeds}


def _record_all(settings: RecordingSettings, paths: dict[int, Path], split: str) -> None:
    extract = make_extractor(settings)
    for seed, path in paths.items():
        random = np.random.RandomState(seed if split == TRAIN else [seed, _STREAMS[split]])
        scene = _record_scene(path, settings.scene_size, random, extract, split)
        _log.info("Recorded %s: %d states", path, len(scene))


def _record_scene(
    path: Path, size: int, random: np.random.RandomState, extract: Extractor, split: str
) -> Scene:
    from tfagents_lab.envs.doom.camera import photograph  # ViZDoom is loaded only when used.

    plan = draw_floor_plan(size, random)
    cells = plan.walkable
    poses = [(*wad.centre(cell), (90 - 90 * turn) % 360) for cell in cells for turn in range(4)]
    for _ in range(_ATTEMPTS):
        sectors = decorate(plan, random, TEXTURES[split])
        frames = photograph(wad.build(sectors, start=cells[0]), poses)
        if len({frame.tobytes() for frame in frames}) == len(frames):
            break
    else:
        raise RunError(f"Cannot record {path}: two views stay alike. Try another --scene_seed.")
    scene = Scene(
        path,
        features=extract(frames)[:, None],
        graph=grid_graph(cells),
        location=np.repeat(cells, 4, axis=0) * _CELL_METRES,
        rotation=np.tile([0, 90, 180, 270], len(cells)),
    )
    write_scene(scene, frames, shortest_paths(scene.graph, np.arange(len(scene))).distances.T)
    return scene


def grid_graph(cells: list[wad.Cell]) -> np.ndarray:
    """Returns the `[4 C, 4]` graph of walkable cells.

    State `4 c + h` is cell `c` with heading `h`.
    """
    poses = [(x, y, heading) for x, y in cells for heading in range(4)]
    states = {pose: state for state, pose in enumerate(poses)}
    graph = []
    for x, y, heading in poses:
        dx, dy = _HEADINGS[heading]
        forward = (x + dx, y + dy, heading)
        backward = (x - dx, y - dy, heading)
        right = (x, y, (heading + 1) % 4)
        left = (x, y, (heading - 1) % 4)
        graph.append([states.get(pose, -1) for pose in (forward, right, left, backward)])
    return np.array(graph, np.int32)
