"""Finds the user's own code, which a flag names as `module:name` or the Python API is given."""

import pkgutil
import re
from collections.abc import Callable
from typing import Any

from tfagents_lab.errors import InputError

FROM_PYTHON = "python"  # Stands in the flags for an object that was passed to `api.train`.


def parse_function(text: str) -> str:
    if text not in ("", FROM_PYTHON) and not re.fullmatch(r"[\w.]+:[\w.]+", text):
        raise ValueError("expected module:function")
    return text


def resolve(flag: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--{flag}={name} cannot be imported: {error}") from error


def user_object(flag: str, name: str, given: Any) -> Any:
    """Returns the object that a flag names, or the one that was `given` to the Python API."""
    if name != FROM_PYTHON:
        return resolve(flag, name)
    if given is None:
        raise InputError(
            f"This run's {flag} is an object that was passed to tfagents_lab.api.train. Use the "
            f"Python API, and pass it again as {flag}=."
        )
    return given


def user_function(flag: str, name: str, given: Any) -> Callable[..., Any]:
    """Returns the same as `user_object`, and refuses anything but a function or a class."""
    function = user_object(flag, name, given)
    if not callable(function) or (hasattr(function, "weights") and not isinstance(function, type)):
        raise InputError(
            f"{flag} must be a function that makes a new one, not {function!r}. "
            "See docs/how-to/python.md."
        )
    return function
