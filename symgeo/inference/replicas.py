"""Data sets like one that was fitted: drawn from a law, censored as it was, and fitted again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symgeo.data.binding import problem_of
from symgeo.data.product_limit import ProductLimit
from symgeo.errors import ArgumentError
from symgeo.estimators.setting import Setting
from symgeo.law.law import Law, check_has_law
from symgeo.law.sampler import Sampler
from symgeo.numerics.arrays import Array
from symgeo.numerics.chart import Chart
from symgeo.runtime.observations import Cells, Observations
from symgeo.runtime.problem import Problem
from symgeo.runtime.search import Roots, guide, maxima, search

#: The values that are drawn at once, and the most units that weights may stand for.
_AT_ONCE, _MOST_UNITS = 2**19, 10**7


@dataclass(frozen=True, eq=False)
class Replicas:
    """Points here are in the coordinates that the user sees."""

    problem: Problem
    chart: Chart
    #: The point at which they were drawn.
    truth: Array

    @classmethod
    def drawn(cls, setting: Setting, truth: Array, count: int, seed: int) -> Iterator[Replicas]:
        """Draw so many data sets like the setting's one, some at a time."""
        check_has_law(setting.observed.kernel)
        data, rng = units_of(setting.observed.observations), np.random.default_rng(seed)
        one = problem_of(setting.definition, data)
        law, size = law_of_rows(one, truth[:, None], np.arange(1)), data.bounds[-1]
        spec = replace(setting.definition.spec, censored_at=None)
        sampler = Sampler(spec, np.array(law.given), is_reused=True, kernel=one.kernel)
        low, high = window_shares(law, data)
        for first in range(0, count, step := max(1, _AT_ONCE // size)):
            u = rng.random((min(step, count - first), size))
            x = sampler.draw((u if data.window is None else low + (high - low) * u)[None])[0]
            copies = data.rows(np.tile(np.arange(size), len(x)), size * np.arange(len(x) + 1))
            cells = data.cells and _censored(data.cells, x, rng)
            values = x.ravel() if cells is None else cells.values
            copies = replace(copies, values=values[None], cells=cells)
            yield cls(problem_of(setting.definition, copies), setting.ranges, truth)

    def refitted(self, held: Array | None = None) -> Roots:
        """The MLE of each, or where the search for it ended. `held` is NaN for what is free."""
        problem, sets = self.problem, np.arange(self.problem.observations.count)
        near = self.truth[:, None].repeat(len(sets), axis=1)
        if held is None:
            return maxima(problem, self.chart, sets, near)
        return search(problem, guide(problem, self.chart), self.chart, sets, near, held)


def units_of(data: Observations) -> Observations:
    """One data set, with each row repeated as often as its weight says."""
    if data.weights is None:
        return data
    if (data.weights % 1).any() or data.weights.sum() > _MOST_UNITS:
        raise ArgumentError(
            "This draws data like yours, so the weights must be whole numbers of units, and "
            f"{_MOST_UNITS:,} at most in all."
        )
    rows = np.repeat(np.arange(len(data.weights)), data.weights.astype(int))
    return replace(data.rows(rows, np.array([0, len(rows)])), weights=None)


def law_of_rows(problem: Problem, theta: Array, sets: Array) -> Law:
    """The law of each row, on the model's own scale."""
    return Law(problem.kernel, [*problem.by_row(theta, sets), *problem.observations.covariates])


def window_shares(law: Law, data: Observations) -> tuple[Array | float, Array | float]:
    """The probabilities below the two ends of each row's window."""
    if data.window is None:
        return 0.0, 1.0
    return law.probability(-np.inf, data.window.left), law.probability(-np.inf, data.window.right)


def _censored(cells: Cells, x: Array, rng: np.random.Generator) -> Cells:
    """Values by (data set, row), seen as those of `cells` were."""
    is_left, is_right = cells.lower == -np.inf, cells.upper == np.inf
    is_between = ~(is_left | is_right | cells.is_exact)
    if is_between.any():
        lower, upper = _inspected(cells, x, is_between)
    elif is_left.any() and is_right.any() and not cells.is_exact.any():
        is_beyond = x > cells.values  # each unit was looked at once
        lower, upper = (
            np.where(is_beyond, cells.values, -np.inf),
            np.where(is_beyond, np.inf, cells.values),
        )
    else:
        right, left = cells.right_limits, cells.left_limits
        right = _limits(cells.values, is_right, x, rng) if right is None else right
        left = -_limits(-cells.values, is_left, x, rng) if left is None else left
        lower = np.where(x > right, right, np.where(x <= left, -np.inf, x))
        upper = np.where(x > right, np.inf, np.where(x <= left, left, x))
    return Cells(lower.ravel(), upper.ravel())


def _limits(values: Array, is_censored: Array, x: Array, rng: np.random.Generator) -> Array:
    """A censored row keeps its own limit. Any other draws one from those beyond its value."""
    if not is_censored.any():
        return np.full(len(values), np.inf)
    owners = np.zeros(len(values), int)
    law = ProductLimit.of(values, is_censored, np.ones(len(values)), owners)
    spent = rng.exponential(size=x.shape) - law.log_before[law.first_from(values, owners)]
    times = law.times.take(np.searchsorted(-law.log_before[1:], spent), mode="clip")
    return np.where(is_censored, values, times)


def _inspected(cells: Cells, x: Array, is_between: Array) -> tuple[Array, Array]:
    """Intervals are shared bins if none holds another's end. Else each row has its own rhythm."""
    ends = np.unique([cells.lower[~cells.is_exact], cells.upper[~cells.is_exact]])
    ends = np.concatenate([[-np.inf], ends[np.isfinite(ends)], [np.inf]])
    spans = np.searchsorted(ends, cells.upper) - np.searchsorted(ends, cells.lower)
    if (spans[is_between] == 1).all():
        place = np.searchsorted(ends, x)
        lower, upper = ends[place - 1], ends[place]
    else:
        widths = cells.upper - cells.lower
        widths = np.where(is_between, widths, np.median(widths[is_between]))
        upper = cells.values + widths * np.ceil((x - cells.values) / widths)
        lower = upper - widths
    is_lost = (cells.upper == np.inf) & (x > cells.lower)
    lower, upper = np.where(is_lost, cells.lower, lower), np.where(is_lost, np.inf, upper)
    return np.where(cells.is_exact, x, lower), np.where(cells.is_exact, x, upper)
