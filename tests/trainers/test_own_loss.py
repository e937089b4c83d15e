"""PPO with an overridden loss, and the mistakes that are easy to make in one or in a policy."""

import dataclasses

import keras
import numpy as np
import pytest

from tests.support import policies, runs, worlds
from tfagents_lab import api

FLAGS = {"steps": 64, "rollout_steps": 4, "update_epochs": 2, "validate_every": 0}


def train(run_dir, settings=api.PPOSettings, **objects):
    return api.train(settings(run_dir=run_dir, **FLAGS), env=worlds.Match, **objects)


class WithLayers(api.PPO):
    def make_extra_layers(self):
        self.norm = keras.layers.BatchNormalization(momentum=0.5, name="norm")
        costly = {"bias_initializer": "ones", "bias_regularizer": keras.regularizers.L1(100)}
        self.head = keras.layers.Dense(1, name="head", **costly)
        self.drop = keras.layers.Dropout(0.5)
        for layer in (self.norm, self.head):
            layer.build([None, None, 64])
        return [self.norm, self.head, self.drop]

    def loss(self, batch, outputs):
        figures = super().loss(batch, outputs)
        figures["Loss"] += 0 * keras.ops.mean(self.head(self.norm(outputs["features"])))
        figures["Kept"] = keras.ops.mean(self.drop(keras.ops.ones([1000])) > 0)
        return figures


class Stray(api.PPO):
    def __init__(self, settings, **objects):
        super().__init__(settings, **objects)
        self.head = keras.layers.Dense(1, name="head")
        self.head.build([None, 64])

    def loss(self, batch, outputs):
        return {"Loss": keras.ops.mean(self.head(outputs["features"]))}


class Unsummed(api.PPO):
    def loss(self, batch, outputs):
        return {"Loss": super().loss(batch, outputs)["Loss"] + outputs["value"] ** 2}


def test_extra_layers_train_as_under_fit(tmp_path):
    train(tmp_path, trainer=WithLayers)
    assert np.abs(runs.tensors(tmp_path)["variables/norm/moving_variance"] - 1).min() > 0.1
    assert float(runs.rows(tmp_path, "Kept")[0]["value"]) == pytest.approx(0.5, abs=0.1)
    assert float(runs.rows(tmp_path, "Loss")[0]["value"]) > 99


@dataclasses.dataclass(frozen=True, kw_only=True)
class MoreSettings(api.PPOSettings):
    weight: float = api.setting(0.5, "Of a loss.")


class Typo(api.Callback):
    def on_epoch_end(self, run):
        pass


def softmax(space, heads):
    inputs = keras.Input(space.shape)
    outputs = {name: keras.layers.Dense(size, "softmax")(inputs) for name, size in heads.items()}
    return keras.Model(inputs, outputs)


def twin_towers(space, heads):
    def tower(name, size):
        inputs = keras.Input(space.shape)
        return keras.Model(inputs, keras.layers.Dense(size, name="d")(inputs), name=name)

    inputs = keras.Input(space.shape)
    return keras.Model(inputs, {name: tower(name, size)(inputs) for name, size in heads.items()})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"trainer": Stray}, "head/kernel, which would never learn"),
        ({"trainer": Unsummed}, r"'Loss' has the shape \(1, 32\)"),
        ({"settings": MoreSettings}, "--trainer=ppo would ignore --weight"),
        ({"callbacks": [Typo()]}, "Typo.on_epoch_end would never be called"),
        ({"policy": softmax}, "Remove its softmax"),
        ({"policy": twin_towers}, "named network/d/kernel"),
        ({"policy": lambda space: None}, "takes 1 positional argument"),
    ],
)
def test_a_mistake_is_one_error(given, message, tmp_path):
    with pytest.raises(api.InputError, match=message):
        train(tmp_path, **given)
    assert not runs.saved_steps(tmp_path)


@pytest.mark.parametrize("bare_cell", [False, True])
def test_a_recurrent_layer_may_have_dropout(bare_cell, tmp_path):
    def make(space, heads):
        inputs, features = policies.flat_inputs(space)
        inputs["memory"] = keras.Input([8], name="memory")
        if bare_cell:
            memory, _ = keras.layers.GRUCell(8, dropout=0.1)(features, [inputs["memory"]])
        else:
            one_step = keras.layers.Reshape([1, -1])(features)
            gru = keras.layers.GRU(8, dropout=0.1, recurrent_dropout=0.1)
            memory = gru(one_step, initial_state=[inputs["memory"]])
        return keras.Model(inputs, policies.dense_heads(memory, heads) | {"memory": memory})

    train(tmp_path, policy=make)
    assert float(runs.rows(tmp_path, "Gradient Norm")[-1]["value"]) > 0
