"""Ordinary points of a family, at which formulas are tested by number."""

import functools
import math
from collections.abc import Iterable, Iterator

import numpy as np
import sympy as sp

from symgeo.expectations.precise import vectorised_all
from symgeo.specification.family import Family, Range

#: A value for each parameter and then each covariate.
type Point = tuple[float, ...]

#: Distances from a finite end. Shapes well above one keep a density smooth at the ends of its
#: support, and nothing is round, because removable poles lie at round values.
_DISTANCES = (3.37, 0.71, 5.83, 1.63, 0.43, 9.29, 2.41, 0.47)
_REALS = (0.37, -0.23, 0.83, 0.13, -1.19, 2.27, 4.61, -0.07)
_SHARES = (0.37, 0.62, 0.23, 0.81, 0.55, 0.11, 0.91, 0.44)
_COVARIATES = (0.61, 1.7, 0.29, 3.0, 0.83, 2.0, 1.0, 0.45)
_COUNTS = (7.0, 4.0, 11.0, 5.0, 9.0, 6.0, 12.0, 8.0)


def known_symbols(family: Family) -> tuple[sp.Symbol, ...]:
    """The symbols to which a point gives values."""
    return family.parameters + family.covariates


@functools.lru_cache(maxsize=256)
def trial_points(family: Family) -> tuple[Point, ...]:
    """Points inside the ranges, in a fixed order, that the links allow."""
    counts = _counts(family)

    def point(row: int, stride: int) -> Iterator[float]:
        values: dict[sp.Symbol, float] = {}
        for place, (symbol, allowed) in enumerate(zip(family.parameters, family.ranges)):
            allowed = _given_earlier(allowed, symbol, values, family.constraints)
            values[symbol] = inside(allowed, row + stride * place, 1 + 0.043 * place)
        yield from values.values()
        for place, symbol in enumerate(family.covariates):
            if family.stationary and symbol is family.covariates[-1]:
                yield inside(family.supports[0], row + 1)
            else:
                yield (_COUNTS if symbol in counts else _COVARIATES)[(row + place) % len(_COUNTS)]

    # First all parameters alike, then in unlike combinations.
    candidates = [tuple(point(row, stride)) for stride in (0, 3, 1) for row in range(len(_REALS))]
    on_parameters = [c for c in family.constraints if c.free_symbols.isdisjoint(family.variables)]
    return tuple(where_positive(on_parameters, family, candidates))


def feasible_point(family: Family) -> list[float]:
    """Moderate values of parameters that constrain each other, or nothing if they do not."""
    theta = set(family.parameters)
    if not any(len(c.free_symbols) > 1 and c.free_symbols <= theta for c in family.constraints):
        return []
    return list(min(trial_points(family), key=np.linalg.norm)[: len(theta)])


def further_rows(family: Family, point: Point) -> list[Point]:
    """The point's covariates, and unlike ones: enough to tell all the parameters apart."""
    first, counts = np.array(point[len(family.parameters) :]), _counts(family)
    is_free = np.array([symbol not in counts for symbol in family.covariates], dtype=bool)
    if family.stationary:
        is_free[-1] = False
    shape = (2 * len(family.parameters) * is_free.any(), len(first))
    others = np.where(is_free, np.random.default_rng(0).uniform(0.1, 2, shape), first)
    return [tuple(first), *map(tuple, others)]


def _counts(family: Family) -> set[sp.Basic]:
    """The symbols in the ends of discrete supports."""
    limits = [end for s in family.supports if s.discrete for end in (s.lower, s.upper)]
    return set().union(*(end.free_symbols for end in limits))


def _given_earlier(
    allowed: Range, symbol: sp.Symbol, values: dict[sp.Symbol, float], margins: Iterable[sp.Expr]
) -> Range:
    """A parameter's range, cut by its linear constraints, as on a simplex."""
    for margin in margins:
        others = margin.free_symbols - {symbol}
        if others and others <= values.keys() and (slope := margin.diff(symbol)).is_number:
            end = -margin.xreplace({**values, symbol: sp.S.Zero}) / slope if slope else None
            if end is not None:
                allowed = allowed.cell(*((end, sp.oo) if slope > 0 else (-sp.oo, end)))
    return allowed


def trial_rows(family: Family) -> np.ndarray:
    """Columns of a point and a value of each variable: two columns for each of a few points."""
    limits = [end for support in family.supports for end in (support.lower, support.upper)]
    ends = vectorised_all(limits, known_symbols(family) + family.variables)

    def row(point: Point, choice: int) -> list[float]:
        values = [0.0] * len(family.variables)
        for k in range(len(values)):
            lower, upper = ends(*point, *values)[2 * k : 2 * k + 2].tolist()
            values[k] = inside(Range(sp.sympify(lower), sp.sympify(upper)), choice + 2 * k)
        return [*point, *values]

    return np.array(
        [row(p, k + j) for k, p in enumerate(trial_points(family)[:4]) for j in (1, 4)]
    ).T


def where_positive(
    expressions: Iterable[sp.Expr], family: Family, points: Iterable[Point]
) -> list[Point]:
    """The points at which all the expressions are positive."""
    evaluate = vectorised_all(expressions, known_symbols(family))
    return [point for point in points if np.all(evaluate(*point) > 0)]


def values_at(expressions: Iterable[sp.Expr], family: Family) -> np.ndarray:
    """The values at every trial point, one row for each."""
    columns = np.reshape(trial_points(family), (-1, len(known_symbols(family)))).T
    return vectorised_all(expressions, known_symbols(family))(*columns).T


def inside(allowed: Range, choice: int, spread: float = 1.0) -> float:
    """One of several values in a range. An end that is not a number counts as infinite."""
    lower = float(allowed.lower) if allowed.lower.is_number else -math.inf
    upper = float(allowed.upper) if allowed.upper.is_number else math.inf
    choice %= len(_REALS)
    if math.isfinite(upper - lower):
        value = lower + (upper - lower) * _SHARES[choice] ** spread
    elif math.isfinite(lower):
        value = lower + _DISTANCES[choice] * spread
    elif math.isfinite(upper):
        value = upper - _DISTANCES[choice] * spread
    else:
        value = _REALS[choice] * spread
    return float(round(value)) if allowed.discrete else value


def describe(family: Family, point: Point) -> str:
    """The point, for a message."""
    return ", ".join(f"{s} = {value:.4g}" for s, value in zip(known_symbols(family), point))
