"""Smooth functions of the parameters, with the derivatives that corrections need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.problem import Problem
from symgeo.runtime.stencil import axes_of, differentiate

#: Takes the parameters along the first axis, and the data set of each point along the last.
type Function = Callable[[Array, Array], Array]


class Jet(NamedTuple):
    """A functional to second order at some points, along m axes of one standard error each."""

    value: Array
    slopes: Array
    #: (m, m, points)
    bends: Array
    #: (p, m, points), and the dual basis (m, p, points).
    axes: Array
    duals: Array

    @property
    def se(self) -> Array:
        return np.sqrt(np.vecdot(self.slopes, self.slopes, axis=0))

    @property
    def gradient(self) -> Array:
        return np.vecdot(self.slopes[:, None], self.duals, axis=0)  # type: ignore[no-any-return]

    def bias(self, of_parameters: Array) -> Array:
        """The first-order bias (4.5), given that of the parameters."""
        return np.vecdot(self.gradient, of_parameters, axis=0) + self.bends.trace() / 2


@dataclass(frozen=True, eq=False)
class Functional:
    """A target, as a function of one problem's parameters."""

    label: str
    function: Function
    #: Gives the ends of the range of its values, (2, sets), for some data sets.
    limits: Callable[[Array], Array]
    #: Its place among the parameters, if it is one.
    index: int | None = None
    #: Rows that span the only combinations of the parameters that it depends on, if they are few.
    span: Array | None = None
    #: For a probability: its log odds, which keep more digits, and the function that leads back.
    stretched: tuple[Function, Callable[[Array], Array]] | None = None
    #: The same as a function of a loss's decisions, if it was stated in them.
    decided: Callable[[Array], Array] | None = None

    @classmethod
    def of_parameter(cls, problem: Problem, k: int, chart: Chart) -> Functional:
        """The coefficient k, as it is reported. Its range is that of the chart."""
        row = (np.eye(len(problem.names)) if problem.basis is None else problem.basis)[k]
        ends = np.array([[chart.lower[k]], [chart.upper[k]]])
        return cls(
            problem.names[k],
            lambda theta, _: problem.reported(theta)[k],
            lambda sets: ends.repeat(len(sets), axis=1),
            k,
            row[None] if len(row) > 1 else None,
        )

    @property
    def is_probability(self) -> bool:
        return self.stretched is not None

    def __call__(self, theta: Array, sets: Array) -> Array:
        values = np.asarray(self.function(theta, sets), float)
        is_whole = values.shape == theta.shape[1:]
        return values if is_whole else np.broadcast_to(values, theta.shape[1:]).copy()

    def axes(self, covariance: Array, span: Array | None) -> tuple[Array, Array]:
        """Axes of one standard error, as few as the span needs, and their duals."""
        axes, duals = axes_of(covariance)
        if span is None or len(span) >= len(axes):
            return axes, duals
        turn = np.linalg.qr(np.nan_to_num(np.einsum("mj,jak->kam", span, axes)))[0]
        return np.einsum("jak,kam->jmk", axes, turn), np.einsum("kam,ajk->mjk", turn, duals)

    def jet(self, chart: Chart, theta: Array, covariance: Array, sets: Array) -> Jet:
        """Its derivatives at points, where the parameters have this covariance."""
        axes, duals = self.axes(covariance, self.span)
        if self.index is None:
            value, slopes, bends = differentiate(self, theta, axes, chart, sets)
            return Jet(value, slopes, bends, axes, duals)
        slopes = self(axes, sets)  # it is linear
        return Jet(self(theta, sets), slopes, np.zeros((len(slopes), *slopes.shape)), axes, duals)


def kept_in_range(
    plain: Array, corrected: Array, lower: Array | float, upper: Array | float
) -> Array:
    """Soften a correction that covers more than half the distance d to a bound.

    The result is d^2 / (4 shift) from the bound, which leaves the second-order bias as it was.
    """
    shift = corrected - plain
    bound = np.where(shift > 0, upper, lower)
    room = bound - plain
    if not np.count_nonzero(is_long := np.abs(shift) > np.abs(room) / 2):
        return corrected
    return np.where(is_long, bound - room * room / (4 * shift), corrected)
