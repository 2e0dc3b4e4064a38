"""A fit's data, as a plot needs them."""

from dataclasses import dataclass

import numpy as np

from symgeo.data.product_limit import ProductLimit
from symgeo.law.law import Law
from symgeo.numerics.arrays import Array
from symgeo.results.fitted import Fitted

#: Turnbull's self-consistency steps, and the change of a probability at which they stop.
_STEPS, _SETTLED = 2000, 1e-7


@dataclass(frozen=True)
class Sample:
    name: str
    #: Each value lies in (lower, upper], and is exact where the two are equal.
    lower: Array
    upper: Array
    weights: Array
    #: The fitted law of each row, and the (left, right) outside which it was not recorded.
    law: Law
    window: Array
    has_covariates: bool

    @classmethod
    def of(cls, fit: Fitted) -> Sample:
        data, law = fit.problem.observations, fit.law(fit.place(None))
        scale, cells, window = data.scale, data.cells, data.window

        def reported(lower: Array, upper: Array) -> Array:
            return (scale.origin + scale.sign * np.array([lower, upper]))[:: int(scale.sign)]

        lower, upper = (
            reported(cells.lower, cells.upper) if cells else reported(*data.values[[0, 0]])
        )
        edges = reported(window.left, window.right) if window else np.array([[-np.inf], [np.inf]])
        weights = np.ones(len(lower)) if data.weights is None else data.weights
        response = next((text.split("~")[0] for _, text in fit.model.formulas if "~" in text), "")
        name = (
            fit.dataset.label
            or fit.dataset.column
            or response.strip()
            or fit.model.spec.variables[0]
        )
        return cls(
            name, lower, upper, weights, law, edges, bool(data.predictors or len(data.covariates))
        )

    @property
    def is_exact(self) -> Array:
        return self.lower == self.upper

    @property
    def is_right_censored(self) -> Array:
        return self.upper == np.inf

    @property
    def has_intervals(self) -> bool:
        """Whether some value is left-censored or interval-censored."""
        return not (self.is_exact | self.is_right_censored).all()

    @property
    def is_truncated(self) -> bool:
        return bool(np.isfinite(self.window).any())

    @property
    def has_one_law(self) -> bool:
        return not self.has_covariates and bool((self.window == self.window[:, :1]).all())

    @property
    def ends(self) -> Array:
        ends = np.concatenate([self.lower, self.upper])
        return ends[np.isfinite(ends)]

    def steps(self) -> tuple[Array, Array]:
        """The data's own distribution function: where it steps up, and its height after each step.

        It is Kaplan and Meier's estimate, or with intervals Turnbull's.
        """
        lower, upper, weights = (
            x[self.weights > 0] for x in (self.lower, self.upper, self.weights)
        )
        if self.has_intervals:
            return _turnbull(lower, upper, weights)
        is_exact = lower == upper
        # A unit that is censored at a time of failure was still at risk then.
        ends = np.where(is_exact, lower, np.nextafter(lower, np.inf))
        law = ProductLimit.of(ends, is_exact, weights, np.zeros(len(lower), int))
        return law.times[:-1], -np.expm1(law.log_before[1:-1])

    def positions(self) -> tuple[Array, Array]:
        """Points for a probability plot: an exact value is half-way up its step."""
        places, after = self.steps()
        shares = np.where(
            np.isin(places, self.lower[self.is_exact]),
            (np.append(0, after[:-1]) + after) / 2,
            after,
        )
        return places[shares < 1 - 1e-6], shares[shares < 1 - 1e-6]


def _turnbull(lower: Array, upper: Array, weights: Array) -> tuple[Array, Array]:
    """The mass before each upper end is put at that end."""
    places = np.unique(upper)
    last = np.searchsorted(places, upper) + 1
    first = np.where(lower == upper, last - 1, np.searchsorted(places, lower, "right"))
    below, size = np.linspace(0, 1, len(places) + 1), len(places) + 1
    for _ in range(_STEPS):
        shares = weights / (below[last] - below[first]) / weights.sum()
        claims = np.cumsum(np.bincount(first, shares, size) - np.bincount(last, shares, size))[:-1]
        before, below = below, np.append(0, np.cumsum(np.diff(below) * claims))
        if np.abs(below - before).max() < _SETTLED:
            break
    kept = (np.diff(below) > 1e-3 / weights.sum()) & np.isfinite(places)
    return places[kept], below[1:][kept]
