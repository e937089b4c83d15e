import gzip
import io
import json

import keras
import nibabel
import numpy as np
import pytest
import scipy.ndimage
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import datasets, runs
from tfagents_lab import api
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.data.segmentation import masks, resampling, volumes
from tfagents_lab.data.segmentation.masked_images import IGNORED, MaskedImages
from tfagents_lab.errors import InputError
from tfagents_lab.metrics import overlap


def opened(data, **flags):
    return MaskedImages(SegmenterSettings(data=data, test_share=0, validation_share=0, **flags), {})


def classes_of(dataset, index=0):
    return dataset.whole(dataset.splits.train[index])[1]


@pytest.fixture
def mask(tmp_path):
    return np.asarray(Image.open(datasets.masked_images(tmp_path, 3) / "masks" / "0.png")) > 0


@pytest.mark.parametrize("form", ["ones", "bits", "deep", "rgb", "layer", "palette", "ending"])
def test_every_form_of_a_mask_reads_alike(form, mask, tmp_path):
    (tmp_path / "masks" / "0.png").unlink()
    white = mask * np.uint8(255)
    forms = {"ones": mask * np.uint8(1), "bits": mask, "deep": mask * np.uint16(65535)}
    forms |= {"rgb": np.dstack([white] * 3), "layer": np.dstack([0 * white] * 3 + [white])}
    image = Image.fromarray(forms.get(form, forms["ones"]))
    if form == "palette":
        image.putpalette([0, 0, 0, 128, 0, 0])
    image.save(tmp_path / "masks" / ("0_mask.TIF" if form == "ending" else "0.png"))
    np.testing.assert_array_equal(classes_of(opened(tmp_path)), mask)


def test_the_masks_of_single_objects_are_joined(mask, tmp_path):
    left = mask & (np.arange(mask.shape[1]) < 20)
    for name, levels in {"images/a": mask, "masks/left": left, "masks/right": mask & ~left}.items():
        datasets.save(tmp_path / "bowl" / "a" / f"{name}.png", levels * np.uint8(255))
    np.testing.assert_array_equal(classes_of(opened(tmp_path / "bowl")), mask)


def test_a_missing_or_misfitting_mask_is_named(mask, tmp_path):
    datasets.save(tmp_path / "masks" / "1.png", mask)
    with pytest.raises(
        InputError, match=r"masks/1\.png: the mask is 24 x 40, but its image 25 x 40"
    ):
        opened(tmp_path)
    (tmp_path / "masks" / "1.png").unlink()
    with pytest.raises(InputError, match=r"images/1\.png: has no mask"):
        opened(tmp_path)


def test_an_odd_value_is_named_unless_a_flag_explains_it(mask, tmp_path):
    levels = mask * np.uint8(255)
    levels[0, 0] = 7
    datasets.save(tmp_path / "masks" / "0.png", levels)
    with pytest.raises(InputError, match=r"masks/0\.png: the value 7 is out of range"):
        opened(tmp_path)
    assert classes_of(opened(tmp_path, ignore_value=7))[0, 0] == IGNORED
    assert classes_of(opened(tmp_path, mask_values=(0, 255, 7)))[0, 0] == 2


def test_patches_keep_pixels_and_classes_together(mask, tmp_path):
    datasets.save(tmp_path / "images" / "0.png", mask * np.uint8(200))
    dataset = opened(tmp_path, patch_size=(32, 8), flip=True, foreground_share=1)
    random = np.random.default_rng(0)
    for patch in (dataset.example(dataset.splits.train[0], random) for _ in range(20)):
        known = patch["classes"] != IGNORED
        assert known.sum() == 24 * 8 and patch["classes"].max() == 1
        np.testing.assert_array_equal(patch["inputs"][known, 0] > 0, patch["classes"][known])


def test_a_volume_reads_alike_however_it_is_stored_and_is_written_back_so(tmp_path):
    path = datasets.masked_volumes(tmp_path, 1) / "labelsTr" / "0.nii.gz"
    original = nibabel.load(path)
    nibabel.save(nibabel.as_closest_canonical(original), tmp_path / "turned.nii")
    voxels = volumes.read(path)
    np.testing.assert_array_equal(voxels, volumes.read(tmp_path / "turned.nii"))
    content = volumes.to_nifti(voxels[..., 0].astype("uint8"), like=path)
    written = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    np.testing.assert_array_equal(written.get_fdata(), original.get_fdata())
    np.testing.assert_array_equal(written.affine, original.affine)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"0\.nii\.gz: cannot be read as NIfTI"):
        opened(tmp_path)


