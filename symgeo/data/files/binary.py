"""Excel workbooks and Parquet files, whose cells keep their types."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from symgeo.data.entries import is_amount
from symgeo.data.files.grid import Body, Grid, Row, body_of, head_of
from symgeo.data.files.layout import Layout
from symgeo.errors import DataError
from symgeo.extras import require


def read_workbook(stream: IO[bytes], sheet: str | None, header: int | None) -> Grid:
    openpyxl = require("openpyxl", "excel")
    with _reading("an .xlsx workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(stream)
        pages = [page for page in book.worksheets if _holds_numbers(page)]
    pages = pages or book.worksheets[:1]
    chosen = [page for page in pages if sheet is None or page.title.casefold() == sheet.casefold()]
    if pages and len(chosen) != 1:
        raise DataError(
            f"its sheets with numbers are {', '.join(page.title for page in pages)}. "
            f"Choose one, as in `sheet={pages[0].title!r}`."
        )
    records = [[_cell(cell) for cell in row] for page in chosen for row in page.iter_rows()]
    for (line, place), value in _stored_values(stream, chosen[0]).items() if chosen else ():
        records[line - 1][place - 1] = value
    rows = [Row(line, cells) for line, cells in enumerate(records, 1) if line >= (header or 1)]
    return Grid(head_of(rows), lambda below, width, _: body_of(rows, below, width), is_typed=True)


def _holds_numbers(page: Any) -> bool:
    return any(is_amount(str(_cell(cell))) for row in page.iter_rows() for cell in row)


def _cell(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "f":
        return value if isinstance(value, str) else "=..."
    return "" if value is None else value.strip() if isinstance(value, str) else value


def _stored_values(stream: IO[bytes], page: Any) -> dict[tuple[int, int], Any]:
    """The results of the formulas that have one. The others stay as text, and are refused."""
    places = [(x.row, x.column) for row in page.iter_rows() for x in row if x.data_type == "f"]
    if not places:
        return {}
    with warnings.catch_warnings(action="ignore"):
        results = require("openpyxl", "excel").load_workbook(stream, data_only=True)[page.title]
    cells = {place: results.cell(*place) for place in places}
    # Some writers store 0 for every formula, and leave the calculation to the spreadsheet.
    if all(cell.value == 0 and cell.data_type == "n" for cell in cells.values()):
        return {}
    return {k: _cell(x) for k, x in cells.items() if x.value is not None or x.data_type != "n"}


def read_parquet(stream: IO[bytes]) -> Layout:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    with _reading("a Parquet file"):
        table = parquet.ParquetFile(stream).read()
    if not table.num_rows:
        raise DataError("it holds no data.")
    # Neither the index of pandas nor a column of lists or records can have a role in a fit.
    names = [
        ""
        if field.name.startswith("__index_level_") or arrow.types.is_nested(field.type)
        else field.name
        for field in table.schema
    ]
    return Layout(names, Body(np.arange(1, table.num_rows + 1), table.columns), [])


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the readers pass on whatever zip, XML or Thrift raised
        raise DataError(f"it is damaged, or is not {kind} ({error}).") from None
