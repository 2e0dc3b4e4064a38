import numpy as np
import pytest

from symgeo import models


def hyperbolic(a, b):
    """The Fisher-Rao distance between normal laws."""
    squares = (a[..., 0] - b[..., 0]) ** 2 / 2 + (a[..., 1] - b[..., 1]) ** 2
    return np.sqrt(2) * np.arccosh(1 + squares / (2 * a[..., 1] * b[..., 1]))


def test_distances_between_normal_laws_are_hyperbolic():
    rng = np.random.default_rng(0)
    a, b = (np.column_stack([rng.normal(0, 3, 40), rng.lognormal(0, 1, 40)]) for _ in range(2))
    assert models.normal.geodesics.distance(a, b) == pytest.approx(hyperbolic(a, b), rel=1e-7)


def test_exp_undoes_log():
    geodesics, point = models.gamma.geodesics, [2.0, 1.0]
    targets = np.array([[2.0, 1.0], [3.0, 0.5], [0.5, 8.0], [40.0, 3.0]])
    assert geodesics.exp(point, geodesics.log(point, targets)) == pytest.approx(targets, rel=1e-6)


def test_the_frechet_mean_of_two_points_is_half_way():
    a, b = np.array([0.0, 1.0]), np.array([2.0, 1.5])
    middle = models.normal.geodesics.frechet_mean([a, b])
    assert [hyperbolic(a, middle), hyperbolic(middle, b)] == pytest.approx(
        [hyperbolic(a, b) / 2] * 2
    )
