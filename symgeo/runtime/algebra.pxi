# Small matrices, one to a lane, stored by rows.

from libc.math cimport NAN, sqrt

from symgeo.numerics.block cimport Block, Lanes, copy, fill, padded, simd
from symgeo.numerics.elementary cimport log


cdef inline void add_product(
    Block out, double factor, Block a, Block b, int count
) noexcept nogil:
    cdef int i
    for i in range(padded(count)):
        out[0][i] += factor * a[0][i] * b[0][i]


cdef inline void add_scaled(Block out, double factor, Block a, int size, int count) noexcept nogil:
    cdef int k, i
    for k in range(size):
        for i in range(padded(count)):
            out[k][i] += factor * a[k][i]


cdef inline void scale(Block out, Block factor, int count) noexcept nogil:
    cdef int i
    for i in range(padded(count)):
        out[0][i] *= factor[0][i]


cdef inline void clear(Block out, int size, int count) noexcept nogil:
    cdef int k
    for k in range(size):
        fill(out[k], 0.0, count)


cdef simd multiply(Block out, Block matrix, Block vector, int p, int count) noexcept nogil:
    cdef int j, k
    clear(out, p, count)
    for j in range(p):
        for k in range(p):
            add_product(out + j, 1.0, matrix + j * p + k, vector + k, count)


cdef simd outer(Block out, Block vector, int p, int count) noexcept nogil:
    cdef int j, k, i
    for j in range(p):
        for k in range(p):
            for i in range(padded(count)):
                out[j * p + k][i] = vector[j][i] * vector[k][i]


cdef simd factorise(Lanes* matrix, Lanes* root, Lanes* work, int p, int count) noexcept nogil:
    """Find the upper triangular `root` whose square, root root^T, is the inverse of `matrix`.

    It is NaN where `matrix` is not positive definite to working precision.
    """
    cdef Lanes* entry
    cdef double pivot
    cdef int j, k, m, i
    for j in range(p):
        for k in range(j + 1):  # Cholesky's row j into `work`, with its diagonal inverted
            entry = work + j * p + k
            copy(entry, matrix + j * p + k, 1, count)
            for m in range(k):
                add_product(entry, -1.0, work + j * p + m, work + k * p + m, count)
            if k < j:
                scale(entry, work + k * p + k, count)
        for i in range(padded(count)):
            pivot = entry[0][i]
            entry[0][i] = 1.0 / sqrt(pivot) if pivot > 1e-14 * matrix[j * p + j][i] else NAN
        copy(root + j * p + j, entry, 1, count)
        for k in range(j):
            fill(root[j * p + k], 0.0, count)
            fill(root[k * p + j], 0.0, count)
            for m in range(k, j):
                add_product(root + k * p + j, -1.0, work + j * p + m, root + k * p + m, count)
            scale(root + k * p + j, entry, count)


cdef simd square(Lanes* out, Lanes* root, int p, int count) noexcept nogil:
    """out = root root^T, for an upper triangular root."""
    cdef int j, k, m
    for j in range(p):
        for k in range(j + 1):
            fill(out[j * p + k], 0.0, count)
            for m in range(j, p):
                add_product(out + j * p + k, 1.0, root + j * p + m, root + k * p + m, count)
            if k < j:
                copy(out + k * p + j, out + j * p + k, 1, count)
