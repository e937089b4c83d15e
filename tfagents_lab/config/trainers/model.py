"""The setting by which a user's model takes the place of a trainer's own network on images."""

import dataclasses

from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """Own model"""

    model: str = setting(
        "",
        "Your module:function(input_shape, outputs), whose Keras model replaces the built-in "
        "network.",
        parse=parse_function,
        from_python=True,
        at_evaluation=True,
    )

    def refuse_beside_model(self, *flags: str) -> None:
        """Refuses these flags of the built-in network if `--model` takes its place."""
        if self.model:
            self.refuse(flags, "a run with --model")
