"""`--trainer=supervised`, with a user's own model, loss and data."""

import re
import runpy

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import test_cluster
from tests.support import own_training as own
from tests.support import processes, runs
from tfagents_lab import api
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime import loading

OWN = "tests.support.own_training"
ONCE = {"validate_every": 1e9, "checkpoint_every": 1e9, "summary_every": 1e9}
WHOLE = {"validation_share": 0, "test_share": 0}
FLAGS = {"model": f"{OWN}:small", "loss": "mse", "data": f"{OWN}:line", "steps": 400}
X, Y = own.line()


def train(run_dir, flags, **objects):
    settings = api.SupervisedSettings(run_dir=run_dir, **ONCE | flags)
    return api.train(settings, **{"model": own.small, "loss": "mse", "data": (X, Y)} | objects)


def saved(run_dir, name):
    return {path: value for path, value in runs.tensors(run_dir).items() if name in path}


def test_an_update_is_that_of_fit(tmp_path):
    data = X, {"price": Y, "kind": (Y > 0).astype(int)}, np.linspace(0, 2, len(X))
    arguments = {
        "loss": {"price": keras.losses.Huber(), "kind": "sparse_categorical_crossentropy"},
        "loss_weights": {"price": 2.0, "kind": 0.5},
    }
    made = []

    def make():
        model = own.two_heads()
        made.extend([model, model.get_weights()])
        return model

    flags = {"optimizer": "sgd", "learning_rate": 0.1, "batch_size": len(X), "epochs": 1}
    train(tmp_path, flags | WHOLE, model=make, data=data, **arguments)
    theirs = own.two_heads()
    theirs.set_weights(made[1])
    theirs.compile(keras.optimizers.SGD(0.1), **arguments)
    history = theirs.fit(data[0], data[1], sample_weight=data[2], batch_size=len(X), verbose=0)

    rows = zip(theirs.weights, made[0].get_weights(), made[1], strict=True)
    for wanted, ours, first in rows:
        np.testing.assert_allclose(ours, wanted.numpy(), atol=1e-5, err_msg=wanted.path)
        assert np.array_equal(ours, first) == wanted.path.startswith("frozen"), wanted.path
    logged = {row["name"]: float(row["value"]) for row in runs.rows(tmp_path)}
    assert logged["Loss"] == pytest.approx(history.history["loss"][0], rel=1e-5)
    assert logged["price_loss"] == pytest.approx(history.history["price_loss"][0], rel=1e-5)


def test_several_inputs_and_outputs_are_scored_loaded_and_exported(tmp_path):
    def parts(x, y):
        return {"left": x[:, :1], "right": x[:, 1:]}, (y, y > 0)

    test = parts(*own.line(45, seed=1))  # Its last batch is short.
    objects = {
        "model": own.two_inputs,
        "loss": ["mse", "binary_crossentropy"],
        "metrics": {"price": [keras.metrics.RootMeanSquaredError()], "kind": ["accuracy"]},
        "test_data": test,
    }
    train(tmp_path, {"epochs": 60, "learning_rate": 0.03}, data=parts(X, Y), **objects)
    summary = api.evaluate(tmp_path, **objects)["summary"]
    loaded = api.load(tmp_path, model=own.two_inputs)
    price, kind = loaded.predict(test[0])
    error = np.mean((price[:, 0] - test[1][0]) ** 2)
    assert error < 0.05 * np.var(Y)
    assert summary["price_loss"] == pytest.approx(error, rel=1e-3)
    assert summary["price_root_mean_squared_error"] == pytest.approx(error**0.5, rel=1e-3)
    assert summary["kind_accuracy"] == pytest.approx(np.mean((kind[:, 0] > 0.5) == test[1][1]))
    assert summary["loss"] == pytest.approx(summary["price_loss"] + summary["kind_loss"], rel=1e-4)
    with pytest.raises(InputError, match="Expected inputs like"):
        loaded.predict(X)

    out = api.export(tmp_path, model=own.two_inputs, format="keras,saved_model")
    inputs = {name: tf.constant(each, tf.float32) for name, each in test[0].items()}
    loaded = tf.saved_model.load(out / "saved_model")
    for model in keras.saving.load_model(out / "model.keras"), loaded.serve:
        np.testing.assert_allclose(model(inputs)["price"], price, atol=1e-5)


