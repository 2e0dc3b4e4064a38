"""The routines of one generated module, and the loop over observations that they call."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN
from libc.stdlib cimport calloc, free

from symgeo.numerics.block cimport (
    LANES, VECTOR, Block, Lanes, Routine, add_products, allocate, copy, fill, load, padded,
    release, simd, store, total, try_allocate,
)

import numpy as np

from symgeo.runtime.description import Description

cdef object ndarray = np.ndarray, FLOAT = np.dtype(float)


cdef tuple common_shape(tuple rows):
    shapes = {
        row.shape if type(row) is ndarray else np.shape(row)
        for row in rows if not isinstance(row, float)
    }
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


cdef laid_out(row, tuple shape):
    """An aligned array of float64 with this shape, stored by rows: the same one if it will do."""
    if type(row) is ndarray and row.dtype is FLOAT and row.shape == shape and row.flags.carray:
        return row
    result = np.empty(shape)
    result[...] = row
    return result


cdef class Buffers:
    """The memory of one call. A typed view of each array would take longer than a small call."""

    cdef Py_buffer* views
    cdef Lanes* work
    cdef int size

    def __cinit__(self, int size):
        self.views = <Py_buffer*>calloc(size, sizeof(Py_buffer))
        if not self.views:
            raise MemoryError
        self.size = size

    def __dealloc__(self):
        cdef int k
        for k in range(self.size):
            PyBuffer_Release(self.views + k)
        free(self.views)
        release(self.work)

    cdef double* hold(self, int place, array) except? NULL:
        PyObject_GetBuffer(array, self.views + place, PyBUF_SIMPLE)
        return <double*>self.views[place].buf


cdef class Kernel:
    """`description` names the routines, and says how many values each takes and gives."""

    cdef Routine routine(self, str name) except NULL:
        return self.routines[list(self.description.routines).index(name)]

    def __call__(self, str name, *rows):
        """Run a routine that needs no data on arrays, which are broadcast."""
        cdef Routine routine = self.routine(name)
        cdef int inputs, outputs, count, k
        inputs, outputs = self.description.routines[name]
        if len(rows) != inputs:
            raise TypeError(f"{name} takes {inputs} rows, not {len(rows)}")
        shape = common_shape(rows)
        result = np.empty((outputs, *shape))
        cdef Buffers buffers = Buffers(inputs + 1)
        cdef double* out = buffers.hold(inputs, result)
        cdef Py_ssize_t first = 0, size = result.size // outputs
        cdef Lanes* work = allocate(inputs + outputs)
        buffers.work = work
        for k in range(inputs):
            if isinstance(rows[k], float):
                fill(work[k], rows[k], LANES)
            else:
                buffers.hold(k, laid_out(rows[k], shape))
        with nogil:
            while first < size:
                count = min(LANES, size - first)
                for k in range(inputs):
                    if buffers.views[k].buf:
                        load(work + k, <double*>buffers.views[k].buf + first, 0, 1, count)
                routine(work, work + inputs, NULL, count)
                store(out + first, size, work + inputs, outputs, count)
                first += count
        return result


cdef Kernel bind(str description, Routine* routines):
    cdef Kernel kernel = Kernel()
    kernel.description, kernel.routines = Description.from_json(description), routines
    return kernel


cdef void load_weights(
    double* lanes, const double* weights, Py_ssize_t first, int count
) noexcept nogil:
    cdef int i
    if weights:
        load(<Lanes*>lanes, weights + first, 0, 1, count)
    else:
        fill(lanes, 1.0, count)
    for i in range(count, padded(count)):
        lanes[i] = 0.0


cdef simd across_lanes(
    Routine summands, int inputs, int outputs, Block given, Block out, Observations* data,
    Lanes* work, int count,
) noexcept nogil:
    """One row at a time, for all lanes."""
    cdef Py_ssize_t row
    cdef double share = 1.0 / data.weight[0]
    cdef int k
    copy(work + 1 + data.width, given, inputs, count)
    fill(work[0], share, count)
    for k in range(outputs):
        fill(out[k], 0.0, count)
    for row in range(data.first[0], data.last[0]):
        if data.weights:
            fill(work[0], share * data.weights[row], count)
        for k in range(data.width):
            fill(work[1 + k], data.columns[k * data.stride + row], count)
        summands(work, out, data, count)


cdef simd across_rows(
    Routine summands, int inputs, int outputs, Block given, Block out, Observations* data,
    Lanes* work, int count,
) noexcept nogil:
    """One lane at a time, with its rows in the lanes."""
    cdef Lanes* sums = work + 1 + data.width + inputs
    cdef double part[VECTOR]
    cdef Lanes ones
    cdef Py_ssize_t first
    cdef int lane, k, used, rows
    fill(ones, 1.0, LANES)
    for lane in range(count):
        first = data.first[lane]
        used = min(LANES, data.last[lane] - first)
        for k in range(inputs):
            fill(work[1 + data.width + k], given[k][lane], used)
        for k in range(outputs):
            fill(sums[k], 0.0, used)
        while first < data.last[lane]:
            rows = min(LANES, data.last[lane] - first)
            load_weights(work[0], data.weights, first, rows)
            load(work + 1, data.columns + first, data.stride, data.width, rows)
            summands(work, sums, data, rows)
            first += rows
        for k in range(outputs):
            fill(part, 0.0, VECTOR)
            add_products(part, sums[k], ones, used)
            out[k][lane] = total(part) / data.weight[lane]


cdef void average(
    Routine summands, int inputs, int outputs, Block given, Block out, void* context, int count
) noexcept nogil:
    cdef Observations* data = <Observations*>context
    cdef Lanes* work = try_allocate(1 + data.width + inputs + outputs)
    cdef int k
    if not work:
        for k in range(outputs):
            fill(out[k], NAN, count)
    elif data.shared and count > 2 * VECTOR:
        across_lanes(summands, inputs, outputs, given, out, data, work, count)
    else:
        across_rows(summands, inputs, outputs, given, out, data, work, count)
    release(work)
