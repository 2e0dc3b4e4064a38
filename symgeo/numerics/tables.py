"""Fit piecewise polynomials to functions of one variable that are slow or cancel in float64."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, pairwise, takewhile

import numpy as np
from numpy.polynomial import chebyshev

from symgeo.numerics.arrays import Array
from symgeo.numerics.lookup import COEFFICIENTS

type Interval = tuple[float, float]

_SAMPLES = 20  # of the function, in each interval
_NODES, _FEW = chebyshev.chebpts1(_SAMPLES), chebyshev.chebpts1(COEFFICIENTS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _SAMPLES - 1))
_TO_SHORT = np.linalg.inv(chebyshev.chebvander(_FEW, COEFFICIENTS - 1))
_TO_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly(row), (0, COEFFICIENTS - 1 - k))
     for k, row in enumerate(np.eye(COEFFICIENTS))]
).T  # fmt: skip


def partition(lower: float, upper: float, octaves: int) -> list[Interval]:
    """Cut a range into pieces that double in length away from its ends, or else from zero."""
    steps = 2.0 ** np.arange(-octaves, octaves + 1)
    if math.isfinite(upper - lower):
        near = (upper - lower) * steps[steps <= 0.5]
        cuts = np.concatenate([lower + near, upper - near])
    elif math.isfinite(lower) or math.isfinite(upper):
        cuts = lower + steps if math.isfinite(lower) else upper - steps
    else:
        cuts = np.concatenate([-steps[steps >= 0.5], [0.0], steps[steps >= 0.5]])
    # Very near an end other than zero, floats are too coarse to place nodes.
    for end in filter(math.isfinite, (lower, upper)):
        cuts = cuts[np.abs(cuts - end) > 1e-4 * abs(end)]
    ends = np.unique(cuts).tolist()
    return list(pairwise(ends))


def tabulate(
    function: Callable[[Array], Array],
    intervals: Iterable[Interval],
    tolerance: float,
    splits: int,
    floor: Array | float = 0.0,
    outskirts: Iterable[Iterable[Interval]] = (),
) -> Array | None:
    """Return a table for `look_up`, of a function that gives one row for each of its values.

    Each interval is halved, `splits` times at most, until the error is below `tolerance` times
    the size of the function there, or below `floor`. What does not get there is left out.
    The function may be slow: it is sampled for one long series, which is then cut into short ones.
    Each list of `outskirts` is followed until an interval would need halving.
    """

    def is_accurate(series: Array) -> bool:
        error, size = np.abs(series[..., -2:]).max(axis=-1), np.abs(series).max(axis=-1)
        return bool((error <= np.maximum(tolerance * size, floor)).all())

    def fit(lower: float, upper: float, splits: int) -> list[Array]:
        middle = (lower + upper) / 2
        # A quadrature is slowest where it fails, so the ends are tried first.
        nodes = middle + (upper - middle) * _NODES
        ends = list(takewhile(_is_finite, (function(nodes[[k]]) for k in (0, -1))))
        if len(ends) < 2:
            return []
        values = np.hstack([ends[0], function(nodes[1:-1]), ends[1]])
        series = values @ _TO_SERIES.T
        for count in (1, 2, 4, 8) if is_accurate(series) else ():
            if is_accurate(short := series @ _cutting(count)):
                cuts = np.linspace(lower, upper, count + 1)
                powers = (short @ _TO_POWERS.T).reshape(count, -1)
                return list(np.column_stack([cuts[:-1], cuts[1:], powers]))
        return fit(lower, middle, splits - 1) + fit(middle, upper, splits - 1) if splits else []

    with np.errstate(all="ignore"):
        pieces = [piece for interval in intervals for piece in fit(*interval, splits)]
        for side in outskirts:
            pieces += chain.from_iterable(takewhile(bool, (fit(*interval, 0) for interval in side)))
    pieces.sort(key=lambda piece: piece[0])
    if not pieces:
        return None
    return np.concatenate([[len(pieces), (len(pieces[0]) - 2) // COEFFICIENTS], *pieces])


def _is_finite(values: Array) -> bool:
    return bool(np.isfinite(values).all())


@cache
def _cutting(count: int) -> Array:
    """Takes a long series to a short one on each of `count` equal parts."""
    nodes = (_FEW + 1 + 2 * np.arange(count)[:, None]) / count - 1
    return chebyshev.chebvander(nodes, _SAMPLES - 1).transpose(0, 2, 1) @ _TO_SHORT.T
