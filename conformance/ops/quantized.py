"""Floats held as 8-bit or 4-bit integers, with a scale and a zero point for each block.

The scale has the data's rank, and each of its lengths divides the data's. So its shape alone says
whether it is for the whole tensor, for each channel or for each block.
"""

from ..graph.dtypes import Shape, integer_range
from ..graph.node import Node, constant
from ..graph.random import Random
from .crops import Box, Crop, InnerRanges, blocks_of, whole
from .kinds.composite import Composite
from .nodes import op
from .options import Domain
from .record import Operand, Sample
from .signatures import Signature, check_shape, common_dtype
from .steps import as_dtype, repeated, reshaped, swapped, widened, with_scalar

_REALS = ("float16", "bfloat16", "float32")
_CODES = ("int8", "uint8")


def _check_blocks(shape: Shape, scale: Node, zero_point: Node) -> None:
    if scale.dtype not in _REALS or zero_point.dtype not in _CODES:
        raise ValueError(f"the scale is one of {_REALS}, and the zero point one of {_CODES}")
    check_shape("the zero point", zero_point, scale.shape)
    lengths = zip(shape, scale.shape, strict=False)
    if len(scale.shape) != len(shape) or any(not own or n % own for n, own in lengths):
        raise ValueError(f"a scale of shape {scale.shape} does not divide {shape} into blocks")


def _quantize_signature(x: Node, scale: Node, zero_point: Node) -> Signature:
    common_dtype(x, scale)
    _check_blocks(x.shape, scale, zero_point)
    return x.shape, zero_point.dtype, {}


def _dequantize_signature(q: Node, scale: Node, zero_point: Node) -> Signature:
    common_dtype(q, zero_point)
    _check_blocks(q.shape, scale, zero_point)
    return q.shape, scale.dtype, {}


def _matmul_signature(
    x: Node, weights: Node, scale: Node, zero_point: Node, *, bits: int = 8
) -> Signature:
    if bits not in (4, 8) or (bits == 4 and weights.dtype != "uint8"):
        raise ValueError("the weights have 8 bits, or 4 bits and are packed in uint8")
    if not x.shape or len(weights.shape) != 2 or weights.shape[1] * 8 // bits != x.shape[-1]:
        raise ValueError(f"the shapes {x.shape} and {weights.shape} do not fit")
    common_dtype(weights, zero_point)
    _check_blocks((weights.shape[0], x.shape[-1]), scale, zero_point)
    return (*x.shape[:-1], weights.shape[0]), common_dtype(x, scale), {"bits": int(bits)}


def _quantize(x: Node, scale: Node, zero_point: Node) -> list[Node]:
    scale, zero = repeated(scale, x.shape), as_dtype(repeated(zero_point, x.shape), "float32")
    limits = [constant(limit, "float32") for limit in integer_range(zero_point.dtype)]
    quotients = []
    for a, b in ((widened(x), widened(scale)), (x, scale)):
        quotients += [op("divide", a, b), op("multiply", a, op("reciprocal", b))]
    codes = [op("add", op("rint", widened(quotient)), zero) for quotient in quotients]
    return [as_dtype(op("clip", code, *limits), zero_point.dtype) for code in codes]


def _dequantize(q: Node, scale: Node, zero_point: Node) -> Node:
    steps = op("subtract", as_dtype(q, "int32"), as_dtype(repeated(zero_point, q.shape), "int32"))
    return op("multiply", as_dtype(steps, scale.dtype), repeated(scale, q.shape))


def _matmul(x: Node, weights: Node, scale: Node, zero_point: Node, bits: int) -> Node:
    if bits == 4:
        halves = with_scalar("bitwise_and", weights, 15), with_scalar("right_shift", weights, 4)
        weights = reshaped(op("stack", *halves, axis=-1), (weights.shape[0], x.shape[-1]))
    return op("matmul", x, swapped(_dequantize(weights, scale, zero_point)))


