# One stream of random numbers per lane: xoshiro256+ (Blackman and Vigna, 2021), seeded by
# SplitMix64 (Steele, Lea and Flood, 2014).

from libc.math cimport M_PI, M_PI_2, fabs, sqrt
from libc.stdint cimport uint64_t

from symgeo.numerics.block cimport LANES, Block
from symgeo.numerics.elementary cimport flip_sign, from_bits, log_unchecked, sin_reduced, to_bits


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


cdef inline void normal_pair(Streams* s, Block z, double scale) noexcept nogil:
    """Fill z[0] and z[1] with independent N(0, scale**2) draws, by Box-Muller."""
    cdef double radius, angle
    cdef uint64_t bits
    cdef int i
    # The angle covers half of the circle; a spare bit, kept as a sign, chooses which half.
    for i in range(LANES):
        bits = next_bits(s, i)
        z[0][i] = flip_sign(2.0 - one_to_two(bits), bits >> 11)
        z[1][i] = (one_to_two(next_bits(s, i)) - 1.5) * M_PI
    for i in range(LANES):
        radius = scale * sqrt(-2.0 * log_unchecked(fabs(z[0][i])))
        z[0][i] = flip_sign(radius, to_bits(z[0][i]) >> 63)
    for i in range(LANES):
        radius, angle = z[0][i], z[1][i]
        z[0][i] = radius * sin_reduced(M_PI_2 - fabs(angle))
        z[1][i] = radius * sin_reduced(angle)
