"""A fit in words."""

import math

import numpy as np

from symgeo.inference.intervals import kinds_of
from symgeo.results.coefficients import RATIOS, Effect, table_of
from symgeo.results.fitted import Fitted

_SOURCES = {
    "measure": "measure.",
    "profile": "profile likelihood.",
    "rstar": "modified signed root.",
}


class Text(str):
    """Shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def rounded(value: float, se: float) -> str:
    """Six digits, or more where the standard error is smaller than they show."""
    known = 0 < se < abs(value) < math.inf
    return f"{value:.{min(max(6, 3 + int(math.log10(abs(value) / se)) if known else 0), 16)}g}"


def title(fit: Fitted) -> str:
    """The model's name, with what each linear predictor stands for."""
    formulas = {name: text.rpartition("~")[2].strip() for name, text in fit.model.formulas}
    links = [f"{link} ~ {formulas.get(name, 'X')}" for name, link in fit.links.items()]
    return fit.model.spec.name + f" with {' and '.join(links)}" * bool(links)


def censoring(fit: Fitted) -> list[str]:
    """What the standard errors of censored data rest on, as a sentence or as none."""
    solution = fit.solution
    if solution.problem.observations.cells is None:
        return []
    if solution.method.correction == "signed_root" or solution.reasons:
        return ["Censoring: the standard errors are from the observed information."]
    assert solution.problem.scheme is not None
    return [f"Censoring: the expected information uses {solution.problem.scheme.descriptions[0]}."]


def _span(ends: list[float], se: float) -> str:
    return "none" if math.isnan(ends[0]) else " to ".join(rounded(end, se) for end in ends)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    ]


def _ratios(fit: Fitted, found: dict[str, Effect], heading: str) -> list[str]:
    """exp(coefficient), for each linked parameter that has such a reading."""
    lines = []
    for parameter, link in fit.model.spec.links:
        rows = [
            [name, f"{ratio:.6g}", _span(ends, 0.0)]
            for name, (linked, _, ratio, *ends) in found.items()
            if linked == fit.links[parameter] and not name.endswith("Intercept")
        ]
        if rows and link in RATIOS:
            label = RATIOS[link] if link == "logit" else f"{parameter} {RATIOS[link]}"
            lines += ["", *_aligned([["", label, heading], *rows])]
    return lines


def _separation(fit: Fitted) -> list[str]:
    problem, ends = fit.problem, fit.solution.mle.ends[:, 0]
    if not (problem.is_discrete and problem.predictors):
        return []
    names = [x for x in np.array(problem.names)[ends != 0] if x not in problem.model.parameters]
    names = [name for name in names if not name.endswith("Intercept")] or names
    return [f"Separation by {', '.join(names)}: the MLE is infinite."] * bool(names)


def brief(fit: Fitted) -> str:
    values = ", ".join(
        f"{k}={rounded(v, fit.se[k])} (se {fit.se[k]:.3g})" for k, v in fit.params.items()
    )
    return "\n".join([f"<Fit of {title(fit)} by {fit.method}: {values}>", *remarks(fit)])


def remarks(fit: Fitted) -> list[str]:
    kinds = (("Warning", "warnings"), ("Note", "notes"))
    return [f"{label}: {text}" for label, key in kinds for text in fit.diagnostics[key]]


def summary(fit: Fitted, level: float) -> str:
    (entries, found), heading = table_of(fit, level), f"{100 * level:g}% interval"
    rows = [["", "estimate", "std. error", "numerical error", heading, *["p-value"] * bool(found)]]
    for name, (value, se, error, *ends) in entries.items():
        rows.append([name, rounded(value, se), f"{se:.4g}", f"{error:.1g}", _span(ends, se)])
        rows[-1] += [f"{found[name].p_value:.3g}" if name in found else ""] * bool(found)
    if not fit.tau:  # a root has no numerical error to speak of
        rows = [row[:3] + row[4:] for row in rows]
    spec = fit.model.spec
    source = (
        "penalised profile likelihood."
        if fit.solution.is_penalised[0]
        else _SOURCES[kinds_of(fit.solution)[0]]
    )
    lines = [
        f"Model: {title(fit)}, n = {fit.n:g}",
        f"{('Log density' if spec.is_log else spec.form).capitalize()}: {spec.density}",
        f"Method: {fit.method} (tau = {fit.tau:g})",
        "",
        *_aligned(rows),
        *_ratios(fit, found, heading),
        "",
        f"Intervals{' and p-values' * bool(found)} are from the {source}",
    ]
    if fit.loglik is not None:
        where = "at the MLE" if fit.solution.mle.is_interior[0] else "at its supremum"
        lines.append(f"Log-likelihood {where}: {fit.loglik:.3f}   AIC: {fit.aic:.3f}")
        lines += _separation(fit)
    lines += censoring(fit)
    if fit.tau and fit.request.box is None and len(fit.box) <= 5:
        sides = (
            f"{k} in ({rounded(a, fit.se[k])}, {rounded(b, fit.se[k])})"
            for k, (a, b) in fit.box.items()
        )
        lines.append(f"Box: {', '.join(sides)}")
    return Text("\n".join(lines + remarks(fit)))
