"""How each dtype is held in a shader.

Between two nodes a value is always its bit pattern, in a `uint` or, for 64 bits, a `uvec2`. An op
that computes decodes its operands and encodes its result. So every node rounds or wraps to its own
dtype, and an op that only moves data cannot flush a subnormal or quieten a NaN.
"""

from dataclasses import dataclass

import numpy as np

from conformance.dtypes import FLOATS, ITEMSIZE, bits, integer_range


@dataclass(frozen=True)
class Representation:
    type: str  # the GLSL type that computes with it
    decode: str  # from bits to that type
    encode: str  # and back


REPRESENTATIONS = {
    "bool": Representation("bool", "bool({})", "uint({})"),
    "int8": Representation("int", "bitfieldExtract(int({}), 0, 8)", "uint({}) & 0xFFu"),
    "int16": Representation("int", "bitfieldExtract(int({}), 0, 16)", "uint({}) & 0xFFFFu"),
    "int32": Representation("int", "int({})", "uint({})"),
    "int64": Representation("int64_t", "packInt2x32(ivec2({}))", "uvec2(unpackInt2x32({}))"),
    "uint8": Representation("uint", "{}", "{} & 0xFFu"),
    "uint16": Representation("uint", "{}", "{} & 0xFFFFu"),
    "uint32": Representation("uint", "{}", "{}"),
    "uint64": Representation("uint64_t", "packUint2x32({})", "unpackUint2x32({})"),
    "float16": Representation("float", "unpackHalf2x16({}).x", "packHalf2x16(vec2({}, 0.0))"),
    "bfloat16": Representation("float", "uintBitsToFloat({} << 16)", "to_bfloat16({})"),
    "float32": Representation("float", "uintBitsToFloat({})", "floatBitsToUint({})"),
    "float64": Representation("double", "packDouble2x32({})", "unpackDouble2x32({})"),
}

_ACCUMULATORS = {
    "int8": "int32",
    "int16": "int32",
    "uint8": "uint32",
    "uint16": "uint32",
    "float16": "float32",
    "bfloat16": "float32",
}


def accumulator(dtype: str) -> str:
    """The dtype in which sums and products of `dtype` are formed."""
    return _ACCUMULATORS.get(dtype, dtype)


def lowest(dtype: str) -> float:
    """The value that never wins a maximum."""
    return -np.inf if dtype in FLOATS else integer_range(dtype)[0]


def bits_type(dtype: str) -> str:
    return "uvec2" if ITEMSIZE[dtype] == 8 else "uint"


def words(value: float, dtype: str) -> list[int]:
    """A scalar's bit pattern as 32-bit words, the low one first."""
    pattern = int(bits(np.array(value, dtype)))
    return [pattern & 0xFFFFFFFF, pattern >> 32] if ITEMSIZE[dtype] == 8 else [pattern]
