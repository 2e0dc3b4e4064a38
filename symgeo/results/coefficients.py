"""A row of figures for each parameter of a fit."""

import math
from contextlib import suppress
from typing import NamedTuple

from symgeo.errors import ArgumentError, FitError
from symgeo.inference.hypotheses import of_one
from symgeo.inference.tabulated import limits_and_p_values
from symgeo.results.estimate import Estimate
from symgeo.results.fitted import Fitted

#: What exp(coefficient) is called under each link.
RATIOS = {"logit": "odds ratio", "log": "ratio"}


class Entry(NamedTuple):
    value: float
    se: float
    mc_error: float
    #: NaN where there is no interval, or none was asked for.
    lower: float = math.nan
    upper: float = math.nan


class Effect(NamedTuple):
    """What a regression adds for a coefficient."""

    #: What its linear predictor is, as in log(scale).
    linked: str
    #: Of the coefficient's being zero.
    p_value: float
    #: exp(coefficient) and its limits, under a log or logit link.
    ratio: float = math.nan
    ratio_lower: float = math.nan
    ratio_upper: float = math.nan


def entry_of(estimate: Estimate, level: float | None, side: str = "both") -> Entry:
    with suppress(FitError):
        if level is not None:
            return Entry(
                estimate.value, estimate.se, estimate.mc_error, *estimate.interval(level, side)
            )
    return Entry(estimate.value, estimate.se, estimate.mc_error)


class Coefficients(NamedTuple):
    entries: dict[str, Entry]
    #: For each coefficient of a linear predictor.
    effects: dict[str, Effect]


def table_of(fit: Fitted, level: float | None, side: str = "both") -> Coefficients:
    """Without a `level` nothing is computed, and there are no effects."""
    entries = {k: Entry(value, fit.se[k], fit.mc_error[k]) for k, value in fit.params.items()}
    if level is None:
        return Coefficients(entries, {})
    links, linked, effects = dict(fit.model.spec.links), fit.links, {}
    owners = [fit.problem.model.parameters[k] for k in fit.problem.owner.tolist()]
    tested = [k for k, owner in enumerate(owners) if owner in links]
    found = limits_and_p_values(fit.solution, level, side, tested)
    for name, owner, (*ends, p_value) in zip(fit.params, owners, found):
        if math.isnan(sum(ends)):
            ends = list(entry_of(fit.estimate(name), level, side)[3:])
        entries[name] = Entry(*entries[name][:3], *ends)
        if owner not in links:
            continue
        if math.isnan(p_value):
            with suppress(FitError, ArgumentError):  # a box may leave zero out
                p_value = of_one(fit.values(name), 0.0, "both").p_value
        ratios = map(_exp, (fit.params[name], *ends)) if links[owner] in RATIOS else ()
        effects[name] = Effect(linked[owner], p_value, *ratios)
    return Coefficients(entries, effects)


def _exp(x: float) -> float:
    return math.inf if x > 709.78 else math.exp(x)
