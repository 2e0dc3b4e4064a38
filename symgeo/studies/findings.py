"""The result of a study."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from symgeo.numerics.arrays import Array
from symgeo.studies.chunks import slot_of
from symgeo.studies.experiment import experiment_of
from symgeo.studies.plan import StudyPlan
from symgeo.studies.tally import FOUND, ONE, Tally
lazy from symgeo.studies.plot import plot
lazy from symgeo.studies.printing import latex

_COLUMNS = (
    *("n", "method", "target", "bias", "bias_se", "rmse", "coverage", "failures", "replicates"),
    *("truth", "predicted_bias", "median_bias", "median_bias_se", "rmse_se", "coverage_se"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    #: A row for each n, method and target. Its figures are over the replicates that did not fail.
    table: pd.DataFrame
    #: Those that did: n, method, target, cause, count, and the first one's message.
    failures: pd.DataFrame

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """A name that a spreadsheet would take for a formula gets an apostrophe."""
        names = self.table.filter(["setting", "method", "target"]).replace(
            r"^(?=\s*[=+\-@])", "'", regex=True
        )
        return _written(self.table.assign(**names).to_csv(index=False, lineterminator="\n"), path)

    def to_latex(self, path: str | PathLike[str] | None = None) -> str:
        """A tabular that needs no package, with n times the bias."""
        return _written(latex(self._labelled), path)

    def plot(self, axes: Any = None) -> Any:
        """n times the bias against n, on one of Matplotlib's axes for each target."""
        return plot(self._labelled, axes)

    @property
    def _labelled(self) -> pd.DataFrame:
        """The table, with each target named with its truth if there are several."""
        table = self.table
        return (
            table.assign(target=table["target"] + " at " + table["setting"])
            if "setting" in table
            else table
        )

    def __repr__(self) -> str:
        failures = "" if self.failures.empty else f"\n\n{self.failures.to_string(index=False)}"
        return self.table.loc[:, :"failures"].to_string(index=False) + failures


def predictions(plan: StudyPlan) -> dict[tuple[int, str], Array]:
    with np.errstate(all="ignore"):
        return {
            (n, contender.label): experiment_of(plan, n).predicted(contender)
            for n in plan.sizes
            for contender in plan.contenders
        }


def report(
    plan: StudyPlan, tallies: dict[int, Tally], predicted: dict[tuple[int, str], Array]
) -> Study:
    rows, failures = [], []
    for n, tally in tallies.items():
        experiment = experiment_of(plan, n)
        for contender in plan.contenders:
            slot = slot_of(plan, contender)
            for j, target in enumerate(x.label for x in plan.targets):
                key = {"n": n, "method": contender.label, "target": target}
                count = tally.count(slot, j, ONE)
                row = key | {
                    "failures": count - tally.count(slot, j, FOUND),
                    "replicates": count,
                    "truth": experiment.truths[j],
                    "predicted_bias": predicted[n, contender.label][j],
                }
                for name in ("bias", "median_bias", "rmse", "coverage"):
                    unit = 1.0 if name == "coverage" else experiment.units[j]
                    row[name], row[f"{name}_se"] = unit * np.array(getattr(tally, name)(slot, j))
                rows.append(row)
                failures += [
                    (*key.values(), cause, *found)
                    for (*place, cause), found in sorted(tally.failures.items())
                    if place == [slot, j]
                ]
    columns = ["n", "method", "target", "cause", "count", "message"]
    return Study(pd.DataFrame(rows, columns=_COLUMNS), pd.DataFrame(failures, columns=columns))


def side_by_side(parts: list[Study], truths: list[Array], names: list[str]) -> Study:
    """The studies at several truths as one, with a column `setting` that says which."""
    labels = [", ".join(f"{k} = {x:g}" for k, x in zip(names, truth)) for truth in truths]

    def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(frames, keys=labels, names=["setting"])
        return table.reset_index("setting").reset_index(drop=True)

    return Study(joined([x.table for x in parts]), joined([x.failures for x in parts]))


def _written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        Path(path).write_text(text, "utf-8")
    return text
