from symgeo.numerics.block cimport Block

# A table is a flat array: the number of pieces and of functions; then, for each piece in
# ascending order, its two ends and TERMS coefficients for each function. See tables.py.
cdef enum:
    TERMS = 14

cdef bint look_up(
    const double* table, int first, int size, const double* t, Block out, int count
) noexcept nogil
