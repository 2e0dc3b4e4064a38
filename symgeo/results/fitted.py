"""The record of one fit: its numbers, and the way back to the solution that gave them."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from symgeo.data.binding import problem_of
from symgeo.data.collection import Read, read
from symgeo.data.dataset import Dataset
from symgeo.data.place import Place
from symgeo.errors import ArgumentError, FitError, SymgeoWarning
from symgeo.estimators.diagnostics import diagnose
from symgeo.estimators.estimate import estimate, usual_reason
from symgeo.estimators.measure.decisions import numeric_loss
from symgeo.estimators.measure.nodes import Measure
from symgeo.estimators.request import Request
from symgeo.estimators.solution import Solution
from symgeo.inference.answers import reader_of
from symgeo.inference.reading import Reader
from symgeo.inference.targets import target_of
from symgeo.inference.values import Values, evaluate
from symgeo.law.law import Law, check_has_law
from symgeo.numerics.arrays import Array
from symgeo.results.estimate import Estimate
from symgeo.runtime import intake
from symgeo.runtime.chains import Run
from symgeo.runtime.methods import METHODS
from symgeo.runtime.problem import Problem
from symgeo.runtime.simulator import simulate
from symgeo.specification.definition import Definition
from symgeo.specification.loss import Loss


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Mappings are in the order of the parameters."""

    model: Definition
    dataset: Dataset
    request: Request
    #: The method that was used, which `auto` leaves to the data, and why, in a sentence.
    method: str
    reason: str
    tau: float
    n: float
    params: dict[str, float]
    #: Sampling error.
    se: dict[str, float]
    #: Numerical error.
    mc_error: dict[str, float]
    covariance: Array
    #: What minimises the loss's mean under the measure (2.4).
    decision: dict[str, float]
    #: Where the measure was cut or reflected.
    box: dict[str, tuple[float, float]]
    diagnostics: dict[str, Any]

    @classmethod
    def of(cls, model: Definition, dataset: Dataset, request: Request) -> Self:
        """Fit one data set. Here alone a refusal is raised, and a warning is issued."""
        resolved, data = read(model, dataset)
        if resolved.definition is not model:
            model = copy(model)
            vars(model)["formulas"] = resolved.definition.formulas
        solution = _only(Read.of(model, data), request)
        names, (params, covariance) = solution.problem.names, solution.reported
        diagnostics = diagnose(solution).of(0)
        diagnostics["notes"][:0] = resolved.notes
        if data.window is not None:
            diagnostics["notes"].append("Every result is of the law before truncation.")
        numbers = params[:, 0], np.sqrt(covariance[:, :, 0].diagonal()), solution.mc_error[:, 0]
        values, se, error = (dict(zip(names, x.tolist())) for x in numbers)
        result = cls(
            model, _labelled(resolved.own, dataset.data), request, solution.method.name,
            solution.reasons.get(0) or usual_reason(solution), solution.method.tau,
            float(solution.problem.sizes[0]), values, se, error,
            covariance[:, :, 0], _decision(solution), _box(solution), diagnostics,
        )  # fmt: skip
        vars(result)["solution"] = solution
        for message in diagnostics["warnings"]:
            warnings.warn(message, SymgeoWarning, stacklevel=3)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def solution(self) -> Solution:
        """What the estimator gave. It is found anew for a fit that was stored."""
        return _only(Read.of(self.model, read(self.model, self.dataset)[1]), self.request)

    @property
    def problem(self) -> Problem:
        return self.solution.setting.observed

    @cached_property
    def spread(self) -> Solution:
        """The solution that has this fit's measure. The default's is the Jeffreys posterior."""
        solution = self.solution
        if solution.method.correction != "signed_root":
            return solution
        return _only(
            Read.of(self.model, self.problem.observations), replace(self.request, method="jeffreys")
        )

    def _measured(self) -> Solution:
        """`spread`, or the fit's own solution where no measure can be found."""
        try:
            return self.spread
        except FitError:
            return self.solution

    @cached_property
    def measure(self) -> Measure:
        """The invariant measure, as nodes with weights. It is one node where it has no mean."""
        solution = self._measured()
        if solution.stationary is None:
            return Measure.at(solution.problem.reported(_node(solution))[:, 0])
        measure = solution.stationary.measure
        return replace(measure, points=solution.problem.reported(measure.points))

    @cached_property
    def loglik(self) -> float | None:
        """The maximum of the log likelihood, whatever the method, if the model is one."""
        if not self.model.spec.is_likelihood:
            return None
        solution, problem = self.solution, self.problem
        height = solution.mle.height
        if problem is not solution.problem:  # the likelihood that was maximised is a coarser one
            height = problem.likelihood(problem.ranges).evaluate(solution.mle.theta, "score")[0]
        return float(height[0] * solution.problem.information[0])

    @property
    def aic(self) -> float | None:
        return None if self.loglik is None else 2 * (len(self.params) - self.loglik)

    def estimate(self, target: Any, at: Any = None) -> Estimate:
        """Estimate any smooth function of the parameters. A bias-reducing method corrects it.

        `target` is text, a SymPy expression, or a vectorised function of the parameters. Text may
        call quantile, return_level, survival, cdf, hazard and mean. In a regression, `at` gives
        the covariates' values.
        """
        found = self.values(target, at)
        for message in found.warnings.values():
            warnings.warn(message, SymgeoWarning, stacklevel=2)
        return Estimate.of(found)

    def values(self, target: Any, at: Any = None) -> Values:
        """The same as a record of arrays, from which intervals and tests follow."""
        found = evaluate(self.solution, self.reader(at).functional(target_of(target)))
        if found.refusals:
            raise found.refusals[0]
        return found

    def simulate(self, **settings: Any) -> Run:
        """Run the process whose invariant measure is `measure`, from its mean.

        The settings are those of `Model.simulate`.
        """
        solution = self._measured()
        method = (
            METHODS["jeffreys"] if solution.method.correction == "signed_root" else solution.method
        )
        problem = problem_of(solution.setting.definition, solution.problem.observations)
        own, walls = self.request.own_field(problem, method), self.request.walls(problem)
        box = self.request.box
        if box is None and solution.stationary is not None:
            box = {
                k: x for (k, x), wraps in zip(_box(solution).items(), problem.circular) if not wraps
            }
        start = settings.pop("start", self.measure.mean())
        return simulate(problem, method, start, box, own, walls, **settings)

    def reader(self, at: Any = None) -> Reader:
        """What gives a target its meaning, at some covariates."""
        reader = reader_of(self.solution, None if at is None else self.place(at))
        locate: Callable[[Any], Place] = lambda own: self.place(dict(at or {}) | own)  # noqa: E731
        return replace(reader, locate=locate) if self.problem.model.by_rows else reader

    def place(self, at: Any) -> Place:
        """The covariates `at`; or those of the data, if it is None."""
        if at is not None:
            return Place.of(self.model, self.problem, self.dataset.data, at)
        data = self.problem.observations
        return Place(data.predictors, dict(zip(self.model.spec.covariates, data.covariates)))

    def law(self, place: Place) -> Law:
        """The law of an observation at `params`, for each row of `place`."""
        problem, data = self.problem, self.problem.observations
        check_has_law(problem.kernel)
        theta = problem.reported(self.solution.off_edges)
        given = [values[:, 0] for values in problem.local(theta, place.predictors)]
        near = float(np.median(data.values[0])), float(np.ptp(data.values[0]) or 1.0)
        return Law(problem.kernel, [*given, *place.covariates.values()], data.scale, near)

    def single_place(self, at: Any) -> Place:
        """One row of covariates, which a model without any does not need."""
        if at is None and (self.problem.predictors or self.model.spec.covariates):
            raise ArgumentError("The law depends on the covariates: give their values as `at`.")
        place = Place() if at is None else self.place(at)
        if place.size != 1:
            raise ArgumentError(f"`at` must be one row, not {place.size}.")
        return place

    @property
    def links(self) -> dict[str, str]:
        """For each linked parameter, what its linear predictor is, as in log(scale)."""
        return self.model.spec.predicted


