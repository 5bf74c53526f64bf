"""The forms that an operand can take, and the lengths that a kernel can get wrong."""

from collections.abc import Callable

from conformance import Node, op, tensor
from conformance.dtypes import Shape

# Vectorised code needs a length with small factors. A prime length takes the scalar path.
VECTOR_LENGTH = 65_536
SHORT_VECTOR_LENGTH = 16_384
PRIME_LENGTH = 1_021
# The same two for float64 references that come from mpmath, at about 20 microseconds a value.
PRECISE_VECTOR_LENGTH = 192
PRECISE_PRIME_LENGTH = 61

# Vector tails, and both sides of a warp, a work group, its limit, and a 16-bit count.
LENGTHS = (1, 2, 3, 7, 31, 32, 33, 255, 256, 257, 1_023, 1_024, 1_025, 65_535, 65_536, 65_537)

Form = Callable[[int, Shape, str], Node]  # (input number, shape, dtype) to an operand of that shape


def transposed(index: int, shape: Shape, dtype: str) -> Node:
    """The last two axes are swapped."""
    rank = len(shape)
    stored = tensor(index, (*shape[:-2], shape[-1], shape[-2]), dtype)
    return op("transpose", stored, axes=(*range(rank - 2), rank - 1, rank - 2))


def strided(index: int, shape: Shape, dtype: str) -> Node:
    stored = tuple(3 * length for length in shape)
    start, step = (1,) * len(shape), (3,) * len(shape)
    return op("slice", tensor(index, stored, dtype), start=start, stop=stored, step=step)


def offset(index: int, shape: Shape, dtype: str) -> Node:
    """Dense, but one element into its buffer, and so not aligned for vectors."""
    size = tensor(index, shape, dtype).size
    view = op("slice", tensor(index, (size + 1,), dtype), start=(1,), stop=(size + 1,))
    return view if len(shape) == 1 else op("reshape", view, shape=shape)


def offset_contiguous(index: int, shape: Shape, dtype: str) -> Node:
    """A backend may see that no copy is needed, and then assume the alignment of one."""
    return op("contiguous", offset(index, shape, dtype))


def flipped(index: int, shape: Shape, dtype: str) -> Node:
    return op("flip", tensor(index, shape, dtype))


def expanded(index: int, shape: Shape, dtype: str) -> Node:
    """The last axis has a stride of zero."""
    return op("broadcast_to", tensor(index, (*shape[:-1], 1), dtype), shape=shape)


VIEWS: dict[str, Form] = {
    "transposed": transposed,
    "strided": strided,
    "offset": offset,
    "offset-contiguous": offset_contiguous,
    "flipped": flipped,
    "expanded": expanded,
}
