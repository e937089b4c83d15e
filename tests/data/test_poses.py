import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from tests.support import datasets
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.data.keypoints import deeplabcut, mirror_pairs, poses, videos
from tfagents_lab.data.keypoints.posed_images import PosedImages
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import Record
from tfagents_lab.errors import InputError

HEADER = "scorer,a,a,a,a\nbodyparts,red,red,green,green\ncoords,x,y,x,y\n"


def opened(data, **flags):
    flags = {"test_share": 0, "validation_share": 0} | flags
    return PosedImages(PoseSettings(data=data, **flags), {})


def drawn(data, **flags):
    return opened(data, test_share=0.2, validation_share=0.1, **flags)


def blank(path, side=40):
    return datasets.save(path, np.zeros((side, side), "uint8"))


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
        "Mice\nof Monday\n\n" + HEADER + "labeled-data/video/0.png,1.5,2,NA,NA\n",
        deeplabcut.to_csv(
            ["red", "green"], ["0.png"], np.array([[[1.5, 2, 1], [np.nan] * 3]])
        ).decode(),
    ],
    ids=["plain", "windows", "spreadsheet", "three columns", "title", "our predictions"],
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


@pytest.mark.parametrize("pairs", ["none", "red:green"])
def test_augmented_points_stay_on_their_dots(pairs, sheet):
    dataset = opened(sheet, image_size=64, shift=0.05, flip=True, flip_pairs=pairs)
    record, random, swaps = dataset.splits.train[1], np.random.default_rng(0), set()
    for example in (dataset.example(record, random) for _ in range(30)):
        swaps.add(swapped := pairs != "none" and np.linalg.det(example["to_image"][:, :2]) < 0)
        points = example["points"][::-1] if swapped else example["points"]
        back = points @ example["to_image"][:, :2].T + example["to_image"][:, 2]
        np.testing.assert_allclose(back, dataset.points(record), atol=1e-3)
        for plane, point in zip(example["inputs"].T, points, strict=False):
            if (np.abs(point - 0.5) < 0.4).all():
                centre = (np.indices(plane.shape) * plane).sum(axis=(1, 2)) / plane.sum() + 0.5
                np.testing.assert_allclose(centre, 64 * point, atol=0.3)
    assert len(swaps) == 1 + (pairs != "none")


def test_both_layouts_of_mpii_read_alike_with_head_sizes(tmp_path):
    blank(tmp_path / "images" / "a.jpg", 90)
    blank(tmp_path / "images" / "b.jpg", 90)
    (tmp_path / "annot").mkdir()
    joints = [[-1, -1], *([index, 2 * index] for index in range(1, 16))]
    first = {"image": "a.jpg", "center": [41, 21], "scale": 0.2, "joints": joints}
    first["joints_vis"] = [0] + [1] * 15
    second = {"img_paths": "b.jpg", "objpos": [41, 21], "scale_provided": 0.2, "isValidation": 0}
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


def test_all_bad_rows_are_named_at_once_or_left_out(sheet):
    sheet.write_text(f"{HEADER}0.png,1,2,3,4\n9.png,1,2,3,4\n8.png,x,2,3,4\n1.png,1,2,3,400\n")
    with pytest.raises(InputError, match=r"(?s)3 bad .*row 5.*row 6.*row 7"):
        opened(sheet)
    assert [record.key for record in opened(sheet, skip_bad=True).splits.train] == [4]


@pytest.mark.parametrize(
    "pair",
    [
        *("L_ear R_ear", "ear_l ear_r", "earL earR", "LEar REar", "lknee rknee", "pawLF pawRF"),
        *("leftEar rightEar", "Left-eye RIGHT-eye", "FL_paw FR_paw", "leftcleft rightcleft"),
    ],
)
def test_mirror_pairs_are_found_by_name(pair):
    left, right = pair.split()
    joints = ["tail", right, "upright", left, "lip"]
    pairs = mirror_pairs.by_name(joints)
    mirror_pairs.require_complete(pairs, joints)
    assert mirror_pairs.permutation(pairs, joints) == [0, 3, 2, 1, 4]


def test_a_flip_is_refused_while_its_pairs_are_in_doubt(sheet):
    with pytest.raises(InputError, match=r"no pair .* among red, green.*--flip_pairs=none"):
        opened(sheet, flip=True).overview()
    assert opened(sheet, flip=True, flip_pairs="none").mirrored == [0, 1]
    with pytest.raises(InputError, match="leftPaw1 has no counterpart"):
        mirror_pairs.require_complete([("l", "r")], ["l", "r", "leftPaw1", "rightPaw2"])


