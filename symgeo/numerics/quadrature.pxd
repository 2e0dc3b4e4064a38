from symgeo.numerics.block cimport Block, Routine


# `given` holds the limits and then `inputs` values, which both routines get after the node.
# Unless `known` is NULL, the lanes in which it is finite are skipped: a table has served them.
cdef void quadrature(
    Routine log_weight, Routine integrands, int inputs, int outputs, bint discrete,
    const double* known, Block given, Block out, void* context, int count,
) noexcept nogil
