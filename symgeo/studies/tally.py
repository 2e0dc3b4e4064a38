"""Replicates, reduced to sums of a fixed size, and the figures that follow from those.

Errors are in units of about one standard error.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symgeo.numerics.arrays import Array

#: The entries of the vector whose products are summed. An error is 0 where its fit failed.
ONE, FIRST_ORDER, MLE_FOUND, MLE_ERROR, FOUND, ERROR, SQUARE, TESTED, COVERED = range(9)
#: The bins for medians are 0.0015 wide about zero, and 1.2% wide far from it.
_BINS, _REACH, _FINE = 2047, 12.0, 8.0
_EDGES = np.sinh(np.linspace(-_REACH, _REACH, _BINS + 1)) / _FINE
_FEWEST_FOR_CONTROLS = 20
_ROOT_TOLERANCE = 1e-8

#: For each (method, target, cause): how many failed, and the first one's message.
type Failures = dict[tuple[int, int, str], tuple[int, str]]


class Figure(NamedTuple):
    value: float
    se: float


_UNKNOWN = Figure(np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Tally:
    """Arrays begin with (method, target). Method 0 is the baseline MLE."""

    products: Array
    histogram: Array
    failures: Failures

    @classmethod
    def empty(cls, methods: int, targets: int) -> Tally:
        return cls(np.zeros((methods, targets, 9, 9)), np.zeros((methods, targets, _BINS), int), {})

    def record(
        self, method: int, errors: Array, first_order: Array, mle: Array, covered: Array
    ) -> None:
        """Each array is by (target, replicate), with NaN for what is missing."""
        known = [np.isfinite(x) for x in (mle, errors, covered)]
        mle, error, covered = (np.where(*pair, 0.0) for pair in zip(known, (mle, errors, covered)))
        error, mle = np.clip([error, mle], -1e70, 1e70)
        ones = np.ones_like(error)
        parts = [ones, first_order, known[0], mle, known[1], error, error**2, known[2], covered]
        vectors = np.array(parts)
        # Unlike a matrix product, this does not depend on the number of threads.
        self.products[method] += np.einsum("atk,btk->tab", vectors, vectors)
        places = (np.arcsinh(_FINE * error) + _REACH) * (_BINS / (2 * _REACH))
        for j, bins in enumerate(np.clip(places, 0, _BINS - 1).astype(int)):
            self.histogram[method, j] += np.bincount(bins[known[1][j]], minlength=_BINS)

    def __add__(self, later: Tally) -> Tally:
        failures = dict(self.failures)
        for key, (count, message) in later.failures.items():
            before, first = failures.get(key, (0, message))
            failures[key] = before + count, first
        return Tally(self.products + later.products, self.histogram + later.histogram, failures)

    @property
    def replicates(self) -> int:
        """How many have been added."""
        return int(self.products[:, 0, ONE, ONE].max())

    def count(self, method: int, target: int, entry: int) -> int:
        return int(self.products[method, target, ONE, entry])

    def bias(self, method: int, target: int) -> Figure:
        """The mean error where the fit exists, by regression on controls whose means are known.

        That of the first-order term is zero. Those of the MLE come from all its replicates.
        """
        count, found = self.count(method, target, ONE), self.count(method, target, FOUND)
        if found < 2:
            return _UNKNOWN
        mean, covariance = self._moments(method, target)
        plain = mean[ERROR] / mean[FOUND]
        influence = np.zeros(9)  # of one replicate on the ratio `plain`
        influence[[ERROR, FOUND]] = np.array([1, -plain]) / mean[FOUND]
        variance, explained = influence @ covariance @ influence, 0.0
        controls = [FIRST_ORDER] if found >= _FEWEST_FOR_CONTROLS else []
        known, uncertainty = np.zeros(9), np.zeros((9, 9))
        if controls and self.count(0, target, ONE) > count:
            controls += [MLE_FOUND, MLE_ERROR]
            known, uncertainty = self._baseline(target)
        controls = [k for k in controls if covariance[k, k] > 0]
        if controls:
            block, spread = np.ix_(controls, controls), np.sqrt(covariance.diagonal()[controls])
            correlation = covariance[block] / spread / spread[:, None]
            shared = (covariance @ influence)[controls]
            slopes = np.linalg.lstsq(correlation, shared / spread, 1e-10)[0] / spread
            plain -= slopes @ (mean - known)[controls]
            variance, explained = variance - slopes @ shared, slopes @ uncertainty[block] @ slopes
        total = np.maximum(variance, 0) / (count - 1 - len(controls)) + np.maximum(explained, 0)
        return Figure(plain, np.sqrt(total + _ROOT_TOLERANCE**2))

    def _moments(self, method: int, target: int) -> tuple[Array, Array]:
        products = self.products[method, target] / self.count(method, target, ONE)
        return products[ONE], products - np.outer(products[ONE], products[ONE])

    def _baseline(self, target: int) -> tuple[Array, Array]:
        """The means over all the MLE's replicates, given the first-order term; their covariance."""
        mean, covariance = self._moments(0, target)
        slopes = covariance[FIRST_ORDER] / (covariance[FIRST_ORDER, FIRST_ORDER] or 1.0)
        residual = covariance - np.outer(slopes, covariance[FIRST_ORDER])
        return mean - slopes * mean[FIRST_ORDER], residual / self.count(0, target, ONE)

    def median_bias(self, method: int, target: int) -> Figure:
        """Its error is read from the order statistics that make a 95% interval."""
        below = np.append(0, np.cumsum(self.histogram[method, target]))
        if below[-1] < 2:
            return _UNKNOWN
        ranks = below[-1] / 2 + np.array([-0.98, 0, 0.98]) * np.sqrt(below[-1])
        low, middle, high = np.interp(np.clip(ranks, 0.5, below[-1] - 0.5), below, _EDGES)
        return Figure(middle, (high - low) / 3.92)

    def rmse(self, method: int, target: int) -> Figure:
        if (found := self.count(method, target, FOUND)) < 2:
            return _UNKNOWN
        second, fourth = self.products[method, target, SQUARE, [ONE, SQUARE]] / found
        variance = max(fourth - second**2, 0) / (found - 1)
        return Figure(np.sqrt(second), np.sqrt(variance / (4 * second)) if second else 0.0)

    def coverage(self, method: int, target: int) -> Figure:
        if not (tested := self.count(method, target, TESTED)):
            return _UNKNOWN
        share = self.count(method, target, COVERED) / tested
        return Figure(share, np.sqrt(share * (1 - share) / tested))
