"""The result of a run: nodes in parameter space, with weights that sum to one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symgeo.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Measure:
    """mu_n of (2.2). At tau = 0 it has a single node."""

    #: One row for each parameter.
    points: Array
    #: By rows: the weights; those if the box were cut at a drop of 12 in the log density, not 20;
    #: then the weights as changed by each source of numerical error.
    variants: Array

    @classmethod
    def at(cls, point: Array) -> Measure:
        return cls(point[:, None], np.ones((2, 1)))

    @property
    def weights(self) -> Array:
        """A few may be slightly negative, far in the tails."""
        return self.variants[0]  # type: ignore[no-any-return]

    @property
    def nodes(self) -> Array:
        """One row for each node."""
        return self.points.T

    def mean(self, function: Callable[..., Array] | None = None) -> Array:
        """Of the parameters, or of a function that takes an array for each of them."""
        return (
            np.asarray(self.points if function is None else function(*self.points)) @ self.weights
        )

    def means(self) -> Array:
        """Of the parameters, with a column for each variant."""
        origin = self.points[:, :1]  # sums of small differences lose no digits
        return origin + (self.points - origin) @ self.variants.T

    def doubt(self) -> Array:
        """The numerical error of the mean."""
        means = self.means()
        return np.sqrt(np.square(means[:, 2:] - means[:, :1]).sum(axis=1))

    def quantiles(self, values: Array, probabilities: Array) -> Array:
        """These need many nodes in no regular pattern: see `Estimate.interval`."""
        order = np.argsort(values)
        weights = np.maximum(self.weights[order], 0)
        below = (np.cumsum(weights) - weights / 2) / weights.sum()
        return np.interp(probabilities, below, values[order])
