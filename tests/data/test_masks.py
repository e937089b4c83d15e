import gzip

import nibabel
import numpy as np
import pytest
from PIL import Image

from tests.support import datasets
from tfagents_lab.config.supervised import SegmenterSettings
from tfagents_lab.data import volumes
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
