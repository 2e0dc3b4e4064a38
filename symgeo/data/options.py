"""The front stage: from the data as a user describes them to plain numbers on the model's scale.

It acts row by row, so it serves one data set, or many that are laid end to end.
"""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from symgeo.data.codes import refuse_likely_codes
from symgeo.data.dataset import Dataset
from symgeo.data.gathering import (
    FLAGS,
    for_each_row,
    gathered,
    is_binary,
    is_discrete,
    response_of,
    without_dots,
)
from symgeo.data.ledger import Ledger, rows_in_words
from symgeo.errors import ArgumentError
from symgeo.numerics.arrays import Array
from symgeo.numerics.extremes import extremes
from symgeo.runtime import intake
from symgeo.specification.definition import Definition
from symgeo.specification.spec import Spec

#: The options that need nothing done if they are arrays of finite numbers, with their axes.
_NUMERIC = {"data": 1, "weights": 1, "event": 1, "censor_times": 1, "offset": 1, "X": 2}
_DEFAULTS = vars(Dataset(None))


@dataclass(frozen=True)
class Resolved:
    """The modelled variable is sign * (x - origin)."""

    #: With the columns written out for which a formula had a dot.
    definition: Definition
    #: A copy of the rows and columns that are used, on the data's own scale. A fit keeps this,
    #: and resolving it gives it back.
    own: Dataset
    #: The same on the model's scale, with only the options that `observe` knows.
    modelled: Dataset
    ledger: Ledger
    #: One number, or one for each data set.
    origin: Array | float = 0.0
    sign: int = 1

    @property
    def notes(self) -> list[str]:
        """How the only data set was read."""
        return self.ledger.notes.get(0, [])


def resolve(definition: Definition, dataset: Dataset, bounds: Array | None = None) -> Resolved:
    """With `bounds` there are several data sets, and each may have a threshold of its own."""
    ledger = Ledger(bounds)
    if (plain := _plain_copy(definition, dataset)) is not None:
        refuse_likely_codes(plain.data, definition.spec.variables[0], bounds)
        return Resolved(definition, plain, plain, ledger)
    _check(definition.spec, dataset, is_single=bounds is None)
    is_table = intake.is_table(dataset.data)
    if is_table:  # a lazy frame is collected once
        dataset = replace(dataset, data=intake.columns_of(dataset.data))
    definition = without_dots(definition, dataset)
    own = _complete_rows(definition.spec, gathered(definition, dataset, ledger), ledger)
    with ledger.counting_as_given():
        own = _beyond_threshold(_with_flags_as_ends(_with_response(definition, own)), ledger)
    own = replace(own, missing="refuse", missing_codes=())
    origin, sign = 0.0 if own.threshold is None else own.threshold, -1 if own.minima else 1
    modelled = _on_scale(own, sign, ledger)
    if not is_table and own.column is not None:
        own, modelled = (replace(x, data=x.data[x.column], column=None) for x in (own, modelled))
    return Resolved(definition, own, modelled, ledger, origin, sign)


def _plain_copy(definition: Definition, dataset: Dataset) -> Dataset | None:
    """A copy of arrays that need nothing done. The general path would cost half a small fit."""
    spec, copies = definition.spec, dict[str, Any]()
    if definition.formulas or spec.covariates or len(spec.variables) > 1 or dataset.data is None:
        return None
    for name, given in vars(dataset).items():
        if given is _DEFAULTS[name]:
            continue
        if type(given := intake.bare(given)) is not np.ndarray or given.dtype.kind not in "fiub":
            return None
        copies[name] = values = given.astype(float)
        if values.ndim != _NUMERIC.get(name) or len(values) != len(copies["data"]):
            return None
        if given.dtype.kind == "f" and not all(map(math.isfinite, extremes(values))):
            return None
    return Dataset(**copies)


def _check(spec: Spec, dataset: Dataset, is_single: bool) -> None:
    threshold = dataset.threshold
    if not isinstance(dataset.missing, str) or dataset.missing not in ("refuse", "drop"):
        raise ArgumentError(
            f"missing is 'refuse' or 'drop', not {dataset.missing!r}. A value that stands for "
            "missing is declared as in `missing_codes=-9999`."
        )
    if not isinstance(dataset.minima, bool | np.bool_):
        raise ArgumentError(f"minima is True or False, not {dataset.minima!r}.")
    # Among several, one that is missing leaves its own data set without rows, and stops no other.
    is_each = not is_single and isinstance(threshold, np.ndarray)
    if not (
        threshold is None or is_each or (isinstance(threshold, Real) and math.isfinite(threshold))
    ):
        raise ArgumentError(f"The threshold must be one finite number, not {threshold!r}.")
    if threshold is None and not dataset.minima:
        return
    option = "minima" if dataset.minima else "threshold"
    if len(spec.variables) > 1 or spec.previous or is_discrete(spec) or "circle" in spec.support:
        counts = " For counts above a limit, give `truncation`." * is_discrete(spec)
        raise ArgumentError(f"{option} needs independent values of one real variable.{counts}")
    if spec.censored_at or (dataset.minima and dataset.censor_times is not None):
        raise ArgumentError(
            f"With {option}, mark the censored rows by `event`, `below` or `upper`."
        )


