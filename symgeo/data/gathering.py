"""The columns that a fit reads, copied out of whatever the user gave, and with text interpreted."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from symgeo.data import conditions, entries
from symgeo.data.censoring import sides_of, unpacked
from symgeo.data.codes import refuse_likely_codes, without_codes
from symgeo.data.dataset import Dataset
from symgeo.data.ledger import Ledger, rows_in_words
from symgeo.errors import ArgumentError, DataError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.specification.definition import Definition
from symgeo.specification.spec import Spec
lazy from symgeo.data.formulas import Formula, read_formula, with_dot_as

FLAGS = ("event", "below")
AMOUNTS = ("weights", "offset", "censor_times")

#: How far shares that were rounded for print may be from adding up to 1.
_ROUNDING = 0.02


def formulas_of(definition: Definition) -> list[Formula]:
    if not definition.formulas:
        return []
    return [read_formula(text) for _, text in definition.formulas]


def response_of(definition: Definition) -> Formula | None:
    """The first formula that has a left side."""
    return next((x for x in formulas_of(definition) if x.response is not None), None)


def is_discrete(spec: Spec) -> bool:
    return ".." in spec.support[0]


def is_binary(spec: Spec) -> bool:
    return "".join(spec.support[0].split()) == "0..1"


def columns_named(definition: Definition, dataset: Dataset) -> list[str]:
    """The columns that the model and the options name, apart from the model's own variables."""
    table = intake.columns_of(dataset.data) if intake.is_table(dataset.data) else {}
    options = [getattr(dataset, name) for name in ("column", "upper", *AMOUNTS)]
    names = [x for x in (*options, *sides_of(dataset.truncation)) if isinstance(x, str)]
    for text in (getattr(dataset, name) for name in FLAGS):
        if isinstance(text, str):
            condition = conditions.condition_of(text, table)
            compared = conditions.columns_compared(condition) if condition else [text]
            names += [name for name in compared if name in table]
    names += [name for formula in formulas_of(definition) for name in sorted(formula.columns)]
    return list(dict.fromkeys([*names, *definition.spec.covariates]))


def without_dots(definition: Definition, dataset: Dataset) -> Definition:
    """The dot of a formula stands for the columns that have no other role."""
    if not any(formula.has_dot for formula in formulas_of(definition)):
        return definition
    if not intake.is_table(dataset.data):
        raise DataError("A formula needs a table: a data frame or a mapping of columns.")
    table, response = intake.columns_of(dataset.data), response_of(definition)
    roles = columns_named(Definition(definition.spec), dataset)
    roles += response.response_columns if response else definition.spec.variables
    # A table from a file finds a name in any letter case.
    folded = {name.casefold() for name in roles if name not in list(table)}
    others = [x for x in table if x not in roles and str(x).casefold() not in folded]
    formulas = tuple((name, with_dot_as(text, others)) for name, text in definition.formulas)
    return Definition(definition.spec, formulas, definition.rate, definition.held)


@dataclass(frozen=True)
class ColumnReader:
    """Copies columns and options out of one table."""

    table: Mapping[Any, Any] | None
    codes: Any
    ledger: Ledger

    def values(self, given: Any, label: str) -> Any:
        """A column by its name, or the values themselves, as a typed copy."""
        values = intake.named(self.table, given) if isinstance(given, str) else given
        if intake.is_table(values):
            values = intake.numbers(values, label)
        try:
            values = intake.typed(values)
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(f"The values of {label} must be real numbers: {error}.") from None
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim != 1:
            raise DataError(f"{label} must be a list of numbers, but its shape is {values.shape}.")
        return without_codes(values, self.codes).copy()

    def amounts(self, given: Any, label: str, open_end: float = math.nan) -> Any:
        """An option that is None, a number, or a number for each row. * is its `open_end`."""
        if given is None or _is_scalar(given):
            return given and intake.numbers([given], label)[0].item()
        values = self.values(given, label)
        numbers, relations = _interpreted(values, label)
        if relations is not None:
            is_open = (relations == entries.OPEN) & (open_end == open_end)
            intake.refuse_rows((relations != "") & ~is_open, f"of {label} not a number", values)
            numbers[is_open] = open_end
        return numbers

    def flags(self, given: Any, option: str) -> Any:
        if given is None or _is_scalar(given):
            return self.amounts(given, option)
        name = given if isinstance(given, str) else None
        if name and (condition := conditions.condition_of(name, self.table)):
            flags = conditions.holds(condition, lambda column: self.values(column, repr(column)))
            rule = f"{name} holds"
        else:
            flags, words = conditions.flags_of(self.values(given, option), option, name)
            rule = f"{name or option} is {' or '.join(map(repr, words))}" if words else ""
        if rule:
            meaning = "observed, and the others are right" if option == "event" else "left"
            self.ledger.note(
                f"{rule} in {np.count_nonzero(flags == 1)} of {len(flags)} rows. "
                f"These are {meaning}-censored."
            )
        return flags

    def matrices(self, given: Any) -> Any:
        """A design matrix, which may be a table, or a mapping of them by parameter."""
        if intake.is_table(given):
            return {name: self.matrices(x) for name, x in intake.columns_of(given).items()}
        matrix = intake.numbers(given, "X", 1 if np.ndim(given) == 1 else 2)
        return without_codes(matrix, self.codes).copy()


