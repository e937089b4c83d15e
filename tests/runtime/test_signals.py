"""Real processes, stopped in every way that a terminal or a scheduler has."""

import signal
import time

import pytest

from tests.support import processes, runs
from tests.support.processes import PROBE


def endless(run_dir, *flags):
    common = ("--steps=1e9", "--summary_every=100", "--pause=0.001")
    return processes.started("train", PROBE, f"--run_dir={run_dir}", *common, *flags)


@pytest.mark.parametrize(
    ("number", "group"), [(signal.SIGINT, False), (signal.SIGTERM, True), (signal.SIGHUP, False)]
)
def test_a_signal_stops_the_run_saved_and_flushed(run_dir, number, group):
    with endless(run_dir) as live:
        live.wait_until(lambda: runs.logged_step(run_dir))
        assert live.stop(number, group) == 128 + number
        assert "Traceback" not in live.output and "The same command resumes" in live.output
    record = runs.record(run_dir)
    assert record["status"] == "interrupted"
    assert runs.saved_steps(run_dir) == [record["step"]] == [runs.logged_step(run_dir)]
    assert runs.board(run_dir).Scalars("Learning Rate")[-1].step == record["step"]


@pytest.mark.parametrize("delay", [0.5, 2])
def test_ctrl_c_during_start_up_is_quick_and_quiet(run_dir, delay):
    with endless(run_dir) as live:
        time.sleep(delay)
        assert live.stop(signal.SIGINT) == 130
        assert "Traceback" not in live.output


def test_a_stalled_worker_is_named_and_does_not_block_the_save(run_dir):
    flags = ("--fault=stall", "--fault_at=400", "--stall_seconds=1", "--deterministic")
    with endless(run_dir, *flags) as live:
        live.wait_until(lambda: runs.logged_step(run_dir) >= 400)
        live.wait_until(lambda: "Stalled: worker 1 (task-1)" in live.output)
        assert live.stop(signal.SIGTERM) == 143
    assert runs.saved_steps(run_dir) == [400]


def test_kills_and_second_interrupts_in_the_middle_of_saves_lose_nothing_saved(
    train, run_dir, tmp_path, caplog
):
    flags = ("--deterministic", "--workers=2", "--checkpoint_every=1", "--keep_checkpoints=1")
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        target = runs.record(run_dir)["step"] + 100
        with endless(run_dir, *flags) as live:
            live.wait_until(lambda: runs.record(run_dir)["step"] > target)  # noqa: B023
            if number == signal.SIGINT:
                live.process.send_signal(number)
                time.sleep(0.06)
            assert live.stop(number) in (130, -signal.SIGKILL)
        assert runs.saved_steps(run_dir)[-1] > target
    steps = runs.saved_steps(run_dir)[-1] + 100
    train(steps=steps)
    train(steps=steps, run_dir=tmp_path / "unbroken")
    assert not runs.differing(runs.tensors(run_dir), runs.tensors(tmp_path / "unbroken"))
    logged = [point.step for point in runs.board(run_dir, "task-0").Scalars("Drift")]
    assert logged == sorted(set(logged))


def test_two_live_runs_cannot_share_a_folder(run_dir):
    with endless(run_dir) as live:
        live.wait_until(lambda: runs.logged_step(run_dir))
        second = processes.run("train", f"--run_dir={run_dir}")
        assert second.returncode == 2 and "Another run is using" in second.stderr
        assert live.stop(signal.SIGINT) == 130
