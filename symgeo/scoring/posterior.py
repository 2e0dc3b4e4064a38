"""A law on (0, 1) that is updated by a loss, and evaluated by quadrature."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
lazy from scipy.optimize import brentq

from symgeo.errors import DataError, FitError
from symgeo.expectations.precise import vectorised, vectorised_all
from symgeo.numerics.quadrature import integrate
from symgeo.scoring.expressions import P, mirrored, probability, read, real

#: Peaks of the density are sought here. Each gets an integral of its own.
_SEARCH = np.arange(1, 2048) / 4096


def total_loss(f: sp.Expr, data: Any) -> sp.Expr:
    """The sum over the trials of f(p) for a success and f(1 - p) for a failure."""
    try:
        x = np.asarray(data, dtype=float)
    except TypeError, ValueError:
        raise DataError("The data must be a sequence of zeros and ones.") from None
    if x.ndim != 1:
        raise DataError(f"The data must be one-dimensional, not of shape {x.shape}.")
    if len(rows := np.flatnonzero((x != 0) & (x != 1))):
        shown = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        raise DataError(f"{len(rows)} value(s) are neither 0 nor 1, at rows {shown}.")
    successes = int(x.sum())
    return successes * f + (len(x) - successes) * mirrored(f)


@dataclass(frozen=True, repr=False)
class Posterior:
    """The law (5), whose density is proportional to exp(`log_weight`)."""

    f: sp.Expr
    log_weight: sp.Expr

    def update(self, data: Any) -> Posterior:
        """The posterior after more trials, with this one as the prior."""
        return Posterior(self.f, self.log_weight - total_loss(self.f, data))

    @cached_property
    def mean(self) -> float:
        """The mean of p."""
        return self.expect(P)

    @cached_property
    def variance(self) -> float:
        """The variance of p."""
        return self.expect((P - sp.Rational(self.mean)) ** 2)

    @cached_property
    def log_mass(self) -> float:
        """The logarithm of the normalising constant."""
        log_mass, _ = self._integral(sp.S.One, 0, 1)
        if not np.isfinite(log_mass):
            raise FitError("The measure has no finite mass on (0, 1): use a proper density.")
        return log_mass

    def expect(self, function: Any) -> float:
        """The mean of a formula in p."""
        integrand = function if _is_parsed(function) else read(function)
        log_mass, mean = self._integral(integrand, 0, 1)
        if not np.isfinite(log_mass - self.log_mass + mean):
            raise FitError(f"The mean of {integrand} is not finite under this measure.")
        return mean

    def density(self, p: Any) -> Any:
        """The density at a number or an array."""
        p = np.asarray(p, dtype=float)
        with np.errstate(all="ignore"):
            inside = np.exp(vectorised(self.log_weight, [P])(p) - self.log_mass)
        return np.where((p <= 0) | (p >= 1), 0.0, inside)[()]

    def log_probability(self, lower: float, upper: float) -> float:
        """The logarithm of the mass of (lower, upper), which stays accurate where it underflows."""
        ends = max(real(lower, "lower"), 0), min(real(upper, "upper"), 1)
        return self._integral(sp.S.One, *ends)[0] - self.log_mass

    def probability(self, lower: float, upper: float) -> float:
        """The mass of (lower, upper)."""
        return float(np.exp(self.log_probability(lower, upper)))

    def tail(self, lower: float, upper: float) -> float:
        """The mass outside (lower, upper)."""
        return self.probability(0, lower) + self.probability(max(lower, upper), 1)

    def quantile(self, level: float) -> float:
        """The p below which lies this share of the mass."""
        level = probability(level, "level")
        return brentq(lambda p: self.probability(0, p) - level, 0, 1, xtol=1e-14)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The credible interval with equal tails."""
        outside = (1 - probability(level, "level")) / 2
        return self.quantile(outside), self.quantile(1 - outside)

    def __repr__(self) -> str:
        return f"Posterior(mean={self.mean:.6g}, variance={self.variance:.6g})"

    def _integral(self, integrand: sp.Expr, lower: float, upper: float) -> tuple[float, float]:
        """The log mass of (lower, upper), and the mean of the integrand there."""
        # Floats are dense only near 0, so the upper half is integrated in 1 - p.
        pieces = _pieces(self.log_weight, integrand, lower, min(upper, 0.5))
        pieces += _pieces(
            mirrored(self.log_weight), mirrored(integrand), 1 - upper, min(1 - lower, 0.5)
        )
        if not pieces:
            return -np.inf, 0.0
        log_masses, means = np.transpose(pieces)
        with np.errstate(invalid="ignore"):
            total = np.logaddexp.reduce(log_masses)
            return float(total), float(np.exp(log_masses - total) @ means)


def _pieces(
    log_weight: sp.Expr, integrand: sp.Expr, lower: float, upper: float
) -> list[tuple[float, float]]:
    """The log mass and the mean of each stretch of (lower, upper) between troughs of the weight."""
    if lower >= upper:
        return []
    weigh, values = vectorised(log_weight, [P]), vectorised_all([sp.S.One, integrand], [P])
    heights = weigh(_SEARCH)
    is_trough = (heights[1:-1] < heights[:-2]) & (heights[1:-1] <= heights[2:])
    troughs = [p for p in _SEARCH[1:-1][is_trough] if lower < p < upper]
    pieces = []
    for left, right in itertools.pairwise([lower, *troughs, upper]):
        if (peak := _peak(weigh, left, right)) == -np.inf:
            continue
        mass, total = integrate(lambda p, peak=peak: weigh(p) - peak, values, left, right)
        pieces.append((peak + np.log(mass), total / mass))
    return pieces


def _peak(weigh: Any, left: float, right: float) -> float:
    """About the greatest log weight, by which the rest is scaled so that nothing underflows."""
    for _ in range(4):
        nodes = np.linspace(left, right, 258)
        heights = np.nan_to_num(weigh(nodes[1:-1]), nan=-np.inf, neginf=-np.inf)
        left, right = nodes[heights.argmax()], nodes[heights.argmax() + 2]
    return float(heights.max())


def _is_parsed(function: Any) -> bool:
    return isinstance(function, sp.Expr) and function.free_symbols <= {P}
