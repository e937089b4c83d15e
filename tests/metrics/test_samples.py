import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.metrics import samples


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_frechet_distance_is_that_of_the_formula(seed, size):
    random = np.random.default_rng(seed)
    x, y = (
        random.normal(shift, 1, (30, size)) @ random.normal(size=(size, size)) for shift in (0, 1)
    )
    a, b = (np.atleast_2d(np.cov(each.T)) for each in (x, y))
    wanted = np.sum((x.mean(0) - y.mean(0)) ** 2) + np.trace(
        a + b - 2 * scipy.linalg.sqrtm(a @ b).real
    )
    assert samples.frechet_distance(x, y) == pytest.approx(wanted, rel=1e-4, abs=1e-6)


def test_gaussian_samples_have_the_datas_moments():
    random = np.random.default_rng(0)
    data = random.random((50, 3)) @ random.random((3, 3))
    drawn = samples.gaussian_samples(data, 50_000, random)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(data.T), rtol=0.05)
    np.testing.assert_allclose(drawn.mean(axis=0), data.mean(axis=0), atol=0.01)