def _labelled(own: Dataset, given: Any) -> Dataset:
    """A series, or a table of one column, names its values."""
    if own.label is not None or isinstance(given, np.ndarray):
        return own
    names = intake.column_names(given) if intake.is_table(given) else [getattr(given, "name", None)]
    return (
        replace(own, label=names[0])
        if len(names) == 1 and isinstance(names[0], str) and names[0]
        else own
    )


def _only(data: Read, request: Request) -> Solution:
    found = estimate(data, request)
    if found.refusals:
        raise found.refusals[0]
    return found.solutions[0]


def _node(solution: Solution) -> Array:
    """The one point that stands for a solution's measure."""
    return solution.params if solution.method.correction == "signed_root" else solution.centre


def _decision(solution: Solution) -> dict[str, float]:
    problem, loss = solution.problem, solution.method.loss
    point = _node(solution)
    if not isinstance(loss, Loss) or loss.kind == "metric":
        return dict(zip(problem.names, solution.wrapped(problem.reported(point))[:, 0].tolist()))
    own = numeric_loss(loss, tuple(problem.names))
    z = solution.stationary.decision.values if solution.stationary else own.target(*point)
    return dict(zip(own.decisions, z[:, 0].tolist()))


def _box(solution: Solution) -> dict[str, tuple[float, float]]:
    problem, stationary, chart = solution.problem, solution.stationary, solution.setting.ranges
    lower, upper = (chart.lower, chart.upper) if stationary is None else stationary.found.box.T
    if stationary is not None and problem.basis is not None:
        corners = problem.reported(stationary.measure.points)
        lower, upper = corners.min(axis=1), corners.max(axis=1)
    return dict(zip(problem.names, zip(lower.tolist(), upper.tolist())))
