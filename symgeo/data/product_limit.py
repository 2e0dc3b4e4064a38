"""Kaplan and Meier's estimate of a law, for each of many data sets."""

from dataclasses import dataclass

import numpy as np

from symgeo.numerics.arrays import Array

#: The share that outlasts a time is never quite 0: a unit that enters later needs the law beyond.
_LEAST = 1e-12
_LOG_NONE = -50.0  # what outlasts infinity


@dataclass(frozen=True, eq=False)
class ProductLimit:
    """The times at which each data set's survival steps down, in order, and then infinity."""

    times: Array
    owners: Array
    #: The log survival just before each time and after the last, plus a constant for each set.
    log_before: Array

    @classmethod
    def of(
        cls, values: Array, events: Array, weights: Array, owners: Array, entry: Array | None = None
    ) -> ProductLimit:
        """A row is at risk after its `entry`. One that ends with no event is not, at its end."""
        ends = _keys(np.unique(owners), np.inf)
        keys, place = np.unique(
            np.append(_keys(owners[events], values[events]), ends), return_inverse=True
        )
        count = np.bincount(place[: -len(ends)], weights[events], len(keys))

        def beyond(limits: Array, side: str) -> Array:
            order = np.lexsort((limits, owners))
            rows, below = _keys(owners, limits)[order], np.append(0.0, np.cumsum(weights[order]))
            last = np.searchsorted(owners[order], keys.real, "right")
            return below[last] - below[np.searchsorted(rows, keys, side)]  # type: ignore[call-overload, no-any-return]

        at_risk = count + beyond(values, "right") - (0 if entry is None else beyond(entry, "left"))
        staying = np.log(np.clip(1 - count / np.maximum(at_risk, count + 1e-300), _LEAST, 1))
        staying[place[-len(ends) :]] = _LOG_NONE
        return cls(keys.imag, keys.real.astype(int), np.append(0.0, np.cumsum(staying)))

    def first_from(self, values: Array, owners: Array) -> Array:
        """The place of the first time that is at least each value, in the value's own data set."""
        return np.searchsorted(_keys(self.owners, self.times), _keys(owners, values))


def _keys(owners: Array, values: Array | float) -> Array:
    """NumPy sorts complex numbers by their real parts first."""
    keys = owners.astype(complex)
    keys.imag = values
    return keys
