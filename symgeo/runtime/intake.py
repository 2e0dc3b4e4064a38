"""Users' data as checked arrays. A bad value is refused with its row, never dropped or nudged."""

import datetime
import operator
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
lazy import narwhals.stable.v2 as nw
lazy import pandas as pd
lazy from narwhals.exceptions import DuplicateError

from symgeo.errors import DataError
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.numerics.extremes import extremes
from symgeo.runtime.kernel import Kernel

#: What is surely no frame and no series, so that narwhals need not be imported to tell.
_PLAIN = (np.ndarray, np.generic, list, tuple, range, str, int, float, type(None))
_NUMBERS: tuple[type, ...] = (Real, Decimal, np.bool_, type(None))
_NONE = np.array(None)
_ROWS_SHOWN = 10


class RowError(DataError):
    """A refusal of some rows. It keeps them, so that a caller can say where they came from."""

    def __init__(
        self, problem: str, rows: Array, values: Array | None, advice: str, lines: Any = None
    ) -> None:
        super().__init__(problem, rows, values, advice, lines)
        self.problem, self.rows, self.values = problem, rows, values
        self.advice, self.lines = advice, lines

    def among(self, places: Array) -> RowError:
        """The same refusal, of rows that were taken from these `places` of a longer table."""
        return type(self)(self.problem, places[self.rows], self.values, self.advice)

    def in_file(self, lines: Array) -> RowError:
        """The same refusal, of a table whose rows are on these `lines` of a file."""
        return type(self)(self.problem, self.rows, self.values, self.advice, lines[self.rows])

    def __str__(self) -> str:
        many = len(self.rows) > 1
        shown = ", ".join(map(self._row, range(min(len(self.rows), _ROWS_SHOWN))))
        return (
            f"{len(self.rows)} value{'s' * many} {self.problem}: row{'s' * many} {shown}"
            f"{', ...' * (len(self.rows) > _ROWS_SHOWN)}, counting from 1. "
            + (self.advice or f"Correct {'them' if many else 'it'}.")
        )

    def _row(self, k: int) -> str:
        details = [] if self.lines is None else [f"line {self.lines[k]}"]
        if self.values is not None:
            value = self.values[k]
            details.append(f"{value:g}" if isinstance(value, Real) else repr(str(value)[:40]))
        return f"{self.rows[k] + 1}" + f" ({': '.join(details)})" * bool(details)


class MissingRows(RowError):
    """A refusal of rows that lack a value, or seem to."""


def refuse_rows(
    bad: Array, problem: str, values: Any = None, advice: str = "", kind: type[RowError] = RowError
) -> None:
    """Raise if any row is `bad`. `problem` completes "2 values ..."."""
    if np.count_nonzero(bad):
        rows = np.flatnonzero(bad)
        raise kind(problem, rows, None if values is None else values[rows], advice)


def _narwhal(data: Any) -> Any:
    """A frame or a series of any library, as narwhals has it. Anything else stays as it is."""
    try:
        return nw.from_native(data, pass_through=True, allow_series=True)
    except DuplicateError:
        raise DataError("Two columns of the data have the same name. Rename one.") from None


class _Columns(Mapping[Any, Any]):
    """The columns of a frame of narwhals, each fetched only when it is asked for."""

    def __init__(self, frame: Any) -> None:
        frame = frame.collect() if hasattr(frame, "collect") else frame
        self.frame, self.names = frame.to_native(), dict.fromkeys(frame.columns)

    def __getitem__(self, name: Any) -> Any:
        return self.frame[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def is_table(data: Any) -> bool:
    """Whether the data have named columns: a mapping, a frame or a structured array."""
    if isinstance(data, _PLAIN) or hasattr(type(data), "dtype"):
        return isinstance(data, np.ndarray) and data.dtype.names is not None
    return isinstance(data, Mapping) or hasattr(_narwhal(data), "collect_schema")


def columns_of(table: Any) -> Mapping[Any, Any]:
    """A table as a mapping of its columns, which are not copied. A lazy frame is collected."""
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names or ()}
    return table if isinstance(table, Mapping) else _Columns(_narwhal(table))


def column_names(table: Any) -> list[Any]:
    return list(columns_of(table))


def named(table: Any, name: str) -> Any:
    """The column of this name, in any Unicode form."""
    columns = columns_of(table) if is_table(table) else {}
    if name in columns:
        return columns[name]
    alike = [own for own in columns if compatible(own) == compatible(name)]
    if len(alike) != 1:
        found = ", ".join(map(str, columns)) or "no named columns"
        raise DataError(f"The data need a column {name!r}; they have {found}.")
    return columns[alike[0]]


def compatible(name: Any) -> str:
    """A name in the form that Python gives to identifiers, where the two signs for micro meet."""
    return unicodedata.normalize("NFKC", str(name))


