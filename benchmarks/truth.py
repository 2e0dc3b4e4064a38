"""The scoreboard: the default beside the MLE, on what users report, for every catalogue family.

python benchmarks/truth.py [FAMILY ...] [--replicates 2000] [--kinds plain censored regression]
                           [--csv FILE] [--jobs 2] [--seconds 5]
python benchmarks/truth.py --report FILE

No sample is left out. Where the likelihood has no maximum, the MLE's figures take the default's
stand-in for it, and `mle_refused` says how often.
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import symgeo
from symgeo.catalogue import LIMITS
from symgeo.data.place import Place
from symgeo.estimators.estimate import Estimates, estimate
from symgeo.estimators.request import Request
from symgeo.inference.answers import Wanted, answer
from symgeo.inference.reading import Reader
from symgeo.inference.targets import Quantity, targets_of
from symgeo.studies.design import StudyDesign, uniforms

# fmt: off
#: An ordinary truth, then a hard one: a large shape, a heavy tail, or near a limit.
TRUTHS = {
    "normal": ([1, 2], [1e6, 1e-2]), "lognormal": ([1, 0.5], [0, 1.5]),
    "exponential": ([2], [1e-9]), "gamma": ([2, 1], [300, 0.01]),
    "gamma_mean_shape": ([2, 2], [5, 0.4]), "inverse_gamma": ([6, 2], [2.5, 1]),
    "beta": ([2, 3], [0.6, 40]), "beta_mean_precision": ([0.4, 5], [0.05, 200]),
    "weibull": ([1.5, 1], [0.5, 1000]), "frechet": ([5, 1], [1.5, 1]),
    "gumbel": ([1, 2], [1e4, 0.1]), "logistic": ([1, 2], [-1e4, 0.1]),
    "log_logistic": ([1, 5], [100, 1.5]), "cauchy": ([1, 2], [1e4, 0.1]),
    "student_t": ([1, 2, 3], [0, 1, 30]), "lomax": ([2.5, 1], [20, 20]), "pareto": ([8], [1.5]),
    "gpd": ([1, 0.2], [1, -0.25]), "gev": ([0, 1, 0.1], [0, 1, -0.3]),
    "generalised_logistic": ([0, 1, 0.1], [0, 1, 0.4]),
    "inverse_gaussian": ([1, 4], [1, 0.5]), "rayleigh": ([2], [1e9]),
    "nakagami": ([2, 1], [100, 1]), "kumaraswamy": ([2, 3], [0.7, 8]),
    "burr_xii": ([3, 1, 1], [2, 8, 1]), "lindley": ([1], [0.01]),
    "generalised_gamma": ([1, 2, 1.5], [0.1, 5, 0.7]), "von_mises": ([1, 2], [3, 0.3]),
    "skew_normal": ([0, 1, 3], [0, 1, 0.5]), "birnbaum_saunders": ([0.5, 1], [2, 1]),
    "gompertz": ([0.05, 1], [3, 1]), "weibull3": ([3.5, 10, 100], [1.5, 10, 100]),
    "lognormal3": ([1, 0.6, 10], [2, 0.15, 0]), "pearson3": ([10, 2, 0.4], [10, 2, -1.5]),
    "log_pearson3": ([3, 0.25, -0.2], [3, 0.3, 1]),
    "bernoulli": ([0.3], [0.03]), "binomial": ([0.3], [0.99]), "poisson": ([3], [0.1]),
    "geometric": ([0.3], [0.9]), "negative_binomial": ([2, 0.3], [40, 0.9]),
    "negative_binomial_mean": ([5, 2], [4, 40]), "zero_truncated_poisson": ([2], [0.3]),
    "zero_inflated_poisson": ([3, 0.3], [1, 0.05]),
    "bivariate_normal": ([0, 1, 1, 2, 0.5], [0, 0, 1, 1, 0.99]), "ar1": ([0, 0.5, 1], [0, 0.9, 1]),
}
#: Of each regression on one covariate: the coefficients, then the other parameters.
REGRESSIONS = {
    "normal": [1, 2, 1], "lognormal": [1, 1, 1], "weibull": [1, 1, 1.5], "gamma": [0, 1, 3],
    "gumbel": [1, 2, 1], "bernoulli": [-1, 2], "poisson": [0.5, 1],
}
# fmt: on
LIFETIMES = ("exponential", "weibull", "lognormal", "log_logistic", "gamma")
#: These can run to a limit of their own kind, or have a support that moves.
IRREGULAR = {*LIMITS, "gpd", "von_mises"}
QUANTILES = ("quantile(0.01)", "quantile(0.1)", "quantile(0.99)")
ABSURDITIES = ["nan", "reversed", "outside", "crossing", "rejected"]
_FEWEST = 200


@dataclass(frozen=True)
class Cell:
    family: str
    kind: str
    truth: tuple[float, ...]
    n: int
    #: The share that outlasts a test of fixed length.
    censored: float = 0.0


def cells(families: list[str], kinds: list[str]) -> Iterator[Cell]:
    for family in families:
        truths = [tuple(truth) for truth in TRUTHS[family]]
        sizes = (10, 20, 50) if len(truths[0]) < 3 else (30, 100)
        found = [Cell(family, "plain", truth, n) for truth in truths for n in sizes]
        if family in LIFETIMES:
            designs = [(n, share) for share in (0.5, 0.8) for n in sizes] + [(300, 0.98)]
            found += [Cell(family, "censored", truths[0], *design) for design in designs]
        if family in REGRESSIONS:
            shares = (0.0, 0.5) if family in ("weibull", "lognormal") else (0.0,)
            truth = tuple(REGRESSIONS[family])
            found += [Cell(family, "regression", truth, n, c) for n in (20, 50) for c in shares]
        yield from (cell for cell in found if cell.kind in kinds)


def score(cell: Cell, replicates: int) -> pd.DataFrame:
    """A row for each target."""
    model, table, X, place = getattr(symgeo.models, cell.family), None, None, None
    if cell.kind == "regression":
        model, X = model.regress(), np.column_stack([np.ones(cell.n), np.linspace(0, 1, cell.n)])
    if model.spec.covariates:
        table = {"trials": [10]}
    design = StudyDesign.of(model, table, X).of_size(cell.n)
    truth, outline = np.array(cell.truth, float), design.outline()
    if table or X is not None:
        place = Place.of(model, outline, table, table or [[1, 0.8]])
    u = uniforms((0, cell.n), 0, replicates, (design.uniforms, cell.n))
    values = design.draw(design.sampler(truth, is_reused=True), u)
    if cell.censored:
        stop = np.quantile(values, 1 - cell.censored)
        design = StudyDesign.of(model, table, X, None, stop).of_size(cell.n)

    labels = list(outline.names)
    if "log_mass" in outline.model.routines and "circular" not in outline.model.kinds:
        tail = float(np.quantile(values, 0.9, method="lower"))
        labels += ["mean()", *(() if outline.is_discrete else QUANTILES), f"survival({tail:.9g})"]
    reader = Reader(model, outline, outline.ranges, place)
    with np.errstate(all="ignore"):
        truths = {
            x: reader.functional(x)(truth[:, None], np.arange(1))[0] for x in targets_of(labels)
        }
    truths = {
        x: value
        for x, value in truths.items()
        if np.isfinite(value) and (value or x.label in outline.names)
    }

    sets = design.sets(values)
    found = estimate(sets, Request())
    default = answer(found, Wanted(list(truths), place, intervals=replicates))
    mle = answer(estimate(sets, Request("mle")), Wanted(list(truths), place))
    has_failure = np.ones(replicates, bool) if not cell.censored else (values[0] < stop).any(axis=1)
    quantiles = default.values[[isinstance(x, Quantity) and x.kind == "quantile" for x in truths]]
    shared = {
        "crossing": int((np.diff(quantiles, axis=0) < 0).any(axis=0).sum()),
        "rejected": int((deviances(found) > stats.chi2.ppf(0.9, len(truth))).sum()),
        "no_failure": 1 - has_failure.mean(),
        "not_rstar": sum(len(x.sets) for x in found.solutions if x.reasons) / replicates,
    }
    rows = []
    for j, (target, value) in enumerate(truths.items()):
        is_refused = np.isin(np.arange(replicates), [k for i, k in default.failures if i == j])
        own, low, high = (x[j, ~is_refused] for x in (default.values, default.low, default.high))
        has_none = np.isnan(mle.values[j])
        errors, plain = (
            default.values[j] - value,
            np.where(has_none, default.values[j], mle.values[j]) - value,
        )
        if target.label in outline.names and outline.circular[j]:
            errors, plain = ((x + np.pi) % (2 * np.pi) - np.pi for x in (errors, plain))
        truth_here = own - errors[~is_refused] if np.isfinite(own).all() else value
        both = ~np.isnan(errors + plain)
        row = {**vars(cell), "target": target.label, "value": value, **shared}
        row |= {"refused": (is_refused & has_failure).mean(), "mle_refused": has_none.mean()}
        row |= {"low_tail": np.mean(truth_here < low), "high_tail": np.mean(truth_here > high)}
        row |= {"nan": int(np.isnan([own, low, high]).any(axis=0).sum())}
        row |= {
            "reversed": int((low > high).sum()),
            "outside": int(((own < low) | (own > high)).sum()),
        }
        for prefix, sample in (("", errors[both]), ("mle_", plain[both])):
            with np.errstate(all="ignore"):
                row |= {
                    f"{prefix}bias": sample.mean(),
                    f"{prefix}rmse": np.sqrt(np.mean(sample**2)),
                }
        # Where one sample makes up much of a mean square, that moment may not exist.
        with np.errstate(all="ignore"):
            row["largest_share"] = np.max(plain[both] ** 2) / np.sum(plain[both] ** 2)
        rows.append(row | {"replicates": replicates})
    return pd.DataFrame(rows)


def score_within(cell: Cell, replicates: int, seconds: float) -> pd.DataFrame:
    """Take fewer replicates, but at least _FEWEST, where they would take more than `seconds`."""
    score(cell, 2)  # this builds the module
    start = time.process_time()
    pilot = score(cell, min(_FEWEST, replicates))
    count = int(min(replicates, _FEWEST * seconds / (time.process_time() - start)))
    return score(cell, count) if count > 1.5 * _FEWEST else pilot


def deviances(found: Estimates) -> np.ndarray:
    """Twice the fall of the log likelihood from its top to the estimated parameters."""
    falls = [np.zeros(0)]
    for solution in found.solutions:
        problem, sets = solution.problem, solution.sets
        with np.errstate(all="ignore"):
            height = problem.likelihood(problem.ranges).evaluate(solution.off_edges, "score", sets)[
                0
            ]
            falls.append(
                np.nan_to_num(solution.mle.height - height, nan=np.inf) * problem.sizes[sets]
            )
    return 2 * np.concatenate(falls)


def judged(table: pd.DataFrame) -> pd.DataFrame:
    """Add the ratios to the MLE's RMSE, and say which cells are held to which standard."""
    models = table["family"].map(lambda name: getattr(symgeo.models, name))
    is_continuous = models.map(lambda model: ".." not in model.spec.support[0])
    is_small = models.map(lambda model: len(model.parameters) < 3)
    is_regular = is_continuous & is_small & ~table["family"].isin(IRREGULAR)
    return table.assign(
        bias_share=table["bias"] / table["mle_rmse"],
        mle_bias_share=table["mle_bias"] / table["mle_rmse"],
        rmse_ratio=table["rmse"] / table["mle_rmse"],
        is_regular=is_regular & (table["kind"] == "plain"),
        has_moments=table["largest_share"] < 0.1,
        failures=table["n"] * (1 - table["censored"]),
    )


