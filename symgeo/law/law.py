"""Probabilities, quantiles and means of any model: closed where they are, else by quadrature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.numerics.quadrature import integrate
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.observations import AS_GIVEN, Scale
from symgeo.runtime.quantiles import quantiles

type Numbers = Array | float


@dataclass(frozen=True, eq=False)
class Law:
    """The law of one observation, on the user's own scale. All arrays broadcast together."""

    kernel: Kernel
    #: The module's parameters, then the covariates.
    given: Sequence[Numbers]
    scale: Scale = AS_GIVEN
    #: A typical value of the modelled variable and its spread, where a search may start.
    near: tuple[Numbers, Numbers] = (0.0, 1.0)

    @property
    def is_discrete(self) -> bool:
        return bool(self.kernel.description.kinds == ["discrete"])

    def log_density(self, x: Numbers) -> Array:
        size = len(self.kernel.description.parameters)
        z = self._modelled(x)
        return self.kernel("density", *self.given[:size], z, *self.given[size:])[0]  # type: ignore[no-any-return]

    def support(self) -> Array:
        """The lower end, then the upper."""
        return self._reported(self.kernel("support", *self.given))[:: int(self.scale.sign)]

    def log_probability(self, lower: Numbers, upper: Numbers) -> Array:
        """The log probability of a value above `lower` and at most `upper`."""
        lower, upper = (self._modelled(end) for end in (lower, upper)[:: int(self.scale.sign)])
        if self.is_discrete:
            whole = np.floor if self.scale.sign > 0 else lambda z: np.ceil(z) - 1
            lower, upper = whole(lower), whole(upper)
        logs = self.kernel("log_mass", *self.given, lower, upper)[0]
        if np.isnan(logs).any():  # a closed tail has no value beyond the support
            least, most = self.kernel("support", *self.given)
            is_below = (upper <= least) & (upper != self.kernel.description.atom)
            logs = np.where((lower >= most) | is_below | (lower >= upper), -np.inf, logs)
        return np.minimum(logs, 0.0)  # type: ignore[no-any-return]

    def probability(self, lower: Numbers, upper: Numbers) -> Array:
        """The probability of a value above `lower` and at most `upper`."""
        return np.exp(self.log_probability(lower, upper))

    def hazard(self, x: Numbers) -> Array:
        """The density at x, given that the value is at least x."""
        return np.exp(self.log_density(x) - self.log_probability(x - self.is_discrete, np.inf))

    def mean(self) -> Array:
        """The mean: infinite if one tail is too heavy, and NaN if both may be."""
        mean = self.kernel("mean", *self.given)[0]
        if np.isnan(mean).any():
            lower, upper = self.kernel("support", *self.given)
            is_law = np.abs(self.log_probability(-np.inf, np.inf)) < 1e-6
            mean = np.where(np.isnan(mean) & is_law & np.isinf(upper - lower), lower + upper, mean)
        return self._reported(mean)

    def quantile(self, below: Numbers, above: Numbers) -> Array:
        """The value with these probabilities on its two sides, for a continuous variable."""
        below, above = (below, above)[:: int(self.scale.sign)]
        if "quantile" in self.kernel.description.routines:
            logs = _log_of(above, below), _log_of(below, above)
            return self._reported(self.kernel("quantile", *self.given, *logs)[0])
        given = np.array(np.broadcast_arrays(*self.given, below, above, *self.near), float)
        found = quantiles(self.kernel, given.reshape(len(given), -1, *given.shape[1:][-1:] or [1]))
        found = found.reshape(given.shape[1:])
        if (place := self.kernel.description.atom) is not None:
            is_first = place == self.kernel("support", *self.given)[0]
            found = np.where(np.where(is_first, below, above) <= self._atom_mass(), place, found)
        return self._reported(found)

    def expect(self, function: Callable[[Array], Array]) -> float:
        """The mean of a function of the variable under a single law; NaN if it does not exist."""
        lower, upper = np.ravel(self.kernel("support", *self.given)).tolist()

        def log_weight(z: Array) -> Array:
            return self.log_density(self._reported(z))

        def integrands(z: Array) -> Array:
            return np.array([np.ones_like(z), function(self._reported(z))])

        mass, total = integrate(log_weight, integrands, lower, upper, self.is_discrete)
        if (place := self.kernel.description.atom) is not None:
            mass, total = (mass, total) + self._atom_mass() * integrands(np.array([place]))[:, 0]
        return float(total / mass)

    def _atom_mass(self) -> Array:
        return np.exp(self.log_density(self._reported(np.array(self.kernel.description.atom))))

    def _modelled(self, x: Numbers) -> Numbers:
        return self.scale.sign * (x - self.scale.origin)

    def _reported(self, z: Array) -> Array:
        return z if self.scale is AS_GIVEN else self.scale.origin + self.scale.sign * z


def check_has_law(kernel: Kernel) -> None:
    """Refuse a model whose observations have no law of one variable."""
    if "log_mass" not in kernel.description.routines:
        raise ArgumentError("This needs independent observations of one variable.")


def _log_of(probability: Numbers, complement: Numbers) -> Numbers:
    """The smaller of the two has the more digits."""
    if isinstance(probability, float) and probability > 0:
        return math.log(probability) if probability < 0.5 else math.log1p(-complement)
    with np.errstate(divide="ignore"):
        return np.where(probability < 0.5, np.log(probability), np.log1p(-complement))
