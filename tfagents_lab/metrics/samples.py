"""How like real `[N, D]` data some generated samples are."""

import numpy as np


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the squared distance of the Gaussians that fit them (Heusel et al., 2017)."""
    a, b = (_root_of_covariance(each) for each in (first, second))
    shared = np.linalg.svd(a @ b.T, compute_uv=False).sum()  # The trace of the product's root.
    gap = first.mean(axis=0, dtype=float) - second.mean(axis=0, dtype=float)
    return float(max(0, gap @ gap + (a**2).sum() + (b**2).sum() - 2 * shared))


def gaussian_samples(data: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draws from the Gaussian with the data's mean and full covariance."""
    root = _root_of_covariance(data)
    return data.mean(axis=0) + random.standard_normal((count, len(root))) @ root


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the `[N, M]` mean squared differences."""
    first, second = (each.reshape(len(each), -1).astype(float) for each in (first, second))
    sums = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.maximum(sums, 0) / first.shape[1]


def _root_of_covariance(data: np.ndarray) -> np.ndarray:
    """Returns R, such that R'R is the covariance."""
    centred = (data - data.mean(axis=0, dtype=float)) / np.sqrt(max(len(data) - 1, 1))
    return np.asarray(np.linalg.qr(centred, mode="r"))
