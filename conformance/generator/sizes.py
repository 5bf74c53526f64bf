"""The lengths at which kernels go wrong."""

# Vectorised code needs a length with small factors. A prime length takes the scalar path.
VECTOR_LENGTH = 4_096
PRIME_LENGTH = 1_021

# Vector tails, and both sides of a warp, a work group, its limit, and a 16-bit count.
LENGTHS = (1, 2, 3, 7, 31, 32, 33, 255, 256, 257, 1_023, 1_024, 1_025, 65_535, 65_536, 65_537)
