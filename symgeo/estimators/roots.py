"""The methods at tau = 0 whose measure is one node: the root of -Psi_n + g V / n."""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from symgeo.errors import FitError
from symgeo.estimators.correction import corrected_parameters, root_bias
from symgeo.estimators.refusals import beyond_conditions, no_root, without_collinear
from symgeo.estimators.setting import Setting
from symgeo.estimators.solution import Outcomes, Refusal, Solution
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.numerics.extremes import extremes
from symgeo.runtime.methods import Method
from symgeo.runtime.roots import Outcome
from symgeo.runtime.search import Roots, maxima, search

#: The connections go as the inverse cube of a standard error.
_EXTREME = 1e90
#: An estimate on an edge is a law only if its deviance there is below this, for each parameter.
_REJECTED = 5.0
#: How near to an end a likelihood is tried, where its formula may have no value at the end itself.
_HAIR = 1e-15


def refused(
    setting: Setting, sets: Array, is_bad: Any, error: Callable[[int], FitError]
) -> Generator[Refusal, None, Array]:
    """Refuse some data sets, each with the error for its place. Return a mask of the rest."""
    for place in is_bad.nonzero()[0].tolist():
        yield Refusal(setting.members[sets[place]], error(place))
    return ~is_bad


def regular_maxima(
    setting: Setting, sets: Array, needs_geometry: bool, is_hopeful: bool
) -> Generator[Refusal, None, Roots]:
    """The roots of the plain one-form, less those of data for which the theory cannot work.

    Where the likelihood levels off too slowly to follow, a method that `is_hopeful` may yet have
    a root of its own.
    """
    problem, chart = setting.problem, setting.ranges
    mle = maxima(problem, chart, sets)
    mle = mle.taken((yield from without_collinear(setting, mle)))
    is_lost = mle.outcome > (Outcome.UNSETTLED if is_hopeful else Outcome.AT_EDGE).value
    mle = mle.taken(
        (yield from refused(setting, mle.sets, is_lost, lambda k: no_root(problem, chart, mle, k)))
    )
    if not (needs_geometry and problem.model.conditions):
        return mle
    margins = setting.margins(mle.limit(chart), mle.sets)

    def irregular(place: int) -> FitError:
        advice = "Leave `method` out to get the MLE, or hold that parameter fixed."
        return FitError(f"{beyond_conditions(problem, margins[:, place])} {advice}")

    return mle.taken(
        (yield from refused(setting, mle.sets, (margins < 1e-12).any(axis=0), irregular))
    )


def at_roots(setting: Setting, method: Method, sets: Array) -> Outcomes:
    """Solve a method's equations, and correct the parameters if it asks for that."""
    problem = setting.problem
    own = setting.request.own_field(problem, method)
    form = problem.form(method, own)
    chart = setting.domain if form.adjusted else setting.ranges
    mle: Roots | None = None
    if form.adjusted and problem.predictors and problem.is_discrete:
        # Such a likelihood is bounded, so the search for its maximum is not needed first.
        root = search(problem, form, chart, sets)
        root = root.taken((yield from without_collinear(setting, root)))
    else:
        needs_geometry = form.adjusted or method.corrects
        root = mle = yield from regular_maxima(setting, sets, needs_geometry, form.adjusted)
        if form.adjusted:
            root = search(
                problem, form, chart, mle.sets, np.where(mle.is_interior, mle.theta, np.nan)
            )
    if not root.are_all_interior:
        kept = yield from _with_a_law(setting, method, chart, root, mle)
        root, mle = root.taken(kept), mle and mle.taken(kept)
    sets, theta = root.sets, root.theta if root.are_all_interior else root.limit(chart)
    covariance = _covariance(setting, root, theta, form.adjusted)
    params, bias, at_params = theta, None, covariance
    if method.corrects:
        bias = np.where(root.is_interior, root_bias(problem, method, root.theta, sets, own), 0.0)
        if bias.any() and method.field != "median":
            params = corrected_parameters(problem, method, theta, bias)
            at_params = np.where(root.is_interior, setting.covariance(params, sets), covariance)
    solution = Solution(
        setting, method, sets, params, at_params, theta, covariance, root, mle, bias, own
    )
    yield from checked(solution)


