"""The invariant measure at tau = 0: the root of -Psi_n + g V / n, for a problem in each lane.

Fisher scoring in a chart, with the Barzilai-Borwein step length. A coordinate that runs to the
end of its range is held there while the others settle.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite

from symgeo.numerics.block cimport LANES, Lanes, allocate, load, release
from symgeo.numerics.chart cimport Chart
from symgeo.runtime.provider cimport OneForm

import numpy as np

include "algebra.pxi"


cpdef enum Outcome:
    CONVERGED = 0
    AT_EDGE = 1
    UNSETTLED = 2
    UNBOUNDED = 3  # the potential rises without end
    IMPOSSIBLE = 4  # nothing could be evaluated at the start
    SEARCHING = 5

cdef enum:
    EVALUATIONS = 400
    PATIENCE = 40  # evaluations, after which a collapsing standard error ends the search

cdef double SETTLED = 1e-8  # the remaining step, in standard errors
cdef double NOISE = 1e-4  # a step this small that does not help is rounding error
cdef double LONGEST = 2.0  # step of a log or logit coordinate
cdef double COLLAPSED = 1e-9  # shrinking of a standard error that means an unbounded potential
cdef double FAR = 12.0, VAGUE = 1.0  # a log or logit so far out, with such an error, is at its end
cdef double LOST = 1e4  # growth of a standard error that means the root is at an end


@cython.final
cdef class Search:
    cdef OneForm form
    cdef Chart chart
    cdef int p
    cdef Lanes* memory
    cdef Lanes* origin  # the start
    cdef Lanes* first_variance
    cdef Lanes* y  # the best point so far
    cdef Lanes* trial
    cdef Lanes* stretch
    cdef Lanes* direction
    cdef Lanes* force  # g V
    cdef double[LANES] length, slope, pull, potential  # not Lanes: a Python object is not aligned
    cdef double[:, ::1] inverse  # the covariance in the chart, given the steps that are imposed
    cdef double[::1] step, column, shrink
    cdef double[:, ::1] theta
    cdef double[:, :, ::1] covariance
    cdef double[::1] height
    cdef signed char[:, ::1] edge
    cdef signed char[::1] outcome
    cdef const unsigned char[::1] held

    def __init__(self, OneForm form, Chart chart):
        cdef int p = form.dimension
        self.form, self.chart, self.p = form, chart, p
        self.origin = self.memory = allocate(8 * p)
        self.first_variance, self.y = self.origin + p, self.origin + 2 * p
        self.direction, self.force = self.origin + 4 * p, self.origin + 5 * p
        self.trial, self.stretch = self.origin + 3 * p, self.origin + 6 * p
        self.inverse = np.empty((p, p))
        self.step, self.column, self.shrink = np.empty((3, p))

    def __dealloc__(self):
        release(self.memory)

    cdef void solve(self, Py_ssize_t first, int count) noexcept nogil:
        cdef int p = self.p, evaluation, lane, k, searching = count
        copy(self.y, self.origin, p, count)
        copy(self.trial, self.origin, p, count)
        for evaluation in range(EVALUATIONS):
            for lane in range(count):
                self.form.idle[lane] = self.outcome[first + lane] != SEARCHING
            self.chart.place(self.trial, self.form.theta, self.stretch, count)
            self.form.find_score(count)
            self.form.find_metric(count)
            self.form.invert(count)
            self.form.find_field(count)
            multiply(self.force, self.form.metric, self.form.field, p, count)
            for lane in range(count):
                if self.outcome[first + lane] == SEARCHING:
                    self.outcome[first + lane] = self.judge(lane, first + lane, evaluation == 0)
                    if evaluation > PATIENCE and self.has_collapsed(lane, first + lane):
                        self.outcome[first + lane] = UNBOUNDED
                    searching -= self.outcome[first + lane] != SEARCHING
                    for k in range(p):
                        self.trial[k][lane] = (
                            self.y[k][lane] + self.length[lane] * self.direction[k][lane]
                        )
            if not searching:
                break
        for lane in range(count):
            self.form.idle[lane] = False
            if self.outcome[first + lane] == SEARCHING:
                self.outcome[first + lane] = self.stalled(lane, first + lane)

    cdef Outcome judge(self, int lane, Py_ssize_t problem, bint starting) noexcept nogil:
        """Accept the trial point and aim anew, or shorten the step."""
        cdef int p = self.p, k
        cdef double n = self.form.size[0][lane], length = self.length[lane]
        cdef double before = self.slope[lane], slope = 0.0, pull = 0.0, move, gain
        cdef double check = self.form.value[0][lane]
        for k in range(p):
            move = self.direction[k][lane] * self.stretch[2 * k][lane]
            slope += move * (n * self.form.value[1 + k][lane] + self.force[k][lane])
            pull += move * self.force[k][lane]
            check += self.form.value[1 + k][lane] + self.force[k][lane]
            check += self.form.inverse[k * p + k][lane]
        if starting:
            if not isfinite(check):
                return IMPOSSIBLE
            return self.aim(lane, problem, 1.0, True)
        if self.form.has_potential and length * before > 1e-3:  # enough to show above rounding
            gain = n * (self.form.value[0][lane] - self.potential[lane])
            gain += 0.5 * length * (pull + self.pull[lane])
        else:
            gain = 0.5 * length * (before + slope)
        move = before / (before - slope) if slope < before else 2.0
        if isfinite(check) and gain > 0.0:
            return self.aim(lane, problem, min(max(length * move, 0.05), 4.0), False)
        self.length[lane] *= min(max(move, 0.1), 0.5) if isfinite(check) else 0.25
        if before < NOISE * NOISE and length < 0.3 or length < 1e-14:
            return self.stalled(lane, problem)
        return SEARCHING

    cdef bint has_collapsed(self, int lane, Py_ssize_t problem) noexcept nogil:
        cdef int k
        for k in range(self.p if self.outcome[problem] == SEARCHING else 0):
            if self.se(k, lane, problem) < COLLAPSED * sqrt(self.first_variance[k][lane]):
                return True
        return False

    cdef Outcome stalled(self, int lane, Py_ssize_t problem) noexcept nogil:
        """Rounding error has stopped the search: at a root, or far on the way to a limit."""
        cdef double travelled
        cdef int k
        for k in range(self.p):
            travelled = self.y[k][lane] - self.origin[k][lane]
            if self.is_bounded(k) and fabs(travelled) > FAR and self.se(k, lane, problem) > VAGUE:
                self.edge[k, problem] = 1 if travelled > 0.0 else -1
        return self.finished(problem) if self.slope[lane] < NOISE * NOISE else UNSETTLED

    cdef Outcome finished(self, Py_ssize_t problem) noexcept nogil:
        cdef int k
        for k in range(self.p):
            if self.edge[k, problem]:
                return AT_EDGE
        return CONVERGED

    cdef double se(self, int k, int lane, Py_ssize_t problem) noexcept nogil:
        """In the chart."""
        return sqrt(self.covariance[k, k, problem]) / self.stretch[2 * k][lane]

    cdef Outcome aim(
        self, int lane, Py_ssize_t problem, double length, bint starting
    ) noexcept nogil:
        cdef int p = self.p, j, k
        cdef double n = self.form.size[0][lane], slope = 0.0, pull = 0.0, move, longest = 0.0
        cdef double share = 1.0 / n, variance, shrink
        cdef Lanes* inverse = self.form.inverse
        cdef Lanes* score = self.form.value + 1
        cdef double* covariance = &self.covariance[0, 0, problem]
        cdef Py_ssize_t stride = self.covariance.shape[2]
        cdef bint is_free = True
        self.potential[lane] = self.height[problem] = self.form.value[0][lane]
        for j in range(p):
            self.y[j][lane], self.theta[j, problem] = self.trial[j][lane], self.form.theta[j][lane]
            move = self.form.field[j][lane] * share
            for k in range(p):
                move += inverse[j * p + k][lane] * score[k][lane]
                covariance[(j * p + k) * stride] = inverse[j * p + k][lane] * share
            self.shrink[j] = shrink = 1.0 / self.stretch[2 * j][lane]
            self.step[j] = move = move * shrink
            variance = inverse[j * p + j][lane] * share * shrink * shrink
            if starting:
                self.first_variance[j][lane] = variance
            self.edge[j, problem] = k = self.end_of(j, lane, variance)
            is_free &= not (k or self.held[j] or fabs(move) > LONGEST)
        if not is_free:
            self.restrain(problem)
        for k in range(p):
            self.direction[k][lane] = self.step[k]
            move = self.step[k] * self.stretch[2 * k][lane]
            slope += move * (n * score[k][lane] + self.force[k][lane])
            pull += move * self.force[k][lane]
            if self.is_bounded(k):
                longest = max(longest, fabs(self.step[k]))
        self.slope[lane], self.pull[lane] = slope, pull
        self.length[lane] = LONGEST / longest if length * longest > LONGEST else length
        return SEARCHING if slope > SETTLED * SETTLED else self.finished(problem)

    cdef inline bint is_bounded(self, int k) noexcept nogil:
        return self.chart.low[k] > -INFINITY or self.chart.high[k] < INFINITY

    cdef inline int end_of(self, int k, int lane, double variance) noexcept nogil:
        """The end of its range that a coordinate has run to: -1, 0 or 1."""
        cdef double first = self.first_variance[k][lane], step = self.step[k]
        cdef double travelled = self.y[k][lane] - self.origin[k][lane]
        cdef bint is_lost
        if variance <= first:
            return 0
        if self.is_bounded(k):
            is_lost = variance > LOST * LOST and step * travelled > 0.0
        else:
            is_lost = variance > LOST * LOST * first and step * step < 1e-4 * variance
        return (1 if travelled > 0.0 else -1) if is_lost and not self.held[k] else 0

    cdef void restrain(self, Py_ssize_t problem) noexcept nogil:
        """Hold coordinates that are at an end, and cut the longest step that is too long.

        The other coordinates then take the step that is best given those.
        """
        cdef int j, k, worst = -1
        for j in range(self.p):
            for k in range(self.p):
                self.inverse[j, k] = self.covariance[j, k, problem] * self.shrink[j]
                self.inverse[j, k] *= self.shrink[k]
        for k in range(self.p):
            if self.edge[k, problem] or self.held[k]:
                self.impose(k, 0.0)
        for k in range(self.p):
            if self.is_bounded(k) and fabs(self.step[k]) > (
                LONGEST if worst < 0 else fabs(self.step[worst])
            ):
                worst = k
        if worst >= 0:
            self.impose(worst, LONGEST if self.step[worst] > 0.0 else -LONGEST)

    cdef void impose(self, int held, double step) noexcept nogil:
        cdef double variance = self.inverse[held, held], excess = self.step[held] - step
        cdef int j, k
        for j in range(self.p):
            self.column[j] = self.inverse[j, held]
        for j in range(self.p if variance > 0.0 else 0):
            self.step[j] -= excess * self.column[j] / variance
            for k in range(self.p):
                self.inverse[j, k] -= self.column[j] * self.column[k] / variance
        self.step[held] = step


def find_roots(OneForm form, Chart chart, starts, sets=None, held=None):
    """Solve from each column of `starts`, for the data set in `sets` or else the first.

    The coordinates at which the mask `held` holds stay as they start.

    Return the roots, g^-1 / n at them, the potential, the `Outcome`, and for each coordinate
    the end that it ran to: -1, 0 or 1.
    """
    cdef const double[:, ::1] origin = np.ascontiguousarray(chart.coordinates(starts))
    cdef const Py_ssize_t[::1] chosen = sets
    cdef bint selecting = sets is not None
    cdef Py_ssize_t first = 0, problems = origin.shape[1]
    cdef int p = form.dimension, count
    cdef Search search = Search(form, chart)
    search.held = np.zeros(p, bool) if held is None else held
    result = (
        np.full((p, problems), NAN), np.full((p, p, problems), NAN), np.full(problems, -INFINITY),
        np.full(problems, <int>SEARCHING, np.int8), np.zeros((p, problems), np.int8),
    )
    search.theta, search.covariance, search.height, search.outcome, search.edge = result
    with nogil:
        while first < problems:
            count = min(LANES, problems - first)
            form.select(&chosen[first] if selecting else NULL, count)
            load(search.origin, &origin[0, first], problems, p, count)
            search.solve(first, count)
            first += count
    return result