def typed(values: Any) -> Any:
    """Values of any library in one of few types, which may share the memory of the original.

    Numbers are float64, with NaN for a missing one. Truths and dates keep their NumPy types.
    Labels are objects, with None for a missing one, or a pandas Categorical if they have an order.
    """
    if isinstance(values, list | tuple) and any(isinstance(item, str) for item in values):
        values = np.array(values, object)  # NumPy would make text of the numbers and the NaNs
    elif not isinstance(values, _PLAIN):
        values = _from_library(values)
    if hasattr(values, "categories"):
        return _categorical(np.asarray(values, object), values.categories, values.ordered)
    array = np.asarray(values)
    if type(values).__module__.startswith("numpy.ma"):
        is_real = array.dtype.kind in "fiub"
        array = np.where(np.ma.getmaskarray(values), np.nan if is_real else _NONE, array)
    if array.dtype.kind in "fiu":
        return array.astype(float, copy=not array.flags.aligned)
    return _from_objects(array.astype(object)) if array.dtype.kind in "OSTU" else array


def _from_library(values: Any) -> Any:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return values
    series = _narwhal(values)
    if not isinstance(series, nw.Series):
        return values
    array = series.to_numpy()
    if array.dtype.kind == "O":  # Arrow gives a label even for a null
        array = np.where(series.is_null().to_numpy(), _NONE, array)
    if isinstance(series.dtype, nw.Enum):
        return _categorical(array, series.dtype.categories, is_ordered=True)
    if series.dtype == nw.Categorical and not series.implementation.is_polars():
        labels = np.where(series.is_null(), _NONE, array)
        return _categorical(labels, series.cat.get_categories(), nw.is_ordered_categorical(series))
    return array


def _categorical(labels: Array, levels: Any, is_ordered: bool) -> Any:
    cells = {level: _composed(level) for level in levels}
    distinct = list(dict.fromkeys(cells.values()))
    return pd.Categorical(list(map(cells.get, labels)), distinct, ordered=is_ordered)


def _composed(label: Any) -> Any:
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def _from_objects(array: Array) -> Array:
    if all(issubclass(kind, _NUMBERS) for kind in set(map(type, array.flat))):
        return array.astype(float)
    # Floats are nearly all distinct, and text is not, so only the rest is looked up by kind.
    items = array.ravel()
    is_float = is_of_type(items, float)
    cells = {item: _cell(item) for item in set(items[~is_float])}
    items[~is_float] = np.fromiter(map(cells.get, items[~is_float]), object)
    is_number = is_float.copy()
    is_number[is_float] = ~np.isnan(items[is_float].astype(float))
    items[is_float & ~is_number] = None
    array = items.reshape(array.shape)
    present = [cell for cell in cells.values() if cell is not None] + [0.0] * int(is_number.any())
    if all(isinstance(cell, float) for cell in present):
        return array.astype(float)
    if all(isinstance(cell, datetime.date) for cell in present):
        return array.astype("datetime64[us]")
    if all(isinstance(cell, datetime.timedelta) for cell in present):
        return array.astype("timedelta64[us]")
    return array


def is_of_type(items: Array, kind: type) -> Array:
    """Which of an array of objects have exactly this type."""
    return np.fromiter(map(operator.is_, map(type, items), repeat(kind)), bool, len(items))


def _cell(item: Any) -> Any:
    if type(item) is str and item.isascii():
        return item
    if isinstance(item, str | bytes):
        return _composed(str(item) if isinstance(item, str) else item.decode(errors="replace"))
    # Each of NaN, NaT and the NA of pandas fails to equal itself.
    if item is None or not isinstance(same := item == item, bool | np.bool_) or not same:
        return None
    if isinstance(item, datetime.datetime):
        return item.replace(tzinfo=None)
    return np.float64(item).item() if issubclass(type(item), _NUMBERS) else item


def as_labels(times: Array) -> Array:
    """Dates or durations as text, which is the same whatever unit they were stored in."""
    texts = times.astype(f"{times.dtype.kind}8[us]").tolist()
    return np.array([str(text).removesuffix(" 00:00:00") for text in texts], object)


def bare(values: Any) -> Any:
    """A series or a list of plain numbers as an array. Anything else stays as it is."""
    if isinstance(values, list | tuple):
        is_plain = set(map(type, values)) <= {float, int, bool, np.float64, np.int64}
    else:
        dtype = getattr(type(values), "dtype", None) and values.dtype
        is_plain = isinstance(dtype, np.dtype) and not isinstance(values, _PLAIN)
    return array if is_plain and (array := np.asarray(values)).dtype.kind in "fiub" else values


def is_missing(values: Any) -> Array:
    """Which values of a typed column are missing."""
    if hasattr(values, "categories"):
        return np.asarray(values.isna())
    return (values != values) | (values.dtype == object and np.equal(values, _NONE))


