import json

import numpy as np
import pytest
import scipy.io

from tests.support import datasets
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.data import pose_files
from tfagents_lab.data.posed_images import PosedImages
from tfagents_lab.errors import InputError

HEADER = "scorer,a,a,a,a\nbodyparts,red,red,green,green\ncoords,x,y,x,y\n"


def opened(data, **flags):
    return PosedImages(PoseSettings(data=data, test_share=0, validation_share=0, **flags), {})


@pytest.fixture
def sheet(tmp_path):
    return datasets.dots(tmp_path, 2) / "labeled-data" / "video" / "CollectedData_a.csv"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "labeled-data/video/0.png,1.5,2,,\n",
        HEADER + "labeled-data\\video\\0.png,1.5,2,NaN,NaN",
        "\ufeff" + HEADER.replace(",", ";") + "labeled-data/video/0.png;1,5;2;;\r\n;;;;\r\n",
        "scorer,,,a,a,a,a\nindividuals,,,m,m,m,m\nbodyparts,,,red,red,green,green\n"
        "coords,,,x,y,x,y\nlabeled-data,video,0.png,1.5,2,,\n",
        pose_files.to_csv(
            ["red", "green"], ["0.png"], np.array([[[1.5, 2, 1], [np.nan] * 3]])
        ).decode(),
    ],
    ids=["plain", "windows", "spreadsheet", "three columns", "our predictions"],
)
def test_every_form_of_a_deeplabcut_file_reads_alike(content, sheet, tmp_path):
    sheet.write_bytes(content.encode())
    dataset = opened(tmp_path)
    (record,) = dataset.splits.train
    assert dataset.joints == ["red", "green"] and record.content == sheet.with_name("0.png")
    np.testing.assert_equal(dataset.points(record), np.array([[1.5, 2], [np.nan, np.nan]]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9.png,1,2,3,4", "the image '9.png' is not there"),
        ("CollectedData_a.csv,1,2,3,4", ".* cannot be decoded"),
        ("1.png,1,2,3,400", r"green at \(3, 400\) is out of range"),
        ("1.png,1,2,3,", "green has only one of x and y"),
        ("1.png,1,two,3,4", "'two' is not a number"),
        ("1.png,1,2,-1,-1", "green at .* is out of range"),
        ("0.png,1,2,3,4", "its image is labelled in .* row 4 too"),
    ],
)
def test_a_bad_row_is_named(row, message, sheet):
    sheet.write_text(f"{HEADER}0.png,1,2,3,4\n{row}\n")
    with pytest.raises(InputError, match=rf"_a\.csv, row 5: {message}"):
        opened(sheet)


@pytest.mark.parametrize("pairs", [(), ("red:green",)])
def test_augmented_points_stay_on_their_dots(pairs, sheet):
    dataset = opened(sheet, image_size=64, shift=0.05, flip=True, flip_pairs=pairs)
    record, random, swaps = dataset.splits.train[1], np.random.default_rng(0), set()
    for example in (dataset.example(record, random) for _ in range(30)):
        swaps.add(swapped := bool(pairs) and np.linalg.det(example["to_image"][:, :2]) < 0)
        points = example["points"][::-1] if swapped else example["points"]
        back = points @ example["to_image"][:, :2].T + example["to_image"][:, 2]
        np.testing.assert_allclose(back, dataset.points(record), atol=1e-3)
        for plane, point in zip(example["inputs"].T, points, strict=False):
            if (np.abs(point - 0.5) < 0.4).all():
                centre = (np.indices(plane.shape) * plane).sum(axis=(1, 2)) / plane.sum() + 0.5
                np.testing.assert_allclose(centre, 64 * point, atol=0.3)
    assert len(swaps) == 1 + len(pairs)


def test_both_layouts_of_mpii_read_alike_with_head_sizes(tmp_path):
    datasets.save(tmp_path / "images" / "a.jpg", np.zeros((90, 90), "uint8"))
    (tmp_path / "annot").mkdir()
    joints = [[-1, -1], *([index, 2 * index] for index in range(1, 16))]
    first = {"image": "a.jpg", "center": [41, 21], "scale": 0.2, "joints": joints}
    first["joints_vis"] = [0] + [1] * 15
    second = {"img_paths": "a.jpg", "objpos": [41, 21], "scale_provided": 0.2, "isValidation": 0}
    second["joint_self"] = [[*point, 0] for point in joints]
    (tmp_path / "annot" / "train.json").write_text(json.dumps([second]))
    (tmp_path / "annot" / "valid.json").write_text(json.dumps([first, first]))
    boxes = np.array([[[0, 10], [0, 10]], [[30, 16], [40, 18]]])  # [corner, axis, person]
    scipy.io.savemat(tmp_path / "annot" / "gt_valid.mat", {"headboxes_src": boxes})

    dataset = opened(tmp_path, flip=True)
    assert [record.label.head for record in dataset.splits.test] == [30, 6]
    assert dataset.mirrored == [5, 4, 3, 2, 1, 0, 6, 7, 8, 9, 15, 14, 13, 12, 11, 10]
    for record in dataset.splits.labelled:
        assert record.label.box == (40, 23, 50)
        np.testing.assert_equal(dataset.points(record)[:2], np.array([[np.nan, np.nan], [0, 1]]))


def test_the_mouse_opens(public_data):
    dataset = opened(public_data / "pose")
    points = np.array([dataset.points(record) for record in dataset.splits.train])
    assert points.shape == (90, 17, 2) and np.isnan(points[..., 0]).sum() == 134
