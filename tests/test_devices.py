"""One process on several devices, and in mixed precision."""

import json
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import processes, runs
from tests.support.small import SHORT
from tfagents_lab.config import commands
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.networks import precision, spreading
from tfagents_lab.networks.unet import unet, unet_stages
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.compiled import Compiled

PLAIN = {"optimizer": "sgd", "learning_rate": 0.1, "validate_every": 0, "workers": 1}
PLAIN |= {"learning_rate_schedule": "constant"}


@pytest.mark.slow
def test_two_devices_give_the_update_of_one(small, tmp_path):
    jobs = {
        "rows": small.flags("banking_text", **PLAIN, steps=14, batch_size=7, dropout=0),
        "stages": small.flags("nuclei_segmenter", **PLAIN, steps=1, model_parallel=True),
        "players": small.flags("fashion_gan", **PLAIN, steps=1, loss="wgangp"),
    }
    on_two = [[*flags, "--device=cpu:2", f"--run_dir={tmp_path / n}"] for n, flags in jobs.items()]
    command = [sys.executable, "-m", "tests.support.witness", json.dumps(on_two)]
    subprocess.run(command, env=processes.environment(), check=True, timeout=300)
    for name in ("rows", "stages"):  # The generator's batch norm sees each device's rows apart.
        flags = [flag for flag in jobs[name] if "model_parallel" not in flag]
        runs.train(tmp_path / f"{name} on one", *flags)
        one, two = runs.tensors(tmp_path / f"{name} on one"), runs.tensors(tmp_path / name)
        for variable in one:
            np.testing.assert_allclose(two[variable], one[variable], 1e-4, 1e-6, err_msg=variable)


def devices_of(op_type, function, *inputs):
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs).graph
    return [op.device[-1] for op in graph.get_operations() if op.type == op_type]


def test_rows_and_their_gradients_run_on_each_device():
    network = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    updater = Updater(network.trainable_weights, OptimizerSettings())

    def gradients(inputs):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(spreading.by_rows(network, inputs, 3, ["/CPU:0", "/CPU:1"]))
        return updater.gradients(tape, loss, spread=True)

    assert sorted(devices_of("MatMul", gradients, tf.ones([3, 3]))) == [*"000111"]


def test_each_stage_of_a_unet_runs_where_it_is_put():
    network = unet(2, 1, 2, (4, 4))
    stages = enumerate(unet_stages(network))
    spreading.by_layers({layer: f"/CPU:{n}" for n, stage in stages for layer in stage})
    assert devices_of("Conv2D", network, tf.ones([1, 4, 4, 1])) == [*"0011222"]


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_products_are_in_16_bits_but_heads_and_outputs_are_not(policy):
    layers = [keras.Input((3,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(2)]
    network, inputs = keras.Sequential(layers), tf.constant([[0.1, 0.7, 0.3]])
    exact = network(inputs)
    precision.mix([network], policy)
    graph = tf.function(network, autograph=False).get_concrete_function(inputs).graph
    products = [op.outputs[0].dtype.name for op in graph.get_operations() if op.type == "MatMul"]
    assert products == [policy.removeprefix("mixed_"), "float32"]
    np.testing.assert_allclose(network(inputs), exact, atol=0.02)


def test_loss_scaling_saves_small_gradients_clips_true_ones_and_skips_an_overflow():
    weight = keras.Variable([1.0], name="weight")
    settings = OptimizerSettings(precision="mixed_float16", clip_norm=1, rmsprop_decay=0.5)
    updater = Updater([weight], settings)

    @Compiled
    def step(slope):
        with tf.GradientTape() as tape:
            loss = slope * tf.cast(tf.cast(weight, tf.float16)[0], tf.float32)
        return updater.apply(updater.gradients(tape, loss), tf.constant(0.1))

    assert float(step(tf.constant(1e-8))) == pytest.approx(1e-8, rel=1e-3)  # Else 0 in float16.
    before = weight.numpy()
    assert float(step(tf.constant(0.0))) == 0  # No overflow, so the scale stays.
    assert [float(step(tf.constant(4.0))) for _ in range(2)] == [0, 0]  # At 2^15 and 2^14.
    assert weight.numpy() == before
    assert float(step(tf.constant(4.0))) == 4
    assert weight.numpy() == pytest.approx(before - 0.1 / np.sqrt(0.125 + 0.5))
    assert np.isnan([float(step(tf.constant(np.nan))) for _ in range(20)][-1])


ONE_OF_EACH_NETWORK = ["navigation_dagger", "navigation_unseen", "object_navigation_transformer"]
ONE_OF_EACH_NETWORK += ["object_navigation_graph", "grounding_a3c", "pong_ppo", "matrix_dop"]
ONE_OF_EACH_NETWORK += ["fashion_mean_teacher", "nuclei_segmenter", "mouse_pose", "banking_text"]
ONE_OF_EACH_NETWORK += ["fashion_gan", "toy_spiral"]


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize("name", ONE_OF_EACH_NETWORK)
def test_every_network_trains_in_it(name, policy, small, tmp_path):
    steps = 300 if name == "matrix_dop" else 1
    flags = small.flags(name, **SHORT, precision=policy, steps=steps, validate_every=0)
    assert runs.train(tmp_path, *flags).finished
    for network in loading.build(commands.saved(tmp_path)).networks():
        assert policy in {layer.dtype_policy.name for layer in network._flatten_layers()}


def test_a_policy_learns_in_float16_and_resumes_in_float32(tmp_path):
    flags = ["--flagfile=cartpole_ppo", "--noxla", "--validate_every=1e9", "--checkpoint_every=1e9"]
    step = runs.train(tmp_path, *flags, "--precision=mixed_float16", "--steps=1e4").step
    assert float(runs.rows(tmp_path, "Validation Score")[-1]["value"]) > 100  # By chance, 22.
    assert runs.train(tmp_path, *flags, "--validate_every=0", f"--steps={step + 1}").finished
