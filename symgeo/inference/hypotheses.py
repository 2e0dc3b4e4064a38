"""Tests: of one quantity by the curve that gives its interval, and of several by a ratio."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
lazy from scipy.special import chdtrc

from symgeo.data.binding import problem_of
from symgeo.errors import ArgumentError, FitError
from symgeo.estimators.potential import Potential
from symgeo.estimators.solution import Solution
from symgeo.estimators.summit import LOST, Summit
from symgeo.inference.intervals import coarse_summit, kinds_of, shifts_of
from symgeo.inference.replicas import Replicas
from symgeo.inference.values import Values
from symgeo.numerics.arrays import Array
from symgeo.runtime.observations import Observations
from symgeo.runtime.roots import Outcome
from symgeo.runtime.search import guide, search

SIDES = {"both": "is not", "less": "is less than", "greater": "is greater than"}
#: The mean of the ratio is found from so many data sets: its factor is then good to 2% or 3%.
_REPLICAS = 2000
#: With so many rows for each parameter, the ratio needs no calibration.
_PLENTY = 200
_RAY_NODES = 16
#: A signed root that was beyond this when its ridge was lost has settled the matter.
_DECISIVE = 4.0
_FIRST = np.arange(1)


@dataclass(frozen=True)
class Test:
    """The result of a test. A small `p_value` speaks against `hypothesis`."""

    __test__ = False  # pytest is not to collect it

    hypothesis: str
    statistic: float
    p_value: float
    #: What the statistic is.
    kind: str


def of_one(values: Values, null: float, side: str) -> Test:
    """The statistic is normal, and positive where the data point above the value `null`."""
    solution, functional = values.solution, values.functional
    if side not in SIDES:
        raise ArgumentError(f"side must be one of {', '.join(SIDES)}, not {side!r}.")
    with np.errstate(all="ignore"):
        lower, upper = functional.limits(solution.sets)[:, 0]
        if not (
            math.isfinite(null)
            and min(lower, values.plug_in[0]) <= null <= max(upper, values.plug_in[0])
        ):
            raise ArgumentError(
                f"{functional.label} lies from {lower:g} to {upper:g}, and cannot be {null:g}."
            )
        wanted = null
        if functional.index is not None and solution.problem.circular[functional.index]:
            turned = (null - values.value[0] + np.pi) % (2 * np.pi) - np.pi
            wanted = solution.params[functional.index, 0] + turned
        z, kind = _deviate(values, np.array([wanted], float))
    below, above = (math.erfc(sign * z / math.sqrt(2)) / 2 for sign in (-1, 1))
    p_value = {"both": 2 * min(below, above), "less": below, "greater": above}[side]
    if kind == "exact":  # the data are certain on the other side
        p_value = min(below, above) if side == "both" else p_value
    return Test(f"{functional.label} = {null:g}", z, min(p_value, 1.0), kind)


def _deviate(values: Values, null: Array) -> tuple[float, str]:
    solution, functional, kind = values.solution, values.functional, kinds_of(values.solution)[0]
    if kind == "measure":
        assert solution.stationary is not None
        cloud = solution.stationary.cloud
        weights = np.maximum(cloud.weights, 0)
        above = weights @ (functional(cloud.points, solution.sets) > null) / weights.sum()
        return NormalDist().inv_cdf(
            np.clip(above, *np.array([1, len(weights) - 1]) / len(weights))
        ), "tail of the measure"

    def root(summit: Summit, shifts: Array, modified: bool = False) -> tuple[float, Array | None]:
        walks = summit.of_functional(functional, _FIRST, null, shifts, modified, to_value=True)
        is_lost = walks.endings[0] == LOST and not abs(walks.roots[0]) > _DECISIVE
        return -float(walks.roots[0]), walks.theta if is_lost else None

    if solution.is_penalised[0]:
        (z, lost_at), name = root(solution.penalised_summit, np.zeros(1)), "penalised signed root"
    else:
        shifts, summit = shifts_of(values, None), solution.summit
        z, lost_at = root(summit, shifts, kind == "rstar")
        name = "modified signed root" if kind == "rstar" else "signed root"
        if summit.is_certain[0]:
            chance = min(max(math.exp(-z * z / 2), 1e-300), 1 - 1e-16)
            return -math.copysign(1, z) * NormalDist().inv_cdf(chance), "exact"
        if lost_at is not None and (coarse := coarse_summit(solution, lost_at, solution.sets)):
            z, lost_at = root(coarse[0], shifts)
    if lost_at is not None or math.isnan(z):
        raise FitError(
            f"No maximum of the likelihood was found at {functional.label} = {null[0]:g}."
        )
    return z, name


def members(names: Sequence[str], term: str) -> list[str]:
    """The coefficients that a name stands for: itself, or all those of a term of a formula."""
    term = term.strip().strip("`")

    def bare(name: str) -> str:
        return re.sub(
            r"C\(([^,()]*)(?:,.*?)?\)(?=:|$)", r"\1", re.sub(r"\[[^\]]*\]", "", name)
        ).replace("`", "")

    return (
        [term]
        if term in names
        else [name for name in names if bare(name) == bare(term) and "[" not in term]
    )


def of_several(solution: Solution, nulls: dict[str, float], seed: int) -> Test:
    """The likelihood ratio, scaled to the mean of chi-squared; or penalised, as under `firth`."""
    setting, names = solution.setting, solution.problem.names
    if not solution.problem.model.is_likelihood:
        raise ArgumentError(
            "A test of several parameters needs a likelihood. Test them one by one."
        )
    held = np.array([nulls.get(name, np.nan) for name in names], float)
    if ((held <= setting.ranges.lower) | (held >= setting.ranges.upper)).any():
        raise ArgumentError("Each parameter must be tested at a value inside its range.")
    # A coefficient is held as the user sees it, so the covariates are not centred here.
    problem, reported = (
        problem_of(setting.definition, solution.problem.observations),
        solution.problem.reported,
    )
    with np.errstate(all="ignore"):
        is_penalised = solution.is_penalised[0]
        chart, top = (
            (setting.domain, solution.root) if is_penalised else (setting.ranges, solution.mle)
        )
        form = (
            problem.form(solution.method, solution.own) if is_penalised else guide(problem, chart)
        )
        null = search(problem, form, chart, _FIRST, reported(top.theta), held)
        if null.outcome[0] > Outcome.UNSETTLED:
            raise FitError("No maximum of the likelihood was found under the hypothesis.")
        ratio = 2 * problem.sizes[0] * (top.height[0] - null.height[0])
        kind = "likelihood ratio"
        if is_penalised:
            potential = Potential(
                form, chart, problem.sizes[0], chart.coordinates(reported(top.theta)), _RAY_NODES
            )
            ratio -= 2 * potential.ray(chart.coordinates(null.theta))[0][0]
            kind = "penalised likelihood ratio"
        elif "log_mass" in problem.model.routines and _events(problem.observations) < _PLENTY * len(
            names
        ):
            parts = Replicas.drawn(
                replace(setting, observed=problem), null.theta[:, 0], _REPLICAS, seed
            )
            ratios = [
                2 * x.problem.sizes * (x.refitted().height - x.refitted(held).height) for x in parts
            ]
            ratio *= len(nulls) / np.mean(
                np.maximum((every := np.concatenate(ratios))[np.isfinite(every)], 0)
            )
            kind = "calibrated likelihood ratio"
    ratio, text = (
        max(float(ratio), 0.0),
        ", ".join(f"{name} = {value:g}" for name, value in nulls.items()),
    )
    return Test(text, ratio, float(chdtrc(len(nulls), ratio)), kind)


def _events(data: Observations) -> float:
    """The units that were not censored."""
    weights = np.ones(data.bounds[-1]) if data.weights is None else data.weights
    return float(
        weights.sum()
        if data.cells is None
        else weights[np.isfinite(data.cells.upper - data.cells.lower)].sum()
    )
