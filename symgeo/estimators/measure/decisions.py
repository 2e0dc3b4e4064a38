"""The decision (2.4) that minimises a loss's mean, under each variant of a measure's weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
lazy import sympy as sp
lazy from scipy.optimize import minimize

from symgeo.build.modules import module_of
from symgeo.errors import FitError
from symgeo.estimators.measure.frechet import frechet_mean
from symgeo.estimators.measure.invariant import GRID_DIMENSIONS, Invariant
from symgeo.estimators.setting import Setting
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import Method
from symgeo.runtime.problem import Problem, without_data
from symgeo.runtime.provider import OneForm
from symgeo.specification.loss import Loss
from symgeo.specification.spec import Spec
from symgeo.specification.text import range_text
lazy from symgeo.expectations.algebra import gradient
lazy from symgeo.expectations.precise import vectorised_all
lazy from symgeo.geometry.loss_geometry import loss_geometry

#: The slope of a loss's mean, per standard deviation: where the search ends, and what will serve.
_SETTLED, _USABLE = 1e-8, 1e-5


@dataclass(frozen=True)
class Decision:
    """Arrays have a column for each variant of the weights."""

    #: The point in parameter space from which (5.3) corrects a function of the parameters.
    centres: Array
    #: z, which differs from `centres` only where decisions are not parameter values.
    values: Array
    #: In standard errors, beyond what the variants show.
    error: float = 0.0
    #: The weight of the nodes whose geodesics did not settle.
    failed: float = 0.0


def decide(
    setting: Setting, method: Method, form: OneForm, found: Invariant, level: int
) -> Decision:
    measure, loss, problem = found.measure, method.loss, setting.problem
    if loss == "squared":
        means = measure.means()
        return Decision(means, means)
    if loss == "fisher_rao" or loss.kind == "metric":
        metric = form if loss == "fisher_rao" else metric_form(loss, problem)
        return _barycentre(setting, metric, found, level)
    numeric = numeric_loss(loss, tuple(problem.names))
    values = np.array([numeric.minimiser(measure.points, w) for w in measure.variants]).T
    if numeric.is_identity:
        return Decision(values, values)
    # V is not the V* of squared loss, so the mean is moved by what (5.4) says that this costs.
    means, squared = measure.means(), problem.form(Method("diffusion", method.tau, "star"))
    excess = form.evaluate(means[:, :1], "field") - squared.evaluate(means[:, :1], "field")
    return Decision(means - excess * method.tau / (1 + method.tau) / problem.information, values)


def _barycentre(setting: Setting, metric: OneForm, found: Invariant, level: int) -> Decision:
    measure, y = found.measure, found.y
    deviations = y - (y @ measure.weights)[:, None]
    whiten = np.linalg.inv(
        np.linalg.cholesky((deviations * np.abs(measure.weights)) @ deviations.T)
    )
    # Geodesics need be no more accurate than the measure. Scattered nodes are many, and rough.
    doubt = float(np.abs(whiten @ (y @ (measure.variants[2:] - measure.weights).T)).max())
    tol = max(setting.request.tol / 4, doubt / 2)
    nodes = 4 + 2 * level * (len(y) <= GRID_DIMENSIONS)
    mean = frechet_mean(metric, setting.problem.chart, y, measure.weights, whiten, nodes, tol)
    shifts = mean.logs @ (measure.variants - measure.weights).T
    centres = setting.problem.chart.points(mean.centre[:, None] + shifts)[0]
    return Decision(centres, centres, 2 * mean.error, mean.failed)


def metric_form(loss: Loss, problem: Problem) -> OneForm:
    """A bare metric is a model whose data say nothing."""
    ranges = (range_text(ends) for ends in zip(problem.lower.tolist(), problem.upper.tolist()))
    variable = "_".join(["x", *problem.names])
    spec = Spec(
        "1", tuple(zip(problem.names, ranges)), ("(0, 1)",), (variable,), metric=loss.metric
    )
    return without_data(module_of(spec).kernel).one_form()


@dataclass(frozen=True)
class NumericLoss:
    decisions: list[str]
    #: Whether the best decision is the parameter itself.
    is_identity: bool
    target: Callable[..., Array]
    #: Of the parameters and the decisions: W, then its gradient and its Hessian in z.
    jet: Callable[..., Array]

    def minimiser(self, points: Array, weights: Array) -> Array:
        """Search from the mean of the target, in units of its spread."""
        targets, size = self.target(*points), len(self.decisions)
        start = targets @ weights
        spread = np.sqrt(np.square(targets - start[:, None]) @ np.abs(weights))

        def jet(shift: Array) -> tuple[float, Array, Array]:
            parts = self.jet(*points, *(start + spread * shift)) @ weights
            if not np.isfinite(parts).all():
                return np.inf, np.zeros(size), np.eye(size)
            bends = parts[1 + size :].reshape(size, size) * spread * spread[:, None]
            return parts[0], parts[1 : 1 + size] * spread, bends

        unit = np.abs(jet(np.zeros(size))[2]).max()
        found = minimize(
            lambda z: jet(z)[0] / unit, np.zeros(size), jac=lambda z: jet(z)[1] / unit,
            hess=lambda z: jet(z)[2] / unit, method="trust-exact", options={"gtol": _SETTLED},
        )  # fmt: skip
        if not (np.isfinite(found.fun) and np.abs(found.jac).max() < _USABLE):
            raise FitError(
                "The loss has no finite minimum under the measure. Give a box, or a milder loss."
            )
        return start + spread * found.x  # type: ignore[no-any-return]


@lru_cache(maxsize=64)
def numeric_loss(loss: Loss, names: tuple[str, ...]) -> NumericLoss:
    theta = tuple(sp.Symbol(name, real=True) for name in names)
    geometry = loss_geometry(loss, theta)
    z, slopes = geometry.decisions, gradient(geometry.expression, geometry.decisions)
    jet = vectorised_all([geometry.expression, *slopes, *gradient(slopes, z).flat], theta + z)
    target = vectorised_all(geometry.target, theta)
    return NumericLoss([symbol.name for symbol in z], geometry.target == theta, target, jet)
