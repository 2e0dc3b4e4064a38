"""Coordinates in which a product of intervals is the whole space: identity, log or logit."""

from libc.math cimport log

from symgeo.numerics.block cimport LANES, Block, Lanes, fill, load, simd, store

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
        self.is_bounded = np.isfinite(self.lower) | np.isfinite(self.upper)

    def __reduce__(self):
        return Chart, (self.lower, self.upper)

    cdef void place(self, Block y, Block theta, Block stretch, int count) noexcept nogil:
        """`stretch` gets two rows for each coordinate, as in `from_line`."""
        cdef int k
        for k in range(self.low.shape[0]):
            place_one(y[k], self.low[k], self.high[k], theta[k], stretch + 2 * k, count)

    cdef double point(self, int k, double y) noexcept nogil:
        cdef Lanes work[4]
        fill(work[0], y, 1)
        place_one(work[0], self.low[k], self.high[k], work[1], &work[2], 1)
        return work[1][0]

    cdef double coordinate(self, int k, double x) noexcept nogil:
        cdef double lower = self.low[k], upper = self.high[k]
        if lower == -INFINITY and upper == INFINITY:
            return x
        return log(
            (x - lower if lower > -INFINITY else 1.0) / (upper - x if upper < INFINITY else 1.0)
        )

    def points(self, y):
        """Return the points with coordinates `y`, and d point / d y."""
        result = np.array((y, y), float, order="C")
        cdef double[:, :, ::1] out = result.reshape(2, len(y), -1)
        cdef Lanes work[4]
        cdef Py_ssize_t k, block, first, size = out.shape[2]
        cdef int count
        for k in range(self.low.shape[0]):
            for block in range((size + LANES - 1) // LANES):
                first = block * LANES
                count = min(LANES, size - first)
                load(work, &out[0, k, first], 0, 1, count)
                place_one(work[0], self.low[k], self.high[k], work[1], &work[2], count)
                store(&out[0, k, first], out.shape[1] * size, &work[1], 2, count)
        return result[0], result[1]

    def coordinates(self, points):
        """The inverse of `points`. It is not finite on or beyond an end."""
        y = np.array(points, float, order="C")
        cdef double[:, ::1] rows = y.reshape(len(y), -1)
        cdef Py_ssize_t i
        cdef int k
        for k in range(self.low.shape[0]):
            for i in range(rows.shape[1]):
                rows[k, i] = self.coordinate(k, rows[k, i])
        return y
