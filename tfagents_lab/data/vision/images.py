"""Images as `[H, W, C]` numbers from 0 to 1, whatever their files' mode and depth."""

import contextlib
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tfagents_lab.data.vision import deep_images, levels
from tfagents_lab.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm")
MAX_PIXELS = 80_000_000

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM")  # Others may start a program.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We refuse sooner.


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Yields Pillow's image, decoded, and turned as a viewer shows it."""
    with _decoding(path), Image.open(path, formats=_FORMATS) as image:
        deep_images.require_room(*image.size, MAX_PIXELS)
        if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
            raise ValueError("it is a stack of pages. Save them apart, or as NIfTI")
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        yield image


def read(path: Path, any_range: bool = False, stored: bool = False) -> np.ndarray:
    """Returns the levels of `read_levels`, scaled by the full range of their type."""
    raw = read_levels(path, stored)
    if not any_range and not levels.fit(levels.span(raw), {}):
        raise InputError(f"{path}: expected 8 or 16 bits, or floats from 0 to 1.")
    return levels.scaled(raw, {})


def read_levels(path: Path, stored: bool = False) -> np.ndarray:
    """Returns the file's own numbers, `[H, W, C]`, with one channel unless it has colour.

    What is transparent lies on white. A `stored` run gets the 8 bits of colour that it trained on.
    """
    with _decoding(path):
        if stored or (raw := deep_images.read(path, MAX_PIXELS)) is None:
            raw = _pillow_levels(path)
        if raw.dtype.kind == "f" and not np.isfinite(raw).all():
            raise ValueError("some of its pixels are not numbers")
    grey = all(np.array_equal(raw[..., 0], raw[..., i]) for i in range(1, raw.shape[2]))
    return raw[..., :1] if grey else raw


def usual_shape(shapes: Sequence[tuple[int, ...]], largest_side: int) -> dict[str, Any]:
    """Returns the commonest size, shrunk to the limit, and 3 channels if any has colour."""
    size = Counter(shape[:2] for shape in shapes).most_common(1)[0][0]
    scale = min(1, largest_side / max(size))
    return {
        "image_size": [max(1, round(side * scale)) for side in size],
        "channels": max(shape[2] for shape in shapes),
    }


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    if pixels.shape[-1] == channels:
        return pixels
    return (pixels @ _LUMA)[..., None] if channels == 1 else pixels.repeat(channels, axis=-1)


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    planes = [plane.resize((width, height), Image.Resampling.BILINEAR) for plane in _planes(pixels)]
    return _joined(planes)


def warped(pixels: np.ndarray, side: int, to_source: np.ndarray) -> np.ndarray:
    """Returns a square whose point p shows `to_source @ p`, with (0, 0) a corner, on black."""
    arguments = Image.Transform.AFFINE, to_source[:2].ravel().tolist(), Image.Resampling.BILINEAR
    return _joined([plane.transform((side, side), *arguments) for plane in _planes(pixels)])


def to_png(picture: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return file.getvalue()


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: cannot be decoded: it is damaged, or not an image.") from None
    except Exception as error:  # The decoders raise many kinds.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be decoded: {cause}.") from None


def _pillow_levels(path: Path) -> np.ndarray:
    with opened(path) as image:
        if image.mode.startswith(("I", "F")):
            return np.asarray(image)[..., None]
        if image.has_transparency_data:
            paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(paper, image.convert("RGBA"))
        return np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB")))


def _joined(planes: list[Image.Image]) -> np.ndarray:
    return np.dstack([np.asarray(plane) for plane in planes])


def _planes(pixels: np.ndarray) -> list[Image.Image]:
    return [Image.fromarray(plane) for plane in np.moveaxis(pixels, -1, 0)]
