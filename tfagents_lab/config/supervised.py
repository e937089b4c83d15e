"""Settings of the classifier, the segmenter, and the pose and text trainers."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.data import DataSettings, TeacherSettings, parse_channels
from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError

_CHANNELS = "1 reads images as grey, and 3 in colour. If empty, 3 if any image has colour."
_JITTER = "Vary brightness and contrast by up to this share."
_CACHE = "The most that is kept of decoded images."


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassSettings(Settings):
    """Classes"""

    classes: tuple[str, ...] = setting(
        (), "Every label there may be, or a count N for 0 to N - 1. If empty, those in training."
    )
    label_smoothing: float = setting(
        0.0, "The share of a target that is spread over all classes.", low=0, below=1
    )
    dropout: float = setting(0.2, "The share of features dropped in training.", low=0, below=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(ClassSettings, TeacherSettings):
    """Classifier"""

    trainer: str = "classifier"
    image_size: tuple[int, ...] = setting(
        (),
        "Resize images to HEIGHT,WIDTH, or one side. If empty, the commonest size, at most 224.",
        low=1,
        high=4096,
    )
    channels: int | None = setting(None, _CHANNELS, parse=parse_channels)
    width_multiplier: float = setting(1.0, "Scales MobileNetV2's channels.", above=0, high=8)
    stride: int | None = setting(
        None, "Its total stride. If empty, 8 below 64 pixels, 16 below 128, and else 32."
    )
    pretrained: str = setting(
        "", "Start from imagenet, or from a weights file of keras.applications.MobileNetV2."
    )
    flip: bool = setting(False, "Mirror half of the training images, and predict from both views.")
    shift: float = setting(0.0, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, _JITTER, low=0, high=1)
    cutout: float = setting(0.0, "Blank a patch, of this share of each side.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.image_size) > 2:
            raise InputError("--image_size takes HEIGHT,WIDTH, or one side.")
        if self.stride not in (None, 8, 16, 32):
            raise InputError(f"--stride={self.stride}: expected 8, 16 or 32.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmenterSettings(TeacherSettings):
    """Segmenter"""

    trainer: str = "segmenter"
    batch_size: int = 8
    mask_values: tuple[int, ...] = setting(
        (), "Each class's value in a mask, background first. If empty, 0,255 or 0,1,2 and so on."
    )
    ignore_value: int | None = setting(None, "A mask's value for pixels that have no label.")
    channels: int | None = setting(None, _CHANNELS, parse=parse_channels)
    intensity_range: tuple[float, ...] = setting(
        (), "Of scans: LOW,HIGH become -1 and 1, as for CT. If empty, each is standardised."
    )
    filters: tuple[int, ...] = setting(
        (16, 32, 64, 128), "Channels of each level of the U-Net.", low=1, high=4096
    )
    patch_size: tuple[int, ...] = setting(
        (),
        "Of training: two sides, or three for volumes. If empty, 96,96 or 32,32,32.",
        low=1,
        high=4096,
    )
    window_size: tuple[int, ...] = setting(
        (), "Of inference. If empty, --patch_size.", low=1, high=4096, at_evaluation=True
    )
    window_overlap: float = setting(
        0.25, "The least share by which windows overlap.", low=0, high=0.9, at_evaluation=True
    )
    foreground_share: float = setting(
        0.33, "Of patches that are centred on a foreground class.", low=0, high=1
    )
    dice_weight: float = setting(
        0.5, "Dice's share of the loss. The rest is cross-entropy.", low=0, high=1
    )
    model_parallel: bool = setting(
        False,
        "Give each of --device some of the U-Net's stages, in place of some of the batch.",
        at_evaluation=True,
    )
    flip: bool = setting(False, "Mirror training patches at random, along every axis.")
    jitter: float = setting(0.0, _JITTER, low=0, high=1)
    noise: float = setting(0.0, "The deviation of noise that is added in training.", low=0)
    cache_megabytes: int = setting(256, _CACHE, low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.filters) <= 8:
            raise InputError("--filters takes one to eight numbers, such as 16,32,64.")
        if len(self.mask_values) == 1 or len(set(self.mask_values)) < len(self.mask_values):
            raise InputError("--mask_values takes two or more different values, such as 0,1,2,4.")
        if self.ignore_value in self.mask_values:
            raise InputError(f"--ignore_value={self.ignore_value} is one of --mask_values.")
        limits = self.intensity_range
        if limits and (len(limits) != 2 or limits[0] >= limits[1]):
            raise InputError("--intensity_range takes LOW,HIGH, such as -250,350.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(DataSettings):
    """Pose"""

    trainer: str = "pose"
    batch_size: int = 8
    image_size: int = setting(256, "The side of the network's square input.", low=64, high=2048)
    channels: int | None = setting(None, _CHANNELS, parse=parse_channels)
    stacks: int = setting(2, "Hourglasses in a row. The paper has 1, 2 and 8.", low=1, high=16)
    width: int = setting(256, "Channels of an hourglass.", low=8, high=2048)
    heatmap_sigma: float = setting(
        1.0, "The deviation of a target's peak, in heatmap pixels.", low=0.5
    )
    rotation: float = setting(30.0, "Turn training images by up to these degrees.", low=0, high=180)
    zoom: float = setting(0.25, "Scale them by up to this share.", low=0, high=0.9)
    shift: float = setting(0.0, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, _JITTER, low=0, high=1)
    flip: bool = setting(False, "Mirror half of them, and predict from both views.")
    flip_pairs: tuple[str, ...] = setting(
        (), "The joints that a mirror swaps, as a:b,c:d. If empty, those named left and right."
    )
    pck_threshold: float = setting(
        0.05,
        "A joint is right within this share of the image's longer side, or of a person's box.",
        above=0,
        at_evaluation=True,
    )
    cache_megabytes: int = setting(256, _CACHE, low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size % 64:
            raise InputError(f"--image_size={self.image_size}: expected a multiple of 64.")
        if not self.flip:
            self.refuse(["flip_pairs"], "a run without --flip")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(ClassSettings, DataSettings):
    """Text"""

    trainer: str = "text"
    batch_size: int = 32
    dropout: float = 0.1
    clip_norm: float = 1.0
    text_column: str = setting(
        "",
        "Its name or, in a file with no header, its number from 1. If empty, it is looked for.",
        at_evaluation=True,
    )
    label_column: str = setting("", "Likewise.", at_evaluation=True)
    max_tokens: int = setting(128, "Longer texts are cut to this.", low=3, high=8192)
    token_dropout: float = setting(
        0.0, "The share of tokens that training replaces with the unknown one.", low=0, below=1
    )
    pretrained: str = setting(
        "", "Start from a folder of ALBERT's files, or from hf://albert/albert-base-v2."
    )
    tokenizer: Path | None = setting(
        None, "A SentencePiece model. If empty, one is learnt from the training texts."
    )
    vocabulary_size: int = setting(4000, "The most tokens to learn.", low=16, high=1_000_000)
    embedding_size: int = setting(64, "Of a token, before it is projected.", low=1, high=4096)
    width: int = setting(128, "Of the shared layer.", low=1, high=8192)
    layers: int = setting(2, "How often that layer is applied.", low=1, high=96)
    heads: int = setting(4, "Of its attention.", low=1, high=128)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrained:
            own = ["tokenizer", "vocabulary_size", "embedding_size", "width", "layers", "heads"]
            self.refuse(own, "--pretrained, which brings its own")
        if self.width % self.heads:
            raise InputError(f"--width={self.width} must be a multiple of --heads={self.heads}.")
