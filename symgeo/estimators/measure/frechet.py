"""The Frechet mean: the point from which the geodesics to the nodes have velocities that cancel."""

import math
from dataclasses import dataclass

import numpy as np

from symgeo.estimators.measure.collocation import Paths, inverse_in_chart
from symgeo.estimators.measure.invariant import GRID_DIMENSIONS
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.provider import OneForm

_SWEEPS = 40
#: With more nodes than this, the mean of one in every `_SPARSE` is found first, as a start.
_MANY, _SPARSE = 4096, 17
#: At most this share of the paths are found again, on twice the points and in so many sweeps.
_REDONE, _FINE_SWEEPS = 0.15, 4


@dataclass(frozen=True)
class FrechetMean:
    #: In the chart.
    centre: Array
    #: The logarithm map of each node, which is how the mean moves per unit of weight added to it.
    logs: Array
    #: In the units of `whiten`.
    error: float
    #: The weight of the nodes whose geodesics did not settle. They are kept, and count as error.
    failed: float


def frechet_mean(
    form: OneForm, chart: Chart, y: Array, weights: Array, whiten: Array, nodes: int, tol: float
) -> FrechetMean:
    centre, shares = y @ weights, np.abs(weights)
    if len(weights) > _MANY:
        some = shares[::_SPARSE] / shares[::_SPARSE].sum()
        centre = frechet_mean(form, chart, y[:, ::_SPARSE], some, whiten, nodes, 10 * tol).centre
    logs = y - centre[:, None]
    # Until a geodesic is found, the straight line stands in for it, and is wholly in doubt.
    reach = np.sqrt(np.square(whiten @ logs).sum(axis=0))
    doubt, rough, negligible = reach.copy(), np.zeros(len(reach)), tol / len(reach)
    active = np.flatnonzero(shares * doubt > negligible)
    # A free pace settles sooner, but in few dimensions there is time for the more exact geodesic.
    paths = Paths(form, chart, nodes, logs.take(active, axis=1), whiten, len(y) > GRID_DIMENSIONS)
    errors, last = [np.inf] * 4, 0.0
    while len(active) and len(errors) < _SWEEPS:
        start = centre[:, None].repeat(len(active), axis=1)
        paths.sweep(start, y.take(active, axis=1) - start)
        found = inverse_in_chart(form, chart, centre[:, None])[0] @ paths.momentum
        length = np.sqrt(paths.squared(found))
        sound = length < 3 * reach[active] + 1
        shift = np.sqrt(paths.squared(found - logs.take(active, axis=1)))
        for row, values in zip(logs, found):  # by rows, which NumPy indexes far faster
            row[active[sound]] = values[sound]
        # The momentum is stationary at a geodesic, so its error is the square of the path's.
        doubt[active[sound]] = np.minimum(paths.change, shift)[sound]
        step = logs @ weights
        centre = centre + step
        logs -= step[:, None]
        paths.velocity = paths.velocity - step[:, None]
        moved = float(np.abs(whiten @ step).max())
        paths.allow(moved)
        remaining, last = moved * min(1.0, max(2 * moved / (last + 1e-300), 0.05)), moved
        errors.append(remaining + float(doubt @ shares))
        if errors[-1] < tol or min(errors[-3:]) > 0.8 * min(errors[:-3]):
            break
        if moved < 4 * tol:  # only the paths that are still in doubt need more sweeps
            rough[active] = paths.roughness()
            paths.keep(going := shares[active] * doubt[active] > negligible / 4)
            active = active[going]
    rough[active] = paths.roughness()
    remaining = errors[-1] - float(doubt @ shares) if len(errors) > 4 else 0.0
    doubt += np.fmin(rough, np.sqrt(paths.squared(logs)))

    # Roughness is a generous bound. Where it matters, a finer path shows what the error is.
    order = np.argsort(shares * doubt)
    hard = order[np.cumsum((shares * doubt)[order]) > tol / 4][-math.ceil(_REDONE * len(order)) :]
    if len(hard):
        goal = y[:, hard] - centre[:, None]
        found, change = _logs(Paths(form, chart, 2 * nodes, goal, whiten, True), centre, goal)
        change += np.sqrt(paths.squared(found - logs[:, hard])) / 4
        better = change < doubt[hard]
        logs[:, hard[better]], doubt[hard[better]] = found[:, better], change[better]
        step = logs @ weights
        centre, logs = centre + step, logs - step[:, None]
        remaining += float(np.abs(whiten @ step).max()) / 2
    failed = (doubt > 0.1 * (1 + reach)) & (shares * reach > negligible)
    return FrechetMean(centre, logs, remaining + float(doubt @ shares), float(shares @ failed))


def _logs(paths: Paths, centre: Array, goal: Array) -> tuple[Array, Array]:
    """The logarithm map at a fixed centre, and how much its last sweep changed it."""
    start = centre[:, None].repeat(goal.shape[1], axis=1)
    inverse, found = inverse_in_chart(paths.form, paths.chart, centre[:, None])[0], goal
    for _ in range(_FINE_SWEEPS):
        paths.sweep(start, goal)
        before, found = found, inverse @ paths.momentum
    change = np.sqrt(paths.squared(found - before))
    # A path that stepped back keeps its momentum, which is no sign that it has settled.
    return found, np.where(change > 0, change, paths.change)
