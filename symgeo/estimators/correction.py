"""The first-order bias (4.5) of a functional at tau = 0, and its removal. Points are columns."""

import numpy as np

from symgeo.estimators.functionals import Functional, Jet, kept_in_range
from symgeo.numerics.arrays import Array
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.problem import Problem
from symgeo.runtime.provider import OneForm
from symgeo.runtime.stencil import axes_of

_ITERATIONS = 40
_SETTLED = 1e-6  # in standard errors
_FIRTH = METHODS["firth"]


def root_bias(
    problem: Problem, method: Method, theta: Array, sets: Array, own: Kernel | None = None
) -> Array:
    """The first-order bias (4.15) of a method's root: V less Firth's drift, over n."""
    if own is None and (method.field, method.weights) == (_FIRTH.field, _FIRTH.weights):
        return np.zeros(theta.shape)
    drift = -problem.form(_FIRTH).evaluate(theta, "field", sets)
    if (form := problem.form(method, own)).adjusted:
        drift += form.evaluate(theta, "field", sets)
    return drift / problem.information[sets]  # type: ignore[no-any-return]


def skew(form: OneForm, jet: Jet, theta: Array, information: Array, sets: Array) -> Array:
    """The mean of a functional's estimate less its median, in standard errors, to first order."""
    se = jet.se
    unit = jet.slopes / se
    bend = (jet.bends * unit * unit[:, None]).sum(axis=(0, 1))
    direction = np.ascontiguousarray((jet.axes * unit).sum(axis=1))
    cubic = form.skewness(np.ascontiguousarray(theta), direction, sets)
    return bend / (2 * se) - information * cubic  # type: ignore[no-any-return]


def spread_and_skew(
    problem: Problem, form: OneForm, theta: Array, covariance: Array, sets: Array
) -> tuple[Array, Array]:
    """By (parameter, point): the MLE's standard error, and its mean less its median over that."""
    size, basis = len(theta), problem.basis
    spread = covariance if basis is None else np.einsum("aj,jlk->lak", basis, covariance)
    se, each = np.sqrt(problem.reported(spread).diagonal().T), np.concatenate([sets] * size)
    cubic = form.skewness(np.concatenate([theta] * size, 1), (spread / se).reshape(size, -1), each)
    return se, (-problem.information[each] * cubic).reshape(size, -1)


def corrected_parameters(problem: Problem, method: Method, theta: Array, bias: Array) -> Array:
    """Roots less their bias. The textbook's value is NaN if it is out of range."""
    if method.field == "median":  # its own equations have left no median bias
        return theta
    lower, upper, values = problem.lower[:, None], problem.upper[:, None], theta - bias
    if method.correction == "subtracted":
        return np.where((lower < values) & (values < upper) | (bias == 0), values, np.nan)
    return kept_in_range(theta, values, lower, upper)


def corrected(
    problem: Problem,
    method: Method,
    functional: Functional,
    theta: Array,
    covariance: Array,
    bias: Array,
    sets: Array,
) -> Array:
    """The functional at interior roots whose own first-order bias is `bias`, less its bias."""
    jet = functional.jet(problem.chart, theta, covariance, sets)
    shift, se = jet.bias(bias), jet.se
    if method.field == "median":
        lean = skew(problem.one_form(), jet, theta, problem.information[sets], sets)
        shift -= np.where(se > 0, se * lean, 0.0)
    if method.correction == "subtracted":
        return jet.value - shift
    result = kept_in_range(jet.value, jet.value - shift, *functional.limits(sets))
    if method.correction == "prevented":
        wanted = np.flatnonzero((result == jet.value - shift) & (np.abs(shift) > _SETTLED * se))
        better = _as_parameter(problem, functional, theta[:, wanted], sets[wanted])
        is_near = np.abs(better - result[wanted]) < np.abs(shift[wanted])
        result[wanted[is_near]] = better[is_near]
    return result


def _as_parameter(problem: Problem, functional: Functional, theta: Array, sets: Array) -> Array:
    """Firth's estimate if the functional were a parameter; NaN where none is found nearby.

    Its own bias is then prevented, not subtracted, which holds up in far smaller samples.
    """
    chart, form = problem.chart, problem.form(_FIRTH)
    result, active = np.full(len(sets), np.nan), np.arange(len(sets))
    y = chart.coordinates(theta)
    taken = last = np.zeros_like(y)
    for iteration in range(_ITERATIONS if len(sets) else 0):
        (points, stretch), n = chart.points(y), problem.information[sets]
        inverse, score, force = (
            form.evaluate(points, what, sets) for what in ("inverse", "score", "force")
        )
        covariance = inverse.reshape(len(y), len(y), -1) / n
        jet, axes = functional.jet(chart, points, covariance, sets), axes_of(covariance)[0]
        gradient = jet.gradient
        pull = n * score[1:] + force - gradient * jet.bends.trace() / (2 * jet.se**2)
        size = np.linalg.norm(np.einsum("jak,jk->ak", axes, pull), axis=0)
        move = np.einsum("jlk,lk->jk", covariance, pull)
        result[active] = np.where(
            size < _SETTLED, jet.value + (gradient * move).sum(axis=0), np.nan
        )
        step = move / stretch
        # Barzilai and Borwein's length.
        weighted = (last - step) * stretch**2 / np.diagonal(covariance).T
        length = (weighted * taken).sum(axis=0) / (weighted * (last - step)).sum(axis=0)
        taken = step * np.minimum(np.clip(length, 0.1, 4) if iteration else 1, 1 / size)
        going = size >= _SETTLED
        y, taken, last, active, sets = (
            x[..., going] for x in (y + taken, taken, step, active, sets)
        )
        if not len(active):
            break
    return result
