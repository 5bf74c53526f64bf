"""How each op and dtype is written in tinygrad. The backends claim what is listed here.

A spelling is a format string. Numbers stand for operands and `all` for every operand. The other
fields are the node's attributes, shape and dtype. A list holds equivalent spellings, the plainest
first, and `expressions` chooses among them. A function gives either from the node.
"""

from collections.abc import Callable, Sequence

from conformance import Node
from conformance.dtypes import FLOATS, ITEMSIZE
from conformance.ops import walk

from .environment import is_other_series
from .model_spellings import MODEL_SPELLINGS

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
    abs sign square relu floor ceil trunc reciprocal sqrt rsqrt exp exp2 log log2 log10 sin cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh erf relu6 leaky_relu elu sigmoid softplus
    softsign mish hardsigmoid hardswish isnan isinf isfinite logical_not contiguous
"""

# Each has a symbol, and most have a method that can take its operands in either order.
_OPERATORS = {
    "add": "+ add",
    "subtract": "- sub",
    "multiply": "* mul",
    "divide": "/ div",
    "floor_divide": "//",
    "remainder": "% mod",
    "power": "** pow",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "bitwise_and": "& bitwise_and",
    "bitwise_or": "| bitwise_or",
    "bitwise_xor": "^ bitwise_xor",
    "left_shift": "<< lshift",
    "right_shift": ">> rshift",
}
_CAST_METHODS = {"float16": "half", "float32": "float", "int32": "int", "bool": "bool"}

# Ops that convert two operands to a common dtype.
PROMOTING = {*_OPERATORS, "minimum", "maximum"} - {"power", "left_shift", "right_shift"}
TAKES_SCALARS = {*_OPERATORS, *PROMOTING, "fmod", "copysign", "logaddexp", "where", "clip"}
REDUCTIONS = ("sum", "prod", "min", "max", "mean", "any", "all", "var", "std")
# Ops whose result tinygrad widens to 32 bits if it is a narrower integer.
SUMMING = ("sum", "cumsum", "scatter_add", "einsum")


def dtype(name: str) -> str:
    """The source of a dtype."""
    return f"dtypes.{DTYPES[name]}"


def _operator(symbol: str, method: str = "") -> list[str]:
    infix = f"{{0}} {symbol} {{1}}"
    if not method:
        return [infix]
    return [infix, infix, f"{{0}}.{method}({{1}})", f"{{1}}.{method}({{0}}, reverse=True)"]


def _is_static(node: Node) -> bool:
    return not any(each.sizes for each in walk([node]))


def _cast(node: Node) -> list[str]:
    method = _CAST_METHODS.get(node.dtype)
    return ["{0}.cast({dtype})", *([f"{{0}}.{method}()"] if method else [])]


def _reshape(node: Node) -> list[str]:
    options = ["{0}.reshape({shape})", "{0}.view({shape})"]
    if node.shape and node.size and _is_static(node):
        options.append(f"{{0}}.reshape({', '.join(map(str, [*node.shape[:-1], -1]))})")
    return options


def _transpose(node: Node) -> list[str]:
    moved = [axis for position, axis in enumerate(node.attrs["axes"]) if axis != position]
    swap = [f"{{0}}.transpose({moved[0]}, {moved[1]})"] if len(moved) == 2 else []
    return ["{0}.permute({axes})", *swap]


def _slice(node: Node) -> list[str]:
    spans = list(zip(node.attrs["start"], node.attrs["stop"], node.attrs["step"], strict=True))
    options = [", ".join(":".join(map(str, span)) for span in spans) or "()"]
    if spans and _is_static(node):
        from_the_end = (
            f"{start - n if 0 < start < n else start}:{stop - n if stop < n else ''}:{step}"
            for (start, stop, step), n in zip(spans, node.args[0].shape, strict=True)
        )
        options.append(", ".join(from_the_end))
    return [f"{{0}}[{option}]" for option in options]


def _pad(node: Node) -> list[str]:
    flat = tuple(width for pair in node.attrs["pad_width"][::-1] for width in pair)  # as in PyTorch
    options = ["{0}.pad({pad_width}, value={value})"]
    if flat and _is_static(node):
        options.append(f"{{0}}.pad({flat}, value={{value}})")
    is_plain = not any(each.sizes or each.feature for each in walk([node]))
    # An older tinygrad assigns only to the items of a tensor that it has realized.
    if flat and node.args[0].size and is_plain and not is_other_series():
        spans = zip(node.attrs["pad_width"], node.args[0].shape, strict=True)
        middle = tuple(slice(before, before + length) for (before, _), length in spans)
        filled = "Tensor.full({shape}, {value}, dtype={dtype})"
        options.append(f"written({filled}, {middle}, {{0}})")
    return options


def _index(node: Node) -> str:
    axes = node.attrs["axes"]
    parts = [f"{{{axes.index(at) + 1}}}" if at in axes else ":" for at in range(max(axes) + 1)]
    return f"{{0}}[{', '.join(parts)}]"


def variable_dtype(name: str) -> str:
    """The dtype in which a scalar is bound to a Variable. That takes no float and no uint64."""
    return f"int{8 * ITEMSIZE[name]}" if "float" in name or name == "uint64" else name


def _scalar_argument(node: Node) -> str:
    carrier = variable_dtype(node.dtype)
    text = f"Tensor(scalar_{node.args[0]}).cast({dtype(carrier)})"
    return text if carrier == node.dtype else text + ".bitcast({dtype})"


def _matmul(node: Node) -> list[str]:
    linear = ["{0}.linear({1})"] if len(node.args[1].shape) > 1 else []
    return ["{0} @ {1}", "{0}.dot({1})", "{1}.matmul({0}, reverse=True)", *linear]


def _matmul_wide(node: Node) -> str:
    if node.dtype in FLOATS:
        return "{0}.matmul({1}, dtype={dtype})"
    return "{0}.cast({dtype}) @ {1}.cast({dtype})"  # or each product would wrap


def _logsumexp(node: Node) -> str:
    """tinygrad's own squeezes just one axis."""
    if len(node.attrs["axis"]) == 1:
        return f"{{0}}.logsumexp({node.attrs['axis'][0]}, keepdim={{keepdims}})"
    dropped = () if node.attrs["keepdims"] else sorted(node.attrs["axis"], reverse=True)
    return "{0}.logsumexp({axis}, keepdim=True)" + "".join(f".squeeze({at})" for at in dropped)


