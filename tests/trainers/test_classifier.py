import tracemalloc

import h5py
import keras
import numpy as np
import pytest

from tests.support import datasets, runs
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.errors import InputError
from tfagents_lab.networks import mobilenet
from tfagents_lab.networks.batch_norm import BatchNorm
from tfagents_lab.runtime import loading


def linear(shape, classes):
    centred = [keras.layers.Rescaling(5, offset=-2), keras.layers.Flatten()]
    return keras.Sequential([keras.Input(shape), *centred, keras.layers.Dense(classes)])


def with_faint_features(shape, classes):
    faint = [keras.layers.Rescaling(0.01), keras.layers.BatchNormalization(epsilon=1e-8)]
    head = [keras.layers.Flatten(), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *faint, *head])


def test_batch_norm_serves_in_inference_after_one_update():
    layer = BatchNorm()
    faint = np.random.default_rng(0).normal(1, 0.05, (500, 3)).astype("float32")
    in_training = layer(faint, training=True)
    np.testing.assert_allclose(layer(faint), in_training, atol=0.01)


def test_a_users_batch_norm_starts_from_the_data(tmp_path):
    settings = ClassifierSettings(data=datasets.class_folders(tmp_path, 30), model="python")
    trainer = loading.build(settings, model=with_faint_features)
    trainer.initialize()
    inputs = next(trainer.dataset.batches(trainer.dataset.splits.train))["inputs"]
    in_inference = trainer.network(inputs)
    np.testing.assert_allclose(in_inference, trainer.network(inputs, training=True), atol=0.02)


def test_a_rare_class_is_learnt_by_default(tmp_path):
    labels = np.arange(2000) % 50 == 0
    pixels = np.random.default_rng(0).normal(0.4 + 0.1 * labels[:, None, None], 0.1, (2000, 2, 2))
    np.savez(tmp_path / "set.npz", x=pixels.clip(0, 1), y=labels)
    flags = {"data": tmp_path / "set.npz", "test_share": 0.4, "epochs": 8, "batch_size": 100}
    recall = {}
    for weights in ("auto", "none"):
        settings = ClassifierSettings(
            run_dir=tmp_path / weights, learning_rate=0.2, validate_every=10**9, shift=0, **flags
        )
        api.train(settings.replaced(class_weights=weights), model=linear)
        recall[weights] = api.evaluate(tmp_path / weights, model=linear)["tasks"]["1"]["recall"]
    assert recall["auto"] > recall["none"] + 0.2
    score, f1 = (runs.rows(tmp_path / "auto", name) for name in ("Validation Score", "Macro F1"))
    assert score[-1]["value"] == f1[-1]["value"]


def test_validation_does_not_hold_rows_times_classes(tmp_path):
    rows, classes = 1500, 30_000
    pixels = np.random.default_rng(0).integers(0, 256, (rows, 2, 2), np.uint8)
    np.savez(tmp_path / "a.npz", x=pixels[:9], y=np.arange(9), x_val=pixels, y_val=np.arange(rows))
    settings = ClassifierSettings(data=tmp_path / "a.npz", classes=str(classes), model="python")
    trainer = loading.build(settings, model=linear)
    records = trainer.dataset.splits.validation
    tracemalloc.start()
    summary = trainer.score(trainer.models[0], records, validating=True).summary
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250e6  # The logits alone are 180 MB, and were held several times.
    logits = trainer.network(pixels[..., None] / 255)
    wanted = keras.losses.sparse_categorical_crossentropy(np.arange(rows), logits, from_logits=True)
    assert summary["loss"] == pytest.approx(np.mean(wanted), rel=1e-5)


def test_the_default_budget_follows_the_data():
    settings = ClassifierSettings(data="photos")
    assert settings.budget(120).total == 300 * 32
    assert settings.budget(64_000).total == 10 * 64_000
    assert settings.replaced(steps=7).budget(120).total == 7


def test_a_bare_mean_teacher_perturbs_and_a_pretrained_network_learns_gently():
    taught = ClassifierSettings(data="photos", mean_teacher=True)
    assert min(taught.shift, taught.jitter, taught.cutout) > 0
    assert taught.replaced(consistency_weight=0).cutout == taught.cutout
    pretrained = ClassifierSettings(data="photos", pretrained="imagenet")
    assert (pretrained.width_multiplier, pretrained.learning_rate) == (1, 3e-4)


