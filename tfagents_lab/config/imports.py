"""Imports what a flag names as `module:name`."""

import pkgutil
from typing import Any

from tfagents_lab.errors import InputError


def resolve(flag: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--{flag}={name} cannot be imported: {error}") from error
