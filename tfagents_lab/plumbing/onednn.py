"""oneDNN's kernels for convolutions, which TensorFlow uses unasked only on the newest CPUs."""

import os

_SWITCH = "TF_ENABLE_ONEDNN_OPTS"


def turn_on() -> None:
    """Asks for them, unless the user has decided. Call it before TensorFlow is imported."""
    os.environ.setdefault(_SWITCH, "1")


def is_turned_on() -> bool:
    return os.environ.get(_SWITCH) == "1"
