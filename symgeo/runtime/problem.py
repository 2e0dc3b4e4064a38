"""A module bound to data sets: the one-form Psi_n, with the names and ranges of its parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import ArgumentError, DataError
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime import intake
from symgeo.runtime.description import Description
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.likelihood import Likelihood
from symgeo.runtime.methods import Method
from symgeo.runtime.observations import Observations, Predictor
from symgeo.runtime.provider import OneForm
from symgeo.runtime.rows import Design, Rows
from symgeo.runtime.samples import Samples, Summary

MAX_COEFFICIENTS = 250
_QUADRATURE = 3000  # nanoseconds
_ITSELF = Predictor(np.ones((1, 1)), [])


@dataclass(frozen=True, eq=False)
class Scheme:
    """What might have been seen. The geometry is summed over it, and not over the data."""

    planned: Observations
    #: The observed rows. If each may cost a quadrature, they are without repeats.
    seen: Observations
    #: For each data set, how its scheme was chosen, in words.
    descriptions: list[str]


class Directions(NamedTuple):
    """How each row moves with its own parameters, by (parameter, row)."""

    values: Array
    #: They are Fraser and Reid's, in the sample space, and not Severini's, which are the scores.
    in_sample: bool


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays with an entry for each data set have that axis last."""

    kernel: Kernel
    observations: Observations
    names: list[str]
    #: For each coefficient, the parameter of a row that it belongs to.
    owner: Array
    #: For each parameter of a row, its first coefficient; and last, their number.
    firsts: Array
    #: Where the geometry exists, and the declared ranges, which may be wider.
    chart: Chart
    ranges: Chart
    circular: Array
    #: The number of observations in each data set, and a_n ** -2.
    sizes: Array
    information: Array
    #: Covariates are centred for accuracy. The user's coefficients are `basis @ theta`.
    centres: Array | None = None
    basis: Array | None = None
    #: Finds the scheme of censored or truncated data.
    planner: Callable[[Problem], Scheme] | None = None

    @property
    def model(self) -> Description:
        return self.kernel.description  # type: ignore[no-any-return]

    @property
    def lower(self) -> Array:
        return self.chart.lower  # type: ignore[no-any-return]

    @property
    def upper(self) -> Array:
        return self.chart.upper  # type: ignore[no-any-return]

    @property
    def predictors(self) -> Mapping[str, Predictor]:
        return self.observations.predictors

    @property
    def is_discrete(self) -> bool:
        return "discrete" in self.model.kinds

    @property
    def has_moving_ends(self) -> bool:
        """Whether an end of the support can meet a value, which could then be censored."""
        model = self.model
        is_plain = model.is_likelihood and model.kinds == ["continuous"] and not model.markov
        return model.constrained and is_plain

    @cached_property
    def scheme(self) -> Scheme | None:
        return None if self.planner is None else self.planner(self)

    @property
    def costs(self) -> tuple[float, float]:
        """Roughly the nanoseconds of one evaluation: of the one-form, and of the geometry."""
        model, data = self.model, self.observations
        count, size = data.lengths.mean(), len(self.names)
        per_row, per_point = (2.0 + _QUADRATURE * integrals for integrals in model.integrals)
        if not model.by_rows:
            return 10 + count * per_row * (model.size("columns") > model.means), 10 + per_point
        if data.cells is not None:
            per_row *= float(np.mean(~data.cells.is_exact)) + 1e-3
        planned = self.scheme.planned.lengths.mean() if self.scheme else count
        return count * (per_row + size / 8), planned * (per_point + size**2 / 16)

    def alone(self, k: int) -> Problem:
        """One of the data sets, in the same coordinates."""
        if self.observations.count == 1:
            return self
        sets = np.array([k])
        numbers = {"sizes": self.sizes[sets], "information": self.information[sets]}
        return replace(self, observations=self.observations.taken(sets), **numbers)  # type: ignore[arg-type]

    def one_form(self) -> OneForm:
        """Psi_n with its expected geometry. It is made anew, since an object serves one thread."""
        gain = self.sizes[0] / self.information[0]
        if not self.model.by_rows:
            return Samples(self._summary, gain)
        return Rows(self.kernel, *self._designs, self.owner, self.firsts, self.sizes, gain)

    def form(self, method: Method, own: Kernel | None = None, moving: bool = False) -> OneForm:
        """The one-form with the field V of a method. `own` holds a user's drift, prior or loss."""
        form = self.one_form()
        medians = None
        if method.field == "median":
            medians = np.eye(len(self.names)) if self.basis is None else self.basis
        levi_civita, mixture, bias, force = method.weights
        bias *= not self.model.is_likelihood
        form.set_field(method.tau, (levi_civita, mixture, bias, force), medians, own, moving)
        return form

    def likelihood(self, chart: Chart, directions: Directions | None = None) -> Likelihood:
        """The log likelihood, with the geometry that its own rows give."""
        data = self.observations
        return Likelihood(
            self.kernel, self.rows, data.weights, data.bounds, self.sizes, self._columns,
            self.owner, chart, directions,
        )  # fmt: skip

    def local(self, theta: Array, predictors: Mapping[str, Predictor] | None = None) -> list[Array]:
        """The module's own parameters at reported coefficients: each is (rows or 1, points)."""
        predictors = self.predictors if predictors is None else predictors
        values, first = [], 0
        for name in self.model.parameters:
            predictor = predictors.get(name) or _ITSELF
            span = slice(first, first := first + predictor.matrix.shape[1])
            offset = 0.0 if predictor.offset is None else predictor.offset[:, None]
            values.append(predictor.matrix @ theta[span] + offset)
        return values

    def plain_form(self, chart: Chart) -> OneForm:
        """Psi_n, with the geometry of its own rows where the expected one would need a scheme."""
        return self.likelihood(chart) if self.planner else self.one_form()

    def by_row(self, theta: Array, sets: Array) -> Array:
        """The module's own parameters of each row, given a point for each of some data sets.

        They are NaN in the rows of the others.
        """
        every = np.empty((len(theta), self.observations.count))
        every[:], every[:, sets] = np.nan, theta
        spread = every.repeat(self.observations.lengths, 1)
        if self._columns is None:
            return spread
        local, columns = np.split(self._columns, [len(self.model.parameters)])
        return local + np.add.reduceat(columns * spread, self.firsts[:-1])

    def gaps(self, theta: Array, sets: Array) -> Array:
        """By (side, row): how far each exact value is from an end of the support that can move."""
        data = self.observations
        ends = self.kernel("support", *self.by_row(theta, sets), *data.covariates)
        moves = ends != self.kernel("hull", *data.values, *data.covariates)
        moves &= True if data.cells is None else data.cells.is_exact
        moves &= True if data.weights is None else data.weights > 0
        return np.where(moves & np.isfinite(ends), np.abs(ends - data.values), np.inf)

    def reported(self, theta: Array) -> Array:
        return theta if self.basis is None else np.tensordot(self.basis, theta, 1)

    @cached_property
    def rows(self) -> Array:
        """The observations, as the module's routines take them."""
        return self.observations.stacked()

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self.kernel, self.rows, self.observations.bounds, self.observations.weights)

    @cached_property
    def _designs(self) -> tuple[Design, Design]:
        def design(data: Observations) -> Design:
            offsets, columns = self._design_columns(data)
            weights = np.ones(1) if data.weights is None else data.weights
            head = [
                weights,
                *offsets,
                *(self.rows if data is self.observations else data.stacked()),
            ]
            centres = np.zeros(len(columns)) if self.centres is None else self.centres
            return Design(data.bounds, head + columns, [0.0] * len(head) + centres.tolist())

        if self.scheme is None:
            return (design(self.observations),) * 2
        return design(self.scheme.seen), design(self.scheme.planned)

    @cached_property
    def _columns(self) -> Array | None:
        """A regression's offsets, then its centred columns."""
        if not self.predictors:
            return None
        offsets, columns = self._design_columns(self.observations)
        result = np.empty((len(offsets) + len(columns), self.observations.bounds[-1]))
        for row, values in zip(result, offsets + columns):
            row[:] = values
        if self.centres is not None:
            result[len(offsets) :] -= self.centres[:, None]
        return result

    def _design_columns(self, data: Observations) -> tuple[list[Array], list[Array]]:
        parts = [data.predictors.get(name) or _ITSELF for name in self.model.parameters]
        offsets = [np.zeros(1) if part.offset is None else part.offset for part in parts]
        return offsets, [column for part in parts for column in part.matrix.T]


