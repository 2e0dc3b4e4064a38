"""From data sets and a request to estimates, with the rule by which `auto` chooses."""

from dataclasses import dataclass, replace

import numpy as np

from symgeo.data.binding import alike
from symgeo.data.collection import Read
from symgeo.errors import FitError, SymgeoError
from symgeo.estimators.likelihood import by_likelihood
from symgeo.estimators.measure.stationary import stationary_of
from symgeo.estimators.refusals import with_enough_data, without_collinear
from symgeo.estimators.request import Request
from symgeo.estimators.roots import at_roots, checked, regular_maxima
from symgeo.estimators.setting import Setting
from symgeo.estimators.solution import Outcomes, Refusal, Solution
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.search import maxima
from symgeo.specification.definition import Definition

_NO_CORRECTION = "No bias-reducing method has a solution for these data, so this is the plain MLE."


@dataclass(frozen=True, eq=False)
class Estimates:
    """Each data set is in one of the solutions, or has a refusal at its position."""

    count: int
    solutions: list[Solution]
    refusals: dict[int, SymgeoError]


def estimate(sets: Read, request: Request) -> Estimates:
    """Estimate the parameters of each data set."""
    definition, result = (
        request.applied_to(sets.definition),
        Estimates(sets.count, [], dict(sets.refusals)),
    )
    heeds_limits = request.row(default_method(definition, request)).correction != "signed_root"
    with np.errstate(all="ignore"):
        for positions, observations in sets.groups:
            for members, data in alike(definition, observations, heeds_limits):
                for outcome in _solve(Setting.of(definition, data, request, positions[members])):
                    if isinstance(outcome, Refusal):
                        result.refusals[int(outcome.member)] = outcome.error
                    else:
                        result.solutions.append(outcome)
    return result


def default_method(definition: Definition, request: Request) -> str:
    """The method that `auto` tries first."""
    return request.chosen or _usual(definition, request)[0]


def usual_reason(solution: Solution) -> str:
    """Why this method was used, in a sentence."""
    setting = solution.setting
    if not setting.request.is_open:
        return "The method was asked for."
    name, reason = _usual(setting.definition, setting.request)
    return (
        reason
        if name == solution.method.name
        else f"The method {name!r} has no solution for these data."
    )


def _usual(definition: Definition, request: Request) -> tuple[str, str]:
    spec = definition.spec
    if spec.metric or request.region is not None:
        return "frechet", "Only a measure can use a given metric, or be reflected in a region."
    if not spec.is_likelihood:
        return "firth", "The model is not a likelihood, so it has no signed root."
    if spec.links and any(".." in support for support in spec.support):
        return "firth", "In a regression with a discrete response, Firth's estimates stay finite."
    return "rstar", (
        "The likelihood is regular here, so each estimate and each limit is a point on the curve "
        "of the modified signed root."
    )


def _solve(setting: Setting) -> Outcomes:
    request, model = setting.request, setting.problem.model
    sets = yield from with_enough_data(setting)
    method = request.row(default_method(setting.definition, request))
    method.check(model)
    if not len(sets):
        return
    if method.correction == "signed_root":
        yield from by_likelihood(setting, method, sets)
    elif method.tau:
        for k in sets.tolist():
            yield from _by_measure(setting.alone(k), method)
    elif request.is_open and request.chosen is None:
        yield from _first_with_a_root(setting, sets)
    else:
        yield from at_roots(setting, method, sets)


def _by_measure(setting: Setting, method: Method) -> Outcomes:
    """A measure is found for one data set at a time."""
    problem, sets = setting.problem, np.arange(1)
    if setting.request.box is None:
        mle = yield from regular_maxima(setting, sets, True, False)
    else:
        mle = maxima(problem, setting.domain, sets)
        mle = mle.taken((yield from without_collinear(setting, mle)))
    if not len(mle.sets):
        return
    own = setting.request.own_field(problem, method)
    try:
        found = stationary_of(setting, method, own, mle)
    except FitError as error:
        yield Refusal(setting.members[0], error)
        return
    params, centre = found.params.value[:, None], found.decision.centres[:, :1]
    covariance = setting.covariance(params, sets)
    solution = Solution(setting, method, sets, params, covariance, centre, covariance, mle, mle)
    yield from checked(replace(solution, own=own, stationary=found))


def _first_with_a_root(setting: Setting, sets: Array) -> Outcomes:
    """Try Firth's equations, then the median's, and then give the plain root with a warning."""
    is_likelihood = setting.problem.model.is_likelihood
    solvers = [(at_roots, "firth"), (at_roots, "mle")]
    if is_likelihood:
        solvers[1:] = [(at_roots, "median"), (by_likelihood, "mle")]
    for turn, (solver, name) in enumerate(solvers, 1):
        refusals, is_last = [], turn == len(solvers)
        for outcome in solver(setting, METHODS[name], sets):
            if isinstance(outcome, Solution) and is_last:
                places = range(len(outcome.sets))
                reasons = {
                    k: f"{_NO_CORRECTION} {outcome.reasons.get(k, '')}".strip() for k in places
                }
                yield replace(outcome, reasons=reasons, alarms=frozenset(places))
            elif (
                isinstance(outcome, Refusal) and isinstance(outcome.error, FitError) and not is_last
            ):
                refusals.append(outcome.member)
            else:
                yield outcome
        if not refusals:
            return
        sets = np.flatnonzero(np.isin(setting.members, refusals))
