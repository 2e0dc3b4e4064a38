"""What is fixed before the values are drawn: covariates, predictors and the plan of censoring."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgeo.build.modules import module_of
from symgeo.data.collection import Read
from symgeo.data.dataset import Dataset, observe, predictors_of
from symgeo.errors import ArgumentError, DataError
from symgeo.law.sampler import Sampler
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.domain import read_points, whole
from symgeo.runtime.observations import Observations, Predictor
from symgeo.runtime.problem import Problem, without_data
from symgeo.specification.definition import Definition
from symgeo.specification.spec import Spec


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """Formulas have been applied, so that no replicate needs to read them again."""

    definition: Definition
    predictors: Mapping[str, Predictor]
    covariates: Mapping[str, Array]
    #: Known times, by row.
    censor_times: Array | None
    #: The law of random times, which has a method `ppf`.
    censoring: Any
    #: The number of rows, or None if nothing varies by row.
    size: int | None

    @classmethod
    def of(
        cls,
        model: Definition,
        table: Any = None,
        X: Any = None,
        offset: Any = None,
        censor_times: Any = None,
    ) -> StudyDesign:
        named = isinstance(censor_times, str)
        if table is None and (model.formulas or model.spec.covariates):
            raise ArgumentError("This model has covariates: give a table of them as `design`.")
        if table is not None and not (model.formulas or model.spec.covariates or named):
            raise ArgumentError("This model reads no column of `design`. A matrix goes in `X`.")
        predictors = predictors_of(model, Dataset(table, X=X, offset=offset))
        covariates = {name: intake.column(table, name) for name in model.spec.covariates}
        law = _censoring_law(censor_times)
        if censor_times is not None and (model.spec.censored_at or len(model.spec.variables) > 1):
            raise ArgumentError("censor_times needs a model of one variable, not yet censored.")
        times = None
        if censor_times is not None and law is None:
            given = intake.named(table, censor_times) if named else np.atleast_1d(censor_times)
            times = intake.numbers(given, "censor_times")
        columns = [*(p.matrix for p in predictors.values()), *covariates.values()]
        columns += [] if times is None or len(times) == 1 else [times]
        if len(sizes := {len(column) for column in columns}) > 1 or 0 in sizes:
            raise DataError(f"The design's columns are empty or differ in length: {sorted(sizes)}.")
        for name, values in covariates.items():
            intake.refuse_missing(values, name)
        plain = Definition(model.spec, (), model.rate)
        return cls(plain, predictors, covariates, times, law, min(sizes, default=None))

    def of_size(self, n: int | None) -> StudyDesign:
        """Its rows are used in order, and again from the first if there are too few."""
        return self.taken(np.arange(whole(self.size if n is None else n, "n")))

    def taken(self, rows: Array) -> StudyDesign:
        place = rows % (self.size or 1)
        return replace(
            self,
            predictors={name: p.taken(place) for name, p in self.predictors.items()},
            covariates={name: values[place] for name, values in self.covariates.items()},
            censor_times=None
            if self.censor_times is None
            else self.censor_times.take(rows, mode="wrap"),
            size=len(rows),
        )

    @property
    def spec(self) -> Spec:
        """Of the values before they are censored."""
        return replace(self.definition.spec, censored_at=None)

    @property
    def uniforms(self) -> int:
        """The random numbers that one observation takes."""
        return len(self.spec.variables) + (self.censoring is not None)

    def outline(self) -> Problem:
        """The coefficients' names and ranges, without data."""
        return without_data(module_of(self.spec).kernel, self.predictors)

    def read_truth(self, truth: Any) -> Array:
        outline = self.outline()
        theta = read_points(truth, outline.names, "The truth")
        if theta.ndim > 1:
            raise ArgumentError("The truth is one point.")
        for name, value, lower, upper in zip(
            outline.names, theta, outline.ranges.lower, outline.ranges.upper
        ):
            if not lower < value < upper:
                raise ArgumentError(f"{name} = {value:g} is outside ({lower:g}, {upper:g}).")
        return theta

    def sampler(self, theta: Array, is_reused: bool = False) -> Sampler:
        local = [values[:, 0] for values in self.outline().local(theta[:, None])]
        given = np.broadcast_arrays(np.empty(self.size or 1), *local, *self.covariates.values())
        return Sampler(self.spec, np.array(given[1:]), is_reused)

    def draw(self, sampler: Sampler, u: Array) -> Array:
        """By (variable, sample, observation), with any random censoring times last."""
        if self.censoring is None:
            return sampler.draw(u)
        return np.array([*sampler.draw(u[:-1]), self.censoring.ppf(u[-1])])

    def dataset(self, values: Array, with_times: bool = False) -> Dataset:
        """As a user would have it: random times are known only where they struck."""
        times, event = self.censor_times, None
        if self.censoring is not None and with_times:
            times = values[-1]
        elif self.censoring is not None:
            values, event = values.min(axis=0, keepdims=True), values[0] <= values[-1]
        data = dict(zip(self.spec.variables, values)) | dict(self.covariates)
        return Dataset(data, X=self.predictors or None, event=event, censor_times=times)

    def as_given(self, values: Array) -> tuple[Array, dict[str, Any]]:
        """One sample for a user's own estimator, and whatever else describes it, by keyword."""
        data = observe(self.definition, self.dataset(values))
        options: dict[str, Any] = dict(self.covariates)
        if self.predictors:
            options["X"] = next(iter(self.predictors.values())).matrix
        if data.cells is not None:
            options["event"] = data.cells.is_exact
        seen = values[: len(self.spec.variables)] if data.cells is None else data.values
        return (seen[0] if len(seen) == 1 else seen.T).copy(), options

    def sets(self, values: Array, rows: Array | None = None) -> Read:
        """Samples by (variable, sample, observation). `rows` are the design's that each one has."""
        size, count, n = values.shape
        places = np.broadcast_to(np.arange(n), (count, n)) if rows is None else rows

        def reading(part: range) -> Observations:
            span = slice(part.start, part.stop)
            design = self.taken(places[span].ravel()) if self._varies else self
            long = design.dataset(values[:, span].reshape(size, -1))
            return observe(self.definition, long, n * np.arange(len(part) + 1))

        return Read.in_halves(self.definition, range(count), reading)

    @property
    def _varies(self) -> bool:
        return bool(self.predictors or self.covariates) or self.censor_times is not None


