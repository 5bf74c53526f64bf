"""Input classes for gathers, scatters and sorts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FLOATS, FORMATS, UNSIGNED, Array, Shape
from conformance.generator import floats, integers
from conformance.generator.builder import Classes, per_operand
from conformance.generator.values import (
    Values,
    distinct,
    exact,
    indices,
    one_of,
    ordinary,
    sprinkled,
    within,
)
from conformance.ops import OPS


def _indexed(node: Node) -> Classes:
    """The first classes say how the indices repeat, and the others what the data holds."""
    dtype, picks, length = node.dtype, node.args[1].shape, OPS[node.op].index_limits(node)[1]
    whole = exact if node.op == "scatter_add" else distinct
    anywhere, last = within(0, length - 1), length - 1
    apart = indices(length)
    if node.op != "embedding" and node.args[1].size:
        apart = partial(_lanes, picks, node.attrs["axis"], length)
    pairs: dict[str, tuple[Values, Values]] = {
        "repeated": (whole, anywhere),
        "distinct": (whole, apart),
        "same": (whole, one_of(last // 2)),
        "ends": (whole, one_of(0, last)),
        "ordinary": (ordinary, anywhere),
    }
    if dtype in FLOATS:
        pairs["nan"] = sprinkled(ordinary, one_of(np.nan, np.inf, -np.inf), 7), anywhere
    elif dtype != "bool":
        pairs["extremes"] = integers.extremes, anywhere
    if node.op == "scatter_max" and dtype not in UNSIGNED:
        pairs["negative"] = within(-9, -1), anywhere
    return {name: per_operand(data, places, data) for name, (data, places) in pairs.items()}


def _lanes(shape: Shape, axis: int, length: int, random: Random, dtype: str, count: int) -> Array:
    """Indices that repeat along the axis only if there are more of them than places."""
    others = [n for each, n in enumerate(shape) if each != axis]
    rows = [np.resize(random.permutation(length), shape[axis]) for _ in range(count // shape[axis])]
    return np.moveaxis(np.reshape(rows, (*others, -1)), -1, axis).astype(dtype).ravel()


def _in_order(step: int, random: Random, dtype: str, count: int) -> Array:
    return np.sort(ordinary(random, dtype, count).astype(np.float64))[::step].astype(dtype)


def _close(random: Random, dtype: str, count: int) -> Array:
    """Neighbours, which a narrower key cannot tell apart."""
    if dtype in FLOATS:
        return floats.rounded(1 + random.integers(0, 60, count) * FORMATS[dtype].epsilon, dtype)
    return np.asarray(np.iinfo(dtype).max - random.integers(0, 60, count, dtype))


def _sorted(node: Node) -> Classes:
    dtype = node.args[0].dtype
    classes: dict[str, Values] = {"exact": distinct, "ties": exact, "ordinary": ordinary}
    classes |= {"rising": partial(_in_order, 1), "falling": partial(_in_order, -1), "close": _close}
    if dtype not in FLOATS:
        return classes | {"extremes": integers.extremes}
    # A sorting network pads its rows with the extremes.
    extremes = one_of(np.inf, -np.inf, 0.0, -0.0, FORMATS[dtype].largest, -1, 1)
    return classes | {"extremes": extremes, "nan": sprinkled(ordinary, one_of(np.nan, -np.nan), 9)}


BY_NAME: dict[str, Callable[[Node], Classes]] = {
    **dict.fromkeys(("gather", "embedding", "scatter", "scatter_add", "scatter_max"), _indexed),
    **dict.fromkeys(("sort", "argsort", "topk", "argtopk"), _sorted),
}
