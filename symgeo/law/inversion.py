"""Quantiles from a log density alone, for many laws at once. Arrays have a row for each law."""

from collections.abc import Callable

import numpy as np

from symgeo.errors import ModelError
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart

type LogDensity = Callable[[Array], Array]
type Quantiles = Callable[[Array], Array]

_PROBES = np.sinh(np.linspace(-40, 40, 65))
_REACHES = 2.0 ** np.arange(48)
_NEGLIGIBLE = 32.0  # a drop in the log of the mass, beyond which a tail is cut
_CELLS, _MOST_CELLS, _MOST_VALUES = 256, 2**16, 2**22
_ACCURACY, _LOST_MASS = 1e-6, 1e-3
_FURTHEST_COUNT = 2**27
#: Between these knots u errs by about 1 / (8 _KNOTS _TAIL), or 1e-7.
_KNOTS, _TAIL = 2**14, 64
_DRAWS = 2**13  # made at once, so that they stay in the processor's cache


class Continuous:
    """The mass in cells that widen away from the peak, in a chart of the support."""

    def __init__(self, log_density: LogDensity, lower: Array, upper: Array) -> None:
        self.log_density, self.chart = log_density, Chart(lower, upper)
        with np.errstate(all="ignore"):
            self.centre, self.top, width = self._peak()
            self.scale, self.left, self.right = self._extent(width)
            self._tabulate(_CELLS)

    def height(self, y: Array) -> Array:
        """The log density in the chart."""
        x, stretch = self.chart.points(y)
        values = self.log_density(x) + np.log(stretch)
        inside = (self.chart.lower[:, None] < x) & (x < self.chart.upper[:, None])
        return np.where(inside & (values < np.inf), values, -np.inf)

    def _peak(self) -> tuple[Array, Array, Array]:
        y = np.tile(_PROBES, (len(self.chart.lower), 1))
        found, is_open = np.zeros((3, len(y), 1)), np.ones(len(y), bool)
        for _ in range(40):
            heights = self.height(y)
            near = np.clip(heights.argmax(axis=1)[:, None] + [-1, 0, 1], 0, y.shape[1] - 1)
            y, heights = (np.take_along_axis(a, near, 1) for a in (y, heights))
            best = np.array([y[:, 1], heights[:, 1], (y[:, 2] - y[:, 0]) / 8])
            found[:, is_open, 0] = best[:, is_open]
            is_open &= np.ptp(heights, axis=1) > 2
            if not is_open.any():
                break
            y = y[:, :1] + (y[:, 2:] - y[:, :1]) * np.linspace(0, 1, 9)
        return found[0], found[1], found[2]

    def _extent(self, width: Array) -> tuple[Array, Array, Array]:
        """The peak's own scale, and how many of those the two tails reach."""
        sides = (-_REACHES, _REACHES)
        drops = self.top - np.array([self.height(self.centre + width * side) for side in sides])
        unit = _REACHES[(drops > 0.5).any(axis=0).argmax(axis=1), None]
        matters = drops - np.log(_REACHES / unit) < _NEGLIGIBLE
        left, right = 2 * (matters * _REACHES).max(axis=2, keepdims=True, initial=1) / unit
        return width * unit, left, right

    def _tabulate(self, cells: int) -> None:
        self.first = -np.arcsinh(self.left)
        self.step = (np.arcsinh(self.right) - self.first) / cells
        t = self.first + self.step * np.arange(cells + 1)
        heights = self.height(self.centre + self.scale * np.sinh(t))
        self.values = np.exp(heights - self.top) * np.cosh(t)
        a, middle, b = self.values[:, :-1:2], self.values[:, 1::2], self.values[:, 2::2]
        halves = np.stack([5 * a + 8 * middle - b, 5 * b + 8 * middle - a], axis=2)  # Simpson's
        self.masses = np.maximum(halves.reshape(len(t), cells), 0) / 12
        total = self.masses.sum(axis=1, keepdims=True)
        self.masses /= total
        self._below = np.cumsum(self.masses, axis=1) - self.masses
        self.error = np.abs(self.values.sum(axis=1, keepdims=True) / total - 1)
        self.log_mass = (self.top + np.log(total * self.step * self.scale))[:, 0]

    def refined(self) -> Continuous:
        """With as many cells as its shape needs. A law whose mass is not found is refused."""
        while True:
            lost = np.abs(self.log_mass)
            error, cells = np.maximum(self.error[:, 0], lost).max(), self.masses.shape[1]
            if not error > _ACCURACY or cells >= min(_MOST_CELLS, _MOST_VALUES / len(lost)):
                break
            with np.errstate(all="ignore"):
                self._tabulate(4 * cells)
        if not error < _LOST_MASS:
            raise _cannot_sample(
                "its density is undefined there, or has mass that floating point cannot resolve"
            )
        return self

    def quantiles(self, u: Array) -> Array:
        """Inside a cell the density is taken as linear."""
        cell, law = _ranks(self._below, u) - 1, np.arange(len(u))[:, None]
        a, b = self.values[law, cell] + 1e-100, self.values[law, cell + 1]
        share = np.clip((u - self._below[law, cell]) / (self.masses[law, cell] + 1e-300), 0, 1)
        part = share * (a + b) / (a + np.sqrt((1 - share) * a * a + share * b * b))
        t = self.first + self.step * (cell + part)
        return self.chart.points(self.centre + self.scale * np.sinh(t))[0]

    def interpolated(self) -> Quantiles:
        """For many draws from a single law: quantiles at even steps of u, where it is flat."""
        with np.errstate(all="ignore"):
            self._tabulate(max(_KNOTS // 4, self.masses.shape[1]))
        knots = self.quantiles(np.arange(_KNOTS + 1)[None] / _KNOTS)[0]
        rises = np.diff(knots)
        rises[_TAIL * np.abs(np.gradient(rises)) > rises] = np.nan
        rises[:_TAIL] = rises[-_TAIL:] = np.nan

        def quantiles(u: Array) -> Array:
            x = np.empty(u.shape)
            for first in range(0, u.size, _DRAWS):
                part = np.multiply(u[0, first:][:_DRAWS], _KNOTS, out=x[0, first:][:_DRAWS])
                knot = np.floor(part)
                part -= knot
                knot = knot.astype(np.intp)
                part *= rises.take(knot, mode="clip")
                part += knots.take(knot, mode="clip")
            tails = np.flatnonzero(np.isnan(x))
            x[0, tails] = self.quantiles(u[:, tails])[0]
            return x

        return quantiles


def discrete_quantiles(log_density: LogDensity, lower: Array, upper: Array, u: Array) -> Array:
    """Add up the probabilities from a finite end, or outwards from zero, until each u is met."""
    lower, upper = lower[:, None], upper[:, None]
    result, u = np.full(u.shape, np.nan), u * (1 - 1e-9)  # the sum may fall just short of 1
    total, first, size = np.zeros_like(lower), 0, 16
    while np.isnan(result).any():
        if first > _FURTHEST_COUNT / len(u) ** 0.25 or np.isnan(total).any():
            raise _cannot_sample("its probabilities are undefined there, or its counts too large")
        k = np.arange(first, first := first + size)
        outwards = np.where(np.isfinite(upper), upper - k, (k + 1) // 2 * (-1) ** k)
        x = np.where(np.isfinite(lower), lower + k, outwards)
        sums = total + np.cumsum(np.where(x <= upper, np.exp(log_density(x)), 0), axis=1)
        found = np.take_along_axis(x, np.clip(_ranks(sums, u), 0, size - 1), 1)
        is_here: Array = total <= u
        is_here &= u < sums[:, -1:]
        result = np.where(is_here, found, result)
        total, size = sums[:, -1:], min(4 * size, 1 + _MOST_VALUES // len(u))
    return result


def _ranks(probabilities: Array, u: Array) -> Array:
    """How many of each row's rising probabilities are at most u."""
    law = np.arange(len(u))[:, None]
    ranks = np.searchsorted((probabilities + 2 * law).ravel(), u + 2 * law, "right")
    return ranks - law * probabilities.shape[1]


def _cannot_sample(reason: str) -> ModelError:
    return ModelError(f"Cannot draw from the model at these values: {reason}. Choose others.")
