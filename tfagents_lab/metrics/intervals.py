"""The confidence interval of a mean over a few independent runs."""

import numpy as np

_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # For 2 to 10 runs.


def mean_and_margin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean over the first axis, and half its 95% interval by Student's t.

    That is NaN for one run.
    """
    mean = values.mean(axis=0)
    freedom = len(values) - 1
    if not freedom:
        return mean, np.full_like(mean, np.nan)
    # Past the table, the Cornish-Fisher series is right to three digits.
    far = 1.95996 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
    quantile = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else far
    return mean, quantile * values.std(axis=0, ddof=1) / np.sqrt(len(values))
