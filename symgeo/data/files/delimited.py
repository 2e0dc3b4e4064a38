"""CSV, TSV and bare lists."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import IO

import numpy as np
lazy import pandas as pd

from symgeo.data import entries
from symgeo.data.files.grid import SAMPLE, Body, Grid, Row, body_of, head_of
from symgeo.errors import ArgumentError, DataError

#: Those that a cell is least likely to hold come first.
_DELIMITERS = "\t;|, "
_NONE = "\x1f"
_DECLARED = re.compile(r'"?sep=(.)"?')
#: What surrounds a table that was copied from Markdown.
_FENCE = "```"
_COMMENT = re.compile(r"#+(\s|$)")
#: The characters of a line that are enough to show its delimiter.
_GLIMPSE = 10_000
#: The bytes from which pandas saves more time than its import takes.
LARGE = 2**21


@dataclass(frozen=True)
class TextFile:
    """A stream that can be read more than once: for its layout, and then for its data."""

    stream: IO[bytes]
    encoding: str
    delimiter: str = _NONE
    #: The lines at the top that are no part of the table.
    preamble: int = 0

    @contextmanager
    def text(self, below: int = 0) -> Iterator[IO[str]]:
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, self.encoding)
        try:
            for _ in islice(text, max(below, self.preamble)):
                pass
            yield text
        finally:
            text.detach()

    def rows(self) -> Iterator[Row]:
        line, last = self.preamble, ""
        with self.text() as text:
            lines = (last := raw.strip() if self.delimiter == " " else raw for raw in text)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    line = self.preamble + reader.line_num
                    # A lone empty cell is written "", and is not an empty line.
                    is_gap = cells == [""] and '"' in last
                    if not last.startswith(_FENCE):
                        yield Row(line, ["NA"] if is_gap else [cell.strip() for cell in cells])
            except csv.Error as error:
                raise DataError(
                    f"line {line + 1} is not valid CSV ({error}). Check its quotes."
                ) from None


def read_delimited(
    stream: IO[bytes], encoding: str, header: int | None, delimiter: str | None, decimal: str | None
) -> Grid:
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        file = TextFile(stream, "utf-8-sig" if is_utf8 else encoding)
        file, lines = _sniffed(file, header, delimiter, decimal)
    except LookupError:
        raise ArgumentError(f"There is no encoding {encoding!r}.") from None
    head = head_of(file.rows())
    if len(head) == 1 and not any(map(entries.is_word, head[0].cells)):  # a list on one line
        line, cells = head[0]
        rows = [Row(line, [cell or "NA"]) for cell in cells[: None if cells[-1] else -1]]
        return Grid(
            rows[:SAMPLE], lambda below, width, _: body_of(rows, below, width), _usual(file)
        )
    if len(head) > 1:
        head[0] = _named_row(head, file.delimiter, lines)
    mark = decimal or entries.evident_mark(x for row in head for x in row.cells) or _usual(file)

    def body(below: int, width: int, labels: Collection[int]) -> Body:
        is_large = mark is not None and stream.seek(0, io.SEEK_END) >= LARGE
        in_bulk = _in_bulk(file, below, width, labels, mark) if is_large else None
        return in_bulk or body_of(file.rows(), below, width, hides_gaps=file.delimiter == " ")

    return Grid(head, body, _usual(file))


def _usual(file: TextFile) -> str | None:
    return None if file.delimiter == ";" else "."


def _sniffed(
    file: TextFile, header: int | None, delimiter: str | None, decimal: str | None
) -> tuple[TextFile, list[str]]:
    """The file with its delimiter and its preamble, and the first lines of its table."""
    with file.text() as text:
        declared = _DECLARED.fullmatch(text.readline(_GLIMPSE).rstrip("\n"))  # as Excel has it
    preamble, comment = max((header or 1) - 1, bool(declared)), ""

    def is_preamble(line: str) -> bool:
        nonlocal preamble, comment
        if passed := not header and bool(not line or _COMMENT.match(line)):
            preamble, comment = preamble + 1, line
        return passed

    with file.text(preamble) as text:
        starts = (line[:_GLIMPSE].strip(" \n") for line in text)
        starts = ("" if line.startswith(_FENCE) else line for line in starts)
        lines = list(islice((line for line in dropwhile(is_preamble, starts) if line), SAMPLE))
    if any("\0" in line for line in lines):
        raise UnicodeError
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter)
    delimiter = delimiter or (declared[1] if declared else _delimiter(lines, decimal))
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ArgumentError(f"The delimiter must be one character or 'tab', not {delimiter!r}.")
    if comment.lstrip("# ") and lines and header is None:  # NumPy writes the header as a comment
        names, first = (_split(line, delimiter) for line in (comment.lstrip("# "), lines[0]))
        preamble -= len(names) == len(first)
    return replace(file, delimiter=delimiter, preamble=preamble), lines


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _delimiter(lines: list[str], decimal: str | None) -> str:
    """The first that splits most lines. `csv.Sniffer` takes decimal commas for delimiters."""
    if _is_one_column([line.removeprefix('"').removesuffix('"') for line in lines], decimal):
        return _NONE
    for delimiter in _DELIMITERS:
        if 2 * sum(len(_split(line, delimiter)) > 1 for line in lines) > len(lines):
            return delimiter
    return _NONE


def _is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Under a single name, 1,5 is one number. With no header it might be two."""
    numbers = [entries.bound(line)[1] for line in lines]
    first = next((k for k, line in enumerate(numbers) if entries.is_number(line)), len(lines))
    body = [line for line in numbers[first:] if not entries.is_missing(line)]
    if not body or not all(map(entries.is_number, body)) or all(" " in line for line in body):
        return False
    if first:
        return not any(mark in lines[first - 1] for mark in _DELIMITERS.strip(" "))
    return decimal == "," and all(map(entries.NUMBER[","].fullmatch, body))