def test_flags_alone_train_evaluate_and_predict(tmp_path, caplog):
    x, y = own.line(20, seed=1)
    np.savez(tmp_path / "data.npz", X_train=X, y_train=Y, test_x=x, test_y=y, ids=Y)
    flags = [f"--model={OWN}:small", "--loss=mae", "--metrics=mse", f"--data={tmp_path}/data.npz"]
    runs.train(run := tmp_path / "run", "--trainer=supervised", *flags, "--epochs=3")
    assert "ids are not used" in caplog.text
    assert "90 training, 10 validation, 20 test" in caplog.text
    losses = [float(row["value"]) for row in runs.rows(run, "Loss") if row["task"] == "validation"]
    scores = [float(row["value"]) for row in runs.rows(run, "Validation Score")]
    assert scores == [-each for each in losses] != []

    summary = runs.evaluate(run)["summary"]
    (tmp_path / "data.npz").unlink()
    np.save(tmp_path / "new.npy", x)
    (written,) = api.predict(run, tmp_path / "new.npy")
    errors = np.load(written)["outputs"][:, 0] - y
    assert summary == pytest.approx(
        {"loss": np.abs(errors).mean(), "mse": np.mean(errors**2)}, 1e-4
    )


@pytest.mark.slow
def test_a_compiled_model_keeps_its_own_loss_and_metrics(tmp_path):
    def make():
        model = own.small()
        model.compile(loss=lambda true, found: 2 * abs(true - found), metrics=["mae"])
        return model

    train(tmp_path, {"steps": 32}, model=make, loss=None)
    summary = api.evaluate(tmp_path, model=make, data=(X, Y))["summary"]
    assert summary["loss"] == pytest.approx(2 * summary["mae"])
    assert (api.export(tmp_path, model=make, format="keras") / "model.keras").exists()


def test_a_bare_budget_grows_with_the_data():
    settings = api.SupervisedSettings()
    assert [settings.default_steps(n) // 32 for n in (100, 32_000, 10**8)] == [3000, 30_000, 50_000]


@pytest.mark.parametrize(
    "source",
    [
        own.line,
        pytest.param(own.NoisyExamples, marks=pytest.mark.slow),
        own.ShuffledBatches,
        own.shuffled_pipeline,
    ],
)
def test_a_resume_is_exact(source, tmp_path, caplog):
    train(tmp_path / "whole", {"epochs": 4}, data=source())
    for epochs in (2.3, 4):
        train(tmp_path / "parts", {"epochs": epochs}, data=source())
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "parts"))
    assert "not exact" not in caplog.text and "starts again" not in caplog.text


def test_a_pipeline_that_cannot_be_saved_says_that_it_starts_again(tmp_path, caplog):
    specs = tf.TensorSpec([None, 3], tf.float32), tf.TensorSpec([None], tf.float32)
    data = tf.data.Dataset.from_generator(
        lambda: ((X[n : n + 40], Y[n : n + 40]) for n in (0, 40, 80)), output_signature=specs
    )
    assert train(tmp_path, {"epochs": 1}, data=data).step == 120
    assert "starts again from" not in caplog.text
    assert train(tmp_path, {"epochs": 2}, data=data).step == 240
    assert "starts again from" in caplog.text


def test_sequences_of_any_length_are_masked(tmp_path):
    tokens = [np.arange(1, n) % 4 + 1 for n in range(3, 10)]
    data = tf.data.Dataset.from_generator(
        lambda: ((each, each) for each in tokens),
        output_signature=(tf.TensorSpec([None], tf.int32),) * 2,
    ).padded_batch(3)
    objects = {"model": own.tagger, "loss": "sparse_categorical_crossentropy", "test_data": data}
    train(tmp_path, {"steps": 9}, data=data, **objects)
    loaded = api.load(tmp_path, model=own.tagger)
    assert loaded.predict(np.ones((2, 11), int)).shape == (2, 11, 5)
    model = loaded.network
    model.compile(loss=objects["loss"])
    wanted = model.evaluate(data, verbose=0)
    assert api.evaluate(tmp_path, **objects)["summary"]["loss"] == pytest.approx(wanted, rel=1e-5)


def test_train_only_freezes_batch_norms_statistics(tmp_path):
    train(tmp_path, {"steps": 64, "train_only": "network/head"})
    assert not saved(tmp_path, "network/norm/moving_mean").popitem()[1].any()
    assert saved(tmp_path, "variables/network/head/bias").popitem()[1].any()


def test_a_loaded_model_normalises_as_it_did_in_training(tmp_path):
    def make(data=X + 100):
        scaling = keras.layers.Normalization()
        scaling.adapt(data)
        return keras.Sequential([keras.Input([3]), scaling, keras.layers.Dense(1)])

    train(tmp_path, {"steps": 32}, model=make)
    same, other = (api.load(tmp_path, model=each) for each in (make, lambda: make(X)))
    np.testing.assert_array_equal(same.predict(X), other.predict(X))