_SHAPES = {"": (5, 32), "rank3": (2, 3, 32), "vector": (64,)}
_BLOCKS: Domain = {"": "channel", "tensor": "tensor", "column": "column", "block": "block"}
_CODE_OPTIONS: Domain = {"": "int8", "uint8": "uint8"}
_ZERO_POINTS = {"int8": (-9, 9), "uint8": (100, 150), "uint4": (0, 15)}


def _parameters(shape: Shape, real: str, code: str, blocks: str) -> list[Operand]:
    """The scale and the zero point, with one value for each of the blocks."""
    ones = (1,) * len(shape)
    counts = {
        "tensor": ones,
        "channel": shape[:1] + ones[1:],
        "column": ones[1:] + shape[-1:],
        "block": (*shape[:-1], 2),
    }[blocks]
    zero_point = Operand(counts, code.replace("4", "8"), _ZERO_POINTS[code])
    return [Operand(counts, real, (2**-5, 2**-2)), zero_point]


def _quantize_samples(x: Node, random: Random, code: str, blocks: str) -> Sample:
    return Sample([x, *_parameters(x.shape, x.dtype, code, blocks)])


def _dequantize_samples(x: Node, random: Random, real: str, blocks: str) -> Sample:
    if x.dtype not in _CODES:
        raise ValueError(f"the codes are one of {_CODES}")
    return Sample([x, *_parameters(x.shape, real, x.dtype, blocks)])


def _matmul_samples(x: Node, random: Random, code: str, blocks: str) -> Sample:
    if not x.shape:
        raise ValueError("a scalar has no axis to sum")
    bits, rows = 4 if code == "uint4" else 8, 6
    weights = Operand((rows, x.shape[-1] * bits // 8), code.replace("4", "8"))
    parameters = _parameters((rows, x.shape[-1]), x.dtype, code, blocks)
    return Sample([x, weights, *parameters], {"bits": bits})


def _blocks_in(box: Box, shape: Shape, scale: Node) -> Box:
    """An empty axis keeps all its blocks."""
    axes = zip(box, shape, scale.shape, strict=True)
    return tuple(blocks_of(span, n // count) if n else range(count) for span, n, count in axes)


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    blocks = _blocks_in(box, node.shape, node.args[1])
    return [box, blocks, blocks], {}


def _crop_matmul(node: Node, box: Box, inner: InnerRanges) -> Crop:
    x, weights, scale, _ = node.args
    terms = whole(x)[-1]
    blocks = _blocks_in((box[-1], terms), (weights.shape[0], len(terms)), scale)
    return [(*box[:-1], terms), (box[-1], whole(weights)[1]), blocks, blocks], {}


QUANTIZED = [
    Composite(
        "quantize",
        "quantized",
        "rint(x / scale) + zero_point, saturated to the zero point's dtype",
        _REALS,
        _quantize_signature,
        definition=_quantize,
        options={"code": _CODE_OPTIONS, "blocks": _BLOCKS},
        shapes=_SHAPES,
        samples=_quantize_samples,
        crop=_crop,
        bound_text="as a division, or a product with the reciprocal",
        parts="divide rint clip cast",
    ),
    Composite(
        "dequantize",
        "quantized",
        "(q - zero_point) * scale, in the scale's dtype",
        _CODES,
        _dequantize_signature,
        definition=_dequantize,
        options={
            "real": {"": "float32", "to_float16": "float16", "to_bfloat16": "bfloat16"},
            "blocks": _BLOCKS,
        },
        shapes=_SHAPES,
        samples=_dequantize_samples,
        crop=_crop,
        bound_text="correctly rounded",
        parts="subtract multiply cast",
    ),
    Composite(
        "quantized_matmul",
        "quantized",
        "x times the transpose of the dequantized weights; 4 bits are packed low half first",
        _REALS,
        _matmul_signature,
        definition=_matmul,
        options={"code": {**_CODE_OPTIONS, "uint4": "uint4"}, "blocks": _BLOCKS},
        shapes=_SHAPES,
        samples=_matmul_samples,
        crop=_crop_matmul,
        bound_text="as dequantize, then matmul",
        parts="dequantize matmul",
    ),
]
