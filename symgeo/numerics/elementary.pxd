# Elementary functions without branches, tables or calls, so that a loop over them vectorises.
# Conditional expressions compile to blends. NaN in gives NaN out.
#
# Polynomials come from tools/fit_coefficients.py. They take two terms a line, which halves the
# chain of dependent operations in Horner's rule.

from libc.math cimport INFINITY, M_1_PI, M_LN2, M_LOG2E, M_PI_2, M_PI_4, NAN, copysign, fabs
from libc.stdint cimport uint64_t


cdef union Word:
    double value
    uint64_t bits


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef Word word
    word.value = x
    return word.bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef Word word
    word.bits = bits
    return word.value


cdef inline double choose(bint condition, double yes, double no) noexcept nogil:
    """Select by a mask: GCC often turns a run of conditional expressions into slower code."""
    cdef uint64_t mask = -<uint64_t>condition
    return from_bits((to_bits(yes) & mask) | (to_bits(no) & ~mask))


cdef inline double at_most(double x, double bound) noexcept nogil:
    """The smaller of the two, or NaN if x is."""
    return bound if x > bound else x


cdef inline double at_least(double x, double bound) noexcept nogil:
    return bound if x < bound else x


cdef inline double inverse(double x) noexcept nogil:
    return 1.0 / x


cdef inline double guard(double x) noexcept nogil:
    """0 if x is positive, else NaN: added to a formula, it marks where that is undefined."""
    return choose(x > 0.0, 0.0, NAN)


cdef inline double off_zero(double x) noexcept nogil:
    """Near a removable pole, rounding and this shift then each cost about 1e-8."""
    return choose(fabs(x) < 1e-8, 1e-8, x)


cdef inline double flip_sign(double x, uint64_t flag) noexcept nogil:
    """-x if the lowest bit of `flag` is set, else x."""
    return from_bits(to_bits(x) ^ (flag << 63))


# Adding 1.5 * 2**52 rounds a double to an integer and leaves that integer in the low bits. This
# stands in for conversions to and from int64, which AVX2 lacks.
cdef extern from *:
    const double ROUNDER "6755399441055744.0"


# --- Exponentials ---------------------------------------------------------------------------------

cdef inline double expm1_reduced(double r) noexcept nogil:
    """exp(r) - 1 for |r| <= log(2) / 2."""
    cdef double p, r2 = r * r
    p = 2.761847883467612e-07 + 2.5066080292847712e-08 * r
    p = 2.480152558968144e-05 + 2.755735937504665e-06 * r + r2 * p
    p = 0.0013888888913421013 + 0.00019841269783665296 * r + r2 * p
    p = 0.04166666666663636 + 0.00833333333335507 * r + r2 * p
    p = 0.5 + 0.1666666666666665 * r + r2 * p
    return r + r2 * p


cdef inline (double, double) exp_parts(double x) noexcept nogil:
    """Return h and q with exp(x) = 2 h (1 + q). The factor 2 keeps h finite up to overflow."""
    cdef double rounded = x * M_LOG2E + (ROUNDER + 1022.0)
    cdef double k = rounded - (ROUNDER + 1022.0)
    # log(2) in two parts, the first so short that its product with k is exact.
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    return from_bits(to_bits(rounded) << 52), expm1_reduced(r)


cdef inline double with_exp_limits(double result, double x, double lowest) noexcept nogil:
    """`result` where h is representable. This is faster than clamping x beforehand."""
    return choose(x < -708.5, lowest, choose(x > 710.0, INFINITY, result))


cdef inline double exp(double x) noexcept nogil:
    """Results below 3.2e-308 are 0."""
    cdef double h, q
    h, q = exp_parts(x)
    return with_exp_limits(h * (2.0 * q + 2.0), x, 0.0)


cdef inline double expm1(double x) noexcept nogil:
    cdef double h, q
    h, q = exp_parts(x)
    return with_exp_limits(2.0 * (h * q + (h - 0.5)), x, -1.0)


cdef inline double finite_exp(double x) noexcept nogil:
    """Stays between exp(-700) and exp(700), so that exp(x) / (1 + exp(x)) is never NaN."""
    cdef double h, q
    # With the sign kept apart, GCC does not compile a second path for each limit.
    h, q = exp_parts(copysign(at_most(fabs(x), 700.0), x))
    return h * (2.0 * q + 2.0)


cdef inline double finite_expm1(double x) noexcept nogil:
    return expm1(at_most(x, 700.0))


# --- Logarithms -----------------------------------------------------------------------------------

cdef inline (double, double) log_parts(double x) noexcept nogil:
    """Return k and f with x = 2**k (1 + f) and 1 + f between sqrt(1/2) and sqrt(2)."""
    cdef uint64_t lowest = to_bits(0.7071067811865476)
    cdef uint64_t bits = to_bits(x) + (to_bits(1.0) - lowest)
    cdef double k = from_bits((bits >> 52) | to_bits(ROUNDER)) - (ROUNDER + 1023.0)
    return k, from_bits((bits & 0x000FFFFFFFFFFFFFULL) + lowest) - 1.0


