"""The simulator's accuracy per second. As a script: python benchmarks/accuracy.py FIGURE.png

Each scheme's bias is measured against the stationary equation, at steps that shrink until it is
0.002 standard deviations or too small to measure. From there it is carried to 0.002 by the
scheme's order.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import peers
from measuring import Row, check_same_chains, race, values

from symgeo import Model, models

BIAS, CHAINS, BURN_IN = 0.002, 1024, 30
#: The model, the ratio aimed at, and the simulated time of each chain when a bias is measured.
WORKLOADS = {
    "gamma": (models.gamma, 5, 16_000),
    "weibull": (models.weibull, 10, 16_000),
    "logistic": (models.bernoulli.regress(), 2, 1200),
}


@dataclass(frozen=True)
class Scheme:
    """At `step` it has `bias`, and a step takes `seconds`."""

    order: int
    step: float
    bias: float
    #: The simulated time that yields one independent draw.
    memory: float
    seconds: float = np.nan

    def step_for(self, bias: Any) -> Any:
        return self.step * np.minimum(1, bias / self.bias) ** (1 / self.order)

    def errors(self, seconds: np.ndarray) -> np.ndarray:
        """The least root mean square error that any step gives in that time."""
        biases = self.bias * np.geomspace(1e-4, 1, 200)[:, None]
        variances = self.memory * self.seconds / self.step_for(biases) / seconds
        return np.sqrt(biases**2 + variances).min(axis=0)


def exact(model: Model, x: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    measure = model.fit(x, tol=1e-5, **options).measure
    mean = measure.mean()
    return mean, np.sqrt(np.square(measure.nodes - mean).T @ measure.weights)


def measured(run: Callable[[float], tuple], truth: tuple, order: int, step: float) -> Scheme:
    """`run` gives the mean, the spread, the Monte Carlo error and the time simulated in all."""
    while True:
        mean, sd, error, time = run(step)
        bias = max(np.abs((mean - truth[0]) / truth[1]).max(), np.abs(sd / truth[1] - 1).max())
        noise = (error / truth[1]).max()
        shorter = 0.8 if order == 2 else 0.5
        if bias * shorter**order < max(BIAS, 4 * noise):
            print(f"    order {order}: {bias:.4f} ± {noise:.4f} at {step:.3g}", file=sys.stderr)
            return Scheme(order, step, bias, noise**2 * time)
        step *= shorter


def ours(simulate: Callable[..., Any], time: float, scheme: str) -> Callable[[float], tuple]:
    def run(step: float) -> tuple:
        lengths = {"steps": int(time / step), "burn_in": int(BURN_IN / step)}
        found = simulate(step=step, scheme=scheme, **lengths)
        return *map(values, (found.estimate, found.sd, found.mc_error)), CHAINS * time

    return run


@cache
def against_numba(name: str) -> tuple[Scheme, Scheme]:
    """Numba's simulator gives no spread, so Euler's bias is measured on ours, which agrees."""
    (model, _, time), (make, numba, _, steps) = WORKLOADS[name], peers.WORKLOADS[name]
    data, start = make()
    x, design = (data.x, None) if data.y is None else (data.y, data.x)
    options = {"box": list(zip(data.lower, data.upper)), "X": design, "method": "diffusion"}

    def simulate(**settings: Any) -> Any:
        return model.compile().simulate(x, start, **options, **settings)

    truth = exact(model, x, **options)
    second = measured(ours(simulate, time, "second_order"), truth, 2, 1.0)
    first = measured(ours(simulate, time / 4, "euler"), truth, 1, 0.2)
    step = first.step_for(BIAS)
    seconds, (_, theirs) = race(
        lambda: simulate(step=second.step_for(BIAS), steps=steps // 4),
        lambda: numba(data, start, CHAINS, steps, step, 0),
        rounds=3,
    )
    check_same_chains(simulate(step=step, steps=steps, scheme="euler").mean, theirs)
    return (
        replace(second, seconds=seconds[0] / CHAINS / (steps // 4)),
        replace(first, seconds=seconds[1] / CHAINS / steps),
    )


def equal_bias() -> Iterator[Row]:
    for name, (_, target, _) in WORKLOADS.items():
        schemes = against_numba(name)
        steps = " and ".join(f"{scheme.step_for(BIAS):.2g}" for scheme in schemes)
        costs = (scheme.seconds / scheme.step_for(BIAS) for scheme in schemes)
        yield Row(f"Unit of time: {name}, at steps {steps}", "SIMD-tuned Numba", *costs, target)


def jeffreys_curves(seconds: np.ndarray) -> dict[str, np.ndarray]:
    import heun
    import nuts

    x, steps = peers.gamma_data()[0].x, 1500
    truth = exact(models.gamma, x, method="jeffreys")
    by_heun, by_nuts = heun.sampler(x, CHAINS, steps), nuts.sampler(x, 20_000)

    def simulate(**settings: Any) -> Any:
        return models.gamma.compile().simulate(x, truth[0], "jeffreys", **settings)

    def run_heun(step: float) -> tuple:
        draws = by_heun(truth[0], step)[:, int(BURN_IN / step) :]
        error = draws.mean(axis=1).std(axis=0) / np.sqrt(CHAINS)
        return draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)), error, draws[..., 0].size * step

    second = measured(ours(simulate, 8000, "second_order"), truth, 2, 1.0)
    theirs = measured(run_heun, truth, 2, 1.0)
    times, (_, _, draws) = race(
        lambda: simulate(step=0.5, steps=steps), lambda: by_heun(truth[0], 0.5), by_nuts, rounds=2
    )
    return {
        "symgeo": replace(second, seconds=times[0] / CHAINS / steps).errors(seconds),
        "Diffrax, Heun": replace(theirs, seconds=times[1] / CHAINS / steps).errors(seconds),
        "BlackJAX, NUTS": np.sqrt(times[2] / nuts.effective_size(draws).min() / seconds),
    }


def draw(path: str) -> None:
    from matplotlib.figure import Figure

    seconds, labels = np.geomspace(1e-3, 100, 60), ("symgeo", "Numba, Euler")
    panels = {
        f"{name}, diffusion": {
            label: scheme.errors(seconds) for label, scheme in zip(labels, against_numba(name))
        }
        for name in WORKLOADS
    }
    panels["gamma, Jeffreys posterior"] = jeffreys_curves(seconds)
    figure = Figure((11, 3), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, 4, sharey=True), panels.items()):
        for label, errors in curves.items():
            axes.loglog(seconds, errors, label=label)
            reached = np.interp(-np.log(BIAS), -np.log(errors), np.log(seconds), right=np.nan)
            print(f"{title}: {label} has an error of {BIAS} after {np.exp(reached):.2g} s")
        axes.set(title=title, xlabel="seconds on one thread")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.axes[0].set_ylabel("error, in standard deviations")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    draw(sys.argv[1])
    for row in equal_bias():
        print(f"{row.work}: {row.ours * 1e9:.0f} ns against {row.theirs * 1e9:.0f} ns")
