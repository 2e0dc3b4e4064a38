"""Rows that sum up a table. Fitted as data, one would ruin every estimate."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from symgeo.data.entries import is_word
from symgeo.data.files.grid import Body
from symgeo.numerics.arrays import Array

_SURELY = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|median|st(d|d\.? )?dev\.?)( of .*)?:?",
    re.IGNORECASE,
)
_PERHAPS = re.compile(r".*(\b|sub)(totals?|sum)\b.*", re.IGNORECASE)
#: The rows at the foot of a table that are examined, and the longest table searched for subtotals.
_FOOT, _LONGEST = 3, 50_000
#: Small whole numbers add up to one another by chance, and so do a few round ones.
_TELLING_SUM, _TELLING_PARTS = 50, 3


def labelled_summary(body: Body) -> int | None:
    """A row at the foot that calls itself a total or a mean, as no other row does."""
    for row in range(len(body.lines))[-_FOOT:]:
        for column, cell in zip(body.columns, body.row(row)):
            if _matches(_SURELY, cell) and np.count_nonzero(column == cell) == 1:
                return row
    return None


@np.errstate(over="ignore", invalid="ignore")
def summing_row(body: Body, values: Array, others: Callable[[], list[Array]]) -> int | None:
    """A row in which `values` has the sum or the mean of others. `others` gives all the numbers."""
    size = len(values)
    labelled = _labelled(body)
    if 0 < len(labelled) < size / 2:
        row, following = labelled[0], [*labelled[1:], size][0]
        for parts in (values[:row], values[row + 1 : following], values[row + 1 :]):
            if _is_sum(values[row], parts) and (len(labelled) == 1 or _is_telling(values[row])):
                return row
    for row in range(size)[-_FOOT:]:
        value, parts = values[row], values[:row]
        is_apart = _is_apart(body, row)
        if _is_sum(value, parts):
            is_round = len(f"{abs(value):g}".replace(".", "").strip("0")) < 3
            is_telling = _is_telling(value) and np.count_nonzero(parts) >= _TELLING_PARTS + is_round
            is_suspect = is_apart or is_telling
        else:
            is_suspect = is_apart and _is_telling(value) and _is_mean(value, parts)
        if is_suspect and all(_sums_up(column[row], column[:row]) for column in others()):
            return row
    return None


def _matches(pattern: re.Pattern[str], cell: Any) -> bool:
    return isinstance(cell, str) and bool(pattern.fullmatch(cell))


def _labelled(body: Body) -> list[int]:
    rows: set[int] = set()
    for column in body.columns if len(body.lines) <= _LONGEST else ():
        if column.dtype == object and (found := {x for x in set(column) if _matches(_PERHAPS, x)}):
            rows.update(k for k, cell in enumerate(column) if cell in found)
    return sorted(rows)


def _is_apart(body: Body, row: int) -> bool:
    """Whether the row alone has a gap above it, or lacks the label or first cell of the others."""
    if row and body.lines[row] - body.lines[0] > row == body.lines[row - 1] - body.lines[0] + 1:
        return True
    return any(
        column[row] == "" and (k == 0 or is_word(str(column[0]))) and "" not in column[:row]
        for k, column in enumerate(body.columns)
        if column.dtype == object
    )


def _is_telling(value: float) -> bool:
    return abs(value) >= _TELLING_SUM or value % 1 != 0


def _rounding(value: float) -> float:
    """How far a number may be from what it was before it was written with its decimals."""
    decimals = len(np.format_float_positional(value).partition(".")[2])
    return 0.5 * 10.0**-decimals


def _is_sum(value: float, parts: Array) -> bool:
    parts = parts[np.isfinite(parts)]
    gap = abs(parts.sum() - value)
    is_close = gap <= 1e-12 * abs(value) or gap <= min(_rounding(value), 1e-4 * abs(value))
    return bool(np.isfinite(value) and is_close and np.count_nonzero(parts) > 1)


def _is_mean(value: float, parts: Array) -> bool:
    parts = parts[np.isfinite(parts)]
    return len(parts) > 2 and abs(parts.mean() - value) < min(_rounding(value), 0.02 * parts.std())


def _sums_up(value: float, parts: Array) -> bool:
    if np.isnan(value) or value == len(parts) or value == np.nansum(parts):
        return True
    return _is_sum(value, parts) or _is_mean(value, parts)
