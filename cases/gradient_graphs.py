"""The forward graphs of the family `gradient` that are not one elementwise op.

Each is under `op/form`, or under the op alone.
"""

from collections.abc import Callable
from typing import Any

from conformance import Node, constant, op
from conformance.dtypes import Shape

from . import forms, integers
from .operands import Operands, distinct, one_of, within

Builder = Callable[[Operands], Node]

_CUBE, _IMAGE = (3, 5, 4), (2, 4, 6, 7)
_HEADS = (2, 4, 5, 8), (2, 2, 6, 8), (2, 2, 6, 4)


def _of(name: str, *shapes: Shape, **attrs: Any) -> Builder:
    return lambda given: op(name, *map(given.new, shapes), **attrs)


def _at_indices(name: str, shape: Shape, picks: Shape, dtype: str, **attrs: Any) -> Builder:
    """The indices repeat, so that cotangents have to add up."""

    def build(given: Operands) -> Node:
        x, indices = given.new(shape), given.new(picks, within(0, 4), dtype)
        return op(name, x, indices, *([given.new(picks)] if "scatter" in name else []), **attrs)

    return build


def _ordered(name: str, **attrs: Any) -> Builder:
    return lambda given: op(name, given.new((4, 7), distinct), **attrs)


def _batch_norm(given: Operands) -> Node:
    x, mean, variance = given.new(_IMAGE), given.new((4,)), given.new((4,), within(0.25, 4))
    return op("batch_norm", x, mean, variance, given.new((4,)), given.new((4,)))


def _attention(mask: Shape | None) -> Builder:
    def build(given: Operands) -> Node:
        q, k, v = (given.new(shape, {"exact": one_of(-0.5, 0.5, 1)}) for shape in _HEADS)
        return op("attention", q, k, v, *([given.new(mask)] if mask else []), causal=not mask)

    return build


def _quantized(name: str, shape: Shape, **attrs: Any) -> Builder:
    def build(given: Operands) -> Node:
        x = [given.new(shape)] if shape else []
        codes = given.new((6, 16), integers.ordinary, "int8")
        scale, zero_point = given.new((6, 2)), given.new((6, 2), within(-9, 9), "int8")
        return op(name, *x, codes, scale, zero_point, **attrs)

    return build


REDUCTIONS: dict[str, Builder] = {
    **{
        f"{name}/{form}": _of(name, _CUBE, **attrs)
        for name in ("sum", "mean", "max", "prod")
        for form, attrs in (("middle", {"axis": 1}), ("ends", {"axis": (0, 2), "keepdims": True}))
    },
    **{name: _of(name, _CUBE, axis=1) for name in ("min", "var", "logsumexp")},
    "std": _of("std", _CUBE, axis=(0, 1), ddof=1),
    **{name: _of(name, _CUBE, axis=1) for name in ("cumsum", "cumprod", "cummax", "log_softmax")},
    **{name: _of(name, (5, 12)) for name in ("softmax", "layernorm", "rms_norm")},
    "max_pool": _of("max_pool", _IMAGE, window=2),
    "max_pool/overlapping": _of("max_pool", _IMAGE, window=3, stride=2, padding=1),
}

