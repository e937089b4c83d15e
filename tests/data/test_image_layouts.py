"""The ways in which people save labelled images, each of which gives the clean result."""

import logging
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.support import datasets
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.gan import GANSettings
from tfagents_lab.data.vision import images
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.data.vision.real_pictures import RealPictures
from tfagents_lab.errors import InputError

X, Y = datasets.stripes(30)
NAMES = ["across", "down", "plain"]
DEEP = np.random.default_rng(0).integers(0, 2**16, (5, 7, 3), np.uint16)
OPAQUE = np.full((5, 7, 1), 65535, np.uint16)


def opened(data, assets=None, **flags):
    return LabelledImages(ClassifierSettings(data=data, **flags), assets or {})


def sizes(dataset):
    return [len(getattr(dataset.splits, part)) for part in ("train", "validation", "test")]


def keys(dataset):
    return [record.key for record in dataset.splits.labelled]


def examples(dataset):
    """Returns every image's bytes with its class, in an order that no split changes."""
    found = (dataset.example(record, None) for record in dataset.splits.labelled)
    return sorted((np.uint8(np.round(255 * e["inputs"])).tobytes(), int(e["label"])) for e in found)


CLEAN = sorted((levels.tobytes(), int(label)) for levels, label in zip(X, Y, strict=True))


def table(folder, header, row, name="labels.csv"):
    for index, levels in enumerate(X):
        datasets.save(folder / "images" / f"{index}.png", levels)
    (folder / name).write_text("\n".join([header, *(row(n, NAMES[Y[n]]) for n in range(30))]))
    return folder


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", lambda path: path.write_bytes(imagecodecs.png_encode(DEEP))),
        ("a.png", lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack([DEEP, OPAQUE])))),
        ("a.ppm", lambda path: path.write_bytes(b"P6 7 5 65535\n" + DEEP.astype(">u2").tobytes())),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP, compression="lzw", byteorder=">")),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP / 65535, photometric="rgb")),
        (
            "a.tif",
            lambda path: tifffile.imwrite(
                path, DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
            ),
        ),
    ],
)
def test_colour_keeps_all_its_bits(name, write, tmp_path):
    write(tmp_path / name)
    np.testing.assert_allclose(images.read(tmp_path / name), DEEP / 65535, atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_image_is_turned_as_pillow_turns_a_plain_one(orientation, tmp_path):
    plain, exif = (DEEP >> 8).astype(np.uint8), Image.Exif()
    exif[274] = orientation
    datasets.save(tmp_path / "a.png", plain, exif=exif)
    tag = (274, "H", 1, orientation)
    tifffile.imwrite(tmp_path / "a.tif", plain * np.uint16(257), extratags=[tag])
    turned = images.read(tmp_path / "a.tif")
    np.testing.assert_allclose(turned, images.read(tmp_path / "a.png"), atol=1e-6)


def test_a_stored_run_keeps_the_eight_bits_that_it_trained_on(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    np.testing.assert_array_equal(images.read_levels(tmp_path / "a.png", stored=True), DEEP >> 8)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: np.uint16(np.round(x / 255 * 4095)),
        lambda x: x * np.uint16(257),
        lambda x: np.float32(x),
        lambda x: x / 255,
    ],
    ids=["12 bits", "16 bits", "floats to 255", "floats to 1"],
)
def test_files_and_arrays_of_any_depth_fill_the_range(convert, tmp_path):
    for index, label in enumerate(Y):
        (tmp_path / "set" / NAMES[label]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / "set" / NAMES[label] / f"{index}.tif", convert(X[index]))
    np.savez(tmp_path / "set.npz", x=convert(X), y=Y)
    assert examples(opened(tmp_path / "set")) == examples(opened(tmp_path / "set.npz")) == CLEAN


