"""Temperature scaling (Guo et al., 2017), of `[N, C]` logits and `[N]` labels."""

import numpy as np

_BINS = 15
_COLDEST, _HOTTEST = 0.05, 20.0


def log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The T at which `logits / T` has the least cross-entropy.

    That is convex in 1 / T, so bisection on its slope finds the minimum. Without a single error
    it has none, but falls for ever as T does: such logits are left as they are.
    """
    if (logits.argmax(axis=1) == labels).all():
        return 1.0
    gaps = logits - logits[np.arange(len(labels)), labels][:, None]
    low, high = _COLDEST, _HOTTEST
    for _ in range(24):
        middle = (low * high) ** 0.5
        overconfident = (np.exp(log_softmax(logits / middle)) * gaps).sum(dtype=float) > 0
        low, high = (middle, high) if overconfident else (low, middle)
    return middle


def expected_error(logits: np.ndarray, labels: np.ndarray) -> float:
    """ECE: the gap between confidence and accuracy, averaged over bins of confidence."""
    confidence = np.exp(log_softmax(logits.astype(float)).max(axis=1))
    bins = np.ceil(confidence * _BINS).astype(int)
    gaps = np.bincount(bins, weights=(logits.argmax(axis=1) == labels) - confidence)
    return float(np.abs(gaps).sum() / len(labels))
