"""A folder of step-tagged checkpoints: safe saves, pruning, and passing over damaged ones."""

import contextlib
import dataclasses
import json
import logging
import math
import re
import shutil
import tempfile
from pathlib import Path
from typing import Self

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime.storage import replay_file
from tfagents_lab.runtime.storage.snapshot import DamagedError, Snapshot, read_standing

_log = logging.getLogger(__name__)

_DATA = ".data-00000-of-00001"
_INDEX = ".index"
_SCORES = ".scores.json"  # Those of later validations, by their rules.
_SUFFIX = re.compile(rf"({re.escape(_DATA)}|{re.escape(_INDEX)})$")
_OWN_NAME = re.compile(r"checkpoint-\d+")  # Files with other names are the user's.


@dataclasses.dataclass(frozen=True)
class Entry:
    """A checkpoint's place, step and validation scores, without its variables."""

    prefix: Path
    step: int
    rules: str  # Of validation, when it was saved.
    scores: dict[str, float]  # Under each set of rules that it has been validated by.

    @classmethod
    def of(cls, prefix: Path, step: int, score: float, rules: str) -> Self:
        scores = {} if math.isnan(score) else {rules: score}
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
            later = json.loads(_scores_file(prefix).read_bytes())
            scores |= {each: float(value) for each, value in later.items()}
        return cls(prefix, step, rules, scores)


