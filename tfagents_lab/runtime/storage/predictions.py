"""A folder of predictions, in which a newer file moves an earlier one of its name aside."""

import filecmp
import hashlib
import json
import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

_WRITTEN = ".tfagents_lab.json"  # The digest of each file that was written here, by its name.
_FORMAT_VERSION = 1


def write(
    out: Path, contents: Iterable[tuple[str, bytes]], inputs: Collection[Path], *, is_own: bool
) -> list[Path]:
    """Writes all of these files to `out`, or none, and returns their paths.

    A file that is in the way moves to `earlier/NUMBER/` if it was written here, which all are
    taken to be in a folder that `is_own`. Any other, and any of the `inputs`, is refused.
    """
    written = _read_digests(out)
    given = {path.resolve() for path in inputs}
    new: dict[str, str] = {}
    with files.scratch_folder(out) as scratch:
        for name, content in contents:
            new[name] = _digest(content)
            if (target := out / name).exists():
                is_input = given & {target.resolve(), *target.resolve().parents}
                known = (written.get(name), new[name])
                if is_input or not (target.is_file() and (is_own or _digest_of(target) in known)):
                    raise InputError(f"{target} would be overwritten. Choose another --out.")
            files.replace_bytes(scratch / name, content)
        _install(scratch, out, new)
    record = {"format_version": _FORMAT_VERSION, "sha256": written | new}
    files.replace_text(out / _WRITTEN, json.dumps(record, indent=2) + "\n")
    return [out / name for name in new]


def _install(scratch: Path, out: Path, names: Collection[str]) -> None:
    """Moves these files from `scratch` to `out`, and first moves aside those that differ."""
    present = (name for name in names if (out / name).exists())
    if displaced := [n for n in present if not filecmp.cmp(out / n, scratch / n, shallow=False)]:
        aside = files.next_numbered_folder(out / "earlier")
        _move(displaced, out, aside)
        _log.info("%d earlier file(s) of the same names are now in %s.", len(displaced), aside)
    _move(names, scratch, out)


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        with files.writing(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)


def _read_digests(out: Path) -> dict[str, str]:
    try:
        return dict(json.loads((out / _WRITTEN).read_bytes())["sha256"])
    except (OSError, ValueError, TypeError, LookupError, RecursionError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str:
    with files.writing(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
