"""What a run was trained on, and what its validation score measures. Only like tasks compare."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from tfagents_lab.config.run import LOWEST
from tfagents_lab.config.trainers.registry import BUILT_IN

_OF_LABELS = "the top-1 accuracy, or the macro F1 where classes are weighted"
_BY_TRAINER = {
    "classifier": _OF_LABELS,
    "text": _OF_LABELS,
    "segmenter": "the mean Dice",
    "pose": "the share of correct keypoints (PCK)",
    "gan": "minus the Frechet distance",
    "spiral": "minus the paintings' squared error",
    "supervised": "minus the loss",
}
_VARIANTS = ("env_kwargs", "validation_env_kwargs", "scenes", "difficulty")
_BY_WORLD = {
    "navigation": "the success weighted by path length (SPL)",
    "object_navigation": "the share of episodes that succeed",
    "grounding": "the share of episodes that succeed",
}


class Task(NamedTuple):
    name: str
    score: str  # It completes "The validation score is".
    source: str  # The whole path, of which the name may have only the end.


def of(flags: Mapping[str, str]) -> Task:
    trainer = flags.get("trainer", "")
    source = flags.get("data") or flags.get("env") or flags.get("demonstrations") or trainer
    name = source = flags.get("validation_env") or source
    if name.startswith("/"):
        name = "/".join(PurePath(name).parts[-2:]).lstrip("/")
    name = ", ".join([name, *(flags[flag] for flag in _VARIANTS if flags.get(flag))])
    return Task(f"{trainer} on {name}" if trainer in _BY_TRAINER else name, _score(flags), source)


def _score(flags: Mapping[str, str]) -> str:
    trainer = flags.get("trainer", "")
    if chosen := flags.get("best_by"):
        return "minus " * chosen.startswith(LOWEST) + f"the mean {chosen.rpartition(':')[2]}"
    if trainer in _BY_TRAINER:
        return _BY_TRAINER[trainer]
    if trainer not in BUILT_IN:
        return f"the one that {trainer} gives"
    if trainer == "bc" and not flags.get("env"):
        return "minus the loss on held-out demonstrations"
    return _BY_WORLD.get(flags.get("env", ""), "the mean return of an episode")
