"""What a reader has to tell besides its records: what it chose, left out and could not read."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_MOST_FAULTS = 200  # Listed in one message.


class UnlabelledError(InputError):
    """A file or a folder has examples, but no labels at all."""


class Reading:
    """Goes with a reader through the files of one data set.

    `stored` is true in a run that was made under the first release's rules. Its readers have to
    find the very records, parts and pixels that they found then.
    """

    def __init__(self, stored: bool = False) -> None:
        self.stored = stored
        self.notes: dict[str, list[str]] = {}
        self.faults: list[str] = []
        self.accounted: set[Path] = set()  # Files and whole folders that need no further mention.

    def note(self, topic: str, text: str) -> None:
        """Adds to what a run says of its data when it starts, such as the columns it chose."""
        if text not in (texts := self.notes.setdefault(topic, [])):
            texts.append(text)

    def use(self, *paths: Path) -> None:
        """Marks files or folders as used, though no record points to them."""
        self.accounted.update(paths)

    def leave(self, path: Path, reason: str) -> None:
        """Says that a file or a folder is not used, and why."""
        self.use(path)
        _log.warning("%s: %s", path, reason)

    def reject(self, error: InputError, *paths: Path) -> None:
        """Takes the error of one bad file or row, so that the reader can go on without it."""
        self.use(*paths)
        self.faults.append(str(error))

    def parts(self, paths: Mapping[str, Path], read: Callable[[Path], list[Record]]) -> Parts:
        """Reads each part. A held-out one that raises `UnlabelledError` is left for `predict`."""
        parts = {}
        for part, path in paths.items():
            try:
                parts[part] = read(path)
            except UnlabelledError:
                if part == TRAIN or TRAIN not in paths:
                    raise
                self.leave_unlabelled(path)
        return parts

    def leave_unlabelled(self, path: Path) -> None:
        """Says that a part cannot be scored."""
        self.leave(path, "has no labels, so it is left for `predict`.")

    def settle(self, skip_bad: bool) -> None:
        """Raises one error for all that was rejected, or with `skip_bad` warns of it."""
        faults = list(dict.fromkeys(self.faults))
        self.faults = []
        if not faults:
            return
        count = f"{len(faults):,} bad file(s) or row(s)"
        if skip_bad:
            _log.warning("--skip_bad leaves out %s:\n%s", count, _lines(faults))
        elif len(faults) == 1:
            raise InputError(f"{faults[0]} To leave it out, give --skip_bad.") from None
        else:
            advice = "Mend them, or leave them out with --skip_bad"
            raise InputError(f"The data has {count}. {advice}.\n{_lines(faults)}") from None


def listed(names: Sequence[str], most: int = 20) -> str:
    """Joins the first names with commas, and counts the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _lines(faults: Sequence[str]) -> str:
    rest = [f"and {len(faults) - _MOST_FAULTS:,} more."] if len(faults) > _MOST_FAULTS else []
    return "\n".join(f"  {line}" for line in [*faults[:_MOST_FAULTS], *rest])
