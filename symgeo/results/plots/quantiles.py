"""Quantiles against probability, or against a covariate. Bands are pointwise intervals."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri
lazy from scipy.stats import beta

from symgeo.errors import ArgumentError, FitError
from symgeo.inference.goodness import shares
from symgeo.inference.intervals import checked_level, interval
from symgeo.inference.targets import Quantity
from symgeo.numerics.arrays import Array
from symgeo.results.fitted import Fitted
from symgeo.results.plots.axes import DATA, FITTED, framed, logarithmic
from symgeo.results.plots.observed import marked
from symgeo.results.plots.sample import Sample
from symgeo.runtime.domain import positive
lazy from symgeo.data.formulas import read_formula

_POINTS = 15
_TICKS = np.array(
    [0.5, 0.1, 0.9, 0.01, 0.99, 1e-3, 0.999, 1e-4, 0.9999, 0.25, 0.75, 0.05, 0.95, 0.02]
)
_CROWDED = 0.05  # of the axis, between two ticks


def probability(fit: Fitted, ax: Any, level: float = 0.95) -> Any:
    """Draw on the law's own paper, on which the fit is a straight line.

    Where rows differ in their laws, each value is first put on its own law's normal scale.
    """
    sample, level = _continuous(fit), checked_level(level)
    is_direct = not (sample.has_covariates or sample.is_truncated)
    sample = sample if is_direct else _residuals(fit, sample)
    values, below = sample.positions()
    grid = _grid(below)
    is_log = is_direct and bool(sample.law.support()[0, 0] == 0)

    def quantile(p: Array) -> Array:
        return sample.law.quantile(p, 1 - p) if is_direct else ndtri(p)

    def height(p: Array) -> Array:
        return np.log(quantile(p)) if is_log else quantile(p)

    low, high = _curve(fit, grid, level)[1:] if is_direct else _scatter(grid, fit.n, level)
    ax = framed(ax, fit, sample.name if is_direct else "quantile residual", "probability")
    ax.fill_betweenx(height(grid), low, high, color=FITTED, alpha=0.2, lw=0, label=_band(level))
    ax.plot(quantile(grid), height(grid), color=FITTED, label="fitted")
    ax.plot(values, height(below), "o", ms=4, color=DATA, label="data")
    if is_log:
        logarithmic(ax)
    _probability_axis(ax, height(_TICKS), height(grid[[0, -1]]))
    return _finished(ax)


def side_by_side(fits: Mapping[str, Fitted], ax: Any) -> Any:
    """Several fits over their data, on one normal probability scale. The first is the boldest."""
    first = next(iter(fits.values()))
    sample = Sample.of(first)
    values, below = sample.positions()
    limits = ndtri(_grid(below)[[0, -1]])
    x = np.linspace(values[0], values[-1], 300)
    if is_log := bool(values[-1] > 10 * values[0] > 0 and not sample.law.is_discrete):
        x = np.geomspace(values[0], values[-1], 300)
    ax = framed(ax, first, sample.name, "probability")
    ax.set_title(f"Fitted laws, best first, n = {first.n:g}")
    left, right = sample.window[:, 0]
    for rank, (label, fit) in enumerate(fits.items()):
        law = Sample.of(fit).law
        scores = ndtri(law.probability(left, x) / law.probability(left, right))
        ax.plot(
            x,
            scores,
            "--" if rank > 2 else "-",
            lw=1.1 if rank else 2.2,
            label=label.replace("$", r"\$"),
        )
    ax.plot(values, ndtri(below), "o", ms=4, color=DATA, label="data")
    if is_log:
        logarithmic(ax)
    _probability_axis(ax, ndtri(_TICKS), limits)
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right", fontsize="small")
    return ax


def return_level(
    fit: Fitted, ax: Any, level: float = 0.95, per_period: float = 1, at: Any = None
) -> Any:
    """The level that is passed once in each period. For minima it is a low."""
    sample, rate = _continuous(fit), positive(per_period, "per_period")
    is_low = sample.law.scale.sign < 0
    count = sample.weights[~sample.is_right_censored].sum()
    counts = 1 + np.geomspace(0.05, max(10 * count, 100), _POINTS)
    curve, low, high = _curve(
        fit, 1 / counts if is_low else 1 - 1 / counts, checked_level(level), at
    )
    ax = framed(ax, fit, "return period", sample.name)
    ax.plot(counts / rate, curve, color=FITTED, label="fitted")
    if not (sample.has_covariates or sample.is_truncated):
        values, below = sample.positions()
        ax.plot(
            1 / (below if is_low else 1 - below) / rate, values, "o", ms=4, color=DATA, label="data"
        )
    seen = np.array(ax.get_ylim())  # a heavy tail's band would dwarf the data
    reach = seen - seen[::-1]
    ax.fill_between(
        counts / rate,
        *np.clip([low, high], *seen + 2 * reach),
        color=FITTED,
        alpha=0.2,
        lw=0,
        label=_band(level),
    )
    ax.set_ylim(np.clip(ax.get_ylim(), *seen + reach))
    logarithmic(ax)
    return _finished(ax, "lower left" if is_low else "upper left")


def life_stress(
    fit: Fitted, ax: Any, covariate: str | None = None, level: float = 0.95, at: Any = None
) -> Any:
    """Three quantiles against a covariate, which reaches to its value in `at`, if it has one there.

    Any other covariate is at its value in `at`, or else at that of the first row.
    """
    sample, level, table = _continuous(fit), checked_level(level), fit.dataset.data
    if not fit.model.formulas:
        raise ArgumentError("This plot needs a regression with a formula.")
    read = sorted(
        {
            name
            for _, text in fit.model.formulas
            for name in read_formula("~" + text.rpartition("~")[2]).columns
        }
    )
    numeric = [name for name in read if table[name].dtype.kind == "f"]
    if (name := covariate or next(iter(numeric), None)) not in numeric:
        raise ArgumentError(
            f"Choose a covariate that holds numbers: {', '.join(numeric) or 'there is none'}."
        )
    place = {key: np.asarray(table[key])[0] for key in read} | dict(at or {})
    stress = table[name]
    grid = np.linspace(min(stress.min(), place[name]), max(stress.max(), place[name]), _POINTS)
    ax = framed(ax, fit, name, sample.name)
    for share, dashes in ((0.9, ":"), (0.5, "-"), (0.1, "--")):
        curve, low, high = np.hstack([_curve(fit, [share], level, place | {name: x}) for x in grid])
        ax.plot(grid, curve, dashes, color=FITTED, label=f"{share:g} quantile")
    ax.fill_between(grid, low, high, color=FITTED, alpha=0.2, lw=0, label=f"its {_band(level)}")
    marked(ax, stress, sample)
    if sample.ends.min() > 0:
        logarithmic(ax, "y")
    return _finished(ax, "best")


def _continuous(fit: Fitted) -> Sample:
    if fit.problem.model.kinds != ["continuous"]:
        raise ArgumentError(
            "This plot needs one continuous variable on a line. Use the plot 'fit'."
        )
    return Sample.of(fit)


def _residuals(fit: Fitted, sample: Sample) -> Sample:
    with np.errstate(all="ignore"):
        ends = ndtri(shares(fit.problem, fit.solution.off_edges, fit.solution.sets))
    lower, upper = (sample.law.scale.sign * ends)[:: int(sample.law.scale.sign)]
    return replace(sample, lower=lower, upper=np.where(sample.is_right_censored, np.inf, upper))


def _grid(below: Array) -> Array:
    """Probabilities that reach a little beyond the data's."""
    if not len(below):
        raise ArgumentError("No value was seen, so there is no point to plot. Use the plot 'fit'.")
    return expit(np.linspace(logit(below[0]) - 0.5, logit(below[-1]) + 0.5, _POINTS))


