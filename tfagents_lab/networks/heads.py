"""What an algorithm may ask a network for, and the names of a network's outputs.

The first head that is asked for has a number for each action. A network returns it as `logits`,
or for a Box of actions, as `mean`.
"""

from collections.abc import Mapping

Heads = Mapping[str, int]  # The number of outputs of each head, by its name.

POLICY = "policy"
Q = "q"
ADVANTAGE = "advantage"  # Beside `VALUE`, the two streams of a dueling network.
VALUE = "value"
LOG_STD = "log_std"  # Beside `POLICY`, a deviation for each observation. Draws are then squashed.
ACTION = "action"  # A deterministic policy's, before it is squashed.

FEATURES = "features"  # The input of the first head, for auxiliary losses.
RECONSTRUCTION_ERROR = "reconstruction_error"

FOR_ACTING = ("logits", "mean", LOG_STD, VALUE)
FOR_TRAINING_ONLY = (FEATURES, RECONSTRUCTION_ERROR)


def deviation(heads: Heads) -> str:
    """Returns where the deviation of Box actions comes from: a `head`, a `weight`, or `none`."""
    return "head" if LOG_STD in heads else "none" if ACTION in heads else "weight"


def squashes(heads: Heads) -> bool:
    """Says whether tanh brings Box actions within their bounds, as in SAC and TD3."""
    return deviation(heads) != "weight"
