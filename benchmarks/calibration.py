"""How often 5% tests reject a true hypothesis, and how often a predicted level is passed.

python benchmarks/calibration.py [REPLICATES]
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import symgeo
from symgeo import models

GAMMA, WEIBULL, GEV = stats.gamma(2), stats.weibull_min(1.5), stats.genextreme(-0.1)
Trial = Callable[[np.random.Generator], float]


def one(model: symgeo.Model, law: Any, n: int, stop: float, rng: np.random.Generator) -> float:
    x = law.rvs(n, random_state=rng)
    fit = model.fit(np.minimum(x, stop), event=x < stop)
    return fit.test("quantile(0.1)", law.ppf(0.1)).p_value <= 0.05


def two(rng: np.random.Generator, n: int = 15) -> float:
    X = np.column_stack([np.ones(n), np.linspace(0, 1, n), np.arange(n) % 2])
    fit = models.weibull.regress().fit(
        WEIBULL.rvs(n, random_state=rng), X=X, seed=int(rng.integers(2**31))
    )
    return fit.test(["x1", "x2"]).p_value <= 0.05


def check(model: symgeo.Model, law: Any, n: int, rng: np.random.Generator) -> float:
    fit = model.fit(law.rvs(n, random_state=rng), seed=int(rng.integers(2**31)))
    return fit.check(199).p_value <= 0.05


def passed(model: symgeo.Model, law: Any, n: int, rng: np.random.Generator) -> float:
    fit = model.fit(law.rvs(n, random_state=rng), seed=int(rng.integers(2**31)))
    return law.sf(fit.next_quantile(0.99))


#: Each trial, and its share of the replicates.
TRIALS: dict[str, tuple[Trial, float]] = {
    "`test` of a B10: gamma, n = 10": (partial(one, models.gamma, GAMMA, 10, np.inf), 1),
    "`test` of a B10: Weibull, n = 10": (partial(one, models.weibull, WEIBULL, 10, np.inf), 1),
    "`test` of a B10: Weibull, n = 20, half censored": (
        partial(one, models.weibull, WEIBULL, 20, WEIBULL.median()),
        1,
    ),
    "`check`: gamma, n = 10": (partial(check, models.gamma, GAMMA, 10), 1),
    "`check`: Weibull, n = 15": (partial(check, models.weibull, WEIBULL, 15), 1),
    "`check`: lognormal, n = 20": (partial(check, models.lognormal, stats.lognorm(1), 20), 1),
    "`next_quantile(0.99)`: gamma, n = 10": (partial(passed, models.gamma, GAMMA, 10), 0.08),
    "`next_quantile(0.99)`: GEV, n = 30": (partial(passed, models.gev, GEV, 30), 0.3),
    "`test` of two coefficients: Weibull regression, n = 15": (two, 0.4),
}


def main(replicates: int) -> None:
    warnings.simplefilter("ignore", symgeo.SymgeoWarning)
    for label, (trial, share) in TRIALS.items():
        rng = np.random.default_rng(0)
        outcomes = [trial(rng) for _ in range(int(share * replicates))]
        rate, error = np.mean(outcomes), stats.sem(outcomes)
        print(f"| {label} | {rate:.2%} | {error:.2%} | {len(outcomes):,} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
