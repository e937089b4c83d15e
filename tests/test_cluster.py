"""Real clusters of processes on this machine."""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from scripts.local_cluster import private_addresses, tf_config
from tests.support import processes, runs, sockets
from tests.support.small import SHORT
from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.distributed import cluster

slow = pytest.mark.slow
OFTEN = [processes.PROBE, "--pause=0.01", "--summary_every=40", "--checkpoint_every=400"]


@contextlib.contextmanager
def members(*commands):
    """One process for each command line. Where that is None, none ever comes."""
    with private_addresses(len(commands)) as addresses, contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(processes.live(command, TF_CONFIG=tf_config(addresses, rank)))
            for rank, command in enumerate(commands)
            if command
        ]


def train(*flags):
    return processes.command_line("train", *flags)


def launch_local(size, *flags):
    return processes.live(
        [processes.ROOT / "scripts" / "launch_local", str(size), *flags], VIRTUAL_ENV=sys.prefix
    )


def sockets_until_it_ends(process):
    """All that it and its children listen on, and every socket that they have on a network."""
    seen, deadline = set(), time.monotonic() + 200
    while process.poll() is None:
        assert time.monotonic() < deadline
        with contextlib.suppress(OSError):  # One has just ended.
            for pid in (process.pid, *processes.descendants(process.pid)):
                seen |= sockets.listening(pid) | sockets.on_network(pid)
        time.sleep(0.1)
    return seen


def train_in_one_cluster(size, jobs):
    """Every process must end each run with the very same variables."""
    arguments = json.dumps([[*flags, f"--run_dir={folder}"] for folder, flags in jobs.items()])
    with members(*[[sys.executable, "-m", "tests.support.witness", arguments]] * size) as all_:
        for member in all_:
            assert member.process.wait(400) == 0, [each.output for each in all_]
            assert "drifted" not in member.output
    for folder in jobs:
        noted = [json.loads(folder.with_suffix(f".{n}").read_text()) for n in range(size)]
        assert noted[0] and noted[1:] == noted[:-1], folder
        assert runs.record(folder)["status"] == "finished"


SMALL = SHORT | {"steps": 400, "validate_every": 300, "checkpoint_every": 1e9}
KINDS = {
    "navigation_a3c": {"steps": 2000, "validate_every": 1500},
    "pendulum_ppo": {"normalize_observations": True, "normalize_rewards": True},
    "cartpole_impala": {},
    "cartpole_dqn": {"learn_every": 16, "precision": "mixed_float16"},
    "nuclei_segmenter": {"steps": 100, "mean_teacher": True},
}
OTHER_KINDS = {
    "navigation_dagger": {"steps": 2000, "workers": 3},
    "hopper_bc": {"batch_size": 8},
    "hopper_dagger": {"ask_above": 0.1},
    "foraging_dop": {"steps": 800, "learn_every": 100},
    "foraging_coop_qmix": {"steps": 800, "learn_every": 100, "prioritized_replay": True},
    "foraging_coop_mappo": {"envs_per_worker": 4},
    "pendulum_sac": {"learn_every": 16, "batch_size": 16},
    "pendulum_td3": {"learn_every": 16, "batch_size": 16},
    "fashion_gan": {"discriminator_updates": 2},
    "fashion_mean_teacher": {"steps": 100, "unlabelled_batch_size": 4},
    "banking_text": {"steps": 100},
    "mouse_pose": {"steps": 20},
    "toy_spiral": {"reward": "wgangp"},
    "grounding_a3c": {"steps": 200},
}


