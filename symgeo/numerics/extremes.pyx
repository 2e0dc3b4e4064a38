"""The least and the greatest of many values, in one pass where NumPy takes two."""

from libc.math cimport INFINITY, NAN

from symgeo.numerics.block cimport LANES, Lanes, fill, simd


cdef simd widen(Lanes* ends, const double* values, Py_ssize_t blocks, int count) noexcept nogil:
    """The rows of `ends` are the least, the greatest, and whether there was a NaN."""
    cdef Py_ssize_t block
    cdef double x
    cdef int i
    for block in range(blocks):
        for i in range(count):
            x = values[block * LANES + i]
            ends[0][i] = x if x < ends[0][i] else ends[0][i]
            ends[1][i] = x if x > ends[1][i] else ends[1][i]
            ends[2][i] = 1.0 if x != x else ends[2][i]


def extremes(array):
    """Of an array of float64. Both are NaN if any value is, and 0 if there is none."""
    flat = array.ravel("K")
    cdef const double[::1] values = flat if flat.flags.aligned else flat.copy()
    cdef Py_ssize_t blocks = values.shape[0] // LANES
    cdef double least = INFINITY, most = -INFINITY
    cdef Lanes ends[3]
    cdef int i
    if not values.shape[0]:
        return 0.0, 0.0
    fill(ends[0], least, LANES)
    fill(ends[1], most, LANES)
    fill(ends[2], 0.0, LANES)
    with nogil:
        widen(ends, &values[0], blocks, LANES)
        widen(ends, &values[0] + blocks * LANES, 1, values.shape[0] % LANES)
    for i in range(LANES):
        if ends[2][i]:
            return NAN, NAN
        least, most = min(least, ends[0][i]), max(most, ends[1][i])
    return least, most
