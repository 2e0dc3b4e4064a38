"""Integrals and sums against a weight whose place and width are found, not given.

The range is mapped onto the line, the peak is located by zooming in, and a double-exponential
trapezoid rule about it is halved until it settles. Nodes fill the lanes.
"""

from libc.math cimport INFINITY, NAN, fabs, floor, isfinite

from symgeo.numerics.block cimport (
    LANES, VECTOR, Block, Lanes, Routine, allocate, fill, release, simd, total, try_allocate,
)
from symgeo.numerics.chart cimport from_line
from symgeo.numerics.elementary cimport exp, log

import numpy as np


cdef enum:
    ZOOMS = 24
    HALVINGS = 6
    SUMMED_BLOCKS = 16  # an infinite sum becomes an integral after this many blocks of terms

cdef double REACH = 11.0  # of the trapezoid rule: 1e13 widths from the peak
cdef double SETTLED = 1e-7  # a change this small leaves an error near its square
cdef double NEGLIGIBLE = 1e-15  # a node's share of an integral
cdef double USABLE = 1e-5
cdef double UNBOUNDED = 1e-11  # a share above which a growing term is no rounding error
cdef double LAST_TERM = 1e12  # past this, log-gamma terms cancel to noise


ctypedef struct Work:
    Routine log_weight
    Routine integrands
    void* context
    int outputs
    double lower, upper
    bint is_heavy  # a tail may last until its density overflows, where the rule then ends
    double lost  # the weight of nodes at which an integrand was not finite
    Lanes* nodes  # the node, then the inputs
    Lanes* values
    Lanes* weight
    double* sums  # the mass, then each integral
    double* sizes  # the same for absolute values
    double* before


cdef inline double sinh(double t) noexcept nogil:
    return 0.5 * (exp(t) - exp(-t))


cdef simd weigh(Work* work, Block y) noexcept nogil:
    """Place the nodes at y on the line, and find their log weights per unit of y."""
    cdef Block weight = work.weight
    cdef Lanes stretch[2]
    cdef double value
    cdef int i
    from_line(y[0], work.lower, work.upper, work.nodes[0], stretch, LANES)
    work.log_weight(work.nodes, weight, work.context, LANES)
    for i in range(LANES):
        value = weight[0][i] + log(stretch[0][i])
        weight[0][i] = value if value < INFINITY else -INFINITY


