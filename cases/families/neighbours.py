"""Arithmetic beside a product, which an optimiser folds into its weights, its bias or its scale.

Whether it may depends on the other operand: its shape, its side, and whether it is a constant.
"""

from collections.abc import Iterator

from conformance import Case, Node, op
from conformance.dtypes import Shape
from conformance.generator.builder import Builder, words
from conformance.generator.covering import Row, covering, in_groups_of
from conformance.generator.values import exact, one_of, whole

from ..kit.applied import EPILOGUES
from ..kit.shorthand import add, cast, fused, quick_if_new

# The results are square, so that an operand along the wrong axis would fit too.
_PRODUCTS: dict[str, tuple[str, Shape, Shape]] = {
    "matrices": ("matmul", (6, 5), (5, 6)),
    "one-column": ("matmul", (6, 5), (5, 1)),
    "batched": ("matmul", (6, 6, 5), (5, 6)),
    "images": ("conv", (1, 3, 5, 5), (4, 3, 2, 2)),
}
_FACTORS = {
    "product": tuple(_PRODUCTS),
    "op": ("add", "multiply", "subtract", "divide"),
    "shape": ("last-axis", "second-last-axis", "channels", "whole", "one", "wider"),
    "place": ("after", "after-a-bias", "before", "on-the-weight"),
    "source": ("constant", "input"),
    "side": ("right", "left"),
}
_POWERS_OF_TWO = one_of(-4, -2, -1, 1, 2, 4)  # so that quotients are exact


def cases() -> Iterator[Case]:
    groups = [*in_groups_of(2, _FACTORS), ("product", "op", "shape"), ("place", "op", "shape")]
    in_quick = set[object]()
    for row, (new, output) in covering(_FACTORS, groups, _with_a_neighbour, "neighbours"):
        level, name = quick_if_new(row.items(), in_quick), _PRODUCTS[row["product"]][0]
        yield from fused(new, output, {"exact": _POWERS_OF_TWO}, words(*row.values()), level, name)
    yield from _sums_of_products()
    yield from _of_converted_integers()
    yield from _empty_with_a_bias()


def _shape_beside(x: Node, name: str) -> Shape:
    return {
        "last-axis": x.shape[-1:],
        "second-last-axis": (x.shape[-2], 1),
        "channels": (*x.shape[-3:][:1], 1, 1),
        "whole": x.shape,
        "one": (1,) * (len(x.shape) + 1),
        "wider": tuple(3 if length == 1 else 1 for length in (1, *x.shape)[-4:]),
    }[name]


def _with_a_neighbour(row: Row) -> tuple[Builder, Node]:
    new, (name, shape, weight) = Builder(values=_POWERS_OF_TWO), _PRODUCTS[row["product"]]

    def step(place: str, x: Node) -> Node:
        if row["place"] != place:
            return x
        source = new.known if row["source"] == "constant" else new.new
        other = source(_shape_beside(x, row["shape"]))
        if (row["op"], row["side"]) == ("divide", "left") and place.startswith("after"):
            raise ValueError("the product may be zero")
        return op(row["op"], x, other) if row["side"] == "right" else op(row["op"], other, x)

    x = op(name, step("before", new.new(shape)), step("on-the-weight", new.known(weight)))
    if row["place"] == "after-a-bias":
        x = step("after-a-bias", EPILOGUES["plus-table"](new, x))
    return new, step("after", x)


def _sums_of_products() -> Iterator[Case]:
    """Either may become the other's accumulator. With an operand in common, they may be merged."""
    for product, (name, shape, weight) in _PRODUCTS.items():
        for form in ("two-products", "one-input-two-weights", "two-inputs-one-weight"):
            new = Builder()
            x, y = new.new(shape), new.known(weight)
            other = (
                x if "one-input" in form else new.new(shape),
                y if "one-weight" in form else new.known(weight, draw=1),
            )
            combined = "subtract" if "one" in form else "add"
            output = op(combined, op(name, x, y), op(name, *other))
            yield from fused(new, output, {"exact": exact}, words(product, form), name=name)


def _of_converted_integers() -> Iterator[Case]:
    """A kernel that takes narrow operands may absorb the casts."""
    for left, right in (("uint8", "int8"), ("int8", "int8"), ("bool", "uint8")):
        new = Builder()
        a, b = new.new((6, 5), dtype=left), new.new((5, 7), dtype=right)
        output = op("matmul", *(cast(cast(x, "int32"), "float32") for x in (a, b)))
        form = f"of-{left}-and-{right}"
        yield from fused(new, output, {"exact": whole(-128, 255)}, form, name="matmul")


def _empty_with_a_bias() -> Iterator[Case]:
    """With no terms, the answer is the bias."""
    for batch in ((), (3,)):
        for rows, terms in ((4, 0), (0, 4)):
            new = Builder()
            product = op("matmul", new.new((*batch, rows, terms)), new.new((*batch, terms, 5)))
            form = words("batched" if batch else "", "no-rows" if terms else "no-terms", "bias")
            yield from fused(
                new, add(product, new.new((5,))), {"exact": exact}, form, name="matmul"
            )