cdef inline double log_of_parts(double k, double f) noexcept nogil:
    """k log(2) + log(1 + f), where log(1 + f) = 2 atanh(s)."""
    cdef double s = f / (2.0 + f)
    cdef double p, z = s * s, z2 = z * z
    p = 0.1531407917455906 + 0.14795675230678862 * z
    p = 0.22222198596253734 + 0.18183563164046518 * z + z2 * p
    p = 0.3999999999941571 + 0.2857142874215828 * z + z2 * p
    p = 2.0 + 0.6666666666666734 * z + z2 * p
    return s * p + k * M_LN2


cdef inline double log_unchecked(double x) noexcept nogil:
    """The logarithm of a number known to be positive and finite."""
    cdef double k, f
    k, f = log_parts(x)
    return log_of_parts(k, f)


cdef inline double with_log_limits(double result, double x) noexcept nogil:
    """`result` if x is positive and finite, else log(x)."""
    cdef double limit = choose(x == 0.0, -INFINITY, NAN)
    return choose(x <= 0.0, limit, choose(x < INFINITY, result, x))


cdef inline double log(double x) noexcept nogil:
    """Subnormal arguments all give about -709."""
    return with_log_limits(log_unchecked(x), x)


cdef inline double log1p(double x) noexcept nogil:
    cdef double k, f
    k, f = log_parts(1.0 + x)
    return with_log_limits(log_of_parts(k, choose(k == 0.0, x, f)), 1.0 + x)


cdef inline double positive_part(double x) noexcept nogil:
    return at_least(x, 0.0)


cdef inline double softplus_excess(double x) noexcept nogil:
    """log(1 + exp(x)) less the positive part of x."""
    cdef double e = exp(-fabs(x))
    cdef bint halve = e > 0.4142  # 1 + e is at most 2, so its parts are quickly found
    cdef double k = choose(halve, 1.0, 0.0), f = choose(halve, 0.5 * e - 0.5, e)
    return log_of_parts(k, f)


# --- Trigonometric functions ----------------------------------------------------------------------

cdef inline double sin_reduced(double r) noexcept nogil:
    """sin(r) for |r| <= pi / 2."""
    cdef double p, z = r * r, z2 = z * z
    p = 2.7211678810226426e-15
    p = 1.6058939678098953e-10 - 7.642990794757903e-13 * z + z2 * p
    p = 2.7557319211130457e-06 - 2.505210687221953e-08 * z + z2 * p
    p = 0.008333333333333194 - 0.00019841269841209175 * z + z2 * p
    p = 1.0 - 0.16666666666666666 * z + z2 * p
    return copysign(at_most(fabs(r) * p, 1.0), r)  # rounding alone could exceed 1


cdef inline double minus_pi_times(double x, double k) noexcept nogil:
    """x - k pi, with pi in parts so short that their products with k < 2**19 are exact."""
    return ((x - k * 3.1415926534682512) - k * 1.2154201012607932e-10) - k * 4.044532497591901e-21


cdef inline double sin(double x) noexcept nogil:
    """Accurate for |x| < 1e6, and meaningless beyond about 1e15."""
    cdef double rounded = x * M_1_PI + ROUNDER
    return flip_sign(sin_reduced(minus_pi_times(x, rounded - ROUNDER)), to_bits(rounded))


cdef inline double cos(double x) noexcept nogil:
    """Accurate for |x| < 1e6, and meaningless beyond about 1e15."""
    cdef double rounded = (x * M_1_PI + 0.5) + ROUNDER
    return flip_sign(sin_reduced(minus_pi_times(x, (rounded - ROUNDER) - 0.5)), to_bits(rounded))


cdef inline double atan(double x) noexcept nogil:
    # Rotate the point (1, |x|) by 0, pi/4 or pi/2, to within pi/8 of the horizontal axis.
    cdef double a = fabs(x)
    cdef bint low = a < 0.41421356237309503, high = a > 2.414213562373095
    cdef double angle = 0.0 if low else M_PI_2 if high else M_PI_4
    cdef double rise = a if low else -1.0 if high else a - 1.0
    cdef double run = 1.0 if low else a if high else a + 1.0
    cdef double p, t = rise / run, z = t * t, z2 = z * z
    p = 0.050371250928573245 - 0.025470299931805548 * z
    p = 0.07674303369936354 - 0.06510156260718092 * z + z2 * p
    p = 0.111110543257878 - 0.09089613581457934 * z + z2 * p
    p = 0.19999999982642724 - 0.14285712870262937 * z + z2 * p
    p = 1.0 - 0.3333333333325986 * z + z2 * p
    return copysign(angle + t * p, x)
