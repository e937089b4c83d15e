"""`--normalize_pixels`."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.worlds import Match
from tfagents_lab import api
from tfagents_lab.networks.moments import Moments

BRIEF = {"steps": 256, "rollout_steps": 16, "update_epochs": 1, "validate_every": 0}


class Dim(Match):
    """Its cue is one pixel on a still grey ground."""

    def __init__(self):
        super().__init__(seen="image")

    def _next(self):
        super()._next()
        picture = np.full((6, 6, 3), 100, np.uint8)
        picture[0, self.cue] = 130
        return picture


def test_a_users_policy_gets_floats_in_which_what_moves_stands_out(tmp_path, caplog):
    def policy(space, heads):
        inputs = keras.Input(space.shape, dtype=space.dtype.name)
        flat = keras.layers.Flatten()(inputs)
        outputs = {name: keras.layers.Dense(size, name=name)(flat) for name, size in heads.items()}
        return keras.Model(inputs, outputs | {"seen": inputs})

    run = tmp_path / "run"
    api.train(api.PPOSettings(run_dir=run, normalize_pixels=True, **BRIEF), env=Dim, policy=policy)
    picture = np.full((1, 6, 6, 3), 101, np.uint8)  # A grey level brighter than any in training.
    picture[0, 0, :3] = [[130], [100], [100]]
    seen = api.load(run, env=Dim, policy=policy).network({"observation": picture})["seen"][0]
    np.testing.assert_allclose(seen[0, :3, 0], np.array([2, -1, -1]) / np.sqrt(2), atol=0.2)
    np.testing.assert_allclose(seen[1:], 1, atol=1e-4)

    plain = api.PPOSettings(run_dir=tmp_path / "plain", init_from=run, **BRIEF)
    api.train(plain, env=Dim, policy=policy)
    assert "differs from this one in the standardising" in caplog.text
    with pytest.raises(api.InputError, match="saved with --normalize_pixels"):
        again = api.PPOSettings(run_dir=run, normalize_pixels=False, **BRIEF | {"steps": 512})
        api.train(again, env=Dim, policy=policy, resume=True)
    assert runs.saved_steps(run)[-1] == 256


def test_the_moments_of_large_pictures_are_those_of_their_valid_steps():
    random = np.random.default_rng(0)
    pictures = random.integers(256, size=(5, 3, 40, 40), dtype=np.uint8)
    valid = random.random((5, 3)) < 0.6
    valid[0] = False
    count, mean, variance = Moments.of_rollout(tf.constant(pictures), tf.constant(valid))
    assert count == valid.sum()
    np.testing.assert_allclose(mean, pictures[valid].mean(axis=0))
    np.testing.assert_allclose(variance, pictures[valid].var(axis=0))
