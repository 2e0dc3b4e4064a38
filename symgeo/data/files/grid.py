"""A file of any format, as its first rows in text and a way to read the rest as columns."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from symgeo.errors import DataError
from symgeo.numerics.arrays import Array

#: The rows from which a file's layout is judged.
SAMPLE = 200


class Row(NamedTuple):
    #: As an editor or a spreadsheet numbers it.
    line: int
    #: Text, or what a spreadsheet typed. An empty cell is empty text.
    cells: list[Any]

    @property
    def length(self) -> int:
        """The number of cells up to the last that is not empty."""
        length = len(self.cells)
        while length and self.cells[length - 1] == "":
            length -= 1
        return length


class Body(NamedTuple):
    """The rows of data that are not empty."""

    lines: Array
    #: Arrays of cells, or of floats where a reader has already found only numbers.
    columns: list[Any]

    def row(self, k: int) -> list[Any]:
        return [column[k] for column in self.columns]


@dataclass(frozen=True)
class Grid:
    #: The first rows that are not empty, all as text.
    head: list[Row]
    #: Reads the rows below a line, given their width and the places of the columns of labels.
    body: Callable[[int, int, Collection[int]], Body]
    #: The mark that a cell like 1.234 has in this format, if the format suggests one.
    usual_mark: str | None = "."
    #: Whether the format tells text from numbers, so that text like 01 was meant as text.
    is_typed: bool = False


def head_of(rows: Iterable[Row]) -> list[Row]:
    filled = islice((row for row in rows if row.length), SAMPLE)
    return [Row(line, list(map(text_of_cell, cells))) for line, cells in filled]


def text_of_cell(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def body_of(rows: Iterable[Row], below: int, width: int, hides_gaps: bool = False) -> Body:
    """`hides_gaps` says that an empty cell leaves no trace, as between spaces."""
    lines, records = [], []
    for row in rows:
        if row.line <= below or not (length := row.length):
            continue
        if length > width or (hides_gaps and length < width):
            raise DataError(
                f"line {row.line} has {length} cell{'s' * (length > 1)}, but the table has {width} "
                f"column{'s' * (width > 1)}. Mend that line, or say how the file is laid "
                "out, as in `delimiter=';'` or `header=3`."
            )
        lines.append(row.line)
        records.append(row.cells[:length] + [""] * (width - length))
    return Body(np.array(lines, int), list(np.array(records, object).reshape(-1, width).T))
