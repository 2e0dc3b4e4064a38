"""Compare default runs of the simulator with the stationary equation, on the reference cases.

python tools/step_bias.py [CASE ...] [--seeds 1] [--chains 1024]

The data are those of the folder SYMGEO_TEST_DATA. Errors are in standard deviations. With several
seeds they are averaged, which leaves the bias.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import symgeo

CASES = json.loads((Path(__file__).parents[1] / "tests" / "data" / "diffusion.json").read_text())


def examine(case: dict, seeds: int, chains: int) -> dict:
    model = symgeo.Model(case["density"], case["parameters"], case["support"])
    x = pd.read_csv(Path(os.environ["SYMGEO_TEST_DATA"], Path(case["data"]).name))[case["column"]]
    simulate, began = model.compile().simulate, time.process_time()
    runs = [
        simulate(x, box=case["box"], tau=case["tau"], chains=chains, seed=seed)
        for seed in range(seeds)
    ]
    estimate, sd, mc_error = (
        np.array([list(getattr(run, name).values()) for run in runs]) / case["diffusion_sd"]
        for name in ("estimate", "sd", "mc_error")
    )
    errors = estimate - np.divide(case["diffusion"], case["diffusion_sd"])
    return {
        "case": case["id"],
        "step": runs[0].step,
        "steps": runs[0].steps,
        "seconds": round((time.process_time() - began) / seeds, 2),
        "mean": max(errors.mean(axis=0), key=abs),
        "spread": max(sd.mean(axis=0) - 1, key=abs),
        "noise": mc_error.mean(axis=0).max() / np.sqrt(seeds),
        "within 3 mc_error": (np.abs(errors) < 3 * mc_error).mean(axis=0).min(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--chains", type=int, default=1024)
    asked = parser.parse_args()
    chosen = [case for case in CASES if case["id"] in asked.cases or not asked.cases]
    rows = [examine(case, asked.seeds, asked.chains) for case in chosen]
    print(pd.DataFrame(rows).round(4).to_string(index=False))
