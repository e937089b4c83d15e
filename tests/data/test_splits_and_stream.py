import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import datasets
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.data import splits, stream
from tfagents_lab.data.cache import Cache
from tfagents_lab.data.records import Record
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.errors import InputError


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.floats(0, 1), st.integers(0, 99))
def test_a_draw_parts_the_records_and_leaves_every_class(sizes, share, seed):
    labels = [str(label) for label, size in enumerate(sizes) for _ in range(size)]
    records = [Record(Path(), row, label) for row, label in enumerate(labels)]
    count = int(share * (len(records) - len(sizes)))
    drawn, rest = splits.draw(records, count, np.random.default_rng(seed))
    assert len(drawn) == count and sorted(drawn + rest) == records
    assert {record.label for record in rest} == set(labels)


def test_a_draw_from_sorted_classes_is_in_proportion():
    records = [Record(Path(), row, "ab"[row >= 100]) for row in range(400)]
    drawn, _ = splits.draw(records, 40, np.random.default_rng(0))
    assert Counter(record.label for record in drawn) == {"a": 10, "b": 30}


def test_a_draw_does_not_undo_a_shuffle_by_the_same_seed():
    records = [Record(Path(), row) for row in np.random.default_rng(0).permutation(1000)]
    drawn, _ = splits.draw(records, 100, np.random.default_rng(0))
    assert {record.key // 100 for record in drawn} == {*range(10)}


@given(st.integers(2, 60), st.integers(0, 5), st.integers(0, 99))
def test_each_epoch_has_every_example_once(size, epoch, seed):
    order = stream.Order(size, [seed])
    assert sorted(order[epoch * size + offset] for offset in range(size)) == [*range(size)]


def test_batches_of_like_length_still_have_every_example():
    lengths = np.random.default_rng(0).integers(3, 60, 512)
    order = stream.LengthOrder(lengths, 8, [0])
    first, second = np.array([order[position] for position in range(1024)]).reshape(2, -1, 8)
    assert sorted(first.ravel()) == sorted(second.ravel()) == [*range(512)]
    assert (first != second).any()
    assert lengths[first].max(axis=1).mean() < 1.15 * lengths.mean()


def test_a_batch_depends_on_its_seed_and_position_alone(tmp_path):
    def batches(start, **flags):
        settings = ClassifierSettings(data=tmp_path, batch_size=5, shift=0.2, jitter=0.3, **flags)
        return list(
            LabelledImages(settings, {}).training_batches(range(start, 40, 5), unlabelled=3)
        )

    datasets.class_folders(tmp_path, 18)
    whole, resumed, reseeded = batches(0), batches(25), batches(25, seed=1)
    np.testing.assert_equal(
        *([{k: v.numpy() for k, v in b.items()} for b in each] for each in (whole[5:], resumed))
    )
    assert not np.array_equal(resumed[0]["inputs"], reseeded[0]["inputs"])
    assert not np.array_equal(resumed[0]["plain"], resumed[0]["perturbed"])


def test_a_file_that_goes_bad_later_is_still_named(tmp_path):
    dataset = LabelledImages(
        ClassifierSettings(data=datasets.class_folders(tmp_path, 18), batch_size=2), {}
    )
    dataset.splits.train[-1].path.write_text("")
    with pytest.raises(InputError, match="cannot be decoded"):
        list(dataset.batches(dataset.splits.train))


def test_held_out_examples_cannot_change_under_a_run(tmp_path):
    settings = ClassifierSettings(data=datasets.class_folders(tmp_path / "data", 30))
    first = LabelledImages(settings, {})
    moved = ClassifierSettings(data=(tmp_path / "data").rename(tmp_path / "moved"), seed=5)
    kept = LabelledImages(moved, first.assets).test_records()
    assert [record.key for record in kept] == [record.key for record in first.splits.test]
    datasets.class_folders(tmp_path / "moved", 45)
    with pytest.raises(InputError, match="may have trained on them"):
        LabelledImages(moved, first.assets).test_records()


def test_labelled_examples_hides_the_other_labels(tmp_path):
    settings = ClassifierSettings(data=datasets.class_folders(tmp_path, 30), labelled_examples=6)
    parts = LabelledImages(settings, {}).splits
    assert set(Counter(record.label for record in parts.train).values()) == {2}
    assert [record.label for record in parts.spare] == [None] * 18


def test_the_cache_stops_at_its_limit():
    cache, loads = Cache(megabytes=1), []
    for key in [0, 1, 2] * 2:
        cache.get(key, lambda key=key: loads.append(key) or (np.zeros(400_000, "uint8"),))
    assert loads == [0, 1, 2, 2]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), min_size=1), st.data())
def test_holding_out_keeps_groups_whole_and_every_class_in_training(rows, data):
    records = [Record(Path(), n, label, group=str(group)) for n, (label, group) in enumerate(rows)]
    count = data.draw(st.integers(1, len(records)))
    held, rest = splits.hold_out(records, count, np.random.default_rng(0))
    assert sorted(held + rest) == records
    assert not {each.group for each in held} & {each.group for each in rest}
    assert {each.label for each in rest} == {label for label, _ in rows}


def test_holding_out_takes_its_share_and_spares_a_group_that_is_too_large():
    records = [Record(Path(), n, group=str(min(n // 5, 20))) for n in range(300)]
    for seed in range(30):
        assert len(splits.hold_out(records, 30, np.random.default_rng(seed))[0]) == 30


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_held_out_or_named(seed, tmp_path, caplog):
    labels = np.repeat(["common", "three", "two"], [200, 3, 2])
    np.savez(tmp_path / "set.npz", x=datasets.stripes(205)[0], y=labels)
    dataset = LabelledImages(ClassifierSettings(data=tmp_path / "set.npz", split_seed=seed), {})
    parts = dataset.splits
    assert {each.label for each in parts.train} == {each.label for each in parts.test} == {*labels}
    assert {each.label for each in parts.validation} == {"common", "three"}
    dataset.announce()
    assert "The validation data lacks these classes, as they have too few" in caplog.text


def test_a_run_of_the_first_release_keeps_its_splits(tmp_path):
    labels = np.repeat(["common", "rare"], [97, 3])
    np.savez(tmp_path / "set.npz", x=datasets.stripes(100)[0], y=labels)
    schema = {"classes": ["common", "rare"], "image_size": [12, 12], "channels": 1, "checked": ""}
    schema["held_out"] = {"test": "0d8b90c00bf0eef3", "validation": "3c3885402103d746"}
    assets = {"schema.json": json.dumps(schema).encode()}
    parts = LabelledImages(ClassifierSettings(data=tmp_path / "set.npz"), assets).splits
    assert {each.label for each in parts.test} == {"common"}


def test_batches_come_in_order_and_without_the_tuner_that_delays_a_runs_end(monkeypatch):
    tuned, begin = [], tf.data.Dataset.__iter__

    def watched(pipeline):
        tuned.append(pipeline.options().autotune.enabled)
        return begin(pipeline)

    monkeypatch.setattr(tf.data.Dataset, "__iter__", watched)
    batches = stream.prefetched(lambda at: {"at": np.array([at])}, range(3, 20, 4))
    assert [int(batch["at"][0]) for batch in batches] == [3, 7, 11, 15, 19]
    assert tuned == [False]
