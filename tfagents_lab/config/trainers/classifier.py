"""Settings of the image classifier."""

import dataclasses
from typing import Self

from tfagents_lab.config.data.images import LabelledImageSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import options, setting, unused
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import TeacherSettings
from tfagents_lab.config.trainers.model import ModelSettings
from tfagents_lab.errors import InputError

# The blocks in each of a ResNet's four stages.
RESNETS = {
    "resnet18": (2, 2, 2, 2),
    "resnet34": (3, 4, 6, 3),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
    "resnet152": (3, 8, 36, 3),
}
AUTO = "auto"
CONVNET = "convnet"
MOBILENET = "mobilenet"
NO_WEIGHTS = "none"
_OF_MOBILENET = ("width_multiplier", "stride")
_BACKBONE = "network/backbone"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(ModelSettings, ClassSettings, LabelledImageSettings, TeacherSettings):
    """Classifier"""

    trainer: str = "classifier"
    batch_size: int = 32
    keep_checkpoints: int = 2  # One of a ResNet is over 130 MB.
    learning_rate: float = 3e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    network: str = setting(
        AUTO,
        "With auto, photos get a pretrained resnet18 and other images a convnet, unless another "
        "flag belongs to one network.",
        choices=(AUTO, CONVNET, MOBILENET, *RESNETS),
        formerly=MOBILENET,
    )
    pretrained: str = setting(
        "",
        "For a ResNet, hf://timm/MODEL or a .safetensors or .pth file; if empty, timm's. For "
        f"MobileNetV2, imagenet or a Keras .h5 file. {NO_WEIGHTS} trains from scratch.",
    )
    filters: tuple[int, ...] = setting(
        (),
        "Channels of each of a convnet's stages. If empty, by the images' size.",
        low=1,
        high=4096,
    )
    width_multiplier: float = setting(
        0.5, "Scales MobileNetV2's channels. With --pretrained, the default is 1.", above=0, high=8
    )
    stride: int | None = setting(
        None, "Its total stride: 8, 16 or 32. If empty, it follows from the images' size."
    )

    cutmix: bool = unused(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_beside_model("network", "filters", "pretrained", "dropout", *_OF_MOBILENET)
        if self.stride not in (None, 8, 16, 32):
            raise InputError(f"--stride={self.stride}: expected 8, 16 or 32.")
        if len(self.filters) > 8:
            raise InputError("--filters takes one to eight numbers, such as 24,48,96.")
        if not self.model:
            self._choose_by_flags()
        if self.network == MOBILENET and self.weights:
            self.derive(width_multiplier=1.0, learning_rate=3e-4)
        elif self.init_from or self.model:
            self.derive(learning_rate=1e-3)
        if self.mean_teacher:
            self.derive(jitter=0.2, cutout=0.35)

    @property
    def weights(self) -> str:
        """Where the network's first weights come from, or nothing if it learns from scratch."""
        if self.pretrained:
            return "" if self.pretrained == NO_WEIGHTS else self.pretrained
        from_hub = self.network in RESNETS and not self.init_from
        return f"hf://timm/{self.network}.a1_in1k" if from_hub else ""

    @property
    def suits_onednn(self) -> bool:
        several = self.batch_size >= 2 * self.batch_shards
        return several and self.network != MOBILENET and not self.model

    def with_network(self, network: str) -> Self:
        """Returns the settings once the data or the first weights have decided the network."""
        chosen = self.replaced(network=network)
        free = self.train_only or (_BACKBONE,)
        learns = any(_BACKBONE.startswith(each) or each.startswith(_BACKBONE) for each in free)
        if network in RESNETS and chosen.weights and learns and self.learning_rate:
            rate = self.pretrained_learning_rate
            return chosen.replaced(
                pretrained_learning_rate=self.learning_rate / 10 if rate is None else rate
            )
        return chosen

    def default_steps(self, examples: int) -> int:
        if self.network in RESNETS and self.pretrained != NO_WEIGHTS:
            return self.steps_for(examples, epochs=8, least=60, most=20_000)
        return self.steps_for(examples, epochs=10, least=300, most=100_000)

    def _choose_by_flags(self) -> None:
        """Selects the network that a flag belongs to. A typed flag counts before a file's."""
        owners = dict.fromkeys(_OF_MOBILENET, MOBILENET) | {"filters": CONVNET}
        if self.pretrained == "imagenet" or self.pretrained.endswith((".h5", ".hdf5", ".keras")):
            owners["pretrained"] = MOBILENET
        has_resnet_weights = self.pretrained not in ("", NO_WEIGHTS) and "pretrained" not in owners
        # A run's flags.cfg spells out every flag, so beside --network, a default says nothing.
        defaults = {
            each.name for each in options(type(self)) if getattr(self, each.name) == each.default
        }
        telling = owners.keys() - (defaults if "network" in self.given else set())
        for layer in (self._typed, self._included):
            chosen = [owners[flag] for flag in owners if flag in telling & layer]
            if chosen and self.network == AUTO and not has_resnet_weights:
                object.__setattr__(self, "network", chosen[0])
        if has_resnet_weights and self.network in (CONVNET, MOBILENET):
            raise InputError(f"--pretrained={self.pretrained} is not for --network={self.network}.")
        if has_resnet_weights or self.network != AUTO:
            context = "a ResNet" if has_resnet_weights else f"--network={self.network}"
            self.refuse([flag for flag, owner in owners.items() if owner != self.network], context)
