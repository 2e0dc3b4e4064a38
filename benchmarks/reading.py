"""A CSV of a million rows, fitted from the command line, against pandas.read_csv and the fit.

Each side is a whole process, so both pay for their imports. Unix only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, REPEATS = 1_000_000, 3
WRITE = """
import sys, numpy as np, pandas as pd
rng, rows = np.random.default_rng(0), int(sys.argv[2])
hours = 1000 * rng.weibull(1.5, rows)
table = pd.DataFrame({"id": np.arange(rows), "hours": hours})
table["load"] = rng.normal(size=rows).round(3)
table["state"] = np.where(rng.random(rows) < 0.7, "F", "S")
table["site"] = rng.choice(["north", "south", "east"], rows)
table["gaps"] = np.where(rng.random(rows) < 0.01, np.nan, hours.round(2) + 1)
table[["hours"]].to_csv(f"{sys.argv[1]}/one.csv", index=False)
table.to_csv(f"{sys.argv[1]}/six.csv", index=False, na_rep="NA")
"""
#: The file, the command's words, and the same fit of the frame `t` in Python.
CASES = {
    "gamma, one column": ("one.csv", "gamma", "gamma.fit(t.hours)"),
    "Weibull, six columns": ("six.csv", "weibull --column hours", "weibull.fit(t.hours)"),
    "with missing values": (
        "six.csv",
        "gamma --column gaps --missing drop",
        "gamma.fit(t.gaps.dropna())",
    ),
    "censored": (
        "six.csv",
        "weibull --column hours --event state",
        "weibull.fit(t.hours, event=t.state == 'F')",
    ),
    "regression": (
        "six.csv",
        "normal --formula hours~load+site",
        "normal.regress('hours~load+site').fit(t)",
    ),
}


def cost(arguments: list[str]) -> tuple[float, float, float]:
    """The least seconds by the clock and of processor time, and the most megabytes."""
    runs = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise SystemExit(f"{arguments} failed.")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes))
    clock, processor, memory = zip(*runs)
    return min(clock), min(processor), max(memory)


def main(names: list[str]) -> None:
    print("| A million rows | `symgeo fit` | pandas and the fit | Ratio | Of CPU time | Memory |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", WRITE, folder, str(ROWS)], check=True)
        for name in names or CASES:
            file, words, fit = CASES[name]
            path, (model, *options) = str(Path(folder, file)), words.split()
            ours = cost(["-m", "symgeo", "fit", model, path, *options])
            script = f"import pandas, symgeo; t = pandas.read_csv({path!r}); symgeo.models.{fit}"
            theirs = cost(["-c", script])
            print(
                f"| {name} | {ours[0]:.2f} s | {theirs[0]:.2f} s | {ours[0] / theirs[0]:.2f} "
                f"| {ours[1] / theirs[1]:.2f} | {ours[2]:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
