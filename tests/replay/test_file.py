"""Whose replay buffers a save holds, and which of them each process gets back."""

import concurrent.futures
import contextlib
import socket
import tarfile
import types

import numpy as np
import pytest

from tests.support import processes, runs
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime.distributed import replicas
from tfagents_lab.runtime.distributed.transport import Transport
from tfagents_lab.runtime.storage import replay_file


class Holder:
    """All that saving and restoring replay asks of a trainer."""

    def __init__(self, peers):
        self.peers = peers
        self.arrays = {"owner": np.array(peers.rank), "frame0/0": np.full((9, 2), peers.rank)}

    def replay_arrays(self):
        return self.arrays

    def restore_replay(self, arrays):
        self.arrays = dict(arrays)


def save(size, prefix, scratch, lost=None):
    """The chief saves while the others wait for their next update, and then all go on."""
    ends = [{} for _ in range(size)]
    for first in range(size):
        for second in range(first):
            ends[first][second], ends[second][first] = socket.socketpair()

    def take_part(rank):
        with contextlib.closing(Transport(ends[rank], 30)) as transport:
            trainer = Holder(Peers(rank, size, transport.exchange))
            if rank == 0:
                replay_file.write(prefix, scratch, replay_file.arrays_of(trainer))
            if lost is None or rank not in (0, lost):
                return replicas.agree(trainer, replicas.Status(steps=5)).steps
        return None

    with concurrent.futures.ThreadPoolExecutor(size) as pool:
        return [pool.submit(take_part, rank) for rank in range(size)]


def owners(size, prefix):
    """Whose buffer each of so many processes resumes with."""
    trainers = [Holder(Peers(rank, size, None)) for rank in range(size)]
    for trainer in trainers:
        trainer.arrays = None
        replay_file.restore(trainer, types.SimpleNamespace(source=prefix))
        assert trainer.arrays.keys() == {"owner", "frame0/0"}
        assert (trainer.arrays["frame0/0"] == trainer.arrays["owner"]).all()
    return [int(trainer.arrays["owner"]) for trainer in trainers]


@pytest.mark.parametrize(
    ("saving", "wanted"), [(3, [0, 1, 2]), (3, [0, 1]), (2, [0, 1, 0, 1]), (1, [0, 0])]
)
def test_each_process_gets_its_own_or_else_a_copy(saving, wanted, tmp_path):
    steps = [each.result() for each in save(saving, tmp_path / "checkpoint-1", tmp_path)]
    assert steps == [5 * saving] * saving
    assert owners(len(wanted), tmp_path / "checkpoint-1") == wanted


def test_a_lost_process_does_not_cost_the_chiefs_buffer(tmp_path):
    assert save(3, tmp_path / "checkpoint-1", tmp_path, lost=2)[0].exception() is None
    assert owners(3, tmp_path / "checkpoint-1") == [0, 0, 0]


def test_a_file_that_cannot_be_written_leaves_the_cluster_in_step(tmp_path, caplog):
    results = save(3, tmp_path / "checkpoint-1", tmp_path / "absent")
    assert [each.result() for each in results] == [15] * 3
    assert "without its replay buffer" in caplog.text


def test_the_first_releases_file_is_restored(tmp_path):
    with tarfile.open(processes.ROOT / "tests/released/format_1/dqn_gym.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run_dir = tmp_path / "dqn_gym"
    step, added = runs.saved_steps(run_dir)[-1], runs.replay(run_dir)["added"]
    last = runs.train(run_dir, f"--steps={step + 1}").step
    assert added > 0 and runs.replay(run_dir)["added"] == added + last - step
