import os
import pickle

import numpy as np
import pytest

from tfagents_lab.data.vision import arrays
from tfagents_lab.errors import InputError

NAMES = ["airplane", "bird", "cat"]
IMAGES = np.random.default_rng(0).integers(256, size=(6, 2, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(12).reshape(6, 2) % 3
BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]


def planes(images):
    """A row has the red plane, then the green, then the blue."""
    return np.hstack([images[..., colour].reshape(len(images), -1) for colour in range(3)])


def pickled(folder, key=str):
    folder.mkdir()
    (folder / "batches.meta").write_bytes(pickle.dumps({key("label_names"): [*map(key, NAMES)]}, 2))
    for name, images, labels in zip(BATCHES, IMAGES, LABELS, strict=True):
        batch = {key("data"): planes(images), key("labels"): labels.tolist()}
        (folder / name).write_bytes(pickle.dumps(batch, 2))


def binary(folder):
    folder.mkdir()
    (folder / "batches.meta.txt").write_text("\n".join(NAMES) + "\n\n")
    for name, images, labels in zip(BATCHES, IMAGES, LABELS, strict=True):
        np.column_stack([labels, planes(images)]).astype("u1").tofile(folder / f"{name}.bin")


def hundred(folder):
    folder.mkdir()
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": NAMES}))
    for name, rows in (("train", slice(5)), ("test", slice(5, 6))):
        batch = {
            "data": planes(np.vstack(IMAGES[rows])),
            "fine_labels": LABELS[rows].ravel().tolist(),
        }
        (folder / name).write_bytes(pickle.dumps(batch))


@pytest.mark.parametrize("write", [pickled, lambda at: pickled(at, str.encode), binary, hundred])
def test_every_version_gives_the_same_images_and_names(write, tmp_path):
    write(tmp_path / "cifar-batches")
    for path in (tmp_path, tmp_path / "cifar-batches"):
        assert arrays.are_in(path)
        parts = arrays.read(path)
        records = [*parts["train"], *parts["test"]]
        assert len(parts["test"]) == 2
        np.testing.assert_array_equal([each.content for each in records], np.vstack(IMAGES))
        assert [each.label for each in records] == [NAMES[label] for label in LABELS.ravel()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "data_batch_3: cannot be read"),
        (pickle.dumps(os.getcwd), "data_batch_3: .*not on the allow-list"),
        (pickle.dumps({"data": planes(IMAGES[0]), "labels": [0, 3]}), "data_batch_3, row 1"),
        (pickle.dumps({"data": planes(IMAGES[0]), "labels": [0]}), "for each of its labels"),
    ],
    ids=range(4),
)
def test_a_bad_batch_is_refused_by_name(content, message, tmp_path):
    pickled(tmp_path / "data")
    path = tmp_path / "data" / "data_batch_3"
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(InputError, match=message):
        arrays.read(tmp_path / "data")
