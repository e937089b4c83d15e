"""Which states of a scene are trained on as targets, and which are held out."""

import dataclasses
import logging
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfagents_lab.config.worlds.navigation import NavigationSettings, TargetList
from tfagents_lab.envs.navigation.paths import successors
from tfagents_lab.envs.navigation.scene import Scene
from tfagents_lab.envs.navigation.splits import TEST, TRAIN, VALIDATION
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_FLAGS = {TRAIN: "targets", VALIDATION: "validation_targets", TEST: "test_targets"}
_INFIXES = {TRAIN: "", VALIDATION: "-val", TEST: "-test"}


@dataclasses.dataclass(frozen=True)
class Target:
    scene: int
    state: int  # Within its scene.
    split: str
    task: str


def choose_targets(scenes: Sequence[Scene], settings: NavigationSettings) -> list[Target]:
    """Returns the listed targets of each split, or if it has none, ones drawn in cells of their
    own. A split that has scenes of its own has all of its targets there.
    """
    apart = {scene.split for scene in scenes} - {TRAIN}
    listed = {
        split: _by_scene(scenes, flag, getattr(settings, flag)) for split, flag in _FLAGS.items()
    }
    targets = []
    for index, scene in enumerate(scenes):
        chosen = {split: listed[split][index] for split in _FLAGS}
        _check(scene, chosen)
        taken = [state for states in chosen.values() for state in states]
        candidates = _candidates(scene, settings.scene_seed, taken)
        # Held-out ones first, so that they stay the same if more are trained on.
        here = [split for split in (TEST, VALIDATION, TRAIN) if split not in apart]
        here = here if scene.split == TRAIN else [scene.split]
        for split in (split for split in _FLAGS if chosen[split] and split not in here):
            raise InputError(f"--{_FLAGS[split]} lists {scene.name}, a {scene.split} scene.")
        for split in here:
            if not any(listed[split]):
                count = getattr(settings, f"{_FLAGS[split]}_per_scene")
                if count > len(candidates):
                    raise InputError(
                        f"{scene.path}: --{_FLAGS[split]}_per_scene={count}, but only "
                        f"{len(candidates)} cells are left for them. Each target needs its own."
                    )
                chosen[split], candidates = sorted(candidates[:count]), candidates[count:]
        if not chosen[scene.split]:
            flag = _FLAGS[scene.split]
            raise InputError(f"{scene.path}: --{flag} lists none for this scene. Add some.")
        targets += [
            Target(index, state, split, f"{scene.name}{_INFIXES[split]}-{state}")
            for split, states in chosen.items()
            for state in states
        ]
    return targets


def trainable_states(scene: Scene, targets: Sequence[Target]) -> np.ndarray:
    """Returns the states that may be a goal in training, given this scene's targets.

    A held-out target takes its whole cell with it, but for headings listed as training targets.
    """
    allowed = reachable(scene) & ~held_out_states(scene, targets) & (scene.split == TRAIN)
    allowed[[target.state for target in targets if target.split == TRAIN]] = True
    return np.flatnonzero(allowed)


def held_out_states(scene: Scene, targets: Sequence[Target]) -> np.ndarray:
    """Returns whether each state, `[N]`, lies in the cell of a validation or test target."""
    held_out = [target.state for target in targets if target.split != TRAIN]
    return np.isin(scene.cells, scene.cells[held_out])


def reachable(scene: Scene) -> np.ndarray:
    """Returns whether each state can be reached from another cell, or in a scene of one, at all."""
    places = scene.cells if scene.cells.any() else np.arange(len(scene))
    leads_to = successors(scene.graph)
    reached = np.zeros(len(scene), bool)
    frontier = leads_to[places[leads_to] != places[:, None]]
    while len(frontier := np.unique(frontier[~reached[frontier]])):
        reached[frontier] = True
        frontier = leads_to[frontier].ravel()
    return reached


def _by_scene(scenes: Sequence[Scene], flag: str, targets: TargetList) -> list[list[int]]:
    names = [scene.name for scene in scenes]
    states: list[list[int]] = [[] for _ in scenes]
    for name, state in targets.pairs:
        if name not in names and (name or len(scenes) > 1):
            problem = f"there is no scene {name}" if name else f"{state} needs its scene's name"
            raise InputError(
                f"--{flag}: {problem}. Write SCENE:{state}, with one of {', '.join(names)}."
            )
        own = states[names.index(name) if name else 0]
        if state not in own:
            own.append(state)
    return states


def _check(scene: Scene, chosen: dict[str, list[int]]) -> None:
    can_reach = reachable(scene)
    flag_of = dict[int, str]()
    for split, states in chosen.items():
        flag = _FLAGS[split]
        for state in states:
            if state >= len(scene):
                raise InputError(
                    f"{scene.path}: --{flag} has {state}, but the last state is {len(scene) - 1}."
                )
            if not can_reach[state]:
                raise InputError(
                    f"{scene.path}: target {state} of --{flag} is unreachable: no path in 'graph' "
                    "leads to it from another position."
                )
            if flag_of.setdefault(state, flag) != flag:
                raise InputError(
                    f"{scene.path}: target {state} is in both --{flag_of[state]} and --{flag}. A "
                    "held-out target may be in one list only."
                )
    cells = Counter(cell for states in chosen.values() for cell in set(scene.cells[states]))
    if shared := sorted(state for state in flag_of if cells[scene.cells[state]] > 1):
        _log.warning(
            "%s: the targets %s share their cells with targets of another list, so the held-out "
            "ones are not wholly unseen.",
            *(scene.path, ", ".join(map(str, shared))),
        )


def _candidates(scene: Scene, seed: int, taken: list[int]) -> list[int]:
    """Returns one reachable state of each free cell, in an order fixed by seed and graph."""
    # RandomState's stream is guaranteed, and stored runs depend on drawing the same targets.
    random = np.random.RandomState([seed, zlib.crc32(scene.graph.astype("<i4").tobytes())])
    order = random.permutation(len(scene))
    cells = scene.cells
    order = order[reachable(scene)[order] & ~np.isin(cells[order], cells[taken])]
    return order[np.sort(np.unique(cells[order], return_index=True)[1])].tolist()
