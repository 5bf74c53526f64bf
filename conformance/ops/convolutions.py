"""Convolution and its transpose. The oracle sees each as a matrix product with patches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, FORMATS, Array, Shape
from ..graph.node import Node
from ..graph.profile import Products
from ..graph.random import Random
from . import sliding
from .crops import Box, Crop, InnerRanges, blocks_of, whole
from .kinds.composite import Composite
from .nodes import op
from .options import Options, flag
from .record import Operand, Sample
from .signatures import Signature, check_shape, common_dtype
from .sliding import Padding, Pairs, PerAxis
from .steps import per_channel, reshaped


def _conv_signature(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    groups: int = 1,
) -> Signature:
    attrs = _geometry(x, weight, stride, dilation, padding)
    if groups < 1 or weight.shape[1] * groups != x.shape[1] or weight.shape[0] % groups:
        raise ValueError(f"{x.shape} and the weight {weight.shape} do not make {groups} groups")
    space = sliding.counts(sliding.coordinates(x.shape[2:], weight.shape[2:], **attrs))
    return _result(x, weight, bias, (weight.shape[0], *space), attrs | {"groups": int(groups)})


def _transpose_signature(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
) -> Signature:
    attrs = _geometry(x, weight, stride, dilation, padding)
    attrs["output_padding"] = sliding.per_axis(x, "output_padding", output_padding, 0)
    if any(extra >= s for extra, s in zip(attrs["output_padding"], attrs["stride"], strict=True)):
        raise ValueError("output_padding must be less than the stride")
    if groups < 1 or weight.shape[0] != x.shape[1] or x.shape[1] % groups:
        raise ValueError(f"{x.shape} and the weight {weight.shape} do not make {groups} groups")
    space = sliding.counts(_transposed_coordinates(x.shape[2:], weight.shape[2:], **attrs))
    if 0 in space:
        raise ValueError("the padding takes away the whole result")
    channels = weight.shape[1] * groups
    return _result(x, weight, bias, (channels, *space), attrs | {"groups": int(groups)})


def _geometry(
    x: Node, weight: Node, stride: PerAxis, dilation: PerAxis, padding: Padding
) -> dict[str, Any]:
    if len(weight.shape) != len(x.shape) or not weight.size:
        raise ValueError(f"the weight {weight.shape} does not suit {x.shape}")
    return {
        "stride": sliding.per_axis(x, "stride", stride),
        "dilation": sliding.per_axis(x, "dilation", dilation),
        "padding": sliding.pairs(x, padding),
    }


def _result(
    x: Node, weight: Node, bias: Node | None, item: Shape, attrs: dict[str, Any]
) -> Signature:
    if bias:
        check_shape("the bias", bias, item[:1])
    return (x.shape[0], *item), common_dtype(x, weight, bias or x), attrs


def _transposed_coordinates(
    space: Shape,
    window: Shape,
    stride: Shape,
    dilation: Shape,
    padding: Pairs,
    output_padding: Shape,
) -> list[Array]:
    each = []
    for n, k, s, d, (before, after), extra in zip(
        space, window, stride, dilation, padding, output_padding, strict=True
    ):
        results = np.arange(before, (n - 1) * s + d * (k - 1) + 1 + extra - after)
        source, remainder = np.divmod(results - np.arange(k)[:, None] * d, s)
        each.append(np.where(remainder, -1, source))
    return each


def _conv(x: Node, weight: Node, *bias: Node, groups: int, **geometry: Any) -> list[Node]:
    filters = reshaped(weight, (groups, weight.shape[0] // groups, math.prod(weight.shape[1:])))
    along_each = sliding.coordinates(x.shape[2:], weight.shape[2:], **geometry)
    return _filtered(x, filters, along_each, *bias)


def _conv_transpose(x: Node, weight: Node, *bias: Node, groups: int, **geometry: Any) -> list[Node]:
    sources, results, taps = weight.shape[0] // groups, weight.shape[1], math.prod(weight.shape[2:])
    filters = op("transpose", reshaped(weight, (groups, sources, results, taps)), axes=(0, 2, 1, 3))
    along_each = _transposed_coordinates(x.shape[2:], weight.shape[2:], **geometry)
    return _filtered(x, reshaped(filters, (groups, results, sources * taps)), along_each, *bias)


def _filtered(
    x: Node, filters: Node, along_each: Sequence[Array], bias: Node | None = None
) -> list[Node]:
    """`filters` is (group, result channel, term). A bias may be a term too, or be added after."""
    (groups, channels, terms), space = filters.shape, sliding.counts(along_each)
    patches = sliding.patches(x, sliding.sources(x.shape[2:], along_each))
    patches = reshaped(patches, (x.shape[0], groups, terms, math.prod(space)))
    shape = (x.shape[0], groups * channels, *space)
    plain = reshaped(op("matmul", filters, patches), shape)
    if bias is None:
        return [plain]
    filters = op("concatenate", filters, reshaped(bias, (groups, channels, 1)), axis=2)
    patches = op("pad", patches, pad_width=((0, 0), (0, 0), (0, 1), (0, 0)), value=1)
    return [reshaped(op("matmul", filters, patches), shape), op("add", plain, per_channel(bias, x))]


def _may_skip_zeros(node: Node, x: Array, weight: Array, *_: Array) -> Array:
    """An infinite weight gives NaN if padding is multiplied, and not if it is skipped."""
    return np.asarray(not np.isfinite(weight).all())


def _transform_error(node: Node, products: Products, x: Array, weight: Array, *_: Array) -> Array:
    """Winograd's algorithm and FFTs mix neighbours, so the error follows the largest of them.

    The factors are for tiles of 4 x 4 with narrow operands, and of 6 x 6 with wide ones.
    """
    if math.prod(weight.shape[2:]) == 1 or {*node.attrs["stride"], *node.attrs["dilation"]} != {1}:
        return np.zeros(())
    bits = min(FORMATS[node.dtype].precision, products.operand_bits or 53)
    roundoff = 96 * 2.0**-bits + 1_024 * 2.0 ** -max(FORMATS[node.dtype].precision, 24)
    if node.op == "conv_transpose":
        weight = weight.reshape(node.attrs["groups"], -1, *weight.shape[1:]).swapaxes(1, 2)
    norms = np.linalg.norm(weight.reshape(node.shape[1], -1), axis=1)
    largest = np.abs(x).max(axis=tuple(range(1, x.ndim)), keepdims=True, initial=0)
    return np.asarray(roundoff * largest * norms.reshape(-1, *[1] * (x.ndim - 2)))


_OPTIONS: Options = {
    "window": sliding.WINDOWS,
    "stride": sliding.STRIDES,
    "dilation": sliding.DILATIONS,
    "padding": sliding.PADDINGS,
    # The number of groups, and of each group's channels in the result.
    "channels": {
        "": (1, 3),
        "grouped": (2, 4),
        "depthwise": lambda x, _: (math.prod(x.shape[1:2]), 1),
        "multiplier": lambda x, _: (math.prod(x.shape[1:2]), 2),
    },
    "bias": flag("bias"),
}
_OUTPUT_PADDINGS = {"": 0, "extended": sliding.each_axis(1, 0)}


def _samples(
    x: Node, random: Random, window: Shape, channels: Shape, bias: bool, **attrs: Any
) -> Sample:
    sliding.space_of(x)
    groups, each = channels
    is_transposed = "output_padding" in attrs
    filters = (x.shape[1], each) if is_transposed else (groups * each, x.shape[1] // groups)
    others = [Operand((*filters, *window), x.dtype), *[Operand((groups * each,), x.dtype)] * bias]
    return Sample([x, *others], attrs | {"groups": groups})


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    weight, groups = node.args[1], node.attrs["groups"]
    space, changes = sliding.crop_space(node, weight.shape[2:], box)
    sources, kept = weight.shape[1], blocks_of(box[1], weight.shape[0] // groups)
    channels = range(kept.start * sources, kept.stop * sources)
    boxes = [(box[0], channels, *space), (box[1], *whole(weight)[1:]), (box[1],)]
    return boxes[: len(node.args)], changes | {"groups": len(kept)}


def _crop_transpose(node: Node, box: Box, inner: InnerRanges) -> Crop:
    x, weight = node.args[:2]
    if box[2:] != whole(node)[2:] or (node.attrs["groups"] > 1 and box[1] != whole(node)[1]):
        raise ValueError("only the batch, and channels without groups, can be cut")
    results = box[1] if node.attrs["groups"] == 1 else whole(weight)[1]
    boxes = [(box[0], *whole(x)[1:]), (whole(weight)[0], results, *whole(weight)[2:]), (box[1],)]
    return boxes[: len(node.args)], {}


CONVOLUTIONS = [
    Composite(
        "conv",
        "conv",
        "cross-correlation with a weight (out, in / groups, *window), padded with zeros",
        FLOATS,
        _conv_signature,
        definition=_conv,
        transform_error=_transform_error,
        undefined=_may_skip_zeros,
        options=_OPTIONS,
        shapes=sliding.SHAPES,
        samples=_samples,
        crop=_crop,
        adds=True,
        bound_text="as matmul; a bias is one more term, or is added after",
        parts="matmul pad",
    ),
    Composite(
        "conv_transpose",
        "conv",
        "the adjoint of conv, with a weight (in, out / groups, *window); padding is taken away",
        FLOATS,
        _transpose_signature,
        definition=_conv_transpose,
        transform_error=_transform_error,
        undefined=_may_skip_zeros,
        options={**_OPTIONS, "output_padding": _OUTPUT_PADDINGS},
        shapes=sliding.SHAPES,
        samples=_samples,
        crop=_crop_transpose,
        adds=True,
        bound_text="as conv",
        parts="conv flip",
    ),
]