class Checkpoints:
    """The checkpoints in a folder.

    One under another name is the user's, and may be of any run. It is never removed, and unless
    there are no others, it is read only if its step is asked for.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._damaged: list[Path] = []
        self.entries: list[Entry] = []  # Oldest first.
        self.renamed: list[Entry] = []  # The user's.
        self._scan()

    def _scan(self) -> None:
        """Finds the checkpoints by their index files, which a save writes last."""
        found = []
        listed = sorted(self._folder.glob(f"[!.]*{_INDEX}"))
        for prefix in (index.with_suffix("") for index in listed):
            try:
                if prefix not in self._damaged:
                    found.append(Entry.of(prefix, *read_standing(prefix)))
            except DamagedError as error:
                self._pass_over(prefix, error)
        found.sort(key=lambda entry: entry.step)
        self.renamed = [entry for entry in found if not _is_own(entry.prefix)]
        self.entries = [entry for entry in found if _is_own(entry.prefix)] or found
        if not all(index.exists() for index in listed):  # A live run has saved and pruned.
            self._scan()

    @property
    def best(self) -> Entry | None:
        """The best under the rules of validation that the newest was saved with."""
        return self.best_under(self.entries[-1].rules) if self.entries else None

    def best_under(self, rules: str) -> Entry | None:
        """Returns the one with the highest validation score, and of equals, the latest."""
        scored = [entry for entry in self.entries if rules in entry.scores]
        return max(scored, key=lambda entry: (entry.scores[rules], entry.step), default=None)

    @property
    def best_of_all_rules(self) -> list[Entry]:
        """The best under each set of validation rules that the run has had."""
        found = map(self.best_under, dict.fromkeys(entry.rules for entry in self.entries))
        return list({entry.step: entry for entry in found if entry}.values())

    def rank(self, snapshot: Snapshot) -> str:
        """Says in a few words whether a checkpoint is the best or the latest."""
        best = self.best
        if best and best.step == snapshot.step:
            return f"the best in validation ({best.scores[self.entries[-1].rules]:.4g})"
        place = "the latest" if snapshot.step == self.entries[-1].step else "as named"
        if best:
            return f"{place}; the best is step {best.step:,}"
        return f"{place}; none has a validation score under the run's present rules"

    def load(self, entry: Entry) -> Snapshot | None:
        """Returns None if a live run has since pruned it, or with a warning, if it is damaged."""
        try:
            return Snapshot.read(entry.prefix)
        except DamagedError as error:
            self.entries = [each for each in self.entries if each is not entry]
            self._pass_over(entry.prefix, error)
            return None

    def add_score(self, entry: Entry, rules: str, score: float) -> None:
        """Keeps the score of a later validation, which then counts in choosing the best."""
        entry.scores[rules] = score
        if _is_own(entry.prefix):
            files.replace_text(_scores_file(entry.prefix), json.dumps(entry.scores) + "\n")

    def load_best(self) -> Snapshot | None:
        """Returns the best that is whole, or None if none such has been validated."""
        while best := self.best:
            if snapshot := self.load(best):
                return snapshot
            self._scan()
        return None

    def load_latest(self) -> Snapshot | None:
        """Returns the newest that is whole, and None only if there are none at all."""
        while self.entries:
            if snapshot := self.load(self.entries[-1]):
                return snapshot
            self._scan()
        if any(map(_is_own, self._damaged)):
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
        self._damaged += [each for each in data if _is_own(each) and not _files(each)[1].exists()]
        if not (own := list(filter(_is_own, self._damaged))):
            return
        with files.writing(self._folder):
            (self._folder / "damaged").mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix="", dir=self._folder / "damaged"))
            for file in (file for prefix in own for file in _files(prefix)):
                if file.exists():
                    file.replace(aside / file.name)
        self._damaged = [prefix for prefix in self._damaged if prefix not in own]
        self._point_to_latest()

    def save(self, snapshot: Snapshot, replay: replay_file.Arrays | None, keep: int) -> None:
        """Saves a checkpoint, and only then deletes older replay and prunes."""
        prefix = self._folder / f"checkpoint-{snapshot.step}"
        partial = self._folder / ".partial"
        with files.writing(prefix):
            try:
                shutil.rmtree(partial, ignore_errors=True)  # Left by a kill.
                partial.mkdir(parents=True, exist_ok=True)
                snapshot.write(partial / prefix.name)
                if replay:
                    replay_file.write(prefix, partial, replay)
                _scores_file(prefix).unlink(missing_ok=True)  # Of a damaged one of this step.
                # The index goes last: without it, nothing takes the data for a checkpoint.
                for source, target in zip(
                    _files(partial / prefix.name), _files(prefix), strict=True
                ):
                    files.move_durably(source, target)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            self.entries = [e for e in self.entries if e.prefix != prefix and _is_own(e.prefix)]
            self.entries.append(Entry.of(prefix, snapshot.step, snapshot.score, snapshot.rules))
            self._point_to_latest()
            for file in self._folder.glob(f"*{replay_file.SUFFIX}"):
                of = file.with_name(file.name.partition(".")[0])
                if _is_own(of) and (not replay or of != prefix):
                    file.unlink(missing_ok=True)
            self._prune(keep)

    def _prune(self, keep: int) -> None:
        """Deletes all but the newest `keep`, and the best under each set of validation rules."""
        best = self.best_of_all_rules
        for entry in self.entries[:-keep]:
            if entry not in best:
                self.entries.remove(entry)
                for file in (*reversed(_files(entry.prefix)), _scores_file(entry.prefix)):
                    file.unlink(missing_ok=True)

    def _point_to_latest(self) -> None:
        """Writes the file that `tf.train.latest_checkpoint` reads. We never do."""
        latest = self.entries[-1].prefix.name
        files.replace_text(self._folder / "checkpoint", f'model_checkpoint_path: "{latest}"\n')

    def _pass_over(self, prefix: Path, error: DamagedError) -> None:
        if _files(prefix)[1].exists():
            if _is_own(prefix):
                _log.warning("%s is damaged, and is passed over: %s", prefix, error)
            self._damaged.append(prefix)


def load_chosen(path: Path, *, best: bool = False) -> Snapshot:
    """Loads the checkpoint that is named by its prefix or one of its files.

    Of a folder, it loads the latest, or with `best`, the best if any has been validated.
    """
    if path.is_dir():
        found = Checkpoints(path / "checkpoints" if (path / "checkpoints").is_dir() else path)
        if snapshot := (best and found.load_best()) or found.load_latest():
            return snapshot
    prefix = Path(_SUFFIX.sub("", str(path)))
    if path.is_dir() or not any(file.exists() for file in _files(prefix)):
        raise InputError(f"{path}: no checkpoint is there. Give DIR/checkpoints/checkpoint-STEP.")
    try:
        return Snapshot.read(prefix)
    except DamagedError as error:
        raise InputError(f"{prefix} is damaged: {error}") from error


def _is_own(prefix: Path) -> bool:
    return bool(_OWN_NAME.fullmatch(prefix.name))


def _scores_file(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + _SCORES)


def _files(prefix: Path) -> list[Path]:
    return [prefix.with_name(prefix.name + suffix) for suffix in (_DATA, _INDEX)]
