"""Where in a grid the table is: below its titles, and without its empty rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import numpy as np

from symgeo.data.entries import is_amount, is_number, is_word, plain_number
from symgeo.data.files.grid import Body, Grid, Row
from symgeo.errors import DataError
from symgeo.runtime.intake import compatible

_SECTION = re.compile(r"\[[^\[\]]+\]")
#: A cell of the row under a header: a unit in brackets, or a width and a type, as the USGS writes.
_UNIT, _WIDTH = re.compile(r"\(\D[^()]*\)|\[\D[^\[\]]*\]|-?"), re.compile(r"\d+[sdn]")
#: What may be a number that was typed wrongly, as 1e5O and S20.5 are, and B10 is not.
_MOSTLY_DIGITS = re.compile(r"(\d|[SBZG](?=\d[\d.,]{2}))[\d.,]*(\D[\d.,]*){0,2}(?<=..)")
_YEARS = range(1800, 2101)


@dataclass(frozen=True)
class Layout:
    #: Empty for a column that the header does not name.
    names: list[str]
    body: Body
    #: What was passed over.
    notes: list[str]


def places_of(name: str, names: Sequence[str]) -> list[int]:
    """The columns of this name, or failing that, of this name in any letter case."""

    def folded(text: str) -> str:
        return compatible(text).removeprefix("# ").strip().casefold()

    exact = [k for k, own in enumerate(names) if own == name]
    return exact or [k for k, own in enumerate(names) if folded(own) == folded(name)]


def lay_out(grid: Grid, header: int | None, factors: Collection[str]) -> Layout:
    """`header` is the line of the names, 0 for none, or None to find it."""
    rows, units = _without_units(grid.head)
    is_found = header is None
    header = _header_line(rows) if header is None else header
    titles, data = [x for x in rows if x.line < header], [x for x in rows if x.line > header]
    if not data:
        raise DataError("it holds no data.")
    width = max(row.length for row in data)
    names = [f"column{k + 1}" for k in range(width)]
    if header:
        names = next((row.cells for row in rows if row.line == header), [])
        if not names:
            raise DataError(f"line {header} is empty, so it cannot be the header.")
    if is_found and not (header and all(names[:width])):
        _refuse_numbers_as_names(data)
    if is_found:
        _refuse_tables_above(titles, rows[len(titles)])
    labels = {k for name in factors for k in places_of(name, names)}
    labels |= {k for k, cell in enumerate(data[0].cells[: len(names)]) if is_word(cell)}
    has_units = header < units < data[0].line
    top = units if has_units else header
    body = grid.body(top, len(names), labels)
    _refuse_sections(body)
    notes = [f"Passed over {_lines(len(titles))} above the header."] * bool(titles)
    notes += [f"Passed over line {units}, which describes the columns."] * has_units
    lines = np.append(top or body.lines[0], body.lines)
    gaps = np.maximum(np.diff(lines) - 1, 0)
    if gaps.any() and sum(map(bool, names)) == 1:  # here an empty row may stand for a missing value
        first = lines[np.flatnonzero(gaps)[0]] + 1
        notes.append(f"Passed over {_lines(gaps.sum(), 'empty ')}, from line {first}.")
    return Layout(names, body, notes)


def _lines(count: int, kind: str = "") -> str:
    return f"{count} {kind}line{'s' * int(count > 1)}"


def _without_units(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows but for one of units or widths right under the names, and its line or 0."""
    for names, row in pairwise(rows):
        if any(map(is_number, names.cells)):
            break
        is_units = all(map(_UNIT.fullmatch, row.cells)) and names.length >= row.length
        is_units &= row.cells != ["-"]  # which is a missing value
        is_widths = row.length > 1 and all(map(_WIDTH.fullmatch, row.cells))
        below = next((x for x in rows if x.line > row.line), row)
        if (is_units or is_widths) and row.line == names.line + 1 and below.length <= names.length:
            return [x for x in rows if x is not row], row.line
    return rows, 0


