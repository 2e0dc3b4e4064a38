"""Geodesics of a model's metric: the exponential and logarithm maps, distance, Frechet means."""

from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.estimators.measure.collocation import ACCURACY, Paths, inverse_in_chart
from symgeo.estimators.measure.frechet import frechet_mean
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.domain import read_points
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.problem import without_data
from symgeo.runtime.provider import OneForm

_SWEEPS = 60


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
                self._form, self._chart, y, shares / shares.sum(), self._whiten(y), 24, ACCURACY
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
        return inverse_in_chart(self._form, self._chart, y)

    def _whiten(self, y: Array) -> Array:
        return np.diag(np.nanmedian(self._inverse(y), axis=0).diagonal() ** -0.5)

    def _join(self, point: Any, target: Any) -> tuple[Array, Array, Array, tuple[int, ...]]:
        start, end, shape = self._pair(self._inside(point), self._inside(target))
        y = self._chart.coordinates(start)
        straight = self._chart.coordinates(self._unwrapped(end, start)) - y
        momentum = self._solve(y, straight, straight, False)
        return y, np.einsum("njk,kn->jn", self._inverse(y), momentum), momentum, shape

    def _solve(self, y: Array, goal: Array, straight: Array, shooting: bool) -> Array:
        """The displacement if `shooting`, else the first momentum. Long paths get more nodes."""
        result, whiten = np.full(y.shape, np.nan), self._whiten(y)
        for nodes, is_long in ((8, False), (24, False), (48, True), (160, True)):
            todo = np.flatnonzero(np.isnan(result[0]))
            if not len(todo):
                break
            start, aim = y[:, todo], goal[:, todo]
            paths = Paths(self._form, self._chart, nodes, straight[:, todo], whiten)
            with np.errstate(all="ignore"):
                for k in range(len(todo) * is_long):
                    paths.stretch(k, start[:, k], aim[:, k], shooting)
                for _ in range(1 if is_long else _SWEEPS):
                    paths.sweep(start, aim, shooting)
                    if (paths.change < ACCURACY**2).all():
                        break
                good = (paths.change < 1e-14) & (paths.roughness() < 1e-12 * nodes)
            found = paths.mean_velocity() if shooting else paths.momentum
            result[:, todo[good]] = found[:, good]
        return result
