"""Starting values for any model, in any units.

Each parameter is tried at the sizes that a data set suggests (its quartiles and ends, its spread,
the inverses and logarithms of those), and the likeliest combinations are kept.
"""

from libc.math cimport INFINITY, atan2, cos, fabs, isfinite, log, sin

from symgeo.numerics.block cimport LANES, Lanes, Routine, allocate, fill, padded, release, simd
from symgeo.runtime.kernel cimport Kernel

import numpy as np


cpdef enum:
    KEPT = 8

cdef enum:
    SORTED = 64  # rows of a data set that are looked at, besides its least and greatest
    GLIMPSE = 16  # of those, the rows by which the finalists are ranked
    CHOICES = 96  # for one parameter
    CANDIDATES = 4096

cdef double WILD = 1e3  # a range so many times the spread may set a scale by itself
cdef double HOPELESS = -1e6, IMPOSSIBLE = -1e8  # log densities


ctypedef struct Sizes:
    double values[CHOICES]
    int count


cdef inline void add(Sizes* sizes, double value) noexcept nogil:
    if sizes.count < CHOICES and isfinite(value):
        sizes.values[sizes.count] = value
        sizes.count += 1


cdef simd add_merits(Lanes* merit, Lanes* density, double weight, int count) noexcept nogil:
    cdef double value
    cdef int i
    for i in range(padded(count)):
        value = density[0][i]
        merit[0][i] += weight * max(value, HOPELESS) if fabs(value) < INFINITY else IMPOSSIBLE


