"""One model fitted to many data sets in one call."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from symgeo.data.collection import Collection, Read
from symgeo.data.dataset import OPTIONS
from symgeo.data.place import Place
from symgeo.errors import DataError
from symgeo.estimators.diagnostics import diagnose
from symgeo.estimators.estimate import default_method, estimate
from symgeo.estimators.request import Request
from symgeo.inference.answers import Answers, Wanted, answer
from symgeo.inference.intervals import checked_level
from symgeo.inference.targets import Expression, Target, targets_of
from symgeo.numerics.arrays import Array
from symgeo.runtime.chains import in_threads
from symgeo.runtime.domain import cores, whole
from symgeo.runtime.problem import Problem
from symgeo.specification.definition import Definition

#: Data sets in one job, whatever the number of threads: where they share lanes, and at tau > 0.
_TOGETHER, _ALONE = 4096, 16


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """Each array has an entry for each data set: NaN where its fit failed."""

    #: The keys of the data, if they were a mapping; their places, if they were a grid.
    keys: Sequence[Any]
    params: dict[str, Array]
    #: Of the quantities that `estimate` named.
    estimates: dict[str, Array]
    #: Of both. The intervals, (low, high), are there if `level` was given.
    se: dict[str, Array]
    intervals: dict[str, tuple[Array, Array]]
    #: The method that was used for each.
    method: Array
    #: The figures of `Fit.diagnostics`.
    diagnostics: dict[str, Array]
    #: The rest are by position. For each data set that failed: the cause, and the refusal in full.
    failures: dict[int, tuple[str, str]]
    #: What `fit` would have warned of, and its notes. Those hold any reason for an unusual method.
    warnings: dict[int, list[str]]
    notes: dict[int, list[str]]

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def status(self) -> Array:
        """For each data set: "ok", "warning", or the cause of its failure."""
        status = np.full(len(self), "ok", object)
        status[list(self.warnings)] = "warning"
        status[list(self.failures)] = [cause for cause, _ in self.failures.values()]
        return status.reshape(self.method.shape)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each data set."""
        columns = []
        for name, values in (self.params | self.estimates).items():
            columns += [(name, values), (f"{name}_se", self.se[name])]
            columns += zip((f"{name}_low", f"{name}_high"), self.intervals.get(name, ()))
        names, arrays = zip(*columns, ("method", self.method), ("status", self.status))
        index = pd.MultiIndex.from_tuples(self.keys) if self.method.ndim > 1 else self.keys
        return pd.DataFrame(dict(enumerate(map(np.ravel, arrays))), index).set_axis(names, axis=1)

    def __repr__(self) -> str:
        return f"<Fits of {', '.join(self.params)}: {len(self)} sets, {len(self.failures)} failed>"


def fit_many(
    model: Definition,
    data: Any,
    method: str = "auto",
    *,
    estimate: Any = (),
    at: Any = None,
    level: float | None = None,
    side: str = "both",
    axis: int | None = None,
    threads: int | None = None,
    **options: Any,
) -> Fits:
    """Fit each row of a matrix, each item of a list, or each value of a mapping or data frame.

    Each data set gets what `Model.fit` would give it, and `options` are those of `fit`. One that
    describes the rows may be shared, or laid out as the data are, with an entry for each data set.
    `estimate` lists further quantities, which a regression reads `at` some covariates. `level`
    asks for intervals, on one `side` or both. By default there are as many `threads` as cores.
    With `axis`, each data set lies along that axis of an array, and the results form the grid that
    its other axes do.
    """
    observed = {name: options.pop(name) for name in OPTIONS if name in options}
    if axis is None and len(model.spec.variables) == 1 and getattr(data, "shape", ())[2:] > (1,):
        raise DataError(
            f"The data have the shape {data.shape}. Say along which axis a data set lies, as in "
            "axis=0."
        )
    sets = Collection.of(data, observed) if axis is None else Collection.along(axis, data, observed)
    request, count = Request.of({"method": method, **options}), len(sets.keys)
    names = sets.names(model)
    targets = [Expression(name, name) for name in names] + [
        x for x in targets_of(estimate) if x.label not in names
    ]
    step = 1 + count // 2 ** int(math.log2(1 + count // _TOGETHER))  # so that threads end together
    if request.row(default_method(model, request)).tau:
        step = _ALONE
    if at is not None and model.formulas:  # a formula's transforms are fitted to each data set
        step = 1
    asked = (0.95, side, 0) if level is None else (checked_level(level), side, step)
    parts: dict[int, _Part] = {}
    stop = threading.Event()

    def work(queue: Iterator[int]) -> None:
        try:
            for first in queue:
                if not stop.is_set():
                    read = sets.read(model, range(first, min(first + step, count)), names)
                    parts[first] = _fitted(read, request, targets, at, asked)
        except BaseException:
            stop.set()
            raise

    in_threads(
        work, range(0, count, step), cores() if threads is None else whole(threads, "threads"), stop
    )
    return _joined(sets, len(names), targets, dict(sorted(parts.items())), level is not None)


