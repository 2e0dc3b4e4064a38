"""The method `rstar`: each estimate is a point on the curve of the modified signed root.

r* = 0 is median-unbiased. The estimate is moved along the curve from there by the first-order
gap between its mean and its median, which the bias (4.5) and the median drift give.
"""

from typing import NamedTuple

import numpy as np

from symgeo.estimators.correction import skew, spread_and_skew
from symgeo.estimators.functionals import Functional
from symgeo.estimators.setting import Setting
from symgeo.estimators.solution import Solution
from symgeo.estimators.summit import REACHED, Summit, Walks
from symgeo.estimators.trust import trust_in_fit, trust_in_probability
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.provider import OneForm
from symgeo.runtime.search import Roots

#: The estimate is never further than this from r* = 0, so it is well inside its own interval.
_LONGEST_MOVE = 0.5
#: A first-order mean of the signed root that is larger than this is no longer believed.
_LONGEST_SHIFT = 1.0
#: From so many observations on, a first-order step that is small is within `tol` of the curve.
_LARGE = 1000
_UNBIASED = 1e-7  # in standard errors
#: A scale's median-unbiased value lies beyond its mean-unbiased one, and has the greater error.
_SHORT_OF_MEDIAN = 0.85
#: The shares of the way between two points at which the likelihood is tried.
_SHARES = np.linspace(0, 1, 9)


class Expansion(NamedTuple):
    """The first-order law of the MLE of some targets."""

    value: Array
    se: Array
    #: In standard errors: its bias, and its mean less its median.
    bias: Array
    skew: Array

    @property
    def goal(self) -> Array:
        """The estimate's r*, which rises with the target."""
        return -_within(self.skew, _LONGEST_MOVE)

    @property
    def shift(self) -> Array:
        """r* - r to first order, which is the median bias; or 0 where that is not known."""
        shift = _within(self.bias - self.skew, _LONGEST_SHIFT)
        return np.where(np.isnan(shift), 0.0, shift)

    def is_enough(self, sizes: Array, tol: float) -> Array:
        """Whether subtracting the bias is as good as following the curve."""
        return (sizes >= _LARGE) & (np.maximum(self.bias**2, self.skew**2) < tol)


def _within(values: Array, limit: float) -> Array:
    return np.minimum(np.maximum(values, -limit), limit)


def geometry(setting: Setting, is_expected: bool = False) -> OneForm:
    """Expected for complete data. For others that would need a scheme, so their rows give it."""
    problem = setting.problem
    form = problem.one_form() if is_expected else problem.plain_form(setting.ranges)
    form.set_field(0.0, (0.0, METHODS["firth"].weights[1], 0.0, 0.0))
    return form


def expansion_of(solution: Solution, functional: Functional) -> Expansion:
    """The first-order law of a target's MLE, whatever the method of the solution."""
    setting, mle, problem = solution.setting, solution.mle, solution.problem
    if solution.method.correction == "signed_root":
        assert solution.bias is not None
        form, covariance, bias = geometry(setting), solution.centre_covariance, solution.bias
    else:
        form = geometry(setting, is_expected=not solution.is_on_the_curve)
        covariance, bias = first_order(setting, form, mle)
        is_regular = mle.is_interior & setting.meets_conditions(mle.theta, mle.sets)
        bias[:, ~is_regular | solution.summit.ends.any(axis=0)] = np.nan
    jet = functional.jet(setting.ranges, mle.theta, covariance, mle.sets)
    lean = skew(form, jet, mle.theta, problem.information[mle.sets], mle.sets)
    return Expansion(jet.value, se := jet.se, jet.bias(bias) / se, lean)


def first_order(setting: Setting, form: OneForm, mle: Roots) -> tuple[Array, Array]:
    """The covariance and the bias of the MLE; NaN where the geometry has no value."""
    size, information = len(mle.theta), setting.problem.information[mle.sets]
    inverse, field = (form.evaluate(mle.theta, what, mle.sets) for what in ("inverse", "field"))
    return inverse.reshape(size, size, -1) / information, -field / information


