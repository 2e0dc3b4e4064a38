"""Nodes for integrating a peaked density over a box, with the means to judge their error."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
lazy from scipy.special import ndtri
lazy from scipy.stats.qmc import Sobol

from symgeo.numerics.arrays import Array

#: Nodes are evenly spaced to about this many standard deviations, and geometrically beyond.
BULK = 3.0
_GROUPS = 8


@dataclass(frozen=True)
class Cubature:
    """Points for a density that is roughly standard normal, or heavier."""

    points: Array
    log_weights: Array
    #: Each row picks the nodes of a cruder rule.
    subsets: Array
    #: The error is this times the root of the summed squares of the cruder rules' differences.
    caution: float
    #: For a grid, the nodes on each face: (coordinate, side, node).
    faces: Array | None = None


def _stretched(u: Array) -> tuple[Array, Array]:
    return BULK * np.sinh(u / BULK), np.log(np.cosh(u / BULK)).sum(axis=0)


@lru_cache(maxsize=32)
def grid(spacing: float, reach: tuple[tuple[float, float], ...]) -> Cubature:
    """The trapezoid rule, from -reach[k][0] to reach[k][1] before stretching.

    It converges geometrically, so a quarter of the change on dropping every other node is a
    generous bound, which still holds where a kink makes the convergence quadratic.
    """
    ranges = [np.arange(-round(low / spacing), round(high / spacing) + 1) for low, high in reach]
    index = np.array(np.meshgrid(*ranges, indexing="ij")).reshape(len(reach), -1)
    faces = np.array([[k == along[0], k == along[-1]] for k, along in zip(index, ranges)])
    return Cubature(*_stretched(spacing * index), (index % 2 == 0).astype(float), 0.25, faces)


@lru_cache(maxsize=8)
def scatter(dimension: int, count: int, seed: int) -> Cubature:
    """Independently scrambled Sobol' sets. `count` is a power of two."""
    seeds = np.random.default_rng(seed).spawn(_GROUPS)
    cube = np.vstack([Sobol(dimension, seed=rng).random(count // _GROUPS) for rng in seeds])
    normal = ndtri(np.ascontiguousarray(cube.T) + 2.0**-31)
    # Wide enough for the tails in a few dimensions, without wasting the nodes in many.
    points, log_stretch = _stretched(normal * (1 + 1.2 / dimension**1.5))
    subsets = np.repeat(np.eye(_GROUPS), count // _GROUPS, axis=1)
    caution = 1.5 / np.sqrt(_GROUPS * (_GROUPS - 1))  # eight groups give a noisy standard error
    return Cubature(points, log_stretch + (normal**2).sum(axis=0) / 2, subsets, caution)


@dataclass(frozen=True)
class Frame:
    """Places standard points at `centre + factor @ points`, bent to stay between the walls."""

    centre: Array
    #: Lower triangular.
    factor: Array
    lower: Array
    upper: Array

    def place(self, points: Array) -> tuple[Array, Array | float]:
        """Return the places, and the log of the bending's Jacobian.

        Each coordinate is bent given the ones before it, so a narrow ridge stays straight up to
        a wall. The bending takes a logistic law to its truncation.
        """
        walled = np.isfinite(self.lower) | np.isfinite(self.upper)
        if not walled.any():
            return self.centre[:, None] + self.factor @ points, 0.0
        points, log_jacobian = points.copy(), 0.0
        for k in np.flatnonzero(walled):
            middle, z = self.centre[k] + self.factor[k, :k] @ points[:k], points[k]
            a, b = ((end - middle) / self.factor[k, k] for end in (self.lower[k], self.upper[k]))
            (below_a, above_a), (below_b, above_b), (below, above) = map(_log_tails, (a, b, z))
            left = np.logaddexp(below_a + above, below_b + below)
            right = np.logaddexp(above_a + above, above_b + below)
            mass = below_b + above_a + np.log(-np.expm1(a - b))
            log_jacobian += below + above + mass - left - right
            points[k] = left - right
        y = self.centre[:, None] + self.factor @ points
        return np.clip(y, self.lower[:, None], self.upper[:, None]), log_jacobian


def _log_tails(z: Array) -> tuple[Array, Array]:
    return -np.logaddexp(0, -z), -np.logaddexp(0, z)
