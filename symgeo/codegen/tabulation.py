"""Tabulate the functions of one parameter that need quadrature, or that cancel in float64."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import sympy as sp

from symgeo.codegen.primitives import call, in_float64
from symgeo.expectations.graph import is_nested, subexpressions
from symgeo.expectations.precise import precise
from symgeo.expectations.separation import separate
from symgeo.numerics.arrays import Array
from symgeo.numerics.lookup import COEFFICIENTS
from symgeo.numerics.tables import Interval, partition, tabulate
from symgeo.specification.moment import Moment, symbols_in

ACCURACY = 1e-10
DIGITS = 60
NOISE = 1e-12
_KEPT_DIGITS = 14  # of a series, after the first of its largest term
#: Integrals are tabulated over so many doublings each way; and further, while that stays easy.
OCTAVES, FURTHEST = 8, 13
NEGLIGIBLE = 1e-30  # of a function's ordinary size


@dataclass(frozen=True)
class Table:
    """Functions of `pivot`, with a table for some of its range and their formulas for the rest."""

    #: A parameter, or the limit of some integrals.
    pivot: sp.Expr
    symbols: list[sp.Symbol]
    functions: list[sp.Expr]
    #: None for the sums over the data, which are tabulated for each run.
    values: Array | None


def poles(expression: sp.Basic, t: sp.Symbol, lower: float, upper: float) -> list[sp.Expr]:
    """The points inside a range at which a linear denominator in `t` vanishes."""
    roots = {
        -base.subs(t, 0) / slope
        for power in subexpressions([expression], into_moments=True)
        if power.is_Pow and power.exp.is_negative and symbols_in(base := power.base) == {t}
        if base.is_polynomial(t) and (slope := base.diff(t)).is_number
    }
    return sorted(root for root in roots if lower < root < upper)


def off_poles(expression: sp.Basic, t: sp.Symbol, lower: float, upper: float) -> sp.Basic:
    """Keep `t` a hair from the removable poles of a formula that also holds data."""
    for pole in poles(expression, t, lower, upper):
        expression = expression.xreplace({t: pole + call("off_zero", t - pole)})
    return expression


def with_tables(
    groups: Sequence[Sequence[sp.Expr]], t: sp.Symbol, lower: float, upper: float
) -> tuple[list[list[sp.Expr]], Table | None]:
    """Replace the troublesome functions of `t`. Those of one group are neighbours in the table."""
    entries = dict.fromkeys(entry for group in groups for entry in group)
    pieces = {entry: _functions_of(entry, t) for entry in entries}
    candidates = list(dict.fromkeys(f for parts in pieces.values() for f in parts.values()))
    # Filling a table of double integrals would take minutes; the kernel's own take milliseconds.
    integrals = [f for f in candidates if f.has(Moment) and f.free_symbols and not is_nested(f)]
    suspects = [f for f in candidates if not f.has(Moment) and _may_cancel(f, t)]
    trouble = _scan(suspects, t, lower, upper) if suspects else {}
    trouble |= {f: set() for f in integrals}

    symbols: list[sp.Symbol] = []
    functions: list[sp.Expr] = []
    results = []
    for group in groups:
        wanted = dict.fromkeys(f for entry in group for f in pieces[entry].values() if f in trouble)
        names = {f: sp.Dummy(f"tabled{len(symbols) + k}", real=True) for k, f in enumerate(wanted)}
        symbols, functions = symbols + list(names.values()), functions + list(names)
        results.append(
            [
                sp.Add(*(other * names.get(f, f) for other, f in pieces[entry].items()))
                if not names.keys().isdisjoint(pieces[entry].values())
                else entry
                for entry in group
            ]
        )
    table = (
        _table(functions, t, lower, upper, set().union(*trouble.values())) if functions else None
    )
    if table is None:
        return [list(group) for group in groups], None
    return results, Table(t, symbols, functions, table)


def with_partial_integrals(
    groups: Sequence[Sequence[sp.Expr]],
) -> tuple[list[list[sp.Expr]], Table | None]:
    """Replace the integrals in which only one limit varies, as those over a cell may."""
    found = (
        [node for node in subexpressions(group) if _varying_limit(node) is not None]
        for group in groups
    )
    moments = list(dict.fromkeys(chain.from_iterable(found)))
    if len({moment.measure for moment in moments}) == 1:
        limit, t = _varying_limit(moments[0]), sp.Dummy(real=True)
        assert limit is not None
        ends = [float(value) for value, _ in limit.args if value.is_number]
        functions = [moment.xreplace({limit: t}) for moment in moments]
        if (table := _table(functions, t, min(ends), max(ends), set())) is not None:
            names = {m: sp.Dummy(f"partial{k}", real=True) for k, m in enumerate(moments)}
            results = [list(sp.Tuple(*group).xreplace(names)) for group in groups]
            return results, Table(limit, list(names.values()), moments, table)
    return [list(group) for group in groups], None


def _varying_limit(node: sp.Basic) -> sp.Piecewise | None:
    """The limit that holds all of an integral's symbols. Its cases include its range's ends."""
    if type(node) is not Moment or node.discrete:
        return None
    fixed, limit = (node.lower, node.upper) if node.lower.is_number else (node.upper, node.lower)
    inside = symbols_in(sp.Tuple(node.integrand, node.log_weight, fixed)) - {node.variable}
    return limit if limit.is_Piecewise and not inside else None


def _table(
    functions: list[sp.Expr], t: sp.Symbol, lower: float, upper: float, trouble: set[Interval]
) -> Array | None:
    """Over the pieces in `trouble`, and far and wide if there are integrals."""
    exact = precise(functions, [t], DIGITS)  # too few would show as a series that does not converge
    has_integrals = sp.Tuple(*functions).has(Moment)

    def values(points: Array) -> Array:
        return np.array([[_real(value) for value in exact([x])] for x in points.tolist()]).T

    size = _ordinary_size(values, lower, upper)
    floor = size * (ACCURACY / 10 if has_integrals else NEGLIGIBLE)
    if has_integrals:  # one that is really zero is all rounding noise
        floor[size < NOISE * size.max()] = np.inf
    # A chain on its way to a limiting model goes far out, where a quadrature is slowest.
    every = _disjoint(trouble.union(partition(lower, upper, FURTHEST) if has_integrals else ()))
    usual = partition(lower, upper, OCTAVES) if has_integrals else every
    first, last = usual[0][0], usual[-1][1]
    intervals = [piece for piece in every if first <= piece[0] < last]
    outskirts = [x for x in every[::-1] if x[0] < first], [x for x in every if x[0] >= last]
    table = tabulate(values, intervals, ACCURACY, 2, floor, outskirts)
    if table is None:
        return None
    return _walled(_shortened(table), values, every) if has_integrals else _shortened(table)


def _walled(table: Array, values: Callable[[Array], Array], wanted: list[Interval]) -> Array:
    """Where a table ends early because its quadratures fail, add a last piece that has no values.

    A chain that strays there then learns so at once, and not from a rule of 4,000 nodes.
    """
    pieces = list(table[2:].reshape(int(table[0]), -1))
    for side, end, far in ((0, pieces[0][0], wanted[0][0]), (1, pieces[-1][1], wanted[-1][1])):
        if abs(far) == 2.0**FURTHEST and abs(far) > 4 * abs(end) > 0 < far * end:
            is_missing = np.isnan(values(np.array([2 * end, far])))
            if (is_missing.mean(axis=0) > 0.5).all():
                wall = np.full(len(pieces[0]), np.nan)
                wall[:2] = sorted([end, math.copysign(1e300, far)])
                pieces.insert(side * len(pieces), wall)
    return np.concatenate([[len(pieces), table[1]], *pieces])


def _shortened(table: Array) -> Array:
    """Drop the digits that no sum would show, since Cython is slow to read a long table."""
    series = table[2:].reshape(int(table[0]), -1)[:, 2:]
    for piece in series:
        for terms in piece.reshape(-1, COEFFICIENTS):
            places = _KEPT_DIGITS - math.floor(math.log10(np.abs(terms).max() + 1e-300))
            terms[:] = [round(term, places) for term in terms.tolist()]
    return table


def _functions_of(entry: sp.Expr, t: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """Write `entry` as a sum of {other factors: a function of t alone}."""
    other, own = entry.as_independent(t, as_Add=False)
    if own.free_symbols <= {t}:
        return {other: own}
    gathered = defaultdict(list)
    for term, coefficient in separate(entry, frozenset([t])).items():
        factors = sp.Mul.make_args(term)
        own = sp.Mul(*(factor for factor in factors if factor.free_symbols <= {t}))
        mixed = sp.Mul(*(factor for factor in factors if not factor.free_symbols <= {t}))
        for summand in sp.Add.make_args(sp.expand_mul(coefficient, deep=False)):
            number, rest = summand.as_independent(*summand.free_symbols, as_Add=False)
            number, rest = (number, rest) if summand.free_symbols else (summand, sp.S.One)
            gathered[rest * mixed].append(number * own)
    return {other: sp.Add(*parts) for other, parts in gathered.items()}


def _may_cancel(function: sp.Expr, t: sp.Symbol) -> bool:
    calls = {node for node in function.atoms(sp.Function) if node.has(t)}
    return len(calls) > 1 or any(total.has(*calls) for total in function.atoms(sp.Add))


def _scan(
    functions: list[sp.Expr], t: sp.Symbol, lower: float, upper: float
) -> dict[sp.Expr, set[Interval]]:
    """Compare float64 with mpmath, and return the pieces of the range where each function fails."""
    intervals = partition(lower, upper, 9 if np.isinf([lower, upper]).all() else 20)
    singular = [float(pole) for pole in poles(sp.Tuple(*functions), t, lower, upper)]
    points = np.array(sorted({*np.ravel(intervals).tolist(), *singular}))
    exact = precise(functions, [t])
    truth = np.array([[_real(value) for value in exact([x])] for x in points.tolist()]).T
    with np.errstate(all="ignore"):
        error = np.abs(in_float64(functions, t)(points) - truth)
    size = np.pad(np.abs(truth), [(0, 0), (1, 1)], "edge")
    # A zero crossing is measured against the smaller of its neighbours.
    smaller: Array = np.minimum(size[:, :-2], size[:, 2:])
    size = smaller.clip(min=size[:, 1:-1])
    typical = np.nanmedian(size, axis=1, keepdims=True)
    failed = np.isfinite(truth) & ~(error <= np.maximum(ACCURACY * size, NEGLIGIBLE * typical))
    return {
        function: {(a, b) for a, b in intervals if ((a <= points) & (points <= b) & row).any()}
        for function, row in zip(functions, failed)
        if row.any()
    }


def _real(value: complex) -> float:
    number = complex(value)
    return number.real if number.imag == 0 else np.nan


def _ordinary_size(values: Callable[[Array], Array], lower: float, upper: float) -> Array:
    return np.abs(values(np.mean(partition(lower, upper, 2), axis=1))).mean(axis=1)


def _disjoint(intervals: set[Interval]) -> list[Interval]:
    ends = sorted({end for interval in intervals for end in interval})
    return [(a, b) for a, b in pairwise(ends) if any(c <= a and b <= d for c, d in intervals)]
