"""Small data sets that a network learns in seconds, in the layouts that users hold."""

import csv
import gzip
import struct

import nibabel
import numpy as np
from PIL import Image

TOPICS = {"fruit": "apple pear plum fig", "=tools": "saw drill file axe", "sea": "wave tide reef"}


def save(path, levels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(levels)).save(path, **options)
    return path


def write_idx(path, array):
    header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
    content = header + array.astype("uint8").tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def stripes(count, seed=0):
    """Noisy 12 x 12 images of stripes across, stripes down or none, and their labels."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    bars = np.tile(np.arange(12) // 2 % 2, (12, 1))
    patterns = np.array([bars.T, bars, np.full((12, 12), 0.5)])
    return (patterns[labels] * 180 + random.uniform(0, 70, (count, 12, 12))).astype("uint8"), labels


def class_folders(folder, count=90, seed=0):
    for index, (levels, label) in enumerate(zip(*stripes(count, seed), strict=True)):
        save(folder / ("across", "down", "plain")[label] / f"{index}.png", levels)
    return folder


def blob(random, shape):
    """A ball, and its picture in so much noise that no threshold finds it."""
    centre = random.uniform(0.3, 0.7, len(shape)) * shape
    distances = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)
    mask = distances < random.uniform(0.25, 0.35) * min(shape)
    return 90 + 45 * mask + random.normal(0, 25, shape), mask


def masked_images(folder, count=20):
    random = np.random.default_rng(0)
    for index in range(count):
        pixels, mask = blob(random, (24 + index, 40))
        save(folder / "images" / f"{index}.png", pixels.clip(0, 255).astype("uint8"))
        save(folder / "masks" / f"{index}.png", mask * np.uint8(255))
    return folder


def masked_volumes(folder, count=10):
    random, affine = (
        np.random.default_rng(0),
        np.array([[0, 2, 0, 5], [-1, 0, 0, 9], [0, 0, 3, 0], [0, 0, 0, 1.0]]),
    )
    for index in range(count):
        voxels, mask = blob(random, (20, 24, 14))
        for name, values in {
            "imagesTr": voxels.astype("int16"),
            "labelsTr": mask.astype("uint8"),
        }.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(values, affine), folder / name / f"{index}.nii.gz")
    return folder


def dots(folder, count=40):
    """A DeepLabCut project: a red square, and a green one that is at times unlabelled."""
    random, video = np.random.default_rng(0), folder / "labeled-data" / "video"
    rows = [["scorer", *"aaaa"], ["bodyparts", "red", "red", "green", "green"], ["coords", *"xyxy"]]
    for index in range(count):
        levels, points = np.zeros((80, 100, 3), "uint8"), random.integers(8, (92, 72), (2, 2))
        for channel, (x, y) in enumerate(points):
            levels[y - 4 : y + 5, x - 4 : x + 5, channel] = 255
        save(video / f"{index}.png", levels)
        rows.append(
            [f"labeled-data/video/{index}.png", *points[0], *(points[1] if index % 5 else ["", ""])]
        )
    with (video / "CollectedData_a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def sentences(path, count=150):
    random, filler = (
        np.random.default_rng(0),
        ["the", "a", "of", "my", "your", "that", "this", "some"],
    )
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["text", "label"])
        for index in range(count):
            label, words = list(TOPICS.items())[index % 3]
            chosen = [*random.choice(filler, random.integers(1, 8)), random.choice(words.split())]
            table.writerow([" ".join(random.permutation(chosen)), label])
    return path


def bars(path, count=80, shaded=False):
    """One upright bar of ink each, in either half. Or both bars, each in a shade of its own."""
    pictures = np.zeros((count, 16, 16), "uint8")
    pictures[::2, 2:14, 4:8] = pictures[1::2, 2:14, 8:12] = 255
    if shaded:
        shades = np.random.default_rng(0).integers(80, 256, (count, 1, 2))
        pictures[:, 2:14, 4:12] = shades.repeat(4, axis=2)
    np.save(path.with_suffix(".npy"), pictures)
    return path.with_suffix(".npy")


_SMALL = {"width": 8, "discriminator_width": 8}
# By trainer: what writes its data, and the flags that shrink its network to suit.
TOYS = {
    "gan": (
        lambda path: bars(path, shaded=True),
        _SMALL
        | {"noise_size": 4, "batch_size": 16, "validation_samples": 64, "test_samples": 64}
        | {"generator_average": 0.8},
    ),
    "spiral": (
        bars,
        _SMALL
        | {
            "image_size": 16,
            "grid_size": 4,
            "strokes": 4,
            "brush_radius": 2,
            "lstm_units": 8,
            "batch_size": 8,
        },
    ),
    "classifier": (class_folders, {"filters": "8,8", "batch_size": 16}),
    "segmenter": (masked_images, {"filters": "8,8", "patch_size": "16,16", "window_size": "32,32"}),
    "pose": (dots, {"image_size": 64, "stacks": 1, "width": 16, "batch_size": 4}),
    "text": (
        lambda path: sentences(path.with_suffix(".csv")),
        {"pretrained": "", "width": 32, "batch_size": 8},
    ),
}
