"""What can be known of a GPU without one, and every trainer on one where there is one."""

import functools
import subprocess
import sys

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tests.support import processes, runs
from tests.support.small import SHORT
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import devices, loading
from tfagents_lab.runtime.compiled import Compiled

# One flag file for each trainer and each world.
QUICK = ["navigation_dagger", "pong_ppo"]
OTHERS = ["cartpole_a3c", "pong_dqn", "matrix_dop", "object_navigation_lstm", "grounding_dagger"]
OTHERS += [
    "fashion_classifier",
    "fashion_judge",
    "nuclei_segmenter",
    "mouse_pose",
    "banking_text",
    "fashion_gan",
]
OTHERS += ["cartpole_impala", "toy_spiral", "pendulum_sac", "pendulum_td3"]
OTHERS += ["foraging_coop_mappo", "foraging_coop_qmix"]
OTHERS += ["hopper_bc", "navigation_new_scenes"]
# These call Python, or are replaced before a graph is placed.
ON_NO_DEVICE = {"PyFunc", "While", "StatelessWhile", "If", "StatelessIf"}


def brief(small, name):
    once = {"steps": 64, "validate_every": 0, "workers": 1, "warmup_steps": 0, "replay_size": 999}
    return small.flags(name, **once | SHORT)


@functools.cache
def gpu_kernels(op_type):
    found = kernels.get_registered_kernels_for_op(op_type).kernel
    return [kernel for kernel in found if kernel.device_type in ("GPU", "DEFAULT")]


def runs_on_gpu(node):
    return any(
        all(node.attr[each.name].type in each.allowed_values.list.type for each in k.constraint)
        for k in gpu_kernels(node.op)
    )


def describe(node):
    types = (tf.as_dtype(each.type).name for _, each in sorted(node.attr.items()) if each.type)
    return f"{node.op}({', '.join(types)})"


@pytest.mark.parametrize("name", QUICK + [pytest.param(n, marks=pytest.mark.slow) for n in OTHERS])
def test_every_op_of_its_hot_graphs_has_a_gpu_kernel(name, small, tmp_path, monkeypatch):
    graphs, trace = {}, Compiled.trace

    def noting(compiled, *arguments):
        with tf.device(None):  # So that only the devices which the code itself names remain.
            concrete = trace(compiled, *arguments)
        graphs[concrete.name] = concrete.graph.as_graph_def()
        return concrete

    monkeypatch.setattr(Compiled, "trace", noting)
    runs.train(tmp_path, *brief(small, name))
    nodes = [node for graph in graphs.values() for node in graph.node]
    nodes += [n for g in graphs.values() for each in g.library.function for n in each.node_def]
    placed = [node for node in nodes if not node.device and node.op not in ON_NO_DEVICE]
    assert len(placed) > 100
    assert not {describe(node) for node in placed if not runs_on_gpu(node)}


def test_a_gpu_that_tensorflow_cannot_use_is_named(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(devices, "_DRIVER", tmp_path)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(tf.config, "set_logical_device_configuration", lambda *_: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match=r"finds no GPU.*\[gpu\]"):
        devices.configure("gpu", 1)
    assert devices._resolve("auto", 0) == [devices.CPU] and '".[gpu]"' in caplog.text


def test_float32_is_not_rounded_to_tf32():
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--flagfile=cartpole_ppo", True),
        ("--flagfile=cartpole_ppo --vectorization=tensor", False),
        ("--flagfile=cartpole_ppo --hidden=600,600", False),
        ("--flagfile=pong_fast", False),
    ],
)
def test_only_a_small_network_in_python_environments_suits_the_cpu(flags, wanted):
    assert loading.build(commands.for_train(flags.split())).suits_cpu() == wanted


@pytest.fixture(scope="module")
def gpu():
    code = "import tensorflow as tf; exit(not tf.config.list_physical_devices('GPU'))"
    if not devices._machine_has_gpu() or subprocess.run([sys.executable, "-c", code]).returncode:
        pytest.skip("TensorFlow finds no GPU here.")


@pytest.mark.gpu
@pytest.mark.parametrize("name", QUICK + OTHERS)
def test_it_trains_and_exports_on_a_gpu(name, gpu, small, tmp_path):
    result = processes.run("train", *brief(small, name), "--device=gpu", f"--run_dir={tmp_path}")
    assert result.returncode == 0 and "gpu:0" in result.stdout, result.stderr
    result = processes.run("export", f"--run_dir={tmp_path}", "--device=gpu", "--format=keras")
    assert result.returncode == 0, result.stderr
