"""Graphs of tensor operations: what a backend is asked to compile."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..ops import OPS
from .dtypes import DTYPES, Shape
from .protocol import Unsupported


class Attributes(Mapping[str, Any]):
    """A node's attributes: a mapping that cannot change."""

    def __init__(self, **values: Any) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Any:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. Build nodes with `tensor`, `constant` and `op`.

    The leaves are "input" (attribute `index`) and "constant" (attribute `value`, a Python scalar).
    Nodes that compute the same thing in the same way are equal.
    """

    op: str
    args: tuple["Node", ...]
    attrs: Mapping[str, Any]
    shape: Shape
    dtype: str
    _digest: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Floats go in by their bits, so that 0.0 is not -0.0 and a NaN equals itself.
        attrs = {
            k: np.float64(v).tobytes() if type(v) is float else v for k, v in self.attrs.items()
        }
        text = repr((self.op, [arg._digest for arg in self.args], attrs, self.shape, self.dtype))
        digest = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
        object.__setattr__(self, "_digest", digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __str__(self) -> str:
        if self.op == "input":
            index = self.attrs["index"]
            return chr(ord("a") + index) if index < 26 else f"x{index}"
        if self.op == "constant":
            return repr(self.attrs["value"])
        attrs = [f"{name}={value}" for name, value in self.attrs.items() if value is not False]
        return f"{self.op}({', '.join([*map(str, self.args), *attrs])})"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def tensor(index: int, shape: Sequence[int], dtype: str) -> Node:
    """The graph's input number `index`, counted from 0."""
    if any(length < 0 for length in shape):
        raise ValueError(f"the shape {tuple(shape)} has a negative length")
    return Node("input", (), Attributes(index=index), tuple(map(int, shape)), _known(dtype))


def constant(value: float, dtype: str) -> Node:
    """A scalar that the backend sees when it compiles, rounded to `dtype`."""
    scalar = np.array(value, _known(dtype)).item()
    return Node("constant", (), Attributes(value=scalar), (), dtype)


def op(name: str, *args: Node, **attrs: Any) -> Node:
    """Apply an op, as in `op("sum", x, axis=0)`. Raises ValueError if the arguments do not fit."""
    if name not in OPS:
        raise ValueError(f"there is no op named {name!r}")
    try:
        shape, dtype, attrs = OPS[name].infer(args, attrs)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from None
    return Node(name, args, Attributes(**attrs), shape, _known(dtype))


def _known(dtype: str) -> str:
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise ValueError(f"the dtype {dtype!r} is not one of these names: {', '.join(DTYPES)}")
    return dtype


@dataclass(frozen=True)
class Graph:
    """An immutable, hashable DAG with one output."""

    output: Node

    def __post_init__(self) -> None:
        indices = [node.attrs["index"] for node in self.inputs]
        if indices != list(range(len(indices))):
            raise ValueError(f"a graph's inputs are numbered 0, 1, 2 and so on, not {indices}")

    def __str__(self) -> str:
        inputs = ", ".join(f"{node}: {node.dtype}{list(node.shape)}" for node in self.inputs)
        return f"{self.output} where {inputs}"

    @property
    def digest(self) -> str:
        """A name for the graph that is the same in every process and on every platform."""
        return self.output._digest

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node once, each after its arguments."""
        ordered: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node not in ordered:
                for arg in node.args:
                    visit(arg)
                ordered[node] = None

        visit(self.output)
        return tuple(ordered)

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        """The input nodes, in the order of a kernel's arguments."""
        inputs = [node for node in self.nodes if node.op == "input"]
        return tuple(sorted(inputs, key=lambda node: node.attrs["index"]))

    @cached_property
    def ops(self) -> frozenset[str]:
        """The names of the ops used. Inputs and constants are not ops."""
        return frozenset(node.op for node in self.nodes if node.args)

    @cached_property
    def dtypes(self) -> frozenset[str]:
        return frozenset(node.dtype for node in self.nodes)

    def fold(
        self,
        table: Mapping[str, Callable[..., Any]],
        inputs: Sequence[Any],
        cast: Callable[[Any, str], Any] | None = None,
    ) -> Any:
        """Evaluate the graph, calling `table[node.op](*args, **node.attrs)` for each node.

        A constant is `table["constant"](value, dtype)` if the table has that, else a Python
        scalar. `cast(result, node.dtype)` is applied after each op. Raises `Unsupported`, before
        calling anything, if the table lacks an op.
        """
        if missing := self.ops - table.keys():
            raise Unsupported(f"no {', '.join(sorted(missing))}")
        values: dict[Node, Any] = {}
        for node in self.nodes:
            if node.op == "input":
                value = inputs[node.attrs["index"]]
            elif node.op == "constant":
                value = node.attrs["value"]
                if "constant" in table:
                    value = table["constant"](value, node.dtype)
            else:
                value = table[node.op](*(values[arg] for arg in node.args), **node.attrs)
                if cast is not None:
                    value = cast(value, node.dtype)
            values[node] = value
        return values[self.output]
