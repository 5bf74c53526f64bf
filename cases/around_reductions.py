"""What a compiler folds into a reduction's loop: epilogues, layouts, comparisons, other loops."""

from collections.abc import Callable, Iterator

import numpy as np

from conformance import Case, Node, Random, constant, op
from conformance.dtypes import FLOATS, Array, Shape

from . import compound, integers
from .building import Values
from .compound import Operands
from .covering import Grid


def cases() -> Iterator[Case]:
    yield from _epilogues()
    yield from _layouts()
    yield from _comparisons()
    yield from _repeats()
    yield from _hoists()
    yield from _two_reductions()


_PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "matrices": ((8, 12), (12, 16)),
    "batched": ((3, 5, 8), (3, 8, 6)),
    "matrix-vector": ((10, 12), (12,)),
    "vector-matrix": ((12,), (12, 10)),
    "wide": ((8, 12), (12, 16)),
}
_WIDER = {"float32": "float64", "float16": "float32", "int8": "int32"}


def _bias(x: Node, operands: Operands) -> Node:
    return op("add", x, operands.new(x.shape[-1:], x.dtype))


def _scaled_sum(x: Node, operands: Operands) -> Node:
    """BLAS has this in one call: alpha A B + beta C."""
    other = op("multiply", operands.new(x.shape, x.dtype), constant(3, x.dtype))
    return op("add", op("multiply", x, constant(-2, x.dtype)), other)


def _leading_bias(x: Node, operands: Operands) -> Node:
    shape = (*x.shape[:-1], 1)
    return op("subtract", operands.new(shape, x.dtype), x)


_EPILOGUES: dict[str, Callable[[Node, Operands], Node]] = {
    "bias": _bias,
    "activation": lambda x, operands: op("relu", _bias(x, operands)),
    "scaled-sum": _scaled_sum,
    "leading-bias": _leading_bias,
    "gate": lambda x, operands: op("multiply", x, operands.new(x.shape, x.dtype)),
}
_AFTER: dict[str, Callable[[Node], Node]] = {
    "alone": lambda x: x,
    "last-axis": lambda x: op("sum", x, axis=-1),
    "first-axis": lambda x: op("max", x, axis=0),
    "all-axes": lambda x: op("sum", x),
    "position": lambda x: op("argmax", x, axis=-1),
}
EPILOGUES = Grid(
    {
        "dtype": list(_WIDER),
        "product": list(_PRODUCTS),
        "epilogue": list(_EPILOGUES),
        "after": list(_AFTER),
    },
    usual=[
        {
            "dtype": ["float32"],
            "product": list(_PRODUCTS)[:4],
            "epilogue": list(_EPILOGUES)[:4],
            "after": list(_AFTER)[:4],
        }
    ],
)


def _epilogues() -> Iterator[Case]:
    for row, level in EPILOGUES.rows():
        operands, dtype = Operands(), row["dtype"]
        a, b = (operands.new(shape, dtype) for shape in _PRODUCTS[row["product"]])
        is_wide = row["product"] == "wide"
        x = op("matmul_wide", a, b, dtype=_WIDER[dtype]) if is_wide else op("matmul", a, b)
        output = _AFTER[row["after"]](_EPILOGUES[row["epilogue"]](x, operands))
        form = f"{row['product']}-{row['epilogue']}-{row['after']}"
        classes: dict[str, Values] = {"exact": compound.exact}
        classes |= {"ordinary": compound.ordinary} if dtype in FLOATS else {}
        yield from operands.cases(output, form, classes, level)


_MOVES = ("pad", "filled", "where", "concatenate", "broadcast_to", "transpose", "slice", "take")
LAYOUTS = Grid(
    {
        "dtype": ("float32", "int8", "uint8", "int16"),
        "reduction": ("sum", "max", "prod", "min", "argmax", "cumsum"),
        "side": ("before", "after"),
        "layout": (*_MOVES, "reshape", "flip", "tile", "roll", "triu"),
    },
    usual=[
        {
            "dtype": ["float32", "int8", "uint8"],
            "reduction": ["sum", "max", "prod"],
            "layout": _MOVES,
        },
        # Zero is not the identity of these, and a narrow dtype has an identity of its own.
        {"dtype": ["int8"], "reduction": ["max", "min"], "side": ["before"], "layout": ["pad"]},
    ],
)


def _moved(name: str, x: Node, operands: Operands) -> Node:
    if name == "filled":
        return op("pad", x, pad_width=[(1, 0)] * (len(x.shape) - 1) + [(0, 2)], value=2)
    if name == "where":
        return op("where", operands.new(x.shape, "bool"), x, constant(0, x.dtype))
    return compound.moved(name, x, operands)


