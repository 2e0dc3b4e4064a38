"""Coordinates in which a product of intervals is the whole space: identity, log or logit."""

from symgeo.numerics.block cimport LANES, Block, Lanes, load, simd, store

import numpy as np


cdef simd place_one(
    double* y, double lower, double upper, double* x, Block stretch, int count
) noexcept nogil:
    from_line(y, lower, upper, x, stretch, count)


cdef class Chart:
    """Arrays of points have one row for each coordinate."""

    def __init__(self, lower, upper):
        self.low = self.lower = np.array(lower, dtype=float)
        self.high = self.upper = np.array(upper, dtype=float)

    @property
    def is_bounded(self):
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def __reduce__(self):
        return Chart, (self.lower, self.upper)

    cdef void place(self, Block y, Block theta, Block stretch, int count) noexcept nogil:
        """`stretch` gets two rows for each coordinate, as in `from_line`."""
        cdef int k
        for k in range(self.low.shape[0]):
            place_one(y[k], self.low[k], self.high[k], theta[k], stretch + 2 * k, count)

    def points(self, y):
        """Return the points with coordinates `y`, and d point / d y."""
        cdef const double[:, ::1] line = np.array(y, dtype=float, order="C").reshape(len(y), -1)
        result = np.empty((2, *np.shape(y)))
        cdef double[:, :, ::1] out = result.reshape(2, len(y), -1)
        cdef Lanes work[4]
        cdef Py_ssize_t k, block, first
        cdef int count
        for k in range(self.low.shape[0]):
            for block in range((line.shape[1] + LANES - 1) // LANES):
                first = block * LANES
                count = min(LANES, line.shape[1] - first)
                load(work, &line[k, first], 0, 1, count)
                place_one(work[0], self.low[k], self.high[k], work[1], &work[2], count)
                store(&out[0, k, first], line.shape[0] * line.shape[1], &work[1], 2, count)
        return result[0], result[1]

    def coordinates(self, points):
        """The inverse of `points`. It is not finite on or beyond an end."""
        y = np.array(points, dtype=float)
        with np.errstate(all="ignore"):
            for k, (lower, upper) in enumerate(zip(self.lower.tolist(), self.upper.tolist())):
                if lower > -INFINITY or upper < INFINITY:
                    y[k] = np.log(
                        (y[k] - lower if lower > -INFINITY else 1.0)
                        / (upper - y[k] if upper < INFINITY else 1.0)
                    )
        return y
