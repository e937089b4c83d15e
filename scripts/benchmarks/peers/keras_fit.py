"""Keras's `fit` on the network, data and optimizer of `fashion_judge`, unaugmented."""

import argparse
import os
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf

from scripts.benchmarks.peers.metrics import Metrics
from tfagents_lab.config import commands
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.trainers.classifier import Classifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--run_dir", type=Path, required=True)
    flags = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(flags.threads)

    settings = commands.for_train(["--flagfile=fashion_judge"])
    assert isinstance(settings, ClassifierSettings)
    ours = Classifier(settings)
    size = settings.batch_size
    examples = [ours.dataset.example(record, None) for record in ours.dataset.splits.train]
    arrays = tuple(np.stack([each[name] for each in examples]) for name in ("inputs", "label"))
    batches = tf.data.Dataset.from_tensor_slices(arrays).shuffle(len(examples)).repeat()
    batches = batches.batch(size, drop_remainder=True).prefetch(tf.data.AUTOTUNE)

    optimizer = keras.optimizers.AdamW(
        settings.learning_rate, settings.weight_decay, global_clipnorm=settings.clip_norm
    )
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    ours.network.compile(
        optimizer,
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy", keras.metrics.SparseTopKCategoricalAccuracy()],
        jit_compile=False,  # On a CPU, XLA is four times as slow here.
    )
    metrics = Metrics(flags.run_dir)

    def note(batch: int, logs: dict[str, Any]) -> None:
        metrics.log((batch + 1) * size, "Loss", logs["loss"])

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=note)
    ours.network.fit(
        batches, steps_per_epoch=flags.steps // size, callbacks=[callback], verbose=0, shuffle=False
    )


if __name__ == "__main__":
    main()
