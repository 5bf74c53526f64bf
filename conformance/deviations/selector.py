"""Where a recorded fault is: in which cases and graphs, and at which of their ops."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..graph.graph import Graph, Update
from ..graph.node import Node, walk
from ..ops import OPS, Composite
from ..ops.queries import is_derivative, is_elementwise, length_of, only_moves_data
from ..oracle.findings import Finding, Mismatches
from ..oracle.propagate import derivative_of
from ..support import globs
from . import expressions

Texts = tuple[str, ...]


class Scope:
    """The part of a graph that a finding is about: what `result` is computed from, or all of it."""

    def __init__(self, graph: Graph, result: Node | None = None) -> None:
        self.graph, self.features = graph, graph.features
        writes = [update for update in graph.updates if update.input == result]
        written = [node for update in writes for node in (update.target, update.value)]
        self.roots = [result, *written] if result else list(graph.roots)

    @staticmethod
    def of(wrong: Mismatches) -> "Scope":
        scope = Scope(wrong.graph, wrong.node)
        scope.features = wrong.features  # its graph is no longer dynamic
        return scope

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """Its nodes, those that define its composite ops, and the derivatives that it takes."""
        nodes = walk(self.roots)
        for node in nodes:
            if not node.args or is_derivative(node):
                continue
            if node.op == "gradient":
                nodes += [derivative_of(each) for each in walk(node.args[:1]) if each.args]
            if isinstance(record := OPS[node.op], Composite):
                steps = walk(record.forms(node.args, node.attrs), stop=node.args)
                nodes += [step for step in steps if step not in node.args]
        return nodes

    @functools.cached_property
    def _readers(self) -> Mapping[Node, list[Node]]:
        readers = defaultdict(list)
        for node in walk(self.roots):
            for arg in node.args:
                readers[arg].append(node)
        return readers

    def consumers(self, node: Node) -> Iterator[Node]:
        return _neighbours(node, lambda each: self._readers[each])

    @property
    def updates(self) -> list[Update]:
        """Those that write an input which this part reads."""
        return [update for update in self.graph.updates if update.input in self.nodes]


@dataclass(frozen=True)
class Selector:
    """Every key that is set must hold. A key's texts are alternatives, except for `features`."""

    # These are about the finding.
    cases: Texts = ()
    message: Texts = ()
    notes: Texts = ()
    # These are about the graph as a whole.
    features: Texts = ()
    reads_through: Texts = ()
    writes_through: Texts = ()
    reads_updated: bool = False
    # These pick out its ops.
    ops: Texts = ()
    dtypes: Texts = ()
    result_dtypes: Texts = ()
    pattern: Texts = ()
    after: Texts = ()
    before: Texts = ()
    length: tuple[float, float] | None = None
    differentiates: Texts = ()  # picks out the derivatives of ops, and not the ops

    @property
    def selects_graphs(self) -> bool:
        return bool(
            self.features or self.reads_through or self.writes_through or self.reads_updated
        )

    @property
    def selects_ops(self) -> bool:
        keys = self.ops, self.dtypes, self.result_dtypes, self.pattern, self.after, self.before
        return any((*keys, self.length, self.differentiates))

    def covers(self, case_id: str) -> bool:
        return not self.cases or _case_matcher(self.cases)(case_id) is not None

    def fits_finding(self, finding: Finding) -> bool:
        said = f"{finding.message}\n{finding.stderr}"
        if self.message and not any(text in said for text in self.message):
            return False
        return not self.notes or any(globs.matches(note, self.notes) for note in finding.notes)

    def fits_graph(self, scope: Scope | None) -> bool:
        if scope is None:
            return not self.selects_graphs
        if self.reads_updated and not _reads_another_updated(scope):
            return False
        needs_update = self.reads_through or self.writes_through
        has_update = not needs_update or any(map(self._fits_update, scope.updates))
        return has_update and scope.features.issuperset(self.features)

    def has_op_in(self, scope: Scope | None) -> bool:
        if scope is None or not self.selects_ops:
            return not self.selects_ops
        return any(self.match(node, scope) is not None for node in scope.nodes)

    def _fits_update(self, update: Update) -> bool:
        reads = _ops_between(update.input, update.value)
        return (
            bool(reads)
            and _has_name(reads - {"input"}, self.reads_through)
            and _has_name((view.op for view in update.views), self.writes_through)
        )

    def match(self, node: Node, scope: Scope) -> Mapping[str, Node] | None:
        """What the names in a formula stand for at this node. None if it is not selected."""
        if not (
            not node.is_leaf
            and is_named(node.op, self.ops)
            and _ends_in(self.pattern, node.op)
            and is_derivative(node) == bool(self.differentiates)
            and is_named(node.op, self.differentiates)
            and (not self.length or self.length[0] <= length_of(node) <= self.length[1])
            and is_named(node.dtype, self.result_dtypes)
            and _has_name((arg.dtype for arg in node.args or [node]), self.dtypes)
            and _has_name((each.op for each in producers(node)), self.after)
            and _has_name((each.op for each in scope.consumers(node)), self.before)
        ):
            return None
        if not self.pattern:
            return dict(zip(expressions.OPERANDS, node.args, strict=False))
        patterns = map(expressions.parse, self.pattern)
        return next((way for each in patterns for way in expressions.matches(each, node, {})), None)

    def __str__(self) -> str:
        """In words. It is empty if only `cases` or `message` is set."""
        words = []
        if self.selects_ops:
            lists = [
                ", ".join(each) for each in (self.ops + self.differentiates, self.pattern) if each
            ]
            words += ["the derivative of"] * bool(self.differentiates)
            words.append(" as in ".join(lists) or "any op")
        elif self.selects_graphs or self.notes:
            words.append("any result")
        conditions = {
            "of": self.dtypes,
            "to": self.result_dtypes,
            "after": self.after,
            "before": self.before,
            "in a graph with": self.features,
            "in an update that reads its own input through": self.reads_through,
            "in an update that reads its own input and writes through": self.writes_through,
            "where the kernel notes": self.notes,
        }
        words += [f"{word} {', '.join(names)}" for word, names in conditions.items() if names]
        words += ["in an update that reads what another writes"] * self.reads_updated
        if self.length:
            words.append(f"over {self.length[0]:,.0f} to {self.length[1]:,.0f} elements")
        return " ".join(words)


