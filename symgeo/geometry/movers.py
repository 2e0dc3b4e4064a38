"""Which parameter shifts the variable, stretches it, or is its mean: the one to regress."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from symgeo.expectations.precise import vectorised_all
from symgeo.expectations.trials import known_symbols, trial_points, trial_rows
from symgeo.specification.family import Family

_AGREES = 1e-7


def movers(family: Family) -> list[str]:
    """The names of such parameters, with the most natural one for a regression first."""
    x, support = family.variables[0], family.supports[0]
    shifts, stretches = [], []
    if not support.discrete:
        rise = family.log_density.diff(x)
        # A lifetime is stretched about its threshold, which may itself be a parameter.
        has_threshold = bool(
            support.lower.is_Symbol or (support.lower.is_number and support.lower.is_finite)
        )
        origin = support.lower if support.lower.is_Symbol else sp.S.Zero
        shifts = list(_with_score(family, rise))
        stretches = list(_with_score(family, 1 + (x - origin) * rise))
        if has_threshold:
            shifts, stretches = stretches, shifts
    return list(dict.fromkeys([*shifts, *_means(family), *stretches]))


def _with_score(family: Family, pattern: sp.Expr) -> Iterator[str]:
    """The parameters whose score is `pattern`, up to a factor that does not hold the variable."""
    rows, scores = trial_rows(family), [family.log_density.diff(t) for t in family.parameters]
    *found, wanted = vectorised_all([*scores, pattern], known_symbols(family) + family.variables)(
        *rows
    )
    for t, score in zip(family.parameters, found):
        first, second = (score / wanted).reshape(-1, 2).T  # two values at each point
        usable = np.isfinite(first + second) & (first != 0)
        if usable.any() and np.allclose(first[usable], second[usable], _AGREES, 0):
            yield t.name


def _means(family: Family) -> Iterator[str]:
    points = np.array(trial_points(family)[:4]).T
    means = vectorised_all([family.integral(family.variables[0])], known_symbols(family))(*points)[
        0
    ]
    for t, values in zip(family.parameters, points):
        if np.isclose(means, values, _AGREES).sum() > 1:  # quadrature may fail at some points
            yield t.name
