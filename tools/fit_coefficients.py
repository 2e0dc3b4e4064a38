"""Print the near-minimax coefficients that symgeo/numerics/*.pxd use.

Usage: python tools/fit_coefficients.py [NAME ...]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 80
NODES = 120
ROUNDS = 12


class Fit(NamedTuple):
    """Functions to approximate, in relative error, by polynomials over one shared denominator.

    Each numerator is exact at 0, where it equals its entry of `at_zero`.
    """

    functions: list[Callable]
    at_zero: list
    lower: float
    upper: float
    degree: int
    denominator_degree: int = 0


def of_square(odd: Callable) -> Callable:
    """Return the function g for which odd(x) = x g(x**2)."""
    return lambda z: odd(mp.sqrt(z)) / mp.sqrt(z)


def scaled_bessel(order: int) -> Callable:
    """Return exp(-x) I_order(x), divided by its powers of x at 0 and at infinity."""
    return lambda x: mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(1 + x) * (1 + 1 / x) ** order


def stirling_remainder(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x + 1) - (x + 0.5) * mp.log1p(x) + x + 1


def digamma_tail(z: mp.mpf) -> mp.mpf:
    y = 1 / mp.sqrt(z)
    return (mp.psi(0, y + 0.5) - mp.log(y)) / z


FITS = {
    "expm1": Fit([lambda r: (mp.expm1(r) - r) / r**2], [0.5], -0.3466, 0.3466, 9),
    "log": Fit([of_square(lambda s: 2 * mp.atanh(s))], [2], 0, 0.02944, 7),
    "sin": Fit([of_square(mp.sin)], [1], 0, 2.4675, 8),
    "quadrant_cos": Fit([lambda z: mp.cospi(mp.sqrt(z) / 2)], [1], 0, 0.25, 5),
    "quadrant_sin": Fit([of_square(lambda t: mp.sinpi(t / 2))], [mp.pi / 2], 0, 0.25, 5),
    "atan": Fit([of_square(mp.atan)], [1], 0, 0.1716, 9),
    "erf": Fit([of_square(mp.erf)], [2 / mp.sqrt(mp.pi)], 0, 0.25, 7),
    "erfcx": Fit([lambda x: (1 + x) * mp.exp(x * x) * mp.erfc(x)], [1], 0, mp.inf, 9, 9),
    "loggamma": Fit([stirling_remainder], [1], 0, mp.inf, 7, 7),
    "digamma": Fit([digamma_tail], [mp.mpf(1) / 24], 0, 3.5**-2, 8),
    "trigamma": Fit([of_square(lambda r: mp.psi(1, 1 / r + 0.5))], [1], 0, 3.5**-2, 8),
    "bessel": Fit([scaled_bessel(0), scaled_bessel(1)], [1, 0.5], 0, mp.inf, 17, 17),
}


def nodes(fit: Fit) -> list:
    """Return Chebyshev nodes, mapped to the half-line if the interval is unbounded."""
    unit = [mp.sin(mp.pi * (i + 0.5) / (2 * NODES)) ** 2 for i in range(NODES)]
    if fit.upper == mp.inf:
        return [4 * t / (1 - t) for t in unit]
    return [fit.lower + (fit.upper - fit.lower) * t for t in unit]


def solve(fit: Fit) -> tuple[list[list], mp.mpf]:
    """Return the numerators then the denominator, constant first, and the largest error.

    Each round solves P - f Q = 0 by least squares, divided by the last round's f Q so that the
    residual is the relative error. Lawson's reweighting moves the solution towards minimax.
    """
    points = [(j, x, f(x)) for j, f in enumerate(fit.functions) for x in nodes(fit)]
    count, degree = len(fit.functions), fit.degree
    weights, denominator = [1] * len(points), [1]
    for round_ in range(ROUNDS):
        rows, targets = [], []
        for (j, x, y), weight in zip(points, weights):
            scale = mp.sqrt(weight) / (y * mp.polyval(denominator[::-1], x))
            row = [x ** (k + 1) * (i == j) for i in range(count) for k in range(degree)]
            row += [-y * x ** (k + 1) for k in range(fit.denominator_degree)]
            rows.append([scale * entry for entry in row])
            targets.append(scale * (y - fit.at_zero[j]))
        with mp.workdps(300):  # the normal equations square an already huge condition number
            columns = list(zip(*rows))
            gram = mp.matrix([[mp.fdot(a, b) for a in columns] for b in columns])
            free = list(mp.lu_solve(gram, [mp.fdot(a, targets) for a in columns]))
        tops = [[c, *free[j * degree : (j + 1) * degree]] for j, c in enumerate(fit.at_zero)]
        denominator = [1, *free[count * degree :]]
        errors = [
            abs(mp.polyval(tops[j][::-1], x) / mp.polyval(denominator[::-1], x) / y - 1)
            for j, x, y in points
        ]
        if round_ >= 3:  # the denominator has settled
            weights = [w * e / max(errors) for w, e in zip(weights, errors)]
    return [*tops, denominator], max(errors)


def statements(coefficients: list) -> list[str]:
    """Return code that evaluates a polynomial in x two terms at a time, given x2 = x * x."""
    terms = [f"{float(c)}{' * x' * (k % 2)}" for k, c in enumerate(coefficients)]
    pairs = [" + ".join(terms[k : k + 2]) for k in range(0, len(terms), 2)]
    lines = [f"p = {pairs.pop()}", *(f"p = {pair} + x2 * p" for pair in reversed(pairs))]
    return [line.replace("+ -", "- ") for line in lines]


if __name__ == "__main__":
    for name in sys.argv[1:] or FITS:
        polynomials, error = solve(FITS[name])
        print(f"# {name}: relative error {float(error):.1e}")
        for coefficients in polynomials:
            if len(coefficients) > 1:
                print(*statements(coefficients), sep="\n", end="\n\n")