def test_the_plain_threshold_has_its_known_score_on_the_nuclei(public_data):
    dataset = opened(public_data / "segmentation")
    pairs = map(dataset.whole, dataset.splits.train)
    scores = [
        overlap.dice(overlap.threshold(pixels.mean(axis=-1)), true, 2) for pixels, true in pairs
    ]
    assert np.mean(scores) == pytest.approx(0.865, abs=0.01)


def test_parts_inside_the_images_and_masks_folders_stay_apart(mask, tmp_path):
    for name in ("train/a.png", "train/b.png", "val/c.png"):
        for kind in ("images", "masks"):
            datasets.save(tmp_path / "split" / kind / name, mask * np.uint8(255))
    found = opened(tmp_path / "split").splits
    assert (len(found.train), [record.key for record in found.validation]) == (2, ["c.png"])


def test_a_class_whose_colour_is_grey_keeps_its_number(mask, tmp_path):
    image = Image.fromarray(mask * np.uint8(2))
    image.putpalette([0, 0, 0, 128, 0, 0, 128, 128, 128])
    image.save(tmp_path / "grey.png")
    np.testing.assert_array_equal(masks.read([tmp_path / "grey.png"], mask.shape).values, 2 * mask)


def test_masks_without_a_background_of_0_need_their_values_named(mask, tmp_path):
    folder = datasets.masked_images(tmp_path / "one", 1)
    datasets.save(folder / "masks" / "0.png", mask + np.uint8(1))
    with pytest.raises(InputError, match="Give --mask_values"):
        opened(folder)
    np.testing.assert_array_equal(classes_of(opened(folder, mask_values=(1, 2))), mask)
    with pytest.raises(InputError, match="--intensity_range does not apply"):
        opened(folder, mask_values=(1, 2), intensity_range=(0, 255))


def test_a_mask_must_lie_where_its_scan_does(tmp_path):
    path = datasets.masked_volumes(tmp_path, 1) / "labelsTr" / "0.nii.gz"
    wanted, original = classes_of(opened(tmp_path)), nibabel.load(path)
    voxels, turned = original.get_fdata(), nibabel.as_closest_canonical(original)
    nibabel.save(turned, path)
    np.testing.assert_array_equal(classes_of(opened(tmp_path)), wanted)
    nibabel.save(nibabel.Nifti1Image(voxels, original.affine * [-1, 1, 1, 1]), path)
    with pytest.raises(InputError, match="lies elsewhere"):
        opened(tmp_path)


def write_all(folder, names, levels):
    for name in names.split():
        datasets.save(folder / name, levels)
    return folder


def pairs_in(records):
    return [
        (record.path.name, *(mask.split("/")[-1] for mask in record.label)) for record in records
    ]


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        ("a.png a_mask.png", "a.png a_mask.png"),
        ("a.tif a_masks.tif a_flows.tif a_cp_masks.png", "a.tif a_masks.tif"),
        ("000_img.png 000_masks.png", "000_img.png 000_masks.png"),
        ("images/img_7.png masks/mask_7.png", "img_7.png mask_7.png"),
        ("one/image.png one/mask.png", "image.png mask.png"),
        ("a.png a_mask.png a_mask_1.png", "a.png a_mask.png a_mask_1.png"),
        ("train/a.png train_masks/a_mask.gif", "a.png a_mask.gif"),
        ("imagesTr/a_0000.png labelsTr/a.png", "a_0000.png a.png"),
        ("images/a_0000.png masks/a_0000.png", "a_0000.png a_0000.png"),
    ],
)
def test_every_layout_pairs_an_image_with_its_masks(names, wanted, mask, tmp_path):
    dataset = opened(write_all(tmp_path / "data", names, mask * np.uint8(255)))
    assert pairs_in(dataset.splits.train) == [tuple(wanted.split())]
    np.testing.assert_array_equal(classes_of(dataset), mask)


