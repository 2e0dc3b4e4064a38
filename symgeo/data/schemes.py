"""What might have been seen. The expected information is a weighted sum over those cells."""

from dataclasses import dataclass, replace

import numpy as np

from symgeo.data.product_limit import ProductLimit
from symgeo.numerics.arrays import Array
from symgeo.runtime.observations import Cells, Observations
from symgeo.runtime.problem import Problem, Scheme
from symgeo.runtime.search import maxima

#: Each cell costs a quadrature. Where rows are alike, censoring times are pooled into this many
#: groups. Otherwise an estimated law is coarsened to about _PAIRS pairs of a row and a time.
_KNOWN_TIMES, _ESTIMATED_TIMES, _PAIRS = 128, 16, 512
_GOLDEN = 0.6180339887  # its multiples fill the unit interval evenly
_UNLIKELY = 1e-9  # a share of a row that is not worth a cell


@dataclass(frozen=True)
class Part:
    """Cells for some of the observed rows. Each field is broadcast along `source`.

    One that is not `lumped` must begin at minus infinity. Any other range is a difference of two.
    """

    source: Array
    lower: Array | float
    upper: Array | float
    lumped: bool
    share: Array | float = 1.0


@dataclass(frozen=True, eq=False)
class _Units:
    """The observed rows, as the plans below read them."""

    data: Observations
    weights: Array
    owners: Array
    #: For each row, the first of its data set that has the same covariates and window.
    kinds: Array
    #: For each data set, whether its rows are all of one kind.
    are_alike: Array

    @classmethod
    def of(cls, data: Observations) -> _Units:
        columns = [
            *data.covariates,
            *([data.window.left, data.window.right] if data.window else []),
        ]
        for predictor in data.predictors.values():
            columns += [*predictor.matrix.T]
            columns += [] if predictor.offset is None else [predictor.offset]
        owners = data.owners
        first, kind = _distinct([*columns, owners])
        weights = np.ones(len(owners)) if data.weights is None else data.weights
        return cls(
            data, weights, owners, first[kind], np.bincount(owners[first], None, data.count) == 1
        )

    def rows_of(self, sets: Array) -> Array:
        return np.flatnonzero(sets[self.owners])

    def gathered(self, source: Array, weights: Array) -> Observations:
        """These rows, which are in the order of their data sets, with new weights."""
        bounds = np.searchsorted(self.owners[source], np.arange(self.data.count + 1))
        return replace(self.data.rows(source, bounds), weights=weights)


def scheme_of(problem: Problem) -> Scheme:
    """Choose a scheme for each data set, by how its values are censored."""
    data = problem.observations
    units, cells = _Units.of(data), data.cells
    descriptions = np.full(data.count, "", object)
    if cells is None:
        parts = [Part(np.arange(len(units.owners)), -np.inf, np.inf, False)]
    else:
        is_left, is_right = cells.lower == -np.inf, cells.upper == np.inf
        left, right, exact = (data.totals(x) for x in (is_left, is_right, cells.is_exact))
        is_inspected = (left + right == data.lengths) & (left > 0) & (right > 0)
        has_tails = (left + right + exact == data.lengths) & ~is_inspected
        rows = units.rows_of(is_inspected)
        times = cells.values[rows]
        parts = [Part(rows, -np.inf, times, True), Part(rows, times, np.inf, True)]
        descriptions[is_inspected] = "known inspection times"
        parts += _tails(units, cells, units.rows_of(has_tails))
        descriptions[has_tails] = "known censoring times"
        is_estimated = right * (cells.right_limits is None) + left * (cells.left_limits is None) > 0
        descriptions[has_tails & is_estimated] = (
            "a law of censoring times estimated from the data (Kaplan-Meier)"
        )
        for k in np.flatnonzero(~(is_inspected | has_tails)).tolist():
            rows = np.arange(*data.bounds[k : k + 2])
            bins = _bins(units, cells, rows)
            parts += bins or [_inverse_probability(problem.alone(k), rows)]
            descriptions[k] = (
                "the observed intervals, as fixed bins"
                if bins
                else "intervals estimated from the data, by inverse probability"
            )
    seen = data
    if problem.model.integrals[0]:
        first, kind = _distinct([*problem.rows, units.kinds])
        seen = units.gathered(first, np.bincount(kind, units.weights))
    return Scheme(_merged(units, parts), seen, descriptions.tolist())


