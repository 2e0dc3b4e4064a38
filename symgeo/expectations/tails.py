"""The probability of an interval: in closed form where a tail is a factor of the density."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeo.expectations.precise import vectorised_all
from symgeo.expectations.trials import known_symbols, trial_rows
from symgeo.specification.density import LEVEL
from symgeo.specification.family import Family
from symgeo.specification.functions import FUNCTIONS
from symgeo.specification.logarithm import logarithm
from symgeo.specification.moment import Moment
from symgeo.specification.peeling import peeled
from symgeo.specification.stable import LogSum


def log_probability(family: Family, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """Of (lower, upper], whose ends may be infinite."""
    if family.atom:
        return _with_atom(family, lower, upper)
    tails, (x,), (support,) = closed_tails(family), family.variables, family.supports
    ends = [
        (lower, is_inside(lower, support.lower, sp.Ge if support.discrete else sp.Gt)),
        (upper, is_inside(upper, support.upper, sp.Lt)),
    ]

    def by_tail(side: int) -> tuple[sp.Expr, sp.Expr]:
        """The log of the tail from the near end, and of the share of it before the far end."""
        (near, cuts_near), (far, cuts_far) = ends[side], ends[1 - side]
        whole = sp.Piecewise((tails[side].xreplace({x: near}), cuts_near), (0, True))
        share = sp.log(1 - sp.exp(tails[side].xreplace({x: far}) - whole))
        return whole, sp.Piecewise((share, cuts_far), (0, True))

    ways = [by_tail(side) for side in sorted(tails)]
    if len(ways) == 2:  # the smaller tail has the more digits
        above, below = tails[0].xreplace({x: lower}), tails[1].xreplace({x: upper})
        is_above = sp.Not(ends[1][1]) | (ends[0][1] & (above < below))
        return sp.Piecewise((sp.Add(*ways[0]), is_above), (sp.Add(*ways[1]), True))
    return sp.Add(*ways[0]) if ways else family.restricted(lower, upper).log_mass()


def smooth_log_probability(family: Family, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """The same, in a form that can be differentiated in the parameters.

    The derivatives of a density may have no integral at an end that moves. So a cell that reaches
    one is taken as 1 less the rest.
    """
    (support,) = family.supports
    moves = support.lower.has(*family.parameters) or support.upper.has(*family.parameters)
    if not moves or support.discrete or family.atom or closed_tails(family):
        return log_probability(family, lower, upper)
    low, high = (
        ~is_inside(own, end, relation)
        & ~is_inside(sp.Float(far), end, relation)
        & end.has(*family.parameters)
        for own, end, relation, far in (
            (lower, support.lower, sp.Gt, -1e300),
            (upper, support.upper, sp.Lt, 1e300),
        )
    )
    first = sp.Piecewise((-sp.oo, high), (upper, low), (lower, True))
    last = sp.Piecewise((lower, high), (sp.oo, low), (upper, True))
    mass = family.restricted(first, last).integral(sp.S.One)
    return sp.Piecewise((sp.log(1 - mass), low | high), (sp.log(mass), True))


def _with_atom(family: Family, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    assert family.atom
    (support,), atom = family.supports, family.atom.within(lower, upper)
    overlaps = is_inside(upper, support.lower, sp.Gt) & is_inside(lower, support.upper, sp.Lt)
    rest = atom.log_rest + log_probability(family.without_atom(), lower, upper)
    own = sp.log(family.at_atom(sp.S.One))
    cases = (LogSum(own, rest), atom.counts & overlaps), (own, atom.counts), (rest, overlaps)
    return sp.Piecewise(*cases, (-sp.oo, True), evaluate=False)


def is_inside(value: sp.Expr, end: sp.Expr, relation: type[sp.Rel]) -> sp.Basic:
    """Whether a value is on the inner side of an end, as a condition with no choice within it."""
    if isinstance(end, sp.Min | sp.Max):
        return sp.And(*(is_inside(value, part, relation) for part in end.args))
    if not isinstance(end, sp.Piecewise):
        return relation(value, end)
    cases, others = [], sp.true
    for part, condition in end.args:
        cases.append(others & condition & is_inside(value, part, relation))
        others &= ~condition
    return sp.Or(*cases)


@lru_cache(maxsize=64)
def closed_tails(family: Family) -> dict[int, sp.Expr]:
    """The logs of the upper (0) and lower (1) tails, if they were stated or can be found."""
    (x,), (support,) = family.variables, family.supports
    if family.log_tails and not family.atom:
        # The logarithm of 1 less the other tail adds nothing to it.
        split = {k: t for k, t in enumerate(family.log_tails) if not isinstance(t, sp.log)}
        return split or dict(enumerate(family.log_tails))
    if support.discrete or support.circular or family.log_density.has(Moment, sp.Piecewise, LogSum):
        return {}
    cut, known = sp.Dummy(extended_real=True), known_symbols(family)
    sides = [family.restricted(*cell).log_mass() for cell in ((cut, sp.oo), (-sp.oo, cut))]
    points = trial_rows(family)
    truth = vectorised_all(sides, [*known, cut])(*points)
    usable = (np.abs(truth) < 200).all(axis=0)
    tails: dict[int, sp.Expr] = {}
    for candidate in _candidates(family) if usable.sum() > 2 else ():
        values = vectorised_all([candidate], [*known, x])(*points)
        agrees = np.isclose(values, truth, 1e-8, 1e-10)[:, usable].all(axis=1)
        tails |= dict.fromkeys(np.flatnonzero(agrees).tolist(), candidate)
    return tails


def closed_quantile(family: Family, log_above: sp.Expr, log_below: sp.Expr) -> sp.Expr | None:
    """The quantile function, where it was stated, or a closed tail can be solved for x."""
    (x,), known = family.variables, known_symbols(family)
    if family.supports[0].discrete:
        return None
    if family.quantile is not None:
        above, below = sp.exp(log_above), sp.exp(log_below)
        return family.quantile.xreplace({1 - LEVEL: above, LEVEL - 1: -above, LEVEL: below})
    for side, tail in closed_tails(family).items():
        wanted = (log_above, log_below)[side]
        if (quantile := peeled(tail, x, wanted, family.bounds).get(x)) is not None:
            points = trial_rows(family)
            logs = vectorised_all([tail], [*known, x])(*points)[0]
            found = vectorised_all([quantile], [*known, wanted])(*points[:-1], logs)[0]
            usable = (logs < -1e-6) & (logs > -200)
            if usable.any() and np.allclose(found[usable], points[-1, usable], 1e-6, 1e-9):
                return quantile
    return None


def _candidates(family: Family) -> Iterator[sp.Expr]:
    """The density is the derivative of a tail, so it holds that tail as a factor, or nearly."""
    (x,), (support,) = family.variables, family.supports
    for term in (t for t in sp.Add.make_args(family.log_density) if t.has(x)):
        factor, varying = term.as_independent(x, as_Add=False)
        yield term
        if support.lower.is_finite and (start := term.subs(x, support.lower)).is_finite:
            yield term - start
        if isinstance(varying, sp.log) or varying.is_Add:
            yield (factor + 1) * varying
        if varying.is_Pow and varying.exp == 2:
            z = sp.sqrt(-2 * factor) * varying.base
            yield from (logarithm(FUNCTIONS["Phi"](sign * z), {}) for sign in (1, -1))