cdef class Guesser:
    cdef const double[:, ::1] rows
    cdef const double[::1] weights, lower, upper
    cdef const unsigned char[::1] linked
    cdef Routine density
    cdef int q, width, variables, seen
    cdef double size
    cdef bint is_circular, is_robust, is_rich
    cdef Py_ssize_t order[SORTED + 2]
    cdef Sizes places, scales
    cdef double[:, ::1] choices, finalists
    cdef int[::1] counts, digits
    cdef double[::1] merits
    cdef Lanes* given

    def __init__(self, Kernel kernel, rows, weights, lower, upper, linked):
        model = kernel.description
        self.rows, self.weights, self.lower, self.upper = rows, weights, lower, upper
        self.density, self.q, self.linked = kernel.routine("density"), len(lower), linked
        self.width, self.variables = model.routines["density"][0] - self.q, len(model.variables)
        self.is_circular, self.is_robust = True in model.circular, not model.has_potential
        self.is_rich = model.constrained or self.q > 2
        self.choices, self.finalists = np.empty((self.q, CHOICES)), np.empty((LANES + 1, self.q))
        self.counts, self.digits = np.empty((2, self.q), np.intc)
        self.merits, self.given = np.empty(LANES + 1), allocate(self.q + self.width + 2)

    def __dealloc__(self):
        release(self.given)

    cdef void look(self, int variable, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Put some of a data set's rows in the order of one variable."""
        cdef const double* x = &self.rows[variable, 0]
        cdef Py_ssize_t row, least = -1, most = -1, step = (last - first - 1) // SORTED + 1
        cdef Py_ssize_t passed = step
        cdef double low = 0.0, high = 0.0
        self.seen = 0
        for row in range(first, last):
            if self.weights is not None and self.weights[row] == 0.0:
                continue
            if least < 0 or x[row] < low:
                least, low = row, x[row]
            if most < 0 or x[row] > high:
                most, high = row, x[row]
            if passed == step:
                self.insert(x, row)
                passed = 0
            passed += 1
        if step > 1 or not self.seen:
            self.insert(x, max(least, first))
            self.insert(x, max(most, first))

    cdef inline void insert(self, const double* x, Py_ssize_t row) noexcept nogil:
        cdef int k = self.seen
        while k and x[self.order[k - 1]] > x[row]:
            self.order[k] = self.order[k - 1]
            k -= 1
        self.order[k] = row
        self.seen += 1

    cdef void suggest(self, int variable) noexcept nogil:
        """Add candidates for a parameter on the line, and for a positive one."""
        cdef const double* x = &self.rows[variable, 0]
        cdef int n = self.seen, k
        cdef double least = x[self.order[0]], most = x[self.order[n - 1]], east = 0.0, north = 0.0
        cdef double low = x[self.order[n // 4]], high = x[self.order[3 * n // 4]]
        cdef double middle = x[self.order[n // 2]], value
        cdef double size = fabs(middle) or fabs(most + least) / 4 or 1.0
        cdef double spread = 0.75 * (high - low) or 0.5 * (most - least) or size
        cdef double ratio = spread / size
        for value in (middle, low, high, 0.1, -1.2, 1.2, log(size), -log(size), log(spread)):
            add(&self.places, value)
        for value in (least - spread, most + spread):
            add(&self.places, value)
        for value in (size, 1 / size, spread, 1 / spread, spread * spread, 1.1, 0.4, 5.0):
            add(&self.scales, value)
        if least >= 0.0:
            for value in (ratio, 1 / ratio, 1 / ratio / ratio, spread * ratio):
                add(&self.scales, value)
        if most - least > WILD * spread:
            add(&self.scales, (most - least) / 4)
        if self.is_circular:
            for k in range(n):
                east, north = east + cos(x[self.order[k]]), north + sin(x[self.order[k]])
            add(&self.places, atan2(north, east))
        if self.is_rich:  # an end of the support may lie just beyond the data
            add(&self.places, least - 0.1 * min(spread, least if least > 0.0 else spread))
            add(&self.places, most + 0.1 * spread)
            add(&self.scales, spread + middle - least)

    cdef void choose(self, int j) noexcept nogil:
        """List the values that parameter j is tried at."""
        cdef double lower = self.lower[j], upper = self.upper[j], value
        cdef Sizes found
        cdef int k
        found.count = 0
        if isfinite(upper - lower):
            for value in (0.47, 0.1, 0.9):
                add(&found, lower + value * (upper - lower))
        for k in range(self.scales.count):
            value = self.scales.values[k]
            if isfinite(upper - lower):
                add(&found, value)
            elif isfinite(lower) or isfinite(upper):
                add(&found, lower + value if isfinite(lower) else upper - value)
            elif self.linked[j] and k < 4:
                add(&found, value)
        for k in range(self.places.count):
            if self.is_rich or not (isfinite(lower) or isfinite(upper)) or (k < 3 and lower):
                add(&found, self.places.values[k])
        self.counts[j] = 0
        for k in range(found.count):
            if lower < found.values[k] < upper:
                self.choices[j, self.counts[j]] = found.values[k]
                self.counts[j] += 1

    cdef void rank(self, int rows, int count, int kept) noexcept nogil:
        """Judge the lanes by so many rows, and enter them among the `kept` finalists."""
        cdef Lanes* merit = self.given + self.q + self.width
        cdef Py_ssize_t row
        # Estimating functions are often chosen for robustness: let no outlier choose the start.
        cdef int trimmed = self.seen // 6 if self.is_robust else 0, span = self.seen - 2 * trimmed
        cdef int m, j, k, i
        cdef bint is_end
        rows = min(rows, span)
        fill(merit[0], 0.0, count)
        for m in range(rows):
            row = self.order[trimmed + (m * (span - 1) + (rows - 1) // 2) // max(rows - 1, 1)]
            for k in range(self.width):
                fill(self.given[self.q + k], self.rows[k, row], count)
            self.density(self.given, merit + 1, NULL, count)
            is_end = not trimmed and (m == 0 or m == rows - 1)  # it stands for itself alone
            add_merits(merit, merit + 1, rows / self.size if is_end else 1.0, count)
        for i in range(count):
            k = kept
            while k and self.merits[k - 1] < merit[0][i]:
                self.merits[k] = self.merits[k - 1]
                for j in range(self.q):
                    self.finalists[k, j] = self.finalists[k - 1, j]
                k -= 1
            self.merits[k] = merit[0][i]
            for j in range(self.q):
                self.finalists[k, j] = self.given[j][i]

    cdef int guess(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Leave the best points among the finalists, and return how many there are."""
        cdef unsigned long long state = 1
        cdef double combinations = 1.0
        cdef int q = self.q, j, k, total, kept, lane = 0
        self.places.count, self.scales.count, self.size = 0, 0, last - first
        for k in range(self.variables - 1, -1, -1):
            self.look(k, first, last)
            self.suggest(k)
        for j in range(q):
            self.choose(j)
            combinations *= self.counts[j]
            self.digits[j] = 0
        total = <int>min(combinations, CANDIDATES)
        kept = min(total, 8 * q, LANES)
        self.merits[:] = -INFINITY
        for k in range(total):
            for j in range(q):
                if combinations > CANDIDATES:  # a fixed pseudo-random choice among them
                    state = state * 6364136223846793005ULL + 1442695040888963407ULL
                    self.digits[j] = (state >> 33) % self.counts[j]
                self.given[j][lane] = self.choices[j, self.digits[j]]
            for j in range(q):
                self.digits[j] += 1
                if self.digits[j] < self.counts[j]:
                    break
                self.digits[j] = 0
            lane += 1
            if lane == LANES or k == total - 1:
                self.rank(min(max(2 * q, 4), GLIMPSE), lane, kept)
                lane = 0
        for j in range(q):
            for k in range(kept):
                self.given[j][k] = self.finalists[k, j]
        self.merits[:] = -INFINITY
        self.rank(GLIMPSE, kept, min(kept, KEPT))
        return min(kept, KEPT)


def guesses(
    Kernel kernel, rows, weights, const Py_ssize_t[::1] bounds, const Py_ssize_t[::1] sets,
    lower, upper, linked,
):
    """Points by (parameter, data set, rank), in a row's own parameters and within these limits.

    A censored value is taken as exact, which spares a quadrature for each candidate.
    """
    cdef Guesser guesser = Guesser(kernel, rows, weights, lower, upper, linked)
    result = np.empty((guesser.q, sets.shape[0], KEPT))
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t k
    cdef int j, rank, found
    with nogil:
        for k in range(sets.shape[0]):
            found = guesser.guess(bounds[sets[k]], bounds[sets[k] + 1])
            for j in range(guesser.q):
                for rank in range(KEPT):
                    out[j, k, rank] = guesser.finalists[max(min(rank, found - 1), 0), j]
    return result
