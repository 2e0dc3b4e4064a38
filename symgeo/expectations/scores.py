"""The derivatives of a log density in its parameters, as integrands."""

import functools
import itertools
from collections.abc import Callable

import numpy as np
import sympy as sp

from symgeo.expectations.algebra import derivative_in
from symgeo.specification.family import Family


@functools.lru_cache(maxsize=32)
def derivatives(family: Family) -> tuple[np.ndarray, np.ndarray]:
    """The score and the Hessian. They are in the latent variable, if the family has one."""
    log_density = family.log_density.xreplace(family.in_latent if family.latent else {})
    slopes = [_at_fixed_variable(family, symbol) for symbol in family.parameters]
    scores = np.array([slope(log_density) for slope in slopes], dtype=object)
    hessian = np.empty((len(scores),) * 2, dtype=object)
    for i, j in itertools.combinations_with_replacement(range(len(scores)), 2):
        hessian[i, j] = hessian[j, i] = slopes[j](scores[i])
    return scores, hessian


def _at_fixed_variable(family: Family, symbol: sp.Symbol) -> Callable[[sp.Expr], sp.Expr]:
    slope = derivative_in(symbol)
    if not family.latent:
        return slope
    along, value = derivative_in(family.latent.crossing.variable), family.latent.value
    drift = -sp.factor_terms(slope(value)) / sp.factor_terms(along(value))
    return lambda formula: slope(formula) + drift * along(formula)
