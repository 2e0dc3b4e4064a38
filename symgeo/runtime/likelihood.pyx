"""The log likelihood of each data set, with the derivatives that its own rows give.

As a one-form it has the observed information for its metric, and sums over the rows for its
connections. So it needs no expectation: neither a censoring scheme, nor that the bias exists.
"""

from symgeo.numerics.block cimport (
    LANES, VECTOR, Lanes, add_products, allocate, copy, fill, load, padded, release, simd, total,
)
from symgeo.runtime.kernel cimport Kernel, load_weights
from symgeo.runtime.provider cimport LEVI_CIVITA, MIXTURE, SKEW, OneForm

import numpy as np

include "small.pxi"


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef inline void product(double* out, const double* a, const double* b, int count) noexcept nogil:
    cdef int i
    for i in range(padded(count)):
        out[i] = a[i] * b[i]


cdef inline void place_rows(
    Sweep* s, const double* theta, Py_ssize_t first, int count
) noexcept nogil:
    """Give each row its own parameters, and its values."""
    cdef int j, i
    load(s.given + s.q, s.rows + first, s.stride, s.width, count)
    if not s.design:
        for j in range(s.q):
            fill(s.given[j], theta[j], count)
        return
    load(s.given, s.design + first, s.stride, s.q, count)
    load(s.x, s.design + s.q * s.stride + first, s.stride, s.p, count)
    for j in range(s.p):
        for i in range(padded(count)):
            s.given[s.owner[j]][i] += theta[j] * s.x[j][i]


cdef inline void add_jet(Sweep* s, double* weight, int count) noexcept nogil:
    cdef int p = s.p, q = s.q, j, k, a
    cdef Lanes weighted
    add_products(s.sums, s.out[0], weight, count)
    for j in range(p):
        product(weighted, weight, s.x[j], count)
        add_products(s.sums + VECTOR * (1 + j), weighted, s.out[1 + s.owner[j]], count)
        for a in range(s.owner[j] + 1):
            product(s.left[a], weighted, s.out[1 + q + s.owner[j] * q + a], count)
        for k in range(j + 1):
            add_products(s.sums + VECTOR * (1 + p + j * p + k), s.left[s.owner[k]], s.x[k], count)


cdef inline void add_canonical(Sweep* s, double* weight, int count) noexcept nogil:
    cdef int p = s.p, j, k
    cdef Lanes weighted
    for k in range(p):
        product(s.left[s.q + k], s.out[1 + s.owner[k]], s.x[k], count)
    for j in range(p):
        product(weighted, weight, s.x[j], count)
        product(weighted, weighted, s.left[s.owner[j]], count)
        add_products(s.sums + VECTOR * (1 + j), weighted, s.out[0], count)
        for k in range(p):
            add_products(s.sums + VECTOR * (1 + p + j * p + k), weighted, s.left[s.q + k], count)


cdef inline void add_contraction(Sweep* s, double* weight, int count) noexcept nogil:
    cdef int p = s.p, q = s.q, j, k, a, b, i
    cdef Lanes factor
    fill(factor, 0.0, count)
    for j in range(p):
        for k in range(p):
            a, b = s.owner[j], s.owner[k]
            for i in range(padded(count)):
                factor[i] += s.tensor[j * p + k] * s.x[j][i] * s.x[k][i] * weight[i] * (
                    s.cubes * s.out[1 + a][i] * s.out[1 + b][i]
                    + s.bends * s.out[1 + q + a * q + b][i]
                )
    for j in range(p):
        product(s.left[0], factor, s.x[j], count)
        add_products(s.sums + VECTOR * (1 + j), s.left[0], s.out[1 + s.owner[j]], count)


