"""Geodesics of a model's metric: the exponential and logarithm maps, distance, Frechet means."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.domain import read_points
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.paths import improve
from symgeo.runtime.problem import without_data
from symgeo.runtime.provider import OneForm

_SWEEPS = 200
_ACCURACY = 1e-9


@cache
def _collocation(count: int) -> tuple[Array, Array, Array]:
    """On Gauss nodes in [0, 1]: integrals to each node, to 1, and the last Legendre coefficient."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(count)
    coefficients = np.linalg.inv(legendre.legvander(nodes, count - 1))
    partial = legendre.legvander(nodes, count) @ legendre.legint(coefficients, lbnd=-1) / 2
    return np.ascontiguousarray(partial), weights / 2, coefficients[-1]


class Paths:
    """Paths in a chart that relax towards geodesics. `whiten` measures how much they move."""

    def __init__(
        self, form: OneForm, chart: Chart, nodes: int, straight: Array, whiten: Array
    ) -> None:
        self.form, self.chart, self.whiten = form, chart, whiten
        self.partial, self.weights, self.last = _collocation(nodes)
        self.velocity = np.tile(straight, (nodes, 1, 1))
        self.sound = self.velocity
        self.damping = np.ones(straight.shape[1])
        #: The squared size of each path's last change: infinite if it has never been evaluated.
        self.change = np.full(straight.shape[1], np.inf)
        self.momentum, self.stiffness = np.zeros_like(straight), np.zeros((len(straight) ** 2, 1))

    def sweep(self, start: Array, goal: Array, shooting: bool = False) -> None:
        shape = self.velocity.shape
        start, goal, paths = map(
            np.ascontiguousarray, (start, goal, self.velocity.reshape(-1, shape[2]))
        )
        better, momentum, stiffness = improve(
            self.form, self.chart, self.partial, self.weights, start, goal, paths, shooting
        )
        move = better.reshape(shape) - self.velocity
        change = self.squared(move).sum(axis=0) / shape[0]
        worse = ~(change <= self.change) & ~(change < _ACCURACY**2)
        if worse.any():  # step back half-way from a path that could not be evaluated
            lost = ~np.isfinite(change)
            self.damping = np.where(worse, np.maximum(self.damping / 2, 1 / 64), self.damping)
            move = np.where(lost, (self.sound - self.velocity) / 2 / self.damping, move)
            change = np.where(lost, self.change, change)
            momentum = np.where(lost, self.momentum, momentum)
            stiffness = np.where(lost, self.stiffness, stiffness)
            self.sound = np.where(lost, self.sound, self.velocity)
        else:
            self.sound = self.velocity
        self.velocity = self.velocity + self.damping * move
        self.change, self.momentum, self.stiffness = change, momentum, stiffness

    def squared(self, vectors: Array) -> Array:
        return np.square(self.whiten @ vectors).sum(axis=-2)

    def roughness(self) -> Array:
        """An estimate of each path's error. Collocation squares that of the interpolant."""
        tail, mean = (np.tensordot(w, self.velocity, 1) for w in (self.last, self.weights))
        return self.squared(tail) / (np.sqrt(self.squared(mean)) + 1e-300)


@dataclass(frozen=True)
class FrechetMean:
    #: In the chart.
    centre: Array
    #: How the mean moves per unit of weight added to each node.
    influence: Array
    #: In the units of `whiten`.
    error: float
    #: The weight of the nodes whose geodesics did not settle. They are kept, and count as error.
    failed: float


