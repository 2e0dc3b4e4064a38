"""The top of a likelihood, and the constrained maxima on the way down from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from symgeo.estimators.functionals import Functional
from symgeo.estimators.potential import lobatto
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.problem import Directions, Problem
from symgeo.runtime.provider import OneForm
from symgeo.runtime.ridge import Ending, follow
from symgeo.runtime.search import Roots
from symgeo.runtime.stencil import differentiate, frame_of

REACHED, ENDLESS, LEVELLED, LOST, _ = (ending.value for ending in Ending)
#: A likelihood that rises towards a limit is stood in for by the point with this signed root.
_NEAR_LIMIT = 0.1
#: Or, if that is not found, by one whose log likelihood is no more than this lower still.
_NEAR_ENOUGH = 0.5
#: A log likelihood so near zero says that the data are certain, as with no failures.
_CERTAIN = 1e-4
#: A log or logit whose standard error is larger cannot be told from the end of its range.
_VAGUE = 30.0
#: A limiting model is excluded at this signed root. It is sought where a log or logit is in doubt.
_CLEAR, _DOUBTED = 3.0, 0.7
#: Beyond so many rows the versions of r* agree, and Severini's needs no quadrature.
_MANY_ROWS = 2000
#: With so many rows, a first-order shift that is so slight is r* - r to within 0.001.
_PLENTY, _SLIGHT = 10_000, 0.02
#: Rules on [0, 1] that begin at 1: the nodes, then the weights.
_RAY, _END_ALONE = tuple(np.array(lobatto(8))[:, ::-1].copy()), (np.ones(1), np.zeros(1))


class Walks(NamedTuple):
    """Where each walk down from a summit ended."""

    values: Array
    #: The signed root there, plus its shift. It rises with the target.
    roots: Array
    endings: Array
    theta: Array


class Peaks(NamedTuple):
    """A summit in the coordinates of its chart. Data sets lie along the last axis."""

    sets: Array
    top: Array
    y: Array
    #: d theta / d y
    stretch: Array
    #: By (coordinate, axis): each axis is one standard error long.
    axes: Array
    #: The standard error of each coordinate, but at most 1 for a log or logit.
    units: Array


class Route(NamedTuple):
    """What each walk varies, seen along some `axes` (coordinate, axis, walk) of the chart."""

    axes: Array
    #: (walk, axis, coordinate): the dual basis. For a parameter, its one row of coefficients.
    duals: Array
    #: Which parameter it is, if it is one.
    indices: Array | None = None
    #: If not: (theta, stretch, walks) gives its values, slopes and bends along the axes.
    derivatives: Callable[..., tuple[Array, ...]] | None = None
    #: Its slopes at the outset, and its value at the top, where those do not follow from `duals`.
    slopes: Array | None = None
    origin: Array | None = None


@dataclass(frozen=True, eq=False)
class Summit:
    """Data sets lie along the last axis. Where the top is never reached, a point stands in."""

    problem: Problem
    chart: Chart
    sets: Array
    theta: Array
    covariance: Array
    #: The greatest log likelihood, penalised or not.
    top: Array
    #: For each coordinate, the end at which the top lies: -1, 0 or 1.
    ends: Array
    #: Makes the one-form, where that is not the likelihood.
    penalised: Callable[[], OneForm] | None = None
    #: Its penalty is log sqrt(det g), which is in `top`.
    is_jeffreys: bool = False

    @classmethod
    def of(
        cls,
        problem: Problem,
        chart: Chart,
        roots: Roots,
        penalised: Callable[[], OneForm] | None = None,
        is_jeffreys: bool = False,
    ) -> Summit:
        if penalised is None and not problem.model.is_likelihood:
            penalised = problem.one_form
        top = roots.height * problem.information[roots.sets] * problem.model.has_potential
        if is_jeffreys:
            top += problem.one_form().evaluate(roots.theta, "weight", roots.sets)[1]
        ends = runaways(chart, roots) if penalised is None else 0 * roots.ends
        found = roots.sets, roots.theta, roots.covariance, top, ends
        summit = cls(problem, chart, *found, penalised, is_jeffreys)
        return summit._with_stand_ins(roots) if np.count_nonzero(ends) else summit

    @property
    def is_certain(self) -> Array:
        """Whether the data have probability 1 at the top, as when nothing has failed."""
        is_likelihood = self.penalised is None and (
            self.problem.model.cells or self.problem.is_discrete
        )
        return self.ends.any(axis=0) & (np.abs(self.top) < _CERTAIN) & is_likelihood

    @cached_property
    def clearance(self) -> Array:
        """From 0, where the data cannot tell the summit from a limiting model, up to 1."""
        result, is_bounded = np.ones(len(self.sets)), self.chart.is_bounded[:, None]
        if np.count_nonzero(is_doubted := (self._peaks.units > _DOUBTED) & is_bounded):
            picks = np.flatnonzero(is_doubted.any(axis=0))
            se = np.linalg.norm(self._peaks.axes, axis=1) * is_bounded
            goals, twice = np.repeat([-_CLEAR, _CLEAR], len(picks)), np.tile(picks, 2)
            walks = self.of_parameters(se.argmax(axis=0)[twice], twice, goals, 0 * goals)
            reached = np.where(walks.endings == REACHED, _CLEAR, np.abs(walks.roots))
            result[picks] = np.fmin(reached.reshape(2, -1).min(axis=0) / _CLEAR, 1) ** 2
        return result

    def of_parameters(
        self,
        indices: Array,
        picks: Array,
        goals: Array,
        shifts: Array,
        modified: bool = False,
        to_value: Array | bool = False,
        deepest: float = np.inf,
    ) -> Walks:
        """Walk along the ridge of one parameter for each of the data sets at `picks`.

        `goals` are values of the signed root plus `shifts`, or of r* if it is `modified`. Where
        `to_value` holds they are of the parameter, and a root beyond `deepest` also ends the walk.
        """
        route = self._parameters(indices, picks)
        return self._follow(picks, route, goals, shifts, to_value, modified, deepest=deepest)

    def of_functional(
        self,
        functional: Functional,
        picks: Array,
        goals: Array,
        shifts: Array,
        modified: bool = False,
        to_value: bool = False,
    ) -> Walks:
        """The same for any target. With `to_value`, this gives the constrained maximum."""
        if functional.index is not None:
            indices = np.full(len(picks), functional.index)
            return self.of_parameters(indices, picks, goals, shifts, modified, to_value)
        function, restore = functional.stretched or (functional, None)
        if to_value and restore:
            function, restore = functional, None
        sets, chart = self.sets[picks], self.chart
        theta, stretch = self.theta.take(picks, 1), self._peaks.stretch.take(picks, 1)
        # A box bends the chart, so that a span in the parameters is none in the coordinates.
        is_bent = (
            chart is not self.problem.ranges
            and (chart.is_bounded != self.problem.ranges.is_bounded).any()
        )
        span = None if is_bent else functional.span
        axes, duals = functional.axes(self.covariance.take(picks, 2), span)
        origin, slopes, _ = differentiate(function, theta, axes, chart, sets)
        axes, duals = axes / stretch[:, None], duals * stretch

        def derivatives(points: Array, stretches: Array, walks: Array) -> tuple[Array, ...]:
            along = axes.take(walks, 2) * stretches[:, None]
            return differentiate(function, points, along, chart, sets.take(walks))  # type: ignore[no-any-return]

        sizes = np.add.reduce(np.abs(slopes))
        if np.count_nonzero(sizes) < len(sizes) or not sizes.max(initial=0) < np.inf:
            slopes = self._way_out(function, picks, axes, slopes, goals)
        route = Route(axes, duals.transpose(2, 0, 1), None, derivatives, slopes, origin)
        walks = self._follow(picks, route, goals, shifts, to_value, modified)
        return walks._replace(values=restore(walks.values)) if restore else walks

    def _parameters(self, indices: Array, picks: Array) -> Route:
        basis = self.problem.basis
        rows = (_identity(len(self.theta)) if basis is None else basis).take(indices, 0)
        return Route(self._peaks.axes.take(picks, 2), rows[:, None], indices)

    def _follow(
        self,
        picks: Array,
        route: Route,
        goals: Array,
        shifts: Array,
        to_value: Array | bool,
        modified: bool,
        **options: float,
    ) -> Walks:
        is_exact: Array | bool = modified and not self.problem.model.markov  # of independent rows
        if is_exact and self.problem.observations.bounds[-1] >= _PLENTY:
            lengths = self.problem.observations.lengths[self.sets[picks]]
            is_exact = (lengths < _PLENTY) | (shifts == 0) | (np.abs(shifts) > _SLIGHT)
        if self.penalised is None:
            directions = self._directions if np.count_nonzero(is_exact) else None
            form, ray = self.problem.likelihood(self.chart, directions), None
        else:
            form, ray = self.penalised(), _END_ALONE if self.is_jeffreys else _RAY
        given = self.chart, self._peaks, picks, route, goals, shifts, to_value, is_exact
        return Walks(*follow(form, *given, ray=ray, **options))

    def _way_out(
        self,
        function: Callable[[Array, Array], Array],
        picks: Array,
        axes: Array,
        slopes: Array,
        goals: Array,
    ) -> Array:
        """Where a target is infinite or flat at the summit, head for where it changes the most."""
        size = axes.shape[1]
        turns = np.random.default_rng(0).normal(size=(size, 16 * size))
        turns /= np.linalg.norm(turns, axis=0)
        y = self._peaks.y[:, None, picks] + np.einsum("jak,at->jtk", axes * np.abs(goals), turns)
        values = function(self.chart.points(y)[0], self.sets[picks]) * np.sign(goals)
        best = turns[:, np.where(np.isfinite(values), values, -np.inf).argmax(axis=0)]
        is_sound = np.isfinite(slopes).all(axis=0) & slopes.any(axis=0)
        return np.where(is_sound, slopes, best * np.sign(goals))

    @cached_property
    def _peaks(self) -> Peaks:
        return Peaks(self.sets, self.top, *frame_of(self.chart, self.theta, self.covariance))

    @cached_property
    def _directions(self) -> Directions:
        problem, model = self.problem, self.problem.model
        in_sample = (
            "directions" in model.routines and problem.observations.lengths.min() <= _MANY_ROWS
        )
        values = problem.kernel(
            "directions" if in_sample else "jet",
            *problem.by_row(self.theta, self.sets),
            *problem.rows,
        )
        values = values if in_sample else values[1 : 1 + len(model.parameters)]
        if (weights := problem.observations.weights) is not None:
            values[:, weights == 0] = 0.0
        return Directions(values, in_sample)

    def _with_stand_ins(self, roots: Roots) -> Summit:
        """Follow a runaway coordinate from the start, until the likelihood is nearly at its top.

        Where the data are certain at the top, the point is the 50% confidence bound.
        """
        picks = np.flatnonzero(self.ends.any(axis=0))
        far = self.chart.coordinates(roots.theta[:, picks])
        way = far - self.chart.coordinates(roots.start[:, picks])
        ends, walks = self.ends[:, picks], np.arange(len(picks))
        merit = np.abs(ends) * np.where(self.chart.is_bounded[:, None], 1 + np.abs(way), 0.5)
        indices = merit.argmax(axis=0)
        depth = np.where(self.is_certain[picks], np.sqrt(2 * np.log(2)), _NEAR_LIMIT)
        outset = self._moved(picks, roots.start[:, picks])
        route = outset._parameters(indices, picks)._replace(origin=far[indices, walks])
        *_, theta = outset._follow(
            picks, route, -ends[indices, walks] * depth, 0 * depth, False, False, is_at_top=False
        )
        # Where the walk ended far below the top, the search's own last point serves, unless
        # the derivatives overflow there.
        form, sets = self.problem.likelihood(self.chart), self.sets[picks]
        reached, found = (form.evaluate(x, "score", sets) for x in (theta, roots.theta[:, picks]))
        fall = self.top[picks] - self.problem.sizes[sets] * reached[0]
        is_near = (fall < depth * depth / 2 + _NEAR_ENOUGH) | ~np.isfinite(found).all(axis=0)
        return self._moved(picks[is_near], theta[:, is_near]) if is_near.any() else self

    def _moved(self, picks: Array, points: Array) -> Summit:
        theta, covariance, sets = self.theta.copy(), self.covariance.copy(), self.sets[picks]
        inverse = self.problem.likelihood(self.chart).evaluate(points, "inverse", sets)
        theta[:, picks] = points
        found = inverse.reshape(len(theta), len(theta), -1) / self.problem.sizes[sets]
        covariance[:, :, picks] = np.where(
            np.isfinite(found).all(axis=(0, 1)), found, covariance[:, :, picks]
        )
        return replace(self, theta=theta, covariance=covariance)


@cache
def _identity(size: int) -> Array:
    return np.eye(size)


def runaways(chart: Chart, roots: Roots) -> Array:
    """For each coordinate, the end that the likelihood rises towards, or cannot be told from."""
    room = np.minimum(roots.theta - chart.lower[:, None], chart.upper[:, None] - roots.theta)
    is_vague = np.square(_VAGUE * room) < roots.covariance.diagonal().T
    if not np.count_nonzero(is_vague):
        return roots.ends
    way = chart.coordinates(roots.theta) - chart.coordinates(roots.start)
    is_new = is_vague & chart.is_bounded[:, None] & ~roots.ends.any(axis=0)
    return np.where(is_new, np.where(way < 0, -1, 1), roots.ends)
