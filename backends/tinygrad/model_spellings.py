"""How the ops of models are written in tinygrad. `spellings` explains the format."""

import math
from collections.abc import Callable

from conformance import Node
from conformance.dtypes import Shape, integer_range


def _padding(node: Node) -> str:
    """How a window meets the edges. tinygrad's pairs are flat, and begin with the last axis."""
    widths = tuple(width for pair in node.attrs["padding"][::-1] for width in pair)
    return f"padding={widths}" + (", ceil_mode=True" if node.attrs.get("ceil_mode") else "")


def _conv(node: Node) -> str:
    options = f"groups={{groups}}, stride={{stride}}, dilation={{dilation}}, {_padding(node)}"
    operands = "{1}, {2}" if len(node.args) == 3 else "{1}"
    if node.op == "conv":
        return f"{{0}}.conv2d({operands}, {options})"
    return f"{{0}}.conv_transpose2d({operands}, {options}, output_padding={{output_padding}})"


def _max_pool(node: Node) -> str:
    return f"{{0}}.max_pool2d({{window}}, {{stride}}, {{dilation}}, {_padding(node)})"


def _avg_pool(node: Node) -> str:
    options = f"{_padding(node)}, count_include_pad={{count_padding}}"
    return f"{{0}}.avg_pool2d({{window}}, {{stride}}, {options})"


def _resize_nearest(node: Node) -> str:
    mode = "nearest-exact" if node.attrs["half_pixel"] else "nearest"
    return f"{{0}}.interpolate({{size}}, mode='{mode}')"


def _group_norm(node: Node) -> str:
    layer = f"nn.GroupNorm({{groups}}, {node.shape[1]}, {{eps}}, affine=False)"
    each = (-1, *[1] * (len(node.shape) - 2))
    return f"({layer}({{0}}) * {{1}}.reshape({each}) + {{2}}.reshape({each}))"


def _attention(node: Node) -> str:
    q, k = node.args[:2]
    # tinygrad takes no scale, so any other than its own goes into the queries.
    factor = node.attrs["scale"] * math.sqrt(q.shape[3])
    queries = "{0}" if math.isclose(factor, 1) else f"({{0}} * {factor!r})"
    options = "attn_mask={3}" if len(node.args) == 4 else "is_causal={causal}"
    options += ", enable_gqa=True" * (q.shape[1] != k.shape[1])
    return f"{queries}.scaled_dot_product_attention({{1}}, {{2}}, {options})"


def _rotary(node: Node) -> str:
    half, interleaved = node.shape[-1] // 2, node.attrs["interleaved"]
    spans = ("0::2", "1::2") if interleaved else (f":{half}", f"{half}:")
    a, b = (f"{{0}}[..., {span}]" for span in spans)
    pair = f"{a} * {{1}} - {b} * {{2}}, {a} * {{2}} + {b} * {{1}}"
    if interleaved:
        return f"Tensor.stack({pair}, dim=-1).flatten(-2)"
    return f"Tensor.cat({pair}, dim=-1)"


def _blocks(node: Node, position: int, shape: Shape) -> str:
    """A scale or zero point, made to broadcast to the data's shape."""
    text = f"{{{position}}}"
    for axis, (own, length) in enumerate(zip(node.args[position].shape, shape, strict=True)):
        if own not in (1, length):
            text += f".repeat_interleave({length // own}, {axis})"
    return text


def _quantize(node: Node) -> str:
    codes = f"({{0}} / {_blocks(node, 1, node.shape)}).round().float()"
    shifted = f"({codes} + {_blocks(node, 2, node.shape)})"
    return f"{shifted}.clip{integer_range(node.dtype)}.cast({{dtype}})"


def _dequantized(node: Node, codes: str, shape: Shape) -> str:
    scale, zero_point = (_blocks(node, len(node.args) - back, shape) for back in (2, 1))
    return f"(({codes}.int() - {zero_point}).cast({{dtype}}) * {scale})"


def _quantized_matmul(node: Node) -> str:
    codes = "{1}"
    if node.attrs["bits"] == 4:
        codes = "Tensor.stack({1} & 15, {1} >> 4, dim=-1).flatten(1)"
    return f"{{0}} @ {_dequantized(node, codes, (node.shape[-1], node.args[0].shape[-1]))}.T"


MODEL_SPELLINGS: dict[str, str | Callable[[Node], str]] = {
    "tensor_constant": "Tensor({data}, dtype={dtype}).reshape({shape})",
    "cumprod": "{0}.cumprod({axis})",
    "cummax": "{0}.cummax({axis})[0]",
    "conv": _conv,
    "conv_transpose": _conv,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "resize_nearest": _resize_nearest,
    "resize_linear": "{0}.interpolate({size}, mode='linear', align_corners={align_corners})",
    "batch_norm": "{0}.batchnorm({3}, {4}, {1}, ({2} + {eps}).rsqrt())",
    "group_norm": _group_norm,
    "attention": _attention,
    "rotary": _rotary,
    "gather": "{0}.gather({axis}, {1})",
    "embedding": "{0}[{1}]",
    "scatter": "{0}.scatter({axis}, {1}, {2})",
    "scatter_add": "{0}.scatter_reduce({axis}, {1}, {2}, 'sum')",
    "scatter_max": "{0}.scatter_reduce({axis}, {1}, {2}, 'amax')",
    "sort": "{0}.sort({axis}, descending={descending})[0]",
    "argsort": "{0}.argsort({axis}, descending={descending})",
    "topk": "{0}.topk({k}, {axis}, largest={largest})[0]",
    "argtopk": "{0}.topk({k}, {axis}, largest={largest})[1]",
    "quantize": _quantize,
    "dequantize": lambda node: _dequantized(node, "{0}", node.shape),
    "quantized_matmul": _quantized_matmul,
    "gradient": "{0}.gradient({1}, gradient={2})[0]",
}
