"""What comes next: limits for a new observation, and the failures among the units that survive.

Both allow for the error of the fit, by drawing data sets from it and fitting them again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np
lazy from scipy.optimize import brentq

from symgeo.data.place import Place
from symgeo.errors import ArgumentError, FitError
from symgeo.estimators.solution import Solution
from symgeo.inference.answers import reader_of
from symgeo.inference.replicas import Replicas
from symgeo.law.law import Law
from symgeo.numerics.arrays import Array
from symgeo.runtime.roots import Outcome

#: The data sets that are drawn: as many as hold _VALUES values, but within these bounds.
_FEWEST, _MOST, _VALUES = 100, 4000, 40_000
#: The log odds of a tail beyond which no level is tried.
_FURTHEST = 64.0
_FUTURES = 20_000  # counts of failures that are drawn
_FIRST = np.arange(1)


@dataclass(frozen=True)
class Forecast:
    """How many of the units that have not yet failed will have failed by some time."""

    survivors: float
    expected: float
    low: int
    high: int


def refits(solution: Solution, seed: int) -> Array:
    """The MLEs of data sets drawn at the fit, as columns, in the solution's coordinates."""
    problem = solution.problem
    if solution.summit.is_certain[0] and problem.observations.cells is not None:
        raise FitError("Nothing failed, so the data cannot say what comes next. Use a bound.")
    # Each fit of a larger model costs more, and its own error is larger beside that of the draws.
    count = np.clip(
        _VALUES // (problem.sizes[0] * max(1, len(problem.names) - 1) ** 1.7), _FEWEST, _MOST
    )
    truth = problem.reported(solution.off_edges)[:, 0]
    roots = [x.refitted() for x in Replicas.drawn(solution.setting, truth, int(count), seed)]
    points = np.hstack([x.theta[:, x.outcome != Outcome.IMPOSSIBLE.value] for x in roots])
    return points if problem.basis is None else np.linalg.solve(problem.basis, points)


def next_quantiles(
    solution: Solution, place: Place, probabilities: list[float], seed: int
) -> list[float]:
    """The values that a new observation is below with these probabilities.

    Each is the MLE's quantile at the level that, over the refits, has the wanted probability.
    """
    if solution.problem.is_discrete:
        raise ArgumentError("This needs a continuous variable. For counts, use `survival`.")
    reader = reader_of(solution)
    with np.errstate(all="ignore"):
        truth, mle = (
            reader.law(place, x, _FIRST) for x in (solution.off_edges, solution.summit.theta)
        )
        others = reader.law(place, refits(solution, seed)[:, None], _FIRST)
        return [_calibrated(truth, mle, others, p) for p in probabilities]


def _calibrated(truth: Law, mle: Law, others: Law, probability: float) -> float:
    tail, is_upper = min(probability, 1 - probability), probability > 0.5

    def at_level(law: Law, odds: float) -> Array:
        beyond, short = 1 / (1 + math.exp(odds)), 1 / (1 + math.exp(-odds))
        return law.quantile(*((short, beyond) if is_upper else (beyond, short)))

    def stretched(law: Law, log_factor: float) -> Array:
        median = law.quantile(0.5, 0.5)
        return median + math.exp(log_factor) * (at_level(law, start) - median)

    @cache
    def excess(limits: Callable[[Law, float], Array], x: float) -> float:
        cell = (limits(others, x), np.inf) if is_upper else (-np.inf, limits(others, x))
        return math.log(np.nanmean(truth.probability(*cell)) / tail + 1e-300)

    # Where a fitted support may end, the level needed swings with the shape, and none may be far
    # enough out. The quantile's distance from the median is then stretched instead.
    start = math.log((1 - tail) / tail)
    ways = [(at_level, [start - 2, start, start + 1, start + 4, _FURTHEST]), (stretched, [-2, 8.0])]
    is_endless = np.isinf(others.support()[int(is_upper)])
    for limits, marks in ways[::-1] if is_endless.any() and not is_endless.all() else ways:
        for low, high in pairwise(marks):
            if excess(limits, high) < 0 <= excess(limits, low):
                x = brentq(partial(excess, limits), low, high, xtol=1e-3)
                return float(np.ravel(limits(mle, x))[0])
    return float(truth.support()[int(is_upper)].item())


def forecast(solution: Solution, time: float, level: float, seed: int) -> Forecast:
    """The interval mixes the binomial counts of the refitted laws."""
    problem = solution.setting.observed
    data = problem.observations
    if data.cells is None or data.scale.sign < 0 or not (data.cells.upper == np.inf).any():
        raise ArgumentError("No unit is right-censored, so none is left to fail.")
    rows = np.flatnonzero(data.cells.upper == np.inf)
    keys = np.vstack(
        [data.cells.lower, *data.covariates, problem.by_row(solution.off_edges, _FIRST)]
    )
    _, first, kind = np.unique(keys[:, rows], return_index=True, return_inverse=True, axis=1)
    units = np.bincount(kind.ravel(), None if data.weights is None else data.weights[rows])
    rows = rows[first]
    predictors = {name: x.taken(rows) for name, x in data.predictors.items()}
    ages, end = data.cells.lower[rows, None], time - np.ravel(data.scale.origin)[0]

    def chances(points: Array) -> Array:
        """By (kind of unit, point): that it fails in time, given its age."""
        given = [
            *problem.local(problem.reported(points), predictors),
            *data.covariates[:, rows, None],
        ]
        law = Law(problem.kernel, given)
        lasting = law.log_probability(np.maximum(ages, end), np.inf) - law.log_probability(
            ages, np.inf
        )
        return np.clip(np.nan_to_num(-np.expm1(lasting), nan=1.0), 0, 1)

    with np.errstate(all="ignore"):
        expected, others = (
            units @ chances(solution.off_edges)[:, 0],
            chances(refits(solution, seed)),
        )
    repeats = 1 + _FUTURES // others.size
    counts = np.random.default_rng(seed).binomial(
        units.astype(int)[:, None], others, (repeats, *others.shape)
    )
    low, high = np.quantile(
        counts.sum(axis=1), [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf"
    )
    return Forecast(float(units.sum()), float(expected), int(low), int(high))
