"""Confidence limits for a target, for each data set of a solution."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.estimators import signed_root
from symgeo.estimators.functionals import Functional
from symgeo.estimators.likelihood import coarsened
from symgeo.estimators.solution import Solution
from symgeo.estimators.summit import ENDLESS, LEVELLED, LOST, Summit
from symgeo.inference.values import Values
from symgeo.numerics.arrays import Array
from symgeo.runtime.search import maxima

SIDES = ("both", "lower", "upper")
#: A target that levels off within this share of the way to an end of its range is at that end.
_AT_END = 0.02


def checked_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ArgumentError(f"The level must be between 0 and 1, as in 0.95, not {level!r}.")
    return float(level)


def kinds_of(solution: Solution) -> list[str]:
    """The kinds of interval that a solution has. Its default comes first."""
    method, model = solution.method, solution.problem.model
    kinds = ["measure"] * (method.tau == 1) + ["profile"] + ["rstar"] * model.is_likelihood
    return kinds[::-1] if solution.is_on_the_curve else kinds


def interval(
    values: Values,
    level: float = 0.95,
    side: str = "both",
    kind: str | None = None,
    picks: Array | None = None,
) -> Array:
    """The low ends, then the high ones, of all data sets or of those at `picks`.

    The end that `side` leaves open is that of the target's range. NaN marks a data set whose
    likelihood has no top to start from.
    """
    solution, functional, kinds = values.solution, values.functional, kinds_of(values.solution)
    if side not in SIDES:
        raise ArgumentError(f"side must be one of {', '.join(SIDES)}, not {side!r}.")
    if kind not in (None, *kinds):
        raise ArgumentError(
            f"The method {solution.method.name!r} at tau={solution.method.tau:g} has no interval "
            f"of kind {kind!r}. Use {' or '.join(map(repr, kinds))}."
        )
    picks = np.arange(len(solution.sets)) if picks is None else picks
    beyond = (1 - checked_level(level)) / (2 if side == "both" else 1)
    wanted = [side != "upper", side != "lower"]
    probabilities = np.array([beyond, 1 - beyond])[wanted]
    with np.errstate(all="ignore"):
        if (kind or kinds[0]) == "measure":
            assert solution.stationary is not None
            cloud = solution.stationary.cloud
            found = cloud.quantiles(functional(cloud.points, solution.sets), probabilities)[:, None]
        else:
            found = _by_signed_root(values, picks, probabilities, 1 - level, kind)
        if side == "both" and np.isfinite(found).all():
            ends = found
        else:
            lower, upper = functional.limits(solution.sets[picks])
            own = values.plug_in[picks]  # the range is only a guess
            lower, upper = (
                np.where(own < lower, -np.inf, lower),
                np.where(own > upper, np.inf, upper),
            )
            ends = np.array([lower, upper])
            ends[wanted] = np.where(np.isinf(found), np.clip(found, lower, upper), found)
    if functional.index is not None and solution.problem.circular[functional.index]:
        centre = solution.params[functional.index, picks]
        ends = np.clip(ends - centre, -np.pi, np.pi) + values.value[picks]
    return ends


def _by_signed_root(
    values: Values, picks: Array, probabilities: Array, missed: float, kind: str | None
) -> Array:
    """From the penalised likelihood where a method has one, and else from the plain one."""
    solution, functional = values.solution, values.functional
    deviates = np.array([NormalDist().inv_cdf(p) for p in probabilities])
    ends, is_left = np.full((len(deviates), len(picks)), np.nan), np.ones(len(picks), bool)
    if kind != "rstar" and np.count_nonzero(is_penalised := solution.is_penalised[picks]):
        chosen = picks[is_penalised]
        goals = np.repeat(deviates[:, None], len(chosen), axis=1)
        ends[:, is_penalised] = _limits(
            solution.penalised_summit, functional, chosen, goals, 0 * chosen
        )[0]
        is_left = ~is_penalised
        # A penalty may rise without end, as an autoregression's does towards a unit root.
        if (is_endless := np.isinf(ends).any(axis=0)).any():
            is_left |= is_endless & solution.mle.is_interior[picks]
    if np.count_nonzero(is_left) and not solution.mle.are_all_interior:
        is_left &= solution.mle.has_top[picks]
    if not np.count_nonzero(is_left):
        return ends
    chosen, summit = picks[is_left], solution.summit
    goals = deviates[:, None].repeat(len(chosen), 1)
    if np.count_nonzero(summit.ends):  # for data that are certain at the top, invert an exact test
        exact = np.sqrt(-2 * np.log(missed)) * np.sign(goals)
        goals = np.where(summit.is_certain[chosen] & (missed <= 0.5), exact, goals)
    modified = (kind or kinds_of(solution)[0]) == "rstar"
    shifts = shifts_of(values, kind)
    found, lost_at = _limits(summit, functional, chosen, goals, shifts[chosen], modified)
    if lost_at is not None:
        _retry_coarsely(solution, functional, chosen, goals, shifts, found, lost_at)
    value, is_far = values.value[chosen], np.abs(goals) > 1
    if kind is None and np.count_nonzero(is_crossed := is_far & ((found - value) * goals < 0)):
        if solution.is_on_the_curve:  # r* has broken down there, so the plain root serves
            wrong = np.flatnonzero(is_crossed.any(axis=0))
            plain = _limits(summit, functional, chosen[wrong], goals[:, wrong], 0.0 * wrong)[0]
            found[:, wrong] = np.where(is_crossed[:, wrong], plain, found[:, wrong])
        if solution.is_on_the_curve or solution.reasons or np.isinf(value).any():
            found = np.where(is_far & ((found - value) * goals < 0), value, found)
    ends[:, is_left] = found
    return ends


def shifts_of(values: Values, kind: str | None) -> Array:
    """What is added to the signed root: its first-order mean, unless the plain one is wanted."""
    solution, method = values.solution, values.solution.method
    is_centred = kind == "rstar" or (
        kind is None and (solution.is_on_the_curve or method.corrects or method.tau > 0)
    )
    if not (is_centred and solution.problem.model.is_likelihood):
        return np.zeros(len(solution.sets))
    return (
        signed_root.expansion_of(solution, values.functional).shift
        if values.shift is None
        else values.shift
    )


def coarse_summit(solution: Solution, points: Array, sets: Array) -> tuple[Summit, Array] | None:
    """A ridge may run into the pole where an end of the support meets a value. Censor that value.

    Gives the summit of those data sets that then have one, and a mask of them.
    """
    if not solution.problem.has_moving_ends:
        return None
    setting = coarsened(solution.setting, points, sets)
    if not (mle := maxima(setting.problem, setting.ranges, sets)).is_interior.any():
        return None
    return Summit.of(setting.problem, setting.ranges, mle.taken(mle.is_interior)), mle.is_interior


def _limits(
    summit: Summit,
    functional: Functional,
    picks: Array,
    goals: Array,
    shifts: Array,
    modified: bool = False,
) -> tuple[Array, Array | None]:
    """A limit that is not found is infinite. Also gives the points at which walks were lost."""
    shape, goals = goals.shape, goals.ravel()
    repeated = (np.concatenate([x] * shape[0]) for x in (picks, shifts))
    walks = summit.of_functional(functional, next(repeated), goals, next(repeated), modified)
    is_lost = (walks.endings == LOST) | np.isnan(walks.values)
    if not np.count_nonzero(walks.endings | is_lost):
        return walks.values.reshape(shape), None
    found = np.where(is_lost | (walks.endings == ENDLESS), np.copysign(np.inf, goals), walks.values)
    if len(level := np.flatnonzero(walks.endings == LEVELLED)):
        chosen = np.tile(picks, shape[0])[level]
        sets = summit.sets[chosen]
        end = np.where(goals[level] < 0, *functional.limits(sets))
        is_at_end = np.abs(found[level] - end) < _AT_END * np.abs(
            functional(summit.theta[:, chosen], sets) - end
        )
        found[level] = np.where(is_at_end, end, found[level])
    lost_at = np.where(is_lost, walks.theta, np.nan).reshape(-1, *shape) if is_lost.any() else None
    return found.reshape(shape), lost_at


def _retry_coarsely(
    solution: Solution,
    functional: Functional,
    picks: Array,
    goals: Array,
    shifts: Array,
    found: Array,
    lost_at: Array,
) -> None:
    """Find the limits that were lost, in place."""
    for side, points in enumerate(lost_at.swapaxes(0, 1)):
        if len(lost := np.flatnonzero(~np.isnan(points[0]))):
            if not (coarse := coarse_summit(solution, points[:, lost], solution.sets[picks[lost]])):
                continue
            summit, lost = coarse[0], lost[coarse[1]]
            again = np.arange(len(lost)), goals[side, lost][None], shifts[picks[lost]]
            limits = _limits(summit, functional, *again)[0][0]
            found[side, lost] = limits