@pytest.mark.parametrize(
    "names",
    [
        "train/a.png train/a_masks.png test/b.png models/stray.png",
        "train/images/a.png train/masks/a.png test/images/b.png models/stray.png",
        "images/train/a.png masks/train/a.png images/test/b.png models/stray.png",
        "imagesTr/a_0000.png labelsTr/a.png imagesTs/b_0000.png models/stray.png",
        "stage1_train/a/images/a.png stage1_train/a/masks/0.png stage1_test/b/images/b.png "
        "models/stray.png",
    ],
)
def test_an_unlabelled_test_part_and_stray_files_are_named(names, mask, tmp_path, caplog):
    found = opened(write_all(tmp_path / "data", names, mask * np.uint8(255))).splits
    assert (len(found.train), found.test) == (1, [])
    assert "is left for `predict`" in caplog.text and "not used: models/stray.png." in caplog.text


def test_all_missing_masks_are_named_at_once_or_left_out(mask, tmp_path):
    for name in "12":
        (tmp_path / "masks" / f"{name}.png").unlink()
    with pytest.raises(InputError, match=r"(?s)1\.png: has no mask.*2\.png: has no mask"):
        opened(tmp_path)
    assert pairs_in(opened(tmp_path, skip_bad=True).splits.train) == [("0.png", "0.png")]


def squares(count, order=None):
    """Returns a mask with so many squares, each of its own value."""
    values = np.zeros(256, "uint16")
    values[:count] = order or range(1, count + 1)
    return np.kron(values.reshape(16, 16), np.pad(np.ones((3, 3), "uint16"), (0, 1)))


def with_masks(folder, all_levels, suffix="png", shaded=False, **options):
    for index, levels in enumerate(all_levels):
        grey = levels if levels.ndim == 2 else levels.max(axis=-1)
        datasets.save(folder / f"images/{index}.png", np.uint8(grey * 9 if shaded else grey > 0))
        datasets.save(folder / f"masks/{index}.{suffix}", levels, **options)
    return folder


@pytest.mark.parametrize("counts", [(200,), (3, 9, 5, 6)])
def test_instance_ids_are_one_class(counts, tmp_path):
    dataset = opened(with_masks(tmp_path, map(squares, counts)))
    np.testing.assert_array_equal(classes_of(dataset), squares(counts[0]) > 0)
    assert "number objects" in dataset.overview()["Masks"]


@pytest.mark.parametrize(
    "all_levels",
    [[squares(9)] * 3, [squares(3), squares(5)], [squares(2, [n, n + 1]) for n in (1, 3, 5)]],
    ids=["alike", "counted", "never again"],
)
def test_values_that_may_be_objects_or_classes_need_a_flag(all_levels, tmp_path):
    with pytest.raises(InputError, match=r"--mask_kind=instances.*--mask_kind=classes"):
        opened(with_masks(tmp_path, all_levels))
    np.testing.assert_array_equal(classes_of(opened(tmp_path, mask_kind="classes")), all_levels[0])
    assert classes_of(opened(tmp_path, mask_kind="instances")).max() == 1


def test_values_of_things_that_look_different_stay_classes(tmp_path):
    dataset = opened(with_masks(tmp_path, [squares(4)] * 2, shaded=True))
    np.testing.assert_array_equal(classes_of(dataset), squares(4))


BANDS = np.zeros((48, 64), "uint8")
BANDS[5:21, 7:50], BANDS[27:43, 13:59] = 1, 2
PAINTS = np.uint8([[0, 0, 0], [0, 128, 0], [255, 0, 0]])


@pytest.mark.parametrize(
    ("paints", "suffix", "exact"),
    [
        (PAINTS, "png", 1),
        (np.uint8([[255] * 3, *PAINTS[1:]]), "png", 1),
        (np.uint8([0, 255, 255]), "jpg", 1),
        (np.uint8([0, 128, 255]), "jpg", 1),
        (PAINTS, "jpg", 0.99),
    ],
    ids=["colours", "on white", "jpeg", "jpeg of greys", "jpeg of colours"],
)
def test_masks_in_colours_or_as_jpeg_give_their_classes(paints, suffix, exact, tmp_path):
    dataset = opened(with_masks(tmp_path, [paints[BANDS]] * 2, suffix))
    wanted = BANDS.clip(0, len(np.unique(paints, axis=0)) - 1)
    assert len(dataset.values) == wanted.max() + 1
    assert (classes_of(dataset) == wanted).mean() >= exact
    _, written = masks.encode(wanted, dataset.values, tmp_path)
    np.testing.assert_allclose(Image.open(io.BytesIO(written)), paints[BANDS], atol=8 * (exact < 1))


