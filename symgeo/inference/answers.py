"""Several targets over all the data sets of one call, gathered into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from symgeo.data.place import Place
from symgeo.errors import BoxTestFailed, DataError, FitError, NoData, NoFiniteRoot, SymgeoError
from symgeo.estimators.estimate import Estimates
from symgeo.estimators.solution import Solution
from symgeo.inference.intervals import interval
from symgeo.inference.reading import Reader
from symgeo.inference.targets import Target
from symgeo.inference.values import evaluate
from symgeo.numerics.arrays import Array
from symgeo.runtime.intake import MissingRows

#: What can go wrong with one data set. Any other refusal is about the request, and stops all.
_CAUSES = {
    MissingRows: "missing values",
    NoData: "no data",
    DataError: "bad data",
    NoFiniteRoot: "no finite estimate",
    BoxTestFailed: "box test failed",
    FitError: "no estimate",
}


@dataclass(frozen=True, eq=False)
class Wanted:
    targets: Sequence[Target]
    place: Place | None = None
    level: float = 0.95
    side: str = "both"
    #: So many data sets, the first, get intervals.
    intervals: int = 0


@dataclass(frozen=True, eq=False)
class Answers:
    """Arrays by (target, data set), with NaN for what was not found or not wanted."""

    values: Array
    se: Array
    low: Array
    high: Array
    #: By (target, data set): the cause and the message.
    failures: dict[tuple[int, int], tuple[str, str]] = field(default_factory=dict)
    #: By data set.
    warnings: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def empty(cls, targets: int, count: int) -> Answers:
        return cls(*np.full((4, targets, count), np.nan))

    def fail(self, targets: Sequence[int], k: int, error: SymgeoError) -> None:
        cause = next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        for j in targets:
            self.values[j, k] = self.se[j, k] = self.low[j, k] = self.high[j, k] = np.nan
            self.failures[j, k] = cause, str(error)


def reader_of(solution: Solution, place: Place | None = None) -> Reader:
    setting = solution.setting
    return Reader(setting.definition, setting.problem, setting.ranges, place, solution.method.loss)


def answer(estimates: Estimates, wanted: Wanted) -> Answers:
    """Estimate each target, for each data set."""
    result = Answers.empty(len(wanted.targets), estimates.count)
    for k, error in estimates.refusals.items():
        result.fail(range(len(wanted.targets)), k, error)
    for solution in estimates.solutions:
        members, reader = solution.members, reader_of(solution, wanted.place)
        for j, target in enumerate(wanted.targets):
            found = evaluate(solution, reader.functional(target))
            result.values[j, members], result.se[j, members] = found.value, found.se
            if len(picks := np.flatnonzero((members < wanted.intervals) & ~np.isnan(found.value))):
                ends = interval(found, wanted.level, wanted.side, None, picks)
                result.low[j, members[picks]], result.high[j, members[picks]] = ends
            for place, refusal in found.refusals.items():
                result.fail([j], int(members[place]), refusal)
            for place, text in found.warnings.items():
                result.warnings.setdefault(int(members[place]), []).append(text)
    return result