@dataclass(frozen=True, eq=False)
class _Part:
    """The results of one job, by position within it."""

    answers: Answers
    method: Array
    figures: dict[str, Array]
    notes: dict[int, list[str]]


def _fitted(
    read: Read, request: Request, targets: list[Target], at: Any, asked: tuple[float, str, int]
) -> _Part:
    found = estimate(read, request)
    problem: Problem | None = found.solutions[0].problem if found.solutions else None
    place = (
        None
        if at is None or problem is None
        else Place.of(read.definition, problem, read.table, at)
    )
    answers = answer(found, Wanted(targets, place, *asked))
    part = _Part(
        answers, np.full(read.count, None), {}, {k: list(x) for k, x in read.notes.items()}
    )
    for solution in found.solutions:
        report, members = diagnose(solution), solution.members
        part.method[members] = solution.method.name
        for name, values in report.figures.items():
            part.figures.setdefault(name, np.full(read.count, np.nan))[members] = values
        for k, texts in report.warnings.items():
            answers.warnings.setdefault(int(members[k]), [])[:0] = texts
        for k, texts in report.notes.items():
            part.notes.setdefault(int(members[k]), []).extend(texts)
    return part


def _joined(
    sets: Collection,
    size: int,
    targets: list[Target],
    parts: dict[int, _Part],
    has_intervals: bool,
) -> Fits:
    if not parts:
        raise DataError("None of the data sets can be read: there are none.")
    labels, answers = [target.label for target in targets], [x.answers for x in parts.values()]
    keys, shape = sets.keys, sets.shape or (len(sets.keys),)
    values, se, low, high = (
        np.hstack([getattr(x, name) for x in answers]).reshape(-1, *shape)
        for name in ("values", "se", "low", "high")
    )
    figures: dict[str, Array] = {}
    failures: dict[int, tuple[str, str]] = {}
    for first, part in parts.items():
        for name, column in part.figures.items():
            figures.setdefault(name, np.full(len(keys), np.nan))[first : first + len(column)] = (
                column
            )
        for (_, k), why in sorted(part.answers.failures.items()):
            failures.setdefault(first + k, why)
    return Fits(
        keys,
        dict(zip(labels[:size], values)),
        dict(zip(labels[size:], values[size:])),
        dict(zip(labels, se)),
        dict(zip(labels, zip(low, high))) if has_intervals else {},
        np.concatenate([part.method for part in parts.values()]).reshape(shape),
        {name: column.reshape(shape) for name, column in figures.items()},
        dict(sorted(failures.items())),
        {
            first + k: x
            for first, part in parts.items()
            for k, x in sorted(part.answers.warnings.items())
        },
        {first + k: x for first, part in parts.items() for k, x in sorted(part.notes.items())},
    )
