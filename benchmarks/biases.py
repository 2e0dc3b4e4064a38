"""The simulations in the docs: python benchmarks/biases.py {table1,twenty,censoring}"""

import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import symgeo
from symgeo import models

B10 = "quantile(0.1)"
COMMAND = (
    "study gamma --truth 2 1 --n 50 100 200 400 800 --method mle jeffreys diffusion "
    "--replicates 1000 --baseline-replicates 120000 --coverage-replicates 0"
)
# By n: n times the bias of (shape, scale) for mle, jeffreys and diffusion.
EXACT = {
    50: [5.736, -0.972, 5.735, 1.330, -0.931, 0.722],
    100: [5.560, -0.972, 5.559, 1.290, -0.464, 0.363],
    200: [5.475, -0.972, 5.475, 1.271, -0.231, 0.182],
    400: [5.434, -0.972, 5.434, 1.262, -0.115, 0.091],
    800: [5.414, -0.972, 5.413, 1.258, -0.058, 0.046],
}
PAPER = {
    50: [5.697, -0.968, 5.695, 1.333, -0.959, 0.731],
    100: [5.563, -0.971, 5.563, 1.269, -0.518, 0.367],
    200: [5.494, -0.977, 5.493, 1.269, -0.240, 0.192],
    400: [5.408, -0.971, 5.408, 1.250, -0.184, 0.095],
    800: [5.427, -0.970, 5.426, 1.262, -0.049, 0.055],
}
PAPER_SE = {
    50: [0.020, 0.005, 0.020, 0.018, 0.057, 0.015],
    100: [0.019, 0.005, 0.019, 0.012, 0.037, 0.013],
    200: [0.019, 0.005, 0.019, 0.010, 0.028, 0.013],
    400: [0.019, 0.005, 0.019, 0.007, 0.024, 0.012],
    800: [0.018, 0.005, 0.018, 0.006, 0.022, 0.012],
}


def table1() -> None:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", "symgeo", *COMMAND.split(), "--json"])
    seconds = time.perf_counter() - start
    rows = json.loads(output)["table"]
    bias, se = (np.array([row["n"] * row[name] for row in rows]) for name in ("bias", "bias_se"))
    exact, paper, paper_se = (np.ravel(list(x.values())) for x in (EXACT, PAPER, PAPER_SE))
    for first in range(0, len(rows), 2):
        cells = [
            f"{paper[k]:.3f} ({paper_se[k]:.3f}) | {exact[k]:.3f} | {bias[k]:.3f} ({se[k]:.4f})"
            for k in (first, first + 1)
        ]
        print(f"| {rows[first]['n']} | `{rows[first]['method']}` | {' | '.join(cells)} |")
    print(f"{seconds:.1f} s; at most {np.abs((bias - exact) / se).max():.1f} errors from exact;")
    print(f"errors at most {(se / paper_se).max():.2f} of the paper's")


def twenty() -> None:
    methods = ["mle", "cox_snell", "firth", "diffusion", "frechet"]
    with ProcessPoolExecutor() as pool:
        for shape in (0.5, 2, 9):
            table = symgeo.study(
                models.gamma, [shape, 1], 20, 2000, 10**6, methods, 0, pool,
                coverage_replicates=0,
            ).table  # fmt: skip
            bias, se = (100 * table[name] / table["truth"] for name in ("bias", "bias_se"))
            cells = " | ".join(f"{a:z.2f}, {b:z.2f}" for a, b in np.reshape(bias, (-1, 2)))
            print(
                f"| {shape} | {cells} | errors to {se.max():.3f}, {table['failures'].sum()} failed"
            )


def censoring(replicates: int = 10_000) -> None:
    """70 units, stopped at 5,000 hours or at times uniform up to 10,000, unknown to the fit."""
    shape, scale = 1.06, 26_300
    truth, rng = scale * (-np.log(0.9)) ** (1 / shape), np.random.default_rng(0)
    lives = scale * rng.weibull(shape, (replicates, 70))
    stops = {"Fixed": np.full(lives.shape, 5000.0), "Random": rng.uniform(0, 1e4, lives.shape)}
    for (scheme, times), method in product(stops.items(), ("mle", "auto")):
        fits = models.weibull.fit_many(
            np.minimum(lives, times), method, event=lives <= times,
            estimate=B10, level=0.95, side="lower",
        )  # fmt: skip
        errors, bounds = fits.estimates[B10] / truth - 1, fits.intervals[B10][0]
        print(
            f"| {scheme} | `{method}` | {np.nanmean(errors):.1%} | {np.nanmedian(errors):.1%} "
            f"| {np.nanmax(errors) + 1:.1f} | {np.mean(bounds <= truth):.1%} "
            f"| {len(fits.failures)} |"
        )


if __name__ == "__main__":
    {study.__name__: study for study in (table1, twenty, censoring)}[sys.argv[1]]()
