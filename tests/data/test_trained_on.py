"""No example that the weights have learnt from is scored as held out."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tfagents_lab.api import ClassifierSettings, TextSettings
from tfagents_lab.data.text.texts import Texts
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.errors import InputError


def write(folder, numbers):
    for number in numbers:
        (own := folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(number).integers(256, size=(8, 8), dtype=np.uint8)
        Image.fromarray(noise).save(own / f"{number}.png")
    return folder


def images(data, assets=None, source=None, **flags):
    return LabelledImages(ClassifierSettings(data=data, **flags), assets or {}, source)


def numbers(records):
    return {int(record.path.stem) for record in records}


def test_training_copies_of_a_given_test_part_are_left_out(tmp_path):
    write(tmp_path / "train", range(40))
    write(tmp_path / "test", range(36, 44))
    parts = images(tmp_path, validation_share=0).splits
    assert numbers(parts.train) == set(range(36)) and parts.leaked == 4


def test_test_data_is_scored_without_what_was_trained_on(tmp_path, caplog):
    run = images(data := write(tmp_path / "data", range(40)))
    copy = shutil.copytree(data, tmp_path / "copy")
    tested = images(data, run.assets, test_data=copy).test_records()
    assert numbers(tested) == set(range(40)) - numbers(run.splits.train)
    assert "32 held-out example(s) are left out" in caplog.text
    known = write(tmp_path / "known", numbers(run.splits.train))
    with pytest.raises(InputError, match="learnt from all of the test examples"):
        images(data, run.assets, test_data=known).test_records()


def test_a_file_that_is_moved_to_the_test_part_is_not_scored(tmp_path):
    write(tmp_path / "train", range(20))
    write(tmp_path / "test", range(20, 24))
    run = images(tmp_path, validation_share=0)
    (tmp_path / "train/a/0.png").rename(tmp_path / "test/a/0.png")
    tested = images(tmp_path, run.assets, validation_share=0).test_records()
    assert numbers(tested) == set(range(20, 24))


def test_a_run_holds_out_nothing_that_its_source_trained_on(tmp_path):
    source = images(write(tmp_path, range(100)))
    assert images(tmp_path, source=source.assets).splits == source.splits
    run = images(write(tmp_path, range(100, 106)), source=source.assets)
    held_out = numbers([*run.splits.validation, *run.splits.test])
    assert len(held_out) == 22 and not held_out & numbers(source.splits.train)
    assert images(tmp_path, run.assets).splits == run.splits


def test_a_text_is_known_in_any_spelling(tmp_path):
    rows = [f"text {number} of many,{number % 2}" for number in range(30)]
    (data := tmp_path / "data.csv").write_text("\n".join(["text,label", *rows]))
    (other := tmp_path / "other.csv").write_text("\n".join(["text,label", *map(str.upper, rows)]))
    run = Texts(TextSettings(data=data), {})
    tested = Texts(TextSettings(data=data, test_data=other), run.assets).test_records()
    assert len(tested) == 30 - len(run.splits.train)
