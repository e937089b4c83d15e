"""Images with more than 8 bits in a channel, which Pillow cuts to 8 or cannot open."""

import struct
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from tfagents_lab.plumbing import extras

with extras.needed("data"):
    import imagecodecs
    import tifffile

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_HEADER = struct.Struct(">8s16xBB")  # The signature, the bit depth and the colour type.
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.MINISWHITE)
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def read(path: Path, most_pixels: int) -> np.ndarray | None:
    """Returns the `[H, W, C]` levels, upright and laid on white, or None if Pillow keeps all bits.

    It raises whatever its decoders raise.
    """
    with path.open("rb") as file:
        start = file.read(_PNG_HEADER.size).ljust(_PNG_HEADER.size)
    signature, depth, colour_type = _PNG_HEADER.unpack(start)
    if start.startswith(_TIFF_STARTS):
        return _read_tiff(path, most_pixels)
    if signature == _PNG_SIGNATURE and depth == 16 and colour_type:
        return _read_png(path, most_pixels)
    if start.startswith(b"P6"):
        return _read_ppm(path, most_pixels)
    return None


def require_room(width: int, height: int, most_pixels: int) -> None:
    """Raises `ValueError` for an image that is too large to decode."""
    if width * height > most_pixels:
        raise ValueError(f"it has more than the limit of {most_pixels:,} pixels")


def _read_png(path: Path, most_pixels: int) -> np.ndarray:
    with Image.open(path, formats=["PNG"]) as image:
        require_room(*image.size, most_pixels)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    levels = imagecodecs.png_decode(path.read_bytes())
    return _upright(_on_white(levels) if levels.shape[2] in (2, 4) else levels, orientation)


def _read_ppm(path: Path, most_pixels: int) -> np.ndarray | None:
    with Image.open(path, formats=["PPM"]) as image:
        require_room(*image.size, most_pixels)
        decoder, _, offset, arguments = image.tile[0]
    if decoder == "raw" or not isinstance(arguments, tuple) or (white := arguments[-1]) <= 255:
        return None
    levels = np.fromfile(path, ">u2", 3 * image.width * image.height, offset=offset)
    return (levels * (65535 / white)).round().astype(np.uint16).reshape(*image.size[::-1], 3)


def _read_tiff(path: Path, most_pixels: int) -> np.ndarray | None:
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise ValueError("it is damaged")
        page = file.pages.first
        if page.bitspersample <= 8:
            return None
        if page.imagedepth > 1 or not all(other.aspage().is_reduced for other in file.pages[1:]):
            raise ValueError("it is a stack of pages. Save them apart, or as NIfTI")
        require_room(page.imagewidth, page.imagelength, most_pixels)
        alpha = any(extra in _ALPHA for extra in page.extrasamples)
        alpha |= page.photometric == tifffile.PHOTOMETRIC.RGB and page.samplesperpixel == 4
        known = page.photometric in (*_GREY, tifffile.PHOTOMETRIC.RGB)
        if not known or page.samplesperpixel - alpha not in (1, 3):
            raise ValueError(f"its {page.samplesperpixel} channel(s) are neither grey nor RGB")
        levels = page.asarray(maxworkers=1)
        orientation = page.tags.valueof("Orientation", 1)
    levels = np.moveaxis(levels, 0, -1) if page.axes == "SYX" else np.atleast_3d(levels)
    if levels.dtype.kind not in "iuf":
        raise ValueError("its pixels are no real numbers")
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and levels.dtype.kind == "u":
        levels = 2**page.bitspersample - 1 - levels
    return _upright(_on_white(levels) if alpha else levels, orientation)


def _on_white(levels: np.ndarray) -> np.ndarray:
    """Returns the channels but the last, which says how opaque they are."""
    colours, alpha = levels[..., :-1], levels[..., -1:]
    white = alpha.max()  # Also where the levels use only a part of their type's range.
    if alpha.min() == white:
        return colours
    opacity = alpha / np.float32(white)
    mixed = opacity * colours + (1 - opacity) * white
    return (mixed if levels.dtype.kind == "f" else mixed.round()).astype(levels.dtype)


def _upright(levels: np.ndarray, orientation: int) -> np.ndarray:
    """Turns and mirrors an image as its EXIF orientation, from 1 to 8, says."""
    if orientation in (5, 6, 7, 8):
        levels = levels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return levels[::down, ::across]
