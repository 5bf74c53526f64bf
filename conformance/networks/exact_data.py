"""Whole numbers for a model's products, on which every order of summing gives the same answer.

On real data, the rounding error that a long sum is allowed can hide a dropped term. Here none is
allowed. In `exact` every value is 1, 2 or the negative of one. In the other two variants, a few
hundred terms of each sum have a first or a second operand of 13 bits, which is lost if operands or
sums are rounded to 16 bits or TF32. Their total stays under 2^24.
"""

from ..graph.dtypes import FLOATS, Array
from ..graph.graph import Graph
from ..graph.node import Node
from ..graph.random import Random

_PRODUCTS = ("matmul", "conv", "conv_transpose", "quantized_matmul")
_WIDE_INPUT = {"exact-wide-first": 0, "exact-wide-second": 1}
_WIDE_BITS = {"float16": 8, "bfloat16": 7, "float32": 13, "float64": 26}
_WIDE_TERMS = 256


def _product(graph: Graph) -> Node | None:
    products = [x for x in graph.nodes if x.op in _PRODUCTS and x.dtype in FLOATS and x.size]
    return products[0] if products and graph.ops.isdisjoint(["attention", "softmax"]) else None


def variants(graph: Graph) -> list[str]:
    """Empty unless the graph is that of a product of floats."""
    if not _product(graph):
        return []
    two_floats = [x.dtype in FLOATS for x in graph.inputs[:2]] == [True, True]
    return ["exact", *(_WIDE_INPUT if two_floats else ())]


def draw(graph: Graph, index: int, variant: str, random: Random) -> Array:
    node, product = graph.inputs[index], _product(graph)
    assert product
    magnitudes = random.integers(1, 2, node.shape, "int64")
    if _WIDE_INPUT.get(variant) == index:
        x, weight = product.args[:2]
        terms = weight.size // min(weight.shape[:2]) if "conv" in product.op else x.shape[-1]
        least = 2 ** (_WIDE_BITS[node.dtype] - 1)
        wide = random.integers(least, 2 * least - 1, node.shape, "int64") | 1
        is_wide = random.uniform(0, 1, node.shape) < min(0.5, _WIDE_TERMS / max(terms, 1))
        magnitudes = magnitudes + is_wide * (wide - magnitudes)
    signs = 2 * random.integers(0, 1, node.shape, "int64") - 1
    signed: Array = signs * magnitudes
    return signed.astype(node.dtype)
