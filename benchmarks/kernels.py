"""The simulator's step, Euler's unless stated. Times are for one chain-step."""

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import ordinary
import peers
from measuring import Row, check_same, check_same_chains, race
from truth import TRUTHS

from symgeo import Model, models

CHAINS = 1024
TUNED = "SIMD-tuned Numba"


def chains(model: Model, x: object, start: object, steps: int, **options: object) -> Callable:
    simulate = model.compile().simulate
    settings = {"chains": CHAINS, "steps": steps, "step": peers.STEP, "scheme": "euler", **options}
    return lambda: simulate(x, start, **settings).mean


def tuned() -> Iterator[Row]:
    for name, model, target in (
        ("gamma", models.gamma, 2),
        ("weibull", models.weibull, 4),
        ("logistic", models.bernoulli.regress(), 1.3),
    ):
        make, numba, _, steps = peers.WORKLOADS[name]
        data, start = make()
        box = list(zip(data.lower, data.upper))
        x, design = (data.x, None) if data.y is None else (data.y, data.x)
        seconds, means = race(
            chains(model, x, start, steps, box=box, X=design),
            lambda: numba(data, start, CHAINS, steps, peers.STEP, 0),  # noqa: B023
        )
        check_same_chains(*means)
        label = name if design is None else "logistic regression"
        yield Row(f"Euler step: {label}", TUNED, *np.divide(seconds, CHAINS * steps), target)


def plain(steps: int = 2000) -> Iterator[Row]:
    for name, (information, start, reduced) in ordinary.FAMILIES.items():
        model = getattr(models, name)
        x = model.sample(start, 50, seed=0)
        arguments = information, reduced(x), 50, np.array(start), CHAINS, steps, peers.STEP
        seconds, means = race(
            chains(model, x, start, steps),
            lambda: ordinary.chains(*arguments),  # noqa: B023
            rounds=3,
        )
        check_same_chains(*means)
        yield Row(f"Euler step: {name}", "ordinary Numba", *np.divide(seconds, CHAINS * steps), 4)


def _every_family() -> Iterator[tuple[str, Model, list[float], dict[str, Any]]]:
    """Each with a truth, and the covariates that it needs."""
    for name, (truth, _) in TRUTHS.items():
        model = getattr(models, name)
        yield name, model, truth, {column: np.full(50, 10) for column in model.spec.covariates}
    yield "dirichlet(3)", models.dirichlet(3), [2, 3, 4], {}
    yield "categorical(3)", models.categorical(3), [0.3, 0.4], {}
    yield "ordinal(3)", models.ordinal(3), [-0.7, 0.7], {}


def catalogue(steps: int = 800) -> Iterator[Row]:
    """At each family's own choice of step, with no box."""
    seconds = {}
    for name, model, truth, known in _every_family():
        x = model.sample(truth, 50, seed=0, design=known or None)
        arguments = {model.spec.variables[0]: x, **known} if known else x, truth
        simulate = model.compile().simulate
        with warnings.catch_warnings(action="ignore"):
            step = simulate(*arguments, chains=1, steps=1, burn_in=0).step
            (total,), _ = race(
                lambda: simulate(*arguments, chains=128, steps=steps, step=step),  # noqa: B023
                rounds=1,
            )
        seconds[name] = total / 128 / steps
        print(f"    {name}: {seconds[name] * 1e9:.0f} ns", file=sys.stderr)
    name = max(seconds, key=seconds.__getitem__)
    label = f"Slowest default step in the catalogue: {name}"
    yield Row(label, "our Student-t", seconds[name], seconds["student_t"], 0.1)


def threads(steps: int = 50_000) -> Iterator[Row]:
    data, start = peers.gamma_data()
    seconds, means = race(*(chains(models.gamma, data.x, start, steps, threads=k) for k in (2, 1)))
    check_same(*means, 0)
    yield Row("Two threads: simulate", "one thread", *np.divide(seconds, CHAINS * steps), 1.8)
