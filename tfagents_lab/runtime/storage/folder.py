"""The run folder: its layout, its lock, `flags.cfg` and `run.json`."""

import contextlib
import importlib.metadata
import json
import logging
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfagents_lab.config import commands, flagfile
from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Flags that do not change what a run learns.
INCIDENTAL = {"threads", "op_threads", "device", "verbosity", "profile", "stall_seconds"}
INCIDENTAL |= {"test_after_train", "test_episodes", "cluster_timeout"}
_OF_THE_PLACE = ("run_dir", "cluster", "cluster_port", "resume", "trust_network")
_PACKAGES = {"tfagents-lab", "keras", "numpy", "gymnasium", "vizdoom", "tensorboard"}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.flags = path / commands.SAVED_FLAGS
        self.record = path / "run.json"
        self.checkpoints = path / "checkpoints"
        self.summaries = path / "summaries"
        self.metrics = path / "metrics.csv"
        self.evaluation = path / "evaluation.json"
        self.plot = path / "scores.png"
        self.details = path / "evaluation"
        self.assets = path / "assets"
        self.predictions = path / "predictions"
        self.export = path / "export"
        self.samples = path / "samples"
        self.videos = path / "videos"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. A run that is refused before it writes leaves no folder behind."""
        with contextlib.suppress(OSError):  # Locking will name it.
            self._refuse_foreign_files()
        with files.locked(self.path, "run_dir"):
            yield

    def read_record(self) -> dict[str, Any]:
        """`run.json`, or nothing if it is missing or damaged: checkpoints stand without it."""
        try:
            record = dict(json.loads(self.record.read_bytes()))
            version, record["step"] = int(record["format_version"]), int(record["step"])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            _log.warning("%s is damaged, and is passed over.", self.record)
            return {}
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade tfagents_lab."
            )
        return record

    def write_record(self, status: str, step: int, versions: dict[str, str]) -> None:
        record = {"format_version": FORMAT_VERSION, "status": status, "step": step}
        files.replace_text(
            self.record, json.dumps(record | {"versions": versions}, indent=2) + "\n"
        )

    def saved_flags(self) -> dict[str, str]:
        """The text of each flag in `flags.cfg`, or nothing if it cannot be read."""
        try:
            return {each.name: each.value or "" for each in flagfile.read(self.flags)}
        except InputError:
            return {}

    def _refuse_foreign_files(self) -> None:
        if self.record.exists() or self.checkpoints.exists():
            return
        for path in (self.flags, self.summaries, self.metrics):
            if path.exists():
                raise InputError(
                    f"{self.path} is not a run folder, and a run would overwrite its {path.name}. "
                    "Choose another --run_dir."
                )


def flags_to_save(settings: RunSettings) -> dict[str, str]:
    """Every flag but those that say where it runs, so that the folder can be moved."""
    return {name: text for name, text in settings.as_text().items() if name not in _OF_THE_PLACE}


def decisive_flags(flags: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in flags.items() if name not in INCIDENTAL}


def package_versions() -> dict[str, str]:
    import tensorflow as tf  # Its distribution goes by several names.

    versions = {"python": platform.python_version(), "tensorflow": tf.__version__}
    for package in sorted(_PACKAGES):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
