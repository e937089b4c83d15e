"""Makes a data set of the results page from a package's files: python -m scripts.datasets NAME OUT

stamps   Photographs of nine kinds of thing, from Debian's tuxpaint-stamps-default.
brain    Blocks of the MNI152 template and its tissues at unequal spacings, from nilearn's files.
"""

import importlib.resources
import itertools
import shutil
import sys
from pathlib import Path

import numpy as np

_STAMPS = Path("/usr/share/tuxpaint/stamps")
_KINDS = (
    *("animals/birds", "animals/insects", "animals/mammals", "food/fruit", "food/vegetables"),
    *("household/tools", "plants/flowers", "symbols/money", "town/roadsigns"),
)
_TEMPLATE = "datasets/data/mni_icbm152_{}_tal_nlin_sym_09a_converted.nii.gz"
_BLOCK = 32  # Millimetres.
_VOXELS = (32, 26, 20, 16)  # Along a block's side.
_LEAST_TISSUE = 0.25


def stamps(out: Path) -> None:
    if not _STAMPS.is_dir():
        sys.exit("Run `apt install tuxpaint-stamps-default` first.")
    for kind in _KINDS:
        (folder := out / Path(kind).name).mkdir(parents=True)
        for path in sorted((_STAMPS / kind).rglob("*.png")):
            if "cartoon" not in str(path) and "_mirror" not in path.name:
                shutil.copy(path, folder / "-".join(path.relative_to(_STAMPS / kind).parts))


def brain(out: Path) -> None:
    """The template is symmetric, so the blocks come from one half. No two overlap."""
    import nibabel
    import scipy.ndimage

    files = importlib.resources.files("nilearn")
    scan, grey, white = (
        np.asanyarray(nibabel.load(str(files / _TEMPLATE.format(name))).dataobj)  # type: ignore[attr-defined]
        for name in ("t1", "gm", "wm")
    )
    grey, white = grey / grey.max(), white / white.max()
    random = np.random.default_rng(0)
    sides = (scan.shape[0] // 2, *scan.shape[1:])
    for corner in itertools.product(*(range(2, side - _BLOCK + 1, _BLOCK) for side in sides)):
        block = tuple(slice(start, start + _BLOCK) for start in corner)
        if (grey[block] + white[block]).mean() < _LEAST_TISSUE:
            continue
        zoom = random.choice(_VOXELS, 3) / _BLOCK
        voxels, *tissues = (
            scipy.ndimage.zoom(each[block], zoom, np.float32, 1, "nearest", grid_mode=True)
            for each in (scan, grey, white)
        )
        mask = np.argmax([1 - sum(tissues), *tissues], axis=0).astype(np.uint8)
        for folder, values in {"images": voxels, "masks": mask}.items():
            (out / folder).mkdir(parents=True, exist_ok=True)
            image = nibabel.Nifti1Image(values, np.diag([*1 / zoom, 1]))
            nibabel.save(image, out / folder / "{}_{}_{}.nii.gz".format(*corner))


if __name__ == "__main__":
    makers = {"stamps": stamps, "brain": brain}
    if len(sys.argv) != 3 or sys.argv[1] not in makers or Path(sys.argv[2]).exists():
        sys.exit(f"{__doc__}\nOUT must not exist yet.")
    makers[sys.argv[1]](Path(sys.argv[2]))
