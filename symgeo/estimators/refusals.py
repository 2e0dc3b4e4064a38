"""What it means when a data set has no root, in words."""

from collections.abc import Generator

import numpy as np

from symgeo.catalogue import LIMITS, SPECS
from symgeo.errors import DataError, FitError, NoFiniteRoot, SymgeoError
from symgeo.estimators.setting import Setting
from symgeo.estimators.solution import Refusal
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.problem import Problem
from symgeo.runtime.roots import Outcome
from symgeo.runtime.search import Roots
from symgeo.runtime.stencil import axes_of

#: A coefficient whose variance is so much larger than it would be alone may be collinear.
_INFLATED = 1e10
_SINGULAR = 1e-6  # a singular value of a design whose columns have unit length
_BLOCK = 65536  # rows of a design that are factorised at once


def with_enough_data(setting: Setting) -> Generator[Refusal, None, Array]:
    """Refuse the data sets that no method could fit, and return the others."""
    problem = setting.problem
    model, data, size = problem.model, problem.observations, len(problem.names)
    rows = data.lengths if data.weights is None else data.totals(data.weights > 0)
    is_few = np.maximum(problem.sizes, rows) < -(-size // len(model.variables))
    is_one_sided = np.zeros(data.count, bool)
    if size > 1 and not model.by_rows:
        is_few |= _is_constant(problem)
    if size > 1 and data.cells is not None:
        is_one_sided = data.bounded_units == 0
    is_bad = is_few | is_one_sided
    for k in is_bad.nonzero()[0].tolist():
        yield Refusal(setting.members[k], _too_few(problem.alone(k), bool(is_one_sided[k])))
    return (~is_bad).nonzero()[0]


def _is_constant(problem: Problem) -> Array:
    rows, data = problem.rows, problem.observations
    bounds = data.bounds
    if data.weights is not None and not (counts := data.weights > 0).all():
        rows, bounds = rows[:, counts], np.append(0, np.cumsum(counts))[bounds]
    if not rows.size:
        return np.ones(data.count, bool)
    # Most data sets show at once that they vary.
    first, last = (rows.take(end, 1, mode="clip") for end in (bounds[:-1], bounds[1:] - 1))
    is_constant = (first == last).all(axis=0)
    for k in is_constant.nonzero()[0].tolist():
        is_constant[k] = (rows[:, bounds[k] : bounds[k + 1]] == first[:, k, None]).all()
    return is_constant


def _too_few(problem: Problem, is_one_sided: bool) -> SymgeoError:
    if not problem.sizes[0]:
        return DataError("There are too few distinct values: the data are empty.")
    if is_one_sided:
        return NoFiniteRoot(
            "No finite estimate exists, because every value is censored on the same side, as when "
            "nothing has failed. Such data can bound only one parameter: hold the others fixed, "
            f"as in {fix_hint(problem, [])}."
        )
    weights = problem.observations.weights
    count = np.unique(
        problem.rows if weights is None else problem.rows[:, weights > 0], axis=1
    ).shape[1]
    return DataError(
        f"There are too few distinct values ({count}) to estimate {len(problem.names)} parameters. "
        f"Get more data, or hold a parameter fixed, as in {fix_hint(problem, [])}."
    )


def without_collinear(setting: Setting, roots: Roots) -> Generator[Refusal, None, Array]:
    """Refuse the data sets whose design is collinear, and return a mask of the others."""
    problem, is_sound = setting.problem, np.ones(len(roots.sets), bool)
    if not problem.predictors:
        return is_sound
    duals = axes_of(roots.covariance)[1]  # a row of them is zero where the covariance is singular
    inflation = np.add.reduce(duals * duals) * roots.covariance.diagonal().T
    is_doubted = ~(inflation < _INFLATED) | (duals.diagonal().T == 0) | ~roots.is_interior
    for place in sorted(set(is_doubted.nonzero()[1].tolist())):
        if names := _collinear(problem, roots.sets[place]):
            is_sound[place] = False
            message = (
                f"The design is collinear in {', '.join(names)}: a combination of "
                f"{'these columns' if len(names) > 1 else 'it'} is constant or zero. Remove one."
            )
            yield Refusal(setting.members[roots.sets[place]], DataError(message))
    return is_sound


def _collinear(problem: Problem, k: int) -> list[str]:
    for predictor in problem.predictors.values():
        matrix = predictor.matrix[slice(*problem.observations.bounds[k : k + 2])]
        varies = np.ptp(matrix, axis=0) > 0
        centres = matrix.mean(axis=0) * varies if not varies.all() else 0.0
        parts = np.array_split(matrix, -(-len(matrix) // _BLOCK))
        triangle = np.linalg.qr(np.vstack([np.linalg.qr(x - centres, "r") for x in parts]), "r")
        lengths = np.linalg.norm(triangle, axis=0)
        _, singular, axes = np.linalg.svd(triangle / np.where(lengths, lengths, 1))
        if len(null := axes[np.count_nonzero(singular > _SINGULAR) :]):
            return np.array(predictor.names)[np.abs(null).max(axis=0) > 1e-3].tolist()  # type: ignore[no-any-return]
    return []


def no_root(problem: Problem, chart: Chart, roots: Roots, place: int) -> FitError:
    """Why the search for one of the roots failed."""
    if roots.outcome[place] == Outcome.IMPOSSIBLE:
        return FitError(
            "No parameter values were found at which all the data are possible and the "
            "information is positive definite. Check the data's units, or give a box."
        )
    running = running_to(problem, chart, roots.ends[:, place])
    if not running:
        return FitError("The search for a root did not settle. Give a box, or a simpler model.")
    coefficients = [name for name in running if name not in problem.model.parameters]
    advice = f"hold a parameter fixed, as in {fix_hint(problem, list(running))}."
    if coefficients and problem.is_discrete:
        culprits = [name for name in coefficients if not name.endswith("Intercept")] or coefficients
        cause = f"Separation by {', '.join(culprits)}. Use the method 'firth' or 'median'."
    elif roots.outcome[place] == Outcome.UNBOUNDED:
        cause = f"The likelihood rises without end on the way. Get more data, or {advice}"
    else:
        cause = (
            f"The data prefer {limit_name(problem, running) or 'that'} limiting model to every "
            f"member of this family. Fit it instead, or {advice}"
        )
    return NoFiniteRoot(f"No finite estimate exists: {course(running)}. {cause}")


def beyond_conditions(problem: Problem, margins: Array) -> str:
    """Which condition of the correction an estimate breaks."""
    condition = problem.model.conditions[int(np.argmin(np.nan_to_num(margins, nan=-np.inf)))]
    return (
        f"The estimate lies at or beyond the limit of {condition}. The expectations behind the "
        "bias correction do not exist there, so neither does the correction."
    )


def running_to(problem: Problem, chart: Chart, ends: Array) -> dict[str, float]:
    """The parameters that run to an end of their range, and those ends."""
    limits = np.where(ends < 0, chart.lower, chart.upper)
    return {problem.names[k]: limits[k] for k in np.flatnonzero(ends)}


def course(running: dict[str, float]) -> str:
    return " and ".join(
        f"{name} runs to {f'{end:g}'.replace('inf', 'infinity')}" for name, end in running.items()
    )


def limit_name(problem: Problem, running: dict[str, float]) -> str | None:
    """The name of a catalogue family's limiting model, with its article."""
    model = problem.model
    is_known = model.name in SPECS and SPECS[model.name].density == model.density
    known = LIMITS.get(model.name, {}) if is_known else {}
    names = (known[name] for name, end in running.items() if name in known and np.isinf(end))
    return next((f"the {name}" for name in names), None)


def fix_hint(problem: Problem, running: list[str]) -> str:
    """A shape is what practitioners know best in advance."""
    names = problem.model.parameters
    name = next((name for name in ("shape", *running) if name in names), names[-1])
    return f"model.fix({name}=...)"
