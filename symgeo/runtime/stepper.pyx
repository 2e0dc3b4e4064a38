"""Steps a block of chains by one of two schemes, and records them."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, ceil, fabs, sqrt
from libc.stdint cimport uint64_t

from symgeo.numerics.block cimport LANES, Block, Lanes, allocate, copy, fill, release, simd
from symgeo.numerics.elementary cimport at_least, at_most, choose, flip_sign
from symgeo.numerics.random cimport Streams, next_bits, normal_pair, seed_streams
from symgeo.runtime.provider cimport Charted, Provider
from symgeo.runtime.walls cimport Walls, is_finite

import numpy as np

BLOCK = LANES


cdef enum:
    STUCK = 100  # moves in a row that were taken back at the horizon
    PATROL = 16  # moves between two looks for chains that have run off
    LOST = 100  # such looks, after which one has failed


include "schemes.pxi"


cdef class Stepper:
    """Runs one block after another. A chain's noise depends on `key` and its number alone.

    The start is state 0. After `burn_in` states, the rest are summed in batches that end at
    `batches`. Where the provider gives NaN, the step that led there is taken back; unless the
    process is `constrained`, the chain has then failed.
    """

    cdef Provider provider
    cdef Walls walls
    cdef int p, noises, chains, running
    cdef bint constrained, recording
    cdef double step
    cdef Py_ssize_t burn_in, thin
    cdef readonly Py_ssize_t time  # in moves
    cdef const Py_ssize_t[::1] batches
    cdef const double[::1] centre
    cdef double[:, :, ::1] draws, totals
    cdef Py_ssize_t[:, ::1] rejected
    cdef unsigned char[::1] failed
    cdef Streams streams
    cdef int batch[LANES]
    cdef Lanes* memory
    cdef Lanes* due  # the next state to be marked; infinite once a chain has ended
    cdef Lanes* start
    cdef Lanes* noise

    def __init__(
        self, Provider provider, Walls walls, bint constrained, double step, Py_ssize_t burn_in,
        Py_ssize_t thin, batches, centre,
    ):
        self.provider, self.walls, self.constrained = provider, walls, constrained
        self.p, self.noises = provider.dimension, provider.noises
        self.step, self.burn_in, self.thin = step, burn_in, thin
        self.batches, self.centre = batches, centre

    def __dealloc__(self):
        release(self.memory)

    cdef Lanes* reserve(self, int rows) except NULL:
        """Allocate what every scheme needs, and return this many rows more."""
        self.due = self.memory = allocate(2 + self.p + self.noises + rows)
        self.start, self.noise = self.due + 1, self.due + 1 + self.p
        return self.noise + self.noises + 1

    def begin(
        self, const double[:, :] start, uint64_t key, uint64_t first_chain, totals, rejected,
        failed, draws,
    ):
        """Each array has a row for each chain of this block. `draws` may be None.

        For each batch, `totals` gets the sums of the states, then of their squares about `centre`.
        `rejected` counts the moves taken back for want of dynamics, and at the horizon.
        """
        cdef int j, i
        seed_streams(&self.streams, key, first_chain)
        self.totals, self.rejected, self.failed, self.draws = totals, rejected, failed, draws
        self.time, self.recording = 0, draws is not None
        self.chains = self.running = start.shape[0]
        for i in range(LANES):
            self.batch[i], self.due[0][i] = 0, self.burn_in if i < self.chains else INFINITY
            for j in range(self.p):
                self.start[j][i] = start[min(i, self.chains - 1), j]
        self.prepare()

    def advance(self, Py_ssize_t moves):
        """Move every chain up to this many times, and return the share of the work that is done."""
        cdef Py_ssize_t _
        with nogil:
            for _ in range(moves):
                if not self.running:
                    break
                self.move()
                self.time += 1
        states = self.burn_in + self.batches[self.batches.shape[0] - 1] + 2
        return self.states_done() / states if self.running else 1.0

    cdef void prepare(self) noexcept:
        pass

    cdef void move(self) noexcept nogil:
        pass

    cdef double states_done(self) noexcept:
        return self.time

    cdef void mark(self, int i, Lanes* state, Lanes* sums) noexcept nogil:
        """Chain i has reached the state that was due: record it, or close a batch, or both."""
        cdef Py_ssize_t kept = <Py_ssize_t>self.due[0][i] - self.burn_in, following, draw = 0
        cdef int j
        if self.recording:
            draw = kept // self.thin
            for j in range(self.p if draw and draw * self.thin == kept else 0):
                self.draws[i, draw - 1, j] = state[j][i]
        if kept == self.batches[self.batch[i]] or not kept:
            for j in range(2 * self.p):
                self.totals[i, self.batch[i], j], sums[j][i] = sums[j][i], 0.0
            self.batch[i] += kept > 0
            if self.batch[i] == self.batches.shape[0]:
                self.finish(i)
                return
        following = self.batches[self.batch[i]]
        if self.recording:
            following = min(following, (draw + 1) * self.thin)
        self.due[0][i] = self.burn_in + following

    cdef inline void finish(self, int i) noexcept nogil:
        self.due[0][i] = INFINITY
        self.running -= 1

    cdef inline void fail(self, int i) noexcept nogil:
        self.failed[i] = True
        self.finish(i)

    cdef bint reject(self, int i) noexcept nogil:
        """Count a point without dynamics, and say whether the chain goes on."""
        if self.due[0][i] < INFINITY:
            if self.constrained and self.time:
                self.rejected[i, 0] += 1
                return True
            self.fail(i)
        return False


cdef class Euler(Stepper):
    """Euler-Maruyama in the process's own coordinates, with steps of one length."""

    cdef double noise_scale, next_due
    cdef Lanes* previous  # the history of the last step, as in `euler_step`
    cdef Lanes* older  # and of the step before

    def __init__(self, *arguments):
        Stepper.__init__(self, *arguments)
        self.noise_scale = sqrt(self.step * self.provider.temperature)
        self.previous = self.reserve(6 * self.p)
        self.older = self.previous + 3 * self.p

    cdef void prepare(self) noexcept:
        copy(self.provider.theta, self.start, self.p, LANES)
        copy(self.previous, self.start, self.p, LANES)
        self.next_due = self.burn_in

    cdef void move(self) noexcept nogil:
        cdef bint inside
        cdef int i
        self.previous, self.older = self.older, self.previous
        self.provider.dynamics(LANES)
        # Drawn here, the noise overlaps with the slow end of the dynamics.
        draw(&self.streams, self.noise, self.noises, self.noise_scale)
        inside = self.try_step()
        if not inside and self.take_back():
            self.provider.dynamics(LANES)
            inside = self.try_step()
        if self.time == self.next_due:
            for i in range(self.chains):
                if self.due[0][i] == self.time:
                    self.mark(i, self.previous, self.previous + self.p)
                    self.next_due = self.due[0][i]
        if not inside or self.walls.region:
            self.walls.reflect(self.previous, NULL, self.provider.sigma, self.provider.theta)

    cdef inline bint try_step(self) noexcept nogil:
        cdef bint inside
        euler_step(
            self.provider.theta, self.provider.drift, self.provider.sigma, self.noise,
            self.previous, self.older, self.p, self.noises, self.step, &self.centre[0],
            &self.walls.lower[0], &self.walls.upper[0], &inside,
        )
        return inside

    cdef bint take_back(self) noexcept nogil:
        """If a lane had no dynamics, undo this step, and for that lane the one before."""
        cdef bint found = False
        cdef Lanes* back
        cdef int j, i
        for i in range(LANES):
            if not is_finite(self.provider.theta, self.p, i):
                found, back = True, self.older if self.reject(i) else self.start
                for j in range(self.p):
                    self.previous[j][i] = back[j][i]
        if found:
            copy(self.provider.theta, self.previous, self.p, LANES)
        return found


