"""Of `[N, C]` logits and `[N]` labels."""

import numpy as np


def top_k(logits: np.ndarray, labels: np.ndarray, k: int) -> float:
    """The share of labels among the `k` largest. As in `argmax`, the first of equals wins."""
    own = np.take_along_axis(logits, labels[:, None], axis=1)
    earlier = np.arange(logits.shape[1]) < labels[:, None]
    return float(np.mean(((logits > own) | ((logits == own) & earlier)).sum(axis=1) < k))


def confusion(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[true, predicted]` counts."""
    count = logits.shape[1]
    cells = labels.astype(np.int64) * count + logits.argmax(axis=1)
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def by_class(logits: np.ndarray, labels: np.ndarray) -> dict[int, dict[str, float]]:
    """Of each class that is a label or a prediction. A ratio of nothing counts as 0."""
    chosen = logits.argmax(axis=1)
    true, predicted, right = (
        np.bincount(each, minlength=logits.shape[1]).tolist()
        for each in (labels, chosen, labels[labels == chosen])
    )
    return {
        number: {
            "recall": right[number] / max(true[number], 1),
            "precision": right[number] / max(predicted[number], 1),
            "f1": 2 * right[number] / (true[number] + predicted[number]),
        }
        for number in np.union1d(labels, chosen).tolist()
    }
