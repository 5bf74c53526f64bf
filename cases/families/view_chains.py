"""Seeded chains of layout ops with reshapes between them, and selections by position.

A compiler turns these into quotients, remainders and masks on an index, and then simplifies them by
the index's range. An error of one at the end of a range moves a single element.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from conformance import Case, Graph, Node, Random, constant, op, tensor
from conformance.generator import integers
from conformance.generator.builder import Builder

from ..kit.shorthand import case, fused, standard_if, with_constant

_CHAINS, _STANDARD_CHAINS = 160, 32
_STEPS = 3  # each is a layout op and a reshape
_SHAPES = [(2, 3, 4), (6, 5), (4, 9), (3, 2, 2, 3), (7, 4), (2, 16)]
_LENGTH = 12


def cases() -> Iterator[Case]:
    for seed in range(_CHAINS):
        random = Random(f"view chain {seed}")
        x = tensor(0, random.pick(_SHAPES), "int32")
        for _ in range(_STEPS):
            x = _reshaped(_moved(x, random), random)
        graph, level = Graph(op("contiguous", x)), standard_if(seed < _STANDARD_CHAINS)
        yield case(f"layout/reshape/int32/chain-seed{seed}", graph, level=level)
    yield from _by_position()


def _moved(x: Node, random: Random) -> Node:
    rank = len(x.shape)
    axis = random.pick([axis for axis in range(rank) if x.shape[axis] > 1] or [0])

    def on_axis(value: object, otherwise: object) -> list[object]:
        return [value if each == axis else otherwise for each in range(rank)]

    start = min(random.pick([0, 1]), x.shape[axis] - 1)
    steps: dict[str, dict[str, Any]] = {
        "transpose": {"axes": random.permutation(rank).tolist()},
        "flip": {"axis": axis},
        "roll": {"shift": random.pick([1, -1, 2]), "axis": axis},
        "pad": {"pad_width": on_axis(random.pick([(1, 0), (0, 1), (2, 1)]), (0, 0))},
        "slice": {"start": on_axis(start, 0), "stop": x.shape, "step": on_axis(2 - start, 1)},
        "tile": {"reps": on_axis(2, 1)},
    }
    name = random.pick([*steps, "pad", "slice"])
    return op(name, x, **steps[name])


def _reshaped(x: Node, random: Random) -> Node:
    """To two or three axes, whose lengths need not divide the old ones."""
    shape, left = [], x.size
    for _ in range(random.pick([1, 2])):
        shape.append(random.pick([n for n in range(2, left) if left % n == 0] or [1]))
        left //= shape[-1]
    return op("reshape", x, shape=(*shape, left))


def _by_position() -> Iterator[Case]:
    """Sums under a mask on the position, which a compiler may turn into a formula or one load."""
    groups: dict[str, Callable[[Node, Node, Node], Sequence[Node]]] = {
        "less": _counted,
        "equal": _picked,
    }
    for name, terms in groups.items():
        builder = Builder("int32")
        data = builder.new((1, _LENGTH))
        limits = partial(integers.between, low=-3, high=_LENGTH + 3)
        limit = builder.new((61, 1), limits)
        ones = op("broadcast_to", constant(1, "int32"), shape=(1, _LENGTH))
        position = with_constant("subtract", op("cumsum", ones, axis=1), 1)
        output = op("stack", *(op("sum", term, axis=1) for term in terms(position, limit, data)))
        classes = {"ordinary": partial(integers.between, low=1, high=9)}
        yield from fused(builder, output, classes, "by-position", "standard", f"{name}-sum")


def _counted(position: Node, limit: Node, data: Node) -> list[Node]:
    few = with_constant("remainder", limit, 4)
    shifted = [op("add", position, by) for by in (few, data, position)]
    scaled = [op("multiply", position, by) for by in (few, with_constant("add", few, 1), data)]
    masks = [op("less", each, limit) for each in (position, *shifted, *scaled)]
    masks.append(op("greater", position, with_constant("remainder", limit, _LENGTH)))
    masks.append(op("less", position, with_constant("remainder", limit, _LENGTH + 1)))
    masks.append(op("logical_and", op("greater_equal", position, few), masks[0]))
    return [op("where", mask, limit, constant(0, "int32")) for mask in masks]


def _picked(position: Node, limit: Node, data: Node) -> list[Node]:
    indices = [limit, *(with_constant("remainder", limit, n) for n in (_LENGTH, _LENGTH + 1))]
    pairs = [(position, index) for index in (*indices, with_constant("subtract", indices[1], 1))]
    pairs += [
        (with_constant(name, position, 2), limit) for name in ("add", "multiply", "floor_divide")
    ]
    return [op("where", op("equal", *pair), data, constant(0, "int32")) for pair in pairs]
