"""The estimate of a target, for each data set of a solution."""

from dataclasses import dataclass, field, replace

import numpy as np

from symgeo.errors import BoxTestFailed, FitError
from symgeo.estimators import signed_root
from symgeo.estimators.correction import corrected
from symgeo.estimators.diagnostics import SERIOUS
from symgeo.estimators.functionals import Functional
from symgeo.estimators.roots import at_roots, out_of_range
from symgeo.estimators.solution import Solution
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS


@dataclass(frozen=True, eq=False)
class Values:
    """Each array has an entry for each data set of `solution`."""

    #: The one that gave them, from which their intervals follow.
    solution: Solution
    functional: Functional
    value: Array
    #: The target at the estimated parameters, and its standard error there.
    plug_in: Array
    se: Array
    mc_error: Array
    #: r* - r to first order, if that was found on the way.
    shift: Array | None = None
    #: By a data set's place in the solution. Where there is a refusal, the value is NaN.
    refusals: dict[int, FitError] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)


def evaluate(solution: Solution, functional: Functional) -> Values:
    """Under a bias-reducing method it is the target itself that is corrected."""
    with np.errstate(all="ignore"):
        if functional.index is not None:
            return _parameter(solution, functional, functional.index)
        chart, sets = solution.setting.ranges, solution.sets
        at_params = functional.jet(chart, solution.off_edges, solution.covariance, sets)
        plug_in, se = at_params.value, at_params.se
        found = Values(solution, functional, plug_in.copy(), plug_in, se, np.zeros(len(sets)))
        if solution.stationary is not None:
            found = _by_measure(found)
        elif solution.method.correction == "signed_root":
            found = _on_the_curve(found)
        elif solution.method.corrects:
            found = _less_its_bias(found)
        return _checked(found)


def _parameter(solution: Solution, functional: Functional, k: int) -> Values:
    params, covariance = solution.reported
    se, error = np.sqrt(covariance[k, k]), solution.mc_error[k]
    return Values(solution, functional, params[k], params[k], se, error)


def _on_the_curve(plain: Values) -> Values:
    solution, functional = plain.solution, plain.functional
    found = signed_root.expansion_of(solution, functional)
    value = signed_root.value_on_the_curve(solution, functional, found)
    # The covariance of censored data is known only at the MLE.
    se = found.se if solution.problem.planner else np.where(plain.se < np.inf, plain.se, found.se)
    return replace(plain, value=value, se=se, shift=found.shift)


def _less_its_bias(plain: Values) -> Values:
    solution, functional, value = plain.solution, plain.functional, plain.value
    assert solution.bias is not None
    inside = np.flatnonzero(solution.root.is_interior)  # an edge has nothing to differentiate
    at = (
        x[..., inside]
        for x in (solution.centre, solution.centre_covariance, solution.bias, solution.sets)
    )
    value[inside] = corrected(solution.problem, solution.method, functional, *at)
    lower, upper = functional.limits(solution.sets)
    is_known = (lower <= plain.plug_in) & (plain.plug_in <= upper)  # the range is only a guess
    is_bad = ~((lower <= value) & (value <= upper)) & (is_known | np.isnan(value))
    for place in np.flatnonzero(is_bad & np.isfinite(plain.plug_in)).tolist():
        plain.refusals[place] = out_of_range(functional.label, value[place])
    return plain


def _by_measure(plain: Values) -> Values:
    solution, functional, se = plain.solution, plain.functional, plain.se[0]
    assert solution.stationary is not None
    if not np.isfinite(plain.plug_in[0]):
        return plain
    try:
        found = solution.stationary.value(functional, se)
    except BoxTestFailed as error:
        if solution.setting.request.is_open and not solution.problem.model.given_metric:
            for outcome in at_roots(solution.setting, METHODS["firth"], solution.sets):
                if isinstance(outcome, Solution):
                    return evaluate(outcome, functional)
        plain.refusals[0] = error
        return plain
    plain.value[0], plain.mc_error[0] = found.value, found.mc_error
    if found.box_change > SERIOUS * se > 0:
        size = found.box_change / se
        plain.warnings[0] = f"{functional.label} depends on the box by {size:.2g} standard errors."
    return plain


def _checked(found: Values) -> Values:
    """An infinite value is what the fitted law says, as of a heavy tail's mean. NaN is no value."""
    label, is_open = found.functional.label, found.solution.setting.request.is_open
    for place in (~np.isfinite(found.value + found.se)).nonzero()[0].tolist():
        value = found.value[place]
        if np.isnan(value) or (np.isinf(value) and not is_open and found.solution.method.corrects):
            error = FitError(f"{label} is not finite at the estimate, or does not exist there.")
            found.refusals.setdefault(place, error)
        elif np.isinf(value):
            found.warnings[place] = f"{label} is infinite under the fitted law. Read its interval."
        found.se[place] = (
            0.0
            if np.isfinite(found.plug_in[place]) and found.solution.root.ends[:, place].any()
            else np.inf
        )
    for place in found.refusals:
        found.value[place] = np.nan
    return found