def test_colours_can_be_listed_and_ignored(tmp_path):
    with_masks(tmp_path, [PAINTS[BANDS]])
    dataset = opened(tmp_path, mask_values="#000000,#FF0000", ignore_value="#008000")
    np.testing.assert_array_equal(classes_of(dataset), np.int8([0, IGNORED, 1])[BANDS])
    assert dataset.settings.as_text()["mask_values"] == "0,#ff0000"


def test_palettes_in_different_orders_go_by_their_colours(tmp_path):
    with_masks(tmp_path, [BANDS] * 2)
    for index, order in enumerate(([0, 1, 2], [2, 1, 0])):
        image = Image.fromarray(np.uint8(order)[BANDS])
        image.putpalette(PAINTS[order].tobytes())
        image.save(tmp_path / f"masks/{index}.png")
    for index in range(2):
        np.testing.assert_array_equal(classes_of(opened(tmp_path), index), BANDS)


def test_soft_edges_are_sharpened_but_small_values_in_a_jpeg_are_lost(mask, tmp_path):
    soft = scipy.ndimage.gaussian_filter(mask * 255.0, 0.6).round().astype("uint8")
    datasets.save(tmp_path / "masks/0.png", soft)
    np.testing.assert_array_equal(classes_of(opened(tmp_path)), soft > 127)
    with pytest.raises(InputError, match="JPEG has blurred its small values"):
        opened(with_masks(tmp_path / "lossy", [BANDS], "jpg"))


@pytest.mark.parametrize("form", [np.int64(BANDS), np.dstack([np.uint16(BANDS)] * 3)])
def test_deep_masks_and_images_keep_their_lowest_bits(form, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([np.uint16(BANDS) * n for n in (1, 2, 3)]))
    tifffile.imwrite(tmp_path / "a_mask.tif", form)
    dataset = opened(tmp_path)
    pixels, classes = dataset.whole(*dataset.splits.train)
    np.testing.assert_array_equal(classes, BANDS)
    assert len(np.unique(pixels[..., 0])) == 3


def write_scan(path, voxels, spacing=(1, 1, 1)):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.float32(voxels), np.diag([*spacing, 1.0])), path)
    return path


def cube(spacing):
    """Returns 24 mm of space, with a cube of 12 mm in it."""
    inside = [np.abs((np.arange(round(24 / side)) + 0.5) * side - 12) < 6 for side in spacing]
    return np.einsum("i,j,k->ijk", *inside)


def test_nnunets_channels_labels_and_parts_are_read(tmp_path):
    labels = np.uint8(cube((3, 3, 3)) * 4)
    labels[0] = 5
    for part, case in {"Tr": "a", "Ts": "b"}.items():
        write_scan(tmp_path / f"images{part}/{case}_0000.nii.gz", labels)
        write_scan(tmp_path / f"images{part}/{case}_0001.nii.gz", -1.0 * labels)
        write_scan(tmp_path / f"labels{part}/{case}.nii.gz", labels)
    names = {"background": 0, "whole": [2, 4], "core": 4, "ignore": 5}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": names}))
    dataset = opened(tmp_path)
    pixels, classes = dataset.whole(*dataset.splits.test)
    np.testing.assert_array_equal(pixels[..., 0], -pixels[..., 1])
    np.testing.assert_array_equal(classes, np.where(labels == 5, IGNORED, np.int8(labels) // 2))
    assert "2 whole (0), 4 core (1)" in dataset.overview()["Classes"]
    again = MaskedImages(dataset.settings, dataset.assets)
    np.testing.assert_array_equal(
        again.whole(*again.records_to_predict([tmp_path / "imagesTs"]))[0], pixels
    )


@pytest.mark.parametrize("shape", [(4, 5, 6, 1, 2), (4, 5, 6, 2, 1)])
def test_five_axes_read_as_channels(shape, tmp_path):
    voxels = np.arange(240).reshape(4, 5, 6, 2)
    path = write_scan(tmp_path / "five.nii", voxels.reshape(shape))
    np.testing.assert_array_equal(volumes.read(path), voxels)


def test_a_masks_fit_is_checked_at_its_corners(tmp_path):
    write_scan(tmp_path / "images/a.nii", cube((1, 1, 1)), (0.5, 0.5, 0.5))
    write_scan(tmp_path / "masks/a.nii", cube((1, 1, 1)), (0.5, 0.5, 0.501))
    assert opened(tmp_path).spacing == (0.5, 0.5, 0.5)
    write_scan(tmp_path / "masks/a.nii", cube((1, 1, 1)), (0.5, 0.5, 0.59))
    with pytest.raises(InputError, match=r"lies elsewhere .* by 4\.23 voxels at a corner"):
        opened(tmp_path)


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=3, max_size=3))
def test_resampling_agrees_with_scipy(axes):
    old, new = zip(*axes, strict=True)
    voxels = np.random.default_rng(0).random((*old, 1), np.float32)
    wanted = scipy.ndimage.zoom(
        voxels[..., 0], np.divide(new, old), order=1, mode="nearest", grid_mode=True
    )
    np.testing.assert_allclose(resampling.linear(voxels, new)[..., 0], wanted, atol=1e-5)


