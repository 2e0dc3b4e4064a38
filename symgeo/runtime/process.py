"""A reflected process, and the chart in which it is stepped."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.provider import Charted, Provider

#: As shares of the way from an end of a range to the start: where the noise is compared.
_APPROACHES = np.array([1e-2, 1e-4])
#: Between those, the noise in the chart grows 10-fold at a square-root end and 100-fold at a plain
#: one. At an end that is out of reach it hardly grows.
_MOST_GROWTH = 3.0
_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Process:
    """A provider of drift and noise, and the domain that reflects it."""

    #: Makes the provider anew: an object serves one thread.
    provider: Callable[[], Provider]
    #: Finds a point in the box from which to start, for a user who gives none.
    guess: Callable[[], Array]
    names: list[str]
    lower: Array
    upper: Array
    circular: Array
    region: Kernel | None = None
    #: Whether a point without dynamics is outside the domain, as where the support moves.
    #: Otherwise a chain that reaches one has failed.
    constrained: bool = False
    #: The ranges outside which the coordinates mean nothing, if there are such.
    ranges: tuple[Array, Array] | None = None
    #: The rate at which the process forgets its start, where theory gives one.
    rate: float | None = None
    #: Roughly the nanoseconds of one evaluation.
    cost: float = 10.0

    def start(self) -> Array:
        """The guess, moved into the region by Newton's method if it lies outside."""
        point = self.guess()
        if self.region is None:
            return point
        for _ in range(_NEWTON_STEPS):
            level, *gradient = self.region("region", *point)
            if level > 0:
                break
            with np.errstate(all="ignore"):  # half as far again, so as to land well inside
                move = (1e-9 - 1.5 * level) * np.array(gradient) / np.dot(gradient, gradient)
            if not np.isfinite(move).all():
                break
            point = np.clip(point + move, (point + self.lower) / 2, (point + self.upper) / 2)
        return point


@dataclass(frozen=True)
class Course:
    """A process in the coordinates that its steps are taken in, with its walls there."""

    process: Process
    chart: Chart
    lower: Array
    upper: Array

    def provider(self) -> Charted:
        return Charted(self.process.provider(), self.chart)

    def coordinates(self, points: Array) -> Array:
        """Of points in rows."""
        return np.clip(self.chart.coordinates(points.T).T, self.lower, self.upper)


def course_of(process: Process, start: Array, in_chart: bool) -> Course:
    """`start` has points in rows."""
    # A circle is unrolled about the first start, so that time averages mean something.
    lower = np.where(process.circular, start[0] - np.pi, process.lower)
    upper = np.where(process.circular, start[0] + np.pi, process.upper)
    plain = Course(process, _identity(len(lower)), lower, upper)
    if not in_chart or process.ranges is None or process.region:
        return plain
    chart = Chart(*_distant_ends(plain, np.array(process.ranges), np.median(start, axis=0)))
    # A few roundings inside a wall, a point is still inside once it is mapped back.
    inset = 2e-15 * chart.is_bounded * np.array([[1.0], [-1.0]])
    walls = chart.coordinates(np.array([lower, upper]).T).T
    walls += inset * np.nan_to_num(1 + np.abs(walls), posinf=0)
    return replace(plain, chart=chart, lower=walls[0], upper=walls[1])


def _identity(size: int) -> Chart:
    return Chart(np.full(size, -np.inf), np.full(size, np.inf))


def _distant_ends(plain: Course, ends: Array, point: Array) -> Array:
    """Keep the ends that are infinitely far in the noise's metric, as that of a scale is.

    A log or logit suits those. Chains can reach any other, such as a probability's 0, and a
    logarithm would stretch that last stretch without end. So it stays a wall.
    """
    provider, kept = plain.provider(), ends.copy()
    for side, k in zip(*np.nonzero(np.isfinite(ends))):
        points = np.repeat(point[:, None], len(_APPROACHES), axis=1)
        points[k] = ends[side, k] + (point[k] - ends[side, k]) * _APPROACHES
        near, nearer = np.linalg.norm(provider.at(points)[1][k], axis=0) / _APPROACHES
        if nearer > _MOST_GROWTH * near or point[k] == ends[side, k]:
            kept[side, k] = (-np.inf, np.inf)[side]
    return kept
