"""Tensor constants, which a compiler may fold, merge with their neighbours, or pack anew."""

from collections.abc import Callable, Iterator

import numpy as np

from conformance import Case, Node, op
from conformance.dtypes import DTYPES, FLOATS, Array, Shape
from conformance.generator import floats, integers
from conformance.generator.builder import Builder
from conformance.generator.values import Values, distinct, exact, one_of, ordinary, within

from ..kit.shorthand import standard_if


def _weight(given: Builder, *shape: int, values: Values = exact, dtype: str = "") -> Node:
    return given.known(shape, values, dtype)


def _conv_and_norm(given: Builder) -> Node:
    """The norm is usually folded into the weights."""
    x = op("conv", given.new((1, 4, 6, 7)), _weight(given, 6, 2, 3, 3), _weight(given, 6), groups=2)
    vectors = (ordinary, within(0.25, 4), distinct, within(-1, 1))
    return op("batch_norm", x, *(_weight(given, 6, values=each) for each in vectors))


def _both_ways(given: Builder) -> Node:
    """A constant that is packed for one product must still serve the other."""
    weight = _weight(given, 8, 12)
    return op("matmul", op("matmul", given.new((5, 8)), weight), op("transpose", weight))


def _four_bits(given: Builder) -> Node:
    weights = _weight(given, 8, 32, values=integers.anything, dtype="uint8")
    scale = _weight(given, 8, 2, values=one_of(0.5, 1, 2))
    zero_point = _weight(given, 8, 2, values=within(0, 15), dtype="uint8")
    return op("quantized_matmul", given.new((3, 64)), weights, scale, zero_point, bits=4)


def _linear(shape: Shape) -> Callable[[Builder], Node]:
    def build(given: Builder) -> Node:
        product = op("matmul", given.new(shape[:2]), _weight(given, *shape[1:]))
        return op("add", product, _weight(given, shape[2]))

    return build


_USES: dict[str, Callable[[Builder], Node]] = {
    "linear": _linear((5, 19, 7)),
    "linear-large": _linear((4, 128, 96)),
    "left": lambda given: op("matmul", _weight(given, 7, 19), given.new((2, 19, 5))),
    "both-ways": _both_ways,
    "conv-norm": _conv_and_norm,
    "four-bits": _four_bits,
    "folded": lambda given: op(
        "multiply", given.new((9,)), op("sum", op("flip", _weight(given, 5, 9)), axis=0)
    ),
    # The first and last elements are ones, but the tensor is not a scalar in disguise.
    "nearly-ones": lambda given: op(
        "multiply", given.new((3, 40)), _weight(given, 40, values=_nearly_ones)
    ),
    "indices": lambda given: op(
        "take", given.new((9, 4)), _weight(given, 12, values=within(0, 8), dtype="int32")
    ),
    "table": lambda given: op(
        "embedding", _weight(given, 9, 4, values=distinct), given.new((12,), within(0, 8), "int64")
    ),
}


def _nearly_ones(_: object, dtype: str, count: int) -> Array:
    return np.where(np.arange(count) == count - 3, 2, 1).astype(dtype)


def cases() -> Iterator[Case]:
    name, classes = "layout/tensor_constant", {"exact": exact, "ordinary": ordinary}
    for dtype in DTYPES:
        given = Builder(dtype)
        values = floats.wide if dtype in FLOATS else integers.anything
        chosen = op(
            "where",
            given.new((5, 7), dtype="bool"),
            _weight(given, 5, 7, values=values),
            given.new((7,)),
        )
        level = standard_if(dtype in ("float32", "float16", "int64", "bool"))
        yield from given.cases(name, "chosen", chosen, {"exact": exact}, level)
    for form, build in _USES.items():
        # Folding a norm into the weights rounds them, so that sums are no longer exact.
        suitable = {"ordinary": ordinary} if form == "conv-norm" else classes
        for dtype in ("float32", "float16"):
            given, level = Builder(dtype), standard_if(dtype == "float32")
            yield from given.cases(name, form, build(given), suitable, level)