def test_signed_numbers_share_one_range_and_others_are_refused_later(tmp_path):
    signed = (X.astype(np.int16) - 100) * 8
    np.savez(tmp_path / "set.npz", x=signed, y=Y)
    dataset = opened(tmp_path / "set.npz")
    wanted = (X - X.min()) / np.ptp(X)
    for record in dataset.splits.labelled:
        np.testing.assert_allclose(dataset.pixels_of(record)[..., 0], wanted[record.key], atol=1e-6)
    with pytest.raises(InputError, match="but this run takes"):
        dataset.records_to_predict([datasets.save(tmp_path / "a.png", X[0] * np.uint16(257))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,label", "images/{},{}"),
        ("Filename;Class", "{}.png;{}"),
        ("id,label", "{},{}"),
        ("id,image_path,label", "7,C:\\Users\\me\\images\\{}.png,{}"),
    ],
)
def test_a_table_lists_the_images(header, row, tmp_path, caplog):
    table(tmp_path, header, row.replace("images/{}", "images/{}.png").format)
    assert examples(opened(tmp_path)) == examples(opened(tmp_path / "labels.csv")) == CLEAN
    assert not caplog.text


def test_a_tables_split_and_groups_are_obeyed(tmp_path):
    def row(n, label):
        return f"{n}.png,{label},{'train' if n < 24 else 'test'},patient {n // 3}"

    data = table(tmp_path, "file,label,split,patient", row)
    gan = RealPictures(GANSettings(data=data, group_column="patient"), {})
    for parts in (opened(data, group_column="patient").splits, gan.splits):
        assert [record.content.stem for record in parts.test] == [str(n) for n in range(24, 30)]
        assert len(parts.validation) == 3 and len({each.group for each in parts.validation}) == 1


def test_a_flag_that_the_data_leaves_idle_is_refused(tmp_path):
    for part in ("train", "test"):
        datasets.class_folders(tmp_path / part, 9)
    for flag, value in {"group_column": "patient", "test_share": 0.3}.items():
        with pytest.raises(InputError, match=f"--{flag} does not apply"):
            opened(tmp_path, **{flag: value})


@pytest.mark.parametrize("place", ["flowers", "archive/data/train", "seg_train/seg_train"])
def test_folders_that_unzipping_leaves_are_looked_through(place, tmp_path):
    datasets.class_folders(tmp_path / place, 30)
    assert examples(opened(tmp_path)) == CLEAN


def test_a_list_of_classes_is_no_table_of_images(tmp_path):
    (datasets.class_folders(tmp_path, 30) / "classes.csv").write_text("id,label\n0,across\n1,down")
    assert examples(opened(tmp_path)) == CLEAN


def test_a_table_may_label_the_test_folder_alone(tmp_path):
    datasets.class_folders(tmp_path / "train", 30)
    datasets.save(tmp_path / "test" / "0.png", X[1])
    (tmp_path / "test.csv").write_text("file,label\n0.png,down\n")
    (record,) = opened(tmp_path).splits.test
    assert (record.content, record.label) == (tmp_path / "test" / "0.png", "down")


def test_an_unusual_label_column_is_asked_for(tmp_path):
    table(tmp_path, "id,breed", "{},{}".format)
    with pytest.raises(InputError, match="--label_column"):
        opened(tmp_path)
    assert examples(opened(tmp_path, label_column="breed")) == CLEAN


def test_arrays_may_be_apart_unnamed_or_one_hot(tmp_path):
    for folder in ("npy", "npz"):
        (tmp_path / folder).mkdir()
    for part, rows in {"train": slice(21), "eval": slice(21, 30)}.items():
        np.save(tmp_path / "npy" / f"X_{part}.npy", X[rows])
        np.save(tmp_path / "npy" / f"y_{part}.npy", np.eye(3)[Y[rows]])
        np.savez(tmp_path / "npz" / f"{part}.npz", X[rows], Y[rows])
    for dataset in map(opened, tmp_path.iterdir()):
        assert examples(dataset) == CLEAN and sizes(dataset) == [18, 3, 9]


