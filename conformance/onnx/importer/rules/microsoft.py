"""The fused and quantized operators that ONNX Runtime's optimiser and quantizers write."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph.dtypes import Array
from ....graph.node import Node, constant
from ....ops import op
from ....ops.steps import as_dtype, reshaped, swapped
from .base import (
    RULES,
    Context,
    Declined,
    WithValues,
    add_if_given,
    apply,
    axis_of,
    positions,
    rule,
    slice_axis,
    transpose,
)
from .elementwise import swish
from .indexing import gather
from .normalisations import layer_normalization, rms_normalization
from .products import gemm
from .quantized import dynamic_quantize, matmul_integer
from .windows import conv

# The activations that can be fused into a product, and the order of their parameters.
_ACTIVATIONS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "HardSwish"], ()),
    **dict.fromkeys(["LeakyRelu", "Elu", "ThresholdedRelu"], ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
}
# For MatMulNBits: the dtypes that each `accuracy_level` holds without rounding.
_EXACT_AT_LEVEL = {2: ("float16",), 3: ("bfloat16",), 4: ()}


def _activated(x: Node, activation: str, **parameters: float) -> Node:
    if activation and activation not in _ACTIVATIONS:
        raise Declined(f"its rule does not know the activation {activation}")
    y = RULES[activation or "Identity"](x, **parameters)
    assert isinstance(y, Node)
    return y


@rule("com.microsoft.FusedConv")
def fused_conv(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    addend: Node | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **windows: Any,
) -> Node:
    parameters = dict(zip(_ACTIVATIONS.get(activation, ()), activation_params, strict=False))
    y = add_if_given(conv(x, weight, bias, **windows), addend)
    return _activated(y, activation, **parameters)


@rule("com.microsoft.FusedGemm")
def fused_gemm(a: Node, b: Node, c: Node | None = None, *, activation: str = "", **of: Any) -> Node:
    given = {key: of.pop(f"activation_{key}", None) for key in ("alpha", "beta", "gamma")}
    taken = [key for key in _ACTIVATIONS.get(activation, ()) if given.get(key) is not None]
    return _activated(gemm(a, b, c, **of), activation, **{key: given[key] for key in taken})


@rule("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Node,
    b: Node,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Node:
    def arranged(x: Node, swap: int, batch_second: int) -> Node:
        last = len(x.shape) - 1
        x = transpose(x, (*range(1, last), 0, last)) if batch_second else x
        return swapped(x) if swap and last else x

    y = op("matmul", arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return y if alpha == 1 else apply("multiply", y, alpha)


@rule("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def bias_gelu(x: Node, bias: Node | None = None) -> Node:
    return op("gelu", add_if_given(x, bias))


@rule("com.microsoft.FastGelu")
def fast_gelu(x: Node, bias: Node | None = None) -> Node:
    return op("gelu_tanh", add_if_given(x, bias))


@rule("com.microsoft.QuickGelu")
def quick_gelu(x: Node, *, alpha: float = 1.702) -> Node:
    return swish(x, alpha=alpha)


@rule("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Node,
    skip: Node,
    gamma: Node,
    beta: Node | None = None,
    bias: Node | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Node, None, None, Node]:
    """The second and third outputs are for training."""
    total = add_if_given(op("add", x, skip), bias)
    return layer_normalization(total, gamma, beta, epsilon=epsilon)[0], None, None, total


@rule("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Node, skip: Node, gamma: Node, bias: Node | None = None, *, epsilon: float = 1e-12
) -> tuple[Node, None, None, Node]:
    total = add_if_given(op("add", x, skip), bias)
    return rms_normalization(total, gamma, epsilon=epsilon), None, None, total


@rule("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    ids: WithValues,
    segment_ids: WithValues | None,
    words: Node,
    places: Node,
    segments: Node | None,
    gamma: Node,
    beta: Node,
    mask: Node | None = None,
    position_ids: WithValues | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Node, Node, Node]:
    batch, length = ids.node.shape
    placed = gather(places, position_ids) if position_ids else slice_axis(places, 0, 0, length)
    total = op("add", gather(words, ids), placed)
    if segments and segment_ids:
        total = op("add", total, gather(segments, segment_ids))
    if mask:
        lengths = op("sum", as_dtype(apply("equal", mask, 1), "int32"), axis=1)
    else:
        lengths = op("broadcast_to", constant(0, "int32"), shape=(batch,))
    return layer_normalization(total, gamma, beta, epsilon=epsilon)[0], lengths, total


@rule("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Node,
    b: Node,
    a_scale: Node,
    b_scale: Node,
    a_zero: Node | None = None,
    b_zero: Node | None = None,
    bias: Node | None = None,
) -> Node:
    total = as_dtype(matmul_integer(a, b, a_zero, b_zero), "float32")
    scale = op("multiply", as_dtype(a_scale, "float32"), as_dtype(b_scale, "float32"))
    return add_if_given(as_dtype(op("multiply", total, scale), b_scale.dtype), bias)


@rule("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Node, b: Node, b_scale: Node, b_zero: Node | None = None, bias: Node | None = None
) -> Node:
    codes, scale, zero_point = dynamic_quantize(a)
    return matmul_integer_to_float(codes, b, scale, b_scale, zero_point, b_zero, bias)


def _unpacked(packed: Array, bits: int, count: int) -> Array:
    """The first `count` values of each row of bytes. The low bits of a byte come first."""
    values: Array = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return values.reshape(*packed.shape[:-1], -1)[..., :count]


def _dequantized(codes: Node, scales: Node, zero_points: Node, block_size: int) -> Node:
    """With a scale and a zero point for each block of the last axis. The last may be short."""
    length = codes.shape[-1]
    blocks = (*scales.shape, block_size)

    def spread(x: Node) -> Node:
        repeated = op("broadcast_to", reshaped(x, (*x.shape, 1)), shape=blocks)
        return slice_axis(reshaped(repeated, (*blocks[:-2], math.prod(blocks[-2:]))), -1, 0, length)

    codes, zero_points = (as_dtype(x, scales.dtype) for x in (codes, zero_points))
    return op("multiply", op("subtract", codes, spread(zero_points)), spread(scales))


@rule("com.microsoft.MatMulNBits")
def matmul_n_bits(
    a: Node,
    b: WithValues,
    scales: Node,
    zero_points: WithValues | None = None,
    groups: Node | None = None,
    bias: Node | None = None,
    *,
    context: Context,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Node:
    if groups or weight_prepacked or not b.node.size:
        raise Declined("its weights are reordered, or packed for one device")
    if a.dtype not in _EXACT_AT_LEVEL.get(accuracy_level, (a.dtype,)):
        context.not_judged = f"its accuracy_level of {accuracy_level} lets it round in any way"
    shape = N, math.ceil(K / block_size)
    if zero_points is None:
        zeros = op("broadcast_to", constant(2 ** (bits - 1), "uint8"), shape=shape)
    elif zero_points.node.dtype == "uint8":
        zeros = context.table(_unpacked(zero_points.array.reshape(N, -1), bits, shape[1]))
    else:
        zeros = reshaped(zero_points.node, shape)
    scales = reshaped(scales, shape)
    if bits in (4, 8) and zeros.dtype == "uint8" and K % block_size == 0:
        packed = reshaped(b.node, (N, K * bits // 8))
        y = op("quantized_matmul", a, packed, scales, zeros, bits=bits)
    else:
        codes = context.table(_unpacked(b.array.reshape(N, -1), bits, K))
        y = op("matmul", a, swapped(_dequantized(codes, scales, zeros, block_size)))
    return add_if_given(y, bias)


@rule("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    data: WithValues,
    indices: WithValues,
    scales: Node,
    zero_points: WithValues | None = None,
    *,
    context: Context,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Node:
    last = len(scales.shape) - 1
    if axis_of(scales, quantize_axis) != last or axis_of(scales, gather_axis) == last:
        raise Declined("its blocks do not lie along the rows that it gathers")
    codes, zeros = data.node, zero_points and zero_points.node
    is_packed = data.array.dtype == np.uint8
    if is_packed:
        codes = context.table(_unpacked(data.array, bits, data.array.shape[-1] * 8 // bits))
        zeros = zero_points and context.table(_unpacked(zero_points.array, bits, scales.shape[-1]))
    if not isinstance(zeros, Node):
        usual = constant(2 ** (bits - 1) if is_packed else 0, "uint8")
        zeros = op("broadcast_to", usual, shape=scales.shape)
    rows = positions(indices, scales.shape[gather_axis])
    codes, scales, zeros = (op("take", x, rows, axis=gather_axis) for x in (codes, scales, zeros))
    return _dequantized(codes, scales, zeros, block_size)
