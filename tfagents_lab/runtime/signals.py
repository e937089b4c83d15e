"""SIGINT, SIGTERM and SIGHUP: a saved stop while there is something to save, else a quick exit."""

import contextlib
import os
import signal
import sys
import time
from types import FrameType
from typing import NoReturn

_ECHO_SECONDS = 0.05  # `timeout` and other launchers deliver one signal twice.


class Stop:
    """A request to stop, which the training loop polls."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self.cause = "on request"
        self.saving = False  # Set while a run has progress to save.
        self._requested_at = 0.0

    @property
    def exit_code(self) -> int:
        return 128 + (self.signal or signal.SIGINT)

    def request(self, number: int = signal.SIGINT) -> None:
        if self.signal is None:
            self.signal = number
            self._requested_at = time.monotonic()

    def catch_signals(self) -> None:
        """Takes over the process's signals. Call it from the main thread."""
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.SIGHUP, self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.signal is None:
            self.cause = f"by {signal.Signals(number).name}"
        self.request(number)
        again = number == signal.SIGINT and time.monotonic() - self._requested_at > _ECHO_SECONDS
        if again or not self.saving:
            # Safe at any moment: every file is written whole and then renamed, or only appended to.
            show_cursor = b"\x1b[?25h" if os.isatty(1) else b""
            with contextlib.suppress(OSError):
                os.write(1, show_cursor + b"\nStopped.\n")
            os._exit(128 + number)


def exit_now(code: int) -> NoReturn:
    """Ends the process without waiting for a thread that may be stalled inside TensorFlow."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(code)
