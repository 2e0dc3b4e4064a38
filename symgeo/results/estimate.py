"""The estimate of one quantity."""

from dataclasses import dataclass, fields

import numpy as np

from symgeo.errors import FitError
from symgeo.inference.intervals import interval
from symgeo.inference.values import Values


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A quantity's estimate, with its errors. `interval` gives its confidence limits."""

    name: str
    #: Under a bias-reducing method it is this quantity itself that is corrected.
    value: float
    #: The quantity at `Fit.params`, with no correction of its own.
    plug_in: float
    #: Sampling error.
    se: float
    #: Numerical error.
    mc_error: float
    method: str
    _values: Values

    @classmethod
    def of(cls, found: Values) -> Estimate:
        numbers = (float(x[0]) for x in (found.value, found.plug_in, found.se, found.mc_error))
        return cls(found.functional.label, *numbers, found.solution.method.name, found)  # type: ignore[call-arg, arg-type]

    def __repr__(self) -> str:
        shown = [f"{item.name}={getattr(self, item.name)!r}" for item in fields(self)[:-1]]
        if self._values.solution.setting.observed.observations.window is not None:
            shown.append("of the law before truncation")
        return f"Estimate({', '.join(shown)})"

    def __float__(self) -> float:
        return self.value

    def interval(
        self, level: float = 0.95, side: str = "both", kind: str | None = None
    ) -> tuple[float, float]:
        """Give (low, high) at the confidence `level`.

        With `side="lower"`, low is a one-sided bound and high is the end of the quantity's range;
        "upper" is the reverse. `kind` is "rstar", "profile" or "measure". By default it is the
        one that belongs to the method.
        """
        low, high = interval(self._values, level, side, kind)[:, 0].tolist()
        if np.isnan(low) or np.isnan(high):
            raise FitError("The likelihood has no maximum from which to find an interval.")
        return low, high
