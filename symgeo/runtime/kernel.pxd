from symgeo.numerics.block cimport LANES, Block, Routine


# The observations that the lanes are to be averaged over.
ctypedef struct Observations:
    const double* columns  # one row of `stride` values for each column
    const double* weights  # NULL if all are 1
    const double* table  # of the averages, where they depend on one parameter; or NULL
    Py_ssize_t stride
    int width
    bint shared  # every lane has the same rows
    Py_ssize_t first[LANES]
    Py_ssize_t last[LANES]
    double weight[LANES]


cdef class Kernel:
    cdef readonly object description
    cdef Routine* routines

    cdef Routine routine(self, str name) except NULL


cdef Kernel bind(str description, Routine* routines)

cdef void load_weights(
    double* lanes, const double* weights, Py_ssize_t first, int count
) noexcept nogil

# `summands` gets the weight, the columns and `inputs` values, and adds to its output.
cdef void average(
    Routine summands, int inputs, int outputs, Block given, Block out, void* context, int count
) noexcept nogil
