"""Values that stand for "missing": those that a user declares, and those that look the part."""

import math
from typing import Any

import numpy as np

from symgeo.data import entries
from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.numerics.extremes import extremes
from symgeo.runtime import intake


def _stored(numbers: list[float]) -> set[float]:
    """Each number, and what it becomes in a file of float32."""
    with np.errstate(over="ignore"):
        return {*numbers, *filter(math.isfinite, np.array(numbers, np.float32).tolist())}


_NINES = [999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 999.99, 9999.99, 99999.9, 8888]
#: The fill values of int16 and int32, of NetCDF, of climate models, and of rasters.
_FILLS = [32767, 32768, 2147483647, 2147483648, 9.969209968386869e36, 1e20, 1e30, 3.4028235e38]
#: 99 is left out, since it is too often a true count or an age.
_LIKELY = _stored([*(sign * x for x in _NINES + _FILLS for sign in (1, -1)), -99, -99.9, -99.99])
_SORTED = np.array(sorted(_LIKELY))
#: No code lies between these.
_MILDEST = _SORTED[_SORTED < 0].max(), _SORTED[_SORTED > 0].min()
#: A likely code is refused if it lies so many times the range of the other values beyond them.
_FAR_IF_ALONE, _FAR_IF_REPEATED = 1.0, 0.2


def without_codes(values: Any, codes: Any) -> Any:
    """A typed column, in which the values that are declared as `codes` have become missing."""
    if codes is None or not np.size(codes) or values.dtype.kind not in "fO":
        return values
    listed = list(codes) if np.iterable(codes) and not isinstance(codes, str) else [codes]
    numbers = [entries.plain_number(code) for code in listed]
    if any(math.isnan(x) and not isinstance(code, str) for code, x in zip(listed, numbers)):
        raise ArgumentError(f"missing_codes must be numbers or labels, not {codes!r}.")
    known = _stored([x for x in numbers if not math.isnan(x)])
    if values.dtype.kind == "f":
        return np.where(np.isin(values, list(known)), np.nan, values)
    is_code = {
        cell: str(cell).strip() in listed or entries.plain_number(cell) in known
        for cell in set(values)
    }
    values = values.copy()
    values[np.fromiter((is_code.get(cell, False) for cell in values), bool)] = None
    return values


def refuse_likely_codes(
    values: Array, label: str, bounds: Array | None = None, is_end: bool = False
) -> None:
    """Refuse a value like -9999 that lies far from the rest of its data set.

    `bounds` part several data sets. `is_end` says that the values are ends of intervals.
    """
    low, high = extremes(values)
    is_finite = math.isfinite(low) and math.isfinite(high)
    if is_finite and bounds is None and _LIKELY.isdisjoint((low, high)):
        return
    if _MILDEST[0] < low and high < _MILDEST[1]:
        return
    finite = values if is_finite else np.where(np.isinf(values), np.nan, values)
    starts = [0] if bounds is None else bounds[:-1][np.diff(bounds) > 0]
    ends = np.array([end.reduceat(finite, starts) for end in (np.fmin, np.fmax)])
    is_suspect = _SORTED.take(np.searchsorted(_SORTED, ends), mode="clip") == ends
    for k in np.flatnonzero(is_suspect.any(axis=0)).tolist():
        own = values[starts[k] : starts[k + 1] if k + 1 < len(starts) else None]
        _refuse_far(own, set(ends[is_suspect[:, k], k].tolist()), label, is_end)


def _refuse_far(values: Array, suspects: set[float], label: str, is_end: bool) -> None:
    finite = values[np.isfinite(values)]
    rest = finite[~np.isin(finite, list(suspects))]
    for code in sorted(suspects) if len(rest) > 1 else ():
        is_code = values == code
        far = _FAR_IF_REPEATED if np.count_nonzero(is_code) > 1 else _FAR_IF_ALONE
        gap = max(rest.min() - code, code - rest.max())
        if gap > far * np.ptp(rest) or code < 0 <= rest.min():
            shown = f"{code:.0f}" if code.is_integer() and abs(code) < 1e15 else f"{code:.8g}"
            intake.refuse_rows(
                is_code,
                f"of {label} likely to be a code for missing",
                values,
                f"If it is one, give `missing_codes={shown}`"
                + (", which makes it an open end" if is_end else " and `missing='drop'`")
                + ". If it is a true value, give `missing_codes=()`.",
                intake.MissingRows,
            )
