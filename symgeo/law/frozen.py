"""A single law, as SciPy sees one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from symgeo.law.law import Law
from symgeo.numerics.arrays import Array


def frozen(law: Law, name: str) -> Any:
    """A frozen SciPy distribution. Its moments are taken where the law's own mass lies."""
    lower, upper = law.support().tolist()

    def moment(order: int, centre: float) -> float:
        value = law.expect(lambda x: (x - centre) ** order)
        if np.isfinite(value):
            return value
        return np.inf if order % 2 == 0 else lower + upper if np.isinf(upper - lower) else np.nan

    # SciPy makes a new instance when it freezes one, so the law must belong to the class.
    class Shared:
        def _cdf(self, x: Array) -> Array:
            return law.probability(-np.inf, x)

        def _sf(self, x: Array) -> Array:
            return law.probability(x, np.inf)

        def _logcdf(self, x: Array) -> Array:
            return law.log_probability(-np.inf, x)

        def _logsf(self, x: Array) -> Array:
            return law.log_probability(x, np.inf)

        def _munp(self, order: int) -> float:
            return moment(int(order), 0.0)

        def _stats(self) -> tuple[float, ...]:
            mean = float(law.mean())
            if not np.isfinite(mean):
                return mean, abs(mean), np.nan, np.nan
            variance, third, fourth = (np.float64(moment(order, mean)) for order in (2, 3, 4))
            with np.errstate(invalid="ignore"):
                return mean, variance, third / variance**1.5, fourth / variance**2 - 3

        def _entropy(self) -> float:
            return -law.expect(law.log_density)

    class Discrete(Shared, stats.rv_discrete):
        def _pmf(self, k: Array) -> Array:
            return np.exp(self._logpmf(k))

        def _logpmf(self, k: Array) -> Array:
            return law.log_density(k)

    class Continuous(Shared, stats.rv_continuous):
        def _pdf(self, x: Array) -> Array:
            return np.exp(self._logpdf(x))

        def _logpdf(self, x: Array) -> Array:
            return law.log_density(x)

        def _ppf(self, q: Array) -> Array:
            return law.quantile(q, 1 - q)

        def _isf(self, q: Array) -> Array:
            return law.quantile(1 - q, q)

        def expect(
            self, func: Callable[[float], float] | None = None, *shapes: Any, **options: Any
        ) -> float:
            if options.get("lb") is not None or options.get("ub") is not None:
                return super().expect(func, *shapes, **options)  # type: ignore[no-any-return]
            return float(law.mean()) if func is None else law.expect(np.vectorize(func))

    if law.is_discrete:
        ends = [end if np.isinf(end) else int(end) for end in (lower, upper)]
        return Discrete(a=ends[0], b=ends[1], name=name)()
    if law.probability(-np.inf, lower) > 0:  # SciPy takes the CDF at an end to be 0, atom or not
        lower = np.nextafter(lower, -np.inf)
    return Continuous(a=lower, b=upper, name=name)()
