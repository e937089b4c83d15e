"""What every command does around its work: signals, messages and the exit code."""

import contextlib
import importlib
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from tfagents_lab.config.commands import HelpRequest
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime.signals import Stop, exit_now

_log = logging.getLogger("tfagents_lab")


def run(main: Callable[[Sequence[str], Stop], int], usage: str | None) -> NoReturn:
    stop = Stop()
    stop.catch_signals()
    show_messages(verbosity=0)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Whatever ~/.keras/keras.json says.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

    try:
        code = main(sys.argv[1:], stop)
    except HelpRequest as flags:
        _log.info("%s%s", usage, flags)
        code = 0
    except (InputError, RunError) as error:
        _log.error("%s", error)
        code = 2 if isinstance(error, InputError) else 1
    except Exception:
        traceback.print_exc()
        code = 1
    exit_now(code)


def show_messages(verbosity: int) -> None:
    """Prints the package's log, unless the calling program has set up logging of its own."""
    if not _log.hasHandlers():
        _log.addHandler(_Printer())
        _log.propagate = False
    _log.setLevel(logging.WARNING if verbosity < 0 else logging.INFO)


def start_tensorflow(verbosity: int) -> None:
    """Imports TensorFlow, which takes seconds, with as much of its log as `verbosity` asks for."""
    show_messages(verbosity)
    if verbosity > 0:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
        return
    with native_log_muted():
        importlib.import_module("tensorflow")


@contextlib.contextmanager
def native_log_muted() -> Iterator[None]:
    """Silences TensorFlow's libraries, which write on import before they read their level."""
    # Python's own messages still get through. This stays open, as log handlers may keep it.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(sys.stderr.fileno(), 2)


class _Printer(logging.Handler):
    """Prints progress to stdout and trouble to stderr, even while the bar redirects those."""

    def emit(self, record: logging.LogRecord) -> None:
        trouble = record.levelno >= logging.WARNING
        prefix = f"{record.levelname.capitalize()}: " if trouble else ""
        # A closed pipe, as after Ctrl+C on `train | tee`, must not cost the run its last save.
        with contextlib.suppress(OSError, UnicodeError):
            print(
                prefix + record.getMessage(), file=sys.stderr if trouble else sys.stdout, flush=True
            )
