"""A prior or a penalty from the one-form that is meant to be its logarithmic differential."""

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import gradient, tidy
from symgeo.expectations.precise import precise
from symgeo.expectations.trials import Point, known_symbols, values_at
from symgeo.geometry.precontrast import SMALL
from symgeo.specification.family import Family
from symgeo.specification.moment import Moment, bound_variable

_STEP = 1e-4
_CURL_TOLERANCE = 1e-5
_FIT_TOLERANCE = 1e-9


def potential(
    form: np.ndarray, hints: list[sp.Expr], family: Family, points: list[Point]
) -> sp.Expr | None:
    """A function whose differential is `form`, or None if the form has a curl.

    It is sought among logarithms of the factors of `hints`, and is otherwise a line integral.
    """
    theta = family.parameters
    if not _is_closed(form, family, points[:3]):
        return None
    # A power of one parameter may have an irrational exponent, which no numerical fit would name.
    powers = [tidy(symbol * entry, SMALL) for symbol, entry in zip(theta, form)]
    known = sp.Add(*(c * sp.log(s) for c, s in zip(powers, theta) if c.is_number and s.is_positive))
    rest = form - gradient(known, theta)
    fitted = _combination(rest, _candidates([*hints, *form], family), family, points)
    return known + (_line_integral(rest, theta, points[0]) if fitted is None else fitted)


def exponential(logarithm: sp.Expr) -> sp.Expr:
    """exp(logarithm), with each c log(f) as f**c."""
    factors = []
    for term in sp.Add.make_args(logarithm):
        c, rest = term.as_independent(*term.free_symbols, as_Add=False)
        factors.append(rest.args[0] ** c if isinstance(rest, sp.log) else sp.exp(term))
    return sp.Mul(*factors)


def _is_closed(form: np.ndarray, family: Family, points: list[Point]) -> bool:
    """By central differences, since a long form is slow to differentiate."""
    evaluate, p = precise(form, known_symbols(family)), len(form)
    for point in points if p > 1 else ():
        steps = _STEP * np.diag(np.abs(point))[:p]
        changes = [np.subtract(evaluate(point + step), evaluate(point - step)) for step in steps]
        slopes = np.array(changes, dtype=float) / (2 * steps.diagonal()[:, None])
        if np.abs(slopes - slopes.T).max() > _CURL_TOLERANCE * (np.abs(slopes).max() + 1e-2):
            return False
    return True


def _candidates(hints: list[sp.Expr], family: Family) -> list[sp.Expr]:
    """Logarithms of the factors that keep one sign, simplest first, and then the parameters."""
    theta = family.parameters
    bases = [factor.as_base_exp()[0] for hint in hints for factor in sp.Mul.make_args(hint)]
    bases = [base for base in dict.fromkeys([*theta, *bases]) if base.has(*theta)]
    bases.sort(key=sp.count_ops)
    logarithms = []
    for base, values in zip(bases, values_at(bases, family).T):
        if len(signs := set(np.sign(values[np.isfinite(values)]))) == 1:
            logarithms.append(sp.log(int(signs.pop()) * base))
    return [*logarithms, *theta]


def _combination(
    form: np.ndarray, candidates: list[sp.Expr], family: Family, points: list[Point]
) -> sp.Expr | None:
    """The combination of the candidates, with small rational coefficients, that has this form."""
    table = np.column_stack([form, gradient(candidates, family.parameters)])
    evaluate = precise(table.flat, known_symbols(family))
    values = np.array([evaluate(point) for point in points], dtype=float).reshape(
        -1, table.shape[1]
    )
    values = values[np.isfinite(values).all(axis=1)]
    wanted, columns = values[:, 0], values[:, 1:]
    chosen: list[int] = []
    for place in range(len(candidates)):
        if np.linalg.matrix_rank(columns[:, [*chosen, place]], rtol=_FIT_TOLERANCE) > len(chosen):
            chosen.append(place)
    fitted = np.linalg.lstsq(columns[:, chosen], wanted)[0]
    rational = [sp.Rational(c).limit_denominator(100) for c in fitted]
    residual = columns[:, chosen] @ np.array(rational, dtype=float) - wanted
    if np.any(np.abs(residual) > _FIT_TOLERANCE * (1 + np.abs(wanted))):
        return None
    return sp.Add(*(c * candidates[place] for c, place in zip(rational, chosen)))


def _line_integral(form: np.ndarray, theta: tuple[sp.Symbol, ...], start: Point) -> sp.Expr:
    t = bound_variable("t", *form, positive=True)
    origin = np.array([sp.Rational(value).limit_denominator(100) for value in start[: len(theta)]])
    along = dict(zip(theta, origin + t * (theta - origin)))
    return Moment((theta - origin) @ [entry.xreplace(along) for entry in form], 0, t, 0, 1, False)
