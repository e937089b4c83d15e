"""Runs a run's callbacks, keeps their state, and brings their calls to the environments."""

import collections
import contextlib
import dataclasses
import json
import logging
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfagents_lab.config import imports
from tfagents_lab.config.budget import Count
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing import plain_data
from tfagents_lab.runtime.callback import Callback, RunControl
from tfagents_lab.runtime.contract import Scalars, Trainer, Worker
from tfagents_lab.runtime.logs.totals import Totals
from tfagents_lab.runtime.storage import callback_state
from tfagents_lab.runtime.storage.callback_state import CallbackState, EnvironmentCall
from tfagents_lab.runtime.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)


class CallbackList:
    """The callbacks of `--callbacks`, or those `given` to the Python API, restored from `start`.

    Of a cluster, only the chief runs them. The other processes get their environment calls.
    A hook that raises leaves the saved state as it was.
    """

    def __init__(self, trainer: Trainer, given: Any, start: Snapshot | None) -> None:
        self._trainer = trainer
        self._callbacks = _by_name(_load(trainer.settings.callbacks, given))
        self._budget = trainer.settings.budget(trainer.epoch_size()).total
        self._state = self._restore(CallbackState.from_text(callback_state.read(start)))
        self._logged: dict[tuple[str, str], float] = {}  # The last value of each task and name.
        self._shared = 0  # How many calls the other processes have.
        self._delivered: dict[int, int] = collections.defaultdict(int)  # How many each worker has.
        self._before_call: dict[int, CallbackState] = {}  # For calls that a worker has yet to get.
        self._before_failure: CallbackState | None = None

    def __bool__(self) -> bool:
        return bool(self._callbacks)

    @property
    def stopped(self) -> bool:
        """Whether a callback has finished the run."""
        return bool(self._state.stopped_by)

    def to_text(self) -> str:
        """Returns the state to save. It leaves out a call that failed, lest each resume fail."""
        return (self._before_failure or self._state).to_text()

    def start(self, count: Count, workers: Mapping[int, Worker]) -> None:
        """Runs `on_start`, and makes all calls so far, before the environments' first reset."""
        if not self:
            return
        self._state = dataclasses.replace(self._state, stopped_by="")
        self.notify("on_start", count)
        self.share_calls()
        for index, worker in workers.items():
            self.deliver(index, worker)

    def add(self, scalars: Iterable[Scalars]) -> None:
        """Keeps these for the next `on_summary`, whose window no save or stop cuts short."""
        if self:
            totals = self._totals()
            totals.add(scalars)
            self._state = dataclasses.replace(self._state, totals=totals.pairs)

    def summarize(self, count: Count) -> None:
        totals = self._totals()
        self._state = dataclasses.replace(self._state, totals={})
        self.report("on_summary", count, totals)

    def report(self, hook: str, count: Count, totals: Totals) -> None:
        """Runs a hook that takes scalars."""
        if self:
            tasks = totals.by_task().items()
            each = {f"{task}/{name}": x for task, row in tasks for name, x in row.items()}
            self.notify(hook, count, totals.pooled() | each)

    def notify(self, hook: str, count: Count, *arguments: Any) -> None:
        """Runs a hook of each callback in turn, and takes note of what it asks for."""
        for name, callback in self._callbacks.items() if self._trainer.peers.is_chief else ():
            control = RunControl(self._trainer, count)
            with _blaming(f"{name}.{hook}"):
                getattr(callback, hook)(control, *arguments)
            self._accept(name, control)

    def take_logged(self) -> list[Scalars]:
        """Returns what the callbacks have logged, and forgets it."""
        logged = [Scalars.of({name: x}, task) for (task, name), x in self._logged.items()]
        self._logged.clear()
        return logged

    def share_calls(self) -> None:
        """Gives every process of a cluster the chief's new calls. All must call it together."""
        if (peers := self._trainer.peers).size == 1:
            return
        known = self._state.calls[: self._shared]
        new = self._state.calls[self._shared :] if peers.is_chief else ()
        chiefs = json.loads(peers.share(json.dumps(new).encode())[0])
        calls = (*known, *(EnvironmentCall(*call) for call in chiefs))
        self._state = dataclasses.replace(self._state, calls=calls)
        self._shared = len(calls)

    def deliver(self, index: int, worker: Worker) -> None:
        """Makes the calls that a worker has yet to get. It must not be collecting."""
        calls = self._state.calls
        for number in range(self._delivered[index], len(calls)):
            call = calls[number]
            args, kwargs = plain_data.from_text(call.arguments)
            try:
                with _blaming(f"{call.callback}'s call of {call.method}, from step {call.step:,},"):
                    worker.call_environments(call.method, *args, **kwargs)
            except Exception:
                self._before_failure = self._before_failure or self._before_call.get(number)
                raise
            self._delivered[index] = number + 1
            if number < min(self._delivered.values()):
                self._before_call.pop(number, None)

    def _restore(self, saved: CallbackState) -> CallbackState:
        """Gives the callbacks their states, and returns all that still applies."""
        for name in sorted(saved.states.keys() - self._callbacks.keys()):
            if self._trainer.peers.is_chief:
                _log.warning("The run goes on without the callback %s and its calls.", name)
        for name in (name for name in self._callbacks if name in saved.states):
            with _blaming(f"{name}.set_state"):
                self._callbacks[name].set_state(plain_data.from_text(saved.states[name]))
        still_stopped = saved.stopped_by in self._callbacks and saved.budget == self._budget
        return dataclasses.replace(
            saved,
            states={name: self._state_of(name) for name in self._callbacks},
            calls=tuple(call for call in saved.calls if call.callback in self._callbacks),
            stopped_by=saved.stopped_by if still_stopped else "",
        )

    def _accept(self, name: str, control: RunControl) -> None:
        before = self._state
        states = {**before.states, name: self._state_of(name)}
        calls = tuple(EnvironmentCall(name, control.step, *call) for call in control.calls)
        for number in range(len(before.calls), len(before.calls) + len(calls)):
            self._before_call[number] = before
        self._state = dataclasses.replace(before, states=states, calls=before.calls + calls)
        self._logged |= control.logged
        if control.stopping and not self.stopped:
            _log.info("The callback %s ends the run at step %s.", name, f"{control.step:,}")
            self._state = dataclasses.replace(self._state, stopped_by=name, budget=self._budget)

    def _state_of(self, name: str) -> str:
        with _blaming(f"{name}.get_state"):
            state = self._callbacks[name].get_state()
        try:
            return plain_data.to_text(state)
        except TypeError as error:
            raise InputError(
                f"The state of the callback {name} cannot be saved: {error}. Begin the name of an "
                "attribute that need not be saved with _, or override get_state and set_state."
            ) from None

    def _totals(self) -> Totals:
        totals = Totals()
        totals.pairs.update(self._state.totals)
        return totals


