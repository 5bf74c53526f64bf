"""Which of a graph's ops a rule is about."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from ..graph.graph import Graph
from ..graph.node import Node, walk
from ..ops import OPS, Composite, Elementwise, Movement
from ..support import globs
from . import expressions
from .entry import Deviation


@functools.cache
def is_named(name: str, wanted: tuple[str, ...]) -> bool:
    """Whether one of the globs matches an op's or a dtype's name, or there are none."""
    return not wanted or globs.matches(name, wanted)


def only_moves_data(node: Node) -> bool:
    return bool(node.args) and isinstance(OPS[node.op], Movement)


def is_elementwise(node: Node) -> bool:
    if node.is_leaf:
        return False
    return isinstance(OPS[node.op], Elementwise) or OPS[node.op].family == "cast"


class Selector:
    """Matches rules against one graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The graph's nodes, and those in the definitions of its composite ops."""
        nodes = list(self._graph.nodes)
        for node in nodes:
            if node.args and isinstance(record := OPS[node.op], Composite):
                steps = walk(record.forms(node.args, node.attrs), stop=node.args)
                nodes += [step for step in steps if step not in node.args]
        return nodes

    def fits(self, rule: Deviation) -> bool:
        """Whether the graph has the features, and the kind of update, that the rule asks for."""
        if not all(feature in self._graph.features for feature in rule.features):
            return False
        if not (rule.reads_through or rule.writes_through):
            return True
        return any(
            (reads := _ops_between(update.input, update.value))
            and _has_op(reads, rule.reads_through)
            and _has_op((view.op for view in update.views), rule.writes_through)
            for update in self._graph.updates
        )

    def selects_any(self, rule: Deviation) -> bool:
        return any(self.operands(rule, node) is not None for node in self.nodes)

    def operands(self, rule: Deviation, node: Node) -> Mapping[str, Node] | None:
        """What the names in the rule's formula stand for at this node. None: it is not selected."""
        if not (
            not node.is_leaf
            and is_named(node.op, rule.ops)
            and is_named(node.dtype, rule.result_dtypes)
            and any(is_named(arg.dtype, rule.dtypes) for arg in node.args or [node])
            and _has_neighbour(node, rule.after, lambda each: each.args)
            and _has_neighbour(node, rule.before, lambda each: self._users[each])
        ):
            return None
        if not rule.pattern:
            return dict(zip(expressions.OPERANDS, node.args, strict=False))
        patterns = map(expressions.parse, rule.pattern)
        return next((way for each in patterns for way in expressions.matches(each, node, {})), None)

    @functools.cached_property
    def _users(self) -> Mapping[Node, list[Node]]:
        users = defaultdict(list)
        for node in self._graph.nodes:
            for arg in node.args:
                users[arg].append(node)
        return users


def _ops_between(source: Node, root: Node) -> set[str]:
    """The ops on every way from `source` to `root`, both included. Empty if there is no way."""
    readers, views, names = set[Node](), {source}, set[str]()
    for node in walk([root]):
        if node == source or readers.intersection(node.args):
            readers.add(node)
            names.add(node.op)
        shapes = {arg.shape for arg in node.args if arg in views}
        if shapes and only_moves_data(node):
            views.add(node)
        elif shapes - {node.shape} and is_elementwise(node):
            names.add("broadcast_to")  # the op broadcasts a view by itself
    return names


def _has_op(names: Iterable[str], wanted: tuple[str, ...]) -> bool:
    return not wanted or any(is_named(name, wanted) for name in names if name != "input")


def _has_neighbour(
    node: Node, wanted: tuple[str, ...], beside: Callable[[Node], Iterable[Node]]
) -> bool:
    return not wanted or any(is_named(each.op, wanted) for each in _neighbours(node, beside))


def _neighbours(node: Node, beside: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """The nodes on one side. Compilers fuse across ops that only move data, so these look past."""
    waiting, seen = list(beside(node)), set()
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            yield each
            if only_moves_data(each):
                waiting += beside(each)


def stands_alone(node: Node) -> bool:
    """Whether nothing is computed on the way to this node."""
    earlier = _neighbours(node, lambda each: each.args)
    return not any(each.args and not only_moves_data(each) for each in earlier)
