"""Files that PyTorch wrote give the outputs that it gave. `tests/support/torch` has them."""

import pickle
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from tests.support import datasets, runs
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.io import torch_files
from tfagents_lab.networks import pretrained, resnet, torch_layers
from tfagents_lab.runtime import loading, transfer

FILES = Path(__file__).parents[1] / "support" / "torch"
RESNET = "hf://timm/resnet18.a1_in1k"


def mixed():
    layers = keras.layers
    image, tokens = keras.Input((5, 6, 2)), keras.Input((3,), dtype="int32")
    x = layers.Conv2D(3, 3, name="stem_0")(image)
    x = layers.ReLU()(layers.BatchNormalization(epsilon=1e-5, name="stem_1")(x))
    x = layers.DepthwiseConv2D(2, depth_multiplier=2, name="depthwise")(x)
    x = layers.Flatten()(layers.Conv2DTranspose(2, 2, 2, name="up")(x))
    read = layers.GRU(4, return_sequences=True, name="gru")(
        layers.Embedding(5, 3, name="words")(tokens)
    )
    both = layers.Dense(4, name="fc")(x) + layers.LSTM(4, name="lstm")(read)
    return keras.Model([image, tokens], layers.LayerNormalization(epsilon=1e-5, name="norm")(both))


@pytest.mark.parametrize("name", ["mixed.pth", "old_checkpoint.pth.tar", "mixed.safetensors"])
def test_each_kind_of_layer_computes_what_its_module_did(name, tmp_path):
    path = FILES / name
    if name.endswith(".safetensors"):
        save_file(torch_files.read(FILES / "mixed.pth"), path := tmp_path / name)
    network, weights = mixed(), pretrained.read_weights(str(path))
    found = torch_layers.by_name([network], weights)
    network.set_weights([found[weight.path] for weight in network.weights])
    wanted = np.load(FILES / "mixed.npz")
    outputs = network([wanted["image"], wanted["tokens"]])
    np.testing.assert_allclose(outputs, wanted["outputs"], atol=1e-5)
    assert not weights.left_over(["*.num_batches_tracked"])


def test_the_original_grounding_network_acts_as_it_did():
    sizes = ["--image_size=18,32", "--filters=4,4,3", "--kernels=4,2,2", "--strides=2,2,1"]
    sizes += ["--gru_units=4", "--width=5", "--lstm_units=4", f"--init_from={FILES}/grounding"]
    trainer = loading.build(commands.for_train(["--flagfile=grounding_original", *sizes]))
    loaded = transfer.load_weights(trainer, FILES / "grounding")
    assert len(loaded) == len(trainer.network.weights)
    words = trainer.identity()["the vocabulary"].split()
    sentence = [1 + words.index(word) for word in ("go", "to", "the", "red", "pillar")]
    wanted = np.load(FILES / "grounding.npz")
    inputs = {"image": wanted["image"], "instruction": np.int32([[*sentence, 0]])}
    outputs = trainer.network(inputs | {"time": np.int32([0]), "memory": np.zeros((1, 8), "f")})
    ours = [*outputs["logits"][0], outputs["value"][0]]
    np.testing.assert_allclose(ours, wanted["outputs"][0], atol=1e-5)


def chain(shape, *layers):
    return keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(12, name="fc")])


@pytest.mark.parametrize(
    ("make", "reordered"),
    [
        (lambda L: chain((2, 2, 3), L.Flatten(), L.Dropout(0.1)), True),
        (lambda L: chain((4, 1), L.Conv1D(3, 1), L.ReLU(), L.Flatten()), True),
        (lambda L: chain((4, 3), L.Flatten()), False),
        (lambda L: chain((4,), L.Embedding(2, 3), L.Flatten()), False),
        (lambda L: chain((2, 2, 3), L.Flatten(), L.Dense(12)), False),
    ],
)
def test_only_the_layer_that_reads_flattened_maps_is_reordered(make, reordered):
    network = make(keras.layers)
    theirs = {"fc.weight": np.arange(144.0).reshape(12, 12), "fc.bias": np.zeros(12)}
    found = torch_layers.by_name([network], pretrained.Weights(theirs, "a"))
    assert found[network.get_layer("fc").kernel.path][1, 0] == (4 if reordered else 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda L: chain((2, 3), L.GRU(4, name="gru", reset_after=False)), "reset_after=True"),
        (lambda L: chain((2, 4), L.LSTM(4, name="lstm", use_bias=False)), "no place for bias_"),
        (lambda L: chain((2, 2, 3), L.Flatten(), L.BatchNormalization()), "another order"),
    ],
)
def test_a_layer_that_would_compute_something_else_is_refused(make, message):
    weights = pretrained.read_weights(str(FILES / "mixed.pth"))
    with pytest.raises(InputError, match=message):
        torch_layers.by_name([make(keras.layers)], weights)


