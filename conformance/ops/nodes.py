"""Building nodes from ops, and graphs from other graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..graph.dtypes import known_dtype
from ..graph.graph import Graph
from ..graph.node import Attributes, Node, evaluate, tensor
from ..graph.size import sizes_in, with_sizes
from ..support.discovery import suggestion
from .registry import OPS


def op(name: str, *args: Node, **attrs: Any) -> Node:
    """Apply an op, as in `op("sum", x, axis=0)`. Raises ValueError if the arguments do not fit."""
    if name not in OPS:
        raise ValueError(f"there is no op named {name!r}.{suggestion(name, OPS)}".rstrip("."))
    record = OPS[name]
    if strays := [arg for arg in args if not isinstance(arg, Node)]:
        raise ValueError(f"{name}: an operand is a node, not {strays[0]!r}; see `constant`")
    varying = {key: _as_tuples(value) for key, value in attrs.items() if any(sizes_in(value))}
    try:
        greatest = {key: with_sizes(value, {}) for key, value in varying.items()}
        shape, dtype, attrs = record.infer(args, attrs | greatest)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from None
    normal = Attributes(**attrs | varying)
    return Node(name, args, normal, shape, known_dtype(dtype), record.feature, record.writable)


def with_operands(node: Node, args: Sequence[Node]) -> Node:
    """The same op and attributes on these operands. A leaf is returned as it is."""
    return node if tuple(args) == node.args else op(node.op, *args, **node.attrs)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


def bind(graph: Graph, sizes: Mapping[str, int]) -> Graph:
    """The graph with a value for each of its sizes, and so with fixed shapes."""

    def bound(node: Node, args: list[Node]) -> Node:
        attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
        if node.op == "input":
            return tensor(attrs["index"], attrs.get("shape", node.shape), node.dtype)
        return node if node.is_leaf else op(node.op, *args, **attrs)

    return graph.with_roots(evaluate(graph.roots, bound)) if graph.sizes else graph
