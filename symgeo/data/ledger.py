"""What became of the rows of each data set, where several may be laid end to end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from symgeo.errors import DataError, NoData
from symgeo.numerics.arrays import Array
from symgeo.runtime import intake


@dataclass(eq=False)
class Ledger:
    """It is filled in while the data are read. Data sets are known by their positions."""

    #: Data set k is the rows bounds[k] to bounds[k + 1] of those that are left. None: one set.
    bounds: Array | None = None
    #: Which of the rows that were given are left, or None if all are.
    kept: Array | None = None
    notes: dict[int, list[str]] = field(default_factory=dict)
    #: Of the data sets that have no row left.
    refusals: dict[int, DataError] = field(default_factory=dict)

    def counts(self, rows: Array) -> Array:
        """How many of these rows each data set has."""
        if self.bounds is None:
            return np.array([np.count_nonzero(rows)])
        return np.diff(np.searchsorted(np.flatnonzero(rows), self.bounds))

    def lengths(self, rows: Array) -> Array:
        """How many rows each data set has. `rows` is anything with a value for each."""
        return np.array([len(rows)]) if self.bounds is None else np.diff(self.bounds)

    def note(self, wording: str | Callable[..., str], *figures: Any) -> None:
        """Note `wording(*figures)` for each data set, with its own figures, unless it is empty."""
        count = 1 if self.bounds is None else len(self.bounds) - 1
        worded = cache(wording if callable(wording) else lambda: wording)
        columns = [np.broadcast_to(figure, count).tolist() for figure in figures]
        for k, *own in zip(range(count), *columns):
            if text := worded(*own):
                self.notes.setdefault(k, []).append(text)

    def keep(self, rows: Array, why_none: Callable[[int], str]) -> None:
        """Only these rows go on. A data set that had some, and is left with none, is refused."""
        counts = self.counts(rows)
        for k in np.flatnonzero((counts == 0) & (self.lengths(rows) > 0)).tolist():
            self.refusals[k] = NoData(why_none(k))
        if self.bounds is None and self.refusals:
            raise self.refusals[0]
        self.bounds = None if self.bounds is None else np.append(0, np.cumsum(counts))
        if self.kept is None:
            self.kept = rows.copy()
        else:
            self.kept[self.kept.copy()] = rows

    @contextmanager
    def counting_as_given(self) -> Iterator[None]:
        """A refusal counts rows as the user gave them, and not among those that were kept."""
        try:
            yield
        except intake.RowError as error:
            raise (error if self.kept is None else error.among(np.flatnonzero(self.kept))) from None


def rows_in_words(count: int | np.integer[Any]) -> str:
    return f"{count} row{'s' * int(count != 1)}"
