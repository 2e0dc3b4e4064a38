"""A fit in words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from symgeo.errors import FitError

if TYPE_CHECKING:
    from symgeo.results.fit import Fit


class Text(str):
    """Shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def rounded(value: float, se: float) -> str:
    """Six digits, or more where the standard error is smaller than they show."""
    known = 0 < se < abs(value) < math.inf
    return f"{value:.{min(max(6, 3 + int(math.log10(abs(value) / se)) if known else 0), 16)}g}"


def brief(fit: Fit) -> str:
    values = ", ".join(
        f"{k}={rounded(v, fit.se[k])} (se {fit.se[k]:.3g})" for k, v in fit.params.items()
    )
    return "\n".join([f"<Fit of {fit.model.spec.name} by {fit.method}: {values}>", *remarks(fit)])


def remarks(fit: Fit) -> list[str]:
    kinds = (("Warning", "warnings"), ("Note", "notes"))
    return [f"{label}: {text}" for label, key in kinds for text in fit.diagnostics[key]]


def summary(fit: Fit, level: float) -> str:
    rows = [["", "estimate", "std. error", "numerical error", f"{100 * level:g}% interval"]]
    for name, value in fit.params.items():
        estimate, se = fit.estimate(name), fit.se[name]
        turns = value - estimate.value  # of an angle
        try:
            interval = " to ".join(rounded(end + turns, se) for end in estimate.interval(level))
        except FitError:
            interval = "none"
        rows.append([name, rounded(value, se), f"{se:.4g}", f"{fit.mc_error[name]:.1g}", interval])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        f"Model: {fit.model.spec.name}, n = {fit.n:g}",
        f"Method: {fit.method} (tau = {fit.tau:g})",
        "",
        *(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        ),
        "",
        "The standard error is sampling error. Intervals are from the "
        + ("measure." if fit.tau == 1 else "profile likelihood."),
    ]
    if fit.loglik is not None:
        lines.append(f"Maximum log-likelihood: {fit.loglik:.3f}   AIC: {fit.aic:.3f}")
    if fit.problem.scheme and fit.problem.scheme.description:
        lines.append(f"Censoring: the expected information uses {fit.problem.scheme.description}.")
    if fit.tau and fit.request.box is None and len(fit.box) <= 5:
        sides = (
            f"{k} in ({rounded(a, fit.se[k])}, {rounded(b, fit.se[k])})"
            for k, (a, b) in fit.box.items()
        )
        lines.append(f"Box: {', '.join(sides)}")
    return Text("\n".join(lines + remarks(fit)))
