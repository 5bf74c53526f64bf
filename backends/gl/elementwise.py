"""The GLSL expression for each elementwise op.

`T` is the operands' type. A function that GLSL does not have is in the files under glsl/.
"""

from conformance.dtypes import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED

from .representation import REPRESENTATIONS

# Float ops that are a call of the function with the same name.
_UNARY_CALLS = """
    floor ceil trunc sqrt exp exp2 log log2 sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh isnan isinf signbit cbrt expm1 log1p erf erfc sigmoid silu gelu gelu_tanh softplus
    mish hardsigmoid
"""
_BINARY_CALLS = "floor_divide remainder fmod power copysign logaddexp atan2 hypot"

# Where two tables have an op for one dtype, the later one holds.
_TABLES: dict[tuple[str, ...], dict[str, str]] = {
    DTYPES: {
        "equal": "{x} == {y}",
        "not_equal": "{x} != {y}",
        "logical_not": "!bool({x})",
        "logical_and": "bool({x}) && bool({y})",
        "logical_or": "bool({x}) || bool({y})",
        "logical_xor": "bool({x}) ^^ bool({y})",
    },
    BOOL: {
        "minimum": "{x} && {y}",
        "maximum": "{x} || {y}",
        "less": "!{x} && {y}",
        "less_equal": "!{x} || {y}",
        "greater": "{x} && !{y}",
        "greater_equal": "{x} || !{y}",
        "bitwise_not": "!{x}",
        "bitwise_and": "{x} && {y}",
        "bitwise_or": "{x} || {y}",
        "bitwise_xor": "{x} ^^ {y}",
    },
    NUMBERS: {
        "negative": "-{x}",
        "abs": "abs({x})",
        "sign": "sign({x})",
        "square": "{x} * {x}",
        "relu": "max({x}, T(0))",
        "add": "{x} + {y}",
        "subtract": "{x} - {y}",
        "multiply": "{x} * {y}",
        "minimum": "min({x}, {y})",
        "maximum": "max({x}, {y})",
        "less": "{x} < {y}",
        "less_equal": "{x} <= {y}",
        "greater": "{x} > {y}",
        "greater_equal": "{x} >= {y}",
        "clip": "min(max({x}, {y}), {z})",  # clamp is undefined for bounds that cross
    },
    INTEGERS: {
        "bitwise_not": "~{x}",
        "bitwise_and": "{x} & {y}",
        "bitwise_or": "{x} | {y}",
        "bitwise_xor": "{x} ^ {y}",
        "left_shift": "left_shift({x}, {y})",
        "right_shift": "right_shift({x}, {y})",
        "power": "power({x}, {y})",
    },
    SIGNED: {
        "floor_divide": "floor_divide({x}, {y})",
        "remainder": "remainder({x}, {y})",
        "fmod": "fmod({x}, {y})",
    },
    UNSIGNED: {
        "abs": "{x}",
        "sign": "min({x}, T(1))",
        "floor_divide": "{x} / {y}",
        "remainder": "{x} % {y}",
        "fmod": "{x} % {y}",
    },
    FLOATS: {
        **{name: name + "({x})" for name in _UNARY_CALLS.split()},
        **{name: name + "({x}, {y})" for name in _BINARY_CALLS.split()},
        "rint": "roundEven({x})",
        "reciprocal": "1.0 / {x}",
        "rsqrt": "inversesqrt({x})",
        "log10": "log2({x}) * 0.30102999566398120",
        "logit": "log({x} / (1.0 - {x}))",
        "relu6": "clamp({x}, 0.0, 6.0)",
        "leaky_relu": "{x} > 0.0 ? {x} : 0.01 * {x}",
        "elu": "{x} > 0.0 ? {x} : expm1({x})",
        "log_sigmoid": "-softplus(-{x})",
        "softsign": "ratio({x}, 1.0 + abs({x}))",
        "hardswish": "{x} * hardsigmoid({x})",
        "isfinite": "!isnan({x}) && !isinf({x})",
        "divide": "{x} / {y}",
    },
    ("float64",): {"atan": "atan({x}, 1.0)"},
}

EXPRESSIONS = {
    (name, dtype): expression
    for dtypes, table in _TABLES.items()
    for dtype in dtypes
    for name, expression in table.items()
}


def conversion(source: str, target: str) -> str:
    """The expression that takes `{x}` from one dtype's GLSL type to another's."""
    value = "{x}"
    if source in FLOATS and target in UNSIGNED:
        value = "max({x}, 0.0)"  # GLSL leaves every negative undefined, -0.5 included
    elif source in SIGNED and target == "uint64":
        value = "int64_t({x})"  # extends the sign
    return f"{REPRESENTATIONS[target].type}({value})"


def combination(reduction: str, dtype: str) -> str:
    """The expression with which a reduction takes `{y}` into its total `{x}`."""
    name = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}[reduction]
    if reduction in ("min", "max") and dtype in FLOATS:
        return "isnan({x}) ? {x} : isnan({y}) ? {y} : " + EXPRESSIONS[name, dtype]
    return EXPRESSIONS[name, dtype]
