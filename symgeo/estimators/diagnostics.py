"""Signs that an estimate should not be taken on trust. Sizes are in standard errors."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from symgeo.estimators.correction import root_bias
from symgeo.estimators.solution import Solution
from symgeo.numerics.arrays import Array
from symgeo.runtime.methods import METHODS

#: A correction this far from its first-order prediction has outrun the expansion.
EXPANSION_LIMIT = 0.5
#: Numerical trouble above this is a warning, and above `tol` a note.
SERIOUS = 0.02
_FEW_GEODESICS = 1e-4


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Of each data set of a solution. Sentences are keyed by the data set's place in it."""

    figures: dict[str, Array]
    warnings: dict[int, list[str]]
    notes: dict[int, list[str]]
    on_edge: dict[int, list[str]]

    def of(self, place: int) -> dict[str, Any]:
        """The entry of one data set, as `Fit.diagnostics` has it."""
        sentences = {
            name: list(getattr(self, name).get(place, ())) for name in ("warnings", "notes")
        }
        figures = {name: float(values[place]) for name, values in self.figures.items()}
        return sentences | figures | {"on_edge": self.on_edge.get(place, [])}


def diagnose(solution: Solution) -> Diagnostics:
    names, tol, stationary = (
        solution.problem.names,
        solution.setting.request.tol,
        solution.stationary,
    )
    keys = ("box_dependence", "numerical_error", "expansion_gap", "failed_geodesics")
    figures = dict(zip(keys, np.zeros((len(keys), len(solution.sets)))))
    report = Diagnostics(figures, defaultdict(list), defaultdict(list), {})

    def check(key: str, sizes: Array, limit: float, serious: float, sentence: str) -> None:
        se = np.sqrt(np.diagonal(solution.reported[1]).T)
        sizes = sizes / np.where(se > 0, se, np.inf)
        figures[key][:] = worst = np.fmax.reduce(sizes, axis=0, initial=0.0)
        for place in np.flatnonzero(worst > limit).tolist():
            name, size = names[np.nanargmax(sizes[:, place])], f"{worst[place]:.2g} standard errors"
            kind = report.warnings if worst[place] > serious else report.notes
            kind[place].append(sentence.format(name=name, size=size))

    if stationary is not None:
        check(
            "box_dependence", stationary.params.box_change[:, None], tol, SERIOUS,
            "{name} depends on the box: a smaller one moves it by {size}.",
        )  # fmt: skip
        check(
            "numerical_error", solution.mc_error, tol, SERIOUS,
            "tol was not reached within the limit of work: {name} has a numerical error of {size}.",
        )  # fmt: skip
        figures["failed_geodesics"][0] = failed = stationary.decision.failed
        if failed > _FEW_GEODESICS:
            report.notes[0].append(f"Geodesics did not settle for {failed:.2%} of the measure.")
    if (gap := _expansion_gap(solution)) is not None:
        check(
            "expansion_gap", gap, EXPANSION_LIMIT, EXPANSION_LIMIT,
            "The correction of {name} is {size} from its first-order prediction, so the expansion "
            "behind it cannot be trusted here. Compare it with other methods.",
        )  # fmt: skip
    for place, reason in solution.reasons.items():
        (report.warnings if place in solution.alarms else report.notes)[place].append(reason)
    if stationary is None and np.count_nonzero(solution.root.ends):
        for place in np.flatnonzero(solution.root.ends.any(axis=0)).tolist():
            report.on_edge[place] = [
                x for x, end in zip(names, solution.root.ends[:, place]) if end
            ]
            report.notes[place].append(
                f"The estimate of {', '.join(report.on_edge[place])} is on the edge of its range. "
                "Its standard error means little there, and its interval is one-sided."
            )
    return report


def _expansion_gap(solution: Solution) -> Array | None:
    """To first order every method with the drift V* takes the root to Cox and Snell's value."""
    method, problem, mle = solution.method, solution.problem, solution.known_mle
    has_star = method.corrects and method.field == "star" and not problem.model.given_metric
    if mle is None or not (has_star and solution.setting.is_free):
        return None
    with np.errstate(all="ignore"):
        predicted = mle.theta - root_bias(problem, METHODS["mle"], mle.theta, mle.sets)
        return np.where(mle.is_interior, np.abs(problem.reported(solution.params - predicted)), 0.0)
