"""The dtypes, for adapters and cases. A dtype is its NumPy name, such as "bfloat16"."""

from .graph.dtypes import (
    BOOL,
    DTYPES,
    FLOAT8,
    FLOATS,
    FORMATS,
    INTEGERS,
    ITEMSIZE,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    Array,
    FloatFormat,
    Shape,
    bits,
    dtype_of,
    integer_range,
)

__all__ = [
    "BOOL",
    "DTYPES",
    "FLOAT8",
    "FLOATS",
    "FORMATS",
    "INTEGERS",
    "ITEMSIZE",
    "NUMBERS",
    "SIGNED",
    "UNSIGNED",
    "Array",
    "FloatFormat",
    "Shape",
    "bits",
    "dtype_of",
    "integer_range",
]