def _complete_rows(spec: Spec, dataset: Dataset, ledger: Ledger) -> Dataset:
    """The rows with no missing value. Others are refused, or left out and counted."""
    gaps: list[tuple[str, Array]] = []

    def look(values: Any, label: str) -> None:
        is_missing = intake.is_missing(values)
        if np.count_nonzero(is_missing):
            gaps.append((label, is_missing if values.ndim == 1 else is_missing.sum(axis=1) > 0))

    for_each_row(dataset, look)
    if not gaps:
        return dataset
    is_gone = np.any([rows for _, rows in gaps], axis=0)
    is_censored = np.zeros_like(is_gone) | (dataset.event == 0) | (dataset.below == 1)
    if dataset.upper is not None and dataset.column is not None:
        is_censored |= dataset.data[dataset.column] < dataset.upper
    if spec.previous:
        _refuse_breaks(~is_gone, gaps[0][0], ledger)
    if dataset.missing != "drop":
        _refuse_gaps(spec, dataset.column, gaps, is_censored)

    def wording(count: int, size: int, censored: int, *lacks: bool) -> str:
        names = " or ".join(dict.fromkeys(label for (label, _), x in zip(gaps, lacks) if x))
        text = f"Left out {rows_in_words(count)} of {size} with a missing value, of {names}."
        return text * bool(count) + f" Censored among them: {censored}." * bool(censored)

    counts = ledger.counts(is_gone), ledger.lengths(is_gone), ledger.counts(is_gone & is_censored)
    ledger.note(wording, *counts, *(ledger.counts(rows) > 0 for _, rows in gaps))
    ledger.keep(~is_gone, lambda _: "Every row lacks a value.")
    return taken(dataset, ~is_gone)


def _refuse_breaks(is_whole: Array, label: str, ledger: Ledger) -> None:
    """A series may be padded at its ends. Closing a gap would make neighbours of strangers."""
    places = np.flatnonzero(is_whole)
    owners = np.searchsorted([0] if ledger.bounds is None else ledger.bounds, places, "right")
    is_break = np.zeros_like(is_whole)
    is_break[places[:-1][(np.diff(places) > 1) & (np.diff(owners) == 0)] + 1] = True
    advice = "A Markov model needs an unbroken series: fit a stretch that has no gap."
    _refuse_missing(is_break, label, advice)


def _refuse_missing(rows: Array, label: str, advice: str) -> None:
    intake.refuse_rows(rows, f"of {label} missing", None, advice, intake.MissingRows)


def _refuse_gaps(
    spec: Spec, column: str | None, gaps: list[tuple[str, Array]], is_censored: Array
) -> None:
    """Leaving rows out is advised only if none of them is, or may be, censored."""
    for label, rows in gaps:
        if label == column:
            _refuse_missing(
                rows & is_censored, label, "A censored row needs its limit: write that."
            )
        elif label in FLAGS:
            _refuse_missing(rows, label, "Say of each row whether it is censored.")
    if column is not None and column in dict(gaps) and not is_binary(spec):
        _refuse_missing(
            dict(gaps)[column],
            column,
            "If it is known to lie beyond a limit, write that, as in <0.5 or >500, or give the "
            "other end as `upper=COLUMN`. If nothing is known of it, give `missing='drop'`.",
        )
    _refuse_missing(gaps[0][1], gaps[0][0], "To leave out such rows, give `missing='drop'`.")


def taken(dataset: Dataset, rows: Array) -> Dataset:
    """Some rows of a data set that has been resolved."""
    return for_each_row(dataset, lambda values, _: values[rows])


def _with_response(definition: Definition, dataset: Dataset) -> Dataset:
    """A left side like log(y) becomes a column, once no missing value can spoil it."""
    if dataset.column is not None or (formula := response_of(definition)) is None:
        return dataset
    name = formula.text.partition("~")[0].strip()
    values = formula.response_of(dataset.data)
    intake.refuse_rows(np.isnan(values), f"of {name} undefined")
    return replace(dataset, data=dataset.data | {name: values}, column=name)