@pytest.fixture
def scans(tmp_path):
    for name, spacing in {"a": (3, 3, 2), "b": (3, 3, 2), "c": (1, 1.5, 6)}.items():
        write_scan(tmp_path / f"scans/images/{name}.nii", cube(spacing), spacing)
        write_scan(tmp_path / f"scans/masks/{name}.nii", cube(spacing), spacing)
    return tmp_path / "scans"


def test_scans_are_trained_on_at_one_spacing_unless_the_run_is_stored(scans):
    dataset = opened(scans, patch_size=(24, 24, 24))
    old = {key: dataset.schema[key] for key in (*dataset.schema_keys, "held_out", "checked")}
    stored = MaskedImages(dataset.settings, {"schema.json": json.dumps(old).encode()})
    for each, voxels in {dataset: [96, 96, 96], stored: [96, 96, 192]}.items():
        patches = (each.example(r, np.random.default_rng(0)) for r in each.splits.train)
        assert [np.sum(patch["classes"] == 1) for patch in patches] == voxels


def test_a_prediction_returns_to_its_scans_own_spacing(scans, tmp_path):
    flags = ["--filters=4", "--steps=320", "--learning_rate=3e-2", "--validate_every=0"]
    runs.train(
        tmp_path / "run", "--trainer=segmenter", f"--data={scans}", "--spacing=3,3,3", *flags
    )
    new = write_scan(tmp_path / "new.nii", cube((1, 2, 1.5)), (1, 2, 1.5))
    mask = nibabel.load(api.predict(tmp_path / "run", new)[0])
    assert mask.header.get_zooms() == (1, 2, 1.5)
    assert overlap.dice(np.int8(mask.get_fdata()), np.int8(cube((1, 2, 1.5))), 2) > 0.9
    folder = api.export(tmp_path / "run", format="keras")
    assert keras.saving.load_model(folder / "model.keras").facts["spacing"] == [3, 3, 3]


def test_the_patch_and_the_depth_follow_the_objects(tmp_path):
    found = []
    for side, radius in [(30, 5), (200, 5), (200, 40)]:
        disc = np.hypot(*np.indices((side, side)) - side // 2) < radius
        dataset = opened(with_masks(tmp_path, [np.uint8(disc)]))
        found.append((dataset.patch_size[0], len(dataset.filters)))
    assert found == [(32, 4), (64, 4), (128, 5)]


def test_by_default_the_mean_teachers_student_sees_other_inputs(mask, tmp_path):
    batch = next(opened(tmp_path, mean_teacher=True).training_batches(range(0, 8, 8), 2))
    assert np.abs(batch["plain"] - batch["perturbed"]).mean() > 0.02


def test_a_value_that_recurs_is_no_fault_of_a_file(tmp_path):
    bordered = np.zeros((16, 16), "uint8")
    bordered[2:10, 2:10] = 255
    bordered[3:9, 3:9] = 1
    for number in range(3):
        datasets.save(tmp_path / "masks" / f"{number}.png", bordered)
        datasets.save(tmp_path / "images" / f"{number}.png", bordered // 2 + number)
    with pytest.raises(InputError, match=r"The masks hold 0, 1, 255.*--ignore_value"):
        opened(tmp_path, mask_kind="classes")
    assert opened(tmp_path, ignore_value=255).values == [0, 1]
