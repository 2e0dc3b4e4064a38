"""Study each family at n = 50, and list where `auto` fails or is more biased than the MLE.

python tools/catalogue_bias.py [FAMILY ...] [--replicates 1000] [--csv FILE]
"""

from __future__ import annotations

import argparse
from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np
import pandas as pd

import symgeo

# fmt: off
TRUTHS = {
    "normal": [1, 2], "lognormal": [1, 0.8], "exponential": [2], "gamma": [2, 1],
    "gamma_mean_shape": [2, 2], "inverse_gamma": [3, 2], "beta": [2, 3], "weibull": [2, 1],
    "frechet": [3, 1], "gumbel": [1, 2], "logistic": [1, 2], "log_logistic": [1, 3],
    "cauchy": [1, 2], "student_t": [1, 2, 3], "lomax": [2, 1], "pareto": [3], "gpd": [1, 0.2],
    "gev": [0, 1, 0.1], "inverse_gaussian": [1, 2], "rayleigh": [2], "nakagami": [2, 1],
    "kumaraswamy": [2, 3], "burr_xii": [3, 1, 1], "lindley": [1], "generalised_gamma": [1, 2, 1.5],
    "von_mises": [1, 2], "bernoulli": [0.3], "poisson": [3], "geometric": [0.3],
    "negative_binomial": [2, 0.3], "zero_truncated_poisson": [2], "skew_normal": [0, 1, 3],
    "birnbaum_saunders": [0.5, 1], "gompertz": [0.3, 1], "binomial": [0.3],
    "bivariate_normal": [0, 1, 1, 2, 0.5], "ar1": [0, 0.5, 1],
}
# fmt: on
DESIGNS = {"binomial": {"trials": [10]}}
#: In standard errors of the two biases together.
SIGNIFICANT = 2


def examine(name: str, replicates: int, executor: Executor) -> pd.DataFrame:
    result = symgeo.study(
        getattr(symgeo.models, name),
        TRUTHS[name],
        50,
        replicates,
        4 * replicates,
        ["mle", "auto"],
        executor=executor,
        design=DESIGNS.get(name),
        coverage_replicates=0,
    )
    mle, auto = (
        result.table[result.table["method"] == x].set_index("target") for x in ("mle", "auto")
    )
    table = pd.DataFrame(
        {
            "family": name,
            "mle": mle["bias"],
            "mle_se": mle["bias_se"],
            "auto": auto["bias"],
            "auto_se": auto["bias_se"],
            "rmse_ratio": auto["rmse"] / mle["rmse"],
            "mle_failed": mle["failures"] / mle["replicates"],
            "auto_failed": auto["failures"] / auto["replicates"],
        }
    )
    # A numerical error within `tol` is not held against a method.
    margin = SIGNIFICANT * np.hypot(table["mle_se"], table["auto_se"]) + 1e-3 * mle["rmse"]
    table["worse"] = table["auto"].abs() - table["mle"].abs() > margin
    print(f"\n{table.to_string(float_format='{:.3g}'.format)}")
    for row in result.failures.drop_duplicates(["method", "cause"]).itertuples():
        print(f"  {row.method}, {row.count} with {row.cause}: {row.message}", flush=True)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=dir(symgeo.models))
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--csv")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        table = pd.concat(examine(name, arguments.replicates, pool) for name in arguments.families)
    if arguments.csv:
        table.to_csv(arguments.csv)
    for title, rows in {
        "more biased than the MLE": table[table["worse"]],
        "with failures": table[table["auto_failed"] > 0],
    }.items():
        targets = rows.reset_index().groupby("family")["target"].agg(", ".join)
        print(f"\nauto {title}:", "; ".join(f"{k} ({x})" for k, x in targets.items()) or "none")


if __name__ == "__main__":
    main()