def _load(names: Sequence[str], given: Any) -> Iterator[Callback]:
    """Yields a callback for each item, which is one already or makes one when it is called."""
    for name in names:
        found = imports.user_object("callbacks", name, given)
        for item in found if isinstance(found, list | tuple) else [found]:
            if callable(item) and not isinstance(item, Callback):
                with _blaming(f"{getattr(item, '__name__', name)}()"):
                    item = item()
            if not isinstance(item, Callback):
                raise InputError(
                    f"--callbacks={name}: {type(item).__name__} is not a subclass of "
                    "tfagents_lab.api.Callback. See docs/how-to/callbacks.md."
                )
            _refuse_unknown_hooks(item)
            yield item


def _refuse_unknown_hooks(callback: Callback) -> None:
    hooks = [name for name in vars(Callback) if name.startswith("on_")]
    for name in dir(type(callback)):
        if name.startswith("on_") and name not in hooks:
            raise InputError(
                f"{type(callback).__name__}.{name} would never be called. The hooks are "
                f"{', '.join(hooks)}."
            )


def _by_name(callbacks: Iterable[Callback]) -> dict[str, Callback]:
    """Names each by its class, and further ones of a class `Name-2` and so on."""
    named = {}
    seen: collections.Counter[str] = collections.Counter()
    for callback in callbacks:
        seen[name := type(callback).__name__] += 1
        named[name if seen[name] == 1 else f"{name}-{seen[name]}"] = callback
    return named


@contextlib.contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    """Reports an exception in the user's code by the callback's name."""
    try:
        yield
    except (InputError, RunError) as error:
        raise type(error)(f"The callback {culprit} failed: {error}") from error
    except Exception as error:
        trace = "".join(traceback.format_exception(error)).rstrip()
        raise RunError(f"The callback {culprit} failed:\n{trace}") from error
