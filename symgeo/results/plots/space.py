"""Plots in the space of the parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from symgeo.errors import ArgumentError
from symgeo.estimators.measure.nodes import Measure
from symgeo.numerics.arrays import Array
from symgeo.results.fitted import Fitted
from symgeo.results.plots.axes import DATA, FITTED, MARKED, framed, new_axes, widened
from symgeo.results.traces import chains_of, stationary_of_fit
from symgeo.runtime.methods import METHODS

type Names = str | Sequence[str] | None
_SHARES = (0.95, 0.8, 0.5)
_BINS, _ARROWS, _TRACES = 100, 13, 6


def measure(fit: Fitted, ax: Any, parameters: Names = None) -> Any:
    """The margin of one or two parameters, smoothed a little."""
    stationary, solution, chosen = stationary_of_fit(fit), fit.solution, _chosen(fit, parameters, 2)
    problem = fit.problem
    centres, density = _margin(stationary.cloud, problem.reported(stationary.cloud.points)[chosen])
    ax = framed(ax, fit, *[*(problem.names[k] for k in chosen), "density"][:2])
    if len(chosen) == 1:
        ax.fill_between(centres[0], density, color=FITTED, alpha=0.3, lw=0)
        ax.set_ylim(bottom=0)
    else:
        ordered = np.sort(density.ravel())[::-1]
        heights = np.interp(_SHARES, np.cumsum(ordered) * _cell(centres), ordered)
        ax.contourf(*centres, density.T, [*heights, ordered[0]], cmap="Blues", alpha=0.6)
        lines = ax.contour(*centres, density.T, heights, colors=FITTED, linewidths=0.7)
        ax.clabel(lines, fmt={height: f"{share:.0%}" for height, share in zip(heights, _SHARES)})
    marks = [(stationary.measure.mean(), "mean of the measure", "s", DATA)]
    if solution.mle.is_interior[0]:
        marks.append((solution.mle.theta[:, 0], "mle", "x", "black"))
    marks.append((solution.params[:, 0], fit.method, "o", MARKED))
    for (theta, label, marker, colour), dashes in zip(marks[::-1], ("-", "--", ":")):
        point = problem.reported(theta)[chosen]
        if len(chosen) == 1:
            ax.axvline(point[0], color=colour, ls=dashes, label=label)
        else:
            ax.plot(*point, marker, color=colour, mfc="none", ms=8, mew=1.5, label=label)
    ax.legend()
    return ax


def _margin(cloud: Measure, points: Array) -> tuple[list[Array], Array]:
    limits = [tuple(cloud.quantiles(values, np.array([5e-4, 0.998]))) for values in points]
    mass, edges = np.histogramdd(points.T, _BINS, limits, weights=cloud.weights)
    centres = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    return centres, gaussian_filter(mass, 1 + len(points) / 2) / _cell(centres)


def _cell(centres: list[Array]) -> float:
    return float(np.prod([axis[1] - axis[0] for axis in centres]))


def trace(fit: Fitted, ax: Any, parameters: Names = None, steps: int = 1000) -> Any:
    """An axes for each parameter."""
    given = None if ax is None else np.ravel(ax)
    chosen = _chosen(fit, parameters, _TRACES if given is None else len(given))
    run = chains_of(fit, steps=steps, burn_in=0, thin=max(1, steps // 1000))
    axes = np.ravel(new_axes(len(chosen))) if given is None else given
    time = run.step * run.settings.thin * np.arange(1, run.draws.shape[1] + 1)
    for panel, k in zip(axes, chosen):
        name = run.names[k]
        framed(panel, fit, "time, n t" * (k == chosen[-1]), name)
        panel.title.set_visible(k == chosen[0])
        panel.plot(time, run.draws[:, :, k].T, lw=0.6, alpha=0.8)
        panel.axhline(fit.params[name], color="black", ls="--", lw=1, label=fit.method)
    axes[0].legend(loc="upper right")
    return axes


def field(fit: Fitted, ax: Any, parameters: Names = None) -> Any:
    """V* (4.16) of the fit's method, or else of `diffusion`. Other parameters stay as fitted."""
    solution, problem, chosen = fit.solution, fit.problem, _chosen(fit, parameters, 2)
    # Under the Fisher-Rao loss at tau = 1, the V* of a likelihood is zero.
    has_own = solution.method.field == "star" and solution.method.loss != "fisher_rao"
    method = solution.method if has_own else METHODS["diffusion"]
    form = problem.form(method, solution.own if has_own else None)
    theta, se = problem.reported(solution.params[:, 0]), np.array(list(fit.se.values()))
    low, high = widened(theta, theta, problem.lower, problem.upper, 2.5 * se)
    count = _ARROWS if len(chosen) == 2 else 200
    grid = np.meshgrid(*(np.linspace(low[k], high[k], count) for k in chosen))
    points = np.repeat(theta[:, None], grid[0].size, axis=1)
    points[chosen] = [axis.ravel() for axis in grid]
    own = points if problem.basis is None else np.linalg.solve(problem.basis, points)
    arrows = problem.reported(form.evaluate(own, "field"))[chosen]
    ax = framed(ax, fit, *[*(problem.names[k] for k in chosen), "V*"][:2])
    ax.title.set_text(f"V* of {fit.model.spec.name}, for {method.name} at τ = {method.tau:g}")
    if len(chosen) == 1:
        ax.plot(grid[0], arrows[0], color=FITTED)
        ax.axvline(theta[chosen[0]], color=MARKED, label=fit.method)
    else:
        # Lengths span orders of magnitude, so colour shows them.
        size = np.hypot(*arrows / se[chosen, None])
        unit = arrows / np.where(size > 0, size, np.inf) / 4
        drawn = ax.quiver(
            *points[chosen], *unit, size / problem.information,
            angles="xy", scale_units="xy", scale=1, pivot="middle",
            norm="log" if size.all() else None,
        )  # fmt: skip
        ax.figure.colorbar(drawn, ax=ax, label="length of V*/n, in standard errors")
        ax.plot(*theta[chosen], "o", color=MARKED, label=fit.method)
    ax.legend(framealpha=1)
    return ax


def _chosen(fit: Fitted, parameters: Names, most: int) -> list[int]:
    names = list(fit.params)
    wanted = [parameters] if isinstance(parameters, str) else list(parameters or names[:most])
    if len(wanted) > most or len(set(wanted) & set(names)) != len(wanted):
        raise ArgumentError(f"Choose up to {most} of the parameters {', '.join(names)}.")
    return [names.index(name) for name in wanted]
