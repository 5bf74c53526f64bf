"""Quantizing, dequantizing, and products with quantized weights."""

from collections.abc import Iterator

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import Array, Shape

from . import floats, forms, integers
from .covering import Row, pairwise
from .operands import Operands, exact, one_of, ordinary, within, words

_VIEWS = {"": tensor, "transposed": forms.transposed}
# The shape of x, and the rows of the weights.
_PRODUCTS = {"matrix": ((5, 64), 6), "vector": ((96,), 7), "batched": ((2, 3, 32), 8)}
_POWERS_OF_TWO = one_of(0.25, 0.5, 1, 2)
_SCALES = {"exact": _POWERS_OF_TWO, "ties": _POWERS_OF_TWO, "saturating": _POWERS_OF_TWO}
_SCALES |= {"ordinary": within(0.02, 0.1), "extremes": within(0.02, 0.1)}


def cases() -> Iterator[Case]:
    common = {"blocks": ["channel", "tensor", "block", "column"], "view": [*_VIEWS]}
    for name in ("quantize", "dequantize", "quantized_matmul"):
        build, factors = _conversion, {"code": ["int8", "uint8"], **common}
        if name == "quantized_matmul":
            build = _product
            factors |= {"code": ["int8", "uint8", "uint4"], "shape": [*_PRODUCTS]}
        first = {factor: values[0] for factor, values in factors.items()}
        yield from build(name, first | {"dtype": "float32"}, "", "smoke")
        for row in pairwise({**factors, "dtype": ["float32", "float16"]}):
            yield from build(name, row, words(*map(row.get, factors)), "standard")
        for code in factors["code"]:
            row = first | {"code": code, "blocks": "block", "dtype": "bfloat16"}
            yield from build(name, row, words(code, "block"), "full")
    layer = {"code": "uint4", "blocks": "block", "view": "", "dtype": "float32"}
    yield from _weighted((1, 1_024), 256, layer, "decode", "standard")
    yield from _weighted((33, 512), 512, layer, "prefill", "full")


def _parameters(given: Operands, shape: Shape, row: Row) -> tuple[Node, Node]:
    rows, columns = shape
    blocks = {"tensor": (1, 1), "channel": (rows, 1), "column": (1, columns)}
    each = blocks.get(row["blocks"], (rows, columns // (32 if columns > 32 else 16)))
    low, high = {"int8": (-9, 9), "uint8": (100, 150), "uint4": (0, 15)}[row["code"]]
    scale = given.new(each, _SCALES)
    return scale, given.new(each, within(low, high), row["code"].replace("4", "8"))


def _eighths(random: Random, dtype: str, count: int) -> Array:
    """Over any scale that is a power of two, many of these are halfway between two integers."""
    return floats.rounded(random.integers(-80, 80, count) / 8, dtype)


def _conversion(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    given, shape, view = Operands(row["dtype"]), (12, 64), _VIEWS[row["view"]]
    if name == "quantize":
        x = given.new(shape, form=view)
        far = one_of(*(sign * 2.0**power for power in (5, 6, 7, 8, 9, 12) for sign in (1, -1)))
        classes = {"ties": _eighths, "ordinary": ordinary, "saturating": far}
    else:
        x = given.new(shape, floats.exhaustive, row["code"], view)
        classes = {"exact": exact, "ordinary": ordinary}
    output = op(name, x, *_parameters(given, shape, row))
    return given.cases(f"quantized/{name}", form, output, classes, level)


def _product(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    return _weighted(*_PRODUCTS[row["shape"]], row, form, level)


def _weighted(shape: Shape, rows: int, row: Row, form: str, level: Level) -> Iterator[Case]:
    given, bits = Operands(row["dtype"]), 4 if row["code"] == "uint4" else 8
    x = given.new(shape)
    role = {
        "extremes": integers.extremes,
        "exact": integers.anything,
        "ordinary": integers.anything,
    }
    stored, code = (rows, shape[-1] * bits // 8), row["code"].replace("4", "8")
    weights = given.new(stored, role, code, _VIEWS[row["view"]])
    parameters = _parameters(given, (rows, shape[-1]), row)
    output = op("quantized_matmul", x, weights, *parameters, bits=bits)
    classes = {"exact": one_of(-4, 4), "ordinary": ordinary, "extremes": exact}
    return given.cases("quantized/quantized_matmul", form, output, classes, level)