cdef class SecondOrder(Stepper):
    """A scheme of weak order 2 in a chart. A move takes three evaluations in any dimension.

    Near a wall, and where the drift is stiff, a step is cut into shorter moves. Each lane keeps
    its own clock, so no chain waits for another. `wall_step` is the length of a move at a wall,
    and `reach` limits a move's length times the local rate of change.

    A limiting model lies at infinity, yet a chain can get there in a finite time, as sigma grows
    without end. A move after which sigma's rate of change is over `horizon` is taken back.
    """

    cdef Charted charted
    cdef Limits limits
    cdef const unsigned char[::1] is_stretched
    cdef int rows, cycle
    cdef Py_ssize_t[LANES] streak, last_curbed, strain
    # Each is an evaluation, as `Charted.find` writes it.
    cdef Lanes* here
    cdef Lanes* before
    cdef Lanes* ahead
    cdef Lanes* aside
    cdef Lanes* clock
    cdef Lanes* sums
    cdef Lanes* signs
    cdef Lanes* probe
    cdef Lanes* terms

    def __init__(self, *arguments, double wall_step, double reach, double horizon):
        Stepper.__init__(self, *arguments)
        self.charted, self.rows = self.provider, (<Charted>self.provider).rows
        self.is_stretched = self.charted.chart.is_bounded.view(np.uint8)
        self.limits = Limits(self.step, wall_step, reach, self.provider.temperature, horizon)
        self.here = self.reserve(4 * self.rows + CLOCK + 3 * self.p + 2 * self.noises)
        self.before, self.ahead = self.here + self.rows, self.here + 2 * self.rows
        self.aside, self.clock = self.here + 3 * self.rows, self.here + 4 * self.rows
        self.sums = self.clock + CLOCK
        self.signs = self.sums + 2 * self.p
        self.probe = self.signs + self.noises
        self.terms = self.probe + self.noises
        self.cycle = 1 << (int(self.noises) - 1).bit_length()

    cdef void prepare(self) noexcept:
        """A point just beside the start stands for the last one, to show the stiffness there."""
        cdef int j, i
        copy(self.here, self.start, self.p, LANES)
        self.charted.find(self.here, LANES)
        for j in range(self.p):
            for i in range(LANES):
                self.before[j][i] = self.start[j][i] + NUDGE * sqrt(self.here[2 * self.p + j][i])
        self.charted.find(self.before, LANES)
        for i in range(LANES):
            self.streak[i] = self.last_curbed[i] = self.strain[i] = 0
        for j in range(CLOCK):
            fill(self.clock[j], -1.0 if j == STATE else 0.0, LANES)

    cdef double states_done(self) noexcept:
        return min([self.clock[STATE][i] for i in range(LANES) if self.due[0][i] < INFINITY]) + 1

    cdef void move(self) noexcept nogil:
        cdef int p = self.p, m = self.noises, i
        cdef Lanes* theta = self.charted.inner.theta
        cdef bint is_sound, is_due, is_far, inside
        if self.time % PATROL == PATROL - 1:
            self.patrol()
        if self.running < LANES:
            self.park()
        self.charted.find(self.here, LANES)
        draw(&self.streams, self.noise, m, 1.0)
        find_rates(self.here, self.before, self.clock, p, m, &is_sound)
        if not is_sound:
            self.take_back()
        self.look_around()
        any_beyond(self.clock, &self.limits, &is_far)
        if is_far:
            self.turn_back()
        tally(theta, self.clock, self.due, self.sums, &self.centre[0], p, &is_due)
        for i in range(self.chains if is_due else 0):
            if self.clock[STATE][i] == self.due[0][i]:
                self.mark(i, theta, self.sums)
        choose_length(self.clock, &self.limits)
        draw_probe(&self.streams, self.signs, self.probe, m, self.time % self.cycle)
        self.here, self.before = self.before, self.here
        predict(
            self.before, self.noise, self.probe, self.clock, self.ahead, self.aside, self.here, p, m
        )
        self.charted.find(self.ahead, LANES)
        self.charted.find_noise(self.aside, LANES)
        correct(
            self.before, self.ahead, self.aside, self.noise, self.probe, self.clock, self.terms,
            self.here, p, m, &self.walls.lower[0], &self.walls.upper[0], &inside,
        )
        if not inside or self.walls.region:
            self.walls.reflect(self.before, self.before + p, self.before + 3 * p, self.here)

    cdef void patrol(self) noexcept nogil:
        """A chain that stays where the drift is so stiff has run off, and would crawl for ever."""
        cdef double most
        cdef int i
        for i in range(self.chains):
            # Near the horizon the drift is as stiff as sigma, and chains do come back from there.
            most = 0.1 * self.limits.horizon + 20.0 * self.clock[REMOTENESS][i]
            if self.clock[STIFFNESS][i] > most * most or self.clock[HASTE][i] > most:
                self.strain[i] += 1
            elif self.strain[i]:
                self.strain[i] -= 1
            if self.strain[i] > LOST and self.due[0][i] < INFINITY:
                self.fail(i)

    cdef void park(self) noexcept nogil:
        """A chain that has ended stays at its start, where it will not slow the others."""
        cdef int j, i
        for j in range(self.p):
            for i in range(LANES):
                if self.due[0][i] == INFINITY:
                    self.here[j][i] = self.start[j][i]

    cdef void look_around(self) noexcept nogil:
        cdef double low, high, temperature = self.limits.temperature
        cdef int p = self.p, j
        for j in range(p):
            low, high = self.walls.lower[j], self.walls.upper[j]
            if (low > -DBL_MAX or high < DBL_MAX) and not self.walls.circular[j]:
                near_faces(self.here + j, p, low, high, temperature, self.clock)
            if self.is_stretched[j]:
                hurry(self.here + j, p, temperature, self.clock)
        if self.walls.region:
            self.walls.region(self.here, self.walls.level, NULL, LANES)
            near_region(self.here, self.walls.level, p, self.noises, temperature, self.clock)

    cdef void turn_back(self) noexcept nogil:
        """Undo the moves that went outward beyond the horizon."""
        cdef int p = self.p, j, i
        cdef double growth
        for i in range(LANES):
            growth = 1.0
            for j in range(2 * p, 3 * p if is_beyond(self.clock, &self.limits, i) else 0):
                growth *= self.here[j][i] / self.before[j][i]
            if growth > 1.0 and self.time:
                self.curb(i)
                for j in range(self.rows):
                    self.here[j][i] = self.before[j][i]
        self.charted.chart.place(self.here, self.charted.inner.theta, self.charted.stretch, LANES)

    cdef bint overshot(self, int i) noexcept nogil:
        """Whether a chain that met no dynamics had been nearing the horizon. If so, count it."""
        cdef double rate = self.clock[REMOTENESS][i]
        return not self.constrained and 100 * rate > self.limits.horizon and self.curb(i)

    cdef bint curb(self, int i) noexcept nogil:
        """Count a move taken back, and say whether the chain goes on. One that is stuck fails."""
        if self.due[0][i] < INFINITY:
            self.rejected[i, 1] += 1
            self.streak[i] = self.streak[i] + 1 if self.last_curbed[i] >= self.time - 1 else 1
            self.last_curbed[i] = self.time
            if self.streak[i] > STUCK:
                self.fail(i)
        return self.due[0][i] < INFINITY

    cdef void take_back(self) noexcept nogil:
        cdef Lanes* back
        cdef int j, i
        for i in range(LANES):
            if not is_finite(self.here, 3 * self.p, i):
                back = self.before if self.overshot(i) or self.reject(i) else self.start
                for j in range(self.p):
                    self.here[j][i] = back[j][i]
        self.charted.find(self.here, LANES)