def checked(solution: Solution) -> Outcomes:
    """Refuse the data sets whose numbers are out of range, and keep the rest."""
    setting, method, names = solution.setting, solution.method, solution.problem.names
    is_plain = not method.corrects and method.field == "zero" and not method.tau
    is_walled = setting.region is not None and not method.tau
    # Nearly always one pass over each array shows that all is well.
    least, most = extremes(solution.root.covariance.diagonal())
    is_tame = _EXTREME**-2 < least <= most < _EXTREME**2
    is_tame &= not math.isnan(extremes(solution.params)[0])
    if is_tame and not (is_walled or solution.problem.model.constrained):
        yield solution
        return
    overflows = is_extreme(solution.root.covariance) & (not is_plain)
    is_undefined, is_outside = np.isnan(solution.params), np.zeros(len(solution.sets), bool)
    if setting.region is not None and is_walled:
        is_outside = ~(setting.region("region", *solution.centre)[0] >= 0)

    def error(place: int) -> FitError:
        if is_outside[place]:
            return FitError("The root is outside the region. Use a method with tau > 0.")
        if overflows[:, place].any():
            k = overflows[:, place].argmax()
            return _overflow(names[k], solution.root.covariance[k, k, place])
        if not is_undefined[:, place].any():
            return FitError(
                f"The estimates of {method.name!r} are no law for these data: most of the values "
                "would be impossible. Leave `method` out."
            )
        k = is_undefined[:, place].argmax()
        assert solution.bias is not None
        return out_of_range(names[k], (solution.centre - solution.bias)[k, place])

    is_lawless = _is_lawless(solution)
    is_bad = (overflows | is_undefined).any(axis=0) | is_outside | is_lawless
    if (kept := (yield from refused(setting, solution.sets, is_bad, error))).any():
        yield solution.taken(kept)


def _is_lawless(solution: Solution) -> Array:
    """Whether a correction has moved the support away from most of the data."""
    problem, data, method = solution.problem, solution.problem.observations, solution.method
    if not (problem.model.constrained and method.corrects) or method.correction == "signed_root":
        return np.zeros(len(solution.sets), bool)
    local = problem.by_row(solution.params, solution.sets)
    is_impossible = np.isnan(problem.kernel("density", *local, *data.values, *data.covariates)[0])
    return (2 * data.totals(is_impossible) > data.lengths)[solution.sets]


def is_extreme(covariance: Array) -> Array:
    """For each parameter, whether its units are such that the correction would overflow."""
    variances = covariance.diagonal().T
    return ((variances > 0) & (variances < _EXTREME**-2)) | (variances > _EXTREME**2)


def _overflow(name: str, variance: float) -> FitError:
    return FitError(
        f"The standard error of {name} is {variance**0.5:.0e}, and beyond {_EXTREME:.0e} or its "
        "inverse the correction overflows. Rescale the data."
    )


def out_of_range(name: str, value: float) -> FitError:
    if np.isnan(value):
        return FitError(f"The first-order bias of {name} has no value at the estimate. Use 'mle'.")
    return FitError(
        f"Subtracting its first-order bias takes {name} to {value:.4g}, which is out of its "
        "range. The sample is too small for that: leave `method` out."
    )


def _with_a_law(
    setting: Setting, method: Method, chart: Chart, root: Roots, mle: Roots | None
) -> Generator[Refusal, None, Array]:
    """A root may be on a finite edge only at a user's wall, or at a law that fits the data."""
    problem, limit = setting.problem, root.limit(chart)
    is_sound = (root.outcome <= Outcome.AT_EDGE.value) & np.isfinite(limit).all(axis=0)
    whole = problem.chart if chart is setting.domain else problem.ranges
    is_open = (limit == whole.lower[:, None]) | (limit == whole.upper[:, None])
    if problem.model.has_potential and is_open.any():
        near = limit - root.ends * np.maximum(_HAIR * np.abs(limit), _HAIR**2 * np.abs(root.start))
        form = problem.plain_form(chart)
        top = root.height if mle is None else np.fmax(mle.height, root.height)
        drop = (top - form.evaluate(near, "score", root.sets)[0]) * problem.sizes[root.sets]
        is_sound &= ~is_open.any(axis=0) | (2 * drop < _REJECTED * len(limit))
    is_sound &= root.is_interior | setting.meets_conditions(limit, root.sets) | (root is mle)

    def error(place: int) -> FitError:
        if mle is None or root is mle:
            return no_root(problem, chart, root, place)
        if not mle.is_interior[place] and np.isinf(mle.limit(setting.ranges)[:, place]).any():
            return no_root(problem, setting.ranges, mle, place)
        return FitError(
            f"The equations of the method {method.name!r} have no root that is a law for these "
            "data, which say too little about some parameter. Leave `method` out, or hold "
            "one fixed."
        )

    return (yield from refused(setting, root.sets, ~is_sound, error))


def _covariance(setting: Setting, root: Roots, theta: Array, is_expected: bool) -> Array:
    """From the expected information where it has a value, and else from the search's own."""
    is_expected |= not (
        setting.problem.planner
        or setting.problem.model.conditions
        or setting.problem.model.integrals[1]
    )
    if is_expected and root.are_all_interior:
        return root.covariance
    expected, free = setting.covariance(theta, root.sets), root.ends == 0
    is_known = np.isfinite(expected).all(axis=(0, 1)) & setting.meets_conditions(theta, root.sets)
    own: Array = root.covariance * free * free[:, None]
    return np.where(is_known, expected, own)
