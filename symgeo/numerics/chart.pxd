from libc.math cimport INFINITY, fabs

from symgeo.numerics.block cimport Block, padded
from symgeo.numerics.elementary cimport exp


cdef inline void from_line(
    const double* y, double lower, double upper, double* x, Block stretch, int count
) noexcept nogil:
    """Map the line onto (lower, upper). `stretch` gets dx/dy and the derivative of its log."""
    cdef double width = upper - lower, near
    cdef double side = 1.0 if lower > -INFINITY else -1.0
    cdef double end = lower if lower > -INFINITY else upper
    cdef int i
    if width < INFINITY:
        for i in range(padded(count)):
            near = 1.0 / (1.0 + exp(fabs(y[i])))  # measured from the nearer end, for precision
            stretch[0][i] = width * near * (1.0 - near)
            stretch[1][i] = 1.0 - 2.0 * near if y[i] < 0.0 else 2.0 * near - 1.0
            x[i] = lower + width * near if y[i] < 0.0 else upper - width * near
    elif fabs(end) < INFINITY:
        for i in range(padded(count)):
            near = exp(side * y[i])
            x[i], stretch[0][i], stretch[1][i] = end + side * near, near, side
    else:
        for i in range(padded(count)):
            x[i], stretch[0][i], stretch[1][i] = y[i], 1.0, 0.0


cdef class Chart:
    cdef readonly object lower, upper, is_bounded
    cdef const double[::1] low, high

    cdef void place(self, Block y, Block theta, Block stretch, int count) noexcept nogil
    cdef double point(self, int k, double y) noexcept nogil
    cdef double coordinate(self, int k, double x) noexcept nogil
