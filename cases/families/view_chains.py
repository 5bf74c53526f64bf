"""Seeded chains of layout ops with reshapes between them.

A compiler turns these into quotients, remainders and masks on an index, and then simplifies them by
the index's range. An error of one at the end of a range moves a single element.
"""

from collections.abc import Iterator
from typing import Any

from conformance import Case, Graph, Node, Random, op, tensor

from ..kit.shorthand import case, standard_if

_CHAINS, _STANDARD_CHAINS = 240, 80
_STEPS = 3  # each is a layout op and a reshape
_SHAPES = [(2, 3, 4), (6, 5), (4, 9), (3, 2, 2, 3), (7, 4), (2, 16)]


def cases() -> Iterator[Case]:
    for seed in range(_CHAINS):
        random = Random(f"view chain {seed}")
        x = tensor(0, random.pick(_SHAPES), "int32")
        for _ in range(_STEPS):
            x = _reshaped(_moved(x, random), random)
        graph, level = Graph(op("contiguous", x)), standard_if(seed < _STANDARD_CHAINS)
        yield case(f"layout/reshape/int32/chain-seed{seed}", graph, level=level)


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
