"""What the graphs of several ops share: their inputs, their names, and data that stays exact."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, UNSIGNED, Array, Shape

from . import floats, integers
from .building import Values, on_graph
from .chains import name_of


class Operands:
    """Numbers the inputs of one graph, and remembers which need values of their own."""

    def __init__(self) -> None:
        self._inputs: list[tuple[Node, Values | None]] = []

    def new(self, shape: Shape, dtype: str, values: Values | None = None) -> Node:
        """Without `values`, it gets those of the case's class. A bool is either."""
        node = tensor(len(self._inputs), shape, dtype)
        self._inputs.append((node, integers.ordinary if dtype == "bool" else values))
        return node

    def cases(
        self, output: Node, form: str, classes: Mapping[str, Values], level: Level, name: str = ""
    ) -> Iterator[Case]:
        """A case for each class, named after the graph's ops and its first input's dtype."""
        inputs = {key: partial(self._arrays, values) for key, values in classes.items()}
        if all(own for _, own in self._inputs):  # then the classes would all be one
            inputs = {"ordinary": next(iter(inputs.values()))}
        prefix = f"fused/{name or name_of(output)}/{self._inputs[0][0].dtype}"
        return on_graph(prefix, form, output, inputs, level)

    def _arrays(self, values: Values, random: Random) -> list[Array]:
        return [
            (own or values)(random, node.dtype, node.size).reshape(node.shape)
            for node, own in self._inputs
        ]


def exact(random: Random, dtype: str, count: int) -> Array:
    """Small whole numbers other than zero, on which sums and products round nowhere."""
    values = [1, 2, 3, 4] if dtype in UNSIGNED else [-4, -3, -2, -1, 1, 2, 3, 4]
    return random.choice(np.array(values, dtype), count)


def positive(random: Random, dtype: str, count: int) -> Array:
    """A zero that should not be there wins a minimum."""
    return random.integers(1, 4, count).astype(dtype)


def negative(random: Random, dtype: str, count: int) -> Array:
    """A zero that should not be there wins a maximum. Unsigned values are the four greatest."""
    return random.integers(-4, -1, count).astype(dtype)


def ties(random: Random, dtype: str, count: int) -> Array:
    """Nearly all are 2, so that whole rows of two operands are often equal."""
    return random.choice(np.array([1, *[2] * 14, 3], dtype), count)


def ordinary(random: Random, dtype: str, count: int) -> Array:
    """Floats use every bit, so that a step in too little precision shows."""
    if dtype in FLOATS:
        return floats.uniform(random, dtype, count, -2, 2)
    return integers.ordinary(random, dtype, count)


def moved(name: str, x: Node, operands: Operands) -> Node:
    """A layout op that changes the last axis of `x`, which has two axes or more."""
    rank, length = len(x.shape), x.shape[-1]
    if name == "take":
        indices = operands.new((7,), "int32", partial(integers.between, low=0, high=length - 1))
        return op(name, x, indices, axis=-1)
    if name == "concatenate":
        return op(name, x, operands.new((*x.shape[:-1], 3), x.dtype), axis=-1)
    if name == "stack":
        return op(name, x, operands.new(x.shape, x.dtype), axis=-1)
    whole = [0] * (rank - 1)
    attrs: dict[str, dict[str, Any]] = {
        "pad": {"pad_width": [(0, 1)] * (rank - 1) + [(2, 1)]},
        "transpose": {"axes": (*range(1, rank), 0)},
        "slice": {"start": (*whole, 1), "stop": x.shape, "step": (*[1] * (rank - 1), 2)},
        "broadcast_to": {"shape": (3, *x.shape)},
        "reshape": {"shape": (x.size // 2, 2)},
        "flip": {"axis": -1},
        "tile": {"reps": (*[1] * (rank - 1), 3)},
        "roll": {"shift": 3},
        "triu": {"k": 1},
    }
    return op(name, x, **attrs.get(name, {}))
