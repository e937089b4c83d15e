"""IMPALA, and the schedules by which acting and learning run at once."""

import functools
import threading
import time

import keras
import numpy as np
import pytest

from tests.support import runs
from tests.support.worlds import Match, env
from tfagents_lab import api
from tfagents_lab.errors import InputError

TENSOR = ("--env=CartPole-v1", "--vectorization=tensor", "--validate_every=0", "--hidden=8")
TENSOR += ("--envs_per_worker=4", "--rollout_steps=8", "--workers=2", "--normalize_observations")
TENSOR += ("--learning_rate_schedule=constant", "--checkpoint_every=1e9")
OVERLAPPING = {
    "impala": (),
    "ppo": ("--overlap", "--update_epochs=2"),
    "dqn": ("--overlap", "--warmup_steps=50", "--learn_every=16"),
    "a3c": ("--deterministic", "--updates_per_call=2"),
}


@pytest.mark.parametrize("trainer", OVERLAPPING)
def test_neither_a_resume_nor_the_threads_change_a_bit(trainer, tmp_path):
    flags = f"--trainer={trainer}", *TENSOR, *OVERLAPPING[trainer]
    runs.train(tmp_path / "whole", *flags, "--steps=768", "--threads=3")
    for steps in (384, 768):
        runs.train(tmp_path / "parts", *flags, f"--steps={steps}", "--threads=1")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "parts"))


class Watched(api.PPO):
    """Its first update does not end until the second round has been collected."""

    acted_with = None

    def prepare(self):
        super().prepare()
        Watched.acted_with = []
        self.second_round = threading.Event()

    def collect(self, worker, state, seed, step):
        self.acted_with.append(self.published.weights[-1].numpy())
        if step:
            self.second_round.set()
        return super().collect(worker, state, seed, step)

    def learn(self, experiences, step):
        assert self.second_round.wait(30)
        return super().learn(experiences, step)


def test_a_round_is_collected_during_the_update_before_it(tmp_path):
    flags = {"rollout_steps": 4, "steps": 128, "validate_every": 0, "checkpoint_every": 32}
    settings = api.PPOSettings(
        run_dir=tmp_path, env="CartPole-v1", overlap=True, threads=2, **flags
    )
    api.train(settings, trainer=Watched)
    learnt = [runs.tensors(tmp_path, n)["variables/network/critic/head/bias"] for n in (32, 64)]
    np.testing.assert_array_equal(Watched.acted_with, [[0], [0], *learnt])


class Noisy(Match):
    """Draws its cues from NumPy's global generator."""

    def _next(self):
        time.sleep(1e-4)  # So that threads take turns.
        self.cue = np.random.randint(3)
        return self._show(self.cue)


def test_no_validation_draws_from_a_global_generator_beside_a_rollout(tmp_path):
    flags = {"steps": 512, "validate_every": 128, "rollout_steps": 4, "deterministic": True}
    for threads in (1, 2):
        settings = api.IMPALASettings(run_dir=tmp_path / str(threads), threads=threads, **flags)
        api.train(settings, env=Noisy)
    assert not runs.differing(runs.tensors(tmp_path / "1"), runs.tensors(tmp_path / "2"))


def linear(dropout=0.0, constraint=None):
    def policy(space, heads):
        inputs = keras.Input(space.shape)
        seen = keras.layers.Dropout(dropout)(inputs)
        dense = functools.partial(keras.layers.Dense, kernel_constraint=constraint)
        return keras.Model(inputs, {name: dense(n, name=name)(seen) for name, n in heads.items()})

    return policy


def test_with_dropout_too_the_ratio_is_against_the_weights_that_acted(tmp_path):
    flags = {"steps": 96, "rollout_steps": 4, "update_epochs": 1, "learning_rate": 0.05}
    flags |= {"overlap": True, "validate_every": 0, "summary_every": 32, "env": "CartPole-v1"}
    api.train(api.PPOSettings(run_dir=tmp_path, **flags), policy=linear(dropout=1e-6))
    first, *later = (float(row["value"]) for row in runs.rows(tmp_path, "Approximate KL"))
    assert first == 0 and min(later) > 1e-5


def test_several_updates_in_a_call_keep_a_weights_constraint(tmp_path):
    flags = {"steps": 320, "updates_per_call": 4, "validate_every": 0, "env": "CartPole-v1"}
    flags["deterministic"] = True  # So both workers start from the same, unconstrained weights.
    policy = linear(constraint=keras.constraints.NonNeg())
    api.train(api.A3CSettings(run_dir=tmp_path, **flags), policy=policy)
    assert runs.tensors(tmp_path)["variables/network/policy/kernel"].min() == 0


def test_a_resume_cannot_change_the_schedule(tmp_path):
    runs.train(tmp_path, "--trainer=impala", *TENSOR, "--steps=64")
    with pytest.raises(InputError, match="saved with workers in:  --overlap"):
        runs.train(tmp_path, "--steps=128", "--nooverlap", "--resume")


def test_impala_learns_to_recall_despite_its_lag(tmp_path):
    flags = "--steps=2e4", "--learning_rate=1e-2", "--lstm_units=16", "--rollout_steps=8"
    runs.train(tmp_path, "--trainer=impala", env("Recall"), *flags, "--validate_every=0")
    assert runs.evaluate(tmp_path, "--episodes=10")["summary"]["return"] == 4
    assert max(float(row["value"]) for row in runs.rows(tmp_path, "Ratio Deviation")) > 1e-3


def test_several_updates_in_a_call_count_as_several_and_learn(tmp_path):
    flags = "--steps=8e3", "--learning_rate=5e-3", "--rmsprop_decay=0.9", "--updates_per_call=4"
    runs.train(tmp_path, "--trainer=a3c", env("Match"), *flags, "--workers=1", "--validate_every=0")
    assert runs.tensors(tmp_path)["variables/optimizer/iteration"] == 8000 // 40
    assert runs.evaluate(tmp_path, "--episodes=10")["summary"]["return"] == 4


@pytest.mark.parametrize("name", ["cartpole_dqn", "banking_text"])
def test_shards_give_the_update_of_the_whole_batch(name, small, tmp_path):
    plain = {"optimizer": "sgd", "learning_rate": 0.05, "validate_every": 0, "workers": 1}
    flags = small.flags(name, **plain, steps=128, xla=False, dropout=0, learn_every=16)
    for shards in (1, 2):
        runs.train(tmp_path / str(shards), *flags, f"--batch_shards={shards}")
    whole, parts = runs.tensors(tmp_path / "1"), runs.tensors(tmp_path / "2")
    assert whole["variables/optimizer/iteration"] > 1
    for variable in whole:
        np.testing.assert_allclose(parts[variable], whole[variable], 1e-3, 1e-5, err_msg=variable)
