"""One-forms that are not a score: estimating functions and criteria (Appendix A)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symgeo.errors import ModelError
from symgeo.expectations.algebra import adjugate, gradient
from symgeo.geometry.checks import check_identified, check_unbiased, is_positive, metric_values
from symgeo.geometry.likelihood import likelihood_tensors
from symgeo.geometry.means import Means
from symgeo.geometry.precontrast import SMALL, Tensors, build, dual_of, neat
from symgeo.specification.family import Family, check_smooth
from symgeo.specification.functions import FUNCTIONS
from symgeo.specification.parser import parse


def read(text: str, family: Family) -> sp.Expr:
    """A formula in the family's names, in `density`, and in `integral(f)` over the support."""
    density = sp.Dummy("density", positive=True)

    def with_density(expression: sp.Expr) -> sp.Expr:
        # As exp(a log p), a power of the density neither overflows nor loses its structure.
        expression = expression.xreplace({sp.log(density): family.log_density})
        powers = {power for power in expression.atoms(sp.Pow) if power.base == density}
        return expression.xreplace(
            {
                power: sp.exp(power.as_base_exp()[1] * family.log_density)
                for power in {*powers, density}
            }
        )

    def integral(integrand: sp.Expr) -> sp.Expr:
        return Means(family).expect(with_density(sp.powsimp(sp.expand_mul(integrand / density))))

    scope = {"density": density, **family.scope}
    formula = with_density(parse(text, scope, {**FUNCTIONS, "integral": integral}))
    check_smooth(formula, family.parameters, "estimating function or criterion")
    return formula


def godambe(family: Family, u: np.ndarray, labels: Sequence[str]) -> tuple[np.ndarray, Tensors]:
    """The one-form psi = H' J^-1 u (A.3) and its tensors, with H = E[du] and J = Cov(u)."""
    theta, mean = family.parameters, Means(family)
    p, m = len(theta), len(u)
    if m < p:
        raise ModelError(f"{m} estimating function(s) cannot identify {p} parameters: add more.")
    check_unbiased(family, u, labels)
    du = gradient(u, theta)
    slopes, variance = mean(du), mean(np.outer(u, u))
    if not any(map(is_positive, metric_values(family, variance, mean.conditions))):
        raise ModelError(
            "The estimating functions are linearly dependent, so their covariance is singular and "
            "they do not identify the parameters: replace or remove one."
        )
    cofactors, determinant = adjugate(variance)
    precision = neat(cofactors / determinant, SMALL)
    weights = neat(slopes @ precision, SMALL)
    metric = neat(build((p, p), lambda i, j: weights[i] @ slopes[j], symmetric=2), SMALL)
    check_identified(family, metric, mean.conditions, "estimating functions")

    # With A the weights, d_i psi_j = (d_i A_ja) u_a + A_ja d_i u_a. Only H and J are ever
    # differentiated, since A can be long.
    d_slopes, d_variance = neat(gradient(slopes, theta)), neat(gradient(variance, theta))
    turning = neat((d_slopes - weights @ d_variance) @ weights.T, SMALL)
    second = build((p, p, m), lambda i, k, a: mean.expect(sp.diff(du[i, a], theta[k])), symmetric=2)
    with_score = neat(d_slopes.transpose(1, 2, 0) - second.transpose(0, 2, 1))
    with_equations = mean(np.multiply.outer(du, u))
    exponential = turning - weights @ with_score
    mixture = dual_of(exponential, turning + weights @ d_slopes.transpose(0, 2, 1))
    covariance = turning + weights @ with_equations @ weights.T
    exponential, mixture, covariance = (neat(c, SMALL) for c in (exponential, mixture, covariance))
    return weights @ u, Tensors(metric, exponential, mixture, covariance, mean.conditions)


def gibbs_tensors(family: Family, loss: sp.Expr) -> Tensors:
    """The loss's mean Hessian, or else Fisher's metric: any metric gives the same posterior."""
    theta, mean = family.parameters, Means(family)
    slopes = gradient(loss, theta)
    hessian = build((len(theta),) * 2, lambda i, j: mean.expect(slopes[i].diff(theta[j])), 2)
    values = list(metric_values(family, hessian, mean.conditions))
    if values and all(map(is_positive, values)):
        return replace(Tensors.riemannian(theta, hessian), conditions=mean.conditions)
    return likelihood_tensors(family)
