"""What the batches of many chains say of their average: its error, and whether they have mixed."""

from dataclasses import dataclass

import numpy as np

from symgeo.numerics.arrays import Array

#: With this many independent means, the error of their average is known to a tenth of itself.
ENOUGH_MEANS = 64


@dataclass(frozen=True)
class Mixing:
    """Each array has an entry for each coordinate."""

    mean: Array
    sd: Array
    mc_error: Array
    ess: Array
    r_hat: Array


def batch_ends(chains: int, steps: int) -> Array:
    """Each chain is cut in half for R-hat, and further if the chains alone are too few."""
    count = min(2 * -(-ENOUGH_MEANS // (2 * chains)), steps - steps % 2) or 1
    return np.array([steps * k // count for k in range(1, count + 1)], np.intp)


def mixing(totals: Array, ends: Array, centre: Array) -> Mixing:
    """`totals` is (chain, batch, the sums and then the sums of squares about `centre`)."""
    chains, size = len(totals), len(centre)
    if not chains:
        return Mixing(*np.full((5, size), np.nan))
    sums, lengths = totals[..., :size], np.diff(ends, prepend=0)[:, None]
    means = sums.sum(axis=1) / ends[-1]
    mean = means.mean(axis=0)
    squares = totals[..., size:].sum(axis=1).mean(axis=0) / ends[-1]
    variance = np.maximum(squares - np.square(mean - centre), 0)
    pieces = means if chains >= ENOUGH_MEANS else (sums / lengths).reshape(-1, size)
    with np.errstate(all="ignore"):
        error = np.sqrt(np.square(pieces - mean).mean(axis=0) / (len(pieces) - 1))
        # Split R-hat: the variance of all the states, over that within half a chain.
        r_hat = np.full(size, np.nan)
        if ends[-1] >= 4:
            halves = sums.reshape(chains, 2, -1, size).sum(axis=2)
            halves /= lengths.reshape(2, -1, 1).sum(axis=1)
            between = np.square(halves - mean).mean(axis=(0, 1))
            r_hat = np.sqrt(variance / np.maximum(variance - between, 0))
        return Mixing(mean, np.sqrt(variance), error, variance / np.square(error), r_hat)
