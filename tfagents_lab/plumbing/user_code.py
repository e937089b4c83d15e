"""Turns what a user's code raises at the start of a run into one message."""

import contextlib
import re
from collections.abc import Iterator

from tfagents_lab.errors import InputError

_LONGEST = 600
_NOISE = r"\x1b\[\d+m|\{\{.*?\}\}|\[Op:.*|Arguments received by.*|Traceback \(most.*"


@contextlib.contextmanager
def as_input_error(failure: str) -> Iterator[None]:
    """Raises `InputError` for any error inside, with `failure` and then its cause in one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(re.sub(_NOISE, "", str(error), flags=re.DOTALL).split())[:_LONGEST]
        raise InputError(f"{failure}: {type(error).__name__}: {cause}") from error
