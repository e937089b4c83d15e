"""Copies a run's flags and scalars to a tracker, on a thread that the run never depends on."""

import collections
import json
import logging
import queue
import threading
from collections.abc import Iterator, Mapping

from tfagents_lab.io import files
from tfagents_lab.runtime.logs import curves
from tfagents_lab.runtime.logs.trackers import Tracker
from tfagents_lab.runtime.storage.folder import RunFolder

_log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30.0

_Means = Mapping[str, Mapping[str, float]]  # By task, and then by name.


class Mirror:
    """Continues one run of the tracker over all resumes, the last of which was at `step`.

    A file in the run's folder has that run's id and the last step sent. A tracker cannot forget
    points, so steps that a dead run has sent are not sent again. Steps that were logged but never
    sent are read back from `metrics.csv`.
    """

    def __init__(
        self, kind: type[Tracker], folder: RunFolder, flags: Mapping[str, str], step: int
    ) -> None:
        self._kind = kind
        self._folder = folder
        self._flags = flags
        self._step = step
        self._record = folder.path / f"{kind.name}-mirror.json"
        self._points: queue.SimpleQueue[tuple[int, _Means] | None] = queue.SimpleQueue()
        self._status = "failed"
        self._thread = threading.Thread(target=self._work, name=kind.name, daemon=True)

    def add(self, step: int, means: _Means) -> None:
        """Queues a point of each curve, and returns at once."""
        if self._thread.ident is None:
            self._thread.start()
        if self._thread.is_alive():
            self._points.put((step, means))

    def close(self, status: str) -> None:
        """Sends what is queued and ends the tracker's run, unless that takes too long."""
        self._status = status
        self._points.put(None)
        if self._thread.is_alive():
            self._thread.join(_PATIENCE_SECONDS)
        if self._thread.is_alive():
            _log.warning(
                "--%s has not finished after %.0f s, and its mirror may lack the last points.",
                self._kind.name,
                _PATIENCE_SECONDS,
            )

    def _work(self) -> None:
        try:
            self._send_all()
        except Exception as error:
            _log.warning(
                "--%s failed, and the run goes on without it. A resume sends the rest. %s: %s",
                self._kind.name,
                type(error).__name__,
                error,
            )

    def _send_all(self) -> None:
        run_id, sent = self._read_record()
        tracker = self._kind(run_id, self._folder.path, self._flags)
        try:
            self._write_record(tracker, sent)
            for step, means in self._unsent(sent):
                tracker.log(step, means)
                self._write_record(tracker, step)
        finally:
            tracker.finish(self._status)

    def _unsent(self, sent: int) -> Iterator[tuple[int, _Means]]:
        if sent < self._step:
            yield from self._logged_after(sent)
        while point := self._points.get():
            if point[0] > sent:
                yield point

    def _logged_after(self, sent: int) -> list[tuple[int, _Means]]:
        by_step: dict[int, dict[str, dict[str, float]]] = collections.defaultdict(dict)
        for name, tasks in curves.read(self._folder.metrics).items():
            for task, points in tasks.items():
                for point in (each for each in points if sent < each.step <= self._step):
                    by_step[point.step].setdefault(task, {})[name] = point.value
        return sorted(by_step.items())

    def _read_record(self) -> tuple[str | None, int]:
        """Returns the id and the last step sent. A run that starts afresh gets a new mirror."""
        if not (self._step and self._record.exists()):
            return None, 0
        record = json.loads(self._record.read_bytes())
        return str(record["id"]), int(record["step"])

    def _write_record(self, tracker: Tracker, step: int) -> None:
        files.replace_text(self._record, json.dumps({"id": tracker.run_id, "step": step}) + "\n")
