"""Graphs whose inputs have different roles, such as data, indices and scales."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from conformance import Case, Graph, Level, Node, Random, tensor
from conformance.dtypes import FLOATS, Array, Shape
from conformance.ops import tensor_constant

from . import floats, integers
from .building import Values
from .forms import Form

# How to fill one input: always in one way, or in a way for each class that differs from the usual.
Role = Values | Mapping[str, Values]


class Operands:
    """Numbers a graph's inputs as they are made, and remembers how to fill each."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self._roles: list[Role] = []

    def new(
        self, shape: Shape, role: Role | None = None, dtype: str = "", form: Form = tensor
    ) -> Node:
        node = form(len(self._roles), shape, dtype or self.dtype)
        if node.op != "tensor_constant":
            self._roles.append(role or {})
        return node

    def cases(
        self,
        name: str,
        form: str,
        output: Node | Graph,
        classes: Mapping[str, Values],
        level: Level = "standard",
    ) -> Iterator[Case]:
        """A case for each class, named `name/dtype/form-class`. The first may be a smoke case."""
        graph = Graph(output) if isinstance(output, Node) else output
        for label, usual in classes.items():
            each = [role if callable(role) else role.get(label, usual) for role in self._roles]
            variant = f"{form}-{label}" if form else label
            yield Case(f"{name}/{self.dtype}/{variant}", graph, partial(_fill, graph, each), level)
            level = "standard" if level == "smoke" else level


def _fill(graph: Graph, each: Sequence[Values], random: Random) -> list[Array]:
    pairs = zip(graph.inputs, each, strict=True)
    return [values(random, node.dtype, node.size).reshape(node.shape) for node, values in pairs]


def words(*parts: object) -> str:
    """A form's name, from the parts that are not empty."""
    return "-".join(str(part) for part in parts if part)


def by_level(standard: Sequence[str], others: Sequence[str]) -> list[tuple[Level, Sequence[str]]]:
    """The dtypes to cover at each level."""
    return [("standard", standard), ("full", [each for each in others if each not in standard])]


def exact(random: Random, dtype: str, count: int) -> Array:
    """Small integers. None is zero, so every term of a sum shows."""
    sizes = random.integers(1, 4, count)
    signs = 1 if dtype.startswith("u") else random.choice(np.array([-1, 1]), count)
    return ordinary(random, dtype, count) if dtype == "bool" else (sizes * signs).astype(dtype)


def within(low: float, high: float) -> Values:
    def values(random: Random, dtype: str, count: int) -> Array:
        if dtype in FLOATS:
            return floats.uniform(random, dtype, count, low, high)
        return integers.between(random, dtype, count, int(low), int(high))

    return values


def ordinary(random: Random, dtype: str, count: int) -> Array:
    return (within(-2, 2) if dtype in FLOATS else integers.ordinary)(random, dtype, count)


def distinct(random: Random, dtype: str, count: int) -> Array:
    """Integers that tell positions apart, as far as the dtype can."""
    if dtype == "bool":
        return ordinary(random, dtype, count)
    period = 251 if dtype in ("int8", "uint8", "bfloat16") else 2039
    return np.asarray(random.permutation(count) % period - period // 2).astype(dtype)


def one_of(*values: float) -> Values:
    return lambda random, dtype, count: floats.shuffled(random, np.array(values, dtype), count)


def sprinkled(background: Values, needles: Values, one_in: int) -> Values:
    """A few elements, and at least one, are from `needles`."""

    def values(random: Random, dtype: str, count: int) -> Array:
        data, places = background(random, dtype, count), random.permutation(count)[::one_in]
        data[places] = needles(random, dtype, places.size)
        return data

    return values


def known(values: Values = exact) -> Form:
    """The form of an operand that is a tensor constant."""

    def form(_: int, shape: Shape, dtype: str) -> Node:
        random = Random(f"constant {shape} {dtype}")
        return tensor_constant(values(random, dtype, int(np.prod(shape))).reshape(shape))

    return form