@pytest.mark.parametrize("kinds", [KINDS, pytest.param(OTHER_KINDS, marks=slow)])
def test_replicas_stay_identical_and_the_chief_logs_for_all(kinds, small, tmp_path):
    jobs = {tmp_path / name: small.flags(name, **SMALL | own) for name, own in kinds.items()}
    train_in_one_cluster(2, jobs)
    for folder in jobs:
        assert runs.logged_step(folder) == runs.record(folder)["step"]
        assert runs.rows(folder, "Validation Score") or runs.rows(folder, "Frechet Distance")
    # A normaliser has seen every process's steps, and a replay buffer its own alone.
    if kinds is KINDS:
        saved = runs.tensors(ppo := tmp_path / "pendulum_ppo")
        assert saved["variables/reward_moments/count"] == runs.record(ppo)["step"]
        replay = runs.replay(dqn := tmp_path / "cartpole_dqn")
        assert 2 * replay["added"] == 2 * replay["cluster/1/added"] == runs.record(dqn)["step"]
        assert not np.array_equal(replay["frame0/0"], replay["cluster/1/frame0/0"])


@pytest.mark.slow
def test_a_clusters_resume_changes_no_bit_of_any_replay_buffer(small, tmp_path):
    exact = {"vectorization": "tensor", "learning_rate_schedule": "constant", "learn_every": 16}
    flags = small.flags("cartpole_dqn", **SMALL | exact | {"validate_every": 0})
    whole, broken, branch = tmp_path / "whole", tmp_path / "broken", tmp_path / "branch"
    jobs = [(whole, 800), (broken, 400), (branch, 800, f"--resume_from={broken}"), (broken, 800)]
    commands = [[*flags, f"--run_dir={to}", f"--steps={steps}", *own] for to, steps, *own in jobs]
    witness = [sys.executable, "-m", "tests.support.witness", json.dumps(commands)]
    with members(witness, witness) as both:
        assert [each.process.wait(400) for each in both] == [0, 0], [each.output for each in both]
    for resumed in (broken, branch):
        assert not runs.differing(runs.replay(whole), runs.replay(resumed))
        assert not runs.differing(runs.tensors(whole), runs.tensors(resumed))

    before = runs.replay(broken)["added"]
    added = runs.train(broken, *flags, "--steps=1200").step - runs.record(whole)["step"]
    assert runs.replay(broken)["added"] == before + added and "cluster/size" not in runs.replay(
        broken
    )


@slow
@pytest.mark.parametrize("name", KINDS)
def test_launch_local_resumes_a_run_of_one_process(name, small, tmp_path):
    flags = small.flags(name, **SMALL | KINDS[name])
    first = runs.train(tmp_path, *flags).step
    with launch_local(2, *flags, f"--steps={2 * first}", f"--run_dir={tmp_path}") as launcher:
        assert launcher.process.wait(200) == 0, launcher.output
        assert "restart" not in launcher.output and "No replay" not in launcher.output
    assert runs.train(tmp_path, *flags, f"--steps={3 * first}").step >= 3 * first


def test_it_takes_the_step_of_the_mean_gradient_and_saves_each_workers_state(tmp_path):
    flags = [processes.PROBE, "--workers=2", "--steps=20", "--optimizer=sgd", "--clip_norm=0"]
    with launch_local(2, *flags, "--learning_rate=0.2", f"--run_dir={tmp_path}/two") as launcher:
        seen = sockets_until_it_ends(launcher.process)
        assert launcher.process.returncode == 0, launcher.output
        assert all(name.startswith("/") and not Path(name).parent.exists() for name in seen)
        assert launcher.output.count("Finished at step 20") == 1
    runs.train(tmp_path / "one", *flags, "--learning_rate=0.1", "--deterministic")
    one, two = runs.tensors(tmp_path / "one"), runs.tensors(tmp_path / "two")
    for name in ("variables/network/line/kernel", "workers/0/drift", "workers/1/drift"):
        name = next(each for each in one if each.endswith(name.removeprefix("variables/network")))
        assert two[name] == pytest.approx(one[name], abs=1e-6) and one[name].any()
    assert {row["task"] for row in runs.rows(tmp_path / "two", "Drift")} == {"task-0", "task-1"}


