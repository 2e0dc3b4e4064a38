"""Polygamma at mpmath's precision, in fixed point. mpmath's own takes most of a table's time."""

import functools
import math

import mpmath

_GUARD_BITS = 40


def polygamma(order: int, z: mpmath.mpf) -> mpmath.mpf:
    """Steps up from z, and then the asymptotic series (DLMF 5.15.9)."""
    if order == 0 or not (isinstance(z, mpmath.mpf) and 1e-12 < z < 1e12):
        return mpmath.psi(order, z)
    # Small values of z, and of the result, each need more bits after the point.
    bits = mpmath.mp.prec + _GUARD_BITS * (order + 1)
    one, point = 1 << bits, int(mpmath.ldexp(z, bits))
    steps, total = max(0, bits // 4 - int(z)), 0
    for _ in range(steps):
        total += ((one << bits) // point) ** (order + 1) >> (bits * order)
        point += one
    inverse = (one << bits) // point
    square, series = inverse * inverse >> bits, 0
    for coefficient in _coefficients(order, bits):
        series = (series + coefficient) * square >> bits
    total += (one // order + inverse // 2 + series) * inverse**order >> (bits * order)
    return mpmath.ldexp((-1) ** (order + 1) * math.factorial(order) * mpmath.mpf(total), -bits)


@functools.lru_cache(maxsize=64)
def _coefficients(order: int, bits: int) -> list[int]:
    """From the last, whose term is below the last bit once z is a quarter of `bits`."""
    fractions = ((k, *mpmath.bernfrac(k)) for k in range(2 * (bits // 6), 0, -2))
    return [(p * math.comb(k + order - 1, k) << bits) // (q * order) for k, p, q in fractions]
