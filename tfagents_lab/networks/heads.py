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

FEATURES = "features"  # The input of the first head, for auxiliary losses.
RECONSTRUCTION_ERROR = "reconstruction_error"

FOR_ACTING = ("logits", "mean", "log_std", VALUE)
FOR_TRAINING_ONLY = (FEATURES, RECONSTRUCTION_ERROR)
