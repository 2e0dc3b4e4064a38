"""The root of a one-form for each data set, from starts that need no help from the user."""

from dataclasses import dataclass, fields, replace

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.problem import Problem
from symgeo.runtime.provider import OneForm
from symgeo.runtime.roots import Outcome, find_roots
from symgeo.runtime.starts import KEPT, guesses

CONVERGED = Outcome.CONVERGED.value
#: Above this many rows, other starts are tried only if the best one fails.
_CHEAP_ROWS = 4096
#: From so many data sets on, it pays to start them all at one root, if there is only one peak.
_MANY = 8
#: A coordinate has run off if its log or logit has travelled so far, or its variance so grown.
_FAR, _VAGUER = 7.0, 1e4
#: How often a slow search is resumed, and how far a log or logit that runs off moves in a turn.
_TURNS, _MOVING = 3, 1e-3
#: An end has met a value if their gap is this share of the next. Gaps within _TIED times are one.
_CORNERED, _TIED = 1e-7, 100.0
#: Where the likelihood is tried between a start and a peak, to see if a valley parts them.
_ON_THE_WAY = np.array([0.0, 0.35, 0.7])


@dataclass(frozen=True, eq=False)
class Roots:
    """Where the search ended for some data sets of a problem. Those lie along the last axis."""

    sets: Array
    start: Array
    theta: Array
    #: The inverse of the metric that guided the search, over n.
    covariance: Array
    #: The potential per observation.
    height: Array
    outcome: Array
    #: For each coordinate, the end of its range that it runs to: -1, 0 or 1.
    ends: Array

    @property
    def is_interior(self) -> Array:
        return self.outcome == CONVERGED

    @property
    def are_all_interior(self) -> bool:
        return not np.count_nonzero(self.outcome)  # CONVERGED is 0

    @property
    def has_top(self) -> Array:
        """Whether the search found a maximum, or an end towards which the potential levels off."""
        levels_off = self.ends.any(axis=0) & (self.outcome <= Outcome.UNSETTLED.value)
        return self.is_interior | levels_off  # type: ignore[no-any-return]

    def taken(self, chosen: Array) -> Roots:
        """Those at some positions, or where a mask holds."""
        if chosen.dtype == bool and np.count_nonzero(chosen) == len(chosen):
            return self
        return Roots(*(getattr(self, x.name)[..., chosen] for x in fields(self)))

    def with_others(self, chosen: Array, others: Roots) -> Roots:
        """A copy that has `others` at some positions."""
        arrays = [getattr(self, x.name).copy() for x in fields(self)]
        for array, x in zip(arrays, fields(self)):
            array[..., chosen] = getattr(others, x.name)
        return Roots(*arrays)

    def limit(self, chart: Chart) -> Array:
        """The points, with each coordinate that runs to an end put there."""
        return np.choose(self.ends + 1, [chart.lower[:, None], self.theta, chart.upper[:, None]])


def guide(problem: Problem, chart: Chart) -> OneForm:
    """The plain one-form, with the expected information if that is cheap and always exists."""
    model = problem.model
    is_awkward = model.cells or model.truncated or model.conditions or model.integrals[1]
    is_observed = is_awkward and model.is_likelihood and not model.given_metric
    return problem.likelihood(chart) if is_observed else problem.one_form()


def maxima(problem: Problem, chart: Chart, sets: Array, near: Array | None = None) -> Roots:
    """The roots of the plain one-form: for a likelihood, its highest local maxima."""
    form = guide(problem, chart)
    if near is None and len(sets) >= _MANY and problem.model.is_exponential:
        first = search(problem, form, chart, sets[:1])
        near = np.repeat(first.theta if first.is_interior[0] else first.start, len(sets), axis=1)
    roots = search(problem, form, chart, sets, near)
    if roots.are_all_interior:
        return roots
    return _settled(form, chart, _unless_cornered(problem, _crawled(form, chart, roots)))


def _crawled(form: OneForm, chart: Chart, roots: Roots) -> Roots:
    """Carry on along a narrow, curved valley. If it never ends, it leads to a limiting model."""
    for turn in range(_TURNS):
        is_slow = (roots.outcome == Outcome.UNSETTLED.value) & ~roots.ends.any(axis=0)
        if not len(slow := np.flatnonzero(is_slow)):
            break
        further = _from(form, chart, roots.theta[:, slow], roots.sets[slow])
        ends = further.ends
        if turn == _TURNS - 1:
            way = chart.coordinates(further.theta) - chart.coordinates(further.start)
            moves = (np.abs(way) > _MOVING) & chart.is_bounded[:, None] & ~further.is_interior
            ends = np.where(moves, np.sign(way), ends)
            is_stuck = ~ends.any(axis=0) & (further.outcome == Outcome.UNSETTLED.value)
            ends = np.where(is_stuck, _furthest(chart, roots.start[:, slow], further.theta), ends)
        roots = roots.with_others(slow, replace(further, start=roots.start[:, slow], ends=ends))
    return roots


