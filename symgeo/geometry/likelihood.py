"""The tensors of a likelihood, for independent observations and for a Markov chain."""

import contextlib
from collections.abc import Callable

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symgeo.expectations.algebra import derivative_in, gradient, mapped, tidy_all
from symgeo.expectations.exponential import ExponentialFamily
from symgeo.expectations.finite import FiniteSum, is_listed
from symgeo.expectations.graph import subexpressions
from symgeo.expectations.integrals import Quadrature
from symgeo.expectations.rules import Rule, rules_for
from symgeo.expectations.scores import derivatives
from symgeo.geometry.checks import ScoreMoments, check_ends
from symgeo.geometry.means import Means
from symgeo.geometry.precontrast import SMALL, Tensors, build, neat
from symgeo.specification.family import Family
from symgeo.specification.stable import without_remainders

#: Written-out sums with more distinct parts than this are left as they are.
_SHORT = 400


def likelihood_tensors(family: Family) -> Tensors:
    """Closed forms if quadrature confirms them, and moments for the entries that have none."""
    check_ends(family)
    numerical, plain, rules = ScoreMoments(family), family.rewritten(without_remainders), []
    for rule in rules_for(plain):
        closed = _closed_forms(plain, rule)
        if closed and numerical.confirm(closed.metric, closed.exponential, closed.conditions):
            return closed
        rules.append(rule)
    numerical.check_regular()
    integrals = product_tensors(family, Quadrature.of(family).expect)
    if rules and not _has_moving_break(family):
        mixed = _partly_closed(plain, rules[-1], integrals)
        if mixed and numerical.confirm(mixed.metric, mixed.exponential, ()):
            return mixed
    return integrals


def markov_tensors(family: Family, stationary: Family) -> Tensors:
    """One step's tensors, averaged over a previous value whose law moves with theta too."""
    step, average, theta = likelihood_tensors(family), Means(stationary), family.parameters
    metric = average(step.metric)
    # Given the previous value, E[d_k d_i psi_j] = Gamma(1)_ijk + d_k g_ij.
    third = average(neat(step.exponential + _last(gradient(step.metric, theta))))
    exponential = neat(third - _last(gradient(metric, theta)))
    on_parameters = [c for c in step.conditions if not c.has(*stationary.variables)]
    return Tensors.dual(theta, metric, exponential, (*on_parameters, *average.conditions))


def product_tensors(family: Family, expect: Callable[..., sp.Expr]) -> Tensors:
    """The tensors as means of products of scores, a form that holds cell by cell."""
    s, hessian = derivatives(family)
    cube = (len(s),) * 3
    metric = build(cube[:2], lambda i, j: expect(s[i], s[j]), symmetric=2)
    exponential = build(cube, lambda i, j, k: expect(hessian[i, j], s[k]), symmetric=2)
    skewness = build(cube, lambda i, j, k: expect(s[i], s[j], s[k]), symmetric=3)
    return Tensors(metric, exponential, exponential + skewness, exponential)


class _Open(Exception):
    """An expectation does not close."""


def _closed_forms(family: Family, rule: Rule) -> Tensors | None:
    """All the tensors. Where Bartlett's identities hold they need no products."""
    theta = family.parameters
    if isinstance(rule, ExponentialFamily):
        return Tensors.dual(theta, *rule.information(), ())

    def expect(*factors: sp.Expr) -> sp.Expr:
        mean = (
            rule.expect(*factors) if isinstance(rule, FiniteSum) else rule.expect(sp.Mul(*factors))
        )
        if mean is None:
            raise _Open
        return mean

    with contextlib.suppress(_Open):
        if is_listed(family) or _has_moving_break(family):
            found = product_tensors(family, expect)
            arrays = found.metric, found.exponential, found.mixture
            metric, exponential, mixture = map(
                _tidy_if_short if is_listed(family) else tidy_all, arrays
            )
            return Tensors(metric, exponential, mixture, exponential, tuple(rule.conditions))
        metric, exponential = _by_bartlett(family, expect)
        return Tensors.dual(theta, metric, exponential, tuple(rule.conditions))
    return None


def _by_bartlett(family: Family, expect: Callable[[sp.Expr], sp.Expr]) -> tuple[np.ndarray, ...]:
    """g and Gamma(1) from the means of the second and third derivatives."""
    theta = family.parameters
    _, hessian = derivatives(family)
    second = mapped(expect, hessian)
    slopes = [derivative_in(symbol) for symbol in theta]
    third = build((len(theta),) * 3, lambda i, j, k: expect(slopes[k](hessian[i, j])), symmetric=3)
    metric = tidy_all(-second)
    return metric, tidy_all(-third - _last(gradient(metric, theta)))


def _partly_closed(family: Family, rule: Rule, integrals: Tensors) -> Tensors | None:
    """`integrals`, with each entry that closes by itself, and at every point, in closed form."""
    theta = family.parameters
    unknown = sp.Function("unknown")(*theta)

    def expect(expression: sp.Expr) -> sp.Expr:
        before = len(rule.conditions)
        mean = rule.expect(expression)
        # Each that is open has a factor of its own, so that two of them cannot cancel.
        return sp.Dummy() * unknown if mean is None or len(rule.conditions) > before else mean

    def chosen(closed: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        is_open = mapped(lambda entry: entry.has(unknown), closed).astype(bool)
        return np.where(is_open, otherwise, closed)

    metric, exponential = _by_bartlett(family, expect)
    closed = Tensors.dual(theta, metric, exponential, ())
    metric, exponential, mixture = (
        chosen(getattr(closed, name), getattr(integrals, name))
        for name in ("metric", "exponential", "mixture")
    )
    is_same = (metric == integrals.metric).all()
    return None if is_same else Tensors(metric, exponential, mixture, exponential)


def _has_moving_break(family: Family) -> bool:
    """If so, a higher derivative has a spike there, which Bartlett's identities would need."""
    return any(
        relation.has(*family.parameters) for relation in family.log_density.atoms(Relational)
    )


def _tidy_if_short(array: np.ndarray) -> np.ndarray:
    """Over one denominator, logistic functions would overflow and cancel."""
    nodes = subexpressions(array.flat)
    is_plain = len(nodes) <= _SHORT and not any(isinstance(node, sp.exp) for node in nodes)
    return tidy_all(array, SMALL) if is_plain else array


def _last(slopes: np.ndarray) -> np.ndarray:
    """Move the index of differentiation from first to last."""
    return np.moveaxis(slopes, 0, -1)