def _is_scalar(given: Any) -> bool:
    is_number = isinstance(given, int | float | np.number | np.bool_) or hasattr(given, "as_tuple")
    return is_number or (isinstance(given, np.ndarray) and not given.ndim)


def _interpreted(values: Any, label: str) -> tuple[Array, Array | None]:
    """The numbers of a typed column, and the relation of each, like < or *, if any has one."""
    if values.dtype.kind != "O":
        return intake.numbers(values, label), None
    cells = np.asarray(values, object)
    numbers = entries.plain_numbers(cells)
    odd = np.flatnonzero(np.isnan(numbers))
    odd = odd[~intake.is_missing(values[odd])]
    relations, bounds = {}, {}
    for cell in dict.fromkeys(cells[odd]):
        text = str(cell).strip()
        relation, number = entries.bound(text)
        relations[cell] = text if text == entries.OPEN else relation
        bounds[cell] = entries.plain_number(number.replace("−", "-"))
        if math.isnan(bounds[cell]) and text != entries.OPEN and not entries.is_missing(text):
            problem = f"of {label} not a real number"
            intake.refuse_rows(cells == cell, problem, cells, entries.remedy(text))
    numbers[odd] = entries.mapped(cells[odd], bounds, float)
    written = np.full(len(cells), "", "U2")
    written[odd] = entries.mapped(cells[odd], relations)
    return numbers, written if any(relations.values()) else None


def gathered(definition: Definition, dataset: Dataset, ledger: Ledger) -> Dataset:
    """The data as a dict of the columns that are read, and each option as numbers.

    `column` names the variable, unless there are several or a formula computes it. Censoring
    that is written in its cells has gone into `upper`. A missing value is NaN or None.
    """
    data, upper = unpacked(dataset.data, dataset.upper)
    if upper is not None and (dataset.event is not None or dataset.below is not None):
        option = "below" if dataset.event is None else "event"
        raise ArgumentError(f"Give `{option}`, or `upper` or CensoredData, but not both.")
    table = intake.columns_of(data) if intake.is_table(data) else None
    reader = ColumnReader(table, dataset.missing_codes, ledger)
    formulas, spec = formulas_of(definition), definition.spec
    variables = _variables(definition, dataset.column, data, reader)
    column = next(iter(variables)) if len(variables) == 1 else None
    named = [name for x in formulas for name in sorted(x.covariates if variables else x.columns)]
    columns = {x: reader.values(x, repr(x)) for x in named if x not in variables}
    columns |= {name: reader.amounts(name, name) for name in spec.covariates}
    upper = reader.amounts(upper, "upper", math.inf)
    if column is not None:
        variables[column], upper = _ends(spec, variables[column], upper, column, ledger)
    columns |= variables
    sides = zip(sides_of(dataset.truncation), (-math.inf, math.inf))
    result = replace(
        dataset,
        data=columns,
        column=column,
        upper=upper,
        X=None if dataset.X is None else reader.matrices(dataset.X),
        truncation=tuple(reader.amounts(x, "truncation", end) for x, end in sides) or None,
        **{name: reader.flags(getattr(dataset, name), name) for name in FLAGS},
        **{name: reader.amounts(getattr(dataset, name), name) for name in AMOUNTS},
    )
    _check_lengths(result)
    if dataset.missing_codes is None or np.size(dataset.missing_codes):
        levels = {name for formula in formulas for name in formula.level_columns}
        _refuse_codes(result, levels, ledger.bounds)
    return result


def _variables(
    definition: Definition, column: str | None, data: Any, reader: ColumnReader
) -> dict[str, Any]:
    """The columns of what was observed: none, if a formula computes it."""
    names, table = definition.spec.variables, reader.table
    if column is None and (formula := response_of(definition)) is not None:
        if table is None:
            raise DataError(
                f"The formula {formula.text!r} needs a table: a data frame or a mapping of columns."
            )
        if (column := formula.response_column) is None:
            return {}
    if column is not None:
        if len(names) > 1:
            raise DataError(f"Name the columns of the data {', '.join(names)}.")
        return {str(column): reader.values(intake.named(table, column), repr(column))}
    if len(names) == 1 and table is None:
        if isinstance(data, str | PathLike):
            raise DataError("The data must be numbers. To read a file, use symgeo.read_table.")
        return {names[0]: reader.values(data, "the data")}
    if table is None:
        matrix = without_codes(intake.numbers(data, "the data", 2), reader.codes)
        if matrix.shape[1] == len(names) + 1 and definition.spec.is_on_simplex:
            is_off = np.abs(matrix.sum(axis=1) - 1) > _ROUNDING
            intake.refuse_rows(is_off, "of the shares' sum not 1", matrix.sum(axis=1))
            matrix = matrix[:, :-1]
        if matrix.shape[1] != len(names):
            raise DataError(f"The data need a column for each of {', '.join(names)}.")
        return dict(zip(names, matrix.T.copy()))
    if len(names) == len(table) == 1:
        return {names[0]: reader.values(next(iter(table.values())), "the data")}
    read = reader.values if len(names) == 1 else reader.amounts
    return {name: read(name, name) for name in names}


