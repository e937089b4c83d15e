"""Writes that a crash cannot leave half done, to paths that stay where they belong."""

import contextlib
import fcntl
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from tfagents_lab.errors import InputError, RunError

LOCK = ".lock"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a failed write inside the block by its path and cause."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` once the block has filled it."""
    scratch = _scratch_beside(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            move_durably(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def creating_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder, which becomes `path` unless another process has made that since."""
    scratch = _scratch_beside(path)
    with writing(path):
        scratch.mkdir(parents=True)
        try:
            yield scratch
            for file in scratch.iterdir():
                _sync(file)
            if not path.exists():
                move_durably(scratch, path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yields the path for a hidden folder in `parent`, and removes whatever is left in it."""
    scratch = _scratch_beside(parent / "any")
    existed = parent.exists()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed:
            with contextlib.suppress(OSError):  # It is not empty.
                parent.rmdir()


class BusyError(InputError):
    """Another process holds the folder's lock."""


@contextlib.contextmanager
def locked(folder: Path, flag: str) -> Iterator[None]:
    """Makes the folder, and keeps others out. The system drops the lock however a process ends.

    A folder that was made here is removed again if the block leaves it empty.
    """
    path = folder / LOCK
    try:
        made = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        lock = path.open("a")
    except OSError as error:
        raise InputError(f"--{flag}={folder} cannot be used: {error.strerror}.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = os.path.samestat(os.fstat(lock.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):  # The last holder may have just removed it.
            held = False
        if not held:
            raise BusyError(
                f"Another {flag.removesuffix('_dir')} is using {folder}. Stop it, or choose "
                f"another --{flag}."
            )
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                if made and list(folder.iterdir()) == [path]:
                    path.unlink()
                    folder.rmdir()


def next_numbered_folder(parent: Path) -> Path:
    """Makes the folder in `parent` with the next number, which no other process can also get."""
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        number = max(map(int, numbered_folders(parent)), default=0)
        while True:
            number += 1
            with contextlib.suppress(FileExistsError):
                (parent / str(number)).mkdir()
                return parent / str(number)


def numbered_folders(parent: Path) -> list[str]:
    """Returns the names in `parent` that are numbers, from the highest down."""
    names = (path.name for path in parent.glob("*") if re.fullmatch(r"[0-9]+", path.name))
    return sorted(names, key=int, reverse=True)


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tfagents_lab")


def replace_text(path: Path, text: str) -> None:
    replace_bytes(path, text.encode())


def replace_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def move_durably(source: Path, target: Path) -> None:
    """Renames a file so that, even after a power cut, `target` is never there in part."""
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def safe_name(text: str) -> str:
    """Makes a user's text the name of one visible file: `/` becomes `%2F`, and so on."""
    return re.sub(r"^\.|[/\\%\x00-\x1f]", lambda other: f"%{ord(other[0]):02X}", text)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.partial")  # No reader takes it for `path`.


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
