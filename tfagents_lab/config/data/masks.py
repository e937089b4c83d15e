"""How images and scans with masks are read, and cut into patches."""

import dataclasses

from tfagents_lab.config.data.files import FileSettings
from tfagents_lab.config.data.images import (
    CACHE_HELP,
    CHANNELS_HELP,
    JITTER_HELP,
    UnlabelledSettings,
    parse_channels,
)
from tfagents_lab.config.mask_values import MaskValue
from tfagents_lab.config.settings import setting
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class MaskSettings(UnlabelledSettings, FileSettings):
    """Segmenter"""

    mask_kind: str = setting(
        "auto",
        "Whether a mask's values are classes, or number the objects of one class.",
        choices=("auto", "classes", "instances"),
        formerly="classes",
    )
    mask_values: tuple[MaskValue, ...] = setting(
        (), "Each class's value or #rrggbb colour, background first. If empty, from the masks."
    )
    ignore_value: MaskValue | None = setting(
        None, "A mask's value or colour for pixels that have no label."
    )
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    intensity_range: tuple[float, ...] = setting(
        (), "Of scans: LOW,HIGH become -1 and 1, as for CT. If empty, each is standardised."
    )
    spacing: tuple[float, ...] = setting(
        (),
        "Scans are resampled to these millimetres rightward, forward and up. If empty, the median.",
        above=0,
    )
    filters: tuple[int, ...] = setting(
        (), "Channels of each level of the U-Net. If empty, by the data.", low=1, high=4096
    )
    patch_size: tuple[int, ...] = setting(
        (),
        "Of training: two sides, or three for volumes. If empty, by the objects' size.",
        low=1,
        high=4096,
    )
    window_size: tuple[int, ...] = setting(
        (), "Of inference. If empty, --patch_size.", low=1, high=4096, at_evaluation=True
    )
    foreground_share: float = setting(
        0.33, "Of patches that are centred on a foreground class.", low=0, high=1
    )
    flip: bool = setting(False, "Mirror training patches at random, along every axis.")
    jitter: float = setting(0.3, JITTER_HELP, low=0, high=1)
    noise: float = setting(0.1, "The deviation of noise that is added in training.", low=0)
    cache_megabytes: int = setting(2000, CACHE_HELP, low=0, may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.filters) > 8:
            raise InputError("--filters takes one to eight numbers, such as 16,32,64.")
        if len(self.mask_values) == 1 or len(set(self.mask_values)) < len(self.mask_values):
            raise InputError("--mask_values takes two or more different values, such as 0,1,2,4.")
        if self.ignore_value in self.mask_values:
            raise InputError(f"--ignore_value={self.ignore_value} is one of --mask_values.")
        limits = self.intensity_range
        if limits and (len(limits) != 2 or limits[0] >= limits[1]):
            raise InputError("--intensity_range takes LOW,HIGH, such as -250,350.")
        if len(self.spacing) not in (0, 3):
            raise InputError("--spacing takes three lengths in millimetres, such as 1,1,2.5.")
        if self.mask_kind == "instances":
            self.refuse(["mask_values"], "--mask_kind=instances")