def _numeric_places(rows: list[Row]) -> list[int]:
    lower_half = zip_longest(*(row.cells for row in rows[len(rows) // 2 :]), fillvalue="")
    return [
        k
        for k, cells in enumerate(lower_half)
        if sum(map(is_amount, cells)) >= max(1, sum(map(is_word, cells)))
    ]


def _cells_at(row: Row, places: list[int]) -> list[str]:
    return [row.cells[k] if k < len(row.cells) else "" for k in places]


def _header_line(rows: list[Row]) -> int:
    """The last row of words above the columns of numbers."""
    if not (numeric := _numeric_places(rows)):
        is_repeated = len(rows) > 2 and any(row.cells == rows[0].cells for row in rows[1:])
        return rows[0].line if rows and not is_repeated else 0
    found: list[Row] = []
    for row, following in zip_longest(rows, rows[1:]):
        cells = _cells_at(row, numeric)
        words, amounts = sum(map(is_word, cells)), sum(map(is_amount, cells))
        # A line like "Latitude,45.2" above the header is no row of data.
        is_detail = (
            not found and row.length <= 2 and is_word(row.cells[0]) and following is not None
        )
        if amounts and not words and not (is_detail and _is_above_names(row, rows, numeric)):
            break
        if words > amounts or (words and not found and not _is_above_names(row, rows, numeric)):
            found.append(row)
    if len(found) > 1:
        _check_one_header(*found[-2:])
    if found and all(map(_MOSTLY_DIGITS.fullmatch, _cells_at(found[-1], numeric))):
        raise _header_or_data(found[-1].line, _cells_at(found[-1], numeric))
    return found[-1].line if found else 0


def _header_or_data(line: int, cells: list[str]) -> DataError:
    return DataError(
        f"line {line} ({', '.join(cells)[:60]}) could be the header or the first row of data. "
        f"Give `header={line}` if it is the header, and else `header=0`."
    )


def _is_above_names(row: Row, rows: list[Row], numeric: list[int]) -> bool:
    """Whether an empty line and then a row of nothing but words come below, before any data."""
    for upper, lower in pairwise(rows):
        if upper.line >= row.line:
            if lower.line > upper.line + 1 and all(map(is_word, _cells_at(lower, numeric))):
                return not any(map(is_amount, lower.cells))
            if lower.length > 2 or not is_word(lower.cells[0]):
                break
    return False


def _check_one_header(upper: Row, lower: Row) -> None:
    """The lower of two full rows of words may be a first value that was typed wrongly."""
    is_full = sum(map(is_word, upper.cells)) >= sum(map(is_word, lower.cells))
    is_title = upper.cells[0].startswith("#") or _SECTION.fullmatch(upper.cells[0])
    if is_full and upper.line + 1 == lower.line and not is_title:
        raise DataError(
            f"lines {upper.line} and {lower.line} could each be the header. If "
            f"{', '.join(lower.cells)[:60]!r} is, give `header={lower.line}`; if not, correct it."
        )


def _refuse_numbers_as_names(rows: list[Row]) -> None:
    """A first row of years, or of 0, 1, 2, may be a header if the rows below are unlike it."""
    places = [k for k in _numeric_places(rows) if _cells_at(rows[0], [k]) != [""]]
    cells = _cells_at(rows[0], places)
    if len(rows) < 3 or not cells or not all(x.isdecimal() and len(x) < 5 for x in cells):
        return
    first = list(map(int, cells))
    texts = [[cell.replace(",", ".") for cell in _cells_at(row, places)] for row in rows[1:]]
    below = np.array([list(map(plain_number, row)) for row in texts])
    is_finer = bool(((below > np.floor(below)).mean(axis=0) > 0.5).any())
    is_suspect = is_finer and first in (list(range(len(first))), list(range(1, len(first) + 1)))
    is_suspect &= first != [1]
    if all(year in _YEARS for year in first) and len(set(first)) == len(first):
        is_near = (below > min(first) / 2) & (below < 2 * max(first))
        is_yearly = ((below >= _YEARS.start) & (below < _YEARS.stop)).all()
        is_suspect = is_finer or not is_near.any() or (len(first) > 1 and not is_yearly)
    if is_suspect:
        raise _header_or_data(rows[0].line, cells)


def _refuse_tables_above(titles: list[Row], header: Row) -> None:
    """What is passed over must not be a table of its own."""
    numbers = [row for row in titles if any(map(is_number, row.cells))]
    is_section = any(_SECTION.fullmatch(row.cells[0]) for row in titles)
    if numbers and (is_section or any(row.cells == header.cells for row in titles)):
        raise DataError(
            f"it holds several tables, with numbers on line {numbers[0].line} and names on line "
            f"{header.line}. Save one table in a file of its own, or give `header={header.line}`."
        )


def _refuse_sections(body: Body) -> None:
    first, last = body.columns[0], body.columns[-1]
    if first.dtype != object:
        return
    is_lone = np.isnan(last) if last.dtype != object else (last == "") | (last == first)
    for k in np.flatnonzero(is_lone):
        if isinstance(first[k], str) and first[k][:1] == "[" and _SECTION.fullmatch(first[k]):
            raise DataError(
                f"line {body.lines[k]} begins another table, {first[k][:40]}. Save each table in "
                "a file of its own."
            )