def on_the_curve(
    setting: Setting, method: Method, form: OneForm, mle: Roots, covariance: Array, bias: Array
) -> Solution:
    """Estimate the parameters of data sets whose MLE is regular."""
    problem, sets, (size, count) = setting.problem, mle.sets, mle.theta.shape
    summit = Summit.of(problem, setting.ranges, mle)
    indices, picks = np.divmod(np.arange(size * count), count)
    se, skews = spread_and_skew(problem, form, mle.theta, covariance, sets)
    found = Expansion(
        problem.reported(mle.theta).ravel(),
        se.ravel(),
        (problem.reported(bias) / se).ravel(),
        skews.ravel(),
    )
    # A parameter such as a mean, whose MLE has no bias, is left as it is.
    is_direct = found.is_enough(problem.sizes[sets[picks]], setting.request.tol)
    is_direct = (is_direct & setting.is_free) | (np.abs(found.bias) < _UNBIASED)

    trust = trust_in_fit(setting, form, summit, covariance, se, skews)

    def at(goals: Array, chosen: Array) -> Array:
        values = found.value - found.se * found.bias * is_direct
        if len(walked := (chosen & ~is_direct).nonzero()[0]):
            walks = summit.of_parameters(
                indices[walked], picks[walked], goals[walked], found.shift[walked], modified=True
            )
            values[walked] = _faded(walks, trust[picks[walked]], values[walked])
        points = values.reshape(size, count)
        return points if problem.basis is None else np.linalg.solve(problem.basis, points)

    params = at(found.goal, ~is_direct)
    if (is_apart := ~(_deviance(summit, params, np.arange(count)) <= _most_deviance(size))).any():
        medians = at(0 * found.goal, is_apart[picks])
        params[:, is_apart] = _drawn_back(summit, params, medians, np.flatnonzero(is_apart))
    at_params = covariance if problem.planner else setting.covariance(params, sets)
    if not (is_known := np.isfinite(at_params).all(axis=(0, 1))).all() or problem.model.conditions:
        is_known &= setting.meets_conditions(params, sets)
        at_params = np.where(is_known, at_params, covariance)
    return Solution(
        setting, method, sets, params, at_params, mle.theta, covariance, mle, mle, bias,
        known_summit=summit, trust=trust,
    )  # fmt: skip


def value_on_the_curve(solution: Solution, functional: Functional, found: Expansion) -> Array:
    """The estimate of any target. It is the MLE's where no curve leads away from that."""
    problem, setting = solution.problem, solution.setting
    is_direct = found.is_enough(problem.sizes[solution.sets], setting.request.tol) & setting.is_free
    values = np.where(is_direct, found.value - found.se * found.bias, found.value)
    if len(picks := (~is_direct & np.isfinite(found.skew)).nonzero()[0]):
        walks = solution.summit.of_functional(
            functional, picks, found.goal[picks], found.shift[picks], modified=True
        )
        assert solution.trust is not None
        trust = solution.trust[picks]
        if functional.is_probability:
            trust = trust * trust_in_probability(found.se[picks])
        values[picks] = _faded(walks, trust, values[picks])
    return values


def _faded(walks: Walks, share: Array, mle: Array) -> Array:
    if not np.count_nonzero((share != 1) | (walks.endings != REACHED)):
        return walks.values
    values = np.where(share < 1, mle + share * (walks.values - mle), walks.values)
    return np.where(walks.endings == REACHED, values, mle)


def _most_deviance(size: int) -> float:
    """The 35% point of chi-squared, after Wilson and Hilferty.

    With two parameters, that keeps every quantity of the law within a standard error of its MLE.
    """
    return max(0.5, size * (1 - 2 / (9 * size) - 0.385 * (2 / (9 * size)) ** 0.5) ** 3)


def _deviance(summit: Summit, theta: Array, picks: Array) -> Array:
    problem, sets = summit.problem, summit.sets[picks]
    form = problem.plain_form(summit.chart)
    return 2 * (summit.top[picks] - problem.sizes[sets] * form.evaluate(theta, "score", sets)[0])  # type: ignore[no-any-return]


def _drawn_back(summit: Summit, means: Array, medians: Array, picks: Array) -> Array:
    """The parameters must also be one law: a point well inside the joint likelihood region.

    They go back from their mean-unbiased values to nearly their median-unbiased ones, and on to
    the MLE. If that would take one of them across its MLE, they go straight there.
    """
    chart, basis = summit.chart, summit.problem.reported
    mle, means, medians = (chart.coordinates(x[:, picks]) for x in (summit.theta, means, medians))
    # A walk along a flat ridge may have been carried to an end of a range.
    means, medians = (np.where(np.isfinite(x), x, mle) for x in (means, medians))
    crosses = (basis(means - mle) * basis(medians - mle) < 0).any(axis=0)
    medians = np.where(crosses, (means + mle) / 2, mle + _SHORT_OF_MEDIAN * (medians - mle))

    def along(way: Array) -> Array:
        """From the means at 0, through the medians at 1, to the MLE at 2."""
        first, second = np.minimum(way, 1), np.maximum(way - 1, 0)
        y = means[:, None] + first * (medians - means)[:, None] + second * (mle - medians)[:, None]
        return chart.points(y)[0]  # type: ignore[no-any-return]

    low, width, columns = np.zeros(len(picks)), 2.0, np.arange(len(picks))
    for _ in range(3):
        points = along(low + width * _SHARES[:, None]).reshape(len(mle), -1)
        deviance = _deviance(summit, points, np.tile(picks, len(_SHARES))).reshape(-1, len(picks))
        excess: Array = deviance - _most_deviance(len(mle))
        excess[-1, ~(excess[-1] <= 0)] = 0
        first = np.maximum((excess <= 0).argmax(axis=0), 1)
        low, width = low + width * _SHARES[first - 1], width * _SHARES[1]
    before, after = excess[first - 1, columns], excess[first, columns]
    share = np.where(before < np.inf, np.clip(before / (before - after), 0, 1), 1.0)
    return along((low + width * share)[None])[:, 0]