@pytest.mark.parametrize(
    ("folders", "wanted"),
    [
        (["eval"], [27, 3, 6]),
        (["hold-out"], [27, 3, 6]),
        (["eval", "test"], [30, 6, 9]),
        (["evaluation", "holdout"], [30, 6, 9]),
        (["val2017", "testset"], [30, 6, 9]),
    ],
)
def test_held_out_folders_go_by_many_names(folders, wanted, tmp_path):
    for name, count in zip(["train", *folders], (30, 6, 9), strict=False):
        datasets.class_folders(tmp_path / name, count, seed=count)
    assert sizes(opened(tmp_path)) == wanted


def test_a_class_named_train_may_hold_folders(tmp_path):
    data = datasets.class_folders(tmp_path, 30)
    (data / "train").mkdir()
    (data / "plain").rename(data / "train" / "steam")
    assert opened(data).classes.names == ["across", "down", "train"]
    shutil.rmtree(data / "down")
    with pytest.raises(InputError, match="--classes=across,train"):
        opened(data)
    assert sum(sizes(opened(data, classes="across,train"))) == 20


@pytest.mark.parametrize("place", ["test", "test/unknown"])
def test_every_file_is_used_or_named(place, tmp_path, caplog):
    datasets.class_folders(tmp_path / "train", 30)
    datasets.class_folders(tmp_path / "old", 6)
    datasets.save(tmp_path / place / "1.png", X[0])
    np.save(tmp_path / "train" / "down" / "features.npy", np.ones(3))
    np.save(tmp_path / "mean.npy", np.ones(3))
    dataset = opened(tmp_path)
    assert sizes(dataset) == [24, 3, 3]
    assert "test: has no labels, so it is left for `predict`" in caplog.text
    assert "not used: mean.npy, old/, train/down/features.npy." in caplog.text
    assert len(dataset.records_to_predict(sorted((tmp_path / "train/down").iterdir()))) == 10


def test_an_unlabelled_test_array_is_left_for_predict(tmp_path, caplog):
    np.savez(tmp_path / "set.npz", x_train=X, y_train=Y, x_test=X[:2])
    assert sizes(opened(tmp_path / "set.npz")) == [24, 3, 3]
    assert "[x_test]: has no labels" in caplog.text


def test_bad_files_are_reported_together_and_stay_out_on_a_resume(tmp_path):
    data = datasets.class_folders(tmp_path / "data", 60)
    clean = opened(data)
    bad = [data / "down" / "a.png", data / "plain" / "b.jpg"]
    for path in bad:
        path.write_text("<html>")
    with pytest.raises(InputError, match=r"(?s)2 bad .*--skip_bad.*a\.png.*b\.jpg"):
        opened(data)
    first = opened(data, skip_bad=True)
    assert keys(first) == keys(clean)

    datasets.save(bad[0], X[0])
    bad[1].unlink()
    resumed = opened(data.rename(tmp_path / "moved"), first.assets, skip_bad=True)
    resumed.check_if_changed()
    assert keys(resumed) == keys(clean)


def test_copies_of_an_image_stay_in_one_part(tmp_path):
    datasets.class_folders(tmp_path, 30)
    for path in list(tmp_path.glob("*/*.png")):
        shutil.copy(path, path.with_name(f"copy of {path.name}"))
    parts = opened(tmp_path).splits
    trained = {record.path.read_bytes() for record in parts.train}
    assert parts.test and not trained & {record.path.read_bytes() for record in parts.test}


def test_a_run_says_what_it_read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tfagents_lab")
    opened(datasets.class_folders(tmp_path, 30)).announce(steps=60)
    for text in (str(tmp_path), "12 x 12, in grey", "down (10)", "24 training", "2.5 epochs"):
        assert text in caplog.text


def test_a_held_out_folder_takes_the_spelling_of_its_training_folder(tmp_path):
    datasets.class_folders(tmp_path / "train", 30)
    (datasets.class_folders(tmp_path / "test", 9, seed=1) / "down").rename(tmp_path / "test/DOWN")
    assert {record.label for record in opened(tmp_path).splits.test} == {"across", "down", "plain"}