def _ends_of(dataset: Dataset) -> tuple[Array, Array]:
    lower = dataset.data[dataset.column]
    upper = lower if dataset.upper is None else np.broadcast_to(dataset.upper, lower.shape)
    if dataset.event is not None:
        upper = np.where((dataset.event == 0) & (lower == upper), np.inf, upper)
    return lower, upper


def _with_ends(dataset: Dataset, lower: Array, upper: Array) -> Dataset:
    data = dataset.data | {dataset.column: lower}
    return replace(dataset, data=data, upper=upper, event=None, below=None)


def _with_flags_as_ends(dataset: Dataset) -> Dataset:
    """`event` alone stays. With `below`, or with censoring in the cells, all become intervals."""
    for name in FLAGS:
        if np.ndim(flag := getattr(dataset, name)) == 0 and flag not in (None, 0, 1):
            raise ArgumentError(f"{name} must be 1 or 0, a column or a condition, not {flag:g}.")
    if dataset.below is None and (dataset.event is None or dataset.upper is None):
        return dataset
    if dataset.column is None:
        raise ArgumentError("Censoring needs a model of one variable.")
    values, (lower, upper) = dataset.data[dataset.column], _ends_of(dataset)
    is_below = np.broadcast_to(dataset.below == 1, lower.shape)
    if dataset.upper is not None:
        is_clash = (dataset.upper == np.inf) & (is_below | (dataset.event == 1))
        problem = f"of {dataset.column} written as right-censored, but not marked so"
        intake.refuse_rows(is_clash, problem, values)
    upper = np.where(is_below & np.isfinite(values), values, upper)
    return _with_ends(dataset, np.where(is_below, -np.inf, lower), upper)


def _by_row(threshold: Any, ledger: Ledger) -> Any:
    return np.repeat(threshold, ledger.lengths(threshold)) if np.ndim(threshold) else threshold


def _beyond_threshold(dataset: Dataset, ledger: Ledger) -> Dataset:
    """The rows that are known to be beyond the threshold."""
    if dataset.threshold is None:
        return dataset
    thresholds: Any = np.asarray(dataset.threshold, float)
    dataset = replace(dataset, threshold=thresholds if thresholds.ndim else thresholds.item())
    (lower, upper), limit = _ends_of(dataset), _by_row(thresholds, ledger)
    intake.refuse_rows(np.isinf(lower) & (lower == upper), f"of {dataset.column} infinite")
    intake.refuse_rows(upper < lower, "of upper below the lower end", upper)
    near, far, limit = (-upper, -lower, -limit) if dataset.minima else (lower, upper, limit)
    # A row that was censored short of the threshold says nothing of the excesses, and is left out.
    intake.refuse_rows(
        (near < limit) & (limit < far) & (far < np.inf),
        f"of {dataset.column} on either side of the threshold",
        advice="Choose a threshold that no interval straddles.",
    )
    is_beyond, side = (near >= limit) & (far > limit), "below" if dataset.minima else "above"

    def wording(count: int, size: int, threshold: float) -> str:
        return f"{count} of {size} rows are {side} the threshold {threshold:g}." * (count < size)

    ledger.note(wording, ledger.counts(is_beyond), ledger.lengths(is_beyond), thresholds)
    ledger.keep(
        is_beyond,
        lambda k: f"No value is {side} the threshold {thresholds.take(k, mode='clip'):g}.",
    )
    return taken(dataset, is_beyond)


def _on_scale(own: Dataset, sign: int, ledger: Ledger) -> Dataset:
    if own.threshold is None and sign > 0:
        return own
    name, origin = own.column, _by_row(0.0 if own.threshold is None else own.threshold, ledger)

    def wording(threshold: float | None) -> str:
        variable = f"-{name}"
        if threshold is not None:
            variable = f"{name} - {threshold:g}" if sign > 0 else f"{threshold:g} - {name}"
        variable = variable.replace(" - -", " + ")
        return f"The parameters are those of {variable}. Every other result is of {name} itself."

    def moved(values: Any) -> Any:
        return None if values is None else sign * (values - origin)

    ledger.note(wording, own.threshold)
    dataset = replace(own, threshold=None, minima=False)
    if sign < 0 and (own.event is not None or own.upper is not None):
        dataset = _with_ends(dataset, *_ends_of(own)[::-1])
    return replace(
        dataset,
        data=dataset.data | {name: moved(dataset.data[name])},
        upper=moved(dataset.upper),
        censor_times=moved(own.censor_times),
        truncation=own.truncation and tuple(map(moved, own.truncation[::sign])),
    )
