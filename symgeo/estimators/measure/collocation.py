"""Paths in a chart, as velocities at Gauss nodes, that relax towards geodesics."""

from functools import cache

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.paths import improve
from symgeo.runtime.provider import OneForm

ACCURACY = 1e-9


@cache
def _collocation(count: int) -> tuple[Array, Array, Array]:
    """On Gauss nodes in [0, 1]: integrals to each node, to 1, and the last Legendre coefficient."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(count)
    coefficients = np.linalg.inv(legendre.legvander(nodes, count - 1))
    partial = legendre.legvander(nodes, count) @ legendre.legint(coefficients, lbnd=-1) / 2
    return np.ascontiguousarray(partial), weights / 2, coefficients[-1]


def inverse_in_chart(form: OneForm, chart: Chart, y: Array) -> Array:
    """g^-1 as (point, row, column)."""
    theta, stretch = chart.points(y)
    inverse = form.evaluate(theta, "inverse").reshape(len(y), len(y), -1)
    return (inverse / stretch / stretch[:, None]).T


class Paths:
    """Paths lie along the last axis. `whiten` measures how much they move.

    A geodesic has a constant speed. Where the metric fades, as it does under separation, no
    polynomial can follow that in the chart. With `any_speed` a path need only take its course.
    """

    def __init__(
        self,
        form: OneForm,
        chart: Chart,
        nodes: int,
        straight: Array,
        whiten: Array,
        any_speed: bool = False,
    ) -> None:
        self.any_speed = any_speed
        self.form, self.chart, self.whiten = form, chart, whiten
        self.partial, self.weights, self.last = _collocation(nodes)
        self.sound = self.velocity = straight[None].repeat(nodes, axis=0)
        self.damping = np.ones(straight.shape[1])
        #: The squared size of each path's last change: infinite if it has never been evaluated.
        self.change = np.inf * self.damping
        self.momentum, self.slack = np.nan * straight, 0.0

    def keep(self, kept: Array) -> None:
        for name in ("velocity", "sound", "damping", "change", "momentum"):
            setattr(self, name, getattr(self, name).compress(kept, axis=-1))

    def allow(self, shift: float) -> None:
        """The start has moved, so the next sweep may change a path by as much without blame."""
        self.slack = shift

    def sweep(self, start: Array, goal: Array, shooting: bool = False) -> None:
        shape = self.velocity.shape
        arrays = map(np.ascontiguousarray, (start, goal, self.velocity.reshape(-1, shape[2])))
        better, momentum = improve(
            self.form, self.chart, self.partial, self.weights, *arrays, shooting, self.any_speed
        )
        move = better.reshape(shape) - self.velocity
        change = self.squared(move).sum(axis=0) / shape[0]
        worse = ~(change <= np.maximum(self.change, max(self.slack, ACCURACY) ** 2))
        if worse.any():  # step back half-way from a path that is far worse, or cannot be evaluated
            lost = ~(change <= 4 * self.change + 1)
            self.damping = np.where(worse, np.maximum(self.damping / 2, 1 / 64), self.damping)
            move = np.where(lost, (self.sound - self.velocity) / 2 / self.damping, move)
            change = np.where(lost, self.change, change)
            momentum = np.where(lost, self.momentum, momentum)
            self.sound = np.where(lost, self.sound, self.velocity)
        else:
            self.sound = self.velocity
        self.velocity = self.velocity + self.damping * move
        self.change, self.momentum = change, momentum

    def stretch(self, k: int, start: Array, goal: Array, shooting: bool) -> None:
        """Sweeps diverge on a long path. Grow path k in stages, by Newton's method on the sweep."""
        path = self.velocity[:, :, k].ravel()
        nudges = 1e-7 * np.tile(1 / self.whiten.diagonal(), len(self.weights))
        shifts = np.column_stack([0 * nudges, np.diag(nudges)])

        def settled(path: Array, share: float) -> Array | None:
            ends = [np.repeat(x[:, None], len(path) + 1, axis=1) for x in (start, share * goal)]
            for _ in range(8):
                trials = path[:, None] + shifts
                moves = (
                    improve(
                        self.form, self.chart, self.partial, self.weights, *ends, trials, shooting
                    )[0]
                    - trials
                )
                if not np.isfinite(moves).all():
                    break
                step = np.linalg.solve((moves[:, 1:] - moves[:, :1]) / nudges, moves[:, 0])
                path = path - step
                if np.abs(step / nudges).max() < 1:
                    return path
            return None

        reached, stride = 0.0, 0.25
        while reached < 1 and stride > 1e-3:
            share = min(1.0, reached + stride)
            if (better := settled(path * share / (reached or 1), share)) is None:
                stride /= 3
            else:
                path, reached, stride = better, share, 1.5 * stride
        self.velocity[:, :, k] = path.reshape(-1, len(start))

    def squared(self, vectors: Array) -> Array:
        whitened = self.whiten @ vectors
        return np.einsum("...jk,...jk->...k", whitened, whitened)

    def mean_velocity(self, weights: Array | None = None) -> Array:
        weights = self.weights if weights is None else weights
        return (weights @ self.velocity.reshape(len(weights), -1)).reshape(self.velocity.shape[1:])

    def roughness(self) -> Array:
        """An estimate of each path's error. Collocation squares that of the interpolant."""
        tail, mean = self.mean_velocity(self.last), self.mean_velocity()
        return self.squared(tail) / (np.sqrt(self.squared(mean)) + 1e-300)
