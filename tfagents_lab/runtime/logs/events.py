"""Writes TensorBoard's event files. `rollback` knows them by their name and first two events."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from tfagents_lab.io import files


class EventWriter:
    """Appends to one file. It keeps none open, so tasks may be many and a kill loses nothing."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        # A TensorBoard that is already showing the dead run's later points drops them on START.
        start = Event(step=first_step, session_log=SessionLog(status=SessionLog.START))
        self._append(Event(file_version="brain.Event:2"), start)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        points = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        self._append(Event(step=step, summary=Summary(value=points)))

    def image(self, step: int, name: str, png: bytes, height: int, width: int) -> None:
        image = Summary.Image(height=height, width=width, encoded_image_string=png)
        self._append(
            Event(step=step, summary=Summary(value=[Summary.Value(tag=name, image=image)]))
        )

    def graph(self, graph: bytes) -> None:
        self._append(Event(graph_def=graph))

    def summary(self, summary: Summary) -> None:
        self._append(Event(summary=summary))

    def _append(self, *events: Event) -> None:
        for event in events:
            event.wall_time = time.time()
        with files.writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _write(self._path, events)


def replace_summary(folder: Path, summary: Summary) -> None:
    """Makes the summary all that the folder's own event file holds."""
    with files.replacing(folder / "events.out.tfevents.0") as scratch:
        _write(scratch, [Event(file_version="brain.Event:2"), Event(summary=summary)])


def _write(path: Path, events: Iterable[Event]) -> None:
    with path.open("ab") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())
