"""The time from typing each law of the literature to its first fit, with nothing cached.

Each law has a process of its own. Give names to run only those; the whole takes some minutes.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

LAWS = Path(os.environ.get("LAWS", Path(__file__).parents[1] / "tests/data/literature.json"))


def first_result(law: dict) -> tuple[float, float, str]:
    """Seconds on the clock and on the processor, and whether the fit is sound."""
    import numpy as np

    import symgeo

    truth, _ = law.pop("truth"), law.pop("geometry", None)
    start, before = time.perf_counter(), sum(os.times()[:4])
    model = symgeo.Model(**law)
    x = model.sample(truth, 200)
    with warnings.catch_warnings(record=True) as caught:
        fit = model.fit(x)
    seconds = time.perf_counter() - start, sum(os.times()[:4]) - before
    intervals = [fit.estimate(name).interval() for name in fit.params]
    is_inside = all(a <= value <= b for (a, b), value in zip(intervals, fit.params.values()))
    rows = np.reshape(x, (len(x), -1)).T
    loglik = model.compile().kernel("density", *fit.params.values(), *rows).sum()
    from scipy.special import chdtri  # only now, so that the fit pays for whatever it imports

    is_sound = is_inside and 2 * (fit.loglik - loglik) < chdtri(len(truth), 0.05)
    notes = [fit.method, "sound" if is_sound else "NOT SOUND", *(str(w.message) for w in caught)]
    return *seconds, "closed " * model.geometry.closed_form + " ".join(notes)


def main(names: list[str]) -> None:
    times = []
    for law in json.loads(LAWS.read_text(encoding="utf-8")):
        if names and law["name"] not in names:
            continue
        with tempfile.TemporaryDirectory() as cache:
            run = subprocess.run(
                [sys.executable, __file__, "--one", json.dumps(law)],
                env=os.environ | {"SYMGEO_CACHE": cache},
                capture_output=True,
                text=True,
            )
        if run.returncode:
            print(f"{law['name']:20} {run.stderr.splitlines()[-1]}", flush=True)
            continue
        clock, processor, notes = json.loads(run.stdout)
        times.append((clock, processor))
        print(f"{law['name']:20} {clock:5.2f} s ({processor:5.2f} s of CPU) {notes}", flush=True)
    for label, column in zip(("On the clock", "On the processor"), zip(*times)):
        print(f"{label}: median {statistics.median(column):.2f} s, most {max(column):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(first_result(json.loads(sys.argv[2]))))
    else:
        main(sys.argv[1:])
