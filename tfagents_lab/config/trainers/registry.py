"""Finds a trainer and its settings by name. The trainer's own module is imported on use."""

import pkgutil
from typing import Any

from tfagents_lab.config import imports
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import names
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.continuous import SACSettings, TD3Settings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.config.trainers.imitation import CloningSettings, DaggerSettings
from tfagents_lab.config.trainers.off_policy import DQNSettings
from tfagents_lab.config.trainers.on_policy import A3CSettings, IMPALASettings, PPOSettings
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.config.trainers.spiral import SpiralSettings
from tfagents_lab.config.trainers.supervised import SupervisedSettings
from tfagents_lab.config.trainers.teams import DOPSettings, MAPPOSettings, QMIXSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.errors import InputError

BUILT_IN: dict[str, tuple[type[RunSettings], str]] = {
    "dagger": (DaggerSettings, "tfagents_lab.trainers.dagger:Dagger"),
    "bc": (CloningSettings, "tfagents_lab.trainers.bc:Cloning"),
    "a3c": (A3CSettings, "tfagents_lab.trainers.a3c:A3C"),
    "ppo": (PPOSettings, "tfagents_lab.trainers.ppo:PPO"),
    "impala": (IMPALASettings, "tfagents_lab.trainers.impala:IMPALA"),
    "dqn": (DQNSettings, "tfagents_lab.trainers.dqn:DQN"),
    "sac": (SACSettings, "tfagents_lab.trainers.sac:SAC"),
    "td3": (TD3Settings, "tfagents_lab.trainers.td3:TD3"),
    "mappo": (MAPPOSettings, "tfagents_lab.trainers.mappo:MAPPO"),
    "qmix": (QMIXSettings, "tfagents_lab.trainers.qmix:QMIX"),
    "dop": (DOPSettings, "tfagents_lab.trainers.dop:DOP"),
    "supervised": (SupervisedSettings, "tfagents_lab.trainers.supervised:Supervised"),
    "classifier": (ClassifierSettings, "tfagents_lab.trainers.classifier:Classifier"),
    "segmenter": (SegmenterSettings, "tfagents_lab.trainers.segmenter:Segmenter"),
    "pose": (PoseSettings, "tfagents_lab.trainers.pose:PoseEstimator"),
    "text": (TextSettings, "tfagents_lab.trainers.text:TextClassifier"),
    "gan": (GANSettings, "tfagents_lab.trainers.gan:GAN"),
    "spiral": (SpiralSettings, "tfagents_lab.trainers.spiral:Spiral"),
}


def settings_class(name: str) -> type[RunSettings]:
    if name in BUILT_IN:
        return BUILT_IN[name][0]
    found = getattr(trainer_class(name), "settings_class", None)
    if not (isinstance(found, type) and issubclass(found, RunSettings)):
        raise InputError(f"--trainer={name}: expected a subclass of runtime.contract.Trainer.")
    return found


def trainers_with(flag: str) -> list[str]:
    """Returns the built-in trainers that have this flag of their own."""
    return [name for name, (settings, _) in BUILT_IN.items() if flag in names(settings)]


def trainer_class(name: str) -> Any:
    if name in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name][1])
    if ":" not in name:
        raise InputError(f"--trainer={name}: expected {', '.join(BUILT_IN)} or module:Class.")
    return imports.resolve("trainer", name)
