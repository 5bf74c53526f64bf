"""Comparisons, which the scalar and vector units name alike."""

import operator

from . import floats
from .values import Function, rules

_ORDERINGS: dict[str, Function] = {
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ge": operator.ge,
    "gt": operator.gt,
}
_INTEGER = _ORDERINGS | {"ne": operator.ne, "lg": operator.ne}
_FLOAT = _ORDERINGS | {
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: (a == a) & (b == b),
    # These are true if either operand is NaN.
    "u": lambda a, b: (a != a) | (b != b),
    "neq": operator.ne,
    "nlt": lambda a, b: ~(a < b),
    "nle": lambda a, b: ~(a <= b),
    "nge": lambda a, b: ~(a >= b),
    "ngt": lambda a, b: ~(a > b),
    "nlg": lambda a, b: ~((a < b) | (a > b)),
}

_VECTOR = {
    **{f"v_{{cmp,cmpx}}_{name}_{{i,u}}{{16,32,64}}": test for name, test in _INTEGER.items()},
    **{f"v_{{cmp,cmpx}}_{name}_f{{16,32,64}}": test for name, test in _FLOAT.items()},
}
_CLASSES = {
    "v_{cmp,cmpx}_class_f16": floats.is_of_class(10),
    "v_{cmp,cmpx}_class_f32": floats.is_of_class(23),
    "v_{cmp,cmpx}_class_f64": floats.is_of_class(52),
}
_SCALAR = {
    **{f"s_{{cmp,cmpk}}_{name}_{{i32,u32,u64}}": test for name, test in _INTEGER.items()},
    **{f"s_cmp_{name}_f{{16,32}}": test for name, test in _FLOAT.items()},
    "s_bitcmp0_{b32,b64}": lambda x, bit: x >> (bit & (8 * x.itemsize - 1)) & 1 == 0,
    "s_bitcmp1_{b32,b64}": lambda x, bit: x >> (bit & (8 * x.itemsize - 1)) & 1 == 1,
}

RULES = rules(_VECTOR) | rules(_CLASSES, raw=True) | rules(_SCALAR, writes=("scc",))