def _curve(fit: Fitted, probabilities: Any, level: float, at: Any = None) -> Array:
    """The estimates, then the two ends. There is a gap where the method has none."""
    points = np.full((len(probabilities), 3), np.nan)
    for point, share in zip(points, probabilities):
        with suppress(FitError):
            found = fit.values(Quantity.of("quantile", share), at)
            point[0] = found.value[0]
            point[1:] = interval(found, level, kind="profile" if fit.tau else None)[:, 0]
    return points.T


def _scatter(probabilities: Array, size: float, level: float) -> Array:
    """Where the order statistics of a complete normal sample lie."""
    tails = np.array([[1 - level], [1 + level]]) / 2
    return ndtri(beta.ppf(tails, size * probabilities + 0.5, size * (1 - probabilities) + 0.5))


def _probability_axis(ax: Any, heights: Array, limits: Array) -> None:
    """Take the ticks in order of their roundness, while there is room for them."""
    ticks: dict[float, float] = {}
    for tick, height in zip(_TICKS, heights):
        if all(abs(height - other) > _CROWDED * np.ptp(limits) for other in ticks.values()):
            ticks[tick] = height
    ax.set_yticks(list(ticks.values()), [f"{tick:g}" for tick in ticks])
    ax.set_ylim(*limits)


def _finished(ax: Any, corner: str = "upper left") -> Any:
    ax.grid(alpha=0.3)
    ax.legend(loc=corner)
    return ax


def _band(level: float) -> str:
    return f"{100 * level:g}% band, pointwise"