def _layouts() -> Iterator[Case]:
    for row, level in LAYOUTS.rows():
        operands = Operands()
        x = operands.new((3, 5, 4), row["dtype"])
        if row["side"] == "before":
            axis = 0 if row["layout"] == "broadcast_to" else -1  # the axis that it has changed
            output = op(row["reduction"], _moved(row["layout"], x, operands), axis=axis)
        else:
            output = _moved(row["layout"], op(row["reduction"], x, axis=1), operands)
        classes: dict[str, Values] = {"positive": compound.positive, "negative": compound.negative}
        classes |= (
            {"exact": compound.exact} if x.dtype in FLOATS else {"wrapping": integers.anything}
        )
        yield from operands.cases(output, f"{row['layout']}-{row['side']}", classes, level)


COMPARISONS = Grid(
    {
        "dtype": ("float32", "int32", "float16"),
        "comparison": ("less_equal", "less", "equal", "not_equal", "greater", "greater_equal"),
        "reduction": ("all", "any", "argmax", "sum"),
        "axes": ("all-axes", "last-axis"),
    },
    usual=[{"dtype": ["float32"], "reduction": ["all", "any"]}],
    allowed=lambda row: row["axes"] == "last-axis" or row["reduction"] != "argmax",
)


def _twos(random: Random, dtype: str, count: int) -> Array:
    return np.full(count, 2, dtype)


def _one_differs(random: Random, dtype: str, count: int) -> Array:
    values = _twos(random, dtype, count)
    values[random.pick(range(count))] = 3
    return values


def _comparisons() -> Iterator[Case]:
    for row, level in COMPARISONS.rows():
        operands, whole = Operands(), row["axes"] == "all-axes"
        shape = (2, 3) if whole else (4, 6, 3)
        x = op(row["comparison"], *(operands.new(shape, row["dtype"]) for _ in range(2)))
        x = op("cast", x, dtype="int32") if row["reduction"] == "sum" else x
        output = op(row["reduction"], x, axis=None if whole else -1)
        classes = {"exact": compound.exact, "equal": _twos, "one-differs": _one_differs}
        yield from operands.cases(output, row["axes"], classes | {"ties": compound.ties}, level)


def _hoists() -> Iterator[Case]:
    """A constant may leave the loop, but a negative factor turns a maximum into a minimum."""
    for first, value in (("multiply", -2), ("add", 3)):
        for name in ("max", "min", "sum", "argmax"):
            operands = Operands()
            x = op(first, operands.new((6, 5), "float32"), constant(value, "float32"))
            output = op(name, x, axis=1)
            yield from operands.cases(output, "hoisted", {"exact": compound.exact}, "standard")


def _repeats() -> Iterator[Case]:
    """A loop over one repeated value is folded into a closed form, which the next op then reads."""
    for name in ("all", "any", "sum", "prod", "max", "argmax"):
        operands = Operands()
        x = operands.new((12,), "bool" if name in ("all", "any") else "int32")
        folded = op(name, op("broadcast_to", x, shape=(3, 12)), axis=0)
        if folded.dtype == "bool":
            output = op("where", folded, *(operands.new((12,), "int32") for _ in range(2)))
        else:
            output = op("subtract", folded, operands.new((12,), "int32"))
        yield from operands.cases(output, "repeated", {"exact": compound.exact}, "standard")


def _arranged(arrangement: str, first: str, second: str, dtype: str, operands: Operands) -> Node:
    x = operands.new((4, 6, 6), dtype)
    if arrangement == "nested":
        return op(second, op(first, x, axis=2), axis=1)
    if arrangement == "fed-back":
        return op(second, op("subtract", x, op(first, x, axis=2, keepdims=True)), axis=2)
    if arrangement == "same-axis":
        return op("subtract", op(first, x, axis=2), op(second, op("abs", x), axis=2))
    other = x if arrangement == "crossed-axes" else operands.new((4, 9, 6), dtype)
    return op("subtract", op(first, x, axis=2), op(second, other, axis=1))


_LOOPS = ("sum", "max", "prod", "min")
TWO_REDUCTIONS = Grid(
    {
        "dtype": ("float32", "int32", "int8"),
        "arrangement": ("same-axis", "nested", "fed-back", "crossed-axes", "two-lengths"),
        "first": _LOOPS,
        "second": _LOOPS,
    },
    usual=[{"dtype": ["float32"], "first": _LOOPS[:2], "second": _LOOPS[:3]}],
)


def _two_reductions() -> Iterator[Case]:
    for row, level in TWO_REDUCTIONS.rows():
        operands = Operands()
        output = _arranged(row["arrangement"], row["first"], row["second"], row["dtype"], operands)
        classes = {"exact": compound.exact, "negative": compound.negative, "ties": compound.ties}
        yield from operands.cases(output, row["arrangement"], classes, level)
