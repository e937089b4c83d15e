"""`--profile`: one short trace, for TensorBoard's Profile tab."""

import logging
import time
from pathlib import Path

import tensorflow as tf

_log = logging.getLogger(__name__)

_SECONDS = 0.3


def record_trace(folder: Path) -> None:
    """Traces what the workers' threads do in the next moment."""
    tf.profiler.experimental.start(str(folder))
    time.sleep(_SECONDS)
    tf.profiler.experimental.stop()
    _log.info("Wrote a trace to %s. To view it, `pip install xprof`.", folder / "plugins")
