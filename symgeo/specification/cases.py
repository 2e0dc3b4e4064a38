"""Formulas that are given by cases: indicators, `Piecewise`, `sign` and `abs`."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sympy as sp
from sympy.core.relational import Relational

from symgeo.errors import ModelError
from symgeo.specification.limits import MAX_CASES
from symgeo.specification.logarithm import Bounds, sign
from symgeo.specification.peeling import peeled
from symgeo.specification.ranges import Range

#: Formulas, each with its condition. The first condition that holds decides.
type Cases = list[tuple[sp.Expr, sp.Basic]]
#: For each break point, whether the variable lies above it.
Sides = Mapping[sp.Expr, bool]

_MAX_BREAKS = 8


def cases_of(formula: sp.Expr, variables: Sequence[sp.Symbol], bounds: Bounds) -> Cases:
    """The formula's cases, none of which holds a further choice."""

    def by_sign(z: sp.Expr) -> sp.Expr:
        if not z.has(*variables):
            return sp.Abs(z)
        # At 0 itself, the derivative of a power in its exponent would be 0 times infinity.
        return sign(z, bounds) * z or sp.Piecewise((0, sp.Eq(z, 0)), (z, z > 0), (-z, True))

    cases = list(itertools.islice(_expanded(formula.replace(sp.Abs, by_sign)), MAX_CASES + 1))
    if len(cases) > MAX_CASES:
        raise ModelError(f"The formula has more than {MAX_CASES} cases: write it with fewer.")
    defined = [(value, holds) for value, holds in cases if not value.has(sp.zoo, sp.nan)]
    return [(value, solved(holds, variables[-1], bounds)) for value, holds in defined or cases]


def joined_cases(cases: Cases) -> sp.Expr:
    """The formula that has these cases."""
    return sp.Piecewise(*cases[:-1], (cases[-1][0], True))


def solved(formula: sp.Basic, x: sp.Symbol, bounds: Bounds) -> sp.Basic:
    """The formula with each inequality in x written as x > b or the like, where that can be."""

    def simplest(relation: Relational) -> sp.Basic:
        margin = relation.lhs - relation.rhs
        if not margin.has(x) or relation.rel_op in ("==", "!="):
            return relation
        if known := sign(margin, bounds):
            return relation.func(known, 0)
        point = peeled(margin, x, sp.S.Zero, bounds).get(x)
        direction = sign(margin.diff(x), bounds)
        if point is None or not direction or point.has(sp.I, sp.zoo, sp.nan):
            return relation
        return relation.func(x, point) if direction > 0 else relation.func(point, x)

    return formula.replace(lambda node: node.is_Relational, simplest)


def stretches(formula: sp.Expr, x: sp.Symbol, support: Range) -> Iterator[tuple[Range, Sides]]:
    """The parts of a continuous support between the formula's break points.

    Where the points' order depends on the parameters, some parts are empty at any one value.
    """
    found = (_break_point(relation, x) for relation in formula.atoms(Relational))
    points = sorted({point for point in found if point is not None}, key=sp.default_sort_key)
    if len(points) > _MAX_BREAKS:
        raise ModelError(f"The density has more than {_MAX_BREAKS} break points.")
    for above in itertools.product((False, True), repeat=len(points)):
        lowers = [support.lower, *itertools.compress(points, above)]
        uppers = [support.upper, *(point for point in points if point not in lowers[1:])]
        if not any((b - a).is_extended_nonpositive for a in lowers for b in uppers):
            part = replace(support, lower=sp.Max(*lowers), upper=sp.Min(*uppers))
            yield part if points else support, dict(zip(points, above))


def on_stretch(
    formula: sp.Expr, x: sp.Symbol, sides: Sides, known: Mapping[sp.Basic, sp.Basic]
) -> sp.Expr:
    """The formula as it stands on those sides of the break points, and off single points."""
    formula, decided = sp.sympify(formula).xreplace(known), {}
    for relation in formula.atoms(Relational):
        if relation.has(x) and relation.rel_op in ("==", "!="):
            decided[relation] = sp.false if relation.rel_op == "==" else sp.true
        elif (point := _break_point(relation, x)) in sides:
            slope = (relation.lhs - relation.rhs).diff(x)
            decided[relation] = relation.func(slope if sides[point] else -slope, 0)
    return formula.xreplace(decided)


def _break_point(relation: Relational, x: sp.Symbol) -> sp.Expr | None:
    margin = relation.lhs - relation.rhs
    if relation.rel_op in ("==", "!=") or not margin.has(x):
        return None
    slope = margin.diff(x)
    return -margin.xreplace({x: sp.S.Zero}) / slope if slope.is_number else None


def _expanded(formula: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    choices = (node for node in sp.postorder_traversal(formula) if node.is_Piecewise)
    if (choice := next(choices, None)) is None:
        yield formula, sp.true
        return
    failed: dict[sp.Basic, sp.Basic] = {}
    for value, holds in choice.args:
        known = failed if holds == sp.true else failed | {holds: sp.true, ~holds: sp.false}
        branch = formula.xreplace({choice: value}).xreplace(known)
        if isinstance(holds, sp.Eq) and holds.lhs.is_Symbol and holds.rhs.is_number:
            branch = branch.xreplace({holds.lhs: holds.rhs})
        yield from ((inner, holds & also) for inner, also in _expanded(branch))
        failed |= {holds: sp.false, ~holds: sp.true}
