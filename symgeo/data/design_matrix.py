"""The terms of a formula, applied to a table."""

import math
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.transforms import TRANSFORMS

from symgeo.data import entries
from symgeo.data.vetting import CONTEXT, columns_in, roles_in
from symgeo.errors import DataError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake
from symgeo.runtime.problem import MAX_COEFFICIENTS

_FEW_LABELS = 20  # more whole numbers than this, with other text among them, are measurements


def materialise(terms: Any, table: Any, text: str) -> Any:
    if not intake.is_table(table):
        raise DataError(
            f"The formula {text!r} needs a table: a data frame or a mapping of columns."
        )
    frame = _frame(intake.columns_of(table), getattr(terms, "formula", terms), _labelled(terms))
    try:
        with np.errstate(all="ignore"):
            return _Materializer(frame, CONTEXT | {"C": _levels}).get_model_matrix(
                terms, na_action="ignore", output="numpy"
            )
    except (FormulaicError, TypeError, ValueError) as error:
        for cause in (error, error.__cause__):
            if isinstance(cause, DataError):
                raise cause from None
        raise DataError(f"Cannot apply the formula {text!r}: {first_line(error)}") from None


class _Materializer(PandasMaterializer):
    """Checks the factors once they are evaluated, and before any of them is coded."""

    INTERFACE_EXPLICIT_OVERRIDES = False

    def _build_model_matrix(self, spec: Any, drop_rows: Any) -> Any:
        widths = {}
        for name, factor in self.factor_cache.items():
            values = factor.values.__wrapped__
            if factor.metadata.kind.value != "categorical":
                widths[name] = (
                    len(values)
                    if isinstance(values, dict)
                    else np.prod(np.shape(values)[1:], dtype=int).item()
                )
            elif name in spec.encoder_state:  # Formulaic would code a new level as the baseline
                known = spec.encoder_state[name][1]["categories"]
                _refuse_other_levels(values, known, f"of {name} not seen in the fit")
            else:
                widths[name] = pd.Series(values).nunique() - 1
        size = sum(math.prod(widths.get(x.expr, 1) for x in term.factors) for term in spec.formula)
        if size > MAX_COEFFICIENTS:
            raise DataError(
                f"The formula has at least {size} coefficients, and the limit is "
                f"{MAX_COEFFICIENTS}. Its widest factor is {max(widths, key=widths.__getitem__)}."
            )
        return super()._build_model_matrix(spec, drop_rows)


def _levels(values: Any, *contrasts: Any, **options: Any) -> Any:
    """Formulaic's C. A whole number is the level 2, and not 2.0, whatever type it came in."""
    values = pd.Series(values)
    if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all():
        values = values.astype("int64")
    if options.get("levels") is not None:
        _refuse_other_levels(values, options["levels"], "not among the levels of the formula")
    return TRANSFORMS["C"](values, *contrasts, **options)


def _refuse_other_levels(values: Any, levels: Any, problem: str) -> None:
    labels, known = np.asarray(values, object), set(levels)
    advice = f"The levels are {', '.join(map(repr, list(levels)[:20]))}."
    intake.refuse_rows(np.array([x not in known for x in labels]), problem, labels, advice)


def _labelled(terms: Any) -> set[str]:
    """The factors that were coded by levels when the terms were fitted, if they have been."""
    return {
        x for x, (_, state) in getattr(terms, "encoder_state", {}).items() if "categories" in state
    }


def _frame(table: Any, terms: Any, labelled: set[str]) -> pd.DataFrame:
    levels, truths = roles_in(terms)
    columns = {}
    for name in sorted(columns_in(terms)):
        values = intake.typed(intake.named(table, name))
        if values.ndim > 1:
            raise DataError(f"The column {name!r} must be a list, but its shape is {values.shape}.")
        values = values if values.ndim else values[None]
        intake.refuse_rows(intake.is_missing(values), f"of {name} missing")
        if name in labelled:
            columns[name] = pd.Categorical(_covariate(values, name, is_levels=True))
        elif name in truths and values.dtype.kind in "fb" and np.isin(values, (0, 1)).all():
            columns[name] = values.astype(bool)
        else:
            columns[name] = _covariate(values, name, name in levels)
    intake.of_one_length(list(columns.values()))
    if columns:
        return pd.DataFrame(columns)
    first = next(iter(table.values()), [0])  # an intercept alone is the same at any place
    return pd.DataFrame(index=range(len(first) if np.ndim(first) else 1))


def _covariate(values: Any, name: str, is_levels: bool) -> Any:
    """Floats or labels. With `is_levels`, the user has said that each value is a level."""
    if isinstance(values, pd.Categorical):
        return values.remove_unused_categories()
    if values.dtype.kind in "fb":
        return values if is_levels else values.astype(float)
    kinds = set(values)
    if not is_levels and (values.dtype.kind in "mM" or all(map(entries.is_date, kinds))):
        days = f"data[{name!r}]"
        if values.dtype.kind != "m":
            days = f"(pd.to_datetime({days}) - pd.Timestamp('2000-01-01'))"
        raise DataError(
            f"The column {name!r} holds dates or times. Make a column of numbers from it, in the "
            f"unit that you want: in pandas, {days} / pd.Timedelta(days=1). For a level for each, "
            f"write C({name if name.isidentifier() else f'`{name}`'})."
        )
    if values.dtype.kind in "mM":
        return pd.Categorical(intake.as_labels(values))
    if values.dtype != object:
        return intake.numbers(values, repr(name))
    if any(isinstance(kind, float) for kind in kinds):
        is_text = np.array([not isinstance(value, float) for value in values])
        intake.refuse_rows(is_text & (not is_levels), f"of {name} not a number", values)
        values = np.array([x if isinstance(x, str) else f"{x:.15g}" for x in values], object)
    if not is_levels:
        _refuse_measurements(values, kinds, name)
    if len(kinds) > MAX_COEFFICIENTS:
        raise DataError(
            f"The column {name!r} holds text of more than {MAX_COEFFICIENTS} kinds. If it "
            "should hold numbers, convert it."
        )
    return pd.Categorical(values)


def _refuse_measurements(values: Array, kinds: set[Any], name: str) -> None:
    """One odd cell makes pandas read a column of numbers as text, which would become levels."""
    texts = list(map(str, islice(kinds, MAX_COEFFICIENTS + 1)))
    numerals = {text for text in texts if entries.is_number(entries.bound(text)[1].strip())}
    is_fine = len(numerals) > _FEW_LABELS or any("." in text or "," in text for text in numerals)
    is_varied = len(kinds) > len(values) / 2 or not all(map(entries.is_number, texts))
    if is_fine and is_varied and len(numerals) > max(len(texts) / 2, 2):
        odd = next((text for text in texts if not entries.is_number(text)), min(texts))
        raise DataError(
            f"The column {name!r} holds numbers as text, such as {odd[:40]!r}. Convert it."
        )


def first_line(error: BaseException) -> str:
    return (str(error).splitlines() or ["it is too deep"])[0].rstrip(".") + "."
