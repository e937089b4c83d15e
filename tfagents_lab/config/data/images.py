"""How images with a class, and real pictures for a discriminator, are read."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.data.files import FileSettings, GroupSettings, LabelSettings
from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError

CHANNELS_HELP = "1 reads images as grey, and 3 in colour. If empty, 3 if any image has colour."
JITTER_HELP = "Vary brightness and contrast by up to this share."
CACHE_HELP = "The most that is kept of decoded images."


def parse_channels(text: str) -> int | None:
    if text not in ("", "1", "3"):
        raise ValueError("expected 1, for grey, or 3, for colour")
    return int(text) if text else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImageTableSettings(GroupSettings, FileSettings):
    """A table of image files"""

    file_column: str = setting(
        "",
        "Its name or, in a table with no header, its number from 1. If empty, it is looked for.",
        at_evaluation=True,
    )
    label_column: str = setting("", "The same for the labels.", at_evaluation=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnlabelledSettings(Settings):
    """Mean teacher"""

    unlabelled_data: Path | None = setting(None, "More images, which need no labels.")
    teacher_noise: bool = setting(
        True,
        "The teacher has dropout, its batch's statistics, and a flip and shift of its own.",
        formerly="false",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelledImageSettings(LabelSettings, UnlabelledSettings, ImageTableSettings):
    """Classifier"""

    image_size: tuple[int, ...] = setting(
        (),
        "Resize images to HEIGHT,WIDTH, or one side. If empty, their usual size, but no more than "
        "suits their number and the network.",
        low=1,
        high=4096,
    )
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    flip: bool = setting(False, "Mirror half of the training images, and predict from both views.")
    shift: float = setting(0.06, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, JITTER_HELP, low=0, high=1)
    cutout: float = setting(0.0, "Blank a patch, of this share of each side.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.image_size) > 2:
            raise InputError("--image_size takes HEIGHT,WIDTH, or one side.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PictureSettings(ImageTableSettings):
    """Real pictures and the discriminator"""

    label: tuple[str, ...] = setting((), "Use only the pictures with these labels. If empty, all.")
    binarize: bool = setting(False, "Round each pixel to black or white.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.label:
            self.refuse(["label_column"], "a run without --label")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResizedPictureSettings(PictureSettings):
    """GAN"""

    image_size: tuple[int, ...] = setting(
        (),
        "Resize pictures to HEIGHT,WIDTH, or one side. If empty, the commonest size, at most 64.",
        low=1,
        high=512,
    )
    channels: int | None = setting(
        None, "1 for grey, or 3. If empty, 3 if any has colour.", parse=parse_channels
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.image_size) > 2:
            raise InputError("--image_size takes HEIGHT,WIDTH, or one side.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DrawingSettings(PictureSettings):
    """SPIRAL"""

    image_size: int = setting(64, "The canvas's side.", low=8, high=512)
    light_on_dark: bool | None = setting(
        None, "Whether the data's ink is light. If empty, the edges tell.", at_evaluation=True
    )
    conditional: bool = setting(True, "Copy a target, rather than paint anything like the data.")
