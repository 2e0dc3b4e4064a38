"""A table from a file. A column is interpreted when it is first asked for."""

import datetime
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from symgeo.data import entries
from symgeo.data.codes import without_codes
from symgeo.data.files import totals
from symgeo.data.files.grid import SAMPLE, Grid, text_of_cell
from symgeo.data.files.layout import Layout, places_of
from symgeo.errors import DataError
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake

_PADDED = re.compile(r"0\d+")


@dataclass(frozen=True, eq=False)
class Sheet(Mapping[str, Any]):
    """Columns by name, in any letter case, as `intake.typed` has them.

    A censored cell stays text among the numbers, such as "<0.5" or "*".
    """

    label: str
    layout: Layout
    #: None for a format that has nothing to interpret.
    grid: Grid | None
    decimal: str | None
    #: The columns that hold labels, whatever they look like.
    factors: Collection[str]
    missing_codes: Any
    #: The columns that are found by name, but are not listed among the others.
    hidden: Collection[int] = ()
    _read: dict[int, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator[str]:
        return (name for k, name in enumerate(self.layout.names) if name and k not in self.hidden)

    def __len__(self) -> int:
        return len(list(self.__iter__()))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self.matches(name))

    def __getitem__(self, name: str) -> Any:
        if (place := self._place(name)) not in self._read:
            values = self._values(place)
            if self.grid is not None and place not in self._factor_places:
                self._refuse_totals(place, values)
            self._read[place] = values
        return self._read[place]

    @property
    def lines(self) -> Array | None:
        """The line of each row, if the format has lines."""
        return None if self.grid is None else self.layout.body.lines

    def matches(self, name: str) -> list[int]:
        return places_of(name, self.layout.names)

    def unlisted(self, name: str) -> Sheet:
        return replace(self, hidden=self.matches(name))

    def holds_numbers(self, name: str) -> bool:
        cells = self.layout.body.columns[self._place(name)]
        if self.grid is None:
            cells = intake.typed(cells)
        if cells.dtype.kind in "fb":
            return not np.isnan(cells).all()
        filled = cells[cells != ""][:SAMPLE] if cells.dtype == object else ()
        return any(entries.is_amount(str(cell)) for cell in filled)

    def _place(self, name: str) -> int:
        found = self.matches(name)
        if len(found) != 1:
            count = f"{len(found)} columns named" if found else "no column"
            raise DataError(f"{self.label} has {count} {name!r}. It has {', '.join(self)}.")
        return found[0]

    @cached_property
    def _factor_places(self) -> set[int]:
        return set(map(self._place, self.factors))

    def _values(self, place: int) -> Any:
        cells = self.layout.body.columns[place]
        if self.grid is None:
            cells = intake.typed(cells)
        elif cells.dtype == object:
            cells = self._interpreted(place, without_codes(cells, self.missing_codes))
        cells = without_codes(cells, self.missing_codes)
        if place in self._factor_places and cells.dtype.kind in "fb":
            return np.array([None if x != x else text_of_cell(x) for x in cells.tolist()], object)
        return cells

    def _interpreted(self, place: int, cells: Array) -> Any:
        assert self.grid is not None
        if place in self._factor_places or self._is_padded(cells):
            return _labels(cells)
        # Most cells are settled at once, unless they are words or a comma casts doubt on points.
        sample = [text_of_cell(cell) for cell in cells[:SAMPLE] if cell is not None]
        is_wordy = any(map(entries.is_word, sample)) and not any(map(entries.is_number, sample))
        numbers = np.full(len(cells), np.nan) if is_wordy else entries.plain_numbers(cells)
        is_odd = np.isnan(numbers)
        has_points = (self.decimal or self.grid.usual_mark) == "."
        if not has_points or any("," in str(cell) for cell in set(cells[is_odd])):
            is_odd |= intake.is_of_type(cells, str)
        texts = _texts(cells[is_odd])
        if texts and is_odd.all():
            if all(isinstance(cell, datetime.date | datetime.timedelta) for cell in texts):
                return intake.typed(entries.mapped(cells, {cell: cell for cell in texts}))
            is_words = not any(map(entries.is_number, texts.values()))
            if is_words and not all(map(entries.is_amount, texts.values())):
                self._refuse_spellings(place, texts)
                return _labels(cells)
        meanings, mark = dict[Any, Any](), self._mark(place, texts)
        for cell, text in texts.items():
            relation, number = entries.bound(text)
            number = entries.spelled(number, mark)
            meanings[cell] = (
                relation + number if relation or text == entries.OPEN else float(number)
            )
        if any(isinstance(meaning, str) for meaning in meanings.values()):
            numbers = numbers.astype(object)
        numbers[is_odd] = [meanings.get(cell, np.nan) for cell in cells[is_odd]]
        return numbers

    def _is_padded(self, cells: Array) -> bool:
        """Whether a spreadsheet has the column as text, with labels like 01."""
        if self.grid is None or not self.grid.is_typed:
            return False
        filled = [cell for cell in cells if cell is not None]
        return all(isinstance(x, str) for x in filled) and any(map(_PADDED.fullmatch, filled))

    def _mark(self, place: int, texts: dict[Any, str]) -> str:
        """The decimal mark with which every text is a number. If there is none, or two, refuse."""
        assert self.grid is not None
        digits = {x: entries.bound(text)[1] for x, text in texts.items() if text != entries.OPEN}
        marks = [x for x in entries.marks_of([*digits.values()]) if self.decimal in (None, x)]
        if not marks:
            mark = self.decimal or self._evident_mark or "."
            odd = next(x for x, text in digits.items() if not entries.NUMBER[mark].fullmatch(text))
            if entries.is_number(digits[odd]):
                self._refuse(place, odd, f"but the decimal mark is {mark!r} elsewhere. Correct it.")
            self._refuse(place, odd, f"which is not a number. {self._remedy(place, odd)}")
        marked = next((x for x, text in digits.items() if "," in text or "." in text), None)
        if len(marks) == 1 or marked is None:
            return marks[0]
        usual = None if any("," in text for text in digits.values()) else self.grid.usual_mark
        if chosen := usual or self._evident_mark:
            return chosen
        self._refuse(
            place, marked, "whose mark may be decimal or may group thousands. Give `decimal=','` "
            "or `decimal='.'`.",
        )  # fmt: skip

    def _remedy(self, place: int, odd: Any) -> str:
        name, cells = self.layout.names[place], self.layout.body.columns[place]
        texts = list(_texts(cells[:SAMPLE]).values())
        # Only a column with more kinds of word than of number may be one of labels.
        if sum(map(entries.is_word, texts)) > sum(map(entries.is_amount, texts)):
            return f"Correct it; if the column holds labels, give `factor={name!r}`."
        if name == f"column{place + 1}" and odd == cells[0]:
            line = self.layout.body.lines[0]
            return f"Correct it; if that line is the header, give `header={line}`."
        if places_of(text_of_cell(odd), self.layout.names):
            return "If another table begins there, save each in a file of its own."
        return entries.remedy(text_of_cell(odd))

    @cached_property
    def _evident_mark(self) -> str | None:
        assert self.grid is not None
        rows = [row for row in self.grid.head if row.line >= self.layout.body.lines[0]]
        if self.grid.is_typed:  # a number that is stored as one says nothing of the marks in text
            columns = (column[:SAMPLE] for column in self.layout.body.columns)
            return entries.evident_mark(x for cells in columns for x in cells if isinstance(x, str))
        return entries.evident_mark(cell for row in rows for cell in row.cells)

    def _refuse_spellings(self, place: int, texts: dict[Any, str]) -> None:
        seen: dict[str, str] = {}
        for cell, text in zip(texts, intake.typed(list(texts.values()))):
            if text[:1] == "=" and self.grid and self.grid.is_typed:
                self._refuse(place, cell, f"which is not a label. {entries.remedy(text)}")
            if (other := seen.setdefault(entries.folded(text), text)) != text:
                name = self.layout.names[place]
                self._refuse(
                    place, cell, f"and {other!r} above. If they differ, give `factor={name!r}`."
                )

    def _refuse_totals(self, place: int, values: Any) -> None:
        def all_numbers() -> list[Array]:
            columns = []
            for other in range(len(self.layout.names)):
                with suppress(DataError):
                    columns.append(self._values(other))
            return [column for column in columns if column.dtype.kind == "f"]

        body = self.layout.body
        row = totals.labelled_summary(body)
        if row is None and values.dtype.kind == "f":
            row = totals.summing_row(body, values, all_numbers)
        if row is not None:
            cells = ", ".join(filter(None, map(text_of_cell, body.row(row))))
            raise DataError(
                f"{self.label}, line {body.lines[row]} ({cells[:60]}) looks like a summary of "
                "other rows, such as their total. Remove it; if it is an observation, move it up."
            )

    def _refuse(self, place: int, cell: Any, why: str) -> NoReturn:
        line = self.layout.body.lines[self.layout.body.columns[place].tolist().index(cell)]
        name, text = self.layout.names[place], text_of_cell(cell)
        raise DataError(f"{self.label}, line {line}: {name!r} holds {text[:40]!r}, {why}")


def _texts(cells: Array) -> dict[Any, str]:
    """The text of each kind of cell that is not missing, in the order of the file."""
    texts = {cell: text_of_cell(cell) for cell in dict.fromkeys(cells) if cell is not None}
    return {cell: text for cell, text in texts.items() if not entries.is_missing(text)}


def _labels(cells: Array) -> Array:
    texts = _texts(cells)
    return entries.mapped(cells, dict(zip(texts, intake.typed(list(texts.values())))))
