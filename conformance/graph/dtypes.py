"""The element types. A dtype is its NumPy name, such as "float32" or "bfloat16"."""

from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class FloatFormat:
    """A binary floating-point format."""

    precision: int  # significant bits, the implicit one included
    max_exponent: int
    largest: float
    smallest_normal: float

    @property
    def epsilon(self) -> float:
        """The gap between 1 and the next number above it."""
        return 2.0 ** (1 - self.precision)

    @property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * self.epsilon


@dataclass(frozen=True)
class DType:
    """An element type. Everything but its kind is read from NumPy and ml_dtypes."""

    name: str
    kind: Literal["bool", "signed", "unsigned", "float", "float8"]


RECORDS = {
    record.name: record
    for record in (
        DType("bool", "bool"),
        *(DType(f"int{width}", "signed") for width in (8, 16, 32, 64)),
        *(DType(f"uint{width}", "unsigned") for width in (8, 16, 32, 64)),
        *(DType(name, "float") for name in ("float16", "bfloat16", "float32", "float64")),
        *(DType(f"float8_{name}", "float8") for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")),
    )
}


def _of_kind(kind: str) -> tuple[str, ...]:
    return tuple(name for name, record in RECORDS.items() if record.kind == kind)


def _format_of(name: str) -> FloatFormat:
    info = ml_dtypes.finfo(name)  # type: ignore[no-untyped-call]
    largest, least = float(info.max), float(info.smallest_normal)
    return FloatFormat(info.nmant + 1, info.maxexp - 1, largest, least)


BOOL, SIGNED, UNSIGNED, FLOATS = map(_of_kind, ("bool", "signed", "unsigned", "float"))
INTEGERS = SIGNED + UNSIGNED
NUMBERS = INTEGERS + FLOATS
DTYPES = BOOL + NUMBERS
FLOAT8 = _of_kind("float8")  # few ops take these, so the groups above leave them out

ITEMSIZE = {name: np.dtype(name).itemsize for name in RECORDS}
FORMATS = {name: _format_of(name) for name in FLOATS + FLOAT8}
_NAMES = {np.dtype(name): name for name in RECORDS}


def known_dtype(dtype: object) -> str:
    """The name, checked. Raises ValueError."""
    if not isinstance(dtype, str) or dtype not in RECORDS:
        raise ValueError(f"the dtype {dtype!r} is not one of these names: {', '.join(RECORDS)}")
    return dtype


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
