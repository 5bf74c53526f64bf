"""The binary ops."""

from ..dtypes import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS
from . import signatures as rule
from .record import Op

BINARY = [
    Op("add", "binary", "add", NUMBERS, rule.binary),
    Op("subtract", "binary", "subtract", NUMBERS, rule.binary),
    Op("multiply", "binary", "multiply", NUMBERS, rule.binary),
    Op("floor_divide", "binary", "floor_divide", NUMBERS, rule.binary),
    Op("remainder", "binary", "remainder", NUMBERS, rule.binary),
    Op("fmod", "binary", "fmod", NUMBERS, rule.binary),
    Op("power", "binary", "power", NUMBERS, rule.binary),
    Op("divide", "binary", "divide", FLOATS, rule.binary),
    Op("copysign", "binary", "copysign", FLOATS, rule.binary),
    Op("logaddexp", "binary", "logaddexp", FLOATS, rule.binary),
    Op("atan2", "binary", "atan2", FLOATS, rule.binary),
    Op("hypot", "binary", "hypot", FLOATS, rule.binary),
    Op("minimum", "binary", "minimum", DTYPES, rule.binary),
    Op("maximum", "binary", "maximum", DTYPES, rule.binary),
    Op("equal", "binary", "equal", DTYPES, rule.comparison),
    Op("not_equal", "binary", "not_equal", DTYPES, rule.comparison),
    Op("less", "binary", "less", DTYPES, rule.comparison),
    Op("less_equal", "binary", "less_equal", DTYPES, rule.comparison),
    Op("greater", "binary", "greater", DTYPES, rule.comparison),
    Op("greater_equal", "binary", "greater_equal", DTYPES, rule.comparison),
    Op("logical_and", "binary", "logical_and", DTYPES, rule.comparison),
    Op("logical_or", "binary", "logical_or", DTYPES, rule.comparison),
    Op("logical_xor", "binary", "logical_xor", DTYPES, rule.comparison),
    Op("bitwise_and", "binary", "bitwise_and", BOOL + INTEGERS, rule.binary),
    Op("bitwise_or", "binary", "bitwise_or", BOOL + INTEGERS, rule.binary),
    Op("bitwise_xor", "binary", "bitwise_xor", BOOL + INTEGERS, rule.binary),
    Op("left_shift", "binary", "left_shift", INTEGERS, rule.binary),
    Op("right_shift", "binary", "right_shift", INTEGERS, rule.binary),
    Op("where", "binary", "where", DTYPES, rule.where),
    Op("clip", "binary", "minimum(maximum(x, low), high)", NUMBERS, rule.clip),
]
