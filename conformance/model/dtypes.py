"""The element types. A dtype is its NumPy name, such as "float32" or "bfloat16"."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
DTYPES = BOOL + NUMBERS

ITEMSIZE = {dtype: np.dtype(dtype).itemsize for dtype in DTYPES}
_NAMES = {np.dtype(dtype): dtype for dtype in DTYPES}


@dataclass(frozen=True)
class FloatFormat:
    """An IEEE 754 binary format."""

    precision: int  # significant bits, the implicit one included
    max_exponent: int

    @property
    def epsilon(self) -> float:
        """The gap between 1 and the next number above it."""
        return 2.0 ** (1 - self.precision)

    @property
    def largest(self) -> float:
        return (2 - self.epsilon) * 2.0**self.max_exponent

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * self.epsilon


FORMATS = {
    "float16": FloatFormat(11, 15),
    "bfloat16": FloatFormat(8, 127),
    "float32": FloatFormat(24, 127),
    "float64": FloatFormat(53, 1023),
}


def dtype_of(array: Array) -> str:
    """The array's dtype by name. A byte-swapped dtype does not pass for the native one."""
    return _NAMES.get(array.dtype) or str(array.dtype)


def bits(array: Array) -> Array:
    """The array's bit patterns, as unsigned integers of the same width."""
    return array.view(f"u{array.itemsize}")


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and greatest values of an integer or boolean dtype."""
    if dtype == "bool":
        return 0, 1
    width = 8 * ITEMSIZE[dtype]
    return (0, 2**width - 1) if dtype in UNSIGNED else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)