def _distinct(columns: list[Array]) -> tuple[Array, Array]:
    """The first row of each kind, in the order of the last column, and the kind of each row."""
    starts = _starts_a_run(columns)  # neighbours are often alike, and sorting is what costs
    heads = np.flatnonzero(starts)
    order = np.lexsort([column[heads] for column in columns])
    ordered = heads[order]
    is_new = _starts_a_run([column[ordered] for column in columns])
    kind = np.empty(len(order), int)
    kind[order] = np.cumsum(is_new) - 1
    return ordered[is_new], kind[np.cumsum(starts) - 1]


def _starts_a_run(columns: list[Array]) -> Array:
    """Whether each row differs from the one before it."""
    is_new = np.arange(len(columns[0])) == 0
    for column in columns:
        is_new[1:] |= column[1:] != column[:-1]
    return is_new


def _merged(units: _Units, parts: list[Part]) -> Observations:
    source, lower, upper, lumped, share = np.concatenate(
        [np.broadcast_arrays(p.source, p.lower, p.upper, p.lumped, p.share) for p in parts], axis=1
    )
    is_cell = lower < upper
    source, lower, upper, lumped = (x[is_cell] for x in (source.astype(int), lower, upper, lumped))
    first, kind = _distinct([lower, upper, lumped, units.kinds[source]])
    weights = np.bincount(kind, share[is_cell] * units.weights[source])
    first = first[weights != 0]
    planned = units.gathered(source[first], weights[weights != 0])
    cells = planned.cells and Cells(lower[first], upper[first], lumped=lumped[first])
    return replace(planned, cells=cells)


def _tails(units: _Units, cells: Cells, rows: Array) -> list[Part]:
    """Each row is exact between two limits, which are known or follow a law."""
    window, parts = units.data.window, []
    sides = (
        (1, cells.upper == np.inf, cells.right_limits, window.left if window else None),
        (-1, cells.lower == -np.inf, cells.left_limits, window.right if window else None),
    )
    for sign, is_censored, known, start in sides:
        source, share = rows, np.ones(len(rows))
        if known is not None:
            limit = _pooled(units, source, known[rows], share, _KNOWN_TIMES)
        elif is_censored[rows].any():
            entry = None if start is None else sign * start[rows]
            source, limit, share = _imputed(units, rows, sign * cells.values, is_censored, entry)
            limit = _pooled(units, source, sign * limit, share, _ESTIMATED_TIMES)
        else:
            limit = np.full(len(rows), sign * np.inf)
        if sign > 0:
            parts.append(Part(source, -np.inf, limit, False, share))
            parts.append(Part(source, limit, np.inf, True, share))
        else:  # what lies below is taken out of the exact values, and lumped
            parts.append(Part(source, -np.inf, limit, False, -share))
            parts.append(Part(source, -np.inf, limit, True, share))
    return parts