def _ends(spec: Spec, values: Any, upper: Any, label: str, ledger: Ledger) -> tuple[Array, Any]:
    """Each value lies in (lower, upper], or is exact where these meet. No `upper`: all are."""
    if values.dtype.kind == "O" and is_binary(spec):
        texts = [str(level).strip() for level in conditions.levels_of(values)]
        if any(map(entries.is_word, texts)) or {"true", "false"} & set(map(str.lower, texts)):
            values, note = conditions.outcomes_of(values, label)
            ledger.note(note)
    elif values.dtype.kind == "O" and spec.name.startswith(("categorical(", "ordinal(")):
        values = _category_numbers(spec, values, label, ledger)
    lower, relations = _interpreted(values, label)
    if upper is not None:
        is_bound = False if relations is None else (relations != "") & (relations != entries.OPEN)
        advice = "With `upper`, each end is a number, or * if it is open."
        intake.refuse_rows(np.asarray(is_bound), f"of {label} not a number", values, advice)
        return _opened(lower, intake.per_row(upper, None, len(lower), "upper"), ledger)
    if relations is None:
        return lower, None
    advice = "Give the lower ends of the intervals as the data, and the others as `upper=COLUMN`."
    intake.refuse_rows(
        relations == entries.OPEN, f"of {label} written as an open end", values, advice
    )
    is_left, is_right = np.isin(relations, ("<", "<=")), np.isin(relations, (">", ">="))
    if is_discrete(spec):
        lower = np.where(np.isin(relations, ("<", ">=")), np.ceil(lower) - 1, lower)
    counts = {"left": np.count_nonzero(is_left), "right": np.count_nonzero(is_right)}
    sides = " and ".join(f"{count} as {side}-censored" for side, count in counts.items() if count)
    ledger.note(f"Of the values of {label}, read {sides}.")
    return np.where(is_left, -np.inf, lower), np.where(is_right, np.inf, lower)


def _category_numbers(spec: Spec, values: Any, label: str, ledger: Ledger) -> Any:
    """Labels, numbered from 0 in the order of their levels."""
    levels = list(conditions.levels_of(values))
    if not any(entries.is_word(str(level).strip()) for level in levels):
        return values
    if spec.support != (f"0..{len(levels) - 1}",):
        raise DataError(f"{label} has {len(levels)} categories, which do not suit {spec.name}.")
    if spec.shift and not getattr(values.dtype, "ordered", False):
        raise DataError(
            f"The order of the categories of {label} is not known. Number them from 0, or give "
            "an ordered categorical column."
        )
    ledger.note(f"The categories of {label} are, from 0: {', '.join(map(repr, levels))}.")
    numbers = {level: float(k) for k, level in enumerate(levels)}
    return np.array([numbers.get(cell, math.nan) for cell in values])


def _opened(lower: Array, upper: Array, ledger: Ledger) -> tuple[Array, Array]:
    """A missing end is an open one. A row with no end at all is missing."""
    is_blank = np.isnan(lower) | np.isnan(upper)
    is_void = is_blank & ~np.isfinite(lower) & ~np.isfinite(upper)
    if is_blank.any():
        ledger.note(
            lambda count: (
                f"Took a missing end for an open one, in {rows_in_words(count)}." * (count > 0)
            ),
            ledger.counts(is_blank & ~is_void),
        )
    lower = np.where(is_void, np.nan, np.where(np.isnan(lower), -np.inf, lower))
    return lower, np.where(np.isnan(upper), np.inf, upper)


def for_each_row(dataset: Dataset, change: Callable[[Any, str], Any]) -> Dataset:
    """A gathered data set, with `change(values, label)` for all that has a value for each row."""

    def changed(given: Any, label: str) -> Any:
        if isinstance(given, dict):
            return {name: changed(values, str(name)) for name, values in given.items()}
        if isinstance(given, tuple):
            return tuple(changed(side, label) for side in given)
        return change(given, label) if getattr(given, "ndim", 0) else given

    fields = ("data", "upper", *FLAGS, *AMOUNTS, "truncation", "X")
    return replace(dataset, **{name: changed(getattr(dataset, name), name) for name in fields})


def _check_lengths(dataset: Dataset) -> None:
    size = len(intake.of_one_length(list(dataset.data.values()))[0])

    def check(values: Any, label: str) -> None:
        if len(values) != size:
            count = (
                f"X has {len(values)} rows" if label == "X" else f"{len(values)} values of {label}"
            )
            raise DataError(f"There are {size} observations, but {count}.")

    for_each_row(dataset, check)


def _refuse_codes(dataset: Dataset, levels: set[str], bounds: Array | None) -> None:
    """`levels` are the columns whose numbers are only labels."""
    for name, values in dataset.data.items():
        if values.dtype.kind == "f" and name not in levels:
            refuse_likely_codes(values, name, bounds)
    if np.ndim(dataset.upper):
        refuse_likely_codes(dataset.upper, "upper", bounds, is_end=True)
