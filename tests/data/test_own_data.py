"""The readers of a user's arrays, indexable sources and pipelines."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import own_training as own
from tfagents_lab.data.own import npz, reader
from tfagents_lab.data.own.examples import ArrayExamples
from tfagents_lab.data.own.indexed_batches import IndexedBatches
from tfagents_lab.data.own.pipeline import Pipeline
from tfagents_lab.errors import InputError

_ENDLESS = 2**62


def inputs(source, start, count, processes=1):
    size = source.batch_size
    batches = source.training(range(start * size, _ENDLESS, processes * size), seed=0)
    return [np.asarray(each["inputs"]).tolist() for each in itertools.islice(batches, count)]


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60), st.floats(0, 1), st.integers(0, 9))
def test_a_split_loses_no_row_and_keeps_the_classes_in_proportion(labels, share, seed):
    labels = np.array(labels)
    count = min(max(1, round(share * len(labels))), len(labels) - 1)
    whole = ArrayExamples("data", (np.arange(len(labels)), labels), batch_size=7)
    parts = whole.split(count, np.random.default_rng(seed))
    chosen, rest = (np.concatenate([b["inputs"] for b in part.in_order()]) for part in parts)
    assert len(chosen) == count
    assert sorted([*chosen, *rest]) == list(range(len(labels)))
    due = np.bincount(labels, minlength=4) * count / len(labels)
    assert np.abs(np.bincount(labels[chosen], minlength=4) - due).max() <= 1


class Counting(keras.utils.PyDataset):
    """Each batch says its number, and how many epochs have begun and ended."""

    def __init__(self):
        super().__init__()
        self.begun = self.ended = 0

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return np.array([[self.begun, self.ended, index]])

    def on_epoch_begin(self):
        self.begun += 1

    def on_epoch_end(self):
        self.ended += 1


def test_each_epoch_has_every_batch_once_between_its_hooks():
    whole = inputs(IndexedBatches("data", Counting()), 0, 12)
    assert sorted(whole) == [[[epoch + 1, epoch, n]] for epoch in range(3) for n in range(4)]
    assert whole != sorted(whole)
    assert inputs(IndexedBatches("data", Counting()), 1, 6, processes=2) == whole[1::2]


@pytest.mark.parametrize("stop", [3, 4, 6])
def test_a_source_that_is_given_again_goes_on_where_it_was(stop):
    whole, source = (
        inputs(IndexedBatches("data", own.ShuffledBatches()), 0, 9),
        own.ShuffledBatches(),
    )
    first = inputs(IndexedBatches("data", source), 0, stop)
    assert first + inputs(IndexedBatches("data", source), stop, 9 - stop) == whole


def test_a_pipeline_repeats_a_batch_that_was_taken_but_not_learnt():
    def pipeline():
        return Pipeline("data", tf.data.Dataset.range(12).shuffle(12, seed=3).batch(2))

    whole, stopped, resumed = inputs(pipeline(), 0, 10), pipeline(), pipeline()
    assert inputs(pipeline(), 1, 5, processes=2) == whole[1::2]
    inputs(stopped, 0, 4)
    resumed.restore(stopped.state())
    assert inputs(resumed, 3, 7) == whole[3:]


def test_plain_lists_doubles_and_foreign_byte_orders_are_arrays():
    batch = reader.as_batch(([[1.0, 2.0], [3.0, 4.0]], np.array([5, 6], ">i4")), "data")
    tensors = reader.as_tensors(batch)
    assert (tensors["inputs"].dtype, tensors["inputs"].shape) == (tf.float32, (2, 2))
    assert tensors["targets"].numpy().tolist() == [5, 6]


def test_an_npz_file_is_read_by_its_names(tmp_path):
    names = "x_train_age", "x_train_size", "train_y", "w_train", "x_age_val", "X_size_val", "y_val"
    np.savez(tmp_path / "a.npz", **{name: [index] for index, name in enumerate(names)})
    parts = tf.nest.map_structure(lambda x: x if x is None else x[0], npz.read(tmp_path / "a.npz"))
    assert parts == {
        "train": ({"age": 0, "size": 1}, 2, 3),
        "validation": ({"age": 4, "size": 5}, 6, None),
    }


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [1], "x_train": [1]}, "either x or x_train could be the inputs"),
        ({"arr_0": [1]}, "holds arr_0. Expected x and y"),
        ({"x": np.array([{}])}, "cannot be read as plain arrays"),  # A pickle could run code.
    ],
)
def test_an_npz_file_that_is_unclear_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        npz.read(tmp_path / "a.npz")
