"""Describes pictures by numbers, for comparing a generator's samples with real ones."""

import math
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config import commands
from tfagents_lab.data.vision import images
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation
from tfagents_lab.trainers.classifier import Classifier

_BATCH = 250
_THUMBNAIL = 16


def thumbnails(pictures: np.ndarray) -> np.ndarray:
    """Returns as `[N, D]` the pixels of `[N, H, W, C]`, shrunk to at most 16 x 16."""
    size = [min(side, _THUMBNAIL) for side in pictures.shape[1:3]]
    return tf.image.resize(pictures, size, "area").numpy().reshape(len(pictures), -1)


class ClassifierFeatures:
    """Describes pictures by the best checkpoint of a classifier's run."""

    def __init__(self, run_dir: Path) -> None:
        settings = commands.saved(run_dir)
        if settings.trainer != "classifier":
            raise InputError(f"--judge={run_dir}: expected a run of --trainer=classifier.")
        if getattr(settings, "model", ""):
            raise InputError(f"--judge={run_dir}: expected a classifier's run without --model.")
        trainer, self.step, _ = evaluation.load(settings, evaluation.best_or_latest(settings))
        assert isinstance(trainer, Classifier)
        self.classes = trainer.dataset.classes.names
        self._shape = trainer.dataset.shape
        network = trainer.final_network()
        both = keras.Model(network.input, [network.get_layer("head").input, network.output])
        self._infer = Compiled(both, any_batch_size=True)

    def __call__(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the `[N, D]` features that its head reads, and the `[N]` classes that it sees."""
        height, width, channels = self._shape
        results = []
        for some in np.array_split(pictures, math.ceil(len(pictures) / _BATCH)):
            fitted = [
                images.with_channels(images.resized(each, height, width), channels) for each in some
            ]
            results.append(self._infer(tf.constant(np.stack(fitted))))
        features, logits = (np.concatenate(each) for each in zip(*results, strict=True))
        return features, logits.argmax(axis=1)

    def with_shares(self, evaluation: Evaluation, seen: np.ndarray) -> Evaluation:
        """Adds each class's share of the samples, as a task, and the least of those shares."""
        shares = (np.bincount(seen, minlength=len(self.classes)) / len(seen)).tolist()
        tasks = {name: {"share": share} for name, share in zip(self.classes, shares, strict=True)}
        summary = {**evaluation.summary, "least_share": min(shares)}
        return Evaluation(summary, {**evaluation.tasks, **tasks}, evaluation.files)
