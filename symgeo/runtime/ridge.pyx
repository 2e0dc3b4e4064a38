"""Follow a target's ridge: the maxima of the likelihood at each of the target's values.

A walk ends where the signed root r, or the modified root r*, has a given value; or else where
the target has. Here r rises with the target. Each step is Newton's for the constrained maximum,
in a chart, plus a step along the ridge.
"""

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from symgeo.numerics.block cimport LANES, Lanes, allocate, release
from symgeo.numerics.chart cimport Chart
from symgeo.runtime.likelihood cimport CANONICAL, JET, Likelihood
from symgeo.runtime.provider cimport OneForm

import numpy as np

include "small.pxi"


cpdef enum Ending:
    REACHED = 0
    ENDLESS = 1  # the likelihood never falls so far
    LEVELLED = 2  # nor does it here, but the target has a limit on the way
    LOST = 3  # the ridge could not be followed
    WALKING = 4

cdef enum Stage:
    SEEKING
    ABOVE  # r* is 0/0 at the summit, so near it we interpolate between a point on each side
    BELOW
    RESUMED

cdef enum:
    STEPS = 500
    EAGER = 8  # steps in which r* is taken before the maximum has settled

cdef double NEAR = 0.05  # the r of those two points
cdef double SETTLED = 1e-3  # the last step in r, whose square is the error that is left
cdef double OFF_RIDGE = 0.3  # Newton's decrement above which a step only climbs
cdef double FLAT = 1e-3  # a fall in log likelihood, over the longest step, that is no fall
cdef double LONGEST = 3.0  # step of a log or logit coordinate
cdef double HORIZON = 200.0  # a log or logit so far from the summit is at its end
cdef double NEARBY = 0.25  # a point with r so near its goal will serve, if the walk cannot end
cdef double SINGULAR = 12.0  # in the log of a determinant
cdef double STRAIGHT = 1e-4  # a second difference that leaves Simpson's rule next to exact
cdef double STRAY = 1.0  # of r* from its first-order value, at the summit
# A point so far above the summit is near a pole: where the support moves, and where it does not.
cdef double HIGHER = 0.5, FAR_HIGHER = 5.0


ctypedef struct Walk:
    Ending ending
    Stage stage
    int steps, failures
    bint is_curved  # the one-form needs the whole rule along the ray
    bint modified  # r* is worked out, and not taken to first order
    bint to_value  # the goal is a value of the target, and not of the root
    double goal, top, origin  # origin is the target's value at the summit
    double shift, shift_at, shift_slope  # r* - r, the r at which it was found, and its slope there
    double constant, orientation  # the summit's part of log |u|, and its sign
    double radius, length, damping, floor
    double height, value, multiplier, decrement  # at the last point that was accepted
    bint climbs  # the step from there is mostly towards the ridge
    double root
    double expected  # the shift to first order
    double trusted  # the last shift that was found at a settled maximum
    double caution  # Levenberg's damping, which keeps a step out of directions that are nearly flat
    double pace  # the target's greatest change for a unit of r, near the goal
    double fall  # of the log likelihood, over the longest step along the ridge
    double side_root, side_shift, side_value, found_root


