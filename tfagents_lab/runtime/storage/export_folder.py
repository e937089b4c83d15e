"""The folder that `export` writes in, and the `export.json` that says what is in it."""

import contextlib
import dataclasses
import fcntl
import hashlib
import itertools
import json
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from tfagents_lab.config.run import EXPORTED
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

ASSETS = "assets"
_DESCRIPTION = "export.json"
_EARLIER = "earlier"
_FORMAT_VERSION = 1
_OF_THE_NEWEST = ("step", "temperature")  # The top level repeats these of the last export.
_FORMAT_OF = {path: name for name, path in EXPORTED.items()} | {ASSETS: ASSETS}


@dataclasses.dataclass(frozen=True)
class Contents:
    """What an `export.json` says."""

    model: Mapping[str, Any]  # What holds for every format: the trainer, the inputs and so on.
    formats: Mapping[str, Mapping[str, Any]]  # The checkpoint of each, the newest export's last.
    digests: Mapping[str, str | None]  # Of each file by its path, if that was recorded.

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads it, without the files that are gone or changed, and the formats that they spoil."""
        path = folder / _DESCRIPTION
        if not os.path.lexists(path):
            return cls({}, {}, {})
        try:
            listed = cls._parse(json.loads(path.read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _in_the_way(path) from None
        found = {name: _digest(folder / name) for name in listed.digests if _is_file(folder / name)}
        own = {name: each for name, each in found.items() if listed.digests[name] in (None, each)}
        spoilt = set(map(_part_of, listed.digests.keys() - own.keys()))
        return cls(listed.model, _without(listed.formats, spoilt), own)

    @classmethod
    def _parse(cls, model: dict[str, Any]) -> Self:
        if model.pop("format_version") != _FORMAT_VERSION:
            raise ValueError("another release wrote it")
        recorded = model.pop("sha256", {})
        digests = {name: recorded.get(name) for name in model.pop("files") if _part_of(name)}
        step, _ = (model.pop(name, None) for name in _OF_THE_NEWEST)
        if (formats := model.pop("formats", None)) is None:  # Then all are of one checkpoint.
            present = set(map(_part_of, digests))
            formats = {name: {"step": step} for name in EXPORTED if name in present}
        if not all(name in EXPORTED and each["step"] >= 0 for name, each in formats.items()):
            raise ValueError("no export wrote it")
        return cls(model, formats, digests)

    def write(self, folder: Path) -> None:
        newest = [*self.formats.values()][-1] if self.formats else {}
        content = {
            "format_version": _FORMAT_VERSION,
            **self.model,
            **{name: newest[name] for name in _OF_THE_NEWEST if name in newest},
            "formats": self.formats,
            "files": sorted(self.digests),
            "sha256": {name: digest for name, digest in sorted(self.digests.items()) if digest},
        }
        files.replace_text(folder / _DESCRIPTION, json.dumps(content, indent=2) + "\n")

    def files_of(self, parts: Collection[str]) -> dict[str, str | None]:
        """Returns the digests of the files of these formats, or of `ASSETS`."""
        return {name: digest for name, digest in self.digests.items() if _part_of(name) in parts}

    def fits(self, other: "Contents") -> bool:
        """Returns whether one description and one set of assets are right for both."""
        return self.model == other.model and self.files_of([ASSETS]) == other.files_of([ASSETS])


def install(made: Path, out: Path, model: Mapping[str, Any], checkpoint: Mapping[str, Any]) -> None:
    """Copies the formats and assets in `made` to `out`, beside the other formats there.

    What must make room is kept in `earlier/`, unless it is of this very checkpoint. Only files that
    `export.json` lists, and that nobody has changed, are touched. A refusal changes nothing.
    """
    names = (str(path.relative_to(made)) for path in made.rglob("*") if path.is_file())
    formats = {name: checkpoint for name, path in EXPORTED.items() if (made / path).exists()}
    new = Contents(json.loads(json.dumps(model)), formats, {n: _digest(made / n) for n in names})
    with files.writing(out), _locked(out):
        old = Contents.read(out)
        _refuse_to_overwrite(out, new.digests.keys() - old.digests.keys())
        staying = _without(old.formats, formats) if old.fits(new) else {}
        leaving = _without(old.formats, staying)
        _keep_earlier(out, old, [name for name, each in leaving.items() if each != checkpoint])

        replaced = old.files_of([*leaving, *formats, ASSETS])
        others = _without(old.digests, replaced)
        # If this is cut off, the next export knows the files, and no format is claimed for them.
        Contents(new.model, staying, others | dict.fromkeys([*replaced, *new.digests])).write(out)
        _remove(out, replaced.keys() - new.digests.keys())
        _copy(made, out, new.digests)
        Contents(new.model, staying | formats, {**others, **new.digests}).write(out)
    for name, each in staying.items():
        if not each.items() <= checkpoint.items():
            step = f"{each['step']:,}"
            _log.info("%s stays as it was exported from step %s.", EXPORTED[name], step)


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    for name in sorted(names):
        if os.path.lexists(out / name):
            raise _in_the_way(out / name)
        for parent in (out / each for each in Path(name).parents):
            if os.path.lexists(parent) and not parent.is_dir():
                raise _in_the_way(parent)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} would be overwritten, and is not as an export left it. Move it, or choose "
        "another --out."
    )


def _keep_earlier(out: Path, old: Contents, formats: list[str]) -> None:
    """Copies these formats to a new folder, as the run may have pruned their checkpoint."""
    if not formats:
        return
    numbered = (out / _EARLIER / str(number) for number in itertools.count(1))
    folder = next(each for each in numbered if not os.path.lexists(each))
    digests = old.files_of([*formats, ASSETS])
    _copy(out, folder, digests)
    Contents(old.model, {name: old.formats[name] for name in formats}, digests).write(folder)
    _log.info("%s has the earlier %s.", folder, ", ".join(EXPORTED[name] for name in formats))


def _copy(source: Path, target: Path, names: Iterable[str]) -> None:
    for name in names:
        with files.replacing(target / name) as scratch:
            shutil.copyfile(source / name, scratch)


def _remove(out: Path, names: Iterable[str]) -> None:
    for name in names:
        (out / name).unlink()
        with contextlib.suppress(OSError):  # It holds more.
            for parent in Path(name).parents[:-1]:
                (out / parent).rmdir()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and waits for any other export into it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _is_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _part_of(name: str) -> str | None:
    """Returns the format that a file belongs to, or `ASSETS`, or None if no export writes there."""
    parts = name.split("/")
    return None if ".." in parts else _FORMAT_OF.get(parts[0])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _without(entries: Mapping[str, Any], keys: Collection[str | None]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key not in keys}
