"""Imports the packages that only an extra installs."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from tfagents_lab.errors import InputError


@contextlib.contextmanager
def needed(extra: str) -> Iterator[None]:
    """Turns a failed import inside it into a message that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'This needs an extra ({error}): run `pip install ".[{extra}]"` in the checkout, or '
            f"add [{extra}] to the wheel or URL that you installed."
        ) from error


def require(module: str, extra: str) -> Any:
    with needed(extra):
        return importlib.import_module(module)