@cython.final
cdef class Ridge:
    """Arrays have a row for each walk. See `follow`."""

    cdef OneForm form
    cdef Likelihood likelihood
    cdef Chart chart
    cdef int p
    cdef bint is_linear
    cdef double deepest, highest
    cdef Walk* walks
    cdef Lanes* lanes
    cdef const Py_ssize_t[::1] sets
    cdef const double[:, :, :] duals
    cdef const double[::1] times, shares
    cdef double[:, ::1] centre, units, normal, y, trial, step, tangent, climb, canonical
    cdef double[::1] memory
    cdef double* jet
    cdef double* sums
    cdef double* hessian
    cdef double* theta
    cdef double* stretch
    cdef double* slope
    cdef double* gradient
    cdef double* ratio
    cdef double* towards
    cdef double* along
    cdef double* work

    def __init__(self, OneForm form, Chart chart, Py_ssize_t count):
        cdef int p = form.dimension, size = 1 + p + p * p
        self.form, self.chart, self.p = form, chart, p
        self.likelihood = form if isinstance(form, Likelihood) else None
        self.highest = HIGHER
        if self.likelihood is not None and not self.likelihood.kernel.description.constrained:
            self.highest = FAR_HIGHER
        self.walks, self.lanes = <Walk*>calloc(count + 1, sizeof(Walk)), allocate(4 * p)
        if not self.walks:
            raise MemoryError
        cdef double[:, :, ::1] rows = np.zeros((9, count, p))
        self.centre, self.units, self.normal = rows[0], rows[1], rows[2]
        self.y, self.trial, self.step, self.tangent = rows[3], rows[4], rows[5], rows[6]
        self.climb, self.canonical = rows[7], rows[8]
        self.memory = np.empty(3 * size + 8 * p)
        self.jet, self.sums = &self.memory[0], &self.memory[size]
        self.hessian, self.theta = self.sums + size, self.sums + 2 * size
        self.stretch, self.slope = self.theta + p, self.theta + 2 * p
        self.gradient, self.ratio = self.theta + 3 * p, self.theta + 4 * p
        self.towards, self.along = self.theta + 5 * p, self.theta + 6 * p
        self.work = self.theta + 7 * p

    def __dealloc__(self):
        free(self.walks)
        release(self.lanes)

    cdef void measure(self, Py_ssize_t job) noexcept nogil:
        """Find the height, gradient and information at `theta`, which is the trial point."""
        cdef Walk* walk = self.walks + job
        cdef double[3] times = [1.0, 0.5, 0.0], shares = [1.0 / 6, 4.0 / 6, 1.0 / 6]
        cdef double error
        if self.likelihood is not None:
            self.likelihood.add_up(JET, self.sets[job], self.theta, self.jet)
            return
        if self.times.shape[0] > 3 and not walk.is_curved:  # Simpson's rule may be enough
            error = self.integrate(job, times, shares, 3)
            walk.is_curved = not error < STRAIGHT * (1.0 + fabs(walk.top - self.jet[0]))
            if not walk.is_curved:
                return
        self.integrate(job, &self.times[0], &self.shares[0], self.times.shape[0])

    cdef double integrate(
        self, Py_ssize_t job, const double* times, const double* shares, int nodes
    ) noexcept nogil:
        """Measure a one-form that is no likelihood along the ray from the summit.

        Lane 0 is the far end. With three nodes, this returns how far the integrand is from a line.
        """
        cdef int p = self.p, m, j, k
        cdef double n, pull, term, bend = 0.0
        for k in range(p):
            for m in range(nodes):
                self.lanes[k][m] = self.centre[job, k] + times[m] * (
                    self.trial[job, k] - self.centre[job, k]
                )
        self.form.select(&self.sets[job], 1)
        self.chart.place(self.lanes, self.form.theta, self.lanes + p, nodes)
        self.form.find_score(1 if self.form.has_potential else nodes)
        self.form.find_metric(nodes if self.form.adjusted else 1)
        self.form.invert(nodes)
        self.form.find_field(nodes)
        n = self.form.size[0][0]
        self.jet[0] = n * self.form.value[0][0] if self.form.has_potential else 0.0
        for k in range(p if nodes == 1 else 0):  # Jeffreys' penalty needs no ray
            self.jet[0] -= log(self.form.sigma[k * p + k][0])
        for j in range(p):
            for m in range(nodes - 1, -1, -1):
                pull = 0.0 if self.form.has_potential else n * self.form.value[1 + j][m]
                for k in range(p if self.form.adjusted else 0):
                    pull += self.form.metric[j * p + k][m] * self.form.field[k][m]
                term = pull * self.lanes[p + 2 * j][m] * (self.trial[job, j] - self.centre[job, j])
                self.jet[0] += shares[m] * term
                bend += -2.0 * term if m == 1 else term
            self.jet[1 + j] = pull + n * self.form.value[1 + j][0] * self.form.has_potential
            for k in range(p):
                self.jet[1 + p + j * p + k] = n * self.form.metric[j * p + k][0]
        return fabs(bend)

    cdef void survey(self, Py_ssize_t job) noexcept nogil:
        """Keep what r* needs of the summit, which is `theta`."""
        cdef Walk* walk = self.walks + job
        cdef int p = self.p, k
        cdef double size
        self.likelihood.add_up(JET, self.sets[job], self.theta, self.jet)
        self.likelihood.add_up(CANONICAL, self.sets[job], self.theta, self.sums)
        walk.orientation, walk.constant = 1.0, NAN
        if fabs(walk.top - self.jet[0]) > FLAT:  # the point only stands in for a top at a limit
            return
        walk.top = self.jet[0]
        if decompose(self.jet + 1 + p, self.work, p):
            walk.constant = 0.0
        for k in range(p):
            self.canonical[job, k] = self.sums[1 + k]
            walk.constant += 0.5 * log(self.jet[1 + p + k * p + k])
        size = log_determinant(self.sums + 1 + p, p, &walk.orientation)
        # Both matrices estimate the information, unless too few distinct rows leave I singular.
        walk.constant = walk.constant - size if size > 2 * walk.constant - SINGULAR - p else NAN

    cdef double shift_here(self, Py_ssize_t job, int pivot, double r) noexcept nogil:
        """Find r* - r = log(u / r) / r. `hessian` holds the factors of the nuisance information."""
        cdef Walk* walk = self.walks + job
        cdef int p = self.p, j, k
        cdef double* matrix = self.sums + 1 + p
        cdef double sign = -walk.orientation * r * self.gradient[pivot], size = walk.constant, own
        self.likelihood.add_up(CANONICAL, self.sets[job], self.theta, self.sums)
        for j in range(p):
            own = matrix[j * p + pivot] * self.stretch[pivot]
            for k in range(p):
                matrix[j * p + k] = matrix[j * p + k] * self.stretch[k] - self.ratio[k] * own
            matrix[j * p + pivot] = self.canonical[job, j] - self.sums[1 + j]
            size -= 0.5 * log(self.hessian[j * p + j])
        size += log_determinant(matrix, p, &sign)
        return (size - log(fabs(r))) / r if sign > 0.0 else NAN

    cdef int eliminate(self, Py_ssize_t job) noexcept nogil:
        """Restrict the Lagrangian to the target's level set, by solving for one coordinate.

        That leaves `towards` and `along` as right-hand sides. Returns the coordinate.
        """
        cdef int p = self.p, pivot = 0, j, k
        cdef double* h = self.hessian
        for k in range(p):
            if fabs(self.gradient[k]) * self.units[job, k] > (
                fabs(self.gradient[pivot]) * self.units[job, pivot]
            ):
                pivot = k
        for k in range(p):
            self.ratio[k] = self.gradient[k] / self.gradient[pivot]
            self.work[k] = h[k * p + pivot]
        for j in range(p):
            self.towards[j] = self.slope[j] - self.ratio[j] * self.slope[pivot]
            self.along[j] = self.ratio[j] * self.work[pivot] - self.work[j]
            for k in range(j + 1):
                h[j * p + k] += self.ratio[k] * self.along[j] - self.ratio[j] * self.work[k]
        for k in range(p):
            h[k * p + pivot] = h[pivot * p + k] = k == pivot
        self.towards[pivot] = self.along[pivot] = 0.0
        return pivot

    cdef double reach(self, Py_ssize_t job, const double* step, double radius) noexcept nogil:
        """The multiple of a step that stays within a radius, in the coordinates' own units."""
        cdef double most = INFINITY, allowed
        cdef int k
        for k in range(self.p):
            allowed = radius * self.units[job, k]
            if self.is_bounded(k):
                allowed = min(allowed, LONGEST + 0.25 * fabs(self.y[job, k] - self.centre[job, k]))
            most = min(most, allowed / fabs(step[k]))
        return most

    cdef inline bint is_bounded(self, int k) noexcept nogil:
        return self.chart.low[k] > -INFINITY or self.chart.high[k] < INFINITY

    cdef double aim(self, Walk* walk) noexcept nogil:
        """The r at which this stage ends."""
        cdef double r = walk.shift_at + (
            (walk.goal - walk.shift - walk.shift_at) / (1.0 + walk.shift_slope)
        )
        if walk.stage == SEEKING and walk.modified and not walk.to_value and fabs(r) < NEAR:
            walk.stage = ABOVE
        if walk.stage == ABOVE or walk.stage == BELOW:
            return NEAR if walk.stage == ABOVE else -NEAR
        return copysign(max(fabs(r), NEAR), r) if walk.modified else r

    cdef void retreat(self, Py_ssize_t job) noexcept nogil:
        cdef Walk* walk = self.walks + job
        cdef int k
        walk.length *= 0.3
        walk.failures += 1
        walk.caution = max(4.0 * walk.caution, 1.0)
        walk.radius = min(walk.radius, walk.length / self.reach(job, &self.step[job, 0], 1.0))
        if walk.failures > 20:
            walk.ending = LOST
        for k in range(self.p):
            self.trial[job, k] = self.y[job, k] + walk.length * self.step[job, k]

    cdef void judge(self, Py_ssize_t job, double value) noexcept nogil:
        """Accept the trial point and aim anew, or shorten the step.

        `gradient` and `hessian` hold the target's derivatives, scaled to the chart.
        """
        cdef Walk* walk = self.walks + job
        cdef int p = self.p, k
        cdef double height, check = 0.0, own = value, size = 0.0, gain, noise
        cdef double aim = self.aim(walk)
        self.measure(job)
        height = self.jet[0]
        for k in range(1 + p + p * p):
            check += self.jet[k]
        for k in range(p):
            size += fabs(self.gradient[k])
            own += self.hessian[k * p + k] + self.gradient[k]
        if not (isfinite(own) and size > 0.0):
            if isfinite(check) and not walk.to_value and height > walk.top - 0.5 * aim * aim:
                walk.ending = ENDLESS
            else:
                self.retreat(job)
            return
        gain = height - walk.height - walk.multiplier * (value - walk.value)
        noise = 1e-2 if self.likelihood is None else 1e-5
        if not (isfinite(check) and height > walk.floor) or (
            walk.climbs and gain < 0.0 and walk.decrement > noise
        ):
            self.retreat(job)
        elif height > walk.top + self.highest:
            walk.ending, walk.pace = LOST, 0.0
        else:
            if walk.length == 1.0:
                walk.radius *= 2.0
                walk.caution = walk.caution / 4 if walk.caution > 0.01 else 0.0
            walk.height, walk.value, walk.length, walk.failures = height, value, 1.0, 0
            self.advance(job)

    cdef void advance(self, Py_ssize_t job) noexcept nogil:
        cdef Walk* walk = self.walks + job
        cdef int p = self.p, j, k, pivot
        cdef double* tangent = &self.tangent[job, 0]
        cdef double decrement, rate, r, aim, move, most, share, undone, fall, caution
        cdef bint is_close, is_settled, is_eager
        cdef bint is_seeking_value = walk.to_value and walk.stage == SEEKING
        for k in range(p):
            self.y[job, k], self.slope[k] = self.trial[job, k], self.jet[1 + k] * self.stretch[k]
        walk.multiplier = dot(self.slope, tangent, p) / dot(self.gradient, tangent, p)
        for j in range(p):
            for k in range(p):
                self.hessian[j * p + k] = walk.multiplier * self.hessian[j * p + k] + (
                    self.jet[1 + p + j * p + k] * self.stretch[j] * self.stretch[k]
                )
            self.hessian[j * p + j] -= (
                self.slope[j] - walk.multiplier * self.gradient[j] * (not self.is_linear)
            ) * self.stretch[j] * chart_bend(self.theta[j], self.chart.low[j], self.chart.high[j])
        if self.likelihood is None and walk.climbs:
            # The metric only stands in for the Hessian. Barzilai and Borwein's length mends that.
            undone = dot(self.slope, &self.climb[job, 0], p)
            undone -= walk.multiplier * dot(self.gradient, &self.climb[job, 0], p)
            walk.damping = min(max(walk.damping / max(1.0 - undone / walk.decrement, 0.5), 0.05), 3)
        pivot = self.eliminate(job)
        caution = self.factorise(job, pivot)
        substitute(self.hessian, self.towards, p)
        substitute(self.hessian, self.along, p)
        self.towards[pivot] = -dot(self.ratio, self.towards, p)
        self.along[pivot] = 1.0 - dot(self.ratio, self.along, p)
        for k in range(p):
            tangent[k] = self.along[k] / self.gradient[pivot]  # a unit rise of the target
            self.climb[job, k] = self.towards[k]
        walk.decrement = decrement = fabs(dot(self.slope, self.towards, p))
        walk.multiplier = rate = dot(self.slope, tangent, p)  # so that a short step always gains
        r = sqrt(max(2.0 * (walk.top - walk.height) - decrement, 0.0))
        walk.root = r = copysign(r, walk.value - walk.origin)

        # A maximum that runs off to a limiting model keeps taking long steps, and has no r*.
        is_close = caution == 0.0 and self.reach(job, self.towards, 0.1) > 1.0
        is_settled = is_close and decrement < 1e-7 * min(max(r * r, 1e-3), 1.0)
        if walk.modified and fabs(r) > NEAR / 2 and isfinite(walk.constant):
            is_eager = is_close and walk.steps < EAGER and decrement < 0.01 * min(1.0, r * r)
            is_due = is_settled or is_eager
            self.shift_to(walk, self.shift_here(job, pivot, r) if is_due else NAN, r)
            if is_settled:
                walk.trusted = walk.shift
        aim = self.aim(walk)
        if fabs(r - aim) < NEARBY * min(fabs(aim), 1.0) and not walk.to_value:
            if decrement * (1.0 + caution) < 0.01:
                walk.pace = max(walk.pace, (walk.value - walk.origin) / r)
        if is_seeking_value:
            move = walk.goal - walk.value
            aim = r + move * rate / -r if fabs(r) > NEAR / 50 else r + move / self.spread(job)
        elif rate * r < 0.0:
            move = (aim - r) * r / -rate
        else:
            move = copysign(INFINITY, aim - r)
        if fabs(aim - r) < SETTLED * (1.0 if walk.to_value else min(1.0, 4 * fabs(aim))) and (
            is_settled or not is_close and decrement * (1.0 + caution) < 1e-4
        ):
            self.arrive(job, aim, move if isfinite(move) else 0.0)
            return
        if is_seeking_value and fabs(r) > self.deepest and move * r > 0.0 and decrement < OFF_RIDGE:
            walk.ending = REACHED
            return

        most = self.reach(job, tangent, walk.radius)
        fall, walk.fall = walk.fall, fabs(rate) * most
        if fabs(move) > most and move * r >= 0.0 and decrement < FLAT and (
            walk.fall < min(fall, FLAT) or self.has_left(job)
        ):
            walk.ending = LEVELLED if most < 0.01 * fabs(walk.value - walk.origin) else ENDLESS
            return
        move = 0.0 if decrement > OFF_RIDGE else copysign(min(fabs(move), most), move)
        share = min(walk.damping, self.reach(job, self.towards, walk.radius))
        walk.climbs = move == 0.0 or (
            not is_seeking_value and decrement * min(share, 1.0) > 10 * (aim - r) * (aim - r)
        )
        walk.floor = walk.height - 2.0 - 3.0 * fabs(rate * move)
        if not is_seeking_value:
            walk.floor = min(walk.height, walk.top - 0.5 * aim * aim) - 2.0
        for k in range(p):
            self.step[job, k] = share * self.towards[k] + move * tangent[k]
            self.trial[job, k] = self.y[job, k] + self.step[job, k]

    cdef double factorise(self, Py_ssize_t job, int pivot) noexcept nogil:
        """Decompose `hessian`, damped until it is definite. Return the damping."""
        cdef Walk* walk = self.walks + job
        cdef int p = self.p, j, _
        cdef double caution = walk.caution
        memcpy(self.sums, self.hessian, p * p * sizeof(double))
        for _ in range(40):
            for j in range(p):
                self.hessian[j * p + j] += caution / self.units[job, j] ** 2 * (j != pivot)
            if decompose(self.hessian, self.work, p):
                break
            caution = max(8.0 * caution, 1e-3)
            memcpy(self.hessian, self.sums, p * p * sizeof(double))
        return caution

    cdef void shift_to(self, Walk* walk, double shift, double r) noexcept nogil:
        """Take r* - r as found at r, unless it has no value or the expansion has broken down."""
        cdef bint is_sound = fabs(shift) < 3.0 + 0.25 * self.p
        if 0.0 < fabs(walk.expected) < 1.0:  # a first-order value that is small is a fair guide
            is_sound &= fabs(shift - walk.expected) < STRAY * (1.0 + 0.5 * fabs(r))
        if not is_sound:
            if walk.steps >= EAGER:
                walk.shift, walk.shift_slope = walk.trusted, 0.0
            return
        if fabs(r - walk.shift_at) > 0.01 and walk.shift_at != 0.0:
            walk.shift_slope = min(max((shift - walk.shift) / (r - walk.shift_at), -0.5), 1.0)
        walk.shift, walk.shift_at = shift, r

    cdef double spread(self, Py_ssize_t job) noexcept nogil:
        """Roughly the target's standard error."""
        return self.reach(job, &self.tangent[job, 0], 1.0)

    cdef bint has_left(self, Py_ssize_t job) noexcept nogil:
        cdef int k
        for k in range(self.p):
            if fabs(self.y[job, k] - self.centre[job, k]) > (
                HORIZON if self.is_bounded(k) else 1e15 * self.units[job, k]
            ):
                return True
        return False

    cdef void arrive(self, Py_ssize_t job, double r, double move) noexcept nogil:
        """End a stage, after a last step that needs no check."""
        cdef Walk* walk = self.walks + job
        cdef double slope, shift, rise, bend
        cdef int k
        walk.value += move
        walk.root = r
        for k in range(self.p):
            self.trial[job, k] = self.y[job, k] + move * self.tangent[job, k]
        if walk.stage == ABOVE:
            walk.side_root, walk.side_shift, walk.side_value = walk.shift_at, walk.shift, walk.value
            walk.stage = BELOW
            self.set_out(job, -NEAR)
        elif walk.stage == BELOW:
            slope = 0.0
            if walk.side_root > 0.0 > walk.shift_at:
                slope = (walk.side_shift - walk.shift) / (walk.side_root - walk.shift_at)
            walk.shift_slope = slope = min(max(slope, -0.5), 1.0)
            shift = walk.shift - slope * walk.shift_at
            r = walk.found_root if walk.to_value else (walk.goal - shift) / (1.0 + slope)
            if fabs(r) > 2 * NEAR:
                walk.stage = RESUMED
                self.set_out(job, r)
                return
            rise = (walk.side_value - walk.value) / (2 * NEAR)
            bend = ((walk.side_value - walk.origin) + (walk.value - walk.origin)) / (2 * NEAR ** 2)
            walk.value = walk.origin + r * (rise + r * bend)
            walk.root, walk.shift, walk.ending = r, shift + slope * r, REACHED
        elif walk.to_value and walk.modified and fabs(r) < NEAR:
            walk.found_root, walk.stage = r, ABOVE
            self.set_out(job, NEAR)
        else:
            walk.ending = REACHED

    cdef double face(
        self, Py_ssize_t job, const double[:, :, :] axes, const double[:, :] slopes
    ) noexcept nogil:
        """Find `normal`, the step that raises r by one at first. Return the target's rise in it."""
        cdef int a, k
        cdef double slope, longest, variance = 0.0
        for a in range(axes.shape[1]):
            slope, longest = 0.0 if self.is_linear else slopes[a, job], 1.0
            for k in range(self.p):
                if self.is_linear:
                    slope += self.duals[job, 0, k] * axes[k, a, job]
                if self.is_bounded(k):  # a step along a flat direction would leave the data behind
                    longest = max(longest, fabs(axes[k, a, job]))
            slope /= longest
            variance += slope * slope
            for k in range(self.p):
                self.normal[job, k] += axes[k, a, job] * slope / longest
        for k in range(self.p):
            self.normal[job, k] /= sqrt(variance)
        return sqrt(variance)

    cdef void set_out(self, Py_ssize_t job, double r) noexcept nogil:
        """Leave the summit, for where r would have this value if the likelihood were normal."""
        cdef Walk* walk = self.walks + job
        cdef int k
        walk.radius, walk.length, walk.damping, walk.steps = 1.5 + fabs(r), 1.0, 1.0, 0
        walk.floor, walk.climbs = walk.top - r * r - 2.0 if r else -INFINITY, False
        for k in range(self.p):
            self.y[job, k], self.tangent[job, k] = self.centre[job, k], self.normal[job, k]
        r = copysign(min(fabs(r), self.reach(job, &self.normal[job, 0], walk.radius)), r)
        for k in range(self.p):
            self.step[job, k] = r * self.normal[job, k]
            self.trial[job, k] = self.y[job, k] + self.step[job, k]

    cdef void place(
        self, double[:, ::1] rows, const Py_ssize_t[::1] jobs, Py_ssize_t count,
        double[:, :, ::1] points,
    ) noexcept nogil:
        """Put the point of each job's row, and its stretch, in a column of `points`."""
        cdef int p = self.p, size, k, i
        cdef Py_ssize_t block, first
        for block in range((count + LANES - 1) // LANES):
            first, size = block * LANES, min(LANES, count - block * LANES)
            for k in range(p):
                for i in range(size):
                    self.lanes[k][i] = rows[jobs[first + i], k]
            self.chart.place(self.lanes, self.lanes + 3 * p, self.lanes + p, size)
            for k in range(p):
                for i in range(size):
                    points[0, k, first + i] = self.lanes[3 * p + k][i]
                    points[1, k, first + i] = self.lanes[p + 2 * k][i]

    cdef void load(self, double[:, :, ::1] points, Py_ssize_t column) noexcept nogil:
        cdef int k
        for k in range(self.p):
            self.theta[k], self.stretch[k] = points[0, k, column], points[1, k, column]

    cdef void pull_back(
        self, Py_ssize_t job, const double[:, :] slopes, const double[:, :, :] bends,
        Py_ssize_t column,
    ) noexcept nogil:
        """Turn a target's derivatives along its axes into those in the coordinates."""
        cdef int p = self.p, m = self.duals.shape[1], a, b, j, k
        for k in range(p * p):
            self.hessian[k] = 0.0
        for k in range(p):
            self.gradient[k] = self.duals[job, 0, k] if self.is_linear else 0.0
        for a in range(0 if self.is_linear else m):
            for k in range(p):
                self.gradient[k] += slopes[a, column] * self.duals[job, a, k]
                self.work[k] = 0.0
                for b in range(m):
                    self.work[k] += bends[a, b, column] * self.duals[job, b, k]
            for j in range(p):
                for k in range(p):
                    self.hessian[j * p + k] += self.duals[job, a, j] * self.work[k]


def follow(
    OneForm form, Chart chart, peaks, const Py_ssize_t[:] picks, route, goals, shifts, to_value,
    modified, *, ray=None, double deepest=INFINITY, bint is_at_top=True,
):
    """Take a walk from each of the `picks` among some `Peaks` in `chart`, along a `Route`.

    `goals` are values of r*, or where `to_value` holds of the target; such a walk also ends once
    its root passes `deepest`. `shifts` stand for r* - r wherever that is not `modified`, or cannot
    be found. `ray` is a rule on [0, 1] that begins at 1, for a form that is no `Likelihood`. With
    one node, of no weight, the form's V is taken to be that of the penalty log sqrt(det g).

    Return the target's values, the modified roots, the `Ending`s, and the points.
    """
    cdef Py_ssize_t count = picks.shape[0], job, column, walking = count
    cdef Ridge ridge = Ridge(form, chart, count)
    cdef int p = ridge.p, k
    table, placed, active = np.empty((4, count)), np.empty((2, p, count)), np.arange(count)
    table[0], table[1], table[2], table[3] = goals, shifts, to_value, modified
    endings, derivatives = np.empty(count, np.int8), route.derivatives
    cdef double[:, ::1] given = table
    cdef double[:, :, ::1] points = placed
    cdef Py_ssize_t[::1] jobs = active
    cdef signed char[::1] ended = endings
    cdef const double[:, :] centres = peaks.y, units = peaks.units, slopes = route.slopes
    cdef const double[:, :, :] axes = route.axes, bends = None
    cdef const double[:] tops = peaks.top, values = route.origin
    cdef const Py_ssize_t[:] indices = route.indices
    cdef Walk* walk
    cdef double value
    ridge.sets, ridge.duals, ridge.is_linear = peaks.sets.take(picks), route.duals, not derivatives
    ridge.deepest = deepest
    if ray is not None:
        ridge.times, ridge.shares = ray
    with nogil:
        for job in range(count):
            for k in range(p):
                ridge.centre[job, k] = centres[k, picks[job]]
                ridge.units[job, k] = units[k, picks[job]]
        ridge.place(ridge.centre, jobs, count, points)
        for job in range(count):
            walk = ridge.walks + job
            walk.ending, walk.top, walk.goal = WALKING, tops[picks[job]], given[0, job]
            walk.shift = walk.trusted = walk.expected = given[1, job]
            walk.to_value, walk.modified = given[2, job] != 0.0, given[3, job] != 0.0
            if walk.to_value and ridge.is_linear:
                walk.goal = chart.coordinate(indices[job], walk.goal)
            for k in range(p if values is None else 0):
                walk.origin += ridge.duals[job, 0, k] * ridge.centre[job, k]
            walk.value = walk.origin = walk.origin if values is None else values[job]
            if walk.modified:
                ridge.load(points, job)
                ridge.survey(job)
            value = ridge.face(job, axes, slopes)
            if walk.to_value:
                value = min(max((walk.goal - walk.origin) / value, -3.0), 3.0)
            else:
                value = ridge.aim(walk) if walk.modified else walk.goal - walk.shift
            ridge.set_out(job, value * is_at_top)
        while walking:
            count, walking = walking, 0
            ridge.place(ridge.trial, jobs, count, points)
            if not ridge.is_linear:
                with gil:
                    values, slopes, bends = derivatives(
                        placed[0, :, :count], placed[1, :, :count], active[:count]
                    )
            for column in range(count):
                job = jobs[column]
                walk = ridge.walks + job
                ridge.load(points, column)
                ridge.pull_back(job, slopes, bends, column)
                if ridge.is_linear:
                    value = dot(ridge.gradient, &ridge.trial[job, 0], p)
                else:
                    value = values[column]
                walk.steps += 1
                ridge.judge(job, value)
                if walk.ending == WALKING and walk.steps < STEPS:
                    jobs[walking] = job
                    walking += 1
        for job in range(picks.shape[0]):
            walk, jobs[job] = ridge.walks + job, job
            if walk.ending >= LOST and walk.pace > 0.0:
                walk.ending, walk.root = REACHED, walk.goal - walk.shift
                walk.value = walk.origin + walk.pace * walk.root
            if walk.ending != REACHED:  # the last trial may be anywhere
                memcpy(&ridge.trial[job, 0], &ridge.y[job, 0], p * sizeof(double))
            given[0, job] = chart.point(indices[job], walk.value) if ridge.is_linear else walk.value
            given[1, job], ended[job] = walk.root + walk.shift, min(walk.ending, LOST)
        ridge.place(ridge.trial, jobs, picks.shape[0], points)
    return table[0], table[1], endings, placed[0]
