"""What a checkpoint holds of the callbacks, and the file that amends it for the newest one.

A callback that hears of a save, or of the end, may change after the checkpoint is written.
"""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.plumbing import plain_data
from tfagents_lab.runtime.storage.snapshot import Snapshot

_AMENDMENT = "callbacks-after-save.json"


class EnvironmentCall(NamedTuple):
    """A call of the environments' method, as a callback asked for it."""

    callback: str
    step: int
    method: str
    arguments: str  # `(args, kwargs)`, by `plain_data.to_text`.


@dataclasses.dataclass(frozen=True)
class CallbackState:
    """All that a resume needs of the callbacks. It never changes, so any thread may read it."""

    states: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By `plain_data.to_text`.
    calls: tuple[EnvironmentCall, ...] = ()
    totals: Mapping[tuple[str, str], tuple[float, float]] = dataclasses.field(default_factory=dict)
    stopped_by: str = ""  # The callback that has finished the run.
    budget: int = 0  # The run's budget when it did.

    def to_text(self) -> str:
        if not self.states:
            return ""
        return plain_data.to_text(vars(self) | {"calls": [tuple(call) for call in self.calls]})

    @classmethod
    def from_text(cls, text: str) -> Self:
        if not text:
            return cls()
        try:
            fields = plain_data.from_text(text)
            return cls(**fields | {"calls": tuple(EnvironmentCall(*c) for c in fields["calls"])})
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"The saved state of the callbacks is damaged: {error}") from None


def read(snapshot: Snapshot | None) -> str:
    """Returns the snapshot's state of the callbacks as text, as amended if it has been."""
    if snapshot is None:
        return ""
    if snapshot.source:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            amendment = json.loads((snapshot.source.parent / _AMENDMENT).read_bytes())
            if (amendment["step"], amendment["seconds"]) == (snapshot.step, snapshot.seconds):
                return str(amendment["state"])
    return snapshot.callbacks


def amend(checkpoints: Path, step: int, seconds: float, state: str) -> None:
    """Replaces the state of the checkpoint that was saved at this step and time of training."""
    amendment = {"step": step, "seconds": seconds, "state": state}
    files.replace_text(checkpoints / _AMENDMENT, json.dumps(amendment) + "\n")
