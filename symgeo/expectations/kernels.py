"""Rule B: a change of variable under which the density is a gamma or a beta law."""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from symgeo.expectations import series
from symgeo.expectations.algebra import tidy
from symgeo.expectations.series import LOG_U, LOG_V, ONE, Series, Substitution, Term, U, Unsupported
from symgeo.expectations.trials import values_at
from symgeo.specification.family import Family
from symgeo.specification.moment import Moment

_ODDS = Term(r=-sp.S.One, q=sp.S.One)


@dataclass(frozen=True, eq=False)
class DensityKernel:
    """u has the law gamma(a) if `b` is None, and otherwise beta(a, b)."""

    a: sp.Expr
    b: sp.Expr | None
    #: x as a series in u. An even power has two branches, which are equally likely.
    branches: tuple[Substitution, ...]
    #: What must be positive for the expectations taken so far to exist.
    conditions: list[sp.Expr] = field(default_factory=list)

    @classmethod
    def of(cls, family: Family) -> DensityKernel | None:
        """The rule for this family, if it applies."""
        if len(family.variables) > 1 or family.supports[0].discrete:
            return None
        if family.log_density.has(sp.Piecewise, Moment):
            return None
        for inner, value in _candidates(family.log_density, family.variables[0]):
            # The support may leave room for only the positive root of an even power.
            for most in (None, 1):
                with contextlib.suppress(Unsupported):
                    return _fit(family, inner, value, most)
        return None

    def expect(self, expression: sp.Expr) -> sp.Expr | None:
        """The expectation, or None unless the expression is a series in u."""
        try:
            terms = series.add(branch(expression).items() for branch in self.branches)
        except Unsupported:
            return None
        # A term that could diverge may have a coefficient that is zero in disguise.
        doubtful = {term: terms.pop(term) for term in list(terms) if self._needs(term)}
        terms |= series.cleaned(doubtful)
        needs = [need for term in terms for need in self._needs(term)]
        foreign = any(term.q or term.k if self.b is None else term.e for term in terms)
        if foreign or any(need.is_nonpositive for need in needs):
            return None
        total = sp.Add(*(c * _moment(self.a, self.b, term) for term, c in terms.items()))
        if total.has(sp.zoo, sp.nan):
            return None
        self.conditions.extend(needs)
        return total / len(self.branches)

    def _needs(self, term: Term) -> list[sp.Expr]:
        if self.b is None:
            return [*_margin(self.a, term.r), *_margin(sp.S.One, term.e)]
        needs = [*_margin(self.a, term.r + term.k), *_margin(self.b, term.q + term.j)]
        # Where a is negative, as in a bounded Pareto tail, u runs from 1 up to infinity instead.
        growth = term.q + self.b - 1
        if not self.a.is_positive and growth.is_nonnegative:
            needs += _margin(self.a, term.r + growth)
        return needs


@functools.lru_cache(maxsize=1024)
def _margin(shape: sp.Expr, shift: sp.Expr) -> list[sp.Expr]:
    """shape + shift > 0, as a ratio, which stays right where a shape such as 1/xi changes sign."""
    if shift == 0 or (shift.is_nonnegative and shape.is_positive):
        return []
    factors = sp.Mul.make_args(tidy(1 + shift / shape))
    margin = sp.Mul(*(factor for factor in factors if not factor.is_positive))
    return [] if margin.is_positive else [margin]


def _candidates(log_density: sp.Expr, x: sp.Symbol) -> Iterator[tuple[sp.Expr, Term]]:
    """Subexpressions that hold x once, each with what it might equal: u, or the odds v/u."""

    def summands(node: sp.Expr) -> list[sp.Expr]:
        factor, rest = node.as_independent(x, as_Add=False)
        if not rest.is_Add or (rest.count(x) == 1 and factor != 1 and rest.diff(x).is_number):
            return [node]
        return [factor * inner for term in rest.args for inner in summands(term)]

    for term in summands(log_density):
        if term.count(x) == 1:
            yield -term, U
            # A gamma law that starts where a logarithm's argument vanishes.
            for call in sorted(log_density.atoms(sp.log), key=sp.default_sort_key):
                rate = call.args[0].diff(x) if call.args[0].is_Add else sp.S.Zero
                if rate != 0 and not (ratio := term.diff(x) / rate).has(x) and not rate.has(x):
                    yield -ratio * call.args[0], U
    for node in dict.fromkeys(sp.preorder_traversal(log_density)):
        if node.is_Add and node.count(x) == 1:
            constant, rest = node.as_independent(x, as_Add=True)
            yield rest / constant, _ODDS
            yield -rest / constant, U