def test_a_file_that_holds_code_or_no_tensors_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Linear, which is not on the allow-list"):
        torch_files.read(FILES / "whole_model.pt")
    (tmp_path / "plain.pth").write_bytes(pickle.dumps({"a": 1}))
    with pytest.raises(InputError, match="another kind of pickle"):
        torch_files.read(tmp_path / "plain.pth")


def test_a_tensor_may_not_reach_outside_its_storage(tmp_path):
    whole = zipfile.ZipFile(FILES / "mixed.pth")
    with whole, zipfile.ZipFile(tmp_path / "short.pth", "w") as short:
        for name in whole.namelist():
            short.writestr(name, whole.read(name)[: 4 if "/data/" in name else None])
    with pytest.raises(InputError, match=r"cannot be read as a file of torch\.save"):
        torch_files.read(tmp_path / "short.pth")


@given(st.sampled_from(["mixed.pth", "old_checkpoint.pth.tar"]), st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, data):
    content = bytearray((FILES / name).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.pth"
    path.write_bytes(content[: data.draw(st.sampled_from([None, len(content) // 2]))])
    try:
        assert all(isinstance(each, np.ndarray) for each in torch_files.read(path).values())
    except InputError as error:
        assert str(path) in str(error)


def test_weights_that_fit_no_layer_are_refused_before_training(tmp_path):
    flags = ["--flagfile=cartpole_ppo", f"--init_from={FILES}/mixed.pth"]
    with pytest.raises(InputError, match=r"no layer has the name(.|\n)*stem\.0\.weight"):
        runs.train(tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


def test_a_resnet_is_told_by_the_names_of_its_weights():
    def names(*blocks):
        places = [f"layer{s}.{b}" for s, count in enumerate(blocks, 1) for b in range(count)]
        return {f"{at}.conv{number}.weight": None for at in places for number in (1, 2, 3)}

    assert resnet.name_of(pretrained.Weights(names(3, 4, 23, 3), "a")) == "resnet101"
    with pytest.raises(InputError, match="a is a resnet101, and not a resnet50"):
        resnet.load(None, pretrained.Weights(names(3, 4, 23, 3), "a"), "resnet50")
    with pytest.raises(InputError, match="has none of timm's"):
        resnet.name_of(pretrained.Weights(names(1, 1, 1, 1), "a"))


@pytest.fixture
def resnet_file():
    try:
        return pretrained.fetch(RESNET, "model.safetensors")
    except InputError:
        pytest.skip("ResNet-18 cannot be downloaded.")


@pytest.mark.slow
def test_timms_resnet_gives_torchvisions_features(resnet_file):
    ramp = np.linspace(0, 1, 64 * 48 * 3, dtype="f").reshape(1, 64, 48, 3) ** 2 * 7 % 1
    features = resnet.frozen(str(resnet_file), "resnet18")(ramp).numpy().mean(axis=(0, 1, 2))
    np.testing.assert_allclose(np.sort(features)[-3:], [4.4631, 4.5459, 5.074], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["", "--init_from"])
def test_photos_start_from_a_resnet_and_resume_without_it(flag, resnet_file, tmp_path):
    for index, (levels, label) in enumerate(zip(*datasets.stripes(30), strict=True)):
        datasets.save(tmp_path / "photos" / str(label) / f"{index}.png", levels.repeat(6, 0))
    copy = tmp_path / "resnet.safetensors"
    copy.write_bytes(resnet_file.read_bytes())
    flags = ["--trainer=classifier", f"--data={tmp_path}/photos", "--batch_size=8"]
    flags += ["--validate_every=1e9", *([f"{flag}={copy}"] if flag else [])]
    runs.train(tmp_path / "run", *flags, "--steps=8", "--learning_rate=1e-6")
    kernel = runs.tensors(tmp_path / "run")["variables/network/backbone/conv1/kernel"]
    theirs = pretrained.read_weights(str(copy))["conv1.weight"]
    np.testing.assert_allclose(kernel, theirs.transpose(2, 3, 1, 0), atol=1e-5)
    copy.unlink()
    assert runs.train(tmp_path / "run", *flags, "--steps=16", "--learning_rate=1e-6").step == 16