def frechet_mean(
    form: OneForm, chart: Chart, y: Array, weights: Array, whiten: Array, nodes: int, tol: float
) -> FrechetMean:
    """The point whose geodesics to the nodes `y` have momenta that cancel."""
    centre, size, shares = y @ weights, len(y), np.abs(weights)
    paths = Paths(form, chart, nodes, y - centre[:, None], whiten)
    for _ in range(_SWEEPS // 5):
        goal = y - centre[:, None]
        paths.sweep(np.repeat(centre[:, None], len(weights), axis=1), goal)
        compliance = np.linalg.inv((paths.stiffness @ weights).reshape(size, size))
        step = compliance @ (paths.momentum @ weights)
        centre = centre + step
        paths.velocity -= step[:, None]
        # The momentum is stationary at a geodesic, so its error is the square of the path's.
        doubt = np.minimum(paths.change, np.sqrt(paths.squared(goal)))
        error = float(np.abs(whiten @ step).max() + doubt @ shares)
        if error < tol:
            break
    rough = np.fmin(paths.roughness(), np.sqrt(paths.squared(goal)))
    failed = float(shares @ ~(paths.change < 0.01 * (1 + paths.squared(goal))))
    return FrechetMean(centre, compliance @ paths.momentum, error + float(rough @ shares), failed)


class Geodesics:
    """Points and velocities have the parameters on their last axis, and broadcast.

    Lengths are those of one observation's metric. Where no geodesic is found the result is NaN.
    """

    def __init__(self, form: OneForm, chart: Chart, names: list[str], circular: Array) -> None:
        self._form, self._chart, self._names, self._circular = form, chart, names, circular

    @classmethod
    def of(cls, kernel: Kernel) -> Geodesics:
        if kernel.description.by_rows:
            raise ArgumentError("Geodesics need a metric that does not depend on covariates.")
        problem = without_data(kernel)
        return cls(
            problem.one_form(), Chart(problem.lower, problem.upper), problem.names, problem.circular
        )

    def exp(self, point: Any, velocity: Any) -> Array:
        """Where the geodesic from `point` with this velocity is at time 1."""
        start, speed, shape = self._pair(
            self._inside(point), read_points(velocity, self._names, "velocity")
        )
        y = self._chart.coordinates(start)
        speed = speed / self._chart.points(y)[1]
        metric = np.linalg.inv(self._inverse(y))
        end = y + self._solve(y, np.einsum("njk,kn->jn", metric, speed), speed, True)
        return self._chart.points(end)[0].T.reshape(shape)

    def log(self, point: Any, target: Any) -> Array:
        """The velocity that reaches `target` from `point` at time 1."""
        y, velocity, _, shape = self._join(point, target)
        return (velocity * self._chart.points(y)[1]).T.reshape(shape)

    def distance(self, point: Any, target: Any) -> Array:
        _, velocity, momentum, shape = self._join(point, target)
        return np.sqrt((velocity * momentum).sum(axis=0)).reshape(shape[:-1])[()]

    def frechet_mean(self, points: Any, weights: Any = None) -> Array:
        """The point with the least weighted sum of squared distances to `points`."""
        theta = self._inside(points).reshape(-1, len(self._names)).T
        shares = np.ones(theta.shape[1]) if weights is None else np.array(weights, dtype=float)
        if shares.shape != theta.shape[1:] or not shares.sum() > 0:
            raise ArgumentError("Give one weight for each point, with a positive sum.")
        y = self._chart.coordinates(self._unwrapped(theta, theta[:, :1]))
        with np.errstate(all="ignore"):
            mean = frechet_mean(
                self._form, self._chart, y, shares / shares.sum(), self._whiten(y), 24, _ACCURACY
            )
        return self._chart.points(mean.centre if mean.error < 1e-5 else mean.centre * np.nan)[0]

    def _inside(self, points: Any) -> Array:
        array = read_points(points, self._names, "A point")
        if ((array <= self._chart.lower) | (array >= self._chart.upper)).any():
            raise ArgumentError("Points must lie inside the parameters' ranges.")
        return array

    def _pair(self, first: Array, second: Array) -> tuple[Array, Array, tuple[int, ...]]:
        first, second = np.broadcast_arrays(first, second)
        return (
            first.reshape(-1, len(self._names)).T,
            second.reshape(-1, len(self._names)).T,
            first.shape,
        )

    def _unwrapped(self, theta: Array, about: Array) -> Array:
        turns = np.round((theta - about) / (2 * np.pi)) * self._circular[:, None]
        return theta - 2 * np.pi * turns

    def _inverse(self, y: Array) -> Array:
        """g^-1 in the chart, as (point, row, column)."""
        theta, stretch = self._chart.points(y)
        inverse = self._form.evaluate(theta, "inverse").reshape(len(y), len(y), -1)
        return (inverse / stretch / stretch[:, None]).T

    def _whiten(self, y: Array) -> Array:
        return np.diag(np.nanmedian(self._inverse(y), axis=0).diagonal() ** -0.5)

    def _join(self, point: Any, target: Any) -> tuple[Array, Array, Array, tuple[int, ...]]:
        start, end, shape = self._pair(self._inside(point), self._inside(target))
        y = self._chart.coordinates(start)
        straight = self._chart.coordinates(self._unwrapped(end, start)) - y
        momentum = self._solve(y, straight, straight, False)
        return y, np.einsum("njk,kn->jn", self._inverse(y), momentum), momentum, shape

    def _solve(self, y: Array, goal: Array, straight: Array, shooting: bool) -> Array:
        """The displacement if `shooting`, else the first momentum; on more nodes where needed."""
        result, whiten = np.full(y.shape, np.nan), self._whiten(y)
        for nodes in (8, 24, 72):
            todo = np.flatnonzero(np.isnan(result[0]))
            if not len(todo):
                break
            start, aim = y[:, todo], goal[:, todo]
            paths = Paths(self._form, self._chart, nodes, straight[:, todo], whiten)
            with np.errstate(all="ignore"):
                for _ in range(_SWEEPS):
                    paths.sweep(start, aim, shooting)
                    if (paths.change < _ACCURACY**2).all():
                        break
                good = (paths.change < 1e-12) & (paths.roughness() < _ACCURACY * nodes)
            found = np.tensordot(paths.weights, paths.velocity, 1) if shooting else paths.momentum
            result[:, todo[good]] = found[:, good]
        return result