cdef simd accumulate(Work* work) noexcept nogil:
    cdef double part[VECTOR]
    cdef double size[VECTOR]
    cdef double lost[VECTOR]
    cdef double weight, term
    cdef int k, i, j
    work.integrands(work.nodes, work.values + 1, work.context, LANES)
    fill(lost, 0.0, VECTOR)
    for k in range(work.outputs + 1):
        fill(part, 0.0, VECTOR)
        fill(size, 0.0, VECTOR)
        for i in range(LANES // VECTOR):
            for j in range(VECTOR):
                weight = work.weight[0][VECTOR * i + j]
                term = weight * work.values[k][VECTOR * i + j]
                lost[j] += 0.0 if fabs(term) < INFINITY else weight
                term = term if fabs(term) < INFINITY else 0.0
                part[j] += term
                size[j] += fabs(term)
        work.sums[k] += total(part)
        work.sizes[k] += total(size)
    work.lost += total(lost)


cdef simd locate(Work* work, double* centre, double* width, double* peak) noexcept nogil:
    """Find the stretch of the line where the log weight is within 1/2 of its peak."""
    cdef double reach = 7.2 if isfinite(work.lower) or isfinite(work.upper) else 40.0
    cdef double left, right
    cdef double* weight = work.weight[0]
    cdef Lanes y
    cdef int i, first, last, _
    for i in range(LANES):
        y[i] = sinh((i - 31.5) * (reach / 31.5))
    for _ in range(ZOOMS):
        weigh(work, &y)
        peak[0] = -INFINITY
        for i in range(LANES):
            peak[0] = max(peak[0], weight[i])
        first, last = 0, LANES - 1
        while weight[first] < peak[0] - 0.5:
            first += 1
        while weight[last] < peak[0] - 0.5:
            last -= 1
        if last - first >= 3:
            break
        left, right = y[max(first - 1, 0)], y[min(last + 1, LANES - 1)]
        for i in range(LANES):
            y[i] = left + i * ((right - left) / (LANES - 1))
    centre[0], width[0] = 0.5 * (y[last] + y[first]), 0.5 * (y[last] - y[first])


cdef simd add_nodes(
    Work* work, double centre, double width, double peak, double start, double spacing
) noexcept nogil:
    cdef Lanes y, stretch
    cdef double inner, outer
    cdef int i
    for i in range(LANES):
        inner = exp(0.25 * (start + i * spacing))
        outer = exp(2.0 * (inner - 1.0 / inner))
        y[i] = centre + 0.5 * width * (outer - 1.0 / outer)
        stretch[i] = 0.25 * width * (outer + 1.0 / outer) * (inner + 1.0 / inner)
    weigh(work, &y)
    for i in range(LANES):
        work.weight[0][i] = exp(work.weight[0][i] - peak) * stretch[i]
    accumulate(work)


cdef void clear(Work* work) noexcept nogil:
    cdef int k
    work.lost = 0.0
    for k in range(work.outputs + 1):
        work.sums[k] = work.sizes[k] = work.before[k] = 0.0


cdef simd find_useful(Work* work, int* first, int* last) noexcept nogil:
    """The nodes just outside those that count in any integral."""
    cdef Lanes share
    cdef double unit
    cdef int k, i
    fill(share, 0.0, LANES)
    for k in range(work.outputs + 1):
        unit = 1.0 / (work.sizes[k] + 1e-300)
        for i in range(LANES):
            share[i] += unit * fabs(work.weight[0][i] * work.values[k][i])
    first[0], last[0] = 0, LANES - 1
    while first[0] < LANES // 2 - 2 and not share[first[0] + 1] > NEGLIGIBLE:
        first[0] += 1
    while last[0] > LANES // 2 + 2 and not share[last[0] - 1] > NEGLIGIBLE:
        last[0] -= 1


cdef bint diverges(Work* work, int k) noexcept nogil:
    """Whether an integral's terms still grow at an end of the rule, however small they are."""
    cdef double* weight = work.weight[0]
    cdef double* values = work.values[k]
    cdef double least = UNBOUNDED * work.sizes[k]
    cdef int first = 0, last = LANES - 1
    while work.is_heavy and first < LANES // 2 and weight[first] == 0.0:
        first += 1
    while work.is_heavy and last > LANES // 2 and weight[last] == 0.0:
        last -= 1
    return (
        fabs(weight[first] * values[first])
        > max(fabs(weight[first + 2] * values[first + 2]), least)
        or fabs(weight[last] * values[last]) > max(fabs(weight[last - 2] * values[last - 2]), least)
    )


cdef void add_result(Work* work, double factor, Block out, int lane) noexcept nogil:
    cdef int k
    if work.lost > USABLE * work.sums[0]:
        factor = NAN
    for k in range(work.outputs):
        out[k][lane] += factor * work.sums[k + 1]


cdef void add_integrals(Work* work, Block out, int lane) noexcept nogil:
    cdef double centre, width, peak, gap, change = INFINITY
    cdef double start = -REACH, spacing = 2.0 * REACH / LANES
    cdef int level, block, k, first, last
    clear(work)
    locate(work, &centre, &width, &peak)
    if peak == -INFINITY:
        add_result(work, NAN, out, lane)
        return
    add_nodes(work, centre, width, peak, start, spacing)
    for k in range(work.outputs):
        if diverges(work, k + 1):
            out[k][lane] = NAN
    find_useful(work, &first, &last)
    if last - first < 3 * LANES // 4 and not work.lost > NEGLIGIBLE * work.sums[0]:
        start, spacing = start + first * spacing, spacing * (last - first) / LANES
        clear(work)
        add_nodes(work, centre, width, peak, start, spacing)
    for level in range(HALVINGS):
        for k in range(work.outputs + 1):
            work.before[k] = work.sums[k]
        for block in range(1 << level):
            add_nodes(work, centre, width, peak, start + (block * LANES + 0.5) * spacing, spacing)
        spacing *= 0.5
        change = 0.0
        for k in range(work.outputs + 1):
            gap = fabs(work.sums[k] - 2.0 * work.before[k])
            change = max(change, gap / (work.sizes[k] + 1e-300))
        if change < SETTLED:
            break
    if change > USABLE:
        # An integrand that is pure rounding noise never settles, and does no harm.
        for k in range(work.outputs + 1):
            if (fabs(work.sums[k] - 2.0 * work.before[k]) > USABLE * work.sizes[k]
                    and work.sizes[k] > 1e-13 * work.sizes[0]):
                work.sums[k] = NAN
    add_result(work, spacing * exp(peak), out, lane)


cdef void retry_in_halves(Work* work, Block out, int lane) noexcept nogil:
    """On the whole line the rule ends too soon for a heavy tail. A half-line is mapped by a log."""
    cdef double centre, width, peak, check = 0.0
    cdef int k
    for k in range(work.outputs):
        check += out[k][lane]
    if isfinite(check) or isfinite(work.lower) or isfinite(work.upper):
        return
    locate(work, &centre, &width, &peak)
    for k in range(work.outputs):
        out[k][lane] = 0.0
    work.upper, work.is_heavy = centre, True
    add_integrals(work, out, lane)
    work.lower, work.upper = centre, INFINITY
    add_integrals(work, out, lane)


cdef simd add_sums(Work* work, Block out, int lane) noexcept nogil:
    cdef double first = -floor(-work.lower), upper = work.upper, before, weight
    cdef bint finished = False, handing_over = False
    cdef int i, block = 0
    clear(work)
    while first <= upper and not (finished or handing_over):
        for i in range(LANES):
            work.nodes[0][i] = min(first + i, upper)
        work.log_weight(work.nodes, work.weight, work.context, LANES)
        for i in range(LANES):
            weight = exp(work.weight[0][i])
            work.weight[0][i] = weight if (first + i <= upper) & (weight < INFINITY) else 0.0
        block += 1
        first += LANES
        handing_over = block == SUMMED_BLOCKS and upper == INFINITY
        if handing_over:  # Euler-Maclaurin, about the midpoint of the last two terms
            work.weight[0][LANES - 2] *= 23.0 / 24.0
            work.weight[0][LANES - 1] *= 1.0 / 24.0
        accumulate(work)
        before = work.weight[0][LANES - 3]
        finished = work.weight[0][LANES - 2] <= before < 1e-22 * work.sums[0]
    add_result(work, 1.0, out, lane)
    if handing_over and not finished:
        work.lower, work.upper = first - 1.5, LAST_TERM
        add_integrals(work, out, lane)


cdef bint repeats(Block given, int size, int lane) noexcept nogil:
    cdef int k
    for k in range(size):
        if not lane or given[k][lane] != given[k][lane - 1]:
            return False
    return True


cdef void quadrature(
    Routine log_weight, Routine integrands, int inputs, int outputs, bint discrete,
    const double* known, Block given, Block out, void* context, int count,
) noexcept nogil:
    cdef Work work
    cdef int lane, k, rows = outputs // LANES + 1
    cdef Lanes* memory = try_allocate(inputs + outputs + 3 + 3 * rows)
    for k in range(outputs):
        fill(out[k], 0.0 if memory else NAN, count)
    if not memory:
        return
    work.log_weight, work.integrands = log_weight, integrands
    work.context, work.outputs = context, outputs
    work.weight, work.nodes, work.values = memory, memory + 1, memory + inputs + 2
    work.sums = <double*>(work.values + outputs + 1)
    work.sizes, work.before = work.sums + rows * LANES, work.sums + 2 * rows * LANES
    fill(work.values[0], 1.0, LANES)
    for lane in range(count):
        if known and isfinite(known[lane]):
            continue
        if repeats(given, inputs + 2, lane):
            for k in range(outputs):
                out[k][lane] = out[k][lane - 1]
            continue
        work.lower, work.upper, work.is_heavy = given[0][lane], given[1][lane], False
        for k in range(inputs):
            fill(work.nodes[k + 1], given[k + 2][lane], LANES)
        if discrete and work.lower > -INFINITY:
            add_sums(&work, out, lane)
        elif work.lower < work.upper and not discrete:
            add_integrals(&work, out, lane)
            retry_in_halves(&work, out, lane)
        elif not work.lower >= work.upper:
            for k in range(outputs):
                out[k][lane] = NAN
    release(memory)


cdef class Callbacks:
    """Python functions in the role of generated routines."""

    cdef object log_weight, integrands, error
    cdef int outputs

    cdef void call(self, function, int size, Block given, Block out) noexcept:
        cdef double[:, ::1] result = <double[:size, :LANES]><double*>out
        try:
            if self.error is None:
                np.asarray(result)[:] = function(np.array(<double[:LANES]><double*>given))
        except BaseException as error:
            self.error = error


cdef void call_log_weight(Block given, Block out, void* context, int count) noexcept with gil:
    (<Callbacks>context).call((<Callbacks>context).log_weight, 1, given, out)


cdef void call_integrands(Block given, Block out, void* context, int count) noexcept with gil:
    cdef Callbacks callbacks = <Callbacks>context
    callbacks.call(callbacks.integrands, callbacks.outputs, given, out)


def integrate(log_weight, integrands, double lower, double upper, bint discrete=False):
    """Return the integrals, or sums, of `integrands(x) * exp(log_weight(x))`.

    Both functions take an array of nodes; `integrands` returns one row for each integral.
    A result is NaN where the rule does not settle.
    """
    cdef Callbacks callbacks = Callbacks()
    cdef Lanes limits[2]
    cdef Lanes* out
    with np.errstate(all="ignore"):
        callbacks.log_weight, callbacks.integrands = log_weight, integrands
        callbacks.outputs = len(integrands(np.full(LANES, np.nan)))
        out = allocate(callbacks.outputs)
        limits[0][0], limits[1][0] = lower, upper
        quadrature(
            call_log_weight, call_integrands, 0, callbacks.outputs, discrete,
            NULL, limits, out, <void*>callbacks, 1,
        )
    result = np.array([out[k][0] for k in range(callbacks.outputs)])
    release(out)
    if callbacks.error is not None:
        raise callbacks.error
    return result
