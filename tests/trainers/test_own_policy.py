"""A user's whole policy, under every trainer that acts and in every world."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import policies, runs
from tests.support.teams import RELAY
from tests.support.worlds import env
from tfagents_lab import api

REGULARISED = "--policy=tests.support.policies:regularised"
RECURRENT = "--policy=tests.support.policies:recurrent"
QUIET = ("--deterministic", "--validate_every=0", "--checkpoint_every=1e9")
LEARNING = {
    "a3c": ("--steps=8e3", "--learning_rate=5e-3", "--rmsprop_decay=0.9", "--rollout_steps=6"),
    "ppo": ("--steps=4e3", "--learning_rate=5e-3", "--rollout_steps=32", "--update_epochs=4"),
    "dqn": ("--steps=4e3", "--learning_rate=1e-2", "--exploration_steps=2e3", "--learn_every=8"),
    "dagger": ("--steps=3e4", "--optimizer=adam", "--learning_rate=1e-2"),
}
LEARNING["dagger"] += ("--expert_function=tests.support.worlds:match_expert",)
slow = pytest.mark.slow


def saved(run_dir, ending):
    (value,) = (x for name, x in runs.tensors(run_dir).items() if name.endswith(ending))
    return value


def logged(run_dir, name):
    return [float(row["value"]) for row in runs.rows(run_dir, name)]


@pytest.mark.parametrize("trainer", LEARNING)
def test_it_learns_with_dropout_batch_norm_and_a_regulariser(trainer, tmp_path):
    runs.train(
        tmp_path, f"--trainer={trainer}", *LEARNING[trainer], *QUIET, env("Match"), REGULARISED
    )
    assert runs.evaluate(tmp_path, "--episodes=10")["summary"]["return"] == 4
    assert np.abs(saved(tmp_path, "network/norm/moving_variance") - 1).min() > 0.01


@pytest.mark.parametrize("trainer", ["ppo", "dqn", pytest.param("a3c", marks=slow)])
def test_a_gru_recalls_what_is_no_longer_seen(trainer, tmp_path):
    flags = *LEARNING[trainer], *QUIET, env("Recall"), "--policy=tests.support.policies:gru"
    runs.train(tmp_path, f"--trainer={trainer}", *flags)
    assert runs.evaluate(tmp_path, "--episodes=10")["summary"]["return"] == 4


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("navigation_dagger", RECURRENT),
        ("toy_spiral", REGULARISED),
        pytest.param("navigation_a3c", REGULARISED, marks=slow),
        pytest.param("object_navigation_lstm", RECURRENT, marks=slow),
        pytest.param("grounding_dagger", REGULARISED, marks=slow),
        ("matrix_dop", RECURRENT),
        pytest.param("matrix_dop", REGULARISED, marks=slow),
    ],
)
def test_in_every_world_it_trains_is_scored_and_exports(name, policy, small, tmp_path):
    flags = small.flags(name, steps=200, validate_every=1e9, evaluation_steps=3, rollout_steps=4)
    shape = ("--width=", "--lstm", "--gru", "--filters", "--kernels", "--strides")
    runs.train(tmp_path, *(flag for flag in flags if not flag.startswith(shape)), policy)
    assert np.abs(saved(tmp_path, "network/norm/moving_variance") - 1).max() > 0.01
    assert runs.evaluate(tmp_path, "--episodes=2")["summary"]
    model = keras.saving.load_model(api.export(tmp_path, format="keras") / "model.keras")
    assert ("memory" in model(model.example())) == (policy == RECURRENT)


@slow
def test_a_team_shares_one_recurrent_model(tmp_path):
    flags = "--flagfile=matrix_dop", RELAY, "--steps=6e3", "--exploration_steps=3e3", *QUIET
    runs.train(tmp_path, *flags, "--policy=tests.support.policies:gru", "--learning_rate=1e-2")
    assert runs.evaluate(tmp_path, "--episodes=10")["summary"]["return"] > 4.5


@pytest.mark.parametrize("policy", [REGULARISED, pytest.param(RECURRENT, marks=slow)])
def test_ppos_first_ratio_is_1_and_later_ones_are_not(policy, tmp_path):
    flags = "--trainer=ppo", env("Match"), policy, *QUIET, "--rollout_steps=8", "--steps=128"
    flags += ("--minibatch_size=64", "--summary_every=1", "--learning_rate=0.1")
    runs.train(tmp_path / "one", *flags, "--update_epochs=1")
    assert logged(tmp_path / "one", "Approximate KL") == [0, 0]
    assert min(logged(tmp_path / "one", "Layer Losses")) > 0
    runs.train(tmp_path / "two", *flags, "--update_epochs=2")
    assert min(logged(tmp_path / "two", "Approximate KL")) > 1e-3


def test_a_resume_with_dropout_changes_no_bit(tmp_path):
    flags = "--trainer=a3c", "--env=CartPole-v1", "--vectorization=tensor", RECURRENT, *QUIET
    runs.train(tmp_path / "whole", *flags, "--steps=640", "--threads=1")
    for steps in (320, 640):
        runs.train(tmp_path / "broken", *flags, f"--steps={steps}")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "broken"))


class Penalised(keras.layers.Layer):
    """Its one weight has a gradient from `add_loss` alone, and only in training."""

    def build(self, shape):
        self.pulled = self.add_weight(shape=(), initializer="ones", name="pulled")

    def call(self, inputs, training=False):
        if training:
            self.add_loss(3 * tf.square(self.pulled))
        return inputs


@pytest.mark.parametrize("frozen", [False, True])
def test_an_encoder_keeps_its_added_loss_and_its_batch_norm_unless_frozen(frozen, tmp_path):
    def encoder(space):
        stages = [keras.layers.BatchNormalization(momentum=0.5, name="norm"), Penalised(name="own")]
        return keras.Sequential([keras.Input(space.shape), *stages])

    flags = {"env": env("Match").removeprefix("--env="), "steps": 1, "workers": 1}
    flags |= {"optimizer": "sgd", "learning_rate": 0.1, "clip_norm": 0, "validate_every": 0}
    settings = api.A3CSettings(run_dir=tmp_path, train_only=["sequential/own"] * frozen, **flags)
    api.train(settings, encoder=encoder)
    assert saved(tmp_path, "variables/sequential/own/pulled") == pytest.approx(1 - 0.1 * 6)
    # An observation is one-hot, so its mean over the features is a third.
    assert saved(tmp_path, "norm/moving_mean").mean() == pytest.approx(0 if frozen else 1 / 6)


def test_dqns_target_network_has_statistics_of_its_own(tmp_path):
    flags = "--trainer=dqn", env("Match"), REGULARISED, *QUIET, "--steps=300", "--warmup_steps=50"
    runs.train(tmp_path, *flags, "--target_every=1000")
    assert saved(tmp_path, "variables/network/norm/moving_mean").any()
    assert not saved(tmp_path, "target_statistics/network_norm_moving_mean").any()


def functional(outputs, shape=None):
    def policy(space, heads):
        observation = keras.Input(shape or space.shape)
        return keras.Model(observation, outputs(observation))

    return policy


def dense(units):
    return keras.layers.Dense(units)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (functional(lambda x: dense(2)(x)), r"must return the dictionary \{'policy': \[batch, 2\]"),
        (functional(lambda x: {"policy": dense(2)(x)}), r"'value': \[batch, 1\].* returned \{'pol"),
        (functional(lambda x: {"policy": dense(5)(x), "value": dense(1)(x)}), r"\[3, 5\]"),
        (functional(lambda x: {"policy": dense(2)(x)}, (7,)), r"cannot take .* \[3, 4\]"),
        (lambda space, heads: None, "returned None, and not a Keras model"),
    ],
)
def test_a_wrong_shape_is_one_error_at_the_start(policy, message, tmp_path):
    with pytest.raises(api.InputError, match=message):
        api.train(api.PPOSettings(env="CartPole-v1", run_dir=tmp_path / "run"), policy=policy)
    assert not (tmp_path / "run").exists()


def test_the_built_in_networks_flags_are_refused_beside_it():
    with pytest.raises(api.InputError, match="--hidden does not apply to a --policy"):
        api.train(api.PPOSettings(env="CartPole-v1", hidden=8), policy=policies.gru)
