"""The invariant density of a process that is not reversible, from the weak form of mu(L phi) = 0.

Let w be the invariant density without the circulation R. The density h w is invariant if

    integral of (grad h - h R) . g^-1 grad phi  w  =  0    for every phi.

Reflection along the g-normal is this equation's natural boundary condition, so walls need no
term of their own. Both h and phi are polynomials.
"""

import math
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from symgeo.estimators.measure.cubature import BULK
from symgeo.numerics.arrays import Array

_MAX_POLYNOMIALS = 300


def corrections(
    z: Array, weights: Array, diffusion: Array, circulation: Array, degree: int
) -> tuple[Array, Array]:
    """Return h at the nodes `z`, which are whitened, at this degree and at a lower one."""
    dimension = len(z)
    while math.comb(degree + dimension, degree) > _MAX_POLYNOMIALS and degree > 1:
        degree -= 1
    values, slopes = _basis(z, degree)
    flux = np.einsum("jkn,kmn->jmn", diffusion * weights, slopes)
    slopes -= values * circulation[:, None]
    system = np.matmul(flux, slopes.transpose(0, 2, 1)).sum(axis=0)
    system[0] = values @ weights  # phi = 1 says nothing; the mass takes its place

    def solved(degree: int) -> Array:
        size = math.comb(degree + dimension, degree)
        return np.linalg.solve(system[:size, :size], np.eye(size, 1)[:, 0]) @ values[:size]

    return solved(degree), solved(max(degree - 2, min(degree - 1, 2)))


def _basis(z: Array, degree: int) -> tuple[Array, Array]:
    """Products of Hermite polynomials, in coordinates that draw in heavy tails; and gradients."""
    t = BULK * np.arcsinh(z / BULK)
    hermite = np.ones((degree + 1, *z.shape))
    for m in range(1, degree + 1):
        hermite[m] = (t * hermite[m - 1] - math.sqrt(m - 1) * hermite[m - 2]) / math.sqrt(m)
    powers, lowered = _powers(len(z), degree)
    values = hermite[powers[0], 0]
    for k in range(1, len(z)):
        values *= hermite[powers[k], k]
    chain = 1 / np.cosh(t / BULK)
    return values, values[lowered] * np.sqrt(powers)[:, :, None] * chain[:, None]


@cache
def _powers(dimension: int, degree: int) -> tuple[Array, Array]:
    """The exponents by rising degree, and for each coordinate the row with one less of it."""
    terms = [
        tuple(np.bincount(choice, minlength=dimension + 1)[1:])
        for choice in combinations_with_replacement(range(dimension + 1), degree)
    ]
    terms.sort(key=sum)
    rows = {term: row for row, term in enumerate(terms)}
    lowered = [
        [rows.get((*term[:k], term[k] - 1, *term[k + 1 :]), 0) for term in terms]
        for k in range(dimension)
    ]
    return np.array(terms).T, np.array(lowered)
