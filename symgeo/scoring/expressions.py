"""Formulas in a probability p: reading them, and deciding claims about them on all of (0, 1)."""

import numpy as np
import sympy as sp

from symgeo.errors import ArgumentError, ModelError
from symgeo.expectations.algebra import tidy
from symgeo.expectations.precise import precise
from symgeo.specification.logarithm import logarithm
from symgeo.specification.parser import parse, to_text

P = sp.Symbol("p", positive=True)

_TAIL = np.logspace(-9, -3, 13)
#: From the middle outwards, so that a counterexample is an ordinary number.
GRID = np.array(
    sorted({*_TAIL, *np.arange(1, 400) / 400, *(1 - _TAIL)}, key=lambda p: abs(p - 0.5))
)


def read(formula: object) -> sp.Expr:
    """Text, a number or a SymPy expression in p."""
    return parse(to_text(formula) if isinstance(formula, sp.Basic) else str(formula), {"p": P})


def log_density(density: object, role: str) -> sp.Expr:
    """The logarithm of a density on (0, 1), which need not have mass one."""
    expression = read(density)
    if expression == 0 or not np.all(on_grid(expression) >= 0):
        raise ModelError(f"The {role} {expression} must be positive on (0, 1): check its sign.")
    return logarithm(expression, {P: (sp.S.Zero, sp.S.One)})


def mirrored(expression: sp.Expr) -> sp.Expr:
    """The expression at 1 - p."""
    return expression.xreplace({P: 1 - P})


def on_grid(expression: sp.Expr) -> np.ndarray:
    """The values at `GRID`, in which nothing is lost to cancellation."""
    evaluate = precise([expression], [P])
    return np.array([evaluate([p])[0] for p in GRID], dtype=float)


def where_unequal(left: sp.Expr, right: sp.Expr) -> float | None:
    """A p at which two expressions differ, if algebra or the grid shows one."""
    if tidy(left - right) == 0:
        return None
    return first_where(~np.isclose(on_grid(left), on_grid(right), rtol=1e-10, atol=0))


def algebraic_zero(expression: sp.Expr) -> float | None:
    """A zero in (0, 1) of a polynomial factor. No grid would find one that is only touched."""
    for factor in sp.Mul.make_args(sp.numer(tidy(expression))):
        polynomial = factor.as_base_exp()[0].as_poly(P)
        if polynomial and polynomial.domain in (sp.ZZ, sp.QQ) and polynomial.degree() <= 50:
            for (lower, upper), _ in polynomial.intervals(eps=sp.Rational(1, 10**12)):
                if 0 < lower <= upper < 1:
                    return float(lower)
    return None


def first_where(holds: np.ndarray) -> float | None:
    """The first point of `GRID` at which something holds."""
    return float(GRID[holds][0]) if holds.any() else None


def probability(value: object, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < (number := real(value, name)) < 1:
        raise ArgumentError(f"{name} must be strictly between 0 and 1, not {number:g}.")
    return number


def real(value: object, name: str) -> float:
    """A number that is not NaN."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        number = np.nan
    if np.isnan(number):
        raise ArgumentError(f"{name} must be a number, not {value!r}.")
    return number