def _imputed(
    units: _Units, rows: Array, values: Array, is_censored: Array, entry: Array | None
) -> tuple[Array, Array, Array]:
    """Each row's censoring time: its own, or else the Kaplan-Meier law of those after its value."""
    owners, count = units.owners, units.data.count
    law = ProductLimit.of(values[rows], is_censored[rows], units.weights[rows], owners[rows], entry)
    censored, failed = rows[is_censored[rows]], rows[~is_censored[rows]]
    failed = failed[np.lexsort((values[failed], owners[failed]))]
    owner, first = owners[failed], law.first_from(values[failed], owners[failed])
    failures, times = np.bincount(owner, None, count), np.bincount(law.owners, None, count)
    is_small = (failures * times <= _PAIRS * np.where(units.are_alike, 256, 1))[owner]
    # A row of a small data set meets every later time. Any other has a few evenly spread ones.
    each = np.where(
        is_small, np.cumsum(times)[owner] - first, np.maximum(1, _PAIRS // failures[owner])
    )
    row = np.repeat(np.arange(len(failed)), each)
    turn, start = np.arange(len(row)) - (np.cumsum(each) - each)[row], law.log_before[first[row]]
    atom, share = first[row] + turn, 1 / each[row]
    if len(large := np.flatnonzero(~is_small[row])):
        rank = row[large] - (np.cumsum(failures) - failures)[owner[row[large]]]
        levels = ((0.5 + _GOLDEN * rank) % 1 + turn[large]) / each[row[large]]
        atom[large] = np.searchsorted(-law.log_before[1:], -start[large] - np.log1p(-levels))
    before, after = (np.exp(law.log_before[atom + k] - start) for k in (0, 1))
    share = np.where(is_small[row], before - after, share)
    likely = share > _UNLIKELY
    return (
        np.concatenate([censored, failed[row[likely]]]),
        np.concatenate([values[censored], law.times[atom[likely]]]),
        np.concatenate([np.ones(len(censored)), share[likely]]),
    )


def _pooled(units: _Units, source: Array, limits: Array, share: Array, groups: int) -> Array:
    """Many limits, as the means of groups of equal weight. The error goes as groups ** -2."""
    owners = units.owners[source]
    chosen = np.flatnonzero(np.isfinite(limits) & units.are_alike[owners])
    first, place = _distinct([limits[chosen], owners[chosen]])
    owner = owners[chosen[first]]
    is_many = (np.bincount(owner, minlength=1) > groups)[owner]
    if not is_many.any():
        return limits
    mass = np.bincount(place, (share * units.weights[source])[chosen]) + 1e-300
    totals = np.bincount(owner, mass)
    below = np.cumsum(mass) - mass / 2 - (np.cumsum(totals) - totals)[owner]
    group = (owner * (groups + 1) + (below * (groups / totals[owner])).astype(int))[place]
    sums = [np.bincount(group, mass[place] * power) for power in (limits[chosen], 1.0)]
    result = limits.copy()
    result[chosen] = np.where(is_many[place], sums[0][group] / sums[1][group], limits[chosen])
    return result


def _bins(units: _Units, cells: Cells, rows: Array) -> list[Part]:
    """Intervals that do not overlap are bins, the same for every row. Else there are none."""
    lumped, exact = rows[~cells.is_exact[rows]], cells.lower[rows[cells.is_exact[rows]]]
    first = lumped[_distinct([cells.upper[lumped], cells.lower[lumped]])[0]]
    lower, upper = cells.lower[first], cells.upper[first]
    inside = np.searchsorted(lower, exact) > np.searchsorted(upper, exact, "right")
    rows = rows[units.weights[rows] > 0]
    _, place, kind = np.unique(units.kinds[rows], return_index=True, return_inverse=True)
    is_too_large = len(place) * len(lower) > 64 * _PAIRS + 16 * len(rows)
    if (upper[:-1] > lower[1:]).any() or inside.any() or is_too_large:
        return []
    source = rows[place]
    share = np.bincount(kind, units.weights[rows]) / units.weights[source]
    gaps = zip([-np.inf, *upper], [*lower, np.inf])
    bins = [Part(source, *ends, True, share) for ends in zip(lower, upper)]
    if not len(exact):
        return bins + [Part(source, *ends, True, share) for ends in gaps]
    ends = ((end, sign) for gap in gaps for end, sign in zip(gap, (-1, 1)))
    return bins + [Part(source, -np.inf, end, False, sign * share) for end, sign in ends]


def _inverse_probability(problem: Problem, rows: Array) -> Part:
    """A cell that was seen with probability P stands for 1 / P cells that might have been."""
    data, cells = problem.observations, problem.observations.cells
    assert cells is not None
    spread = 1e-4 * (np.ptp(cells.values) or 1.0)
    below, above = (1, 0) if problem.is_discrete else (spread, spread)
    lower, upper = cells.lower - below * cells.is_exact, cells.upper + above * cells.is_exact
    root = maxima(problem, problem.ranges, np.arange(1))
    given = [*problem.by_row(root.theta, root.sets), *data.covariates]
    left, right = (data.window.left, data.window.right) if data.window else (-np.inf, np.inf)
    logs = problem.kernel("log_mass", *given, np.maximum(lower, left), np.minimum(upper, right))[0]
    logs -= problem.kernel("log_mass", *given, left, right)[0]
    return Part(rows, lower, upper, True, 1 / np.fmax(np.exp(logs), 1e-100))
