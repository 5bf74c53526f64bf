"""Arithmetic, comparisons, activations and casts."""

import math
from functools import partial, reduce

import numpy as np

from ....graph.dtypes import DTYPES, FLOAT8, FLOATS, FORMATS, INTEGERS, ITEMSIZE
from ....graph.node import Node, constant
from ....ops import op
from ....ops.steps import as_dtype
from ...conventions import EQUIVALENTS
from ...tensors import numpy_dtype
from .base import RULES, Context, Declined, WithValues, along, apply, rule

_DIRECT = {
    **EQUIVALENTS,
    **{name: name.lower() for name in ("Expm1", "Log1p")},
    **{name: f"logical_{name.lower()}" for name in ("Not", "And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("Not", "And", "Or", "Xor")},
}
_VARIADIC = {"Min": "minimum", "Max": "maximum", "Sum": "add"}


def _direct(name: str, *xs: Node) -> Node:
    return op(name, *xs)


def _variadic(name: str, *xs: Node) -> Node:
    return reduce(partial(op, name), xs)


RULES.update({theirs: partial(_direct, ours) for theirs, ours in _DIRECT.items()})
RULES.update({theirs: partial(_variadic, ours) for theirs, ours in _VARIADIC.items()})


def _is(value: float, usual: float) -> bool:
    """Whether an attribute, which ONNX stores as float32, stands for this number."""
    return bool(np.float32(value) == np.float32(usual))


@rule("Mean")
def mean(*xs: Node) -> Node:
    return apply("divide", _variadic("add", *xs), len(xs))


@rule("Div")
def divide(x: Node, y: Node) -> Node:
    if x.dtype not in INTEGERS:
        return op("divide", x, y)
    # ONNX rounds toward zero. With the remainder taken off first, there is nothing to round.
    return op("floor_divide", op("subtract", x, op("fmod", x, y)), y)


@rule("Mod")
def mod(x: Node, y: Node, *, fmod: int = 0) -> Node:
    return op("fmod" if fmod else "remainder", x, y)


@rule("Pow")
def power(x: Node, y: WithValues) -> Node:
    """The exponent may have another dtype. It is never rounded to the base's."""
    dtype = x.dtype
    if y.array.dtype != dtype and (dtype in FLOATS or y.node.dtype in FLOATS):
        with np.errstate(all="ignore"):
            fits = np.array_equal(y.array.astype(dtype).astype(y.array.dtype), y.array)
        if y.node.op == "constant" and fits and dtype in FLOATS:
            return apply("power", x, y.array.item())
        is_narrow = max(ITEMSIZE[dtype], ITEMSIZE[y.node.dtype]) <= 4
        dtype = "float32" if is_narrow and {dtype, y.node.dtype} <= set(FLOATS) else "float64"
    return as_dtype(op("power", as_dtype(x, dtype), as_dtype(y.node, dtype)), x.dtype)


@rule("BitShift")
def shift(x: Node, y: Node, *, direction: str) -> Node:
    return op(f"{direction.lower()}_shift", x, y)


@rule("IsInf")
def is_inf(x: Node, *, detect_negative: int = 1, detect_positive: int = 1) -> Node:
    if detect_negative and detect_positive:
        return op("isinf", x)
    if detect_negative or detect_positive:
        return apply("equal", x, math.inf if detect_positive else -math.inf)
    return op("less", x, x)


@rule("Clip")
def clip(x: Node, min: Node | None = None, max: Node | None = None) -> Node:
    """Before opset 11 the limits are attributes, and so come as numbers."""
    if min is None:
        return x if max is None else apply("minimum", x, max)
    return apply("maximum", x, min) if max is None else apply("clip", x, min, max)


def _if_positive(x: Node, otherwise: Node) -> Node:
    return op("where", apply("greater", x, 0), x, otherwise)


@rule("LeakyRelu")
def leaky_relu(x: Node, *, alpha: float = 0.01) -> Node:
    if _is(alpha, 0.01):
        return op("leaky_relu", x)
    return _if_positive(x, apply("multiply", x, alpha))


@rule("PRelu")
def prelu(x: Node, slope: Node, *, context: Context) -> Node:
    if context.opset < 7 and len(slope.shape) == 1 and len(x.shape) > 1:  # one for each channel
        slope = along(slope, 1, x)
    return _if_positive(x, op("multiply", x, slope))


@rule("Elu")
def elu(x: Node, *, alpha: float = 1.0) -> Node:
    if alpha == 1:
        return op("elu", x)
    return _if_positive(x, apply("multiply", op("elu", x), alpha))


@rule("Selu")
def selu(x: Node, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Node:
    return apply("multiply", elu(x, alpha=alpha), gamma)


@rule("Celu")
def celu(x: Node, *, alpha: float = 1.0) -> Node:
    return apply("multiply", op("elu", apply("divide", x, alpha)), alpha)


@rule("ThresholdedRelu")
def thresholded_relu(x: Node, *, alpha: float = 1.0) -> Node:
    return apply("where", apply("greater", x, alpha), x, 0)


@rule("HardSigmoid")
def hard_sigmoid(x: Node, *, alpha: float = 0.2, beta: float = 0.5) -> Node:
    if _is(alpha, 1 / 6) and beta == 0.5:
        return op("hardsigmoid", x)
    return apply("clip", apply("add", apply("multiply", x, alpha), beta), 0, 1)


@rule("Gelu")
def gelu(x: Node, *, approximate: str = "none") -> Node:
    return op("gelu_tanh" if approximate == "tanh" else "gelu", x)


@rule("Swish")
def swish(x: Node, *, alpha: float = 1.0) -> Node:
    if alpha == 1:
        return op("silu", x)
    return op("multiply", x, op("sigmoid", apply("multiply", x, alpha)))


@rule("Identity")
def identity(x: Node) -> Node:
    return x


@rule("Dropout")
def dropout(
    x: Node,
    ratio: float = 0.5,
    training_mode: bool = False,
    *,
    context: Context,
    seed: int = 0,
    is_test: int = 0,
) -> tuple[Node, Node]:
    if ratio and (training_mode or (context.opset < 7 and not is_test)):
        raise Declined("its result is random")
    kept = constant(1, "bool" if context.opset >= 10 else x.dtype)
    return x, op("broadcast_to", kept, shape=x.shape)


def dtype_named(element_type: int) -> str:
    dtype = numpy_dtype(element_type).name
    if dtype not in (*DTYPES, *FLOAT8):
        raise Declined(f"there is no dtype {dtype}")
    return str(dtype)


def converted(x: Node, dtype: str, saturate: bool) -> Node:
    """8-bit floats convert only to and from wider floats."""
    if x.dtype == dtype:
        return x
    if {x.dtype, dtype} & set(FLOAT8) and not {x.dtype, dtype} & set(FLOATS):
        x = as_dtype(x, "float32")
    if dtype in FLOAT8 and saturate:
        largest = FORMATS[dtype].largest
        x = apply("clip", x, -largest, largest)
    return as_dtype(x, dtype)


@rule("Cast")
def cast_to(x: Node, *, to: int, saturate: int = 1, round_mode: str = "up") -> Node:
    return converted(x, dtype_named(to), bool(saturate))


@rule("CastLike")
def cast_like(x: Node, like: Node, *, saturate: int = 1, round_mode: str = "up") -> Node:
    return converted(x, like.dtype, bool(saturate))


@rule("BitCast")
def bitcast(x: Node, *, to: int) -> Node:
    return op("bitcast", x, dtype=dtype_named(to))
