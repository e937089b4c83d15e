"""`--model` in place of the network of the classifier, the segmenter and the pose trainer."""

import re
import runpy

import keras
import numpy as np
import pytest

from tests.support import own_training as own
from tests.support import processes, runs
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError

BUILT_IN = ("--width", "--filters", "--stacks", "--stride")


@pytest.fixture
def settings(toy_flags, tmp_path):
    def make(trainer, *flags):
        toy = [flag for flag in toy_flags(trainer) if not flag.startswith(BUILT_IN)]
        once = ["--validate_every=1e9", "--checkpoint_every=1e9", "--steps=16", "--batch_size=16"]
        given = [f"--trainer={trainer}", f"--run_dir={tmp_path / 'run'}", *toy, *once, *flags]
        return commands.for_train(given)

    return make


@pytest.mark.parametrize(
    ("trainer", "model", "output", "shape"),
    [
        ("classifier", own.classifier, "label", (5,)),
        ("segmenter", own.per_pixel, "mask", (5, 21, 27)),
        ("pose", own.per_pixel, "confidence", (5, 2)),
    ],
)
def test_it_is_trained_scored_and_loaded(trainer, model, output, shape, settings, tmp_path):
    api.train(settings(trainer, "--flip" if trainer == "classifier" else "--noflip"), model=model)
    assert runs.tensors(tmp_path / "run")[
        f"variables/network/{'sequential/' * (model is own.classifier)}head/bias"
    ].any()
    assert np.isfinite(api.evaluate(tmp_path / "run", model=model)["summary"]["loss"])
    loaded = api.load(tmp_path / "run", model=model)
    images = np.full((5, 21, 27, loaded.network.input_shape[-1]), 9)
    assert loaded.predict(images, batch_size=3)[output].shape == shape
    if trainer == "classifier":
        with pytest.raises(InputError, match="expected whole numbers from 0 to 255"):
            loaded.predict(images / 255)


def test_regularisers_and_added_losses_count(settings, tmp_path):
    def make(input_shape, classes):
        class Costly(keras.Layer):
            def call(self, inputs):
                self.add_loss(100 + 0 * keras.ops.sum(inputs))
                return inputs

        head = keras.layers.Dense(
            classes, kernel_initializer="zeros", bias_initializer="ones", bias_regularizer="l1"
        )
        return keras.Sequential([keras.layers.Flatten(), Costly(), head])

    api.train(settings("classifier", "--mean_teacher", "--label_smoothing=0"), model=make)
    (loss,) = (row for row in runs.rows(tmp_path / "run", "Loss") if row["task"] == "training")
    classes = len(api.load(tmp_path / "run", model=make).facts["classes"])
    assert float(loss["value"]) == pytest.approx(np.log(classes) + 100 + 0.01 * classes, abs=1e-3)


def _pooled(units, activation=None):
    pooling = keras.layers.GlobalAveragePooling2D
    return lambda _, outputs: keras.Sequential(
        [pooling(), keras.layers.Dense(units or outputs, activation)]
    )


@pytest.mark.parametrize(
    ("trainer", "model", "flags", "message"),
    [
        ("classifier", _pooled(7), [], r"logits of \[2, \d\], but it returned \[2, 7\]"),
        ("classifier", _pooled(0, "softmax"), [], "Remove its softmax"),
        ("classifier", own.small, [], "takes 0 positional arguments"),
        ("classifier", own.classifier, ["--stride=8"], "--stride does not apply to a run with"),
        ("segmenter", _pooled(0), [], r"logits of \[2, 16, 16, 2\]"),
        ("segmenter", own.per_pixel, ["--filters=4,4"], "--filters does not apply"),
        ("pose", _pooled(0), [], "must return heatmaps"),
        ("pose", own.per_pixel, ["--stacks=3"], "--stacks does not apply"),
    ],
)
def test_a_model_that_does_not_fit_is_one_error(trainer, model, flags, message, settings, tmp_path):
    with pytest.raises(InputError, match=message):
        api.train(settings(trainer, *flags), model=model)
    assert not (tmp_path / "run").exists()


def test_the_example_tells_its_lines_apart(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(processes.ROOT / "examples" / "own_classifier.py"), run_name="__main__")
    assert float(re.search(r"new images: (\S+)", capsys.readouterr().out)[1]) > 0.9
