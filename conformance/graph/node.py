"""Nodes, and the walks over them. None recurses, since a graph can be thousands of ops deep."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .dtypes import Shape, known_dtype
from .size import Size, sizes_in

T = TypeVar("T")


class Attributes(Mapping[str, Any]):
    """A node's attributes: a mapping that cannot change."""

    def __init__(self, **values: Any) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation. Build nodes with `tensor`, `constant` and `op`.

    The leaves are "input" (attribute `index`) and "constant" (attribute `value`, a Python scalar).
    Nodes that compute the same thing in the same way are equal.
    """

    op: str
    args: tuple["Node", ...]
    attrs: Mapping[str, Any]
    shape: Shape  # with every Size at its greatest
    dtype: str
    feature: str = ""  # that a backend must claim to be given this op
    writable: bool = False  # whether an update can be written through this op
    sizes: tuple[Size, ...] = field(init=False)  # those in its own attributes
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        attrs = {name: _for_digest(value) for name, value in self.attrs.items()}
        object.__setattr__(self, "sizes", tuple(sizes_in(list(attrs.values()))))
        text = repr((self.op, [arg.digest for arg in self.args], attrs, self.shape, self.dtype))
        text += "".join(f" {size.least} {size.greatest}" for size in self.sizes)
        digest = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
        object.__setattr__(self, "digest", digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __str__(self) -> str:
        definitions, (expression,) = as_text([self])
        return "; ".join([*definitions, expression])

    def __repr__(self) -> str:
        return f"<Node {self.op}: {self.dtype}{list(self.shape)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as a flat table, because pickle itself would recurse."""
        numbers = {node: number for number, node in enumerate(walk([self]))}
        table = [
            (n.op, [numbers[a] for a in n.args], n.attrs, n.shape, n.dtype, n.feature, n.writable)
            for n in numbers
        ]
        return _from_table, (table,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_leaf(self) -> bool:
        return self.op in ("input", "constant")


def _for_digest(value: Any) -> Any:
    if type(value) is float:  # by its bits, so that 0.0 is not -0.0 and a NaN equals itself
        return np.float64(value).tobytes()
    if type(value) is bytes and len(value) > 4096:  # a model's weight, whose `repr` would be slow
        return hashlib.sha256(value).digest()
    return value


def _from_table(table: Sequence[tuple[Any, ...]]) -> Node:
    nodes: list[Node] = []
    for name, args, *rest in table:
        nodes.append(Node(name, tuple(nodes[number] for number in args), *rest))
    return nodes[-1]


def tensor(index: int, shape: Sequence[int | Size], dtype: str) -> Node:
    """The graph's input number `index`, counted from 0."""
    varying = {"shape": tuple(shape)} if Size in map(type, shape) else {}
    greatest = tuple(int(n.at(n.greatest) if isinstance(n, Size) else n) for n in shape)
    if any(length < 0 for length in greatest):
        raise ValueError(f"the shape {tuple(shape)} has a negative length")
    return Node("input", (), Attributes(index=index, **varying), greatest, known_dtype(dtype))


def constant(value: float, dtype: str) -> Node:
    """A scalar that the backend sees when it compiles, rounded to `dtype`."""
    scalar = np.array(value, known_dtype(dtype)).item()
    return Node("constant", (), Attributes(value=scalar), (), dtype)


def walk(roots: Iterable[Node], stop: Collection[Node] = ()) -> list[Node]:
    """Every node once, each after its arguments. The walk does not go below those in `stop`."""
    ordered: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, arguments_done = pending.pop()
        if arguments_done or node in stop:
            ordered.setdefault(node)
        elif node not in ordered:
            pending.append((node, True))
            pending += ((arg, False) for arg in reversed(node.args))
    return list(ordered)


def evaluate(
    roots: Sequence[Node],
    step: Callable[[Node, list[T]], T],
    given: Mapping[Node, T] | None = None,
) -> list[T]:
    """The roots' values, where `step(node, arguments' values)` gives each node's.

    A value is dropped after its last use, so memory does not grow with the graph's depth.
    """
    values = dict(given or {})
    nodes = [node for node in walk(roots, values) if node not in values]
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    for node in nodes:
        values[node] = step(node, [values[arg] for arg in node.args])
        for arg in node.args:
            uses[arg] -= 1
            if not uses[arg]:
                del values[arg]
    return [values[root] for root in roots]


def as_text(roots: Sequence[Node]) -> tuple[list[str], list[str]]:
    """A definition such as "t1 = exp(a)" for each shared op, and an expression for each root."""
    uses = Counter([*roots, *(arg for node in walk(roots) for arg in node.args)])
    definitions: list[str] = []

    def expression(node: Node, args: list[str]) -> str:
        if node.op == "input":
            index = node.attrs["index"]
            return chr(ord("a") + index) if index < 26 else f"x{index}"
        if node.op == "constant":
            return repr(node.attrs["value"])
        attrs = [
            f"{name}={f'<{len(value)} bytes>' if isinstance(value, bytes) else value}"
            for name, value in node.attrs.items()
            if value is not False
        ]
        text = f"{node.op}({', '.join([*args, *attrs])})"
        if uses[node] == 1:
            return text
        definitions.append(f"t{len(definitions) + 1} = {text}")
        return f"t{len(definitions)}"

    return definitions, evaluate(roots, expression)
