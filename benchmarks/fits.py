"""Whole jobs by the default method, each against the fastest peer at that same job."""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Row, check_same, output, race
from scipy import special, stats

import symgeo
from symgeo import models, study

RNG = np.random.default_rng(0)
X = RNG.gamma(2, 1, 50)
LIVES = 1000 * RNG.weibull(1.5, 50)
FLOODS = stats.genextreme.rvs(-0.1, 100, 30, (200, 50), random_state=RNG)
NEW_DENSITY = """
import numpy as np, symgeo
density = "x**(a - 1)*exp(-x/b)/(gamma(a)*b**a)"
model = symgeo.Model(density, {"a": "(0, oo)", "b": "(0, oo)"}, "(0, oo)")
print(*model.fit(np.random.default_rng(0).gamma(2, 1, 50), "jeffreys").params.values())
"""
BY_SCIPY = """
import sys, numpy as np, scipy.stats
print(np.log(scipy.stats.lognorm.fit(np.loadtxt(sys.argv[1], skiprows=1), floc=0)[2]))
"""


def real(name: str) -> pd.DataFrame | None:
    folder = os.environ.get("SYMGEO_TEST_DATA")
    return pd.read_csv(Path(folder, f"{name}.csv")) if folder else None


def lifetimes() -> Iterator[Row]:
    import surpyval

    times, stops = 1000 * RNG.weibull(1.5, (2, 100_000))
    samples = {
        "n = 50": (LIVES, None),
        "100,000 censored": (np.minimum(times, stops), times < stops),
    }
    if (fans := real("genfan")) is not None:
        samples["genfan"] = fans["hours"].to_numpy(), fans["status"].to_numpy()
    for label, (x, event) in samples.items():

        def ours(x: np.ndarray = x, event: np.ndarray | None = event) -> tuple[float, ...]:
            b10 = models.weibull.fit(x, event=event).quantile(0.1)
            return b10.value, b10.se, *b10.interval()

        def theirs(x: np.ndarray = x, event: np.ndarray | None = event) -> float:
            fit = surpyval.Weibull.fit(x, None if event is None else 1 - event)
            fit.cb(b10 := fit.qf(0.1), on="ff")
            return b10

        seconds, (found, rival) = race(ours, theirs, rounds=15, burst=1 if len(x) > 1000 else 10)
        check_same(found[0], rival, 0.5 * found[1])
        yield Row(f"Weibull B10 and its interval: {label}", "surpyval", *seconds, 10)


def extremes() -> Iterator[Row]:
    def one() -> tuple[float, ...]:
        level = models.gev.fit(FLOODS[0]).return_level(100)
        return level.value, level.se, *level.interval()

    def theirs(count: int) -> list[float]:
        return [stats.genextreme.isf(0.01, *stats.genextreme.fit(x)) for x in FLOODS[:count]]

    def many() -> object:
        return models.gev.fit_many(FLOODS, estimate="return_level(100)", level=0.95, threads=1)

    seconds, (found, rival, *_) = race(one, partial(theirs, 1), many, partial(theirs, 10), rounds=5)
    check_same(found[0], rival[0], 0.5 * found[1])
    against = "SciPy's plain fit"
    yield Row("GEV 100-year level and its interval, n = 50", against, *seconds[:2], 5)
    yield Row("The same, for each of 200 gauges", against, seconds[2] / 200, seconds[3] / 10, 30)


def gamma() -> Iterator[Row]:
    large, samples = RNG.gamma(2, 1, 1_000_000), RNG.gamma(2, 1, (20_000, 30))
    for label, x in {"n = 50": X, "n = 1,000,000": large}.items():
        seconds, (fit, rival) = race(
            partial(models.gamma.fit, x),
            partial(stats.gamma.fit, x, floc=0),
            burst=1 + 1000 // len(x),
        )
        check_same(fit.params["shape"], rival[0], 0.5 * fit.se["shape"])
        yield Row(f"Gamma parameters, corrected: {label}", "SciPy's plain fit", *seconds, 2)
    seconds, _ = race(
        *(partial(models.gamma.fit_many, samples, threads=k) for k in (1, 2)),
        lambda: [stats.gamma.fit(x, floc=0)[0] for x in samples[:1000]],
    )
    one, two, rival = np.divide(seconds, [len(samples), len(samples), 1000])
    yield Row("The same, for each of 20,000 samples of 30", "SciPy's plain fit", one, rival, 2)
    yield Row("The same on two threads", "one thread", two, one, 1.8)


