"""Variables integrated out in closed form, where each in turn has a classical kernel."""

import functools
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symgeo.expectations.algebra import tidy
from symgeo.expectations.separation import separate
from symgeo.specification.family import Family, Range
from symgeo.specification.logarithm import logarithm
from symgeo.specification.products import exponentiated


class Marginals(NamedTuple):
    #: Entry k is the log density of the first k variables. So entry 0 is the log mass.
    log_densities: tuple[sp.Expr, ...]
    #: What must be positive for the integrals to converge.
    needs: tuple[sp.Expr, ...]


@functools.lru_cache(maxsize=1024)
def marginals(family: Family) -> Marginals | None:
    """None unless every integral closes."""
    chain = [family.log_density]
    needs: list[sp.Expr] = []
    for y, support in reversed(list(zip(family.variables, family.supports))):
        terms = dict(separate(chain[0], frozenset([y])))
        constant = terms.pop(sp.S.One, sp.S.Zero)
        found = (_summed if support.discrete else _integrated)(terms, y, support)
        if found is None or support.circular:
            return None
        chain.insert(0, constant + found[0])
        needs += found[1:]
    return Marginals(tuple(chain), tuple(needs))


def marginal_densities(family: Family) -> list[sp.Expr]:
    """The log density of the first variable, of the first two, and so on: closed, or integrals."""
    if found := marginals(family):
        return list(found.log_densities[1:])
    chain = [family.log_density]
    for y, support in reversed(list(zip(family.variables, family.supports))[1:]):
        last = replace(family, log_density=chain[0], variables=(y,), supports=(support,))
        chain.insert(0, logarithm(last.smooth_integral(sp.S.One), {}))
    return chain


def _integrated(
    terms: dict[sp.Expr, sp.Expr], y: sp.Symbol, support: Range
) -> tuple[sp.Expr, ...] | None:
    """The log integral of a normal, gamma or beta kernel, and then what must be positive."""
    ends = support.lower, support.upper
    slope, bend, constant = terms.pop(y, sp.S.Zero), terms.pop(y**2, sp.S.Zero), sp.S.Zero
    shapes = [sp.S.One, sp.S.One]
    for call, power in terms.items():
        rate = call.args[0].diff(y) if isinstance(call, sp.log) else y
        sides = [
            k
            for k, end in enumerate(ends)
            if not (rate.has(y) or end.is_infinite)
            and sp.expand_mul(call.args[0].xreplace({y: end})) == 0
        ]
        if not sides:
            return None
        shapes[sides[0]] += power
        constant += power * logarithm(-rate if sides[0] else rate, {})
    finite = [k for k, end in enumerate(ends) if not end.is_infinite]
    if any(end.has(sp.Piecewise, sp.Max, sp.Min) for end in ends):
        return None
    if not finite and bend != 0:
        return sp.log(sp.pi) / 2 - sp.log(-bend) / 2 - slope**2 / (4 * bend), -bend
    if len(finite) == 1 and bend == 0 and slope != 0:
        (side,) = finite
        shape, rate = shapes[side], slope if side else -slope
        size = sp.loggamma(shape) - shape * logarithm(rate, {})
        return constant + slope * ends[side] + size, shape, rate
    if len(finite) == 2 and bend == slope == 0:
        a, b = shapes
        size = sp.loggamma(a) + sp.loggamma(b) - sp.loggamma(a + b)
        return constant + size + (a + b - 1) * sp.log(ends[1] - ends[0]), a, b
    return None


def _summed(
    terms: dict[sp.Expr, sp.Expr], y: sp.Symbol, support: Range
) -> tuple[sp.Expr, ...] | None:
    """Likewise for a binomial, Poisson or negative binomial kernel."""
    ratio = exponentiated(terms.pop(y, sp.S.Zero))
    if support.lower != 0:
        return None
    if not terms and support.upper is sp.oo:
        return -sp.log(1 - ratio), tidy(1 - ratio)
    if terms.pop(sp.loggamma(y + 1), None) != -1 or len(terms) > 1:
        return None
    if not terms:
        return (ratio,) if support.upper is sp.oo else None
    ((call, power),) = terms.items()
    if not isinstance(call, sp.loggamma):
        return None
    if power == 1 and support.upper is sp.oo and not (size := call.args[0] - y).has(y):
        return sp.loggamma(size) - size * sp.log(1 - ratio), tidy(1 - ratio)
    if power == -1 and call.args[0] + y - 1 == support.upper:
        return (support.upper * sp.log(1 + ratio) - sp.loggamma(support.upper + 1),)
    return None