@pytest.mark.parametrize(
    ("rank", "number"),
    [
        (1, signal.SIGTERM),
        (1, signal.SIGKILL),
        pytest.param(0, signal.SIGINT, marks=slow),
        pytest.param(0, signal.SIGKILL, marks=slow),
        pytest.param(1, signal.SIGSTOP, marks=slow),
    ],
)
def test_what_hits_one_process_ends_all_and_one_can_resume(rank, number, tmp_path):
    command = train(*OFTEN, "--steps=1e9", f"--run_dir={tmp_path}")
    with members(command, command) as both:
        both[0].wait_until(lambda: runs.record(tmp_path)["step"])
        threads = list(Path(f"/proc/{both[0].process.pid}/task").iterdir())
        both[0].wait_until(lambda: runs.record(tmp_path)["step"] > 2400)  # 100 more exchanges.
        assert len(list(threads[0].parent.iterdir())) < len(threads) + 40
        for pid in (each.process.pid for each in both):
            assert not sockets.listening(pid) and not sockets.on_network(pid)
        os.kill(both[rank].process.pid, number)
        code = both[1 - rank].process.wait(60)
        assert "Traceback" not in both[1 - rank].output
        if number in (signal.SIGKILL, signal.SIGSTOP):
            assert code == 1 and "was lost" in both[1 - rank].output
        else:
            assert code == both[rank].process.wait(10) == 128 + number
            assert runs.record(tmp_path)["step"] == runs.logged_step(tmp_path)
    step = runs.saved_steps(tmp_path)[-1]
    assert runs.train(tmp_path, *OFTEN, f"--steps={step + 1}").step == step + 10


@pytest.mark.slow
def test_a_failing_worker_ends_all_with_a_save(tmp_path):
    flags = [*OFTEN, "--fault=raise", "--fault_at=120", f"--run_dir={tmp_path}"]
    with launch_local(2, *flags) as launcher:
        assert launcher.process.wait(120) == 1 and "simulator broke" in launcher.output
    assert (runs.record(tmp_path)["status"], runs.saved_steps(tmp_path)) == ("failed", [120])


@slow
def test_processes_with_different_flags_are_refused(tmp_path):
    command = train(processes.PROBE, f"--run_dir={tmp_path}/run")
    with members(command, [*command, "--seed=1"]) as both:
        assert [each.process.wait(120) for each in both] == [2, 2]
        assert "Process 1 has --seed=1" in both[0].output and not (tmp_path / "run").exists()


@slow
@pytest.mark.parametrize("absent", [0, 1])
def test_it_does_not_wait_for_ever_for_a_process_that_never_comes(absent, tmp_path):
    commands = [train(processes.PROBE, "--cluster_timeout=3", f"--run_dir={tmp_path}")] * 2
    commands[absent] = None
    with members(*commands) as (alone,):
        assert alone.process.wait(60) == 1 and "could not join" in alone.output


@slow
def test_a_process_that_waits_for_its_cluster_hears_a_signal(tmp_path):
    with members(train(processes.PROBE, f"--run_dir={tmp_path}"), None) as (alone,):
        alone.wait_until(lambda: "waiting for" in alone.output)
        assert alone.stop(signal.SIGTERM) == 143


@slow
def test_a_stalled_worker_ends_all(tmp_path):
    flags = [*OFTEN, "--fault=stall", "--fault_at=120", "--cluster_timeout=20"]
    with launch_local(2, *flags, f"--run_dir={tmp_path}") as launcher:
        assert launcher.process.wait(120) == 1 and "holds up the cluster" in launcher.output
    assert runs.saved_steps(tmp_path) == [120]


def under_slurm(monkeypatch, nodes, tasks, **ids):
    for name, value in ({"STEP_NODELIST": nodes, "STEP_TASKS_PER_NODE": tasks} | ids).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    return cluster.find(RunSettings(cluster="slurm", cluster_port=70, trust_network=True))


