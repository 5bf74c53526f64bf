"""Attention with each kind of mask, head sharing, length and layout; and rotary embedding."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, Array, Shape

from . import floats
from .building import Values
from .covering import Row, pairwise
from .operands import Operands, by_level, distinct, exact, one_of, ordinary, within, words


def _heads_second(index: int, shape: Shape, dtype: str) -> Node:
    """As a projection leaves them, with the heads of one position side by side."""
    stored = tensor(index, (shape[0], shape[2], shape[1], shape[3]), dtype)
    return op("transpose", stored, axes=(0, 2, 1, 3))


def _in_a_cache(index: int, shape: Shape, dtype: str) -> Node:
    stored = tensor(index, (*shape[:2], shape[2] + 5, shape[3]), dtype)
    return op("slice", stored, start=(0, 0, 0, 0), stop=shape)


_VIEWS = {"": tensor, "projected": _heads_second, "cached": _in_a_cache}
_HEADS = {"": (2, 2), "grouped": (6, 2), "shared": (3, 1)}  # of the queries, and of the keys
_LENGTHS = {"square": (8, 8), "wide": (5, 13), "tall": (9, 4), "decode": (1, 257)}
_DEPTHS = {"d16": (16, 16), "d6": (6, 10)}  # of the keys, and of the values
_FACTORS = {
    "lengths": [*_LENGTHS],
    "mask": ["", "causal", "boolean", "padding", "additive"],
    "heads": [*_HEADS],
    "depths": [*_DEPTHS],
    "scale": ["", "scaled"],
    "view": [*_VIEWS],
}
# Long enough for a kernel that works in blocks to need several, with a part of one left over.
_BLOCKS = {"lengths": (70, 70), "heads": (2, 1), "depths": (64, 64)}
_LONG_CACHE = {"lengths": (1, 4_099), "heads": (8, 2), "depths": (128, 128)}


def cases() -> Iterator[Case]:
    plain = {factor: values[0] for factor, values in _FACTORS.items()} | {"dtype": "float32"}
    yield from _attention(_sized(plain), "", "smoke")
    for level, dtypes in by_level(("float32", "float16"), FLOATS):
        factors = _FACTORS if level == "standard" else _FACTORS | {"lengths": ["wide", "decode"]}
        for row in pairwise(factors | {"dtype": [*dtypes]}):
            yield from _attention(_sized(row), words(*map(row.get, _FACTORS)), level)
    yield from _attention(plain | _BLOCKS | {"mask": "causal"}, "blocks-causal", "standard")
    yield from _attention(plain | _BLOCKS | {"mask": "boolean"}, "blocks-boolean", "full")
    yield from _attention(plain | _LONG_CACHE | {"mask": "padding"}, "long-cache", "full")

    options = {"pairs": ["halves", "interleaved"], "table": ["", "batched"], "view": [*_VIEWS]}
    yield from _rotary({name: values[0] for name, values in options.items()} | plain, "", "smoke")
    for level, dtypes in by_level(("float32", "float16"), FLOATS):
        for row in pairwise({**options, "dtype": dtypes}):
            yield from _rotary(row, words(*map(row.get, options)), level)


def _sized(row: Row) -> Row:
    tables = {"lengths": _LENGTHS, "heads": _HEADS, "depths": _DEPTHS}
    return row | {name: table[row[name]] for name, table in tables.items()}


def _attended(keys: int, late: bool, random: Random, dtype: str, count: int) -> Array:
    """A mask in which each query has a key. With `late`, a running maximum begins with none."""
    mask = random.integers(0, 1, (count // keys, keys)).astype(bool)
    first = 3 * keys // 4 if late else 0
    mask[:, :first] = False
    mask[np.arange(len(mask)), random.integers(first, keys - 1, len(mask))] = True
    if dtype == "bool":
        return mask.ravel()
    return np.where(mask.ravel(), ordinary(random, dtype, count), np.array(-np.inf, dtype))


def _rising(length: int, depth: int, random: Random, dtype: str, count: int) -> Array:
    """Keys that grow along the sequence, so that a running maximum keeps changing."""
    growth = np.arange(count) // depth % length / length
    return floats.rounded(growth * 3 + random.uniform(0, 0.25, count), dtype)


def _attention(row: Row, form: str, level: Level) -> Iterator[Case]:
    given, view = Operands(row["dtype"]), _VIEWS[row["view"]]
    (queries, keys), (heads, shared), (depth, width) = row["lengths"], row["heads"], row["depths"]
    classes: dict[str, Values] = {"ordinary": within(-1, 1), "exact": exact}
    if given.dtype != "bfloat16":  # in which larger scores leave no useful bound
        classes |= {"rising": ordinary, "peaked": within(-3, 3)}
    if given.dtype != "bfloat16" and depth <= 16:
        classes["large"] = ordinary
    # With queries of zero, the answer is the mean of the values that are not masked.
    of_queries = {"exact": one_of(0), "rising": within(0.5, 1), "large": one_of(200)}
    of_keys: dict[str, Values] = {"rising": partial(_rising, keys, depth), "large": one_of(200)}
    q = given.new((2, heads, queries, depth), of_queries, form=view)
    k = given.new((2, shared, keys, depth), of_keys, form=view)
    v = given.new((2, shared, keys, width), {"exact": within(1, 9)}, form=view)
    shapes = {"boolean": (queries, keys), "padding": (2, 1, 1, keys)}
    shapes["additive"] = (heads, queries, keys)
    mask = []
    if row["mask"] in shapes:
        role = {name: partial(_attended, keys, name == "rising") for name in classes}
        mask = [given.new(shapes[row["mask"]], role, "" if row["mask"] == "additive" else "bool")]
    scale = 0.625 if row["scale"] else None
    output = op("attention", q, k, v, *mask, causal=row["mask"] == "causal", scale=scale)
    return given.cases("attention/attention", form, output, classes, level)


def _rotary(row: Row, form: str, level: Level) -> Iterator[Case]:
    given = Operands(row["dtype"])
    x = given.new((2, 3, 5, 12), {"exact": distinct}, form=_VIEWS[row["view"]])
    table = (2, 1, 5, 6) if row["table"] else (5, 6)
    role = {"exact": one_of(-1, -0.5, 0.5, 1), "ordinary": within(-1, 1)}
    cos, sin = given.new(table, role), given.new(table, role)
    output = op("rotary", x, cos, sin, interleaved=row["pairs"] == "interleaved")
    classes = {"exact": exact, "ordinary": ordinary}
    return given.cases("attention/rotary", form, output, classes, level)
