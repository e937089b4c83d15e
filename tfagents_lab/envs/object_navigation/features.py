"""Turns recorded shots into the `[1, channels, 3, 4]` feature maps that an agent sees."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from tfagents_lab.config.worlds.object_navigation import ObjectRecordingSettings

if TYPE_CHECKING:
    from tfagents_lab.envs.doom.camera import Shot

Extractor = Callable[[Sequence["Shot"]], Sequence[np.ndarray]]

_BLOCK = 10  # Pixels along a block.
_CELL = 4  # Blocks along a cell.
_HALF_NEAR = 8  # The depth at which nearness is one half.
_RESNET_WEIGHTS = "hf://timm/resnet18.a1_in1k"
# The objects are a few pixels across, so the later stages' maps are too coarse for them.
_RESNET_STAGES = 2
_RESNET_STRIDE = 8
_RESNET_SCALE = 0.25  # Brings its features near 1.


def make_extractor(settings: ObjectRecordingSettings) -> Extractor:
    if settings.views == "blocks":
        return lambda shots: [_blocks(shot) for shot in shots]
    return _resnet18()


def _blocks(shot: "Shot") -> np.ndarray:
    """Returns 64 channels: the colour and nearness of each cell's 4 x 4 blocks."""
    colours, distances = (
        np.asarray(Image.fromarray(each).reduce(_BLOCK), np.float32)
        for each in (shot.frame, shot.depth)
    )
    blocks = np.dstack([colours / 255, _HALF_NEAR / (_HALF_NEAR + distances)]).astype(np.float16)
    cells = blocks.reshape(len(blocks) // _CELL, _CELL, -1, blocks.shape[2] * _CELL)
    return cells.transpose(1, 3, 0, 2).reshape(1, -1, len(cells), cells.shape[2])


def _resnet18() -> Extractor:
    """Gives each cell the largest value of each of 128 channels, so that small objects count."""
    import tensorflow as tf  # Only these features need it, and it takes seconds to import.

    from tfagents_lab.networks import resnet

    network = resnet.frozen(_RESNET_WEIGHTS, "resnet18", _RESNET_STAGES)
    cell = _BLOCK * _CELL // _RESNET_STRIDE

    @tf.function(reduce_retracing=True)
    def pooled(frames: tf.Tensor) -> tf.Tensor:
        maps = tf.nn.max_pool2d(network(tf.cast(frames, tf.float32) / 255), cell, cell, "VALID")
        return tf.cast(_RESNET_SCALE * tf.transpose(maps, [0, 3, 1, 2]), tf.float16)

    return lambda shots: list(pooled(np.stack([shot.frame for shot in shots])).numpy()[:, None])