def _furthest(chart: Chart, start: Array, theta: Array) -> Array:
    """The end that a search was making for when the density's overflow stopped it, if any."""
    before, after = (
        np.where(chart.is_bounded[:, None], chart.coordinates(x), np.arcsinh(x))
        for x in (start, theta)
    )
    way = np.abs(after - before)
    return np.sign(after - before) * ((way == way.max(axis=0)) & (way > _FAR / 2))  # type: ignore[no-any-return]


def _settled(form: OneForm, chart: Chart, roots: Roots) -> Roots:
    """A search that ran along a valley may have stopped on its side. Let it settle there."""
    is_left = roots.outcome == Outcome.UNSETTLED.value
    for k in np.flatnonzero(chart.is_bounded):
        if len(chosen := np.flatnonzero(is_left & (roots.ends[k] != 0))):
            some, is_left[chosen] = roots.taken(chosen), False
            theta, _, height, *_ = find_roots(
                form, chart, some.theta, some.sets, np.arange(len(some.theta)) == k
            )
            is_higher = height > some.height
            roots = roots.with_others(
                chosen[is_higher], replace(some, theta=theta, height=height).taken(is_higher)
            )
    return roots


def search(
    problem: Problem,
    form: OneForm,
    chart: Chart,
    sets: Array,
    near: Array | None = None,
    held: Array | None = None,
) -> Roots:
    """The best root of each data set: from the point `near` if that serves, else from starts.

    `held` has the value of each coordinate that is not to move, and NaN for the others.
    """
    if near is not None:
        roots = _unless_cornered(problem, _from(form, chart, near, sets, held))
        if len(failed := np.flatnonzero(~roots.is_interior)):
            return roots.with_others(failed, search(problem, form, chart, sets[failed], None, held))
        return roots
    tries = starts(problem, chart, sets)
    if held is not None:
        tries[~np.isnan(held)] = held[~np.isnan(held), None, None]
    roots = _unless_cornered(problem, _from(form, chart, tries[:, :, 0], sets, held))
    if (problem.predictors or problem.model.is_exponential) and roots.are_all_interior:
        return roots
    lengths = problem.observations.lengths[sets]
    is_costly = (lengths > _CHEAP_ROWS) | bool(problem.predictors)
    is_done = roots.is_interior | (is_costly & roots.ends.any(axis=0))
    wanted = (~is_done[:, None]).repeat(KEPT - 1, 1)
    if form.has_potential and not form.adjusted and not problem.model.is_exponential:
        doubted = (is_done & ~is_costly).nonzero()[0]
        wanted[doubted] = _beyond_a_valley(form, chart, roots, tries, doubted)
    place, rank = wanted.nonzero()
    if not len(place):
        return roots
    others = _from(form, chart, tries[:, place, rank + 1], sets[place], held)
    for k in set(rank.tolist()) if problem.has_moving_ends else ():
        others.outcome[rank == k] = _unless_cornered(problem, others.taken(rank == k)).outcome
    order = np.lexsort((-others.height, others.outcome, place))
    best = order[np.diff(place[order], prepend=-1) > 0]
    place, others = place[best], others.taken(best)
    is_higher = (others.height - roots.height[place]) * lengths[place] > 1e-9
    outcome = roots.outcome[place]
    is_better = (others.outcome < outcome) | ((others.outcome == outcome) & is_higher)
    return roots.with_others(place[is_better], others.taken(is_better))


def _unless_cornered(problem: Problem, roots: Roots) -> Roots:
    """A search may stall where an end of the support meets a value, at the foot of a pole."""
    if not problem.has_moving_ends or not roots.is_interior.any():
        return roots
    data, gaps = problem.observations, problem.gaps(roots.theta, roots.sets).min(axis=0)
    least = data.reduced(np.minimum, gaps)
    others = np.where(gaps > _TIED * least[data.owners], gaps, np.inf)
    nearest = data.reduced(np.minimum, others)
    is_cornered = (
        roots.is_interior & ((least < _CORNERED * nearest) & (nearest < np.inf))[roots.sets]
    )
    return replace(roots, outcome=np.where(is_cornered, Outcome.UNBOUNDED.value, roots.outcome))