@pytest.mark.parametrize(
    ("nodes", "tasks", "addresses"),
    [
        ("node[9-10]", "1(x2)", "node9:70 node10:70"),
        ("n[08-09]", "2,1", "n08:70 n08:71 n09:70"),
        ("z,a[3,1]-ib", "1(x2),2", "z:70 a3-ib:70 a1-ib:70 a1-ib:71"),
        ("r[1-2]n[099-100]", "1(x4)", "r1n099:70 r1n100:70 r2n099:70 r2n100:70"),
    ],
)
def test_slurms_tasks_get_addresses_in_slurms_order(nodes, tasks, addresses, monkeypatch):
    found = under_slurm(monkeypatch, nodes, tasks, PROCID=1)
    assert found == cluster.ClusterConfig(tuple(addresses.split()), 1)


def test_a_task_that_slurm_dealt_out_cyclically_has_its_own_nodes_address(monkeypatch):
    found = under_slurm(monkeypatch, "n[1-2]", "2(x2)", PROCID=1, NODEID=1, LOCALID=0)
    assert found.addresses[found.rank] == "n2:70"


@pytest.mark.parametrize(
    ("nodes", "tasks", "ids"),
    [
        ("n[1-2]", "1(x2)", {}),
        ("n[1-2]", "1", {"PROCID": 0}),
        ("n[1-2]", "1(x2)", {"PROCID": 2}),
        ("n[1-999999999999]", "1(x2)", {"PROCID": 0}),
    ],
)
def test_bad_variables_of_slurm_are_refused(nodes, tasks, ids, monkeypatch):
    with pytest.raises(InputError, match="srun"):
        under_slurm(monkeypatch, nodes, tasks, **ids)


@pytest.mark.parametrize("hosts", [("a", "b"), ("localhost", "b"), ("0.0.0.0", "127.0.0.1")])
def test_a_cluster_of_several_machines_is_refused_without_trust(hosts, monkeypatch, tmp_path):
    monkeypatch.setenv("TF_CONFIG", tf_config([f"{host}:2222" for host in hosts], 0))
    with pytest.raises(InputError, match=r"TF_CONFIG describes .* --trust_network"):
        runs.train(tmp_path / "run", processes.PROBE, "--cluster_timeout=1")
    assert not (tmp_path / "run").exists()


def test_slurm_needs_trust_only_for_several_nodes(monkeypatch):
    under_slurm(monkeypatch, "n[1-2]", "1(x2)", PROCID=0)
    with pytest.raises(InputError, match="--trust_network"):
        cluster.find(RunSettings(cluster="slurm"))
    assert under_slurm(monkeypatch, "n1", "2") == cluster.find(
        RunSettings(cluster="slurm", cluster_port=70)
    )


@pytest.mark.parametrize(
    "text",
    [
        "{'cluster': 1}",
        "[]",
        '{"cluster": {"worker": ["a:1"], "ps": ["b:1"]}, "task": {"type": "worker", "index": 0}}',
        '{"cluster": {"worker": ["a:1", "b:1"]}}',
        tf_config(["a:1", "a:1"], 0),
        tf_config(["a", "b"], 0),
        tf_config(["a:1", "a:65536"], 0),
        tf_config(["a:1", "b:1"], 2),
    ],
)
def test_a_bad_tf_config_is_named(text, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match="TF_CONFIG cannot be used"):
        cluster.find(RunSettings())
    assert cluster.find(RunSettings(cluster="none")) == cluster.ClusterConfig()


def test_a_chief_job_comes_first(monkeypatch):
    jobs = {"worker": ["b:1"], "chief": ["a:1"]}
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": jobs, "task": {"type": "worker", "index": 0}})
    )
    assert cluster.find(RunSettings(trust_network=True)) == cluster.ClusterConfig(("a:1", "b:1"), 1)
