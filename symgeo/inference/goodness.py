"""Does the law fit? Quantile residuals, and Anderson and Darling's statistic."""

import numpy as np
lazy from scipy.special import ndtri

from symgeo.data.binding import problem_of
from symgeo.estimators.solution import Solution
from symgeo.inference.hypotheses import Test
from symgeo.inference.replicas import Replicas, law_of_rows, units_of, window_shares
from symgeo.law.law import check_has_law
from symgeo.numerics.arrays import Array
from symgeo.runtime.problem import Problem

_EDGE = 1e-15  # a probability is kept so far from 0 and 1
_POINT = 1e-6  # a cell of less probability counts as a point
_FIRST = np.arange(1)


def shares(problem: Problem, theta: Array, sets: Array) -> tuple[Array, Array]:
    """For each row, the probabilities below the ends of its cell. An exact value's are equal."""
    check_has_law(problem.kernel)
    data, law = problem.observations, law_of_rows(problem, theta, sets)
    lower, upper = (data.cells.lower, data.cells.upper) if data.cells else data.values[[0, 0]]
    high = low = law.probability(-np.inf, upper)
    if data.cells is not None or law.is_discrete:
        low = law.probability(-np.inf, lower - (lower == upper) * law.is_discrete)
    if data.window is None:
        return low, high
    left, right = window_shares(law, data)
    return np.clip((low - left) / (right - left), 0, 1), np.clip(
        (high - left) / (right - left), 0, 1
    )


def residuals(solution: Solution, seed: int) -> Array:
    """Standard normal if the law is right. A row gets a random place in its cell."""
    problem = solution.setting.observed
    with np.errstate(all="ignore"):
        low, high = shares(problem, solution.off_edges, solution.sets)
    u = low + (high - low) * np.random.default_rng(seed).random(len(low))
    return problem.observations.scale.sign * ndtri(np.clip(u, _EDGE, 1 - _EDGE))  # type: ignore[no-any-return]


def check(solution: Solution, replicates: int, seed: int) -> Test:
    """The statistic at the MLE, among those of data sets that are drawn at the fit and refitted."""
    setting, reported = solution.setting, solution.problem.reported
    check_has_law(setting.observed.kernel)
    with np.errstate(all="ignore"):
        problem = problem_of(setting.definition, units_of(setting.observed.observations))
        observed = _statistics(problem, reported(solution.mle.theta))[0]
        parts = Replicas.drawn(setting, reported(solution.off_edges)[:, 0], replicates, seed)
        others = np.concatenate([_statistics(x.problem, x.refitted().theta) for x in parts])
    others = others[~np.isnan(others)]
    as_large = np.count_nonzero(others >= observed * (1 - 1e-9))  # counts may tie
    return Test(
        "the law fits",
        float(observed),
        float((1 + as_large) / (1 + len(others))),
        "Anderson-Darling",
    )


def _statistics(problem: Problem, theta: Array) -> Array:
    """n times the integral of (F - t)^2 / (t (1 - t)), for data sets of one length.

    F is the distribution function of the rows' probabilities, with each spread over its cell.
    """
    count = problem.observations.count
    low, high = (
        np.clip(x, _EDGE, 1 - _EDGE).reshape(count, -1)
        for x in shares(problem, theta, np.arange(count))
    )
    n = low.shape[1]
    if problem.observations.cells is None and not problem.is_discrete:
        u = np.sort(low, axis=1)
        return -n - np.log(u * (1 - u[:, ::-1])) @ np.arange(1, 2 * n, 2) / n  # type: ignore[no-any-return]
    is_point = high - low < _POINT
    rate = np.where(is_point, 0.0, 1 / (n * (high - low)))
    knots = np.hstack([low, high, np.full((count, 1), 1 - _EDGE)])
    order = np.argsort(knots, axis=1)[:, :-1]
    jumps, turns = (
        np.take_along_axis(np.hstack(parts), np.minimum(order, 2 * n - 1), 1)
        for parts in ([is_point / n, 0 * rate], [rate, -rate])
    )
    knots = np.sort(knots, axis=1)
    start, end, slope = knots[:, :-1], knots[:, 1:], np.cumsum(turns, axis=1)
    rise = slope * (end - start)
    # On each stretch, F - t = a + b t.
    a, b = np.cumsum(jumps + rise, axis=1) - rise - slope * start, slope - 1
    width = end - start
    parts = (
        a * a * np.log1p(width / start) + (a + b) ** 2 * np.log1p(width / (1 - end)) - b * b * width
    )
    return n * (parts.sum(axis=1) - np.log1p(-knots[:, 0]) - knots[:, 0])  # type: ignore[no-any-return]
