"""The limits and p-values of all the parameters of one penalised fit, from one set of walks.

NaN marks a figure that must be found by itself, with all that `intervals` and `hypotheses` know.
"""

import math
from statistics import NormalDist

import numpy as np

from symgeo.estimators.solution import Solution
from symgeo.estimators.summit import REACHED
from symgeo.inference.intervals import checked_level

#: Beyond this signed root a p-value is zero in float64, so there is no need to go further.
_DEEPEST = 40.0


def limits_and_p_values(
    solution: Solution, level: float, side: str, tested: list[int]
) -> list[list[float]]:
    """For each parameter: its two limits, and for those `tested` the p-value of its being zero."""
    size, z = len(solution.params), NormalDist().inv_cdf((1 + checked_level(level)) / 2)
    table = [[math.nan] * 3 for _ in range(size)]
    is_boxed = solution.setting.ranges.is_bounded
    cells = [(k, 2) for k in tested if not is_boxed[k]]
    if side == "both" and not solution.problem.circular.any():
        cells += [(k, end) for k in range(size) for end in (0, 1)]
    with np.errstate(all="ignore"):
        if not (cells and solution.is_penalised[0]):
            return table
        indices, columns = np.array(cells).T
        walks = solution.penalised_summit.of_parameters(
            indices, np.zeros(len(cells), int), np.array([-z, z, 0.0])[columns],
            np.zeros(len(cells)), to_value=columns == 2, deepest=_DEEPEST,
        )  # fmt: skip
    for (k, column), value, root, ending in zip(cells, *(x.tolist() for x in walks[:3])):
        if ending == REACHED:
            table[k][column] = math.erfc(abs(root) / math.sqrt(2)) if column == 2 else value
    return table
