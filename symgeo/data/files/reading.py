"""Data files as people save them. What could be read in two ways is refused."""

import io
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike, fspath
from typing import IO, Any

import numpy as np

from symgeo.data.files.binary import read_parquet, read_workbook
from symgeo.data.files.delimited import read_delimited
from symgeo.data.files.layout import lay_out
from symgeo.data.files.sheet import Sheet
from symgeo.data.ledger import rows_in_words
from symgeo.errors import ArgumentError, DataError, SymgeoWarning
from symgeo.runtime import intake

type Source = str | PathLike[str] | IO[bytes] | IO[str]


def read_table(
    source: Source,
    columns: str | Iterable[str] | None = None,
    *,
    drop_missing: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """The columns of a CSV, TSV, Excel or Parquet file, or of a bare list of numbers.

    `columns` are found in any letter case, and come back as they were asked for. A missing value
    stays, as NaN or None, and so does a censored one, as text like "<0.5", for `fit` to deal with.
    The `options` are those of `open_sheet`.
    """
    sheet = open_sheet(source, **options)
    table = {name: sheet[name] for name in (sheet if columns is None else _listed(columns))}
    notes = sheet.layout.notes
    if drop_missing and (gone := np.any([*map(intake.is_missing, table.values())], axis=0)).any():
        table = {name: values[~gone] for name, values in table.items()}
        notes = [*notes, f"Left out {rows_in_words(gone.sum())} with a missing value."]
    for note in notes:
        warnings.warn(f"{sheet.label}: {note}", SymgeoWarning, stacklevel=2)
    return {name: values.copy() for name, values in table.items()}  # a reader's may be read-only


def open_sheet(
    source: Source,
    *,
    sheet: str | None = None,
    header: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    factor: str | Iterable[str] = (),
    missing_codes: Any = None,
    label: str | None = None,
) -> Sheet:
    """`header` is the line of the names, or 0 for none. `factor` names columns of labels."""
    if decimal not in (None, ".", ","):
        raise ArgumentError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if header is not None and not (isinstance(header, int) and header >= 0):
        raise ArgumentError(f"The header is a line's number, or 0 for none, and not {header!r}.")
    label = label or (fspath(source) if isinstance(source, str | PathLike) else "the data")
    factors, grid = _listed(factor), None
    try:
        with ExitStack() as stack:
            stream: Any = source
            if isinstance(source, str | PathLike):
                stream = stack.enter_context(open(source, "rb"))
            if stream is source or not stream.seekable():
                if isinstance(data := stream.read(), str):
                    data, encoding = data.encode(), "utf-8"
                stream = io.BytesIO(data)
            signature = stream.read(5)
            if signature == b"PAR1\x15":
                layout = read_parquet(stream)
            else:
                grid = (
                    read_workbook(stream, sheet, header)
                    if signature.startswith(b"PK\x03\x04")
                    else read_delimited(stream, encoding, header, delimiter, decimal)
                )
                layout = lay_out(grid, header, factors)
    except UnicodeError:
        raise DataError(
            f"Cannot read {label}: it is not {encoding} text, .xlsx or Parquet. Save it as one of "
            "these, or give its encoding, as in `encoding='cp1252'` or `encoding='utf-16'`."
        ) from None
    except OSError as error:
        raise DataError(f"Cannot read {label}: {error.strerror or error}.") from None
    except DataError as error:
        raise DataError(f"Cannot read {label}: {error}") from None
    return Sheet(label, layout, grid, decimal, factors, missing_codes)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
