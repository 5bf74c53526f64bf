"""How each op and dtype is written in tinygrad. The backends claim what is listed here."""

import math
from collections.abc import Callable, Mapping

from conformance import Node
from conformance.dtypes import FLOATS

from .model_spellings import MODEL_SPELLINGS

IMPORTS = "from tinygrad import Tensor, dtypes, nn"

_SAME_DTYPE = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
"""
# From our name to tinygrad's.
DTYPES = {name: name for name in _SAME_DTYPE.split()} | {
    "float8_e4m3fn": "fp8e4m3",
    "float8_e5m2": "fp8e5m2",
    "float8_e4m3fnuz": "fp8e4m3fnuz",
    "float8_e5m2fnuz": "fp8e5m2fnuz",
}

_SAME_NAME = """
    abs sign square relu bitwise_not floor ceil trunc reciprocal sqrt rsqrt exp exp2 log log2 log10
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf relu6 leaky_relu elu sigmoid
    silu softplus softsign mish hardsigmoid hardswish isnan isinf isfinite logical_not contiguous
"""

# Either operand of these may be a Python scalar.
_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "power": "**",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
}

# The operands of these, after the first, may be Python scalars.
_ELEMENTWISE = ("fmod", "copysign", "logaddexp", "minimum", "maximum", "where", "clip")


def _slice(node: Node) -> str:
    spans = zip(node.attrs["start"], node.attrs["stop"], node.attrs["step"], strict=True)
    return "{0}[" + (", ".join(":".join(map(str, span)) for span in spans) or "()") + "]"


def _matmul_wide(node: Node) -> str:
    if node.dtype in FLOATS:
        return "{0}.matmul({1}, dtype={dtype})"
    return "{0}.cast({dtype}) @ {1}.cast({dtype})"  # or each product would wrap


def _logsumexp(node: Node) -> str:
    """tinygrad's own squeezes just one axis."""
    dropped = () if node.attrs["keepdims"] else sorted(node.attrs["axis"], reverse=True)
    return "{0}.logsumexp({axis}, keepdim=True)" + "".join(f".squeeze({at})" for at in dropped)


def _rms_norm(node: Node) -> str:
    layer = f"nn.RMSNorm({node.shape[node.attrs['axis']]}, {{eps}}, elementwise_affine=False)"
    return layer + "({0}.transpose({axis}, -1)).transpose({axis}, -1)"


# A format string, or a function from the node to one. Numbers are operands and `all` is every one;
# the other fields are the node's attributes, shape and dtype.
SPELLINGS: dict[str, str | Callable[[Node], str]] = {
    **{name: f"{{0}}.{name}()" for name in _SAME_NAME.split()},
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _OPERATORS.items()},
    "negative": "-{0}",
    "rint": "{0}.round()",
    "log_sigmoid": "{0}.logsigmoid()",
    "gelu": "{0}.gelu(approximate='none')",
    "gelu_tanh": "{0}.gelu()",
    "fmod": "{0}.fmod({1})",
    "copysign": "{0}.copysign({1})",
    "logaddexp": "{0}.logaddexp({1})",
    "minimum": "{0}.minimum({1})",
    "maximum": "{0}.maximum({1})",
    "logical_and": "{0}.bool() & {1}.bool()",
    "logical_or": "{0}.bool() | {1}.bool()",
    "logical_xor": "{0}.bool() ^ {1}.bool()",
    "where": "{0}.where({1}, {2})",
    "clip": "{0}.clip({1}, {2})",
    **{
        name: f"{{0}}.{name}({{axis}}, keepdim={{keepdims}})"
        for name in ("sum", "prod", "min", "max", "mean", "any", "all", "argmin", "argmax")
    },
    "var": "{0}.var({axis}, keepdim={keepdims}, correction={ddof})",
    "std": "{0}.std({axis}, keepdim={keepdims}, correction={ddof})",
    "cumsum": "{0}.cumsum({axis})",
    "logsumexp": _logsumexp,
    "matmul": "{0} @ {1}",
    "matmul_wide": _matmul_wide,
    "softmax": "{0}.softmax({axis})",
    "log_softmax": "{0}.log_softmax({axis})",
    "layernorm": "{0}.layernorm({axis}, eps={eps})",
    "rms_norm": _rms_norm,
    "cast": "{0}",  # every result is cast
    "bitcast": "{0}.bitcast({dtype})",
    "reshape": "{0}.reshape({shape})",
    "transpose": "{0}.permute({axes})",
    "broadcast_to": "{0}.expand({shape})",
    "slice": _slice,
    "flip": "{0}.flip({axis})",
    "pad": "{0}.pad({pad_width}, value={value})",
    "concatenate": "Tensor.cat({all}, dim={axis})",
    "stack": "Tensor.stack({all}, dim={axis})",
    "tile": "{0}.repeat({reps})",
    "roll": "{0}.roll({shift}, {axis})",
    "take": lambda node: "{0}[" + ":, " * node.attrs["axis"] + "{1}]",
    "triu": "{0}.triu({k})",
    "tril": "{0}.tril({k})",
    **MODEL_SPELLINGS,
}


def dtype(name: str) -> str:
    """The source of a dtype."""
    return f"dtypes.{DTYPES[name]}"


def expression(node: Node, names: Mapping[Node, str]) -> str:
    """The source of a node's value, given the names of its operands."""
    if node.op == "constant":
        return _constant_tensor(node)
    operands = []
    for position, arg in enumerate(node.args):
        if arg.op != "constant":
            operands.append(names[arg])
        elif _may_be_scalar(node, position):
            literal = _literal(arg.attrs["value"])
            operands.append(f"({literal})" if literal.startswith("-") else literal)
        else:
            operands.append(_constant_tensor(arg))
    spelling = SPELLINGS[node.op]
    template = spelling if isinstance(spelling, str) else spelling(node)
    fields = {name: _literal(value) for name, value in node.attrs.items()}
    fields |= {
        "shape": str(node.shape),
        "dtype": dtype(node.dtype),
        "all": ", ".join(operands),
    }
    text = template.format(*operands, **fields)
    if node.op in _OPERATORS or node.op == "negative" or " @ " in text or ".bool()" in text:
        text = f"({text})"
    return f"{text}.cast({dtype(node.dtype)})"


def _may_be_scalar(node: Node, position: int) -> bool:
    """Whether a constant operand can go in as a Python scalar, and take its dtype from another."""
    peers = node.args[1:] if node.op == "where" else node.args
    if all(arg.op == "constant" for arg in peers):
        return False
    return node.op in _OPERATORS or (node.op in _ELEMENTWISE and position > 0)


def _constant_tensor(node: Node) -> str:
    return f"Tensor({_literal(node.attrs['value'])}, dtype={dtype(node.dtype)})"


def _literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{'-' if math.copysign(1, value) < 0 else ''}{abs(value)}')"
    return repr(value)
