"""The percentage of correct keypoints, as a share."""

import numpy as np


def pck(errors: np.ndarray, limits: np.ndarray) -> float:
    """Returns the share of `[N, K]` distances within their image's `[N]` limit.

    A distance is NaN where a joint has no label.
    """
    return float((errors <= limits[:, None]).sum() / max(np.isfinite(errors).sum(), 1))
