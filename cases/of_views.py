"""The graphs in which a computing op reads a view, crossed with what else picks its kernel.

Each family gives them its own input classes.
"""

from collections.abc import Iterator
from typing import Any

from conformance import Node, op
from conformance.dtypes import Shape
from conformance.ops import FIRST_OPS, OPS

from . import views
from .building import Variant
from .covering import Grid, Row
from .views import VIEWS

_VIEWS = ("nested", "permuted", "gapped", "strided", "flipped", "offset", "repeated")
_DTYPES = ("float32", "float16", "int8", "int64")  # one of each width
_RANKS: dict[str, Shape] = {"rank3": (5, 6, 8), "rank4": (3, 1, 7, 4), "rank5": (2, 3, 4, 3, 5)}


def _ops(family: str) -> list[str]:
    return sorted(name for name in FIRST_OPS if OPS[name].family == family)


def _is_defined(row: Row) -> bool:
    return row["dtype"] in OPS[row["op"]].dtypes


UNARY = Grid(
    {"op": _ops("unary"), "dtype": _DTYPES, "view": _VIEWS, "shape": list(_RANKS)},
    usual=[{"op": ["negative"], "dtype": ["float32"], "shape": ["rank5"]}],
    allowed=_is_defined,
)


def unary() -> Iterator[Variant]:
    for row, level in UNARY.rows():
        x = VIEWS[row["view"]](0, _RANKS[row["shape"]], row["dtype"])
        yield Variant(op(row["op"], x), f"{row['shape']}-{row['view']}", level)


_CASTS = {
    "narrowing": ("cast", "float32", "float16"),
    "widening": ("cast", "int8", "float32"),
    "truncating": ("cast", "float32", "int32"),
    "bitcast": ("bitcast", "float32", "int32"),
}
CASTS = Grid(
    {"cast": list(_CASTS), "view": _VIEWS, "shape": list(_RANKS)},
    usual=[{"cast": ["narrowing"], "shape": ["rank3"]}],
)


def casts() -> Iterator[Variant]:
    for row, level in CASTS.rows():
        name, source, target = _CASTS[row["cast"]]
        x = VIEWS[row["view"]](0, _RANKS[row["shape"]], source)
        yield Variant(op(name, x, dtype=target), f"{row['shape']}-{row['view']}", level)


def _operands(row: Row, shapes: tuple[Shape, Shape]) -> tuple[Node, Node]:
    if row["a"] == "shared":
        return views.two_of_one(*shapes, row["dtype"])
    return VIEWS[row["a"]](0, shapes[0], row["dtype"]), VIEWS[row["b"]](1, shapes[1], row["dtype"])


def _operands_suit(row: Row, shapes: tuple[Shape, Shape]) -> bool:
    if "shared" in (row["a"], row["b"]):
        return bool(row["a"] == row["b"])
    suit = views.suits(row["a"], shapes[0]) and views.suits(row["b"], shapes[1])
    return suit and not row["a"] == row["b"] == "dense"


def _form(row: Row) -> str:
    operands = "shared" if row["a"] == "shared" else f"{row['a']}-by-{row['b']}"
    return f"{row['shapes']}-{operands}"


_PARTNERS: dict[str, tuple[Shape, Shape]] = {
    "rank3": ((5, 6, 8), (5, 6, 8)),
    "rank4-crossed": ((3, 1, 7, 4), (3, 5, 1, 4)),
    "rank3-vector": ((5, 6, 8), (8,)),
    "single-rank5": ((1, 1), (2, 3, 4, 3, 5)),
    "rank3-single": ((5, 6, 8), (1,)),
}
_EITHER = (*_VIEWS, "dense", "shared")
BINARY = Grid(
    {
        "op": [name for name in _ops("binary") if name not in ("where", "clip")],
        "dtype": ("float32", "int8"),
        "shapes": list(_PARTNERS),
        "a": _EITHER,
        "b": _EITHER,
    },
    usual=[
        {"op": ["subtract"], "dtype": ["float32"]}
        | dict.fromkeys("ab", ("permuted", "gapped", "strided", "repeated", "dense"))
    ],
    allowed=lambda row: _is_defined(row) and _operands_suit(row, _PARTNERS[row["shapes"]]),
)
TERNARY = Grid(
    {
        "op": ("where", "clip"),
        "dtype": ("float32", "int8"),
        "view": _VIEWS,
        "operands": ("abc", "a", "b", "c"),
    },
    usual=[],
)


def binary() -> Iterator[Variant]:
    for row, level in BINARY.rows():
        yield Variant(op(row["op"], *_operands(row, _PARTNERS[row["shapes"]])), _form(row), level)
    for row, level in TERNARY.rows():
        dtypes = ["bool" if row["op"] == "where" else row["dtype"], row["dtype"], row["dtype"]]
        names = [row["view"] if letter in row["operands"] else "dense" for letter in "abc"]
        operands = [VIEWS[names[i]](i, _RANKS["rank3"], dtypes[i]) for i in range(3)]
        yield Variant(op(row["op"], *operands), f"rank3-{row['view']}-{row['operands']}", level)


_PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "batched": ((3, 5, 8), (3, 8, 6)),
    "matrices": ((7, 12), (12, 8)),
    "matrix-vector": ((7, 12), (12,)),
    "vector-matrix": ((12,), (12, 7)),
    "batch-by-matrix": ((3, 4, 8), (8, 5)),
    "batched-vector": ((3, 5, 8), (8,)),
    "broadcast-batches": ((2, 1, 5, 4), (2, 3, 4, 6)),
    "batched-row": ((3, 1, 8), (3, 8, 5)),
    "batched-column": ((3, 5, 8), (3, 8, 1)),
    "matrix-by-batch": ((5, 8), (3, 8, 4)),
    "dot": ((12,), (12,)),
    "one-term": ((3, 5, 1), (3, 1, 6)),
}
_BATCH_VIEWS = ("transposed", "swapped")
MATMUL = Grid(
    {
        "op": ("matmul", "matmul_wide"),
        "dtype": ("float32", "float16", "int8"),
        "shapes": list(_PRODUCTS),
        "a": (*_EITHER, *_BATCH_VIEWS),
        "b": (*_EITHER, *_BATCH_VIEWS),
    },
    usual=[
        {"op": ["matmul"], "dtype": ["float32"], "shapes": list(_PRODUCTS)[:8]}
        | dict.fromkeys("ab", _EITHER),
        {"op": ["matmul"], "dtype": ["float32"], "shapes": ["batched"]}
        | dict.fromkeys("ab", (*_BATCH_VIEWS, "dense")),
        {"op": ["matmul"], "dtype": ["float16"], "shapes": ["batched", "matrix-vector"]}
        | dict.fromkeys("ab", ("permuted", "gapped", "dense")),
    ],
    allowed=lambda row: _operands_suit(row, _PRODUCTS[row["shapes"]]),
)
_WIDER = {"float32": "float64", "float16": "float32", "int8": "int32"}


def matmul() -> Iterator[Variant]:
    for row, level in MATMUL.rows():
        attrs = {"dtype": _WIDER[row["dtype"]]} if row["op"] == "matmul_wide" else {}
        output = op(row["op"], *_operands(row, _PRODUCTS[row["shapes"]]), **attrs)
        yield Variant(output, _form(row), level)


_AXES: dict[str, tuple[Shape, dict[str, Any]]] = {
    "rank3-axis1": ((5, 6, 8), {"axis": 1}),
    "rank3-axis2": ((5, 6, 8), {"axis": 2}),
    "rank3-axis0": ((5, 6, 8), {"axis": 0}),
    "rank4-beside-unit-axes": ((4, 1, 6, 1), {"axis": 2}),
    "rank3-axes02": ((5, 6, 8), {"axis": (0, 2)}),
    "rank3-all-axes": ((5, 6, 8), {"axis": None}),
    "rank4-axes23-keepdims": ((3, 4, 5, 2), {"axis": (2, 3), "keepdims": True}),
    "rank3-axes01": ((5, 6, 8), {"axis": (0, 1)}),
    "rank4-axes13": ((3, 4, 5, 2), {"axis": (1, 3)}),
    "rank5-axis2": ((2, 3, 4, 3, 5), {"axis": 2}),
    "rank4-unit-axis": ((3, 1, 7, 4), {"axis": 1}),
}
_ONE_AXIS = [name for name, (_, attrs) in _AXES.items() if isinstance(attrs["axis"], int)]
_TAKE_ONE_AXIS = ("argmin", "argmax", "cumsum")
REDUCE = Grid(
    {"op": _ops("reduce"), "dtype": _DTYPES, "view": (*_VIEWS, "expanded"), "axes": list(_AXES)},
    usual=[
        {
            "op": ["sum", "max", "argmax", "cumsum", "prod", "var", "any"],
            "dtype": ["float32"],
            "view": _VIEWS,
            "axes": list(_AXES)[:7],
        },
        {"op": ["sum"], "dtype": ["float16", "int8"], "view": _VIEWS[:4], "axes": ["rank3-axis1"]},
        # Such ops can tell that the axis which they reduce is flipped.
        {
            "op": ["argmax", "cumsum"],
            "dtype": ["float32"],
            "view": ["flipped"],
            "axes": ["rank3-axis2"],
        },
    ],
    allowed=lambda row: (
        _is_defined(row) and (row["axes"] in _ONE_AXIS or row["op"] not in _TAKE_ONE_AXIS)
    ),
)
SOFTMAX = Grid(
    {"op": _ops("softmax"), "dtype": _DTYPES[:2], "view": _VIEWS, "axes": _ONE_AXIS[:-1]},
    usual=[{"op": ["softmax", "layernorm"], "dtype": ["float32"], "axes": _ONE_AXIS[:2]}],
)


def along_axes(grid: Grid) -> Iterator[Variant]:
    for row, level in grid.rows():
        shape, attrs = _AXES[row["axes"]]
        output = op(row["op"], VIEWS[row["view"]](0, shape, row["dtype"]), **attrs)
        yield Variant(output, f"{row['axes']}-{row['view']}", level)
