"""Five families' chains as one would write them in Numba: a loop over chains, then over steps."""

import math
from collections.abc import Callable

import numpy as np
from numba import njit

Array = np.ndarray
#: The mean score, then g_00, g_01 and g_11.
Information = tuple[float, float, float, float, float]
jit = njit(fastmath=True, error_model="numpy")


@jit
def polygammas(x: float) -> tuple[float, float]:
    di = tri = 0.0
    while x < 8:
        di, tri, x = di - 1 / x, tri + 1 / (x * x), x + 1
    z = 1 / (x * x)
    di += math.log(x) - 0.5 / x - z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z / 240)))
    return di, tri + z / 2 + (1 + z * (1 / 6 - z * (1 / 30 - z * (1 / 42 - z / 30)))) / x


@jit
def beta(a: float, b: float, means: Array) -> Information:
    (da, ta), (db, tb), (ds, ts) = polygammas(a), polygammas(b), polygammas(a + b)
    return means[0] - da + ds, means[1] - db + ds, ta - ts, -ts, tb - ts


@jit
def lognormal(mu: float, sigma: float, means: Array) -> Information:
    gap, w = means[0] - mu, 1 / (sigma * sigma)
    return gap * w, ((means[1] + gap * gap) * w - 1) / sigma, w, 0.0, 2 * w


@jit
def gumbel(loc: float, scale: float, x: Array) -> Information:
    first = second = 0.0
    for value in x:
        z = (value - loc) / scale
        rest = 1 - math.exp(-z)
        first, second = first + rest, second + z * rest - 1
    unit, w, c = 1 / (len(x) * scale), 1 / (scale * scale), np.euler_gamma - 1
    return first * unit, second * unit, w, c * w, (math.pi**2 / 6 + c * c) * w


@jit
def logistic(loc: float, scale: float, x: Array) -> Information:
    first = second = 0.0
    for value in x:
        z = (value - loc) / scale
        slope = 2 / (1 + math.exp(-z)) - 1
        first, second = first + slope, second + z * slope - 1
    unit, w = 1 / (len(x) * scale), 1 / (scale * scale)
    return first * unit, second * unit, w / 3, 0.0, (3 + math.pi**2) / 9 * w


@jit
def log_logistic(scale: float, shape: float, log_x: Array) -> Information:
    first, second, _, _, _ = logistic(math.log(scale), 1 / shape, log_x)
    g00, g11 = (shape / scale) ** 2 / 3, (3 + math.pi**2) / (9 * shape * shape)
    return first / scale, -second / (shape * shape), g00, 0.0, g11


@jit
def chains(
    information: Callable[..., Information], data: Array, n: int, start: Array, count: int,
    steps: int, step: float,
) -> Array:  # fmt: skip
    """At n = 50 these chains meet no wall."""
    means, noise = np.zeros((count, 2)), math.sqrt(step / n)
    for chain in range(count):
        a, b = start
        for _ in range(steps):
            s0, s1, g00, g01, g11 = information(a, b, data)
            ratio = g01 / g00
            rest = g11 - ratio * g01
            db = 0.5 * step * (s1 - ratio * s0) / rest + noise * np.random.randn() / math.sqrt(rest)
            a += 0.5 * step * s0 / g00 + noise * np.random.randn() / math.sqrt(g00) - ratio * db
            b += db
            means[chain, 0] += a / steps
            means[chain, 1] += b / steps
    return means


#: For each family: its function, a start, and what it reads of the data.
FAMILIES = {
    "beta": (beta, [2.0, 3.0], lambda x: np.array([np.log(x).mean(), np.log1p(-x).mean()])),
    "lognormal": (lognormal, [0.0, 1.0], lambda x: np.array([np.log(x).mean(), np.log(x).var()])),
    "gumbel": (gumbel, [0.0, 1.0], np.asarray),
    "logistic": (logistic, [0.0, 1.0], np.asarray),
    "log_logistic": (log_logistic, [1.0, 3.0], np.log),
}