cdef simd add_rows(
    Sweep* s, Sum what, Py_ssize_t first, Py_ssize_t last, const double* theta, double* out
) noexcept nogil:
    cdef int p = s.p, q = s.q, size = 1 + p + p * p, count, k, i
    cdef Lanes weight
    for k in range(VECTOR * size):
        s.sums[k] = 0.0
    while first < last:
        count = min(LANES, last - first)
        load_weights(weight, s.weights, first, count)
        place_rows(s, theta, first, count)
        for k in range(s.width if first + 2 * LANES <= last else 0):  # the next block
            for i in range(LANES // VECTOR):
                prefetch(s.rows + k * s.stride + first + LANES + i * VECTOR)
        (s.tangent if what == CANONICAL else s.jet)(s.given, s.out, NULL, count)
        for k in range(1 + q + q * q):  # a row of no weight, or a spare lane, may have no value
            for i in range(0 if s.weights else count, padded(count)):
                s.out[k][i] = s.out[k][i] if weight[i] != 0.0 else 0.0
        if what == JET:
            add_jet(s, weight, count)
        elif what == CANONICAL:
            load(s.left, s.directions + first, s.stride, q, count)
            add_canonical(s, weight, count)
        else:
            add_contraction(s, weight, count)
        first += count
    for k in range(size):
        out[k] = total(s.sums + VECTOR * k)
    for k in range(p if what == JET else 0):
        for i in range(k + 1):
            out[1 + p + i * p + k] = out[1 + p + k * p + i] = -out[1 + p + k * p + i]


cdef const double* first_of(const double[:, ::1] array) noexcept:
    return NULL if array is None else &array[0, 0]


cdef class Likelihood(OneForm):
    """Data set k is the columns bounds[k] to bounds[k + 1] of `rows`.

    `design` has an offset for each of a row's own parameters, then a column for each coefficient,
    which belongs to the parameter `owner`. The metric is that for Newton's steps in `chart`.
    `directions` say how each row moves with its parameters, for the canonical parameter.
    """

    def __init__(
        self, Kernel kernel, rows, weights, bounds, sizes, design, const int[::1] owner, chart,
        directions=None,
    ):
        cdef int p = len(owner), q = len(kernel.description.parameters), k
        cdef Sweep* s = &self.sweep
        self.reserve(p, 0)
        self.has_potential = True
        self.kernel, self.arrays = kernel, (rows, weights, design, owner, directions)
        self.bounds, self.sizes, self.low, self.high = bounds, sizes, chart.lower, chart.upper
        self.scratch = np.empty(1 + 3 * p + 2 * p * p)
        s.p, s.q, s.width, s.stride, s.owner = p, q, len(rows), rows.shape[1], &owner[0]
        s.jet = kernel.routine("jet")
        s.tangent = kernel.routine("tangent") if directions and directions.in_sample else s.jet
        s.rows, s.design = first_of(rows), first_of(design)
        s.weights = first_of(None if weights is None else weights[None])
        s.directions = first_of(directions and directions.values)
        s.given = allocate(
            3 * q + s.width + 2 + q * q + 2 * p + (1 + p + p * p) * VECTOR // LANES
        )
        s.out = s.given + q + s.width
        s.x = s.out + 1 + q + q * q
        s.left = s.x + p
        s.sums = <double*>(s.left + q + p)
        for k in range(p):
            fill(s.x[k], 1.0, LANES)
        self.select(NULL, LANES)

    def __dealloc__(self):
        release(self.sweep.given)

    cdef void add_up(
        self, Sum what, Py_ssize_t sample, const double* theta, double* out
    ) noexcept nogil:
        """`out` gets a number, a covector and a matrix, as far as the sum has them."""
        add_rows(&self.sweep, what, self.bounds[sample], self.bounds[sample + 1], theta, out)

    cdef void select(self, const Py_ssize_t* sets, int count) noexcept nogil:
        cdef int i
        for i in range(LANES):
            self.sets[i] = sets[min(i, count - 1)] if sets else 0
            self.size[0][i] = self.sizes[self.sets[i]]

    cdef double* point(self, int lane) noexcept nogil:
        cdef int k
        for k in range(self.dimension):
            self.scratch[k] = self.theta[k][lane]
        return &self.scratch[0]

    cdef void find_score(self, int count) noexcept nogil:
        """The information comes with it, and is kept for `find_metric`."""
        cdef int p = self.dimension, lane, j, k, m
        cdef double* out = &self.scratch[2 * p]
        cdef double* matrix = out + 1 + p
        cdef double* theta
        cdef double entry, share
        for lane in range(count):
            if self.idle[lane]:
                continue
            theta, share = self.point(lane), 1.0 / self.size[0][lane]
            self.add_up(JET, self.sets[lane], theta, out)
            for k in range(1 + p):
                self.value[k][lane] = share * out[k]
            for k in range(p):
                matrix[k * p + k] -= out[1 + k] * chart_bend(theta[k], self.low[k], self.high[k])
            decompose(matrix, theta + p, p)
            for j in range(p):
                for k in range(j + 1):
                    entry = matrix[k * p + k] * (matrix[j * p + k] if k < j else 1.0)
                    for m in range(k):
                        entry += matrix[j * p + m] * matrix[m * p + m] * matrix[k * p + m]
                    self.metric[j * p + k][lane] = self.metric[k * p + j][lane] = share * entry
        copy(self.spare, self.theta, p, count)

    cdef void find_metric(self, int count) noexcept nogil:
        cdef int k, lane
        for lane in range(count):
            for k in range(self.dimension):
                if self.spare[k][lane] != self.theta[k][lane]:
                    self.find_score(count)
                    return

    cdef void contract(self, const double* weights, int count) noexcept nogil:
        """Gamma(1) is the mean of the Hessian times the score, and T that of three scores."""
        cdef int p = self.dimension, lane, k
        cdef double* out = &self.scratch[2 * p]
        cdef double* tensor = out + 1 + p + p * p
        self.sweep.cubes = weights[LEVI_CIVITA] / 2 + weights[MIXTURE] + weights[SKEW] / 3
        self.sweep.bends = weights[LEVI_CIVITA] + weights[MIXTURE] + weights[SKEW] / 2
        self.sweep.tensor = tensor
        for lane in range(count):
            for k in range(p * p):
                tensor[k] = self.tensor[k][lane]
            self.add_up(PRODUCTS, self.sets[lane], self.point(lane), out)
            for k in range(p):
                self.covector[k][lane] = out[1 + k] / self.size[0][lane]
