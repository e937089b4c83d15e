"""Imports a package that only an extra installs."""

import importlib
from typing import Any

from tfagents_lab.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs an extra ({error}): run `pip install ".[{extra}]"` in the checkout.'
        ) from error