def logistic() -> Iterator[Row]:
    from firthmodels import FirthLogisticRegression

    designs = {}
    for n, p in ((80, 4), (10_000, 20)):
        x = RNG.normal(size=(n, p - 1))
        y = RNG.random(n) < special.expit(x @ RNG.normal(0, 0.5, p - 1))
        designs[f"n = {n:,}, p = {p}"] = x, 1.0 * y
    if (table := real("endometrial")) is not None:
        designs["endometrial"] = table[["nv", "pidx", "eh"]].to_numpy(float), table["hg"].to_numpy()
    model = models.bernoulli.regress()

    def theirs(backend: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        fit = FirthLogisticRegression(backend=backend).fit(x, y).lrt()
        fit.conf_int(method="pl")
        return np.roll(fit.lrt_pvalues_, 1)

    for label, (x, y) in designs.items():
        design, is_large = np.column_stack([np.ones(len(y)), x]), len(y) > 1000
        seconds, (frame, rival, _) = race(
            lambda y=y, design=design: model.fit(y, X=design).to_frame(),
            *(partial(theirs, backend, x, y) for backend in ("numba", "numpy")),
            rounds=2 if is_large else 25,
            burst=1 if is_large else 5,
        )
        check_same(frame["p_value"], rival, 1e-3)
        work = f"Firth logistic, all intervals and p-values: {label}"
        yield Row(work, "firthmodels", seconds[0], min(seconds[1:]), 2)


def analysis() -> Iterator[Row]:
    import fitdistcp
    from reliability.Fitters import Fit_Everything

    logging.disable()
    seconds, (ours, theirs) = race(
        lambda: models.weibull.fit(LIVES).check(),
        lambda: stats.goodness_of_fit(
            stats.weibull_min, LIVES, known_params={"loc": 0}, n_mc_samples=999, rng=0
        ),
        rounds=2,
    )
    check_same(ours.p_value, theirs.pvalue, 0.07)
    yield Row(
        "`check`: Weibull, n = 50, 999 replicates", "SciPy's `goodness_of_fit`", *seconds, 100
    )

    def everything() -> object:
        silent = (
            "histogram_plot",
            "PP_plot",
            "probability_plot",
            "best_distribution_probability_plot",
        )
        with redirect_stdout(StringIO()):
            return Fit_Everything(
                LIVES, print_results=False, **{f"show_{x}": False for x in silent}
            )

    seconds, (table, rival) = race(lambda: symgeo.compare(LIVES), everything, rounds=2)
    check_same(table.set_index("model").loc["weibull", "loglik"], rival.Weibull_2P_loglik, 1e-3)
    yield Row(
        "`compare`: ten laws with their checks", "reliability's `Fit_Everything`", *seconds, 10
    )

    x = FLOODS[0, :30]
    seconds, (ours, theirs) = race(
        lambda: models.gev.fit(x).next_quantile(0.99), lambda: fitdistcp.genextreme.ppf(x, [0.99])
    )
    check_same(ours, theirs["cp_quantiles"], 0.15 * ours)
    yield Row("`next_quantile`: GEV, n = 30", "fitdistcp", *seconds, 1)


def batches(count: int = 2000, n: int = 20) -> Iterator[Row]:
    """`fit_many` by a named method, against the same fits one at a time."""
    x, stops = RNG.weibull(1.5, (2, count, n))
    design = np.column_stack([np.ones(n), RNG.normal(size=(n, 2))])
    jobs = {
        "gamma": (models.gamma, x, {}),
        "Weibull": (models.weibull, x, {}),
        "Weibull with weights": (models.weibull, x, {"weights": 1 + np.arange(n) % 3}),
        "Weibull censored at one time": (models.weibull, x, {"censor_times": 1.2}),
        "logistic regression": (models.bernoulli.regress(), 1.0 * (x > stops), {"X": design}),
    }
    for label, (model, samples, options) in jobs.items():
        seconds, _ = race(
            partial(model.fit_many, samples, "firth", threads=1, **options),
            partial(model.fit, samples[0], "firth", **options),
            rounds=3,
        )
        yield Row(
            f"`firth`, each of many sets of 20: {label}",
            "one `fit`",
            seconds[0] / count,
            seconds[1],
            10,
        )


def new_density() -> Iterator[Row]:
    def fresh() -> str:
        with tempfile.TemporaryDirectory() as cache:
            return output(
                [sys.executable, "-c", NEW_DENSITY], env=os.environ | {"SYMGEO_CACHE": cache}
            )

    script = Path(__file__).with_name("nuts.py")
    seconds, printed = race(fresh, lambda: output([sys.executable, script]), rounds=2)
    check_same(*(np.array(text.split(), dtype=float) for text in printed), 0.05)
    yield Row("A new density to its posterior mean", "BlackJAX NUTS, 4,000 draws", *seconds, 2)


def command_line() -> Iterator[Row]:
    for size in (50, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            x = RNG.gamma(2, 1, size)
            np.savetxt(path := Path(folder, "x.csv"), x, "%.7g", header="x", comments="")
            command = [Path(sys.executable).with_name("symgeo"), "fit", "lognormal", path, "--json"]
            seconds, (ours, theirs) = race(
                partial(output, command),
                partial(output, [sys.executable, "-c", BY_SCIPY, path]),
                rounds=3,
            )
        check_same(json.loads(ours)["fits"]["rstar"]["params"]["mu"], float(theirs), 1e-5)
        yield Row(f"`symgeo fit`, whole process: n = {size:,}", "a script with SciPy", *seconds, 2)


def scaling() -> Iterator[Row]:
    x, simulate = RNG.weibull(2, 1_000_000), models.gamma.compile().simulate
    jobs = {
        "n, Weibull fit": lambda k: models.weibull.fit(x[: 100_000 * k]),
        "chains": lambda k: simulate(X, [2, 1], chains=1024 * k, steps=2000, step=0.3),
        "steps": lambda k: simulate(X, [2, 1], steps=2000 * k, step=0.3),
        "replicates": lambda k: study(
            models.gamma, [2, 1], 50, 10_000 * k, methods="mle", coverage_replicates=0
        ),
    }
    for name, job in jobs.items():
        (tenfold, usual), _ = race(partial(job, 10), partial(job, 1), rounds=3)
        yield Row(f"Ten times the {name}", "ten usual jobs", tenfold, 10 * usual, 0.8)
