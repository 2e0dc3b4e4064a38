"""A problem in its domain, with what the user has asked of it."""

from dataclasses import dataclass, replace

import numpy as np

from symgeo.data.binding import problem_of
from symgeo.estimators.request import Request
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.domain import read_box
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.observations import Observations
from symgeo.runtime.problem import Problem
from symgeo.specification.definition import Definition


@dataclass(frozen=True, eq=False)
class Setting:
    definition: Definition
    problem: Problem
    #: The same, or else the problem of the data as they were before some were censored.
    observed: Problem
    request: Request
    #: For each data set of the problem, its position among those that the caller gave.
    members: Array
    #: The user's box: inside where the geometry exists, and inside where the likelihood does.
    domain: Chart
    ranges: Chart
    region: Kernel | None

    @classmethod
    def of(
        cls, definition: Definition, data: Observations, request: Request, members: Array
    ) -> Setting:
        problem = problem_of(definition, data, request.is_plain)
        is_wider = problem.model.is_likelihood and not problem.model.given_metric
        domain, ranges = problem.chart, problem.ranges if is_wider else problem.chart
        if request.box is not None:
            ranges = Chart(*read_box(request.box, problem.names, ranges.lower, ranges.upper))
            lower, upper = (
                np.maximum(ranges.lower, domain.lower),
                np.minimum(ranges.upper, domain.upper),
            )
            is_empty = lower >= upper  # the box lies where there is no geometry
            domain = Chart(
                np.where(is_empty, ranges.lower, lower), np.where(is_empty, ranges.upper, upper)
            )
        return cls(
            definition, problem, problem, request, members, domain, ranges, request.walls(problem)
        )

    @property
    def is_free(self) -> bool:
        """Whether the user has set no wall."""
        return self.region is None and self.request.box is None

    def alone(self, k: int) -> Setting:
        """The setting of one of the data sets."""
        problem = self.problem.alone(k)
        return replace(self, problem=problem, observed=problem, members=self.members[k : k + 1])

    def covariance(self, theta: Array, sets: Array) -> Array:
        """The inverse of the expected information, (p, p, sets)."""
        inverse = self.problem.one_form().evaluate(theta, "inverse", sets)
        return inverse.reshape(len(theta), len(theta), -1) / self.problem.information[sets]  # type: ignore[no-any-return]

    def margins(self, theta: Array, sets: Array) -> Array:
        """By (condition, data set): positive where the expectations behind the bias exist."""
        problem = self.problem
        if not problem.model.conditions:
            return np.ones((0, len(sets)))
        if not problem.predictors:
            return problem.kernel("conditions", *theta)  # type: ignore[no-any-return]
        margins = problem.kernel("conditions", *problem.by_row(theta, sets))
        return problem.observations.reduced(np.minimum, margins)[:, sets]

    def meets_conditions(self, theta: Array, sets: Array) -> Array:
        """For each data set, whether all its margins are positive."""
        return (self.margins(theta, sets) > 0).all(axis=0)  # type: ignore[return-value]