def _named_row(head: list[Row], delimiter: str, lines: list[str]) -> Row:
    """The first row, in step with the rest: less NumPy's lone #, or plus R's row names."""
    (line, names), rows = head[0], head[1:]
    if delimiter == " " and names[0] == "#" and len(names) == rows[0].length + 1:
        return Row(line, [f"# {names[1]}", *names[2:]])
    if any(row.length != len(names) + 1 for row in rows) or not any(map(entries.is_word, names)):
        return head[0]
    firsts = [row.cells[0] for row in rows]
    is_quoted = all(line.startswith('"') for line in lines) and len(set(firsts)) == len(rows)
    is_counted = delimiter != "," and firsts == [str(k + 1) for k in range(len(rows))]
    return Row(line, ["", *names]) if is_quoted or is_counted else head[0]


def _in_bulk(
    file: TextFile, below: int, width: int, labels: Collection[int], mark: str | None
) -> Body | None:
    """The rows as pandas reads them, or None if one is irregular and must be found."""
    # Where spaces part the cells, a row that is cut short must not pass for one that ends in NA.
    gaps = {k: ["", "NA", "NaN", "nan"] for k in range(width - (file.delimiter == " "))}
    with file.text(below) as text, warnings.catch_warnings(action="ignore"):
        try:
            frame = pd.read_csv(
                text,
                sep=r"\s+" if file.delimiter == " " else file.delimiter,
                names=range(width + 1),
                dtype=dict.fromkeys(labels, object),
                na_values={width - 1: [""], width: [""]} | gaps,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal=mark,
            )
        except pd.errors.ParserError:
            return None
    is_blank = frame.isna().to_numpy()
    is_kept = ~is_blank.all(axis=1)
    if not is_blank[:, width].all() or not isinstance(frame.index, pd.RangeIndex):
        return None
    if file.delimiter == " " and is_blank[is_kept, width - 1].any():
        return None
    if width == 1:  # an empty line cannot be told from a missing value here
        is_kept = np.logical_or.accumulate(is_kept[::-1])[::-1]
    rows = slice(None) if is_kept.all() else is_kept
    columns = [
        cells.to_numpy(float) if cells.dtype.kind in "fiub" else cells.to_numpy(object, na_value="")
        for cells in map(frame.pop, range(width))
    ]
    first = max(below, file.preamble) + 1
    return Body(first + np.flatnonzero(is_kept), [cells[rows] for cells in columns])