def uniforms(key: tuple[int, ...], first: int, count: int, shape: tuple[int, int]) -> Array:
    """By (variable, sample, observation). Sample k has its own stretch of the stream for `key`."""
    stream = np.random.PCG64(key).advance(first * shape[0] * shape[1])
    return np.random.Generator(stream).random((count, *shape)).swapaxes(0, 1)


def sample(
    model: Definition, truth: Any, n: int | None, replicates: int | None, seed: int, **given: Any
) -> Array:
    """The values that a study with this seed draws, before any censoring."""
    design = StudyDesign.of(model, **given).of_size(n)
    count, size = whole(1 if replicates is None else replicates, "replicates"), design.size or 1
    u = uniforms((whole(seed, "seed", 0), size), 0, count, (design.uniforms, size))
    values = np.moveaxis(design.sampler(design.read_truth(truth), True).draw(u), 0, 2)
    values = values[..., 0] if len(u) == 1 else values
    return values[0] if replicates is None else values


@dataclass(frozen=True, eq=False)
class _ModelLaw:
    spec: Spec
    theta: Array

    def ppf(self, u: Array) -> Array:
        return Sampler(self.spec, self.theta[:, None]).draw(u[None])[0]


def _censoring_law(times: Any) -> Any:
    if isinstance(times, tuple | list) and len(times) == 2 and isinstance(times[0], Definition):
        design = StudyDesign.of(times[0])
        if design.uniforms > 1 or design.spec.previous:
            raise ArgumentError("Censoring times need a model of one independent variable.")
        return _ModelLaw(design.spec, design.read_truth(times[1]))
    return times if hasattr(times, "ppf") else None
