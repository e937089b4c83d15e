import collections
import json
import math
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import runs
from tests.support.hooks import Climber, LevelsSettings, best_step
from tests.support.probe import ProbeSettings
from tfagents_lab import api
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing import plain_data
from tfagents_lab.runtime import training
from tfagents_lab.runtime.callback import Callback
from tfagents_lab.runtime.signals import Stop

CLIMBER = "tests.support.hooks:Climber"

pytestmark = pytest.mark.usefixtures("no_plot")


@pytest.fixture
def train(run_dir):
    """A round of its two workers is 20 steps."""

    def train(*callbacks, stop=None, **flags):
        defaults = {"run_dir": run_dir, "steps": 200, "workers": 2, "deterministic": True}
        defaults |= {"summary_every": 40, "validate_every": 100, "checkpoint_every": 100}
        defaults |= {"callbacks": "python"} if callbacks else {}
        return training.train(LevelsSettings(**defaults | flags), stop, callbacks=callbacks or None)

    return train


def curve(run_dir, name, task="task-0"):
    rows = [row for row in runs.rows(run_dir, name) if row["task"] == task]
    return {int(row["step"]): float(row["value"]) for row in rows}


def ends(run_dir):
    return [json.loads(line) for line in (run_dir / "ends.jsonl").read_text().splitlines()]


class Diary(Callback):
    def __init__(self):
        self.entries = []

    def on_start(self, run):
        self.entries.append(("start", run.step))

    def on_summary(self, run, scalars):
        assert scalars["Drift"] == pytest.approx(
            (scalars["task-0/Drift"] + scalars["task-1/Drift"]) / 2
        )
        self.entries.append(("summary", run.step))

    def on_validation(self, run, scalars):
        self.entries.append(("validation", scalars["Validation Score"], scalars["Episode Success"]))

    def on_save(self, run, checkpoint):
        assert checkpoint.with_suffix(".index").exists()
        self.entries.append(("save", checkpoint.name))

    def on_end(self, run, status):
        self.entries.append(("end", status))
        run.log({"Entries": len(self.entries)}, task="diary")


def test_hooks_run_in_order_and_a_resume_brings_back_all_that_they_noted(train, run_dir):
    train(Diary(), steps=100)
    train(diary := Diary(), steps=120)
    assert diary.entries == [
        *[("start", 0), ("summary", 40), ("summary", 80), ("summary", 100)],
        *[("validation", -10, -4), ("save", "checkpoint-100"), ("end", "finished")],
        *[("start", 100), ("summary", 120)],
        *[("validation", -12, -6), ("save", "checkpoint-120"), ("end", "finished")],
    ]
    assert curve(run_dir, "Entries", "diary") == {100: 7, 120: 12}


def test_a_call_reaches_every_worker_before_the_next_round_and_a_stop_finishes(train, run_dir):
    outcome = train(callbacks=CLIMBER, threads=2)
    assert (outcome.finished, outcome.step) == (True, 160)
    for task in ("task-0", "task-1"):
        assert curve(run_dir, "Level", task) == {40: 0, 80: 1, 100: 2, 120: 102, 160: 103}
    assert curve(run_dir, "Summaries", "global") == {40: 1, 80: 2, 120: 3, 160: 4}
    assert runs.record(run_dir)["status"] == "finished"


def test_the_weights_that_a_callback_stops_at_are_validated_and_can_be_the_best(train, run_dir):
    train(callbacks=CLIMBER, best_at=16)
    assert curve(run_dir, "Validation Score", "global") == {100: -6, 160: 0}
    assert best_step(run_dir) == 160


def test_a_stopped_run_stays_finished_until_its_budget_changes(train, run_dir):
    train(callbacks=CLIMBER)
    assert train(callbacks=CLIMBER).step == 160
    assert train(callbacks=CLIMBER, steps=400).step == 200
    assert curve(run_dir, "First Level")[200] == 204


def test_free_running_workers_get_every_call_once(train, run_dir):
    class Counter(Callback):
        def on_summary(self, run, scalars):
            if run.step <= 400:
                run.call_environments("raise_level", 1)

    train(Counter(), deterministic=False, workers=3, threads=2, steps=800, validate_every=0)
    assert [curve(run_dir, "Level", f"task-{n}")[800] for n in range(3)] == [10] * 3