def _rms_norm(node: Node) -> str:
    layer = f"nn.RMSNorm({node.shape[node.attrs['axis']]}, {{eps}}, elementwise_affine=False)"
    return layer + "({0}.transpose({axis}, -1)).transpose({axis}, -1)"


SPELLINGS: dict[str, str | Sequence[str] | Callable[[Node], str | Sequence[str]]] = {
    **{name: f"{{0}}.{name}()" for name in _SAME_NAME.split()},
    **{name: _operator(*words.split()) for name, words in _OPERATORS.items()},
    "negative": ["-{0}", "{0}.neg()"],
    "bitwise_not": ["~{0}", "{0}.bitwise_not()"],
    "silu": ["{0}.silu()", "{0}.swish()"],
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
    "where": ["{0}.where({1}, {2})", "{2}.masked_fill({0}, {1})"],
    "clip": ["{0}.clip({1}, {2})", "{0}.clamp(min_={1}, max_={2})"],
    **{
        name: f"{{0}}.{name}({{axis}}, keepdim={{keepdims}})"
        for name in ("sum", "prod", "min", "max", "mean", "any", "all", "argmin", "argmax")
    },
    "var": "{0}.var({axis}, keepdim={keepdims}, correction={ddof})",
    "std": "{0}.std({axis}, keepdim={keepdims}, correction={ddof})",
    "cumsum": "{0}.cumsum({axis})",
    "logsumexp": _logsumexp,
    "matmul": _matmul,
    "matmul_wide": _matmul_wide,
    "softmax": "{0}.softmax({axis})",
    "log_softmax": "{0}.log_softmax({axis})",
    "layernorm": "{0}.layernorm({axis}, eps={eps})",
    "rms_norm": _rms_norm,
    "cast": _cast,
    "bitcast": "{0}.bitcast({dtype})",
    "reshape": _reshape,
    "transpose": _transpose,
    "broadcast_to": "{0}.expand({shape})",
    "slice": _slice,
    "flip": "{0}.flip({axis})",
    "pad": _pad,
    "concatenate": "Tensor.cat({all}, dim={axis})",
    "stack": "Tensor.stack({all}, dim={axis})",
    "tile": "{0}.repeat({reps})",
    # A Variable is taken for a sequence, unless it is inside one.
    "roll": lambda node: (
        "{0}.roll(({shift},), {axis})" if node.sizes else "{0}.roll({shift}, {axis})"
    ),
    "take": lambda node: "{0}[" + ":, " * node.attrs["axis"] + "{1}]",
    "index": _index,
    "arange": "Tensor.arange({start}, {stop}, {step}, dtype={dtype})",
    "einsum": "Tensor.einsum({equation}, {all})",
    "scalar_argument": _scalar_argument,
    "strided_argument": "{0}",  # any Tensor may be a view
    "flat_indices": lambda node: f"Tensor.arange({node.size}).reshape({{shape}})",
    "updated": "{0}.flatten().scatter(0, {1}.flatten(), {2}.flatten()).reshape({shape})",
    "triu": "{0}.triu({k})",
    "tril": "{0}.tril({k})",
    **MODEL_SPELLINGS,
}
