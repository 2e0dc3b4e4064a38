"""The fitted law over the data."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.results.fitted import Fitted
from symgeo.results.plots.axes import DATA, FITTED, framed, widened
from symgeo.results.plots.sample import Sample

_POINTS, _BARS = 400, 80


def over_data(fit: Fitted, ax: Any) -> Any:
    sample = Sample.of(fit)
    if sample.has_covariates:
        ax = _against_mean(sample, framed(ax, fit, "fitted mean", sample.name))
    elif not sample.has_one_law:
        raise ArgumentError("Each row has its own window, and so its own law. Plot 'probability'.")
    elif not sample.is_exact.all():
        ax = _survival(sample, framed(ax, fit, sample.name, "probability of a larger value"))
    elif fit.problem.is_discrete and np.ptp(sample.lower) < _BARS:
        ax = _masses(sample, framed(ax, fit, sample.name, "probability"))
    else:
        ax = _density(sample, framed(ax, fit, sample.name, "density"))
    ax.legend()
    return ax


def _grid(sample: Sample) -> Array:
    (lower, upper), (left, right) = sample.law.support()[:, 0], sample.window[:, 0]
    limits = max(lower, left), min(upper, right)
    low, high = sample.ends.min(), sample.ends.max()
    if sample.law.kernel.description.kinds == ["circular"]:
        limits = -np.inf, np.inf
    return np.linspace(*widened(low, high, *limits, 0.15 * (high - low or abs(low) or 1)), _POINTS)


def _heights(sample: Sample, x: Array) -> Array:
    return np.exp(sample.law.log_density(x)) / sample.law.probability(*sample.window[:, 0])


def _density(sample: Sample, ax: Any) -> Any:
    x, values = _grid(sample), sample.lower
    bins = int(np.clip(1.5 * np.sqrt(sample.weights.sum()), 4, _BARS))
    bars = ax.hist(
        values, bins, weights=sample.weights, density=True, color="0.85", ec="white", label="data"
    )[0]
    rug = values[:: 1 + len(values) // 1000]
    ax.plot(rug, np.full(len(rug), 0.015), "|", color=DATA, transform=ax.get_xaxis_transform())
    x = np.unique(x.round()) if sample.law.kernel.description.kinds == ["discrete"] else x
    heights = _heights(sample, x)
    ax.plot(x, heights, color=FITTED, label="fitted")
    ax.set_ylim(0, 1.1 * np.clip(np.nanmax(heights), bars.max(), 2 * bars.max()))  # not a pole's
    return ax


def _masses(sample: Sample, ax: Any) -> Any:
    lower, upper = sample.law.support()[:, 0]
    left, right = sample.window[:, 0]
    first = max(sample.lower.min() - 2, lower, np.floor(left) + 1)
    x = np.arange(min(first, sample.lower.min()), min(sample.lower.max() + 2, upper, right) + 1)
    counts = np.bincount((sample.lower - x[0]).astype(int), sample.weights, len(x))
    ax.bar(x, counts / counts.sum(), color="0.85", label="data")
    ax.plot(x, _heights(sample, x), "o", color=FITTED, label="fitted")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _survival(sample: Sample, ax: Any) -> Any:
    x, (left, right) = _grid(sample), sample.window[:, 0]
    places, below = sample.steps()
    heights, label = np.append(1, 1 - below), "Turnbull" if sample.has_intervals else "Kaplan–Meier"
    ax.step(
        [x[0], *places, sample.ends.max()],
        [*heights, heights[-1]],
        where="post",
        color=DATA,
        label=label,
    )
    stopped = sample.lower[sample.is_right_censored]
    if len(stopped):
        ax.plot(
            stopped,
            heights[np.searchsorted(places, stopped, "right")],
            "|",
            ms=9,
            color=DATA,
            label="censored",
        )
    fitted = sample.law.probability(x, right) / sample.law.probability(left, right)
    ax.plot(x, fitted, color=FITTED, label="fitted")
    return ax


def _against_mean(sample: Sample, ax: Any) -> Any:
    mean = np.broadcast_to(sample.law.mean(), sample.lower.shape)
    if not np.isfinite(mean).all():
        raise ArgumentError("The fitted law has no mean to plot against. Plot 'probability'.")
    marked(ax, mean, sample)
    ax.plot(*[[mean.min(), mean.max()]] * 2, color=FITTED, label="fitted")
    return ax


def marked(ax: Any, x: Array, sample: Sample) -> None:
    """Draw each row's value against x, with a marker for how it was censored."""
    kinds = (
        (sample.is_exact, sample.lower, "o", "data"),
        (sample.is_right_censored, sample.lower, "^", "at least this"),
        (~sample.is_exact & ~sample.is_right_censored, sample.upper, "v", "at most this"),
    )
    for rows, values, marker, label in kinds:
        if rows.any():
            face = DATA if marker == "o" else "none"
            ax.plot(x[rows], values[rows], marker, c=DATA, mfc=face, ms=5, alpha=0.7, label=label)
