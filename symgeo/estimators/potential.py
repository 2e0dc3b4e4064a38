"""The potential of a process: the integral of its one-form, -n Psi_n + g V, in a chart.

Where the one-form is not closed, the integral is taken along the ray from a centre, and what
that leaves over is a circulation.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.provider import OneForm

_STEP = 1e-3  # of finite differences, in the lengths of the given axes
_CLOSED = 1e-3  # a circulation below this, per standard error, is no obstacle to a penalty


@dataclass(frozen=True)
class Potential:
    """Points have their coordinates on the first axis, and their data set on the last."""

    form: OneForm
    chart: Chart
    #: a_n ** -2
    information: Array | float
    centre: Array
    ray_nodes: int = 8
    sets: Array | None = None

    @property
    def is_exact(self) -> bool:
        """Whether the compiled potential is the whole of it."""
        return bool(self.form.has_potential and not self.form.adjusted)

    def evaluate(self, theta: Array, what: str) -> Array:
        sets = None if self.sets is None else np.broadcast_to(self.sets, theta.shape[1:]).ravel()
        values = self.form.evaluate(theta.reshape(len(theta), -1), what, sets)
        return values.reshape(-1, *theta.shape[1:])

    def log_density(self, y: Array, tau: float) -> tuple[Array, Array, Array | float]:
        """Return the points, and the log density in the chart of exp(potential / tau) vol.

        That comes in two terms: from the compiled potential, and from the ray.
        """
        theta, stretch = self.chart.points(y)
        potential, volume = self.evaluate(theta, "weight")
        base = self.information / tau * potential + volume + np.log(stretch).sum(axis=0)
        return theta, base, 0.0 if self.is_exact else self.ray(y)[0] / tau

    def ray(self, y: Array) -> tuple[Array, Array]:
        """The part of the one-form that has no compiled potential: its integral, and itself."""
        times, weights = lobatto(self.ray_nodes)
        centre = self.centre.reshape(len(y), *[1] * (y.ndim - 2), -1)
        reach = y - centre
        nodes = centre[:, None] + np.multiply.outer(times, reach).swapaxes(0, 1)
        theta, stretch = self.chart.points(nodes)
        pull = self.evaluate(theta, "force")
        if not self.form.has_potential:
            pull += self.information * self.evaluate(theta, "score")[1:]
        pull *= stretch
        return np.einsum("m,km...,k...->...", weights, pull, reach), pull[:, -1]

    def circulation(self, y: Array, axes: Array) -> Array:
        """The one-form less the differential of its integral, along each column of `axes`."""
        steps = np.concatenate([np.zeros_like(axes[:, :1]), _STEP * axes], axis=1)
        height, pull = self.ray(y[:, None] + steps[:, :, None])
        along = np.einsum("kjn...,kj...->jn...", pull[:, 1:] + pull[:, :1], axes / 2)
        return along - (height[1:] - height[0]) / _STEP

    def is_closed(self, covariance: Array) -> Array:
        """For each centre, whether the one-form is a gradient a standard error along each axis."""
        se = np.sqrt(np.diagonal(covariance))
        variances, turns = np.linalg.eigh(
            np.nan_to_num(covariance.T / se[:, None] / se[:, :, None])
        )
        axes = np.moveaxis(se[:, :, None] * turns * np.sqrt(np.abs(variances))[:, None], 0, 2)
        axes /= self.chart.points(self.centre)[1][:, None]
        points, is_closed = self.centre[:, None] + axes[:, :4], np.zeros(len(se), bool)
        for potential in (replace(self, ray_nodes=3), self):  # a crude rule can only add to it
            if not is_closed.all():
                circulation = potential.circulation(points, axes[:, -4:])
                is_closed |= np.abs(circulation).max(axis=(0, 1)) < _CLOSED
        return is_closed


@cache
def lobatto(count: int) -> tuple[Array, Array]:
    """A rule on [0, 1] whose last node is the end."""
    legendre = np.polynomial.Legendre.basis(count - 1)
    nodes = np.concatenate([[-1.0], legendre.deriv().roots().real, [1.0]])
    return (nodes + 1) / 2, 1 / (count * (count - 1) * legendre(nodes) ** 2)