MOVEMENTS: dict[str, Builder] = {
    "cast": _of("cast", _CUBE, dtype="float16"),
    "contiguous": _of("contiguous", _CUBE),
    "reshape": _of("reshape", _CUBE, shape=(6, 10)),
    "transpose": _of("transpose", _CUBE, axes=(1, 2, 0)),
    "broadcast_to": _of("broadcast_to", (3, 1, 4), shape=(2, *_CUBE)),
    "slice": _of("slice", _CUBE, start=(1, 0, 1), stop=(3, 5, 3), step=(1, 2, 1)),
    "flip": _of("flip", _CUBE, axis=(0, 2)),
    "pad": _of("pad", _CUBE, pad_width=((1, 0), (0, 2), (2, 1)), value=1),
    "concatenate": _of("concatenate", _CUBE, (3, 2, 4), axis=1),
    "stack": _of("stack", _CUBE, _CUBE, axis=2),
    "tile": _of("tile", _CUBE, reps=(2, 1, 3)),
    "roll": _of("roll", _CUBE, shift=2, axis=1),
    "triu": _of("triu", _CUBE, k=1),
    "tril": _of("tril", _CUBE, k=-1),
    "where": lambda given: op(
        "where", given.new((5, 4), dtype="bool"), given.new(_CUBE), given.new((4,))
    ),
    "take": _at_indices("take", _CUBE, (2, 6), "int32", axis=1),
    "gather": _at_indices("gather", _CUBE, (3, 9, 4), "int64", axis=1),
    "embedding": _at_indices("embedding", (7, 4), (2, 6), "int64"),
    **{
        name: _at_indices(name, _CUBE, (3, 3, 4), "int32", axis=1)
        for name in ("scatter", "scatter_add", "scatter_max")
    },
    "sort": _ordered("sort", axis=0, descending=True),
    "topk": _ordered("topk", k=2, axis=0),
    "resize_nearest": _of("resize_nearest", (2, 3, 5, 4), size=(8, 2)),
}

LAYERS: dict[str, Builder] = {
    "matmul": _of("matmul", (5, 9), (9, 7)),
    "matmul/batched": _of("matmul", (2, 1, 5, 4), (3, 4, 6)),
    "matmul/vector": _of("matmul", (2, 5, 9), (9,)),
    "matmul_wide": lambda given: op(
        "matmul_wide",
        given.new((5, 9), dtype="float16"),
        given.new((9, 7), dtype="float16"),
        dtype="float32",
    ),
    "conv": _of("conv", _IMAGE, (3, 4, 3, 3), (3,), padding=1),
    "conv/strided-grouped": _of(
        "conv", _IMAGE, (6, 2, 2, 3), stride=(3, 2), padding=((2, 0), (0, 1)), groups=2
    ),
    "conv/dilated-depthwise": _of("conv", (2, 3, 11), (3, 1, 3), dilation=2, groups=3),
    "conv_transpose": _of("conv_transpose", (2, 4, 3, 4), (4, 3, 3, 2), stride=2, padding=(1, 0)),
    "avg_pool": _of("avg_pool", _IMAGE, window=3, stride=2, padding=1, count_padding=False),
    "resize_linear": _of("resize_linear", (2, 3, 5, 4), size=(8, 8)),
    "batch_norm": _batch_norm,
    "group_norm": _of("group_norm", _IMAGE, (4,), (4,), groups=2),
    "attention/causal": _attention(None),
    "attention/additive": _attention((5, 6)),
    "rotary": _of("rotary", (2, 5, 8), (5, 4), (5, 4), interleaved=True),
    "dequantize": _quantized("dequantize", ()),
    "quantized_matmul": _quantized("quantized_matmul", (5, 16)),
}


def _residual(given: Operands) -> Node:
    x = given.new((5, 8))
    return op("add", x, op("multiply", op("relu", x), x))


def _gram(given: Operands) -> Node:
    x = given.new((5, 8), form=forms.strided)
    return op("matmul", x, op("transpose", x))


def _differences(given: Operands) -> Node:
    """Two views of one tensor that overlap."""
    x = given.new((4, 9))
    left, right = (op("slice", x, start=(0, n), stop=(4, 8 + n)) for n in (0, 1))
    return op("square", op("subtract", left, right))


def _masked(given: Operands) -> Node:
    """The condition depends on x, and passes no gradient."""
    x = given.new((5, 8))
    return op("where", op("greater", x, constant(0.5, x.dtype)), op("square", x), op("negative", x))


def _cross_entropy(given: Operands) -> Node:
    logits, labels = given.new((6, 10)), given.new((6, 1), within(0, 9), "int64")
    return op("mean", op("gather", op("log_softmax", logits), labels, axis=1))


COMPOUND: dict[str, Builder] = {
    "chain/residual": _residual,
    "chain/gram": _gram,
    "chain/differences": _differences,
    "chain/masked": _masked,
    "chain/cross-entropy": _cross_entropy,
}
