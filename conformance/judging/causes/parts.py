"""What composite ops are usually built from.

This only orders and groups failures. An op is blamed for another only when both fail, so a backend
that builds its ops in some other way loses nothing.
"""

from functools import cache

from ...ops import OPS

# Ops that carry an operand to the op under test, or its result away.
CARRIERS = frozenset(op.name for op in OPS.values() if op.family in ("layout", "cast"))

_BUILT_FROM = {
    "subtract": "add negative",
    "divide": "multiply reciprocal",
    "square": "multiply",
    "abs": "negative less",
    "sign": "less where",
    "copysign": "abs signbit where",
    "greater": "less",
    "less_equal": "less equal",
    "greater_equal": "less_equal",
    "equal": "not_equal",
    "maximum": "less",
    "minimum": "maximum",
    "clip": "minimum where",
    "logical_not": "equal",
    "logical_and": "not_equal bitwise_and",
    "logical_or": "not_equal bitwise_or",
    "logical_xor": "not_equal bitwise_xor",
    "bitwise_not": "bitwise_xor",
    "isnan": "not_equal",
    "isinf": "equal",
    "isfinite": "isnan isinf",
    "floor": "trunc",
    "ceil": "floor",
    "rint": "ceil",
    "floor_divide": "divide floor",
    "fmod": "floor_divide subtract",
    "remainder": "fmod",
    "rsqrt": "sqrt divide",
    "hypot": "sqrt square add",
    "exp": "exp2 multiply",
    "expm1": "exp subtract",
    "log": "log2 multiply",
    "log10": "log",
    "log1p": "log add",
    "power": "exp log",
    "cbrt": "power copysign",
    "logaddexp": "exp log1p maximum",
    "cos": "sin subtract",
    "tan": "cos divide",
    "asin": "sqrt subtract multiply sign",
    "acos": "asin",
    "atan": "asin divide",
    "atan2": "atan",
    "sinh": "expm1",
    "cosh": "exp add",
    "tanh": "sigmoid sinh cosh",
    "asinh": "sqrt log1p",
    "acosh": "sqrt log1p",
    "atanh": "log1p divide",
    "erf": "exp divide sign",
    "relu": "maximum where",
    "relu6": "relu clip",
    "leaky_relu": "relu multiply",
    "elu": "relu expm1",
    "sigmoid": "exp add divide",
    "softplus": "logaddexp",
    "log_sigmoid": "softplus negative",
    "silu": "sigmoid",
    "gelu": "erf add",
    "gelu_tanh": "tanh",
    "softsign": "abs add divide",
    "mish": "tanh softplus",
    "hardsigmoid": "relu6 add multiply",
    "hardswish": "hardsigmoid",
    "sum": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "max minimum",
    "any": "max logical_or",
    "all": "min logical_and",
    "argmax": "max equal",
    "argmin": "argmax min",
    "cumsum": "sum",
    "mean": "sum divide",
    "var": "mean subtract square",
    "std": "var sqrt",
    "logsumexp": "max subtract exp sum log",
    "matmul": "multiply sum",
    "matmul_wide": "matmul cast",
    "softmax": "max subtract exp sum divide",
    "log_softmax": "logsumexp softmax",
    "layernorm": "var rsqrt",
    "rms_norm": "mean square rsqrt",
    "concatenate": "pad",
    "stack": "concatenate",
    "roll": "slice concatenate",
    "tile": "broadcast_to reshape",
    "triu": "where",
    "tril": "triu",
}


@cache
def parts_of(op: str) -> frozenset[str]:
    """Every op that this one may be built from, at any depth."""
    direct = _BUILT_FROM.get(op, "").split()
    return frozenset(direct).union(*map(parts_of, direct))