@pytest.mark.parametrize("step", [60, 100])  # Within a summary's window, and during a validation.
def test_a_stop_changes_neither_the_callbacks_nor_the_weights(train, tmp_path, step):
    whole, parted, stop = tmp_path / "whole", tmp_path / "parted", Stop()
    train(callbacks=CLIMBER, run_dir=whole)

    def stop_there():
        while runs.logged_step(parted) < step and not stop.signal:
            threading.Event().wait(0.005)
        stop.request()

    if step == 60:
        with pytest.raises(RunError):
            train(callbacks=CLIMBER, run_dir=parted, fault="raise", fault_at=60)
    else:
        threading.Thread(target=stop_there, daemon=True).start()
        assert not train(callbacks=CLIMBER, run_dir=parted, stop=stop, pause=0.05).finished
    train(callbacks=CLIMBER, run_dir=parted, resume=True, fault="", pause=0)
    assert [end[2] for end in ends(parted)] == [
        "failed" if step == 60 else "interrupted",
        "finished",
    ]
    assert ends(parted)[-1][3] == ends(whole)[-1][3]
    assert runs.differing(runs.tensors(whole), runs.tensors(parted)) == []


def test_only_training_needs_the_callbacks_again(run_dir):
    settings = LevelsSettings(run_dir=run_dir, steps=40, workers=2)
    api.train(settings, callbacks=[Climber()])
    assert (api.export(run_dir, format="keras") / "model.keras").exists()
    with pytest.raises(InputError, match="pass it again as callbacks="):
        api.train(settings.replaced(steps=80))


def test_a_dropped_callbacks_calls_are_not_made_again(train, run_dir):
    train(callbacks=CLIMBER, steps=80)
    train(callbacks="", steps=120, resume=True)
    assert curve(run_dir, "Level")[120] == 0


def test_a_call_that_fails_is_not_kept_so_a_mended_callback_resumes(train, run_dir):
    class Teacher(Callback):
        def __init__(self, method):
            self._method = method
            self.level = 0

        def on_validation(self, run, scalars):
            self.level += 1
            run.call_environments(self._method, 1)

    with pytest.raises(RunError, match=r"(?s)Teacher's call of rise, from step 100.*no attribute"):
        train(Teacher("rise"))
    assert train(teacher := Teacher("raise_level"), steps=300).finished
    assert (curve(run_dir, "Level")[280], teacher.level) == (1, 2)


def test_a_hook_that_raises_is_named_and_the_step_is_saved_with_its_score(train, run_dir):
    class Broken(Callback):
        def on_validation(self, run, scalars):
            scalars["no such"]

    with pytest.raises(RunError, match=r"(?s)Broken.on_validation failed.*KeyError: 'no such'"):
        train(Broken())
    assert best_step(run_dir) == 100


def test_the_end_is_heard_of_even_if_the_last_save_fails(train, run_dir):
    with pytest.raises(RunError, match="not finite"):
        train(callbacks=CLIMBER, fault="nan", fault_at=80)
    assert [end[2] for end in ends(run_dir)] == ["failed"]


class Unsavable(Callback):
    def __init__(self):
        self.lock = threading.Lock()


class Eager(Callback):
    def on_start(self, run):
        run.call_environments("set_level", 1)


@pytest.mark.parametrize(
    ("flag", "given", "message"),
    [
        ("no_such:Thing", None, "cannot be imported"),
        ("Climber", None, "expected module:name"),
        ("collections:OrderedDict", None, "OrderedDict is not a subclass"),
        ("python", [Unsavable()], "Unsavable cannot be saved: lock is not plain data"),
        ("python", [Eager()], "Eager's call of set_level.*has no environments"),
    ],
)
def test_a_bad_callback_is_refused_before_anything_is_written(run_dir, flag, given, message):
    with pytest.raises(InputError, match=message):
        training.train(ProbeSettings(run_dir=run_dir, callbacks=flag), callbacks=given)
    assert not run_dir.exists()


KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.floats(allow_nan=False)


@given(
    st.recursive(
        KEYS | st.sets(st.integers(), max_size=1),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(KEYS | st.tuples(KEYS), inner)
            | st.lists(inner).map(lambda items: collections.deque(items, 3))
        ),
        max_leaves=10,
    )
)
def test_plain_data_comes_back_with_its_types(value):
    assert repr(plain_data.from_text(plain_data.to_text(value))) == repr(value)


def test_numpy_is_plain_data_and_a_subclass_of_a_container_is_not():
    array, number = plain_data.from_text(
        plain_data.to_text([np.array([[1, math.nan]], np.float32), np.float32(-math.inf)])
    )
    np.testing.assert_array_equal(array, np.array([[1, math.nan]], np.float32), strict=True)
    assert number == -math.inf
    with pytest.raises(TypeError, match="defaultdict"):
        plain_data.to_text(collections.defaultdict(int))
