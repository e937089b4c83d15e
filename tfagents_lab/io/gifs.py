"""Animations that play in any browser."""

import io
from collections.abc import Sequence

from PIL import Image


def encode(frames: Sequence[Image.Image], milliseconds: int | list[int]) -> bytes:
    """Encodes a GIF that loops. The time is one for all frames, or one for each."""
    file = io.BytesIO()
    frames[0].save(
        file, "GIF", save_all=True, append_images=frames[1:], duration=milliseconds, loop=0
    )
    return file.getvalue()
