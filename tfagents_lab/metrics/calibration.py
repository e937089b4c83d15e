"""Temperature scaling (Guo et al., 2017), of `[N, C]` logits and `[N]` labels."""

import numpy as np

_BINS = 15
_COLDEST = 0.05
_HOTTEST = 20.0


def log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Returns the T at which `logits / T` has the least cross-entropy.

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


def expected_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Returns the ECE of `[N]` guesses: the gap of confidence to accuracy, averaged over bins."""
    bins = np.ceil(confidence * _BINS).astype(int)
    gaps = np.bincount(bins, weights=right - confidence.astype(float))
    return float(np.abs(gaps).sum() / len(right))
