"""A run's progress: a bar on a terminal, and plain periodic lines in a pipe."""

import collections
import contextlib
import datetime
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping

import rich.console
import rich.progress
import rich.table

_log = logging.getLogger(__name__)

Show = Callable[[int, Mapping[str, float]], None]

_BAR_SECONDS = 0.25
_LINE_SECONDS = 10.0
_RATE_SECONDS = 10.0


@contextlib.contextmanager
def display(budget: int, unit: str = "steps") -> Iterator[Show]:
    """Yields a function to call often with the count of `unit` and the latest scores."""
    on_terminal = sys.stdout.isatty() and _log.isEnabledFor(logging.INFO)
    console = rich.console.Console()
    bar = rich.progress.Progress(
        rich.progress.BarColumn(bar_width=None, table_column=rich.table.Column(ratio=1)),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,
        expand=True,
    )
    task = bar.add_task("", total=budget)
    use_bar = on_terminal and console.is_interactive
    pace = _Pace(budget, unit)
    shown_at = time.monotonic()

    def show(step: int, scores: Mapping[str, float]) -> None:
        nonlocal shown_at
        pace.note(step)
        if time.monotonic() - shown_at < (_BAR_SECONDS if use_bar else _LINE_SECONDS):
            return
        shown_at = time.monotonic()
        text = f"{pace}  {describe_scores(scores)}".rstrip()
        if use_bar:
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                bar.update(task, completed=step, description=text, refresh=True)
        else:
            _log.info("%s %s  %s", unit[:-1], f"{step:,}", text)

    if use_bar:
        bar.live.transient = True
        bar.start()
    try:
        yield show
    finally:
        if use_bar:
            with contextlib.suppress(OSError):
                bar.stop()


def describe_scores(scores: Mapping[str, float]) -> str:
    return "  ".join(
        f"{name} {value:.{3 if abs(value) < 10 else 1}f}" for name, value in scores.items()
    )


class _Pace:
    """Steps per second of late, and the time left at that rate."""

    def __init__(self, budget: int, unit: str) -> None:
        self._budget = budget
        self._unit = unit
        self._marks: collections.deque[tuple[float, int]] = collections.deque()

    def note(self, step: int) -> None:
        now = time.monotonic()
        if len(self._marks) == 1 and step == self._marks[0][1]:
            self._marks.clear()  # Tracing, before the first step, is not part of the pace.
        self._marks.append((now, step))
        while now - self._marks[0][0] > _RATE_SECONDS and self._marks[1][1] < step:
            self._marks.popleft()

    def __str__(self) -> str:
        (then, first), (now, step) = self._marks[0], self._marks[-1]
        done = f"{min(step / self._budget, 1):.0%}"
        if step == first:
            return done
        rate = (step - first) / (now - then)
        left = datetime.timedelta(seconds=min(round(max(self._budget - step, 0) / rate), 10**10))
        return f"{done}  {rate:,.0f} {self._unit}/s  {left} left"
