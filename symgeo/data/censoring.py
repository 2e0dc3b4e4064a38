"""Every kind of censoring, read as one thing: each value lies in a cell (lower, upper]."""

from typing import Any

import numpy as np

from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.kernel import Kernel
from symgeo.runtime.observations import Cells, Window

#: A floor for the upper end of a censored value and of an observed one. `np.where` would branch.
_BY_FLAG = np.array([np.inf, -np.inf])


def unpacked(data: Any, upper: Any) -> tuple[Any, Any]:
    """The lower and upper ends of a `scipy.stats.CensoredData`; other data as they are."""
    if type(data).__name__ != "CensoredData":
        return data, upper
    # SciPy has no public way to read the values back.
    exact, left, right, interval = data._uncensored, data._left, data._right, data._interval
    lower = [exact, np.full(len(left), -np.inf), right, interval[:, 0]]
    upper = [exact, left, np.full(len(right), np.inf), interval[:, 1]]
    return np.concatenate(lower), np.concatenate(upper)


def read_cells(
    kernel: Kernel,
    rows: Array,
    table: Any,
    upper: Any,
    event: Any,
    censor_times: Any,
    limits: tuple[str, str] | None,
) -> Cells:
    """`limits` are a censored model's own: numbers or columns, as text."""
    model, lower = kernel.description, rows[0]

    def each(values: Any, label: str) -> Array:
        array = intake.per_row(values, table, len(lower), label)
        intake.refuse_rows(np.isnan(array), f"of {label} missing")
        return array

    if upper is not None and event is not None:
        raise ArgumentError("Give `event`, or `upper` or CensoredData, but not both.")
    if limits and censor_times is not None:
        raise ArgumentError("This model has its censoring time: leave `censor_times` out.")
    intake.refuse_rows(np.isnan(lower), f"of {model.variables[0]} missing")
    if upper is not None:
        upper = each(upper, "upper")
        intake.refuse_rows(upper < lower, "of upper below the lower end", upper)
    if event is not None:
        flags = each(event, "event")
        intake.refuse_rows((flags != 0) & (flags != 1), "of event neither 1 (seen) nor 0", flags)
        upper = np.maximum(lower, _BY_FLAG.take(flags.astype(np.intp)))
    upper = lower if upper is None else upper
    left = right = None
    if limits:
        left, right = (each(_limit(text, model.covariates), "the limit") for text in limits)
    elif censor_times is not None:
        right = each(censor_times, "censor_times")
    if right is not None:
        is_exact = lower == upper
        if event is None:
            beyond = is_exact & (lower > right if model.kinds == ["discrete"] else lower >= right)
            lower, upper = np.where(beyond, right, lower), np.where(beyond, np.inf, upper)
        intake.refuse_rows(lower > right, "later than the censoring time", lower)
        right = np.where(upper == np.inf, lower, right)  # a unit may be withdrawn early
    if left is not None:
        below = (lower == upper) & (upper <= left)
        lower, upper = np.where(below, -np.inf, lower), np.where(below, left, upper)
    cells = Cells(lower, upper, left, right)
    return _at_whole_numbers(cells) if model.kinds == ["discrete"] else cells


def _at_whole_numbers(cells: Cells) -> Cells:
    """A count lies in (2.5, 5.5] just when it lies in (2, 5]."""
    lower, upper = (np.where(cells.is_exact, x, np.floor(x)) for x in (cells.lower, cells.upper))
    is_empty = (lower == upper) & ~cells.is_exact
    intake.refuse_rows(is_empty, "of upper with no whole number down to the lower end", cells.upper)
    limits = (None if x is None else np.floor(x) for x in (cells.left_limits, cells.right_limits))
    return Cells(lower, upper, *limits)


def _limit(text: str, covariates: list[str]) -> str | float:
    return text if text in covariates else float(text.replace("oo", "inf"))


def sides_of(truncation: Any) -> tuple[Any, ...]:
    """Its two sides, or none."""
    is_pair = isinstance(truncation, tuple | list) and len(truncation) == 2
    if truncation is not None and not is_pair:
        raise ArgumentError("truncation must be (left, right), with None for an open side.")
    return tuple(truncation or ())


def read_window(
    kernel: Kernel, truncation: Any, table: Any, values: Array, cells: Cells | None
) -> Window:
    """A value is recorded if left < x <= right. The difference matters only for a count."""
    left, right = (
        intake.per_row(open_side if side is None else side, table, len(values), "truncation")
        for side, open_side in zip(sides_of(truncation), (-np.inf, np.inf))
    )
    intake.refuse_rows(~(left < right), "of truncation missing, or not left < right", left)
    is_exact = True if cells is None else cells.is_exact
    if kernel.description.kinds == ["discrete"]:
        if (on_end := (values == left) & is_exact).any():
            end = left[on_end][0]
            advice = f"That end is outside: to let {end:g} in, begin the window at {end - 1:g}."
            intake.refuse_rows(on_end, "on the left end of the truncation window", values, advice)
        left, right = np.floor(left), np.floor(right)
    outside = (values < left) | (values > right)
    if cells is not None:
        outside = np.where(is_exact, outside, (cells.upper <= left) | (cells.lower >= right))
    intake.refuse_rows(outside, "outside the truncation window", values)
    return Window(left, right)
