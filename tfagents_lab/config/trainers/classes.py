"""Settings that the image and the text classifier share."""

import dataclasses

from tfagents_lab.config.data.files import LabelSettings
from tfagents_lab.config.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassSettings(LabelSettings):
    """Classes"""

    class_weights: str = setting(
        "auto",
        "In the loss, balanced gives every class the same total weight, and auto gives each at "
        "least a quarter of the commonest's.",
        choices=("auto", "balanced", "none"),
        formerly="none",
    )
    label_smoothing: float = setting(
        0.0, "The share of a target that is spread over all classes.", low=0, below=1
    )
    dropout: float = setting(0.2, "The share of features dropped in training.", low=0, below=1)
