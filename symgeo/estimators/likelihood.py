"""The default for a likelihood: `rstar` where the theory holds, and the MLE where it ends."""

from dataclasses import replace

import numpy as np

from symgeo.errors import FitError
from symgeo.estimators import refusals, signed_root
from symgeo.estimators.roots import checked, is_extreme, refused
from symgeo.estimators.setting import Setting
from symgeo.estimators.solution import Outcomes, Solution
from symgeo.estimators.summit import Summit, runaways
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.observations import Cells
from symgeo.runtime.search import Roots, maxima

#: How often the rows at an end of the support are censored, before the search is given up.
_ROUNDS = 3
#: A row whose gap to an end is below this share of the data's range has been met by that end.
_TOUCHING = 1e-4
_BY_PROFILE = "These are the maximum likelihood estimates, with intervals from the likelihood."
_COARSENED = (
    "The likelihood rises without end as an end of the support meets the most extreme value, so "
    "that value is taken as censored where it lies. "
)


def by_likelihood(setting: Setting, method: Method, sets: Array, rounds: int = 0) -> Outcomes:
    """Use `method` where the MLE is regular. Elsewhere `auto` gives the MLE, with the reason."""
    problem, chart = setting.problem, setting.ranges
    mle = maxima(problem, chart, sets)
    mle = mle.taken((yield from refusals.without_collinear(setting, mle)))
    margins = setting.margins(mle.theta, mle.sets)
    is_sparse = _is_sparse(setting)
    is_regular = mle.is_interior & ~is_sparse[mle.sets] & (method.corrects and not rounds)
    if len(margins):
        is_regular &= (margins > 0).all(axis=0)
    if np.count_nonzero(ends := runaways(chart, mle)):
        is_regular &= ~ends.any(axis=0)
    if np.count_nonzero(is_regular):
        form, regular = signed_root.geometry(setting), mle.taken(is_regular)
        known = regular, *signed_root.first_order(setting, form, regular)
        if not (is_known := np.isfinite(known[2])).all():
            is_known = is_known.all(axis=0) | is_extreme(regular.covariance).any(axis=0)
            is_regular[is_regular] = is_known
            known = regular.taken(is_known), known[1][:, :, is_known], known[2][:, is_known]
        if len(known[0].sets):
            yield from checked(signed_root.on_the_curve(setting, method, form, *known))
    if is_regular.all():
        return
    mle, margins = mle.taken(~is_regular), margins[:, ~is_regular]
    is_touched = _is_touched(setting, mle) & (rounds < _ROUNDS) & setting.request.is_open
    if is_touched.any():
        coarse = coarsened(setting, mle.theta[:, is_touched], mle.sets[is_touched])
        yield from by_likelihood(coarse, method, mle.sets[is_touched], rounds + 1)
        mle, margins = mle.taken(~is_touched), margins[:, ~is_touched]

    def error(place: int) -> FitError:
        if not mle.is_interior[place]:
            return refusals.no_root(problem, chart, mle, place)
        why = _irregular(setting, margins[:, place], is_sparse[mle.sets[place]])
        return FitError(f"{why} Leave `method` out to get the MLE.")

    kept = yield from refused(
        setting, mle.sets, ~mle.has_top | (not setting.request.is_open), error
    )
    if kept.any():
        yield _at_the_top(setting, mle.taken(kept), margins[:, kept], _COARSENED * bool(rounds))


def _at_the_top(setting: Setting, mle: Roots, margins: Array, preface: str) -> Solution:
    problem, chart = setting.problem, setting.ranges
    summit = Summit.of(problem, chart, mle)
    limit, is_certain = replace(mle, ends=summit.ends).limit(chart), summit.is_certain
    is_wall = (problem.ranges.lower[:, None] < limit) & (limit < problem.ranges.upper[:, None])
    # No successes are a law at p = 0. Any other open end is no estimate, so a point stands in.
    is_law = is_certain & np.isfinite(limit).all(axis=0) & (problem.observations.cells is None)
    is_at_wall = is_wall.all(axis=0) & summit.ends.any(axis=0)
    params = np.where(is_law | is_at_wall, limit, summit.theta)
    covariance = summit.covariance * ~is_law
    is_sparse, reasons = _is_sparse(setting)[mle.sets], {}
    for place, ends in enumerate(summit.ends.T):
        running = refusals.running_to(problem, chart, ends)
        course = refusals.course(running)
        if is_law[place] or is_at_wall[place]:
            reason = f"The likelihood is greatest on an edge, as {course}. {_BY_PROFILE}"
        elif is_certain[place]:
            reason = (
                "Nothing failed: every value is censored on the same side, so the data only bound "
                "each quantity. Read its one-sided interval. Its value is the 50% confidence bound."
            )
        elif running:
            name = refusals.limit_name(problem, running) or "a"
            reason = (
                f"The likelihood rises towards {name} limiting model as {course}. "
                "The parameters are those of a law close to that limit, and have one-sided "
                "intervals; the mean and the quantiles are still estimated."
            )
        else:
            reason = (
                _BY_PROFILE
                if preface
                else f"{_irregular(setting, margins[:, place], is_sparse[place])} {_BY_PROFILE}"
            )
        reasons[place] = preface + reason
    return Solution(
        setting, METHODS["mle"], mle.sets, params, covariance, params, covariance,
        replace(mle, ends=summit.ends * (is_law | is_at_wall)), mle,
        reasons=reasons, alarms=frozenset(np.flatnonzero(is_certain & ~is_law).tolist()),
        known_summit=summit,
    )  # fmt: skip


def _is_sparse(setting: Setting) -> Array:
    """Whether fewer units escaped censoring than there are parameters. Rows then give no bias."""
    data = setting.problem.observations
    if data.cells is None:
        return np.zeros(data.count, bool)
    return data.bounded_units < len(setting.problem.names)


def _irregular(setting: Setting, margins: Array, is_sparse: bool) -> str:
    if is_sparse:
        return "Fewer values were observed than there are parameters, too few for a correction."
    if (margins > 0).all():
        return "The bias correction has no value at the estimate."
    return refusals.beyond_conditions(setting.problem, margins)


def _is_touched(setting: Setting, mle: Roots) -> Array:
    """Whether each search has ended with an end of the support on a value."""
    if not setting.problem.has_moving_ends:
        return np.zeros(len(mle.sets), bool)
    data = setting.problem.observations
    spread = data.reduced(np.maximum, data.values[0]) - data.reduced(np.minimum, data.values[0])
    least = data.reduced(np.minimum, setting.problem.gaps(mle.theta, mle.sets).min(axis=0))
    return ~mle.is_interior & (least < _TOUCHING * spread)[mle.sets]


def coarsened(setting: Setting, theta: Array, sets: Array) -> Setting:
    """The same data sets, with the values nearest to a moving end of the support censored there.

    Their likelihood is bounded, and loses little else (Cheng and Iles, 1987).
    """
    data, gaps = setting.problem.observations, setting.problem.gaps(theta, sets)
    least = data.reduced(np.minimum, gaps.min(axis=0))[data.owners]
    is_low, is_high = (gaps <= 2 * least) & (gaps < np.inf)
    cells = data.cells or Cells(data.values[0], data.values[0])
    lower, upper = np.where(is_low, -np.inf, cells.lower), np.where(is_high, np.inf, cells.upper)
    coarse = replace(data, cells=Cells(lower, upper))
    result = Setting.of(setting.definition, coarse, setting.request, setting.members)
    return replace(result, observed=setting.observed)