@functools.cache
def is_named(name: str, wanted: Texts) -> bool:
    """Whether one of the globs matches an op's or a dtype's name, or there are no globs."""
    return not wanted or globs.matches(name, wanted)


@functools.cache
def _ends_in(patterns: Texts, name: str) -> bool:
    """A quick test that rules out most nodes before any pattern is matched."""
    terms = map(expressions.parse, patterns)
    fits = (name, expressions.SELECTED_OP)
    return not patterns or any(not isinstance(x, expressions.Call) or x.op in fits for x in terms)


def _has_name(names: Iterable[str], wanted: Texts) -> bool:
    return not wanted or any(is_named(name, wanted) for name in names)


@functools.cache
def _case_matcher(cases: Texts) -> Callable[[str], object]:
    return globs.case_pattern(cases).match


def producers(node: Node) -> Iterator[Node]:
    return _neighbours(node, lambda each: each.args)


def _neighbours(node: Node, beside: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """The nodes on one side. Compilers fuse across ops that only move data, so this looks past."""
    waiting, seen = list(beside(node)), set()
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            yield each
            if only_moves_data(each):
                waiting += beside(each)


def _reads_another_updated(scope: Scope) -> bool:
    """As each update of a swap does."""
    updated = set(scope.graph.updated)
    return any((updated - {u.input}).intersection(walk([u.value])) for u in scope.updates)


def _ops_between(source: Node, root: Node) -> set[str]:
    """The ops on every path from `source` to `root`, both included. Empty if there is no path."""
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