def starts(problem: Problem, chart: Chart, sets: Array) -> Array:
    """Points inside a chart, by (coordinate, data set, rank), best first."""
    model, data, firsts = problem.model, problem.observations, problem.firsts
    linked = np.array([name in data.predictors for name in model.parameters])
    lower, upper = chart.lower, chart.upper
    if data.predictors:
        lower, upper = lower.take(firsts[:-1]), upper.take(firsts[:-1])
        lower[linked], upper[linked] = -np.inf, np.inf
    local = guesses(
        problem.kernel, problem.rows, data.weights, data.bounds, sets, lower, upper, linked
    )
    if model.feasible:  # few guesses lie on a simplex of many corners, or are all in order
        row = problem.rows[: model.routines["density"][0] - len(local), 0]
        is_lost = np.isnan(problem.kernel("density", *local, *row)[0])
        local[:, is_lost] = np.array(model.feasible)[:, None]
    if not data.predictors:
        return local  # type: ignore[no-any-return]
    points = local.take(problem.owner, 0)
    for k in linked.nonzero()[0].tolist():
        name, span = model.parameters[k], slice(firsts[k], firsts[k + 1])
        points[span] = _constant_fits(problem, name, sets, local[k])
    if not np.count_nonzero(chart.is_bounded):
        return points  # type: ignore[no-any-return]
    inside = (points > chart.lower[:, None, None]) & (points < chart.upper[:, None, None])
    return np.where(inside, points, chart.points(np.zeros(len(points)))[0][:, None, None])


def _constant_fits(problem: Problem, name: str, sets: Array, values: Array) -> Array:
    """The coefficients that make a predictor as nearly as possible each of `values`."""
    data, predictor = problem.observations, problem.predictors[name]
    if predictor.offset is not None:
        values = values - (data.totals(predictor.offset)[sets] / data.lengths[sets])[:, None]
    for k, first in enumerate(predictor.matrix[0].tolist()):
        if first and not np.count_nonzero(predictor.matrix[:, k] != first):
            points = np.zeros((len(predictor.names), *values.shape))
            points[k] = values / first
            return points
    parts = (predictor.matrix[data.bounds[k] : data.bounds[k + 1]] for k in sets)
    thinned = (part[:: 1 + len(part) // _CHEAP_ROWS] for part in parts)
    units = [np.linalg.lstsq(part, np.ones(len(part)))[0] for part in thinned]
    return np.transpose(units)[:, :, None] * values


def _from(
    form: OneForm, chart: Chart, points: Array, sets: Array, held: Array | None = None
) -> Roots:
    if held is not None:
        points, held = np.where(np.isnan(held)[:, None], points, held[:, None]), ~np.isnan(held)
    roots = Roots(sets, points, *find_roots(form, chart, points, sets, held))
    if roots.are_all_interior:
        return roots
    # Other coordinates run along with the one that was stopped.
    stopped = np.flatnonzero(~roots.is_interior & (roots.outcome != Outcome.IMPOSSIBLE.value))
    start, ends = points[:, stopped], roots.ends.copy()
    travelled = chart.coordinates(roots.theta[:, stopped]) - chart.coordinates(start)
    at_first = form.evaluate(start, "inverse", sets[stopped])[:: len(start) + 1]
    is_vague = _VAGUER * at_first < np.diagonal(roots.covariance[:, :, stopped]).T
    runs = np.where(chart.is_bounded[:, None], np.abs(travelled) > _FAR, is_vague)
    ends[:, stopped] = np.sign(np.nan_to_num(travelled)) * (runs | (ends[:, stopped] != 0))
    return replace(roots, ends=ends)


def _beyond_a_valley(
    form: OneForm, chart: Chart, roots: Roots, tries: Array, chosen: Array
) -> Array:
    """Whether each of the other starts may belong to another peak than the root's."""
    if not len(chosen):
        return np.zeros((0, KEPT - 1), bool)
    y = chart.coordinates(np.concatenate([roots.theta[:, chosen, None], tries[:, chosen, 1:]], 2))
    way = y[:, :, 1:, None] + (y[:, :, :1] - y[:, :, 1:])[..., None] * _ON_THE_WAY
    sets = roots.sets[chosen].repeat(way[0, 0].size)
    heights = np.empty((len(chosen), KEPT - 1, len(_ON_THE_WAY) + 1))
    points = chart.points(way.reshape(len(y), -1))[0]
    heights[..., :-1] = form.evaluate(points, "score", sets)[0].reshape(way.shape[1:])
    heights[..., -1] = roots.height[chosen, None]
    return ~(heights[..., 1:] >= heights[..., :-1]).all(axis=2) & np.isfinite(heights[..., 0])