def stored(dataset):
    """Returns it as a run of the first release would open it."""
    schema = {key: dataset.schema[key] for key in ("joints", "channels", "held_out", "checked")}
    return PosedImages(dataset.settings, {"schema.json": json.dumps(schema).encode()})


def test_pairs_are_told_and_a_stored_run_keeps_its_own(sheet):
    sheet.write_text(sheet.read_text().replace("red", "L_ear").replace("green", "R_ear"))
    dataset = opened(sheet, flip=True)
    assert dataset.overview()["Mirror pairs"] == "L_ear:R_ear"
    assert (dataset.mirrored, stored(dataset).mirrored) == ([1, 0], [0, 1])


def project(folder, *lengths):
    for video, length in enumerate(lengths):
        frames = [blank(folder / f"labeled-data/{video}/img{n}.png") for n in range(length)]
        rows = "".join(f"{path.name},1,2,30,4\n" for path in sorted(frames))
        frames[0].with_name("CollectedData_a.csv").write_text(HEADER + rows)
    return folder


def parts_of(dataset, fact):
    found = dataset.splits
    return [
        {fact(record.content) for record in part}
        for part in (found.train, found.validation, found.test)
    ]


def video_of(frame):
    return int(frame.parent.name)


def test_the_frames_of_a_video_stay_on_one_side(tmp_path):
    train, validation, test = parts_of(drawn(project(tmp_path, 4, 5, 4, 6, 4)), video_of)
    assert validation and test and sorted([*train, *validation, *test]) == [0, 1, 2, 3, 4]
    train, _, test = parts_of(drawn(tmp_path, split_by="image"), video_of)
    assert train & test


def test_of_two_videos_one_is_held_out(tmp_path):
    dataset = drawn(project(tmp_path, 6, 8))
    assert parts_of(dataset, video_of) == [{1}, {0}, {0}]
    _, *halves = parts_of(dataset, lambda frame: int(frame.stem[3:]))
    assert sorted(halves, key=min) == [{0, 1, 2}, {3, 4, 5}]


def test_one_video_is_held_out_in_stretches_and_that_is_said(tmp_path):
    dataset = drawn(project(tmp_path, 30))
    parts = parts_of(dataset, lambda frame: int(frame.stem[3:]) // 3)
    assert list(map(len, parts)) == [7, 1, 2] and len(dataset.splits.test) == 6
    assert "only one video" in dataset.reading.notes["Split"][0]


@given(st.lists(st.integers(0, 200), min_size=1, max_size=40), st.floats(0.01, 0.9))
def test_a_stretch_has_consecutive_frames_and_all_their_subjects(numbers, share):
    pose = poses.Pose((), np.empty((0, 2)), video="clip")
    records = [Record(Path("a"), n, pose, Path(f"f{n}.png")) for n in numbers]
    cut = sorted(videos.for_drawing(records, [share], Reading()), key=lambda r: r.key)
    groups = [record.group for record in cut]
    assert groups == sorted(groups, key=groups.index)
    assert len({(record.key, record.group) for record in cut}) == len(set(numbers))


def test_an_image_in_two_tables_is_not_held_out_and_trained_on(sheet):
    other = sheet.with_name("other.csv")
    other.write_text(f"{HEADER}1.png,1,2,3,4\n")
    parts = opened(sheet, test_data=other).splits
    assert [record.content.name for record in parts.test] == ["1.png"]
    assert "1.png" not in {record.content.name for record in parts.train}


def write_coco(path, folder, subjects):
    """Writes a picture for each of these numbers of subjects, and a crowd in the last."""
    pictures = [
        {"id": 7 * number, "file_name": blank(folder / f"{number}.jpg").name}
        for number in range(len(subjects))
    ]
    one = {"category_id": 1, "bbox": [4, 2, 8, 16], "keypoints": [5, 6, 2, 0, 0, 0, 9, 8, 1]}
    entries = [one | {"image_id": 7 * n} for n, count in enumerate(subjects) for _ in range(count)]
    kinds = [{"id": 0}, {"id": 1, "keypoints": ["nose", "left_eye", "right_eye"]}]
    if max(subjects) > 1:
        entries.append(entries[-1] | {"keypoints": [0] * 9, "iscrowd": 1})
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"images": pictures, "annotations": entries, "categories": kinds}))
    return path


