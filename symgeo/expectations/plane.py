"""Expectations over two continuous variables on one grid, far faster than nested quadrature."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symgeo.expectations.precise import vectorised, vectorised_all
from symgeo.expectations.trials import known_symbols
from symgeo.specification.family import Family, Range

#: Nodes lie at sinh(t) standard deviations from the mean, for |t| up to this.
_REACH = 4.5
_COARSE, _FINE = 49, 145
_RECENTRINGS = 6
_SETTLED = 1e-8


def is_rectangle(family: Family) -> bool:
    """Whether the support is a product of two fixed intervals."""
    fixed = [s.lower.is_number and s.upper.is_number and not s.discrete for s in family.supports]
    return len(fixed) == 2 and all(fixed)


def on_grid(family: Family, integrands: Sequence[sp.Expr]) -> Callable[..., np.ndarray | None]:
    """A function from a point to the expectations, or to None where the grid does not settle."""
    symbols = family.variables + known_symbols(family)
    log_density = vectorised(family.log_density, symbols)
    values = vectorised_all(integrands, symbols)

    def grid(point: Sequence[float], centre: np.ndarray, root: np.ndarray, size: int) -> tuple:
        t, spacing = np.linspace(-_REACH, _REACH, size, retstep=True)
        y = centre[:, None, None] + np.tensordot(root, np.sinh(np.meshgrid(t, t)), 1)
        x, stretches = zip(*map(_from_line, y, family.supports))
        area = np.outer(np.cosh(t), np.cosh(t)) * spacing**2 * np.linalg.det(root)
        weight = np.exp(log_density(*x, *point)) * np.prod(stretches, axis=0) * area
        return x, y, np.where(np.isfinite(weight), weight, 0.0)

    @np.errstate(all="ignore")
    def evaluate(*point: float) -> np.ndarray | None:
        centre = np.zeros(2)
        root: np.ndarray = np.eye(2)
        for _ in range(_RECENTRINGS):
            _, y, weight = grid(point, centre, root, _COARSE)
            if not weight.any():
                return None
            y, weight = y.reshape(2, -1), weight.ravel() / weight.sum()
            centre = y @ weight
            # A little of the old shape keeps a peak that fell on one node from collapsing the grid.
            spread = np.cov(y, aweights=weight, bias=True) + 1e-2 * root @ root.T
            root = np.linalg.cholesky(spread)
        x, _, weight = grid(point, centre, root, _FINE)
        terms = np.where(weight > 0, values(*x, *point) * weight, 0.0)
        total = terms.sum(axis=(1, 2))
        # With every second node, and without the rim, the sums must stay the same.
        others = [4 * terms[:, ::2, ::2].sum(axis=(1, 2)), terms[:, 8:-8, 8:-8].sum(axis=(1, 2))]
        is_settled = np.abs(total - others) <= _SETTLED * np.abs(terms).sum(axis=(1, 2))
        return total if is_settled.all() else None

    return evaluate


def _from_line(y: np.ndarray, support: Range) -> tuple[np.ndarray, np.ndarray]:
    """A map of the line onto the support, and its slope."""
    lower, upper = float(support.lower), float(support.upper)
    if np.isfinite(upper - lower):
        share = 1 / (1 + np.exp(-y))
        return lower + (upper - lower) * share, (upper - lower) * share * (1 - share)
    if np.isfinite(lower):
        return lower + np.exp(y), np.exp(y)
    if np.isfinite(upper):
        return upper - np.exp(y), np.exp(y)
    return y, np.ones_like(y)
