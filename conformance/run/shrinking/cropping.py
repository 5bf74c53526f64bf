"""Cutting a graph down to the part that computes a window of its output.

Where an op allows it, the window keeps its values. Where it does not, as along softmax's axis, the
result is merely a smaller graph of the same ops, which serves a search just as well.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.case import Call, Case, Result
from ...graph.dtypes import Array
from ...graph.graph import Graph, Update
from ...graph.node import Node, tensor
from ...ops import OPS, op
from ...ops.crops import Box, shape_of, whole

_Part = tuple[Node, Box]


@dataclass(frozen=True)
class Inner:
    """An axis of an op's first argument that no window on the op's output can shorten."""

    node: Node
    axis: int


def inner_axes(graph: Graph) -> list[Inner]:
    steps = [node for node in graph.nodes if not node.is_leaf]
    return [Inner(node, axis) for node in steps for axis in OPS[node.op].inner_axes(node)]


def rewrite(
    example: Case,
    output: Node | None = None,
    box: Box | None = None,
    inner: Mapping[Inner, range] | None = None,
    replace: Mapping[Node, Node | Sequence[Array]] | None = None,
    without: int | None = None,
) -> Case:
    """A smaller example. Raises ValueError if the ops do not allow it.

    `output` is the node that becomes the only output, and `box` the window to keep of it.
    `replace` puts in a node's place another node, or a new input with an array for each call.
    `without` leaves out one of the outputs and updates, counted in that order.
    """
    graph, rewriter = example.graph, _Rewriter(example, inner or {}, replace or {})
    if output is None and box is None:
        kept = [n for n in range(len(graph.outputs)) if n != without]
        outputs = [rewriter.whole(graph.outputs[n]) for n in kept]
        updates = [
            Update(rewriter.whole(update.target), rewriter.whole(update.value))
            for n, update in enumerate(graph.updates, len(graph.outputs))
            if n != without
        ]
    else:
        output = output or graph.output
        kept = [n for n, node in enumerate(graph.outputs) if node == output][:1]
        outputs, updates = [rewriter.crop(output, whole(output) if box is None else box)], []
    new = graph.replace(outputs=outputs, updates=updates)

    positions = {old: position for position, old in enumerate(kept)}
    updated = {node.attrs["index"]: n for n, node in enumerate(new.updated, len(new.outputs))}
    for old, node in enumerate(graph.updated, len(graph.outputs)):
        if (index := rewriter.moved.get(node.attrs["index"])) in updated:
            positions[old] = updated[index]
    links = [_relinked(link, new, rewriter.moved, positions) for link in example.calls]
    return Case(example.id, new, rewriter.calls, calls=links)


def _relinked(
    link: Call, graph: Graph, inputs: Mapping[int, int], results: Mapping[int, int]
) -> Call:
    """What still applies of a call, given the new number of each input and result that is left."""
    reuse: dict[int, Result | int] = {}
    for index, source in link.reuse.items():
        if index in inputs and isinstance(source, Result) and source.position in results:
            reuse[inputs[index]] = Result(source.call, results[source.position])
        elif index in inputs and isinstance(source, int) and source in inputs:
            reuse[inputs[index]] = inputs[source]
    return Call({s.name: link.sizes[s.name] for s in graph.sizes if s.name in link.sizes}, reuse)


class _Rewriter:
    def __init__(
        self,
        example: Case,
        inner: Mapping[Inner, range],
        replace: Mapping[Node, Node | Sequence[Array]],
    ) -> None:
        self.calls: list[list[Array]] = [[] for _ in example.datasets]
        self.moved: dict[int, int] = {}  # each input's new number, by its old one
        self._inner = inner
        self._sources: dict[Node, Node | Sequence[Array]] = {
            node: [call[index] for call in example.datasets]
            for index, node in enumerate(example.graph.inputs)
        }
        self._sources.update(replace)
        self._done: dict[_Part, Node] = {}

    def whole(self, root: Node) -> Node:
        return self.crop(root, whole(root))

    def crop(self, root: Node, box: Box) -> Node:
        """A node that computes the window. A stack takes the place of recursion."""
        pending = [(root, box)]
        while pending:
            if (part := pending[-1]) not in self._done:
                needed, changes = self._needs(*part)
                if missing := [each for each in needed if each not in self._done]:
                    pending += reversed(missing)
                    continue
                self._done[part] = self._build(*part, [self._done[p] for p in needed], changes)
            pending.pop()
        return self._done[root, box]

    def _needs(self, node: Node, box: Box) -> tuple[list[_Part], dict[str, Any]]:
        """The windows of other nodes that this one needs, and its changed attributes."""
        source = self._sources.get(node)
        if source is not None or node.is_leaf:
            return [(source, box)] if isinstance(source, Node) else [], {}
        inner = {key.axis: window for key, window in self._inner.items() if key.node == node}
        if box == whole(node) and not inner:
            return [(arg, whole(arg)) for arg in node.args], {}
        boxes, changes = OPS[node.op].crop(node, box, inner)
        return [
            (x, part) for x, part in zip(node.args, boxes, strict=True) if part is not None
        ], changes

    def _build(self, node: Node, box: Box, args: list[Node], changes: Mapping[str, Any]) -> Node:
        source = self._sources.get(node)
        if isinstance(source, Node):
            return args[0]
        if source is not None:
            return self._new_input(node, box, source)
        if node.is_leaf:
            return node
        built, record = op(node.op, *args, **{**node.attrs, **changes}), OPS[node.op]
        for position, length in record.index_limits(built).items():
            if length < record.index_limits(node)[position]:
                self._wrap_indices(args[position], length)
        return built

    def _new_input(self, node: Node, box: Box, arrays: Sequence[Array]) -> Node:
        index = tuple(slice(window.start, window.stop) for window in box)
        for call, array in zip(self.calls, arrays, strict=True):
            call.append(np.array(array[index], order="C"))
        if node.op == "input":
            self.moved.setdefault(node.attrs["index"], len(self.calls[0]) - 1)
        shape = node.attrs["shape"] if node.op == "input" and node.sizes else shape_of(box)
        return tensor(len(self.calls[0]) - 1, shape, node.dtype)

    def _wrap_indices(self, indices: Node, length: int) -> None:
        if indices.op != "input":
            raise ValueError("computed indices may point past a shorter axis")
        for call in self.calls:
            call[indices.attrs["index"]] = np.asarray(call[indices.attrs["index"]] % length)
