"""The derivatives of any vectorised function of the parameters, by central differences."""

from libc.math cimport INFINITY, fabs, sqrt

from symgeo.numerics.chart cimport Chart

import numpy as np

cdef double STEP = 2e-3  # of an axis, which is about a standard error, or of the way to an end
cdef double ROUNDING = 1e-15  # of a parameter; a step must stand well clear of it


cdef void choose_steps(
    const double[:, :] theta, const double[:, :, :] axes, Chart chart, double[:, ::1] steps
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double step, reach, room
    cdef int j, a
    for k in range(theta.shape[1]):
        step = STEP
        for j in range(axes.shape[0]):
            reach = 0.0
            for a in range(axes.shape[1]):
                reach = max(reach, fabs(axes[j, a, k]))
            if 0.0 < reach * (4 * STEP) ** 4 < ROUNDING * fabs(theta[j, k]):
                step = max(step, min(0.1, sqrt(sqrt(ROUNDING * fabs(theta[j, k]) / reach)) / 4))
        for a in range(axes.shape[1]):
            steps[a, k] = step
            for j in range(axes.shape[0]):
                room = step * min(theta[j, k] - chart.low[j], chart.high[j] - theta[j, k])
                if fabs(axes[j, a, k]) * steps[a, k] > room:
                    steps[a, k] = room / fabs(axes[j, a, k])


def differentiate(
    function, const double[:, :] theta, const double[:, :, :] axes, Chart chart, sets
):
    """Differentiate `function(points, sets)` at the columns of `theta`, along axes (p, m, k).

    Return the values (k), the slopes (m, k) and the second derivatives (m, m, k). The function is
    called once, with each point's neighbours on the middle axis.
    """
    cdef int p = axes.shape[0], m = axes.shape[1], a, b, j, row
    cdef Py_ssize_t count = axes.shape[2], k
    points = np.empty((p, 1 + m + m * m, count))
    cdef double[:, :, ::1] at = points
    cdef double[:, ::1] h = np.empty((m, count))
    cdef double move
    with nogil:
        choose_steps(theta, axes, chart, h)
        for j in range(p):
            for k in range(count):
                at[j, 0, k], row = theta[j, k], 1
                for a in range(m):
                    for b in range(a, -1, -1):
                        move = h[a, k] * axes[j, a, k] + (h[b, k] * axes[j, b, k] if b < a else 0.0)
                        at[j, row, k], at[j, row + 1, k] = theta[j, k] + move, theta[j, k] - move
                        row += 2
    values = function(points, sets)
    result = values[0], np.empty((m, count)), np.empty((m, m, count))
    cdef const double[:, :] f = values
    cdef double[:, ::1] slopes = result[1]
    cdef double[:, :, ::1] bends = result[2]
    with nogil:
        for k in range(count):
            row = 1
            for a in range(m):
                slopes[a, k] = (f[row, k] - f[row + 1, k]) / (2 * h[a, k])
                for b in range(a, -1, -1):
                    move = (f[row, k] - f[0, k]) + (f[row + 1, k] - f[0, k])
                    if b < a:
                        move -= bends[a, a, k] * h[a, k] ** 2 + bends[b, b, k] * h[b, k] ** 2
                        move /= 2
                    bends[a, b, k] = bends[b, a, k] = move / (h[a, k] * h[b, k])
                    row += 2
    return result


def frame_of(Chart chart, theta, covariance):
    """Points and their covariances, seen in a chart.

    Return the coordinates, d theta / d y, axes of one standard error by (coordinate, axis, point),
    and each coordinate's standard error, but at most 1 for a log or logit.
    """
    y = chart.coordinates(theta)
    result = y, chart.points(y)[1], axes_of(covariance)[0], np.empty(y.shape)
    cdef double[:, ::1] stretch = result[1], units = result[3]
    cdef double[:, :, ::1] axes = result[2]
    cdef Py_ssize_t k
    cdef double variance
    cdef int j, a
    for j in range(axes.shape[0]):
        for k in range(axes.shape[2]):
            variance = 0.0
            for a in range(axes.shape[1]):
                axes[j, a, k] /= stretch[j, k]
                variance += axes[j, a, k] * axes[j, a, k]
            if variance > 1.0 and (chart.low[j] > -INFINITY or chart.high[j] < INFINITY):
                variance = 1.0
            units[j, k] = sqrt(variance)
    return result


def axes_of(const double[:, :, :] covariance):
    """Square roots, by columns, of covariances (p, p, k); and their inverses, by rows.

    Both are lower triangular. Where a covariance is singular, an axis and its dual are zero.
    """
    cdef int p = covariance.shape[0], i, j, a
    cdef Py_ssize_t k
    result = np.zeros((2, p, p, covariance.shape[2]))
    cdef double[:, :, ::1] axes = result[0], duals = result[1]
    cdef double rest
    with nogil:
        for k in range(covariance.shape[2]):
            for j in range(p):
                for a in range(j + 1):
                    rest = covariance[j, a, k]
                    for i in range(a):
                        rest -= axes[j, i, k] * axes[a, i, k]
                    if a < j:
                        axes[j, a, k] = rest * duals[a, a, k]
                    elif not rest <= 0.0:
                        axes[j, j, k], duals[j, j, k] = sqrt(rest), 1.0 / sqrt(rest)
                for a in range(j):
                    for i in range(a, j):
                        duals[j, a, k] -= duals[j, j, k] * axes[j, i, k] * duals[i, a, k]
    return result[0], result[1]
