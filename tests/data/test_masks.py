import gzip

import nibabel
import numpy as np
import pytest
from PIL import Image

from tests.support import datasets
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.data import masks, volumes
from tfagents_lab.data.masked_images import IGNORED, MaskedImages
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
    np.testing.assert_array_equal(masks.read([tmp_path / "grey.png"], mask.shape), 2 * mask)


def test_masks_without_a_background_of_0_need_their_values_named(mask, tmp_path):
    folder = datasets.masked_images(tmp_path / "one", 1)
    datasets.save(folder / "masks" / "0.png", mask + np.uint8(1))
    with pytest.raises(InputError, match="Give --mask_values"):
        opened(folder)
    np.testing.assert_array_equal(classes_of(opened(folder, mask_values=(1, 2))), mask)
    with pytest.raises(InputError, match="is for scans"):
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
