"""A folder of step-tagged checkpoints: safe saves, pruning, and passing over damaged ones."""

import dataclasses
import logging
import math
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime.storage import replay_file
from tfagents_lab.runtime.storage.snapshot import DamagedError, Snapshot, read_standing

_log = logging.getLogger(__name__)

_DATA, _INDEX = ".data-00000-of-00001", ".index"
_SUFFIX = re.compile(rf"({re.escape(_DATA)}|{re.escape(_INDEX)})$")


@dataclasses.dataclass(frozen=True)
class Entry:
    prefix: Path
    step: int
    score: float
    rules: str


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._damaged: list[Path] = []
        self.entries: list[Entry] = []  # Oldest first.
        self._scan()

    def _scan(self) -> None:
        """A checkpoint exists for as long as its index does: a save writes that last."""
        self.entries, listed = [], sorted(self._folder.glob(f"[!.]*{_INDEX}"))
        for prefix in (index.with_suffix("") for index in listed):
            try:
                if prefix not in self._damaged:
                    self.entries.append(Entry(prefix, *read_standing(prefix)))
            except DamagedError as error:
                self._pass_over(prefix, error)
        self.entries.sort(key=lambda entry: entry.step)
        if not all(index.exists() for index in listed):  # A live run has saved and pruned.
            self._scan()

    @property
    def best(self) -> Entry | None:
        """Under the rules of validation that the newest was saved with."""
        return self.best_under(self.entries[-1].rules) if self.entries else None

    def best_under(self, rules: str) -> Entry | None:
        """The one with the highest validation score; of equals, the latest."""
        scored = [e for e in self.entries if e.rules in ("", rules) and not math.isnan(e.score)]
        return max(scored, key=lambda entry: (entry.score, entry.step), default=None)

    def load(self, entry: Entry) -> Snapshot | None:
        """None if a live run has since pruned it, or with a warning, if it proves damaged."""
        try:
            return Snapshot.read(entry.prefix)
        except DamagedError as error:
            self.entries.remove(entry)
            self._pass_over(entry.prefix, error)
            return None

    def load_latest(self) -> Snapshot | None:
        """The newest that is whole. None only if there are none at all."""
        while self.entries:
            if snapshot := self.load(self.entries[-1]):
                return snapshot
            self._scan()
        if self._damaged:
            raise InputError(
                f"No checkpoint in {self._folder} can be loaded. Bring one back from a backup, "
                "or start afresh in another --run_dir."
            )
        return None

    def set_damaged_aside(self) -> None:
        """Moves them to `damaged/`, where they neither count as kept nor get overwritten."""
        data = (
            self._folder / _SUFFIX.sub("", file.name) for file in self._folder.glob(f"*{_DATA}")
        )
        self._damaged += [prefix for prefix in data if not _files(prefix)[1].exists()]
        if not self._damaged:
            return
        with files.writing(self._folder):
            (self._folder / "damaged").mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix="", dir=self._folder / "damaged"))
            for file in (file for prefix in self._damaged for file in _files(prefix)):
                if file.exists():
                    file.replace(aside / file.name)
        self._damaged.clear()
        self._point_to_latest()

    def save(self, snapshot: Snapshot, replay: Mapping[str, np.ndarray], keep: int) -> None:
        """Saves, and only then deletes older replay, and all but the newest `keep` and the best."""
        prefix, partial = self._folder / f"checkpoint-{snapshot.step}", self._folder / ".partial"
        with files.writing(prefix):
            try:
                shutil.rmtree(partial, ignore_errors=True)  # Left by a kill.
                partial.mkdir(parents=True, exist_ok=True)
                snapshot.write(partial / prefix.name)
                if replay:
                    replay_file.write(prefix, partial, replay)
                # The index goes last: without it, nothing takes the data for a checkpoint.
                for source, target in zip(
                    _files(partial / prefix.name), _files(prefix), strict=True
                ):
                    files.move_durably(source, target)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            self.entries = [entry for entry in self.entries if entry.prefix != prefix]
            self.entries.append(Entry(prefix, snapshot.step, snapshot.score, snapshot.rules))
            self._point_to_latest()
            for file in self._folder.glob(f"*{replay_file.SUFFIX}"):
                if not replay or file != replay_file.beside(prefix):
                    file.unlink(missing_ok=True)
            best = self.best
            for entry in self.entries[:-keep]:
                if entry is not best:
                    self.entries.remove(entry)
                    for file in reversed(_files(entry.prefix)):
                        file.unlink(missing_ok=True)

    def _point_to_latest(self) -> None:
        """Writes the file that `tf.train.latest_checkpoint` reads. We never do."""
        latest = self.entries[-1].prefix.name
        files.replace_text(self._folder / "checkpoint", f'model_checkpoint_path: "{latest}"\n')

    def _pass_over(self, prefix: Path, error: DamagedError) -> None:
        if _files(prefix)[1].exists():
            _log.warning("%s is damaged, and is passed over: %s", prefix, error)
            self._damaged.append(prefix)


def load_chosen(path: Path) -> Snapshot:
    """The checkpoint named by its prefix or one of its files, or the latest in a folder."""
    if path.is_dir():
        folder = path / "checkpoints" if (path / "checkpoints").is_dir() else path
        if snapshot := Checkpoints(folder).load_latest():
            return snapshot
    prefix = Path(_SUFFIX.sub("", str(path)))
    if path.is_dir() or not any(file.exists() for file in _files(prefix)):
        raise InputError(f"{path}: no checkpoint is there. Give DIR/checkpoints/checkpoint-STEP.")
    try:
        return Snapshot.read(prefix)
    except DamagedError as error:
        raise InputError(f"{prefix} is damaged: {error}") from error


def _files(prefix: Path) -> list[Path]:
    return [prefix.with_name(prefix.name + suffix) for suffix in (_DATA, _INDEX)]
