"""Removes what a dead run logged after its last save, so that no curve doubles back.

Logs are written in the order of their steps, so only a tail has to go, and it is found without
reading what comes before it. A file that a run did not write is never changed.
"""

import contextlib
import mmap
import os
import re
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c

from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_HEADER = b"step,seconds,task,name,value\n"
_RESAVED_HEADER = re.compile(rb"\W*step\W+seconds\W+task\W+name\W+value\W*")
_ROW = re.compile(rb'"?(\d+)\D')  # Not the header, nor a row that a kill cut short in its step.
_ORDER_SAMPLES = 256

_OWN_NAME = re.compile(r"events\.out\.tfevents\.\d+\.\d{6}")  # Other writers add a host's name.
_FRAME = struct.Struct("<QI")  # A record's length and its checksum. The data's checksum ends it.
_LENGTH = re.compile(rb"(?=(?!\0{4}).{4}\0{4}.{4})", re.DOTALL)  # Where a frame could begin.


class _Record(NamedTuple):
    start: int
    end: int
    event: Event


def cut_table(path: Path, step: int) -> None:
    """Leaves `metrics.csv` with its header and the rows up to `step`, or at step 0 with none."""
    with files.writing(path), _mapped(path) as table:
        header = table[:200].partition(b"\n")[0]
        if table and not _RESAVED_HEADER.fullmatch(header):
            raise InputError(
                f"{path} does not begin with {_HEADER.decode().strip()}, so it is not a run's own "
                "table. Move it away, or choose another --run_dir."
            )
        as_written = table[: len(_HEADER)] == _HEADER and _is_in_order(table)
        end = _end_of_rows(table, step) if as_written else 0
        whole = table[end - 1 : end] == b"\n"
    if not as_written:
        _rewrite_table(path, step)
        return
    _truncate(path, end)
    if not whole:
        with files.writing(path), path.open("ab") as file:
            file.write(b"\n")


def cut_events(root: Path, step: int) -> None:
    """Removes the events after `step` from a run's own event files, or at step 0 all of them."""
    tasks = (each for each in root.glob("*") if each.is_dir() and not each.is_symlink())
    for path in [path for folder in (root, *tasks) for path in folder.glob("events.out.*")]:
        if not (_OWN_NAME.fullmatch(path.name) and path.is_file()):
            continue
        with files.writing(path):
            with _mapped(path) as data:
                content = _start_of_content(data)
                end = None if content is None else _end_of_events(data, content, step)
            if end is not None and (end == content or not step):
                path.unlink()
            elif end is not None:
                _truncate(path, end)


def _is_in_order(table: mmap.mmap | bytes) -> bool:
    """Tells by evenly spaced rows whether the steps still rise, as someone may have sorted them."""
    places = (len(table) * n // _ORDER_SAMPLES for n in range(_ORDER_SAMPLES))
    rows = (_ROW.match(table, table.find(b"\n", place) + 1) for place in places)
    steps = [int(row[1][:20]) for row in rows if row]
    return steps == sorted(steps)


def _end_of_rows(table: mmap.mmap | bytes, step: int) -> int:
    """Returns where the last row up to `step` ends. It reads only the rows after that one."""
    end = len(table) if step else len(_HEADER)
    while end > len(_HEADER):
        start = table.rfind(b"\n", 0, end - 1) + 1
        if _is_kept(table[start:end], step):
            break
        end = start
    return end


def _is_kept(line: bytes, step: int) -> bool:
    row = _ROW.match(line)
    return row is not None and int(row[1][:20]) <= step


def _rewrite_table(path: Path, step: int) -> None:
    """Reads every row, as is needed once after another program has saved the table."""
    with files.replacing(path) as scratch, scratch.open("wb") as kept:
        kept.write(_HEADER)
        if path.exists():
            with path.open("rb") as table:
                rows = [line.rstrip(b"\r\n") + b"\n" for line in table if _is_kept(line, step)]
            kept.writelines(sorted(rows, key=lambda row: int(_ROW.findall(row)[0][:20])))


def _start_of_content(data: mmap.mmap | bytes) -> int | None:
    """Returns where the two events end that `EventWriter` begins with, or None without them."""
    first = _record_at(data, 0)
    second = _record_at(data, first.end) if first else None
    return second.end if second and second.event.session_log.status == SessionLog.START else None


def _end_of_events(data: mmap.mmap | bytes, start: int, step: int) -> int:
    """Returns where the last whole event up to `step` ends, by bisection from `start` on."""
    low = start
    high = len(data)
    while low < high:
        middle = (low + high) // 2
        record = _first_record(data, middle, high)
        if record and record.event.step <= step:
            low = record.end
        else:
            high = middle
    return low


def _first_record(data: mmap.mmap | bytes, start: int, stop: int) -> _Record | None:
    """Returns the first record that begins between these offsets, known by its frame's checksum."""
    while found := _LENGTH.search(data, start, stop + _FRAME.size - 1):
        if record := _record_at(data, found.start()):
            return record
        start = found.start() + 1
    return None


def _record_at(data: mmap.mmap | bytes, start: int) -> _Record | None:
    body = start + _FRAME.size
    if body > len(data):
        return None
    length, checksum = _FRAME.unpack(data[start:body])
    end = body + length + 4
    if end > len(data) or checksum != masked_crc32c(data[start : start + 8]):
        return None
    try:
        return _Record(start, end, Event.FromString(data[body : body + length]))
    except DecodeError:
        return None


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    if not path.exists() or not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _truncate(path: Path, size: int) -> None:
    """Shortens a file in place, unless a link shares it with a backup or another folder."""
    with files.writing(path):
        if path.is_symlink() or path.stat().st_nlink > 1:
            with files.replacing(path) as scratch:
                shutil.copyfile(path, scratch)
                os.truncate(scratch, size)
        elif size < path.stat().st_size:
            os.truncate(path, size)
