"""The run folder: its layout, its lock, `flags.cfg` and `run.json`."""

import contextlib
import importlib.metadata
import json
import logging
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from tfagents_lab.config import commands, flagfile
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Flags that do not change what a run learns.
INCIDENTAL = {"threads", "op_threads", "device", "verbosity", "profile", "stall_seconds"}
INCIDENTAL |= {"test_after_train", "test_episodes", "cluster_timeout", "wandb", "mlflow"}
INCIDENTAL |= {"live_view"}
# Flags that say where a run is, and permissions that hold for one command alone.
UNSAVED = ("run_dir", "cluster", "cluster_port", "resume", "trust_network")
_METRICS_COLUMNS = b"step,seconds,task,name,value"
_PACKAGES = {"tfagents-lab", "keras", "numpy", "gymnasium", "vizdoom", "tensorboard"}


class RunFolder:
    """The paths in a run's folder, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.flags = path / commands.SAVED_FLAGS
        self.record = path / "run.json"
        self.objects = path / "objects.json"
        self.checkpoints = path / "checkpoints"
        self.summaries = path / "summaries"
        self.metrics = path / "metrics.csv"
        self.evaluation = path / "evaluation.json"
        self.evaluations = path / "evaluations"
        self.plot = path / "scores.png"
        self.details = path / "evaluation"
        self.assets = path / "assets"
        self.predictions = path / "predictions"
        self.export = path / "export"
        self.samples = path / "samples"
        self.videos = path / "videos"
        self.live = path / "live"

    @classmethod
    def around(cls, path: Path) -> Self | None:
        """Returns the run that a path is the folder, the checkpoints or one checkpoint of."""
        places = (cls(each) for each in (path, *path.absolute().parents[:2]))
        return next((folder for folder in places if folder.has_checkpoint), None)

    @property
    def has_checkpoint(self) -> bool:
        return any(self.checkpoints.glob("*.index"))

    @property
    def is_free(self) -> bool:
        """Whether a new run could begin here, and meet no file under a name that it uses."""
        return not self.path.is_file() and not self._occupied()

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keeps other runs out. A run that is refused before it writes leaves no folder behind."""
        return files.locked(self.path, "run_dir")

    def holds_run(self) -> bool:
        """Returns whether its `run.json` is ours, or failing that, its checkpoints and its log."""
        with contextlib.suppress(OSError, ValueError, AttributeError, RecursionError):
            if {"format_version", "status", "step"} <= json.loads(self.record.read_bytes()).keys():
                return True
        with contextlib.suppress(OSError), self.metrics.open("rb") as table:
            if table.read(len(_METRICS_COLUMNS)) != _METRICS_COLUMNS:
                return False
        if not self.has_checkpoint:
            return False
        # It imports TensorFlow, which sweeps and reports do without.
        from tfagents_lab.runtime.storage.checkpoints import Checkpoints

        return bool(Checkpoints(self.checkpoints).entries)

    def refuse_foreign_files(self) -> None:
        """Raises if this is no run's folder, and yet has files under the names that a run uses."""
        if (occupied := self._occupied()) and not self.holds_run():
            raise InputError(
                f"{self.path} is not a run folder, and a run would overwrite or mix with its "
                f"{', '.join(path.name for path in occupied)}. Choose another --run_dir."
            )

    def read_record(self) -> dict[str, Any]:
        """Returns `run.json`, or nothing if it is missing or damaged, as a run needs none."""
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
        """Returns the text of each flag in `flags.cfg`, or nothing if it cannot be read."""
        try:
            return {each.name: each.value or "" for each in flagfile.read(self.flags)}
        except InputError:
            return {}

    def object_names(self) -> dict[str, str]:
        """Returns the names of the functions and classes that the run was given from Python."""
        try:
            return dict(json.loads(self.objects.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            return {}

    def save_object_names(self, names: Mapping[str, str]) -> None:
        files.replace_text(self.objects, json.dumps(names, indent=2) + "\n")

    def _occupied(self) -> list[Path]:
        """Returns the paths of the layout that are a file, or a folder with something in it."""
        found = []
        for path in (path for path in vars(self).values() if path != self.path):
            with contextlib.suppress(OSError):  # Locking names a folder that cannot be read.
                if any(path.iterdir()) if path.is_dir() else os.path.lexists(path):
                    found.append(path)
        return found


def flags_to_save(flags: Mapping[str, str]) -> dict[str, str]:
    """Returns those flags that belong to the run, wherever its folder is moved."""
    return {name: text for name, text in flags.items() if name not in UNSAVED}


def decisive_flags(flags: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in flags.items() if name not in INCIDENTAL}


def package_versions() -> dict[str, str]:
    import tensorflow as tf  # Its distribution goes by several names.

    versions = {"python": platform.python_version(), "tensorflow": tf.__version__}
    for package in sorted(_PACKAGES):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
