from symgeo.numerics.block cimport Block, Routine


# `given` holds the limits and then `inputs` values, which both routines get after the node.
cdef void quadrature(
    Routine log_weight, Routine integrands, int inputs, int outputs, bint discrete,
    Block given, Block out, void* context, int count,
) noexcept nogil
