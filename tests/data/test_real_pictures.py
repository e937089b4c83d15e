import os

import numpy as np
import pytest

from tests.support import datasets
from tfagents_lab.config.trainers.spiral import SpiralSettings
from tfagents_lab.data.vision.real_pictures import Drawings
from tfagents_lab.errors import InputError

INK = np.zeros((4, 16, 16), "uint8")
INK[:, 2:5, 3:14] = 255


def ink_of(data, **flags):
    shares = {"test_share": 0, "validation_share": 0}
    settings = SpiralSettings(data=data, **{"image_size": 16, "grid_size": 4} | shares | flags)
    dataset = Drawings(settings, {})
    return dataset.pictures(dataset.splits.train[:100])[..., 0]


def objects(*items):
    array = np.empty(len(items), object)
    array[:] = items
    return array


def test_every_format_gives_the_same_ink(tmp_path):
    np.save(tmp_path / "bitmaps.npy", INK.reshape(4, -1))
    np.savez(tmp_path / "jikei.npz", img=(INK == 0).astype("uint8"), tag=["U+3068"] * 4)
    np.savez(tmp_path / "quick.npz", train=np.stack([255 - INK] * 3, -1), origin="apple.npz")
    datasets.write_idx(tmp_path / "mnist-images-idx3-ubyte", INK)
    datasets.write_idx(tmp_path / "emnist-images-idx3-ubyte.gz", INK.transpose(0, 2, 1))
    for index, levels in enumerate(255 - INK):
        datasets.save(tmp_path / "folder" / f"{index}.png", levels)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(ink_of(path), INK / 255, atol=1e-5, err_msg=path.name)
    np.testing.assert_allclose(ink_of(tmp_path / "folder", light_on_dark=True), 1 - INK / 255)


def test_a_label_chooses_pictures_and_binarising_rounds_them(tmp_path):
    np.savez(tmp_path / "set.npz", x=INK // np.uint8([1, 3, 1, 1])[:, None, None], y=[0, 7, 7, 0])
    assert ink_of(tmp_path / "set.npz", label="7", binarize=True).sum(axis=(1, 2)).tolist() == [
        0,
        33,
    ]
    with pytest.raises(InputError, match=r"--label=11: .* The labels are 0, 7"):
        ink_of(tmp_path / "set.npz", label="11")


def test_sketches_are_drawn_with_the_pen_lifted_after_a_flag(tmp_path):
    equals = np.array([[10, 0, 1], [-10, 10, 0], [10, 0, 1]], "int16")
    np.savez(tmp_path / "sketches.npz", train=objects(equals, equals[:1]))
    ink = ink_of(tmp_path / "sketches.npz", image_size=40)[0]
    assert ink[[4, 35], 5:35].min() > 0.9 and not ink[8:32].any()


class Trap:
    def __reduce__(self):
        return os.getcwd, ()


@pytest.mark.parametrize(
    ("item", "cause"), [(Trap(), "allow-list"), (np.ones(4), "row 1: expected")]
)
def test_a_sketch_file_of_other_things_is_refused(item, cause, tmp_path):
    np.savez(tmp_path / "sketches.npz", train=objects(np.ones((2, 3)), item))
    with pytest.raises(InputError, match=cause):
        ink_of(tmp_path / "sketches.npz")


@pytest.mark.parametrize(
    "name",
    [
        "omniglot_stroke3.npz",
        "kmnist300_jikei_layout.npz",
        "quickdraw_cat_1000.npy",
        "kmnist300-emnist-layout-images-idx3-ubyte.gz",
    ],
)
def test_the_public_drawings_are_a_little_ink_on_paper(name, public_data):
    assert 0.03 < ink_of(public_data / "painting" / name).mean() < 0.3


def test_a_folder_may_mix_light_and_dark_paper_and_shapes(tmp_path):
    for index, levels in enumerate([INK[0], 255 - INK[0], 255 - INK[0]]):
        datasets.save(tmp_path / f"{index}.png", levels[:8])
    wanted = np.pad(INK[:3, :8] / 255, [(0, 0), (4, 4), (0, 0)])
    np.testing.assert_allclose(ink_of(tmp_path), wanted, atol=1e-5)


@pytest.mark.parametrize(("paper", "pen"), [(175, 30), (120, 10), (40, 200)])
def test_a_users_paper_may_be_of_any_shade(paper, pen, tmp_path):
    dataset = Drawings(SpiralSettings(data=datasets.bars(tmp_path / "a"), image_size=32), {})
    marks = INK[0].repeat(2, axis=0).repeat(2, axis=1) > 0
    photo = datasets.save(tmp_path / "photo.png", np.uint8(np.where(marks, pen, paper)))
    (record,) = dataset.read_unlabelled([photo])
    np.testing.assert_allclose(dataset.of_user(record)[..., 0], marks, atol=1e-5)
    datasets.save(photo, np.full((9, 9), paper, "uint8"))
    with pytest.raises(InputError, match="is blank"):
        dataset.of_user(record)


def test_test_data_given_later_changes_no_other_part(tmp_path):
    data, other = datasets.bars(tmp_path / "a"), datasets.bars(tmp_path / "b", 5)
    first = Drawings(SpiralSettings(data=data), {})
    later = Drawings(SpiralSettings(data=data, test_data=other), first.assets).splits
    assert [each.key for each in later.train] == [each.key for each in first.splits.train]
    assert len(later.test) == 5
