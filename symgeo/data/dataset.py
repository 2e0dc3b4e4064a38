"""The data as the user gave them, and the checked observations that they are."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from symgeo.data.binding import kernel_for
from symgeo.data.censoring import read_cells, read_window, unpacked
from symgeo.errors import ArgumentError, DataError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.observations import Observations, Predictor
from symgeo.runtime.problem import check_predictors, coefficient_names
from symgeo.specification.definition import Definition
lazy from symgeo.data.formulas import read_formula


@dataclass(frozen=True, eq=False)
class Dataset:
    """An option with a value for each row may also be one number, or the name of a column."""

    data: Any
    #: The column that holds the variable, if it goes by another name.
    column: str | None = None
    #: The design matrix of a regression without a formula; for several, a mapping by parameter.
    X: Any = None
    offset: Any = None
    weights: Any = None
    #: 1 where the value was observed, 0 where it is only known to be larger.
    event: Any = None
    #: The value lies in (data, upper]; it is exact where the two are equal.
    upper: Any = None
    #: When each unit would have been right-censored, had it lasted.
    censor_times: Any = None
    #: (left, right): a value outside would not have been recorded at all.
    truncation: Any = None

    # The options below are for `options.resolve`, which turns them into those above.
    #: 1 where the value is only known to be at most what is written.
    below: Any = None
    #: Only the values beyond it are fitted, by their excesses.
    threshold: Any = None
    #: The values are lows, and their negatives are fitted.
    minima: bool = False
    #: What becomes of a row with a missing value: "refuse" or "drop".
    missing: str = "refuse"
    #: The values that stand for missing. If it is empty, none is even suspected to.
    missing_codes: Any = None
    #: What plots call the variable. By default it is the name of its column.
    label: str | None = None


#: The names of the options that describe the data.
OPTIONS = [option.name for option in fields(Dataset)[1:]]


def observe(definition: Definition, dataset: Dataset, bounds: Array | None = None) -> Observations:
    """Check resolved data against a model. With `bounds`, they are several sets laid end to end."""
    spec, table = definition.spec, dataset.data
    data, upper = unpacked(_observed(definition, dataset), dataset.upper)
    is_censored = upper is not None or dataset.event is not None or bool(spec.censored_at)
    is_censored |= dataset.censor_times is not None
    kernel = kernel_for(spec, is_censored, dataset.truncation is not None)
    rows = intake.read_rows(kernel, data)
    size, variables = rows.shape[1], len(spec.variables)
    weights = intake.frequency_weights(dataset.weights, table, size)
    if spec.previous and weights is not None:
        raise ArgumentError("A Markov model takes no weights: its rows depend on each other.")
    predictors = predictors_of(definition, dataset)
    check_predictors(predictors, size)
    cells = window = None
    if is_censored:
        limits = spec.censored_at
        cells = read_cells(kernel, rows, table, upper, dataset.event, dataset.censor_times, limits)
        if upper is not None or not (cells.lower == rows[0]).all():
            rows = np.concatenate([cells.values[None], rows[1:]])
    intake.check_rows(kernel, rows, True if cells is None else cells.is_exact)
    if dataset.truncation is not None:
        window = read_window(kernel, dataset.truncation, table, rows[0], cells)
    bounds = np.array([0, size]) if bounds is None else bounds
    parts = rows[:variables], rows[variables:], bounds, weights, predictors, cells, window
    return Observations(*parts).as_transitions() if spec.previous else Observations(*parts)


def predictors_of(
    definition: Definition, dataset: Dataset, like: Any = None
) -> dict[str, Predictor]:
    """With `like`, formulas are applied as they were to that table."""
    formulas = dict(definition.formulas)
    plain = [name for name, _ in definition.spec.links if name not in formulas]
    given = dataset.X
    if given is not None and not (isinstance(given, Mapping) and set(given) == set(plain)):
        given = dict.fromkeys(plain[:1] or ["X"], given)
    if set(given or ()) != set(plain):
        raise ArgumentError(
            f"Give X, a design matrix for each of {', '.join(plain)}."
            if plain
            else "X is for a model from `regress()` that has no formula."
        )
    predictors = {}
    for name, _ in definition.spec.links:
        if name in formulas:
            predictors[name] = read_formula(formulas[name]).predictor(dataset.data, like)
            if name == definition.spec.shift:
                predictors[name] = predictors[name].without("Intercept")
        else:
            predictors[name] = Predictor.from_array(given[name])
    if dataset.offset is not None:
        if not predictors:
            raise ArgumentError("An offset needs a regression: use `model.regress` first.")
        name, first = next(iter(predictors.items()))
        offset = intake.per_row(dataset.offset, dataset.data, len(first.matrix), "offset")
        predictors[name] = replace(
            first, offset=offset + (0 if first.offset is None else first.offset)
        )
    return _less_held(definition, predictors) if definition.held else predictors


def _less_held(definition: Definition, predictors: dict[str, Predictor]) -> dict[str, Predictor]:
    """A coefficient that is held moves its column into the offset."""
    held, names = dict(definition.held), coefficient_names(list(predictors), predictors)
    if unknown := held.keys() - set(names):
        raise ArgumentError(
            f"{min(unknown)!r} cannot be held. The coefficients are {', '.join(names)}."
        )
    values, result = iter([held.get(name, np.nan) for name in names]), {}
    for parameter, (matrix, columns, offset) in (
        (k, vars(x).values()) for k, x in predictors.items()
    ):
        own = np.fromiter(values, float, len(columns))
        free = np.isnan(own)
        offset = matrix @ np.nan_to_num(own) + (0 if offset is None else offset)
        result[parameter] = Predictor(matrix[:, free], np.array(columns)[free].tolist(), offset)
    return result


def _observed(definition: Definition, dataset: Dataset) -> Any:
    """The data, with the variable under the model's name for it."""
    spec, table = definition.spec, dataset.data
    values = None if dataset.column is None else intake.column(table, dataset.column)
    for _, text in definition.formulas:
        if values is None and (formula := read_formula(text)).response is not None:
            values = formula.response_of(table)
    if values is None:
        return table
    if len(spec.variables) > 1:
        raise DataError(f"Name the columns of the data {', '.join(spec.variables)}.")
    return {spec.variables[0]: values} | {
        name: intake.column(table, name) for name in spec.covariates
    }
