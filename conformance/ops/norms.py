"""The normalisations that have a scale and a bias for each channel."""

from ..graph.dtypes import FLOATS
from ..graph.node import Node
from ..graph.random import Random
from .crops import Box, Crop, InnerRanges, whole
from .kinds.composite import Composite
from .nodes import op
from .options import EPSILONS
from .record import Operand, Sample
from .signatures import Signature, check_shape, common_dtype
from .steps import as_dtype, per_channel, repeated, reshaped, widened, with_scalar


def _channels(x: Node) -> int:
    if len(x.shape) < 2 or not x.size:
        raise ValueError(f"{x.shape} is not a batch of channels")
    return x.shape[1]


def _checked_dtype(x: Node, *vectors: Node) -> str:
    for vector in vectors:
        check_shape("each operand after the first", vector, (_channels(x),))
    return common_dtype(x, *vectors)


def _batch_signature(
    x: Node, mean: Node, variance: Node, scale: Node, bias: Node, *, eps: float = 1e-5
) -> Signature:
    return x.shape, _checked_dtype(x, mean, variance, scale, bias), {"eps": float(eps)}


def _group_signature(
    x: Node, scale: Node, bias: Node, *, groups: int, eps: float = 1e-5
) -> Signature:
    if groups < 1 or _channels(x) % groups:
        raise ValueError(f"{x.shape[1]} channels do not make {groups} groups")
    return x.shape, _checked_dtype(x, scale, bias), {"groups": int(groups), "eps": float(eps)}


def _forms(x: Node, mean: Node, variance: Node, scale: Node, bias: Node, eps: float) -> list[Node]:
    """With the scale applied last or first, and folded into one product and one sum."""
    centred, variance = op("subtract", x, mean), with_scalar("add", variance, eps)
    gain = op("divide", scale, op("sqrt", variance))
    shift = op("subtract", bias, op("multiply", mean, gain))
    return [
        op("add", op("multiply", centred, op("multiply", scale, op("rsqrt", variance))), bias),
        op("add", op("multiply", op("divide", centred, op("sqrt", variance)), scale), bias),
        op("add", op("multiply", x, gain), shift),
    ]


def _batch_norm(x: Node, *vectors: Node, eps: float) -> list[Node]:
    mean, variance, scale, bias = (per_channel(vector, x) for vector in vectors)
    wide = _forms(widened(x), widened(mean), widened(variance), widened(scale), widened(bias), eps)
    return [as_dtype(form, x.dtype) for form in wide] + _forms(x, mean, variance, scale, bias, eps)


def _group_norm(x: Node, scale: Node, bias: Node, groups: int, eps: float) -> list[Node]:
    scale, bias = per_channel(scale, x), per_channel(bias, x)
    rows = reshaped(x, (x.shape[0], groups, x.size // x.shape[0] // groups))
    normal = reshaped(op("layernorm", rows, eps=eps), x.shape)

    def of_each_channel(name: str) -> Node:
        each = repeated(op(name, widened(rows), axis=2), x.shape[:2])
        return reshaped(each, (x.shape[0], *scale.shape))

    mean, variance = of_each_channel("mean"), of_each_channel("var")
    wide = _forms(widened(x), mean, variance, widened(scale), widened(bias), eps)
    as_written = op("add", op("multiply", normal, scale), bias)
    return [*(as_dtype(form, x.dtype) for form in wide), as_written]


_SHAPES = {"": (2, 4, 3, 5), "rank3": (2, 6, 7), "rank2": (7, 6), "rank5": (2, 6, 3, 4, 5)}
_GROUPS = {"": 2, "one-group": 1, "per-channel": lambda x, _: _channels(x)}


def _batch_samples(x: Node, random: Random, **attrs: float) -> Sample:
    vector = Operand((_channels(x),), x.dtype)
    return Sample([x, vector, vector._replace(limits=(0.25, 4)), vector, vector], attrs)


def _group_samples(x: Node, random: Random, **attrs: float) -> Sample:
    vector = Operand((_channels(x),), x.dtype)
    return Sample([x, vector, vector], attrs)


def _crop_groups(node: Node, box: Box, inner: InnerRanges) -> Crop:
    width = node.shape[1] // node.attrs["groups"]
    if box[1] != whole(node)[1] and (box[1].start % width or len(box[1]) % width):
        raise ValueError("the groups would be uneven")
    return [box, box[1:2], box[1:2]], {"groups": len(box[1]) // width}


NORMS = [
    Composite(
        "batch_norm",
        "conv",
        "(x - mean) / sqrt(variance + eps) * scale + bias, with one of each for a channel",
        FLOATS,
        _batch_signature,
        definition=_batch_norm,
        options={"eps": EPSILONS},
        shapes=_SHAPES,
        samples=_batch_samples,
        crop=lambda node, box, inner: ([box, *[box[1:2]] * 4], {}),
        adds=True,
        bound_text="as written, or folded into one product and one sum",
        parts="rsqrt subtract multiply add",
    ),
    Composite(
        "group_norm",
        "conv",
        "layernorm over each group of channels, then each channel's scale and bias",
        FLOATS,
        _group_signature,
        definition=_group_norm,
        options={"groups": _GROUPS, "eps": EPSILONS},
        shapes=_SHAPES,
        samples=_group_samples,
        crop=_crop_groups,
        adds=True,
        bound_text="as layernorm, or as batch_norm on the group's mean and var",
        parts="layernorm multiply add",
    ),
]
