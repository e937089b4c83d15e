"""A run's evaluations. Each has a numbered folder, and the run's own folder shows the newest."""

import filecmp
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime.storage.folder import RunFolder

_log = logging.getLogger(__name__)


class Evaluations:
    """A file in the run's own folder is replaced only if a numbered folder has a copy of it.

    A numbered folder has the same `evaluation.json`, `evaluation/` and `videos/` as a run's.
    """

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def refuse_foreign_report(self) -> None:
        """Raises if the run's `evaluation.json` is some other program's."""
        path = self._folder.evaluation
        try:
            if {"step", "summary", "tasks"} <= json.loads(path.read_bytes()).keys():
                return
        except FileNotFoundError:
            return
        except (OSError, ValueError, AttributeError, RecursionError):
            pass
        raise InputError(
            f"{path} is not an evaluation that tfagents_lab wrote, and would be overwritten. "
            "Move it elsewhere."
        )

    def add(self, report: Mapping[str, Any], tables: Mapping[str, bytes]) -> RunFolder:
        """Keeps a new evaluation and shows it as the newest. Returns its numbered folder."""
        self._keep_unnumbered()
        kept = RunFolder(files.next_numbered_folder(self._folder.evaluations))
        for name, content in tables.items():
            files.replace_bytes(kept.details / name, content)
        files.replace_text(kept.evaluation, json.dumps(report, indent=2) + "\n")
        files.copy(kept.evaluation, self._folder.evaluation)
        self._show(kept.details, self._folder.details)
        return kept

    def show_videos(self, kept: RunFolder) -> None:
        """Shows the videos of this numbered folder as the newest, if it has any."""
        if _files_in(kept.videos):
            self._show(kept.videos, self._folder.videos)

    def _keep_unnumbered(self) -> None:
        """Gives a folder to an evaluation that has none, as those of release 0.1 had not."""
        folder = self._folder
        if folder.evaluation.exists() and not self._has_copy(folder.evaluation):
            kept = files.next_numbered_folder(folder.evaluations)
            videos = folder.videos.glob("*.gif")
            for path in (*_files_in(folder.details), *videos, folder.evaluation):
                files.copy(path, kept / path.relative_to(folder.path))

    def _show(self, source: Path, shown: Path) -> None:
        """Puts copies of the files in `source` in the place of earlier evaluations' files."""
        for path in filter(self._has_copy, _files_in(shown)):
            with files.writing(path):
                path.unlink(missing_ok=True)
        for path in _files_in(source):
            target = shown / path.relative_to(source)
            if target.exists():
                _log.warning("%s is left as it is, since it is yours. See %s.", target, path)
            else:
                files.copy(path, target)

    def _has_copy(self, path: Path) -> bool:
        parent = self._folder.evaluations
        name = path.relative_to(self._folder.path)
        copies = (parent / number / name for number in files.numbered_folders(parent))
        return any(each.is_file() and filecmp.cmp(path, each, shallow=False) for each in copies)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())
