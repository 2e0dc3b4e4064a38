"""FILE and the options that describe its rows, as the arguments of `Model.fit`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from symgeo import datasets
from symgeo.cli.options import number_or_name, sides
from symgeo.cli.terminal import say
from symgeo.data.conditions import levels_of
from symgeo.data.dataset import Dataset
from symgeo.data.files.reading import open_sheet
from symgeo.data.files.sheet import Sheet
from symgeo.data.gathering import columns_named, response_of
from symgeo.data.ledger import rows_in_words
from symgeo.data.options import resolve, taken
from symgeo.errors import DataError
from symgeo.model import Model
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake

EXAMPLE = "aircondit7"


@Parameter(name="*", group="File")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """
    Parameters
    ----------
    sheet
        The sheet of a workbook that has several.
    header
        The line that holds the names, or 0 for none.
    delimiter
        One character, or "tab".
    decimal
        The decimal mark: "." or ",".
    encoding
        Of a text file; by default UTF-8.
    factor
        A column of labels, though they look like numbers. Repeatable.
    missing_codes
        A value that stands for missing, such as -9999. Repeatable.
        With "none", no value is suspected of it.
    """

    sheet: str | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    factor: tuple[str, ...] = ()
    missing_codes: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()

    @property
    def codes(self) -> list[str] | None:
        """As `Model.fit` takes them."""
        return [x for x in self.missing_codes if x != "none"] if self.missing_codes else None


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class Roles:
    """
    Parameters
    ----------
    column
        The column to fit, if there is a choice.
    event
        Where the value was observed; the other rows are right-censored.
        A column of 1 and 0, or of F and S; or a condition, as in "status == 2".
    below
        Where the value is left-censored: a column or a condition.
    upper
        A column: the value lies between --column and this. A blank or * is an open end.
    censor_times
        A column or a number: when each unit would have been censored.
    truncation
        LOW:HIGH, each a column, a number or empty: values outside were not recorded.
    weights
        A column of frequencies.
    offset
        A column that is added to the linear predictor.
    threshold
        Fit the excesses of the values beyond this.
    minima
        The values are lows: fit their negatives, and give results on their own scale.
    missing
        With "drop", leave out the rows that lack a value in a column that is used.
    drop_missing
        The same as --missing drop.
    by
        A column: fit each group of rows on its own.
    """

    column: str | None = None
    event: str | None = None
    below: str | None = None
    upper: str | None = None
    censor_times: str | None = None
    truncation: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    weights: str | None = None
    offset: str | None = None
    threshold: float | None = None
    minima: bool = False
    missing: Literal["refuse", "drop"] = "refuse"
    drop_missing: bool = False
    by: str | None = None

    @property
    def drops(self) -> bool:
        return self.drop_missing or self.missing == "drop"


@dataclass(frozen=True)
class Group:
    """Rows that are fitted together."""

    dataset: Dataset
    #: The place of each among the rows of the file.
    rows: Array


@dataclass(frozen=True)
class Input:
    """A file as it was understood. It does not keep the columns that have no role."""

    label: str
    lines: Array | None
    model: Model
    whole: Group
    #: By label, with --by.
    groups: dict[str, Group]
    notes: list[str]

    @property
    def title(self) -> str:
        column = self.whole.dataset.column
        return self.label + f" ({column})" * bool(column)


def open_file(file: str | None, reading: Reading, by: str | None = None) -> Sheet:
    labels = [*reading.factor, *[by] * (by is not None)]
    options: dict[str, Any] = asdict(reading) | {"factor": labels, "missing_codes": reading.codes}
    if file in (None, "-"):
        is_silent = sys.stdin is None or (file is None and sys.stdin.isatty())
        piped = b"" if is_silent else sys.stdin.buffer.read()
        if file or piped.strip():
            return open_sheet(io.BytesIO(piped), label="standard input", **options)
        say(f"No data were given, so this is the embedded example, {EXAMPLE}.")
    elif file not in datasets.NAMES or os.path.isfile(file):
        return open_sheet(file, **options)
    name = file or EXAMPLE
    with files(datasets).joinpath(f"{name}.csv").open("rb") as stream:
        return open_sheet(stream, label=name, **options)


@contextmanager
def with_lines(lines: Array | None, rows: Array | None = None) -> Iterator[None]:
    """A refusal of rows, which may be these `rows` of the file only, names their lines."""
    try:
        yield
    except intake.RowError as error:
        located = error if rows is None else error.among(rows)
        raise (located if lines is None else located.in_file(lines)) from None


def understood(sheet: Sheet, model: Model, roles: Roles) -> Input:
    labels = None if roles.by is None else sheet[roles.by]
    table = sheet if roles.by is None else sheet.unlisted(roles.by)
    with with_lines(sheet.lines):
        resolved = resolve(model, _dataset(table, model, roles))
    everyone = np.arange(len(sheet.layout.body.lines))
    kept = resolved.ledger.kept
    whole = Group(resolved.own, everyone if kept is None else everyone[kept])
    notes, groups = [*sheet.layout.notes, *resolved.notes], {}
    if labels is not None:
        is_stray = intake.is_missing(labels)
        with with_lines(sheet.lines):
            advice = "To leave out such rows, give `missing='drop'`."
            intake.refuse_rows(is_stray & (not roles.drops), f"of {roles.by} missing", None, advice)
        if count := np.count_nonzero(is_stray[whole.rows]):
            notes.append(f"Left out {rows_in_words(count)} with no {roles.by}.")
        groups = _groups(whole, labels)
    named = Model.of(model.spec, resolved.definition.formulas, model.rate, model.held)
    return Input(sheet.label, sheet.lines, named, whole, groups, notes)


def _groups(whole: Group, labels: Any) -> dict[str, Group]:
    """In the order of the file. A group may have no row left."""
    members: dict[Any, list[int]] = {label: [] for label in np.asarray(labels, object)}
    for k, label in enumerate(np.asarray(labels, object)[whole.rows]):
        members.setdefault(label, []).append(k)
    levels = set(levels_of(labels))
    return {
        str(label): Group(taken(whole.dataset, np.array(rows, int)), whole.rows[rows])
        for label, rows in members.items()
        if label in levels
    }


def _dataset(sheet: Sheet, model: Model, roles: Roles) -> Dataset:
    observed: dict[str, Any] = {
        name: text if text in sheet else number_or_name(text)
        for name in ("event", "below", "upper", "censor_times", "weights", "offset")
        if (text := getattr(roles, name)) is not None
    }
    dataset = Dataset(
        sheet,
        roles.column,
        truncation=None if roles.truncation is None else sides(roles.truncation, "--truncation"),
        threshold=roles.threshold,
        minima=roles.minima,
        missing="drop" if roles.drops else "refuse",
        missing_codes=sheet.missing_codes,
        **observed,
    )
    if roles.column is not None or response_of(model) or len(model.spec.variables) > 1:
        return dataset
    return replace(dataset, column=_variable(sheet, model, columns_named(model, dataset)))


def _variable(sheet: Sheet, model: Model, others: list[str]) -> str:
    """The column of the model's own name for it, or else the only one of numbers with no role."""
    name = model.spec.variables[0]
    used = {k for other in others for k in sheet.matches(other)}
    if set(sheet.matches(name)) - used:
        return name
    free = [name for name in sheet if used.isdisjoint(sheet.matches(name))]
    numeric = [name for name in free if sheet.holds_numbers(name)]
    if len(numeric or free) == 1:
        return (numeric or free)[0]
    if not numeric:
        raise DataError(
            f"{sheet.label} has no column of numbers to fit: it has {', '.join(sheet)}."
        )
    comma = " If its commas are decimal, give `decimal=','`." * (numeric == ["column1", "column2"])
    raise DataError(
        f"{sheet.label} has several columns of numbers. Choose one with --column: "
        f"{', '.join(numeric)}.{comma}"
    )
