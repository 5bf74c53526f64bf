"""The shapes by which libraries choose among their kernels for products and convolutions."""

from collections.abc import Iterator
from itertools import product
from string import ascii_lowercase

from conformance import Case, op
from conformance.dtypes import Shape
from conformance.generator.builder import Builder, shape_name, words
from conformance.generator.covering import Row, covering, in_groups_of
from conformance.ops import OPS

from ..kit.applied import Applied

# With a length of 1 a matrix is a vector, and its strides no longer say whether it is transposed.
_THIN = [((1, 32), (32, 9)), ((9, 32), (32, 1)), ((9, 1), (1, 8)), ((1, 32), (32, 1))]
_BATCHES: list[tuple[Shape, Shape]] = [
    ((3, 1, 2, 4), (1, 5, 4, 6)),
    ((2, 3, 2, 4), (3, 4, 6)),
    ((1, 2, 4), (2, 1, 3, 4, 6)),
    ((3, 2, 0), (0, 5)),
    ((3, 0, 0), (0, 0)),
]
# The record's own equations have one diagonal, in the last two axes.
_DIAGONALS: dict[str, list[Shape]] = {
    "iij->ij": [(3, 3, 4)],
    "iji,j->ij": [(3, 4, 3), (4,)],
    "tiijj->ij": [(2, 3, 3, 4, 4)],
}
# Channels are packed in blocks of 4, 8 or 16, and within each group.
_CHANNELS = {
    "groups": ("g1", "g2", "g3"),
    "inputs": ("in1", "in2", "in8", "in17"),
    "outputs": ("out1", "out3", "out8", "out20"),
    "window": ("k1", "k3", "k5", "k11"),
}


def cases() -> Iterator[Case]:
    views = list(product(("", "transposed"), repeat=2))
    plain = [(shapes, ("", "")) for shapes in _BATCHES]
    for shapes, kinds in (*product(_THIN, views[1:]), *plain):
        new = Builder()
        node = op("matmul", *map(new.view, kinds, shapes))
        form = "-by-".join(map(words, kinds, map(shape_name, shapes)))
        yield from Applied(OPS["matmul"], new, node, node).cases(form, "standard", count=1)
    for equation, operands in _DIAGONALS.items():
        new = Builder()
        node = op("einsum", *map(new.new, operands), equation=equation)
        form = words("diagonal", *equation.partition("->")[0].split(","))
        yield from Applied(OPS["einsum"], new, node, node).cases(form, "standard", count=1)
    for row, each in covering(_CHANNELS, in_groups_of(2, _CHANNELS), _convolution, "channels"):
        yield from each.cases(words(*row.values()), "standard", count=1)


def _convolution(row: Row) -> Applied:
    groups, inputs, outputs, window = (int(each.lstrip(ascii_lowercase)) for each in row.values())
    new = Builder()
    x = new.new((1, groups * inputs, window + 1, window + 2))
    weight = new.known((groups * outputs, inputs, window, window))
    node = op("conv", x, weight, groups=groups)
    return Applied(OPS["conv"], new, node, node)
