import threading

import numpy as np
import pytest

from tests.support import runs
from tests.support.probe import ProbeSettings
from tfagents_lab.errors import RunError
from tfagents_lab.runtime import training
from tfagents_lab.runtime.signals import Stop


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("workers", "threads"), [(1, 4), (5, 1), (5, 3)])
def test_every_worker_runs_and_every_result_is_learnt_once(
    train, run_dir, deterministic, workers, threads
):
    outcome = train(deterministic=deterministic, workers=workers, threads=threads, steps=2000)
    assert outcome.step == 2000
    assert runs.tensors(run_dir)["variables/updates"] == 200
    tasks = {row["task"] for row in runs.rows(run_dir, "Drift")}
    assert tasks == {f"task-{index}" for index in range(workers)}


def test_workers_and_seeds_have_streams_of_their_own(train, tmp_path):
    drifts = []
    for seed in (0, 1):
        train(run_dir=tmp_path / str(seed), seed=seed)
        saved = runs.tensors(tmp_path / str(seed))
        drifts += [saved["workers/0/drift"], saved["workers/1/drift"]]
    assert len(set(drifts)) == 4


@pytest.mark.parametrize(("fault", "cause"), [("raise", "simulator broke"), ("exit", "SystemExit")])
def test_a_failing_worker_is_named_and_the_last_good_state_saved(train, run_dir, fault, cause):
    with pytest.raises(RunError, match=rf"(?s)step 60, in worker 1 \(task-1\).*Traceback.*{cause}"):
        train(fault=fault, fault_at=60, checkpoint_every=1000, validate_every=0)
    assert (runs.record(run_dir)["status"], runs.saved_steps(run_dir)) == ("failed", [60])
    assert train(fault="", resume=True).finished


@pytest.mark.parametrize(("fault", "cause"), [("learn", "half way"), ("nan", "bias is not finite")])
def test_a_spoilt_update_is_never_saved(train, run_dir, fault, cause):
    with pytest.raises(RunError, match=cause):
        train(fault=fault, fault_at=60, checkpoint_every=40, validate_every=0)
    assert runs.saved_steps(run_dir) == [40]
    assert all(np.isfinite(value).all() for value in runs.tensors(run_dir).values())


def test_training_runs_off_the_main_thread_and_stops_on_request(run_dir):
    stop, outcomes = Stop(), []
    settings = ProbeSettings(run_dir=run_dir, steps=1e9, summary_every=100, pause=0.001)
    thread = threading.Thread(target=lambda: outcomes.append(training.train(settings, stop)))
    thread.start()
    while thread.is_alive() and not runs.logged_step(run_dir):
        thread.join(0.05)
    stop.request()
    thread.join(30)
    assert not outcomes[0].finished
    assert runs.saved_steps(run_dir) == [outcomes[0].step]