def bind(kernel: Kernel, observations: Observations, centred: bool = False) -> Problem:
    """Bind a module to observations that have been checked against it."""
    model, predictors, weights = kernel.description, observations.predictors, observations.weights
    sizes = observations.lengths.astype(float) if weights is None else observations.totals(weights)
    spans = [len(predictors[name].names) if name in predictors else 1 for name in model.parameters]
    if not 0 < min(spans) <= sum(spans) <= MAX_COEFFICIENTS:
        raise DataError(f"A predictor needs a column, and all may have {MAX_COEFFICIENTS} at most.")
    owner, firsts, chart, ranges, circular = _layout(kernel, tuple(spans))
    problem = Problem(
        kernel,
        observations,
        coefficient_names(model.parameters, predictors),
        owner,
        firsts,
        chart,
        ranges,
        circular,
        sizes,
        sizes,
    )
    if not (centred and predictors):
        return problem
    basis = centres = None
    for name, start in zip(model.parameters, firsts.tolist()):
        if name in predictors and (found := _centring(predictors[name].matrix)):
            if basis is None or centres is None:
                basis, centres = np.eye(len(owner)), np.zeros(len(owner))
            intercept, middles = found
            span = slice(start, start + len(middles))
            centres[span] = middles
            basis[start + intercept, span] -= middles / predictors[name].matrix[0, intercept]
    return problem if basis is None else replace(problem, centres=centres, basis=basis)


