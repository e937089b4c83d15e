import signal

import pytest

from tests.support import processes, runs, worlds
from tfagents_lab.errors import RunError

FLAGS = ("--trainer=a3c", worlds.env("Count"), "--vectorization=subprocess", "--envs_per_worker=1")


def survivors(folder):
    return processes.survivors([int(each.name) for each in folder.iterdir()])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_run_even_if_it_hangs(number, tmp_path):
    (pids := tmp_path / "pids").mkdir()
    flags = (f"--env_kwargs=fault=hang,pids={pids}", "--stall_seconds=1", "--summary_every=1")
    with processes.started("train", *FLAGS, *flags, f"--run_dir={tmp_path / 'run'}") as live:
        live.wait_until(lambda: "Stalled" in live.output and runs.logged_step(tmp_path / "run"))
        assert len(list(pids.iterdir())) == 4  # Two servers, each with a child of its own.
        assert live.stop(number, group=True) in (143, -signal.SIGKILL)
    assert not survivors(pids)


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "the simulator broke"), ("crash", "exit code 7")]
)
def test_a_failure_there_ends_the_run_here(fault, message, tmp_path):
    (pids := tmp_path / "pids").mkdir()
    with pytest.raises(RunError, match=rf"(?s)in worker \d \(Count-v0\).*{message}"):
        runs.train(tmp_path / "run", *FLAGS, f"--env_kwargs=fault={fault},pids={pids}")
    assert runs.saved_steps(tmp_path / "run") and any(pids.iterdir()) and not survivors(pids)
