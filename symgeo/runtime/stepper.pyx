"""Euler-Maruyama for a block of chains, reflected along the normal of the noise's own metric."""

from libc.float cimport DBL_MAX
from libc.math cimport floor, isfinite, sqrt
from libc.stdint cimport uint64_t

from symgeo.numerics.block cimport (
    LANES, Block, Lanes, Routine, allocate, copy, fill, release, simd,
)
from symgeo.numerics.random cimport Streams, normal_pair, seed_streams
from symgeo.runtime.kernel cimport Kernel
from symgeo.runtime.provider cimport Provider

import numpy as np

BLOCK = LANES


cdef enum:
    BOUNCES = 200  # in one step; a chain that needs more stays at the wall
    FRESH_BOUNCES = 4  # that take sigma at their own wall; later ones keep the last
    BISECTIONS = 40


cdef simd draw(Streams* streams, Block noise, int size, double scale) noexcept nogil:
    cdef int k
    for k in range((size + 1) // 2):
        normal_pair(streams, noise + 2 * k, scale)


cdef simd propose(
    Block theta, Block drift, Block sigma, Block noise, Block history, Block older, int p,
    int noises, double step, double counted, const double* lower, const double* upper,
    bint* inside,
) noexcept nogil:
    """Move `theta`. A history has the point that was left, then the sum of those so far."""
    cdef Lanes moved
    cdef Py_ssize_t kept = 0
    cdef double low, high
    cdef int j, k, i
    for j in range(p):
        low, high = lower[j], upper[j]
        for i in range(LANES):
            history[j][i], moved[i] = theta[j][i], theta[j][i] + step * drift[j][i]
            history[p + j][i] = older[p + j][i] + counted * theta[j][i]
        for k in range(noises):
            for i in range(LANES):
                moved[i] += sigma[j * noises + k][i] * noise[k][i]
        for i in range(LANES):
            theta[j][i] = moved[i]
            kept += (low <= moved[i]) & (moved[i] <= high)
    inside[0] = kept == p * LANES


cdef class Stepper:
    """Runs one block after another. A chain's noise depends on `key` and its number alone.

    The domain is the box, less where the routine `region` is negative. Where the provider gives
    NaN, the step that led there is taken back and counted.
    """

    cdef Provider provider
    cdef Kernel region_kernel
    cdef Routine region
    cdef const double[::1] lower, upper
    cdef const unsigned char[::1] circular
    cdef int p, noises
    cdef double step, noise_scale
    cdef Py_ssize_t time, burn_in, thin
    cdef double[:, :, ::1] draws
    cdef Streams streams
    cdef Py_ssize_t rejected[LANES]
    cdef Lanes* memory
    cdef Lanes* previous  # the history of the last step, as in `propose`
    cdef Lanes* older  # and of the step before
    cdef Lanes* proposal
    cdef Lanes* origin  # where the straight part of a step began
    cdef Lanes* normal
    cdef Lanes* point
    cdef Lanes* level  # of the region's function, then its gradient
    cdef Lanes* wall_sigma
    cdef Lanes* noise

    def __init__(
        self, Provider provider, lower, upper, circular, Kernel region, double step,
        Py_ssize_t burn_in, Py_ssize_t thin,
    ):
        cdef int p = provider.dimension
        self.provider, self.p, self.noises = provider, p, provider.noises
        self.lower, self.upper = np.maximum(lower, -DBL_MAX), np.minimum(upper, DBL_MAX)
        self.circular = np.array(circular, np.uint8)
        self.region_kernel = region
        self.region = NULL if region is None else region.routine("region")
        self.step, self.burn_in, self.thin = step, burn_in, thin
        self.noise_scale = sqrt(step * provider.temperature)
        self.previous = self.memory = allocate(9 * p + (p + 1) * self.noises + 2)
        self.older, self.proposal = self.memory + 2 * p, self.memory + 4 * p
        self.origin, self.normal = self.memory + 5 * p, self.memory + 6 * p
        self.point, self.level = self.memory + 7 * p, self.memory + 8 * p
        self.wall_sigma = self.level + p + 1
        self.noise = self.wall_sigma + p * self.noises

    def __dealloc__(self):
        release(self.memory)

    def begin(self, const double[:, :] start, uint64_t key, uint64_t first_chain, draws):
        """`start` has a row for each chain of this block, as has `draws` unless it is None."""
        cdef int j, i
        seed_streams(&self.streams, key, first_chain)
        self.time, self.draws = 0, draws
        for i in range(LANES):
            self.rejected[i] = 0
            for j in range(self.p):
                self.previous[j][i] = start[min(i, start.shape[0] - 1), j]
                self.provider.theta[j][i], self.previous[self.p + j][i] = self.previous[j][i], 0.0

    def advance(self, Py_ssize_t states):
        """Check, record and leave this many states. The start is state 0."""
        cdef Py_ssize_t _
        cdef bint recording = self.draws is not None
        with nogil:
            for _ in range(states):
                self.take_step(recording)

    def results(self):
        """The sum over recorded states, and the number of steps taken back, for each lane."""
        return (
            np.array(<double[:self.p, :LANES]><double*>(self.previous + self.p)).T,
            np.array(<Py_ssize_t[:LANES]>self.rejected),
        )

    cdef void take_step(self, bint recording) noexcept nogil:
        cdef Py_ssize_t kept = self.time - self.burn_in
        cdef int j, i
        cdef bint inside
        self.previous, self.older = self.older, self.previous
        self.provider.dynamics(LANES)
        # Drawn here, the noise overlaps with the slow end of the dynamics.
        draw(&self.streams, self.noise, self.noises, self.noise_scale)
        inside = self.try_step(kept > 0)
        if not inside and self.take_back():
            self.provider.dynamics(LANES)
            inside = self.try_step(kept > 0)
        if recording and kept > 0 and kept % self.thin == 0:
            for i in range(self.draws.shape[0]):
                for j in range(self.p):
                    self.draws[i, kept // self.thin - 1, j] = self.previous[j][i]
        if not inside or self.region:
            self.reflect()
        self.time += 1

    cdef inline bint try_step(self, bint counted) noexcept nogil:
        cdef bint inside
        propose(
            self.provider.theta, self.provider.drift, self.provider.sigma, self.noise,
            self.previous, self.older, self.p, self.noises, self.step, counted, &self.lower[0],
            &self.upper[0], &inside,
        )
        return inside

    cdef bint is_finite(self, int lane) noexcept nogil:
        cdef int j
        for j in range(self.p):
            if not isfinite(self.provider.theta[j][lane]):
                return False
        return True

    cdef bint take_back(self) noexcept nogil:
        """If a lane had no dynamics, undo this step, and for that lane the one before."""
        cdef bint found = False
        cdef int j, i
        for i in range(LANES):
            if not self.is_finite(i):
                found = True
                self.rejected[i] += 1
                for j in range(self.p):
                    self.previous[j][i] = self.older[j][i]
        if found:
            copy(self.provider.theta, self.previous, self.p, LANES)
        return found

    cdef void reflect(self) noexcept nogil:
        """Bounce each proposal off the walls in the order that it meets them."""
        cdef int lanes[LANES]
        cdef int p = self.p, count = LANES, bounce, m, j, i
        cdef double width, turns
        copy(self.origin, self.previous, p, LANES)
        copy(self.proposal, self.provider.theta, p, LANES)
        copy(self.wall_sigma, self.provider.sigma, p * self.noises, LANES)
        for i in range(LANES):
            lanes[i] = i
            if not self.is_finite(i):
                for j in range(p):
                    self.proposal[j][i] = self.previous[j][i]
            for j in range(p):
                if self.circular[j]:
                    width = self.upper[j] - self.lower[j]
                    turns = width * floor((self.proposal[j][i] - self.lower[j]) / width)
                    self.proposal[j][i] -= turns
                    self.origin[j][i] -= turns
        for bounce in range(BOUNCES + 1):
            count = self.find_walls(lanes, count)
            if not count:
                break
            if bounce < FRESH_BOUNCES:
                self.find_sigma(lanes, count)
            for m in range(count):
                self.mirror(lanes[m], bounce == BOUNCES)
        copy(self.provider.theta, self.proposal, p, LANES)

    cdef int find_walls(self, int* lanes, int count) noexcept nogil:
        """Keep the lanes that cross a wall. Move their origins there, and note its normal."""
        cdef int p = self.p, crossing = 0, m, j, i, face
        cdef double part, nearest, end, start
        cdef Lanes parts
        if self.region:
            self.cross_region(parts)
        for m in range(count):
            i, face = lanes[m], -1
            nearest = parts[i] if self.region else 2.0
            for j in range(p):
                start, end = self.origin[j][i], self.proposal[j][i]
                if not (self.circular[j] or self.lower[j] <= end <= self.upper[j]):
                    part = (min(max(end, self.lower[j]), self.upper[j]) - start) / (end - start)
                    if part < nearest:
                        nearest, face = part, j
            if nearest > 1.0:
                continue
            for j in range(p):
                end = self.origin[j][i] + nearest * (self.proposal[j][i] - self.origin[j][i])
                if j == face:
                    end = self.proposal[j][i]
                if not self.circular[j]:
                    end = min(max(end, self.lower[j]), self.upper[j])
                self.origin[j][i] = end
                self.normal[j][i] = self.level[1 + j][i] if face < 0 else j == face
            lanes[crossing] = i
            crossing += 1
        return crossing

    cdef void cross_region(self, double* parts) noexcept nogil:
        """Find the part of each step that lies in the region: above 1 if all of it does."""
        cdef double width = 1.0
        cdef int outside = 0, _, j, i
        self.region(self.proposal, self.level, NULL, LANES)
        for i in range(LANES):
            parts[i] = 2.0 if self.level[0][i] >= 0.0 else 0.0
            outside += parts[i] == 0.0
        for _ in range(BISECTIONS if outside else 0):
            width *= 0.5
            for j in range(self.p):
                for i in range(LANES):
                    self.point[j][i] = self.origin[j][i] + (parts[i] + width) * (
                        self.proposal[j][i] - self.origin[j][i]
                    )
            self.region(self.point, self.level, NULL, LANES)
            for i in range(LANES):
                parts[i] += width if self.level[0][i] >= 0.0 else 0.0

    cdef void find_sigma(self, int* lanes, int count) noexcept nogil:
        """Take sigma at the wall, except where the model is singular there."""
        cdef int size = self.p * self.noises, m, j, k
        for j in range(self.p):
            fill(self.provider.theta[j], self.origin[j][lanes[0]], count)
            for m in range(count):
                self.provider.theta[j][m] = self.origin[j][lanes[m]]
        self.provider.dynamics(count)
        for m in range(count):
            if 0.0 < self.spread(self.provider.sigma, m, lanes[m]) <= DBL_MAX:
                for k in range(size):
                    self.wall_sigma[k][lanes[m]] = self.provider.sigma[k][m]

    cdef double spread(self, Lanes* sigma, int place, int lane) noexcept nogil:
        """Return normal . sigma sigma^T normal, and leave that vector in `point`."""
        cdef double variance = 0.0, along
        cdef int j, k
        for j in range(self.p):
            self.point[j][lane] = 0.0
        for k in range(self.noises):
            along = 0.0
            for j in range(self.p):
                along += self.normal[j][lane] * sigma[j * self.noises + k][place]
            for j in range(self.p):
                self.point[j][lane] += along * sigma[j * self.noises + k][place]
            variance += along * along
        return variance

    cdef void mirror(self, int i, bint giving_up) noexcept nogil:
        cdef double variance = self.spread(self.wall_sigma, i, i), depth = 0.0, period
        cdef int j
        if not variance > 0.0:  # no noise across this wall: use its plain normal
            variance = 0.0
            for j in range(self.p):
                self.point[j][i] = self.normal[j][i]
                variance += self.normal[j][i] * self.normal[j][i]
        for j in range(self.p):
            depth += self.normal[j][i] * (self.proposal[j][i] - self.origin[j][i])
        period = 0.0
        for j in range(self.p if not self.region else 0):
            if self.normal[j][i]:  # two bounces between opposite faces are a shift
                period = 2.0 * (self.upper[j] - self.lower[j])
        if 0.0 < period < depth or 0.0 < period < -depth:
            depth -= 0.5 * period * <double><long long>(depth / period)
        for j in range(self.p):
            self.proposal[j][i] -= 2.0 * depth * self.point[j][i] / variance
            if giving_up:
                self.proposal[j][i] = self.origin[j][i]
