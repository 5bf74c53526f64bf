"""What a compiler folds into a reduction's loop: epilogues, layouts, comparisons, other loops."""

from collections.abc import Callable, Iterator

import numpy as np

from conformance import Case, Node, Random, constant, op
from conformance.dtypes import Array, Shape
from conformance.generator import integers
from conformance.generator.builder import Builder, Classes, words
from conformance.generator.covering import Factors, Row, covering, in_groups_of
from conformance.generator.values import distinct, exact, negative, one_of, positive, ties, whole

from ..kit.shorthand import add, cast, fused, less, multiply, quick_if_new, subtract

Program = Callable[[Builder, Row], tuple[Node, Classes]]


def cases() -> Iterator[Case]:
    for program, factors in _PROGRAMS:

        def build(row: Row, program: Program = program) -> tuple[Builder, Node, Classes]:
            builder = Builder(row.get("dtype", "float32"))
            return builder, *program(builder, row)

        pairs, in_quick = in_groups_of(2, factors), set[object]()
        for row, (builder, output, classes) in covering(factors, pairs, build, program.__name__):
            form = words(*(value for name, value in row.items() if name not in ("dtype", "op")))
            yield from fused(builder, output, classes, form, quick_if_new(row.items(), in_quick))
    builder = Builder()
    output = op("matmul", op("softmax", builder.new((4, 6, 8)), axis=1), builder.new((8, 5)))
    yield from fused(builder, output, {"exact": exact}, "row-then-matmul")
    # This is a product only if the weights are the same for every row.
    for form, shape in {"shared-weights": (4,), "own-weights": (48, 4)}.items():
        builder = Builder()
        weighted = multiply(builder.new((1, 48, 4)), builder.known(shape))
        output = add(op("sum", weighted, axis=2), builder.known((48,)))
        yield from fused(builder, output, {"exact": exact}, form, name="multiply-sum-add")


_PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "matrices": ((8, 12), (12, 16)),
    "batched": ((3, 5, 8), (3, 8, 6)),
    "matrix-vector": ((10, 12), (12,)),
}
_AFTER: dict[str, Callable[[Node], Node]] = {
    "alone": lambda x: x,
    "first-axis": lambda x: op("max", x, axis=0),
    "all-axes": lambda x: op("sum", x),
}


def _epilogue(new: Builder, row: Row) -> tuple[Node, Classes]:
    x = op("matmul", *map(new.new, _PRODUCTS[row["product"]]))
    match row["epilogue"]:
        case "bias":
            x = add(x, new.new(x.shape[-1:]))
        case "activation":
            x = op("relu", add(x, new.new(x.shape[-1:])))
        case "scaled-sum":  # BLAS has this in one call: alpha A B + beta C
            x = add(multiply(x, -2), multiply(new.new(x.shape), 3))
        case "leading-bias":
            x = subtract(new.new((*x.shape[:-1], 1)), x)
    return _AFTER[row["after"]](x), {"exact": exact}


def _padding(new: Builder, row: Row) -> tuple[Node, Classes]:
    """Zero is not the identity of most reductions, and a narrow dtype has one of its own."""
    x = new.new((3, 5, 4))
    if row["side"] == "select-before":
        x = op("where", new.new(x.shape, dtype="bool"), x, constant(0, x.dtype))
    else:
        x = op(
            "pad",
            x,
            pad_width=[(0, 1), (0, 1), (2, 1)],
            value=0 if row["side"] == "pad-before" else 2,
        )
    classes = {"positive": positive, "negative": negative}
    return op(row["op"], x, axis=-1), classes | (
        {"wrapping": integers.anything} if new.dtype != "float32" else {}
    )


def _one_differs(random: Random, dtype: str, count: int) -> Array:
    return np.where(random.permutation(count), 2, 3).astype(dtype)


def _comparison(new: Builder, row: Row) -> tuple[Node, Classes]:
    is_whole = row["axes"] == "all-axes"
    x = op(row["comparison"], *(new.new((2, 3) if is_whole else (4, 6, 3)) for _ in range(2)))
    classes = {"exact": exact, "equal": one_of(2), "one-differs": _one_differs, "ties": ties}
    return op(row["op"], x, axis=None if is_whole else -1), classes


