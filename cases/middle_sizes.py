"""The graphs between tiny and huge, at the sizes where libraries switch to another kernel.

Each family gives them its own input classes.
"""

from collections.abc import Iterator

from conformance import op, tensor
from conformance.dtypes import Shape
from conformance.ops import OPS

from .building import Variant, shape_name, standard_if
from .covering import Grid
from .views import VIEWS

# Two of the three sizes are past 500, or they are those of a 768-wide transformer.
_PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "512x512x32": ((512, 512), (512, 32)),
    "8x512x512": ((8, 512), (512, 512)),
    "512x8x512": ((512, 8), (8, 512)),
    "515x513x5": ((515, 513), (513, 5)),
    "1x768x3072": ((1, 768), (768, 3_072)),
    "12-of-64x64x64": ((12, 64, 64), (12, 64, 64)),
    "129x131x133": ((129, 131), (131, 133)),
    "8x3072x768": ((8, 3_072), (3_072, 768)),
    "512x512x512": ((512, 512), (512, 512)),
}
_STANDARD_PRODUCTS = {
    ("float32", "dense"): list(_PRODUCTS)[:7],
    ("float32", "permuted"): ["8x512x512"],  # as a linear layer keeps its weights
    ("float16", "dense"): ["8x512x512"],
    ("int8", "dense"): ["515x513x5"],
}


def matmul() -> Iterator[Variant]:
    for (dtype, view), standard in _STANDARD_PRODUCTS.items():
        for name, (left, right) in _PRODUCTS.items():
            output = op("matmul", tensor(0, left, dtype), VIEWS[view](1, right, dtype))
            form = name if view == "dense" else f"{name}-dense-by-{view}"
            yield Variant(output, form, standard_if(name in standard))


_ODD: tuple[Shape, ...] = ((27, 35, 41), (7, 11, 19, 23))


def unary() -> Iterator[Variant]:
    for shape, view in zip(_ODD, ("permuted", "dense"), strict=True):
        for dtype in ("float32", "float16", "int8"):
            output = op("negative", VIEWS[view](0, shape, dtype))
            yield Variant(output, f"{shape_name(shape)}-{view}", standard_if(dtype == "float32"))


def binary() -> Iterator[Variant]:
    for shape, other in zip(_ODD, ((27, 1, 41), (11, 1, 1)), strict=True):
        for dtype in ("float32", "float16", "int8"):
            output = op("add", tensor(0, shape, dtype), tensor(1, other, dtype))
            form = f"{shape_name(shape)}-by-{shape_name(other)}"
            yield Variant(output, form, standard_if(dtype == "float32"))


_ALONG: dict[str, tuple[Shape, int]] = {
    f"{shape_name(shape)}-axis{axis}": (shape, axis)
    for shape, axis in [
        ((27, 35, 41), 1),
        ((7, 11, 19, 23), 3),
        ((1, 4_099, 1), 1),
        ((5_000, 6), 0),
        ((3, 12_288), 1),
        ((27, 35, 41), 0),
        ((7, 11, 19, 23), 2),
        ((4_099, 1), 1),
        ((1, 1, 20_000), 2),
    ]
}
REDUCE = Grid(
    {
        "op": ("sum", "max", "argmax", "mean", "cumsum", "var", "prod", "any"),
        "dtype": ("float32", "float16", "int32"),
        "along": list(_ALONG),
    },
    usual=[
        {"op": ["sum"], "dtype": ["float32"]},
        {"op": ["max", "argmax"], "dtype": ["float32"], "along": list(_ALONG)[1:5]},
    ],
    allowed=lambda row: row["dtype"] in OPS[row["op"]].dtypes,
)
SOFTMAX = Grid(
    {"op": ("softmax", "layernorm"), "dtype": ("float32",), "along": list(_ALONG)[:5]},
    usual=[],
)


def along_axes(grid: Grid) -> Iterator[Variant]:
    for row, level in grid.rows():
        shape, axis = _ALONG[row["along"]]
        output = op(row["op"], tensor(0, shape, row["dtype"]), axis=axis)
        yield Variant(output, row["along"], level)