def test_cocos_download_is_read_and_a_pictures_people_stay_together(tmp_path, caplog):
    notes = tmp_path / "annotations"
    write_coco(notes / "person_keypoints_train2017.json", tmp_path / "train2017", [3] * 6)
    write_coco(notes / "person_keypoints_val2017.json", tmp_path / "val2017", [1])
    (notes / "captions_train2017.json").write_text("{}")
    dataset = drawn(tmp_path, flip=True)
    train, validation, test = parts_of(dataset, lambda path: (path.parent.name, path.name))
    assert (len(train), validation, len(test)) == (5, {("val2017", "0.jpg")}, 1)
    assert len(dataset.splits.test) == 3 and dataset.mirrored == [0, 2, 1]
    assert "not used: annotations/captions_train2017.json" in caplog.text
    record = dataset.splits.validation[0]
    np.testing.assert_equal(dataset.points(record), np.array([[5, 6], [np.nan] * 2, [9, 8]]))
    np.testing.assert_equal(
        dataset.example(record, None)["to_image"], [[20, 0, -2.5], [0, 20, -0.5]]
    )


def test_lone_subjects_in_roboflows_folders_are_seen_whole_as_predict_sees_them(tmp_path):
    for part in ("train", "valid", "test"):
        write_coco(tmp_path / part / "_annotations.coco.json", tmp_path / part, [1, 1])
    dataset = opened(tmp_path)
    assert parts_of(dataset, lambda path: path.parent.name) == [{"train"}, {"valid"}, {"test"}]
    (new,) = dataset.read_unlabelled([tmp_path / "test" / "0.jpg"])
    views = (dataset.example(each, None)["to_image"] for each in (new, dataset.splits.test[0]))
    np.testing.assert_equal(*views)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keypoints": [1, 2, 2]}, "each of 3 distinct joints"),
        ({"image_id": 99}, "its image_id 99 is not listed"),
        ({"bbox": ["1", "1", "0", "0"]}, "expected a box"),
    ],
)
def test_a_bad_coco_subject_is_named(change, message, tmp_path):
    path = write_coco(tmp_path / "all.json", tmp_path / "images", [1, 1])
    document = json.loads(path.read_text())
    document["annotations"][1] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"all\.json, row 1: .*{message}"):
        opened(tmp_path)


def test_mmposes_mpii_has_pckh_or_says_why_not(tmp_path, caplog):
    (notes := tmp_path / "annotations").mkdir()
    labels = {"joints": [[5, 6]] * 16, "joints_vis": [1] * 16}
    for part in ("train", "trainval", "val", "test"):
        person = {"image": blank(tmp_path / "images" / f"{part}.jpg").name, "center": [9, 9]}
        person |= {"scale": 0.1} | ({} if part == "test" else labels)
        (notes / f"mpii_{part}.json").write_text(json.dumps([person]))
    assert "mpii_gt_val.mat" in opened(tmp_path).overview()["PCKh"]
    assert "mpii_test.json: has no labels, so it is left for `predict`" in caplog.text
    scipy.io.savemat(notes / "mpii_gt_val.mat", {"headboxes_src": [[[0], [0]], [[30], [40]]]})
    dataset = opened(tmp_path)
    assert [record.label.head for record in dataset.splits.test] == [30]
    (person,) = dataset.records_to_predict([notes / "mpii_test.json"])
    assert dataset.example(person, None)["to_image"][0, 0] == 25


def test_the_input_grows_where_subjects_are_small(tmp_path):
    blank(tmp_path / "0.png", 600)
    sizes = []
    for span in (500, 250, 50):
        (tmp_path / "CollectedData.csv").write_text(f"{HEADER}0.png,0,0,{span},0\n")
        sizes.append(opened(tmp_path).image_size)
    assert sizes == [128, 192, 256]


def test_twelve_bits_in_a_sixteen_bit_file_reach_white(tmp_path):
    datasets.save(tmp_path / "0.png", np.arange(4096, dtype="uint16").reshape(64, 64))
    (tmp_path / "CollectedData.csv").write_text(f"{HEADER}0.png,1,2,3,4\n")
    dataset = opened(tmp_path)
    pixels = dataset.pixels(*dataset.splits.train)
    assert (len(np.unique(pixels)), pixels.max()) == (4096, 1)
