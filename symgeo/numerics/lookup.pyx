"""Piecewise polynomials of one variable, evaluated without leaving vector code.

The lanes of a block lie close together, so each piece that any lane is in is evaluated for all
of them, and the results are blended. That needs no gather instruction.
"""

from symgeo.numerics.block cimport Block, padded, simd
from symgeo.numerics.elementary cimport choose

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


ctypedef struct Query:
    const double* table
    int first, size  # of the functions wanted
    Py_ssize_t found  # lanes


cdef inline bint visit(
    Query* query, int index, bint upward, const double* t, Block out, int count
) noexcept nogil:
    """Give the lanes in a piece its values, and say whether any lie beyond it."""
    cdef const double* entry = piece(query.table, index)
    cdef double lower = entry[0], upper = entry[1], value
    cdef double middle = 0.5 * (lower + upper), scale = 2.0 / (upper - lower)
    cdef double c[TERMS]
    cdef Py_ssize_t inside = 0, above = 0, below = 0
    cdef int k, i
    for i in range(padded(count)):
        inside += (lower <= t[i]) & (t[i] < upper)
        above += upper <= t[i]
        below += t[i] < lower
    query.found += inside
    for k in range(query.size if inside else 0):
        for i in range(TERMS):
            c[i] = entry[2 + TERMS * (query.first + k) + i]
        for i in range(padded(count)):
            value = polynomial(c, (t[i] - middle) * scale)
            out[k][i] = choose((lower <= t[i]) & (t[i] < upper), value, out[k][i])
    return (above if upward else below) > 0


cdef simd sweep(Query* query, const double* t, Block out, int count) noexcept nogil:
    """Visit pieces outward from the first lane's, while lanes remain."""
    cdef int start = first_above(query.table, t[0]), index
    for index in range(start, <int>query.table[0]):
        if not visit(query, index, True, t, out, count):
            break
    for index in range(start - 1, -1, -1):
        if query.found == padded(count) or not visit(query, index, False, t, out, count):
            break


cdef bint look_up(
    const double* table, int first, int size, const double* t, Block out, int count
) noexcept nogil:
    """Say whether the table covers all lanes. The others keep the values that they had."""
    cdef Query query = Query(table, first, size, 0)
    if table:
        sweep(&query, t, out, count)
    return query.found == padded(count)