def _invert(node: sp.Expr, value: Series, x: sp.Symbol) -> list[Series]:
    """The solutions x of node = value, found by peeling off one layer at a time."""
    if node == x:
        return [value]
    if node.is_Add or node.is_Mul:
        constant, rest = node.as_independent(x)
        if node.is_Add:
            return _invert(rest, series.add([value.items(), [(ONE, -constant)]]), x)
        return _invert(rest, series.multiply(value, {ONE: 1 / constant}), x)
    if isinstance(node, sp.log):
        return _invert(node.args[0], series.exp(value), x)
    base, exponent = node.as_base_exp()
    if exponent.has(x):
        return _invert(exponent * sp.log(base), series.log(value), x)
    if not node.is_Pow:
        raise Unsupported
    root = series.power(value, 1 / exponent)
    signs = (1, -1) if exponent.is_even and not base.is_positive else (1,)
    return [s for sign in signs for s in _invert(base, series.multiply(root, {ONE: sp.S(sign)}), x)]


def _fit(family: Family, inner: sp.Expr, value: Term, most: int | None) -> DensityKernel:
    """The law of u when `inner` equals `value`, if it is a whole gamma or beta law."""
    x = family.variables[0]
    solutions = _invert(inner, {value: sp.S.One}, x)
    branches = tuple(Substitution(x, solution) for solution in solutions[:most])
    # The odds v/u have the derivative -1/u**2.
    stretch = [(LOG_U, sp.S(-2 if value == _ODDS else 0))]
    laws, constants = [], []
    for branch in branches:
        slope, scale = series.monomial(branch(inner.diff(x)))
        jacobian = series.log({slope: sp.S.One})
        law = series.add([branch(family.log_density).items(), stretch, _negated(jacobian)])
        constants.append(law.pop(ONE, sp.S.Zero) - sp.log(scale**2) / 2)
        laws.append(series.cleaned(law))
    law = laws[0]
    is_gamma = law.get(U) == -1
    if law.keys() - {LOG_U, U if is_gamma else LOG_V} or any(other != law for other in laws):
        raise Unsupported
    a, b = (sp.expand(law.get(term, sp.S.Zero) + 1) for term in (LOG_U, LOG_V))
    log_size = sp.loggamma(a) + (0 if is_gamma else sp.loggamma(b) - sp.loggamma(a + b))
    # A mass other than one means that u does not run over all of its range.
    values = values_at([a, b, *(constant + log_size for constant in constants)], family)
    valid = values[np.isfinite(values).all(axis=1) & (values[:, :2] > 0).all(axis=1), 2:]
    if not (len(valid) and np.allclose(valid[:2], -math.log(len(branches)), rtol=0, atol=1e-9)):
        raise Unsupported
    return DensityKernel(a, None if is_gamma else b, branches)


def _negated(terms: Series) -> list[tuple[Term, sp.Expr]]:
    return [(term, -c) for term, c in terms.items()]


@functools.lru_cache(maxsize=1024)
def _moment(a: sp.Expr, b: sp.Expr | None, term: Term) -> sp.Expr:
    """The mean of one term: a ratio of normalising constants, times moments of log u and log v."""
    tilted_a = a + term.r
    if b is None:
        ratio = _rising(a, term.r) / (1 + term.e) ** tilted_a
    else:
        ratio = _rising(a, term.r) * _rising(b, term.q) / _rising(a + b, term.r + term.q)

    def cumulant(m: int, n: int) -> sp.Expr:
        order = m + n - 1
        if b is None:
            return sp.polygamma(order, tilted_a) - (0 if order else sp.log(1 + term.e))
        own = 0 if m and n else sp.polygamma(order, tilted_a if m else b + term.q)
        return own - sp.polygamma(order, tilted_a + b + term.q)

    @functools.cache
    def raw(j: int, k: int) -> sp.Expr:
        if j == k == 0:
            return sp.S.One
        dj, dk = (1, 0) if j else (0, 1)
        return sp.Add(
            *(
                math.comb(j - dj, m)
                * math.comb(k - dk, n)
                * cumulant(m + dj, n + dk)
                * raw(j - dj - m, k - dk - n)
                for m in range(j - dj + 1)
                for n in range(k - dk + 1)
            )
        )

    return ratio * raw(term.j, term.k)


def _rising(start: sp.Expr, steps: sp.Expr) -> sp.Expr:
    return sp.rf(start, steps) if steps.is_Integer else sp.gamma(start + steps) / sp.gamma(start)
