"""From a specification to its one-form and the tensors of its precontrast (section 3.2)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeo.errors import ModelError
from symgeo.expectations.algebra import gradient
from symgeo.expectations.tails import smooth_log_probability
from symgeo.geometry.censored import censored_outcomes, censored_tensors, planned_tensors
from symgeo.geometry.checks import check_density, check_identified
from symgeo.geometry.equations import gibbs_tensors, godambe, read
from symgeo.geometry.likelihood import likelihood_tensors, markov_tensors
from symgeo.geometry.means import binding
from symgeo.geometry.metrics import parse_metric
from symgeo.geometry.precontrast import Tensors
from symgeo.specification.deadline import deadline
from symgeo.specification.family import Family, family_of
from symgeo.specification.limits import MAX_DERIVATION_SECONDS
from symgeo.specification.ranges import parse_limit
from symgeo.specification.spec import Spec


@dataclass(frozen=True)
class Derivation:
    """What code generation needs. Tensors are object arrays of expressions, per observation."""

    spec: Spec
    family: Family
    #: The values of one row, in order: the variables, the covariates, then (lower, upper,
    #: lumped) if `spec.cells`, then (left, right) if `spec.truncated`.
    row: tuple[sp.Symbol, ...]
    #: The one-form psi at one row.
    psi: tuple[sp.Expr, ...]
    #: The function whose differential is -psi (the log likelihood of a row), if there is one.
    potential: sp.Expr | None
    #: g[i, j]
    metric: np.ndarray
    #: Gamma(1)[i, j, k] (3.6) and Gamma(-1)[i, j, k] (3.7), all indices lowered.
    exponential: np.ndarray
    mixture: np.ndarray
    #: Gamma(B)[i, j, k] (3.29). For a likelihood it is `exponential`.
    covariance: np.ndarray
    #: Expressions in the parameters that are positive where these expectations exist.
    conditions: tuple[sp.Expr, ...]


@lru_cache(maxsize=128)
@deadline(MAX_DERIVATION_SECONDS, "Deriving the geometry")
def derive(spec: Spec) -> Derivation:
    """Check a specification and derive its one-form and tensors."""
    _check_combination(spec)
    family = family_of(spec)
    if not spec.metric:
        check_density(spec)
    if spec.cells or spec.truncated or spec.censored_at:
        return _partly_observed(spec, family)
    theta = family.parameters
    psi, potential, tensors = _one_form(spec, family)
    if spec.metric:
        tensors = Tensors.riemannian(theta, parse_metric(spec.metric, family.scope, len(theta)))
    elif tensors is None and spec.gibbs:
        tensors = gibbs_tensors(family, -potential)
    elif tensors is None:
        stationary = family.stationary
        tensors = markov_tensors(family, stationary) if stationary else likelihood_tensors(family)
    if spec.shift not in dict(spec.links):  # Only a design tells a shift from what it moves.
        check_identified(family, tensors.metric, tensors.conditions, "model")
    return _assemble(spec, family, (), psi, potential, tensors)


def _one_form(spec: Spec, family: Family) -> tuple[np.ndarray, sp.Expr, Tensors | None]:
    """psi, its potential or None, and the tensors if normalising psi has already found them."""
    theta = family.parameters
    if spec.equations:
        equations = np.array([read(text, family) for text in spec.equations], dtype=object)
        labels = [repr(text) for text in spec.equations]
    else:
        potential = family.log_density if spec.is_likelihood else -read(str(spec.criterion), family)
        equations = -gradient(potential, theta)
        if spec.is_likelihood or spec.gibbs:
            return equations, potential, None
        labels = [f"the criterion's derivative in {symbol}" for symbol in theta]
    psi, tensors = godambe(family, equations, labels)
    return psi, None, tensors


def _partly_observed(spec: Spec, family: Family) -> Derivation:
    """A likelihood under censoring, truncation or both."""
    # The complete model must be regular, and its conditions carry over.
    complete = derive(replace(spec, cells=False, truncated=False, censored_at=None))
    cell = _new_symbols(family, "lower", "upper", "lumped") if spec.cells else ()
    window = _new_symbols(family, "left", "right") if spec.truncated else ()
    observed = family
    if window:
        seen = smooth_log_probability(family, *window)
        observed = replace(family.restricted(*window), log_density=family.log_density - seen)
    if cell:
        ends = (sp.Max(cell[0], window[0]), sp.Min(cell[1], window[1])) if window else cell[:2]
        outcomes = [(smooth_log_probability(family, *ends) - (seen if window else 0), cell[2] > 0)]
        tensors = planned_tensors(observed, cell[0], cell[1], cell[2], is_whole=not window)
    else:
        left, right = _censoring_limits(spec, family)
        outcomes = censored_outcomes(observed, left, right)
        tensors = censored_tensors(observed, left, right)
    outcomes.append((observed.log_density, sp.true))
    psi = [
        sp.Piecewise(*((-value.diff(symbol), case) for value, case in outcomes))
        for symbol in family.parameters
    ]
    tensors = replace(tensors, conditions=complete.conditions)
    return _assemble(spec, family, cell + window, psi, sp.Piecewise(*outcomes), tensors)


def _censoring_limits(spec: Spec, family: Family) -> tuple[sp.Expr, sp.Expr]:
    known = {symbol.name: symbol for symbol in family.covariates}
    left, right = (parse_limit(text, known) for text in spec.censored_at or ("-oo", "oo"))
    if left == right or (right - left).is_extended_negative:
        raise ModelError(f"The left censoring limit {left} must be below the right one, {right}.")
    if family.supports[0].discrete:
        left, right = (sp.floor(end) if end.is_number else end for end in (left, right))
    return left, right


def _new_symbols(family: Family, *names: str) -> tuple[sp.Symbol, ...]:
    """Symbols for extra columns, which may be infinite, and which no declared name can shadow."""
    suffix = ""
    while any(name + suffix in family.scope for name in names):
        suffix += "_"
    return tuple(sp.Symbol(name + suffix, extended_real=True) for name in names)


def _assemble(
    spec: Spec,
    family: Family,
    columns: tuple[sp.Symbol, ...],
    psi: Iterable[sp.Expr],
    potential: sp.Expr | None,
    tensors: Tensors,
) -> Derivation:
    row = family.variables + family.covariates + columns
    arrays = (tensors.metric, tensors.exponential, tensors.mixture, tensors.covariance)
    return Derivation(
        spec, family, row, tuple(psi), potential, *arrays, binding(tensors.conditions)
    )


def _check_combination(spec: Spec) -> None:
    if spec.equations and spec.criterion is not None:
        raise ModelError("Give estimating functions or a criterion, not both.")
    if spec.gibbs and spec.criterion is None:
        raise ModelError("A Gibbs posterior needs a criterion.")
    if spec.previous and not spec.is_likelihood:
        raise ModelError(
            "Estimating functions and criteria are not supported on a Markov model, because their "
            "covariance is a long-run one: use the likelihood."
        )
    is_plain = spec.is_likelihood and not (spec.previous or spec.metric or spec.variables[1:])
    if (spec.cells or spec.truncated or spec.censored_at) and not is_plain:
        raise ModelError(
            "Censoring and truncation need the likelihood of independent observations of one "
            "variable: remove them, or the other option."
        )
