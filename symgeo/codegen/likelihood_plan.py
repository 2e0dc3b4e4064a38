"""The routines of one row's log likelihood, which runtime/likelihood.pyx adds up."""

import sympy as sp

from symgeo.codegen.law_plan import declared, impossible, regular
from symgeo.codegen.routines import Program
from symgeo.expectations.algebra import derivative_in
from symgeo.expectations.exponential import ExponentialFamily
from symgeo.expectations.tails import closed_tails
from symgeo.geometry.derivation import Derivation
from symgeo.geometry.precontrast import build
from symgeo.specification.family import Family


def add_likelihood(program: Program, derivation: Derivation) -> None:
    """Add the observed information, and what Fraser and Reid's r* needs where it applies."""
    if not derivation.spec.is_likelihood:
        return
    family, theta = derivation.family, derivation.family.parameters
    slopes, scores = [derivative_in(t) for t in theta], [-psi for psi in derivation.psi]
    hessian = build((len(theta),) * 2, lambda i, j: slopes[j](scores[i]), symmetric=2)

    def add(name: str, purpose: str, outputs: list[sp.Expr]) -> None:
        formulas = regular(outputs, derivation, declared(derivation))
        program.add(name, purpose, [*theta, *derivation.row], formulas)

    jet = [derivation.potential + impossible(derivation), *scores, *hessian.flat]
    add("jet", "A row's log likelihood, its gradient, and its Hessian by rows.", jet)
    if _has_pivots(derivation):
        in_x = derivative_in(family.variables[0])
        tangent = [in_x(part) for part in (family.log_density, *scores)]
        add("tangent", "The derivatives in the variable of the first two of those.", tangent)
        purpose = "How the variable moves with each parameter, at a fixed probability."
        add("directions", purpose, _directions(family, scores, tangent[0]))


def is_exponential(derivation: Derivation) -> bool:
    """Whether the model is a full exponential family, with as many statistics as parameters."""
    spec, family = derivation.spec, derivation.family
    if spec.by_rows or spec.previous or spec.censored_at or family.constraints:
        return False
    rule = ExponentialFamily.of(family) if spec.is_likelihood else None
    return rule is not None and len(rule.statistics) == len(family.parameters)


def _has_pivots(derivation: Derivation) -> bool:
    """A row needs a continuous law. An exponential family's scores give the same r*, for less."""
    spec, (support, *others) = derivation.spec, derivation.family.supports
    is_partial = spec.cells or spec.truncated or spec.censored_at
    is_continuous = not (support.discrete or support.circular or others or spec.previous)
    return (
        is_continuous
        and not (is_partial or derivation.family.atom)
        and not is_exponential(derivation)
    )


def _directions(family: Family, scores: list[sp.Expr], rise: sp.Expr) -> list[sp.Expr]:
    """-dF/dtheta over the density. `rise` is the slope of the log density."""
    (x,), tails = family.variables, closed_tails(family)

    def through(tail: sp.Expr) -> list[sp.Expr]:
        return [-derivative_in(t)(tail) / derivative_in(x)(tail) for t in family.parameters]

    if family.latent:
        crossing, value = family.latent[:2]
        return [value.diff(t).xreplace({crossing.variable: crossing}) for t in family.parameters]
    if len(tails) == 1:
        return through(*tails.values())
    if tails:  # the smaller tail has the more digits
        pairs = zip(through(tails[0]), through(tails[1]))
        return [sp.Piecewise((a, tails[0] < tails[1]), (b, True)) for a, b in pairs]
    lower, upper, sign = (
        sp.Piecewise((left, rise > 0), (right, True))
        for left, right in ((-sp.oo, x), (x, sp.oo), (-1, 1))
    )
    tail = family.restricted(lower, upper)
    return [sign * tail.integral(score) * sp.exp(-family.log_density) for score in scores]
