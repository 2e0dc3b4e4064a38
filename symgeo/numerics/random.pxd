# One stream of random numbers per lane: xoshiro256+ (Blackman and Vigna, 2021), seeded by
# SplitMix64 (Steele, Lea and Flood, 2014).

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from symgeo.numerics.block cimport LANES, Block
from symgeo.numerics.elementary cimport flip_sign, from_bits, log_unchecked, to_bits


ctypedef struct Streams:
    uint64_t state[4][LANES]


cdef inline uint64_t splitmix(uint64_t seed, uint64_t index) noexcept nogil:
    """Output number `index` of SplitMix64, counting from 0."""
    cdef uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline void seed_streams(Streams* s, uint64_t key, uint64_t first_chain) noexcept nogil:
    """Give lane i a stream that depends only on `key` and the chain's number, first_chain + i."""
    cdef uint64_t seed = splitmix(key, 0)  # so that related keys give unrelated streams
    cdef int i, j
    for i in range(LANES):
        for j in range(4):
            s.state[j][i] = splitmix(seed, 4 * (first_chain + i) + j)


cdef inline uint64_t next_bits(Streams* s, int i) noexcept nogil:
    """Advance lane i. The lowest few bits of the result are weak."""
    cdef uint64_t a = s.state[0][i], b = s.state[1][i], c = s.state[2][i], d = s.state[3][i]
    s.state[0][i] = a ^ b ^ d
    s.state[1][i] = a ^ b ^ c
    s.state[2][i] = a ^ c ^ (b << 17)
    s.state[3][i] = ((b ^ d) << 45) | ((b ^ d) >> 19)
    return a + d


cdef inline double one_to_two(uint64_t bits) noexcept nogil:
    """A uniform number in [1, 2), from the top 52 bits."""
    return from_bits((bits >> 12) | to_bits(1.0))


cdef inline (double, double) quadrant_point(double t) noexcept nogil:
    """The point at radius sqrt(2) and angle (1/2 - t) pi/2, for |t| <= 1/2, to 1e-13.

    Its coordinates are the sum and difference of the cosine and sine of t pi/2, which have short
    polynomials.
    """
    cdef double c, s, z = t * t, z2 = z * z
    c = 0.0009191629054301011 - 2.4852181505399488e-05 * z
    c = 0.2536695072112705 - 0.02086346839740928 * z + z2 * c
    c = 1.0 - 1.2337005501235592 * z + z2 * c
    s = 0.00016042965757678848 - 3.556942840091036e-06 * z
    s = 0.07969262616717573 - 0.004681752692523731 * z + z2 * s
    s = 1.5707963267948966 - 0.6459640975048374 * z + z2 * s
    return c + t * s, c - t * s


cdef inline void normal_pair(Streams* s, Block z, double scale) noexcept nogil:
    """Fill z[0] and z[1] with independent N(0, scale**2) draws, by Box-Muller."""
    cdef double radius, x, y
    cdef uint64_t bits
    cdef int i
    # Two loops, so that the division and the square root each overlap with other work.
    for i in range(LANES):
        z[0][i] = -log_unchecked(2.0 - one_to_two(next_bits(s, i)))
    for i in range(LANES):
        radius = scale * sqrt(z[0][i])
        bits = next_bits(s, i)
        x, y = quadrant_point(one_to_two(bits) - 1.5)
        z[0][i] = flip_sign(radius * x, bits >> 11)  # two spare bits choose the quadrant
        z[1][i] = flip_sign(radius * y, bits >> 10)
