"""Piecewise polynomials of one variable, evaluated without leaving vector code.

The lanes of a block lie close together, so each piece that any lane is in is evaluated for all
of them, and the results are blended. That needs no gather instruction.
"""

from symgeo.numerics.block cimport Block, padded, simd

COEFFICIENTS = TERMS


cdef inline const double* piece(const double* table, int index) noexcept nogil:
    return table + 2 + index * (2 + TERMS * <int>table[1])


cdef inline int first_above(const double* table, double t) noexcept nogil:
    cdef int low = 0, high = <int>table[0], middle
    while low < high:
        middle = (low + high) // 2
        if piece(table, middle)[1] <= t:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline double polynomial(const double* c, double s) noexcept nogil:
    cdef double square = s * s, even = c[TERMS - 2], odd = c[TERMS - 1]
    cdef int k
    for k in range(TERMS // 2 - 2, -1, -1):
        even, odd = even * square + c[2 * k], odd * square + c[2 * k + 1]
    return even + s * odd


cdef inline int visit(
    const double* table, int index, const double* t, Block out, int count, Py_ssize_t* seen
) noexcept nogil:
    """Count the lanes in a piece, and give them its values if there is an `out`."""
    cdef const double* entry = piece(table, index)
    cdef double lower = entry[0], upper = entry[1], value
    cdef double middle = 0.5 * (lower + upper), scale = 2.0 / (upper - lower)
    cdef double c[TERMS]
    cdef Py_ssize_t inside = 0, beyond = 0
    cdef int k, i
    for i in range(padded(count)):
        inside += (lower <= t[i]) & (t[i] < upper)
        beyond += (upper <= t[i]) if seen[1] > 0 else (t[i] < lower)
    seen[0] += inside
    for k in range(<int>table[1] if inside and out else 0):
        for i in range(TERMS):
            c[i] = entry[2 + TERMS * k + i]
        for i in range(padded(count)):
            value = polynomial(c, (t[i] - middle) * scale)
            out[k][i] = value if (lower <= t[i]) & (t[i] < upper) else out[k][i]
    return beyond > 0


cdef simd sweep(
    const double* table, const double* t, Block out, int count, Py_ssize_t* seen
) noexcept nogil:
    """Visit pieces outward from the first lane's, upward and then downward, while lanes remain."""
    cdef int start = first_above(table, t[0]), index
    seen[0], seen[1] = 0, 1
    for index in range(start, <int>table[0]):
        if not visit(table, index, t, out, count, seen):
            break
    seen[1] = -1
    for index in range(start - 1, -1, -1):
        if seen[0] == padded(count) or not visit(table, index, t, out, count, seen):
            break


cdef bint covers(const double* table, const double* t, int count) noexcept nogil:
    cdef Py_ssize_t seen[2]
    if not table:
        return False
    sweep(table, t, NULL, count, seen)
    return seen[0] == padded(count)


cdef void look_up(const double* table, const double* t, Block out, int count) noexcept nogil:
    """Lanes that the table does not cover keep the values that they had."""
    cdef Py_ssize_t seen[2]
    if table:
        sweep(table, t, out, count, seen)
