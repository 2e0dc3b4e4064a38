"""From a problem and a request to a solution, with the rule by which `auto` chooses."""

from __future__ import annotations

import numpy as np

from symgeo.errors import DataError, FitError
from symgeo.inference.cold import Cold, NoAdjustedRoot
from symgeo.inference.request import Request
from symgeo.inference.root import check_collinearity, check_regular, fix_hint
from symgeo.inference.solution import Setting, Solution
from symgeo.inference.warm import MAX_WORK, Warm, node_cost
from symgeo.numerics.chart import Chart
from symgeo.runtime.domain import read_box
from symgeo.runtime.methods import METHODS, Method
from symgeo.runtime.problem import Problem

#: In standard errors. Beyond it `auto` does not trust a Frechet mean.
_USABLE = 0.05
#: Bias-reducing methods differ by about n ** -1.5 standard errors, so above this n `auto` spares
#: a costly measure.
_LARGE = 5000


def solve(problem: Problem, request: Request) -> Solution:
    _check_enough(problem)
    domain = Chart(*read_box(request.box, problem.names, problem.lower, problem.upper))
    setting = Setting(problem, domain, request.walls(problem), request.tol, request.seed)
    method = request.row(default_method(problem, request))
    method.check(problem.kernel.description)
    if method.tau or not (problem.predictors and problem.is_discrete):
        check_collinearity(problem, setting.mle)
        if not method.tau or request.box is None:
            check_regular(problem, domain, setting.mle)
    if request.is_open and setting.region is None and not problem.kernel.description.given_metric:
        return (_frechet_if_sound(setting, method) if method.tau else None) or _firth_if_any(
            setting
        )
    own = request.own_field(problem, method)
    return Warm(setting, method, own) if method.tau else Cold(setting, method, own)


def default_method(problem: Problem, request: Request) -> str:
    model = problem.kernel.description
    is_plain = model.is_likelihood and not (model.by_rows or model.markov or problem.is_discrete)
    return "frechet" if is_plain or model.given_metric or request.region is not None else "firth"


def _frechet_if_sound(setting: Setting, method: Method) -> Warm | None:
    problem = setting.problem
    nodes = min(27 ** len(problem.names), 6859)
    if problem.size > _LARGE and nodes * node_cost(problem, method, True) > MAX_WORK / 10:
        return None
    try:
        solution = Warm(setting, method, None, _USABLE)
    except FitError:
        return None
    is_sound = (solution.params.mc_error < _USABLE * solution.process.se).all()
    return solution if is_sound and np.isfinite(solution.covariance).all() else None


def _firth_if_any(setting: Setting) -> Cold:
    try:
        return Cold(setting, METHODS["firth"], None)
    except NoAdjustedRoot:
        return Cold(setting, METHODS["mle"], None)


def _check_enough(problem: Problem) -> None:
    model, size = problem.kernel.description, len(problem.names)
    rows = problem.rows if problem.weights is None else problem.rows[:, problem.weights > 0]
    needed = -(-size // len(model.variables))
    is_constant = size > 1 and not model.by_rows and (rows[:, :64] == rows[:, :1]).all()
    if model.cells and size > 1:
        lower, upper = rows[1 + len(model.covariates) :][:2]
        if (upper == np.inf).all() or (lower == -np.inf).all():
            raise FitError(
                "No finite estimate exists, because every value is censored on the same side. "
                f"Hold the other parameters fixed, as in {fix_hint(problem, [])}."
            )
    if (is_constant and (rows == rows[:, :1]).all()) or max(problem.size, rows.shape[1]) < needed:
        count = np.unique(rows, axis=1).shape[1]
        raise DataError(
            f"There are too few distinct values ({count}) to estimate {size} parameters. "
            f"Get more data, or hold a parameter fixed, as in {fix_hint(problem, [])}."
        )