@lru_cache(maxsize=256)
def _layout(kernel: Kernel, spans: tuple[int, ...]) -> tuple[Array, Array, Chart, Chart, Array]:
    """The fields of a `Problem` that depend only on how many coefficients each parameter has."""
    model, owner = kernel.description, np.repeat(np.arange(len(spans), dtype=np.intc), spans)
    chart, ranges = (Chart(*np.array(model.ends(declared))[:, owner]) for declared in (False, True))
    firsts = np.cumsum([0, *spans], dtype=np.intc)
    return owner, firsts, chart, ranges, np.array(model.circular)[owner]


def without_data(kernel: Kernel, predictors: Mapping[str, Predictor] | None = None) -> Problem:
    """For the geometry and the coefficients' names alone: the one-form itself is NaN."""
    model = kernel.description
    size = max((len(x.matrix) for x in (predictors or {}).values()), default=1)
    rows = np.full((len(model.variables + model.covariates) + model.markov, size), np.nan)
    return bind(
        kernel, Observations.one_set(rows, len(model.variables), predictors=predictors or {})
    )


def coefficient_names(parameters: Sequence[str], predictors: Mapping[str, Predictor]) -> list[str]:
    """Columns go by their own names, unless that would be ambiguous."""
    for prefixed in (len(predictors) > 1, True):
        names = [
            f"{name}:{column}" if prefixed and name in predictors else column
            for name in parameters
            for column in (predictors[name].names if name in predictors else [name])
        ]
        if len(set(names)) == len(names):
            return names
    raise DataError(f"Two columns of the design have the same name: {', '.join(names)}.")


def check_predictors(predictors: Mapping[str, Predictor], size: int) -> None:
    """Refuse a design that has the wrong number of rows, or a missing value."""
    for name, predictor in predictors.items():
        if len(predictor.matrix) != size:
            raise DataError(
                f"There are {size} observations, but X has {len(predictor.matrix)} rows."
            )
        if not np.isfinite(predictor.matrix.sum()):
            for label, values in zip(predictor.names, predictor.matrix.T):
                intake.refuse_missing(values, label)
        if predictor.offset is not None:
            intake.refuse_missing(predictor.offset, f"the offset of {name}")


def _centring(matrix: Array) -> tuple[int, Array] | None:
    """If a matrix has an intercept: its place, and the middles to take from the other columns.

    Only a column far from zero gains, and the others keep their meaning.
    """
    columns = np.sort(matrix[:64].T)
    ends = list(zip(columns[:, 0].tolist(), columns[:, -1].tolist())) if len(matrix) else []
    middles = [(low + high) / 2 * (abs(low + high) > 8 * (high - low)) for low, high in ends]
    for k, (low, high) in enumerate(ends if sum(map(bool, middles)) > 1 else ()):
        if low == high != 0 and (matrix[:, k] == low).all():
            middles[k] = 0.0
            return k, np.array(middles)
    return None


def read(kernel: Kernel, data: Any, X: Any = None, weights: Any = None) -> Problem:
    """Bind a module to complete observations, and for a regression to a design matrix."""
    model = kernel.description
    if model.cells or model.truncated or len(model.linked) != (X is not None):
        needs = "X, its design matrix" if X is None else "no X"
        raise ArgumentError(f"This module takes {needs}. For more, use the model's own `simulate`.")
    rows = intake.read_rows(kernel, data)
    intake.check_rows(kernel, rows)
    predictors = {name: Predictor.from_array(X) for name in model.linked}
    check_predictors(predictors, rows.shape[1])
    observations = Observations.one_set(rows, len(model.variables), predictors=predictors)
    observations = observations.as_transitions() if model.markov else observations
    weights = intake.frequency_weights(weights, data, observations.bounds[-1])
    problem = bind(kernel, replace(observations, weights=weights))
    if not problem.sizes[0]:
        raise DataError("There are too few distinct values: the data are empty.")
    return problem
