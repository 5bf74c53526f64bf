"""Matrix products."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from conformance import Case, Graph, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, NUMBERS, Array, Shape

from . import floats, forms, integers, middle_sizes, of_views
from .building import Inputs, Values, independent, on_graph, standard_if

_SHAPES: dict[str, tuple[Shape, Shape]] = {
    "17x33x19": ((17, 33), (33, 19)),
    "32x32x32": ((32, 32), (32, 32)),
    "1x1x1": ((1, 1), (1, 1)),
    "3x2x5": ((3, 2), (2, 5)),
    "48x8x80": ((48, 8), (8, 80)),
    "8x257x12": ((8, 257), (257, 12)),
    "31x1x33": ((31, 1), (1, 33)),
    # The tiles of tensor cores, several of them, and one element more than fits.
    "16x16x16": ((16, 16), (16, 16)),
    "16x16x8": ((16, 16), (16, 8)),
    "64x64x64": ((64, 64), (64, 64)),
    "65x65x65": ((65, 65), (65, 65)),
    "16x1024x16": ((16, 1_024), (1_024, 16)),
    "256x256x256": ((256, 256), (256, 256)),
    # Each size in turn is past a 16-bit count.
    "65537x3x2": ((65_537, 3), (3, 2)),
    "2x3x65537": ((2, 3), (3, 65_537)),
    "2x65537x3": ((2, 65_537), (65_537, 3)),
    "dot-7": ((7,), (7,)),
    "dot-1024": ((1_024,), (1_024,)),
    "dot-65537": ((65_537,), (65_537,)),
    "matrix-vector": ((37, 64), (64,)),
    "large-matrix-vector": ((256, 1_024), (1_024,)),
    "vector-matrix": ((33,), (33, 48)),
    "batched": ((5, 7, 9), (5, 9, 11)),
    "batched-16": ((3, 16, 16), (3, 16, 16)),
    "batched-vector": ((4, 6, 10), (10,)),
    "broadcast-left": ((6, 8), (3, 8, 12)),
    "broadcast-both": ((2, 1, 5, 8), (1, 3, 8, 4)),
    "no-rows": ((0, 4), (4, 3)),
    "no-terms": ((3, 0), (0, 4)),
}
_EVERY_DTYPE = ("17x33x19", "32x32x32")
_STANDARD = {
    "float16": ("16x16x16", "16x16x8", "64x64x64", "16x1024x16", "matrix-vector", "batched-16"),
    "bfloat16": ("16x16x16", "64x64x64", "16x1024x16"),
    "float64": ("dot-1024", "matrix-vector"),
    "int8": ("16x16x16", "dot-1024"),
    "int32": ("dot-65537", "matrix-vector", "batched", "8x257x12"),
}
_WIDENINGS = [
    ("float16", "float32"),
    ("bfloat16", "float32"),
    ("float32", "float64"),
    ("int8", "int32"),
    ("uint8", "uint32"),
    ("uint8", "int32"),
    ("int16", "int32"),
    ("uint16", "uint32"),
    ("int32", "int64"),
    ("uint32", "uint64"),
]
_MANY_TERMS = 100_000  # above this many products, only the classes that find a misplaced one


def cases() -> Iterator[Case]:
    for dtype in NUMBERS:
        for form, (left, right) in _SHAPES.items():
            usual = dtype == "float32" or form in (*_EVERY_DTYPE, *_STANDARD.get(dtype, ()))
            level = "smoke" if (dtype, form) == ("float32", "17x33x19") else standard_if(usual)
            output = op("matmul", tensor(0, left, dtype), tensor(1, right, dtype))
            yield from _cases(output, form, level)
        yield from _of_views(dtype)
    for dtype, wider in _WIDENINGS:
        for form in (*_EVERY_DTYPE, "16x1024x16"):
            left, right = _SHAPES[form]
            output = op("matmul_wide", tensor(0, left, dtype), tensor(1, right, dtype), dtype=wider)
            usual = form == "17x33x19" or dtype in ("float16", "bfloat16", "int8")
            level = "smoke" if (dtype, form) == ("float16", "32x32x32") else standard_if(usual)
            yield from _cases(output, f"to-{wider}-{form}", level)
    for output, form, level in (*of_views.matmul(), *middle_sizes.matmul()):
        yield from _cases(output, form, level, few=True)


def _of_views(dtype: str) -> Iterator[Case]:
    left, right = (16, 32), (32, 48)
    a, b = tensor(0, left, dtype), tensor(1, right, dtype)
    for name, view in forms.VIEWS.items():
        # float16 goes to tensor cores, which have rules of their own for these two views.
        on_cores = dtype == "float16" and name in ("transposed", "expanded")
        level = standard_if(dtype == "float32" or on_cores)
        yield from _cases(op("matmul", view(0, left, dtype), b), f"{name}-a", level, few=True)
        yield from _cases(op("matmul", a, view(1, right, dtype)), f"{name}-b", level, few=True)
    level = standard_if(dtype == "float32")
    both = op("matmul", forms.transposed(0, left, dtype), forms.transposed(1, right, dtype))
    yield from _cases(both, "transposed-both", level, few=True)
    yield from _cases(op("matmul", a, op("transpose", a)), "same-transposed", level, few=True)


def _cases(output: Node, form: str, level: Level, few: bool = False) -> Iterator[Case]:
    dtype, terms = output.args[0].dtype, output.args[0].shape[-1]
    few = few or not 1 < output.size * terms < _MANY_TERMS
    if dtype in FLOATS:
        inputs = _float_inputs(output, terms, few)
    else:
        classes: dict[str, Values] = {
            "ordinary": partial(integers.between, low=-9, high=9),
            "wrapping": integers.anything,
        }
        inputs = independent(output, classes if few else classes | {"extremes": integers.extremes})
    if all(arg.op == "input" for arg in output.args) and output.size * terms:
        if dtype in ("float16", "bfloat16", "float32") and output.size * terms >= _MANY_TERMS:
            inputs |= {f"full-width-{'ab'[n]}": partial(_one_wide, output, n) for n in (0, 1)}
        elif dtype in ("int64", "uint64"):
            inputs["past-float64"] = partial(_one_wide, output, 0)
    return on_graph(f"matmul/{output.op}/{dtype}", form, output, inputs, level)


def _float_inputs(output: Node, terms: int, few: bool) -> dict[str, Inputs]:
    narrow = ITEMSIZE[output.args[0].dtype] == 2
    most = 1 if terms > 256 and narrow else 2 if narrow else 7
    classes: dict[str, Values] = {
        "ordinary": partial(floats.uniform, low=-2, high=2),
        "exact": lambda random, dtype, n: floats.signed(random, _whole(most, random, dtype, n)),
        "exact-positive": partial(_whole, most),
    }
    inputs = independent(output, classes)
    if not few:
        nodes = Graph(output).inputs
        inputs["special"] = partial(_with_specials, nodes)
        inputs["subnormal"] = partial(_subnormal_by_large, nodes)
        inputs["selecting"] = partial(_selecting, nodes)
    return inputs


def _whole(most: int, random: Random, dtype: str, count: int) -> Array:
    return floats.rounded(random.integers(1, most, count), dtype)


def _with_specials(nodes: Sequence[Node], random: Random) -> list[Array]:
    """Each operand has a NaN, an infinity and zeros. Each should reach its own row or column."""
    arrays = []
    for node in nodes:
        x = floats.rounded(random.integers(-2, 2, node.size), node.dtype)
        spots = random.permutation(node.size)[:2]
        x[spots] = floats.rounded([math.inf, math.nan], node.dtype)[: len(spots)]
        arrays.append(x.reshape(node.shape))
    return arrays


def _subnormal_by_large(nodes: Sequence[Node], random: Random) -> list[Array]:
    """The products are normal, so a unit that flushes its inputs is far off."""
    a, b = nodes
    tiny = floats.subnormal(random, a.dtype, a.size)
    large = floats.between(random, b.dtype, b.size, 2**10, 2**14)
    return [tiny.reshape(a.shape), large.reshape(b.shape)]


def _selecting(nodes: Sequence[Node], random: Random) -> list[Array]:
    """Each row of the first has a single one, so an input rounded to fewer bits stands out."""
    a, b = nodes
    terms = a.shape[-1]
    ones = random.integers(0, terms - 1, a.size // terms)[:, None] == np.arange(terms)
    picked = floats.uniform(random, b.dtype, b.size, 1, 2)
    return [floats.rounded(ones, a.dtype).reshape(a.shape), picked.reshape(b.shape)]


def _one_wide(output: Node, wide: int, random: Random) -> list[Array]:
    """One operand has odd integers that use every bit, and the other picks one term of each sum."""
    node, other = output.args[wide], output.args[1 - wide]
    if node.dtype in FLOATS:
        half = 2 ** (FORMATS[node.dtype].precision - 1)
        odd = floats.rounded(random.integers(half, 2 * half - 1, node.size) | 1, node.dtype)
    else:
        odd = integers.past_float64(random, node.dtype, node.size)
    axis = max(len(other.shape) - 2, 0) if wide == 0 else len(other.shape) - 1
    terms, rest = other.shape[axis], other.shape[:axis] + other.shape[axis + 1 :]
    ones = np.moveaxis(random.integers(0, terms - 1, (*rest, 1)) == np.arange(terms), -1, axis)
    arrays = [odd.reshape(node.shape), ones.astype(node.dtype)]
    return arrays[::-1] if wide else arrays
