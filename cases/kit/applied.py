"""An op in the circumstance that a row describes, with the input classes that suit the op."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from conformance import Case, Level, Node, Random, op
from conformance.dtypes import Shape
from conformance.generator import roles
from conformance.generator.builder import Builder, Classes, words
from conformance.generator.values import exact
from conformance.ops import Op, Operand

from . import inputs


def _per_channel(x: Node) -> Shape:
    """Of a layer's bias or scale: along an image's channels, or else along the last axis."""
    return (x.shape[1], *(1 for _ in x.shape[2:])) if len(x.shape) > 3 else x.shape[-1:]


# What an optimiser merges into a layer's kernel. None of them needs to know the values.
EPILOGUES: dict[str, Callable[[Builder, Node], Node]] = {
    "": lambda _, x: x,
    "plus-tensor": lambda new, x: op("add", x, new.new(x.shape, exact, x.dtype)),
    "plus-table": lambda new, x: op("add", x, new.known(_per_channel(x), exact, x.dtype)),
    "times-table": lambda new, x: op("multiply", x, new.known(_per_channel(x), exact, x.dtype)),
    "relu": lambda _, x: op("relu", x),
}


def usual_dtype(record: Op) -> str:
    return next(name for name in ("float32", "int32", *record.dtypes) if name in record.dtypes)


def usual_options(record: Op) -> dict[str, str]:
    return {name: next(iter(domain)) for name, domain in record.options.items()}


def usual_shape(record: Op) -> Shape:
    return next(iter(record.shapes.values()))


def prefix(node: Node, family: str) -> str:
    """The `family/op` of an id. A cast is named for its target."""
    names = {"cast": f"to_{node.dtype}", "bitcast": f"bitcast_to_{node.dtype}"}
    return f"{family}/{names.get(node.op, node.op)}"


def first(classes: Classes, count: int | None) -> Classes:
    return dict(itertools.islice(classes.items(), count))


class Applied(NamedTuple):
    """An op's node, and the output of the graph around it."""

    record: Op
    builder: Builder
    node: Node
    output: Node

    def cases(
        self, form: str, level: Level, classes: Classes | None = None, count: int | None = None
    ) -> Iterator[Case]:
        """A case for each class that suits the op, or for the first `count` of them."""
        chosen = first(inputs.classes(self.node) if classes is None else classes, count)
        name = prefix(self.node, self.record.family)
        return self.builder.cases(name, form, self.output, chosen, level, subject=self.node)


def applied(record: Op, dtype: str, shape: Shape, row: Mapping[str, str] = {}) -> Applied:
    """Options that the row leaves out are the usual ones. Raises ValueError."""
    builder, row = Builder(dtype), {**usual_options(record), **row}
    node = roles.apply(builder, record, Operand(shape, dtype), Random(record.name), row)
    return Applied(record, builder, node, EPILOGUES[row.get("reader", "")](builder, node))


def form_of(row: Mapping[str, str]) -> str:
    """A row in words, such as "1d-s2-padded-a-constant-b-relu"."""
    return words(
        *(
            words(value, name) if value and name in tuple(roles.OPERANDS) else value
            for name, value in row.items()
            if name != "dtype"
        )
    )