@pytest.mark.parametrize(
    ("flags", "network"),
    [
        (["--trainer=classifier"], "auto"),
        (["--trainer=classifier", "--stride=16"], "mobilenet"),
        (["--trainer=classifier", "--pretrained=mine.weights.h5"], "mobilenet"),
        (["--trainer=classifier", "--network=auto", "--width_multiplier=0.5"], "auto"),
        (["--trainer=classifier", "--network=auto", "--pretrained=imagenet"], "mobilenet"),
        (["--flagfile=fashion_classifier"], "convnet"),
        (["--flagfile=fashion_classifier", "--width_multiplier=0.5"], "mobilenet"),
        (["--flagfile=fashion_classifier", "--network=resnet34"], "resnet34"),
        (["--flagfile=fashion_judge", "--filters=8,8"], "convnet"),
    ],
)
def test_a_flag_of_one_network_selects_it(flags, network):
    assert commands.for_train([*flags, "--data=photos"]).network == network


def test_the_run_of_another_network_is_no_start(toy_flags, tmp_path):
    flags = ["--trainer=classifier", *toy_flags("classifier"), "--steps=16", "--validate_every=0"]
    runs.train(tmp_path / "first", *flags)
    with pytest.raises(InputError, match="none of the convolutions"):
        runs.train(tmp_path / "second", *flags, "--filters=4,4", f"--init_from={tmp_path}/first")


def test_photos_get_a_resnet_or_one_error_with_the_remedy(tmp_path, monkeypatch):
    for index, (levels, label) in enumerate(zip(*datasets.stripes(12), strict=True)):
        datasets.save(tmp_path / str(label) / f"{index}.png", levels.repeat(6 + index, axis=0))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / ".empty"))
    trainer = loading.build(ClassifierSettings(data=tmp_path))
    assert trainer.settings.network == "resnet18"
    assert trainer.settings.pretrained_learning_rate == pytest.approx(3e-4)
    assert trainer.dataset.shape[0] == trainer.dataset.shape[1]  # No one shape is usual.
    with pytest.raises(InputError, match=r"resnet18.* from scratch with --pretrained=none\.$"):
        trainer.initialize()
    plain = loading.build(ClassifierSettings(data=tmp_path, pretrained="none"))
    assert (plain.settings.network, plain.dataset.shape) == ("convnet", (64, 64, 1))


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        (ClassifierSettings, {"teacher_decay": 0.5}),
        (
            ClassifierSettings,
            {"consistency_ramp": 0, "mean_teacher": True, "consistency_weight": 0},
        ),
        (ClassifierSettings, {"filters": "8,8", "stride": 8}),
        (ClassifierSettings, {"stride": 8, "pretrained": "hf://timm/resnet50.a1_in1k"}),
        (GANSettings, {"weight_clip": 0.1}),
        (GANSettings, {"gradient_penalty": 1, "loss": "wgan"}),
        (GANSettings, {"label_column": "breed"}),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(kind, flags):
    with pytest.raises(InputError, match=f"--{next(iter(flags))} does not apply"):
        kind(data="photos", **flags)


@pytest.mark.slow
def test_mobilenet_ignores_the_users_layout_and_refuses_other_weights(tmp_path):
    path = tmp_path / "a.weights.h5"
    original = keras.applications.MobileNetV2((32, 32, 3), 0.1, False, None)
    original.save_weights(path)
    keras.config.set_image_data_format("channels_first")
    try:
        network = mobilenet.classifier((32, 32, 3), 2, 0.1, 32, 0)
        mobilenet.load_pretrained(network, 0.1, str(path))
        loaded = network.get_layer("backbone").weights
        assert network(np.zeros((1, 32, 32, 3))).shape == (1, 2)
        assert network.get_layer("head").input.shape == (None, 1280)
        assert keras.config.image_data_format() == "channels_first"
    finally:
        keras.config.set_image_data_format("channels_last")
    np.testing.assert_array_equal(loaded[0], original.weights[0])

    with h5py.File(path, "a") as file:
        file["layers/conv2d_99/vars/0"] = np.ones(3)
    with pytest.raises(InputError, match="left over"):
        mobilenet.load_pretrained(network, 0.1, str(path))
    wider = {weight.path: np.ones((1, 1, 960, 320)) for weight in loaded}
    with pytest.raises(InputError, match="which is about 1"):
        mobilenet.require_same_width(network, wider)
