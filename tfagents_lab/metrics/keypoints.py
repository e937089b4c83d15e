"""The percentage of correct keypoints, as a share."""

import numpy as np


def pck(errors: np.ndarray, limits: np.ndarray) -> float:
    """Of `[N, K]` distances, NaN where a joint has no label, and each image's `[N]` limit."""
    return float((errors <= limits[:, None]).sum() / max(np.isfinite(errors).sum(), 1))