def _masked(new: Builder, row: Row) -> tuple[Node, Classes]:
    """The mask's type is wider or narrower than the data's, so their vectors differ in length."""
    x = new.new((19, 22))
    match row["mask"]:
        case "triangle":
            x = op("triu", x)
        case "chosen":
            x = op("where", less(new.new(x.shape, dtype="float32"), 0), x, constant(1, x.dtype))
        case "counted":
            x = cast(less(x, new.new(x.shape)), x.dtype)
            if row["op"] != "sum":
                raise ValueError("every row has both answers, so only a count tells them apart")
    return op(row["op"], x, axis=0 if row["axes"] == "first-axis" else 1), {"exact": whole(-99, 99)}


def _routed(new: Builder, row: Row) -> tuple[Node, Classes]:
    """Positions that one op finds and another follows, which may be rewritten as the values."""
    scores = new.new((3, 11))
    attrs: dict[str, dict[str, int]] = {"argmax": {"keepdims": True}, "argtopk": {"k": 4}}
    positions = op(row["op"], scores, axis=1, **attrs.get(row["op"], {}))
    table = scores if row["table"] == "of-the-scores" else new.new((3, 11))
    return op(row["lookup"], table, positions, axis=1), {"exact": distinct}


def _hoisted(new: Builder, row: Row) -> tuple[Node, Classes]:
    """A constant may leave the loop, but a negative factor turns a maximum into a minimum."""
    x = new.new((6, 5))
    x = multiply(x, -2) if row["constant"] == "hoisted-factor" else add(x, 3)
    return op(row["op"], x, axis=1), {"exact": exact}


def _two_loops(new: Builder, row: Row) -> tuple[Node, Classes]:
    x, first, second = new.new((4, 6, 6)), row["first"], row["second"]
    match row["arrangement"]:
        case "nested":
            output = op(second, op(first, x, axis=2), axis=1)
        case "fed-back":
            output = op(second, subtract(x, op(first, x, axis=2, keepdims=True)), axis=2)
        case "same-axis":
            output = subtract(op(first, x, axis=2), op(second, op("abs", x), axis=2))
        case arrangement:
            other = x if arrangement == "crossed-axes" else new.new((4, 9, 6))
            output = subtract(op(first, x, axis=2), op(second, other, axis=1))
    return output, {"exact": exact, "negative": negative}


_PROGRAMS: list[tuple[Program, Factors]] = [
    (
        _epilogue,
        {
            "product": tuple(_PRODUCTS),
            "epilogue": ("bias", "activation", "scaled-sum", "leading-bias"),
            "after": tuple(_AFTER),
        },
    ),
    (
        _padding,
        {
            "op": ("cumsum", "sum", "max", "min", "prod", "argmax"),
            "side": ("pad-before", "fill-before", "select-before"),
        },
    ),
    (_padding, {"dtype": ("int8", "uint8"), "op": ("max", "min", "prod"), "side": ("pad-before",)}),
    (
        _comparison,
        {
            "comparison": ("less_equal", "less", "equal", "not_equal", "greater", "greater_equal"),
            "op": ("all", "any"),
            "axes": ("all-axes", "last-axis"),
        },
    ),
    (
        _masked,
        {
            "dtype": ("int32", "int8", "float16", "int64"),
            "mask": ("triangle", "chosen", "counted"),
            "op": ("sum", "min", "max", "argmin"),
            "axes": ("first-axis", "last-axis"),
        },
    ),
    (
        _routed,
        {
            "op": ("argmax", "argsort", "argtopk"),
            "lookup": ("gather", "take"),
            "table": ("of-the-scores", "of-a-table"),
        },
    ),
    (
        _hoisted,
        {
            "op": ("max", "min", "sum", "argmax", "prod"),
            "constant": ("hoisted-factor", "hoisted-term"),
        },
    ),
    (
        _two_loops,
        {
            "arrangement": ("same-axis", "nested", "fed-back", "crossed-axes", "two-lengths"),
            "first": ("sum", "max"),
            "second": ("sum", "max", "prod"),
        },
    ),
]
