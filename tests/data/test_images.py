import struct

import numpy as np
import pytest
from PIL import Image

from tests.support import datasets
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.data.vision import arrays, images
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.errors import InputError

GREY = datasets.stripes(1)[0][0]


def opened(data, **flags):
    return LabelledImages(ClassifierSettings(data=data, **flags), {})


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("grey.PNG", GREY),
        ("rgb.bmp", np.dstack([GREY] * 3)),
        ("rgba.png", np.dstack([GREY] * 3 + [np.full_like(GREY, 255)])),
        ("deep.png", GREY * np.uint16(257)),
        ("deep.tif", GREY * np.uint16(257)),
        ("ink.png", np.dstack([0 * GREY] * 3 + [255 - GREY])),
    ],
)
def test_every_mode_of_an_image_reads_alike(name, levels, tmp_path):
    pixels = images.read(datasets.save(tmp_path / name, levels))
    assert pixels.dtype == np.float32
    np.testing.assert_allclose(pixels, GREY[..., None] / 255, atol=1e-6)


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = datasets.save(tmp_path / "turned.png", np.rot90(GREY), exif=exif)
    np.testing.assert_allclose(images.read(path)[..., 0], GREY / 255, atol=1e-6)


def test_an_image_past_the_limit_is_refused(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="limit of 80,000,000 pixels"):
        images.read(tmp_path / "huge.png")


def test_class_folders_may_be_untidy(tmp_path):
    clean = opened(datasets.class_folders(tmp_path, 30))
    for name in (
        ".DS_Store",
        "down/._1.png",
        "down/Thumbs.db",
        "__MACOSX/down/1.png",
        ".git/a.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("litter")
    (tmp_path / "down" / "loop").symlink_to(tmp_path)
    assert opened(tmp_path).schema == clean.schema
    assert clean.shape == (12, 12, 1) and clean.classes.names == ["across", "down", "plain"]

    datasets.save(tmp_path / "down" / "PHOTO.JPG", np.full((40, 30, 3), (200, 0, 0), "uint8"))
    mixed = opened(tmp_path)
    assert next(mixed.batches(mixed.splits.labelled))["inputs"].shape == (31, 12, 12, 3)


def test_given_parts_are_kept_but_a_class_may_be_named_train(tmp_path):
    for part, count in {"Train": 30, "valid": 6, "test": 9}.items():
        datasets.class_folders(tmp_path / "split" / part, count, seed=count)
    parts = opened(tmp_path / "split").splits
    assert (len(parts.train), len(parts.validation), len(parts.test)) == (30, 6, 9)
    (datasets.class_folders(tmp_path / "vehicles", 30) / "down").rename(tmp_path / "vehicles/train")
    assert opened(tmp_path / "vehicles").classes.names == ["across", "plain", "train"]


@pytest.mark.parametrize("content", [b"", b"<html>", None])
def test_an_undecodable_image_is_named_before_training(content, tmp_path):
    path = datasets.class_folders(tmp_path, 30) / "plain" / "14.png"
    path.write_bytes(path.read_bytes()[:80] if content is None else content)
    with pytest.raises(InputError, match=r"plain/14\.png: cannot be decoded"):
        opened(tmp_path)


def test_idx_and_npz_give_the_same_examples(tmp_path):
    (x, y), (test_x, test_y) = datasets.stripes(30), datasets.stripes(6, seed=1)
    for name, array in {
        "train-images-idx3-ubyte.gz": x,
        "train-labels-idx1-ubyte.gz": y,
        "t10k-images.idx3-ubyte": test_x,
        "t10k-labels.idx1-ubyte": test_y,
    }.items():
        datasets.write_idx(tmp_path / name, array)
    np.savez(tmp_path / "keras.npz", x_train=x, y_train=y, x_test=test_x, y_test=test_y)
    np.savez(
        tmp_path / "floats.NPZ.npz",
        train_images=x[:, None] / 255,
        train_labels=y[:, None] * 1.0,
        test_images=test_x[:, None] / 255,
        test_labels=test_y[:, None] * 1.0,
    )
    for path in (tmp_path, *tmp_path.glob("*.npz")):
        dataset = opened(path)
        batch = next(dataset.batches(dataset.test_records()))
        np.testing.assert_allclose(batch["inputs"][..., 0], test_x / 255, atol=1e-6)
        assert batch["label"].numpy().tolist() == test_y.tolist()


@pytest.mark.parametrize(("label", "flags"), [(-1, {}), (0.5, {}), (7, {"classes": "3"})])
def test_a_label_out_of_range_is_named_with_its_row(label, flags, tmp_path):
    x, y = datasets.stripes(30)
    np.savez(tmp_path / "set.npz", x=x, y=np.where(np.arange(30) == 17, label, y))
    with pytest.raises(InputError, match=r"set\.npz, row 17: the label .* is out of range"):
        opened(tmp_path / "set.npz", **flags)


def test_damaged_arrays_and_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(InputError, match="plain arrays"):
        arrays.read(tmp_path / "objects.npz")
    for shape, cause in {(5, 2, 2): "does not fit", (2**20, 2**20, 9): "limit"}.items():
        (tmp_path / "images").write_bytes(struct.pack(">4I", 2051, *shape) + bytes(8))
        with pytest.raises(InputError, match=cause):
            arrays.read_idx(tmp_path / "images")


def test_the_public_digits_open(public_data):
    parts = opened(public_data / "mnist").splits
    assert (len(parts.train), len(parts.validation), len(parts.test)) == (4050, 450, 500)


def test_a_stray_picture_does_not_turn_parts_into_classes(tmp_path):
    for part in ("train", "val"):
        datasets.class_folders(tmp_path / part, 9)
    datasets.save(tmp_path / "train" / "preview.png", GREY)
    assert opened(tmp_path).classes.names == ["across", "down", "plain"]


def test_what_is_ambiguous_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", x=[GREY], y=[0], coarse_labels=[1])
    with pytest.raises(InputError, match="either y or coarse_labels"):
        opened(tmp_path / "a.npz")
    with pytest.raises(InputError, match="floats from 0 to 1"):
        images.read(datasets.save(tmp_path / "a.tif", GREY.astype("float32")))