def numbers(values: Any, label: str, dimensions: int = 1) -> Array:
    """`values` as floats, with masked and missing ones as NaN."""
    if type(values) is np.ndarray and values.dtype == float and values.ndim == dimensions:
        return values if values.flags.aligned else values.copy()
    if is_table(values):
        columns = [numbers(column, label) for column in columns_of(values).values()]
        values = np.transpose(of_one_length(columns))
    try:
        array = np.asarray(typed(values))
        if array.dtype.kind in "cmMV":
            raise TypeError(f"they are of type {array.dtype}")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"The values of {label} must be real numbers: {error}.") from None
    if dimensions == 1 and array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != dimensions:
        kind = "a list of numbers" if dimensions == 1 else "a matrix"
        raise DataError(f"{label} must be {kind}, but its shape is {array.shape}.")
    return array


def of_one_length(columns: list[Any]) -> list[Any]:
    if len({len(values) for values in columns}) > 1:
        raise DataError(f"The columns differ in length: {[len(values) for values in columns]}.")
    return columns


def column(table: Any, name: str) -> Array:
    return numbers(named(table, name), repr(name))


def per_row(values: Any, table: Any, size: int, label: str) -> Array:
    """An option that is a column's name, one number, or a number for each row."""
    if isinstance(values, str):
        values = column(table, values)
    array = numbers(np.full(size, values) if np.ndim(values) == 0 else values, label)
    if len(array) != size:
        raise DataError(f"There are {size} observations, but {len(array)} values of {label}.")
    return array


def refuse_missing(values: Array, label: str) -> None:
    refuse_rows(~np.isfinite(values), f"of {label} missing or infinite", values)


def frequency_weights(weights: Any, table: Any, size: int) -> Array | None:
    if weights is None:
        return None
    array = per_row(weights, table, size, "weights")
    refuse_rows(~((array >= 0) & (array < np.inf)), "of weights negative or missing", array)
    return np.ascontiguousarray(array)


def read_rows(kernel: Kernel, data: Any) -> Array:
    """The model's variables and then its covariates, one in each row of the result."""
    model = kernel.description
    variables = model.variables
    if is_table(data):
        present = column_names(data)
        names = present if len(present) == len(variables) == 1 else variables
        columns = [column(data, name) for name in names]
    elif len(variables) == 1:
        columns = [numbers(data, "the data")]
    else:
        columns = list(numbers(data, "the data", 2).T)
        if len(columns) != len(variables):
            raise DataError(f"The data need a column for each of {', '.join(variables)}.")
    columns += [column(data, name) for name in model.covariates]
    return np.ascontiguousarray(columns[0][None] if len(columns) == 1 else of_one_length(columns))


def check_rows(kernel: Kernel, rows: Array, exact: Array | bool = True) -> None:
    """Refuse what no value of the parameters could have produced.

    A censored value, which is not `exact`, may lie on an end of the support.
    """
    model = kernel.description
    names, size = model.variables + model.covariates, len(model.variables)
    if not rows.shape[1]:
        return
    if len(names) == 1 and not model.markov:  # nearly always, one pass shows that all is well
        (least, most), (low, high) = _support(kernel), extremes(rows)
        if model.kinds == ["discrete"]:
            if least - 1 < low and high < most + 1 and not np.count_nonzero(rows != np.floor(rows)):
                return
        elif least < low and high < most:
            return
    lowest, highest = rows.min(axis=1), rows.max(axis=1)
    if not np.isfinite(highest - lowest).all():
        for name, values in zip(names, rows):
            refuse_missing(values, name)
    given = list(rows if len(names) > 1 else lowest[:, None])
    ends = kernel("hull", *given, *given[: model.markov])
    for k, (name, kind) in enumerate(zip(names, model.kinds)):
        x, lower, upper = rows[k], ends[2 * k], ends[2 * k + 1]
        if kind == "discrete":
            refuse_rows(x != np.floor(x), f"of {name} not whole", x)
        margin = min(lowest[k] - lower.max(), upper.min() - highest[k])
        if kind == "circular" or margin > 0 or (margin == 0 and kind == "discrete"):
            continue
        outside = (x < lower) | (x > upper)
        on_end = ((x == lower) | (x == upper)) & exact
        if kind == "continuous" and on_end.any():
            outside[on_end] = ~_is_possible(kernel, rows[:, on_end]) | (size > 1)
        span = f"from {lower[0]:g} to {upper[0]:g}" if len(lower) == 1 else "of its row"
        refuse_rows(outside, f"of {name} outside the support {span}", x)


@lru_cache(maxsize=256)
def _support(kernel: Kernel) -> list[float]:
    """The ends of a support that depends on no other variable."""
    return kernel("hull", np.zeros(1))[:, 0].tolist()  # type: ignore[no-any-return]


def _is_possible(kernel: Kernel, rows: Array) -> Array:
    """Whether the density at an end of the support is finite and positive, like exp(-0)."""
    model = kernel.description
    generic = Chart(model.lower, model.upper).points(np.full((len(model.lower), 1), 0.37))[0]
    return np.isfinite(kernel("density", *generic, *rows, *rows[: model.markov])[0])