def test_other_data_or_another_loss_does_not_join_a_run_unasked(tmp_path):
    drawn, whole = tmp_path / "drawn", tmp_path / "whole"
    train(drawn, {"steps": 32})
    with pytest.raises(InputError, match="not those that this run held out"):
        train(drawn, {"steps": 64, "resume": True}, data=(X[::-1], Y[::-1]))
    huber = keras.losses.Huber
    train(whole, {"steps": 32} | WHOLE, loss=huber(1.0))
    with pytest.raises(InputError, match="other training data"):
        train(whole, {"steps": 64} | WHOLE, loss=huber(1.0), data=(X, -Y))
    with pytest.raises(InputError, match="other losses"):
        train(whole, {"steps": 64} | WHOLE, loss=huber(2.0))
    assert train(whole, {"steps": 64, "resume": True} | WHOLE, loss=huber(2.0)).step == 64


def _with(array, row, value):
    array = array.copy()
    array[row] = value
    return array


def _classes(activation="softmax"):
    return keras.Sequential([keras.layers.Dense(3, activation)])


LABELS = np.arange(len(X)) % 3
SPARSE = {"model": _classes, "loss": "sparse_categorical_crossentropy"}
PIPELINE = tf.data.Dataset.from_tensor_slices


@pytest.mark.parametrize(
    ("objects", "flags", "message"),
    [
        ({"data": (X, Y[:-1])}, {}, "inputs have 100 rows, but the targets have 99"),
        ({"data": (X[:, :2], Y)}, {}, r"cannot take a batch of \[32, 2\]"),
        ({"data": (_with(X, 77, np.nan), Y)}, {}, "row 77 of the inputs holds NaN"),
        ({"validation_data": (X, _with(Y, 50, np.inf))}, {}, "validation data: row 50 of the t"),
        (
            {"data": (X, X)},
            {},
            r"shaped like the model's output, \[32, 1\], but they are \[32, 3\]",
        ),
        ({"data": X}, {}, "has no targets"),
        ({"data": (X[:2], Y[:2])}, {}, "none is left to train on"),
        ({"data": iter([])}, {}, "is a list_iterator"),
        ({"data": ([[1, 2], [3]], [1, 2])}, {}, "no dense array"),
        ({"data": None}, {}, "Give --data"),
        ({**SPARSE, "data": (X, _with(LABELS, 99, 3))}, {}, "label value of 3"),
        ({**SPARSE, "model": lambda: _classes(None), "data": (X, LABELS)}, {}, "from_logits=True"),
        ({"loss": "msee"}, {}, "Keras has none named msee"),
        ({"loss": None}, {}, "Give --loss"),
        ({"model": lambda: 3}, {}, "must return a keras.Model"),
        ({"data": lambda: PIPELINE((X, Y))}, {}, r"Call its .batch\(\)"),
        ({"data": lambda: PIPELINE((X, Y)).batch(8).repeat()}, {}, "Give a budget in --steps"),
        ({"test_data": lambda: PIPELINE((X, Y)).batch(8).repeat()}, {}, "cannot be scored"),
        ({"data": own.ShuffledBatches}, {"batch_size": 7}, "--batch_size does not apply"),
        ({"data": own.ShuffledBatches}, {"test_share": 0.3}, "--test_share does not apply"),
    ],
)
def test_bad_input_is_one_error_that_leaves_no_folder(objects, flags, message, tmp_path):
    with pytest.raises(InputError, match=message) as caught:
        train(tmp_path / "run", {"epochs": 1} | flags, **objects)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "run").exists()


def test_each_process_and_step_has_its_own_dropout_masks():
    def loss(rank, step):
        settings = api.SupervisedSettings(learning_rate=0, **FLAGS)
        trainer = loading.build(settings)
        trainer.peers = Peers(rank, 2, lambda values: 2 * values)
        trainer.prepare()
        batch = next(trainer.dataset.training_batches(range(1)))
        return [trainer.update(batch, each)[0].sums[0, 0] for each in step]

    first, later, again = loss(0, [0, 64, 0])
    assert first == again
    assert len({first, later, *loss(1, [0, 64])}) == 4


@pytest.mark.slow
def test_a_cluster_trains_on_each_kind_of_source(tmp_path):
    common = [f"--{name}={value}" for name, value in (FLAGS | ONCE).items()]
    jobs = {
        tmp_path / source: ["--trainer=supervised", *common, f"--data={OWN}:{source}"]
        for source in ("line", "ShuffledBatches", "shuffled_pipeline")
    }
    test_cluster.train_in_one_cluster(2, jobs)
    assert all(runs.record(folder)["step"] >= 400 for folder in jobs)


def test_the_example_fits_its_prices(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(processes.ROOT / "examples" / "supervised.py"), run_name="__main__")
    error = re.search(r"test data: (\S+)", capsys.readouterr().out)[1]
    assert float(error) < 0.2  # The noise alone gives 0.08, and the mean price 1.1.
