"""Gradients of graphs in which one input has several uses, so that cotangents have to add up."""

from collections.abc import Callable, Iterator

from conformance import Case, Node, constant, op
from conformance.generator.builder import Builder
from conformance.generator.values import exact, one_of, ordinary, sprinkled, within

from ..kit.shorthand import add, multiply, part, subtract, transposed


def _cross_entropy(new: Builder, logits: Node) -> Node:
    labels = new.new((9, 1), within(0, 8), "int64")
    return op("mean", op("gather", op("log_softmax", logits), labels, axis=1))


# Each is a function of a square input.
_GRAPHS: dict[str, Callable[[Builder, Node], Node]] = {
    "residual": lambda _, x: add(x, multiply(op("relu", x), x)),
    "gram": lambda _, x: op("matmul", x, transposed(x)),
    "square": lambda _, x: multiply(x, x),
    "tied-maximum": lambda _, x: op("maximum", x, x),
    "with-its-transpose": lambda _, x: multiply(subtract(x, transposed(x)), x),
    "overlapping-views": lambda _, x: op("square", subtract(part(x, (0, 8)), part(x, (1, 9)))),
    # The condition depends on x, and passes no gradient.
    "masked": lambda _, x: op(
        "where", op("greater", x, constant(0.5, x.dtype)), op("square", x), op("negative", x)
    ),
    "between-limits": lambda _, x: op("clip", x, constant(-2, x.dtype), constant(1, x.dtype)),
    "cross-entropy": _cross_entropy,
}


def cases() -> Iterator[Case]:
    classes = {"exact": exact, "ordinary": ordinary, "zeros": sprinkled(exact, one_of(0), 5)}
    for form, function in _GRAPHS.items():
        builder = Builder()
        x = builder.new((9, 9))
        y = function(builder, x)
        output = op("gradient", y, x, builder.new(y.shape, exact))
        yield from builder.cases("gradient/chain", form, output, classes)
