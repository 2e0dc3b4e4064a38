"""Censoring: each cell of the support is either resolved exactly, or lumped into one outcome."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy as sp

from symgeo.expectations.cumulative import Cumulative
from symgeo.expectations.integrals import Quadrature
from symgeo.expectations.scores import derivatives
from symgeo.geometry.likelihood import product_tensors
from symgeo.geometry.precontrast import Tensors, build
from symgeo.specification.family import TINY, Family

#: Added to a cell's probability where that divides. An impossible cell then gets 0, and not 0/0.
#: A quadrature is accurate however small it is, and a difference of tails only to rounding error.
_LEAST_INTEGRAL, _LEAST_DIFFERENCE = TINY**0.5, sp.Float(1e-15)


def planned_tensors(
    family: Family, lower: sp.Expr, upper: sp.Expr, lumped: sp.Expr, is_whole: bool
) -> Tensors:
    """The share of one cell of a scheme. Unless it is `lumped`, it has all values up to `upper`.

    A family that `is_whole` is not truncated, so its tails are its own.
    """
    if is_whole and (law := Cumulative.of(family)):
        one = _lumped(partial(law.mass, lower, upper), family.parameters, _LEAST_DIFFERENCE)
        each = product_tensors(family, law.below(upper, lumped > 0))
    else:
        one, each = (cell_tensors(family, lower, upper, flag) for flag in (True, False))
    return _combine(
        lambda a, b: sp.Piecewise((a, lumped > 0), (b, True), evaluate=False), [one, each]
    )


def cell_tensors(family: Family, lower: sp.Expr, upper: sp.Expr, is_lumped: bool) -> Tensors:
    """The share of the cell (lower, upper] in each expectation. Shares add up over cells."""
    cell = Quadrature.of_cell(family, lower, upper)
    if not is_lumped:
        return product_tensors(family, cell.expect)
    s, hessian = derivatives(family)

    def mass(*symbols: sp.Symbol) -> sp.Expr:
        at = tuple(map(family.parameters.index, symbols))
        product = cell.expect(*(s[k] for k in at))
        return product + cell.expect(hessian[at]) if len(at) == 2 else product

    return _lumped(mass, family.parameters, _LEAST_INTEGRAL)


def _lumped(mass: Callable[..., sp.Expr], theta: tuple[sp.Symbol, ...], least: sp.Expr) -> Tensors:
    """The share of one outcome, whose probability and its derivatives are given by `mass`."""
    cube, score = (len(theta),) * 3, [mass(t) / (mass() + least) for t in theta]
    metric = build(cube[:2], lambda i, j: mass(theta[i]) * score[j], symmetric=2)
    mixture = build(cube, lambda i, j, k: mass(theta[i], theta[j]) * score[k], symmetric=2)
    exponential = mixture - np.multiply.outer(metric, score)
    return Tensors(metric, exponential, mixture, exponential)


def censored_tensors(family: Family, left: sp.Expr, right: sp.Expr) -> Tensors:
    """Values are exact in (left, right]; outside it only the side is known."""
    cells = [(left, right, False), *((*tail, True) for tail in _tails(left, right))]
    return _combine(sp.Add, [cell_tensors(family, *cell) for cell in cells])


def censored_outcomes(
    family: Family, left: sp.Expr, right: sp.Expr
) -> list[tuple[sp.Expr, sp.Basic]]:
    """The log likelihood of each censored tail, and when a value counts as in it."""
    x, discrete = family.variables[0], family.supports[0].discrete
    beyond = x > right if discrete else x >= right
    return [
        (family.restricted(lower, upper).log_mass(), x <= left if lower is -sp.oo else beyond)
        for lower, upper in _tails(left, right)
    ]


def _tails(left: sp.Expr, right: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    return [(lower, upper) for lower, upper in ((-sp.oo, left), (right, sp.oo)) if lower != upper]


def _combine(function: Callable[..., sp.Expr], parts: Sequence[Tensors]) -> Tensors:
    entrywise = np.frompyfunc(function, len(parts), 1)
    metric, exponential, mixture = (
        entrywise(*(getattr(part, name) for part in parts))
        for name in ("metric", "exponential", "mixture")
    )
    return Tensors(metric, exponential, mixture, exponential)