def report(table: pd.DataFrame) -> None:
    table = judged(table)
    margin = 3 * np.sqrt(0.025 * 0.975 / table["replicates"])  # three standard errors
    off = np.maximum((table["low_tail"] - 0.025).abs(), (table["high_tail"] - 0.025).abs())
    is_censored = (table["censored"] > 0) & (table["failures"] > 7.99)
    measurable = table["is_regular"] & table["has_moments"]
    noise = 3 / np.sqrt(table["replicates"])
    is_more_biased = table["bias_share"].abs() > table["mle_bias_share"].abs() + noise
    lists = {
        "Absurdities": table[ABSURDITIES].sum(axis=1) > 0,
        "Refused in 1% or more": table["refused"] >= 0.01,
        "Regular, with a bias above 0.12 or an RMSE above 1.15 of the MLE's RMSE": measurable
        & ((table["bias_share"].abs() > 0.12) | (table["rmse_ratio"] > 1.15)),
        "Worse than the MLE in both bias and RMSE": is_more_biased & (table["rmse_ratio"] > 1.1),
        "Regular, with a tail clearly outside 2% to 3%": table["is_regular"]
        & (off > 0.005 + margin),
        "Censored, with a tail clearly outside 1.5% to 3.5%": is_censored & (off > 0.01 + margin),
        "Any other tail above 5%": ~table["is_regular"]
        & ~is_censored
        & (table[["low_tail", "high_tail"]].max(axis=1) > 0.05),
    }
    shown = [
        "family",
        "truth",
        "n",
        "censored",
        "target",
        "bias_share",
        "mle_bias_share",
        "rmse_ratio",
    ]
    shown += ["largest_share", "low_tail", "high_tail", "refused", *ABSURDITIES]
    cell_count = len(table.drop_duplicates(["family", "kind", "truth", "n", "censored"]))
    print(
        f"{cell_count} cells, {len(table)} rows, {table['replicates'].min()} samples or more each"
    )
    for heading, chosen in lists.items():
        print(f"\n{heading}: {chosen.sum()}")
        if chosen.any():
            print(table.loc[chosen, shown].to_string(index=False, float_format="{:.3g}".format))
    for name, chosen in {"Regular": table["is_regular"], "Censored": is_censored}.items():
        tails = table.loc[chosen, ["low_tail", "high_tail"]].stack()
        print(
            f"\n{name} tails, {len(tails)} of them:",
            tails.quantile([0, 0.05, 0.5, 0.95, 1]).round(4).tolist(),
        )
    columns = ["bias_share", "mle_bias_share", "rmse_ratio"]
    print(f"\nRegular rows with moments, {measurable.sum()} of {table['is_regular'].sum()}:")
    print(table.loc[measurable, columns].abs().quantile([0.5, 0.95, 1]).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("families", nargs="*", default=list(TRUTHS))
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--kinds", nargs="+", default=["plain", "censored", "regression"])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=np.inf, help="roughly, for each cell")
    parser.add_argument("--csv")
    parser.add_argument("--report", help="print the report of a table that --csv wrote")
    given = parser.parse_args()
    if given.report:
        return report(pd.read_csv(given.report))
    with ProcessPoolExecutor(given.jobs) as pool:
        scorer = partial(score_within, replicates=given.replicates, seconds=given.seconds)
        parts = pool.map(scorer, cells(given.families, given.kinds))
        table = pd.concat(parts, ignore_index=True)
    if given.csv:
        table.to_csv(given.csv, index=False)
    report(table)


if __name__ == "__main__":
    main()
