"""Writes that a crash cannot leave half done, to paths that stay where they belong."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from tfagents_lab.errors import RunError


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
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")  # No reader takes it for `path`.
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            move_durably(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def move_durably(source: Path, target: Path) -> None:
    """Renames a file so that, even after a power cut, `target` is never there in part."""
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def safe_name(text: str) -> str:
    """A user's text as the name of one visible file: other characters become `%2F` and so on."""
    return re.sub(r"^\.|[/\\%\x00-\x1f]", lambda other: f"%{ord(other[0]):02X}", text)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
