"""Scores of a classifier, from what is kept of its logits: a few numbers for each example."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tfagents_lab.metrics.calibration import log_softmax

_GUESSES = 5


class Guesses(NamedTuple):
    """The likeliest classes of N examples. As in `argmax`, the first of equals comes first."""

    classes: np.ndarray  # [N, at most 5]
    probabilities: np.ndarray  # The same shape, at the temperature.
    raw_confidence: np.ndarray  # [N] the first one's probability, without the temperature.

    @classmethod
    def of(cls, logits: np.ndarray, temperature: float = 1.0) -> Self:
        """Returns those of `[N, C]` logits."""
        rows = np.arange(len(logits))
        left = logits.copy()
        ranked = []
        for _ in range(min(_GUESSES, logits.shape[1])):
            ranked.append(left.argmax(axis=1))
            left[rows, ranked[-1]] = -np.inf
        classes = np.stack(ranked, axis=1)
        calibrated = np.take_along_axis(log_softmax(logits / temperature), classes, axis=1)
        return cls(classes, np.exp(calibrated), np.exp(log_softmax(logits).max(axis=1)))

    @classmethod
    def joined(cls, pieces: Sequence[Self], places: np.ndarray) -> Self:
        """Returns the pieces as one, with the i-th of all their rows put at `places[i]`."""
        order = np.argsort(places)
        return cls(*(np.concatenate(field)[order] for field in zip(*pieces, strict=True)))

    def top_k(self, labels: np.ndarray, k: int) -> float:
        """Returns the share of the `[N]` labels that are among the first `k` guesses."""
        return float((self.classes[:, :k] == labels[:, None]).any(axis=1).mean())


def confusion(chosen: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Returns the `[true, predicted]` counts."""
    cells = labels.astype(np.int64) * classes + chosen
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def by_class(chosen: np.ndarray, labels: np.ndarray) -> dict[int, dict[str, float]]:
    """Returns the scores of each class that is a label or is chosen. A ratio of nothing is 0."""
    present = np.union1d(labels, chosen).tolist()
    true, predicted, right = (
        np.bincount(each, minlength=present[-1] + 1).tolist()
        for each in (labels, chosen, labels[labels == chosen])
    )
    return {
        number: {
            "recall": right[number] / max(true[number], 1),
            "precision": right[number] / max(predicted[number], 1),
            "f1": 2 * right[number] / (true[number] + predicted[number]),
        }
        for number in present
    }
