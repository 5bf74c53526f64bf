"""Cutting a graph down to the part that computes a window of its output.

Where an op allows it, the window keeps its values. Where it does not, as along softmax's axis, the
result is merely a smaller graph of the same ops, which serves a search just as well.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.dtypes import Array
from ..model.graph import Graph, Node, op, tensor

Box = tuple[range, ...]  # a window on each axis


@dataclass(frozen=True)
class Example:
    """A graph, and the inputs of each call to its kernel. The last call is the one judged."""

    graph: Graph
    calls: Sequence[Sequence[Array]]


@dataclass(frozen=True)
class Inner:
    """An axis of an op's first argument that no window on the op's output can shorten."""

    node: Node
    axis: int


def whole(node: Node) -> Box:
    return tuple(map(range, node.shape))


def narrowed(box: Box, axis: int, window: range) -> Box:
    return (*box[:axis], window, *box[axis + 1 :])


def inner_axes(graph: Graph) -> list[Inner]:
    inner = []
    for node in graph.nodes:
        axes: Sequence[int] = ()
        if "keepdims" in node.attrs or node.op == "take":
            axes = np.atleast_1d(node.attrs["axis"]).tolist()
        elif node.op in ("matmul", "matmul_wide"):
            axes = [len(node.args[0].shape) - 1]
        elif node.op in ("slice", "tile"):
            axes = range(len(node.shape))
        inner += [Inner(node, axis) for axis in axes]
    return inner


def rewrite(
    example: Example,
    output: Node | None = None,
    box: Box | None = None,
    inner: Mapping[Inner, range] | None = None,
    replace: Mapping[Node, Node | Sequence[Array]] | None = None,
) -> Example:
    """A smaller example. Raises ValueError if the ops do not allow it.

    `output` is the node that becomes the output, and `box` the window to keep of it. `replace`
    puts in a node's place another node, or a new input with an array for each call.
    """
    rewriter = _Rewriter(example, inner or {}, replace or {})
    output = output or example.graph.output
    graph = Graph(rewriter.crop(output, whole(output) if box is None else box))
    return Example(graph, rewriter.calls)


class _Rewriter:
    def __init__(
        self,
        example: Example,
        inner: Mapping[Inner, range],
        replace: Mapping[Node, Node | Sequence[Array]],
    ) -> None:
        self.calls: list[list[Array]] = [[] for _ in example.calls]
        self._inner = inner
        self._sources: dict[Node, Node | Sequence[Array]] = {
            node: [call[index] for call in example.calls]
            for index, node in enumerate(example.graph.inputs)
        }
        self._sources.update(replace)
        self._done: dict[tuple[Node, Box], Node] = {}

    def crop(self, node: Node, box: Box) -> Node:
        if (node, box) not in self._done:
            self._done[node, box] = self._crop(node, box)
        return self._done[node, box]

    def _crop(self, node: Node, box: Box) -> Node:
        source = self._sources.get(node)
        if isinstance(source, Node):
            return self.crop(source, box)
        if source is not None:
            index = tuple(slice(window.start, window.stop) for window in box)
            for call, array in zip(self.calls, source, strict=True):
                call.append(np.array(array[index], order="C"))
            return tensor(len(self.calls[0]) - 1, _shape(box), node.dtype)
        if not node.args:
            return node

        inner = {key.axis: window for key, window in self._inner.items() if key.node == node}
        if box == whole(node) and not inner:
            boxes: Sequence[Box | None] = [whole(arg) for arg in node.args]
            changes: dict[str, Any] = {}
        else:
            rule = _reduction if "keepdims" in node.attrs else _RULES.get(node.op, _elementwise)
            boxes, changes = rule(node, box, inner)
        pairs = zip(node.args, boxes, strict=True)
        args = [self.crop(arg, part) for arg, part in pairs if part is not None]
        if node.op == "take" and inner:
            self._wrap_indices(args[1], args[0].shape[node.attrs["axis"]])
        return op(node.op, *args, **{**node.attrs, **changes})

    def _wrap_indices(self, indices: Node, length: int) -> None:
        if indices.op != "input":
            raise ValueError("computed indices may point past a shorter axis")
        for call in self.calls:
            call[indices.attrs["index"]] = np.asarray(call[indices.attrs["index"]] % length)


# Each rule gives the window to keep of each argument (None drops it), and changed attributes.
_Plan = tuple[Sequence[Box | None], dict[str, Any]]
_Windows = Mapping[int, range]  # on inner axes


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def _broadcast(shape: Sequence[int], box: Box) -> Box:
    """The window of an operand of this shape, which is broadcast to the box's axes."""
    windows = box[len(box) - len(shape) :]
    return tuple(range(1) if n == 1 else w for n, w in zip(shape, windows, strict=True))


def _overlap(window: range, offset: int, length: int) -> range:
    """The part of an axis of this length, placed at `offset`, that is inside the window."""
    return range(max(window.start - offset, 0), min(window.stop - offset, length))


def _elementwise(node: Node, box: Box, inner: _Windows) -> _Plan:
    changes = {"shape": _shape(box)} if node.op == "broadcast_to" else {}
    return [_broadcast(arg.shape, box) for arg in node.args], changes


def _reduction(node: Node, box: Box, inner: _Windows) -> _Plan:
    reduced = np.atleast_1d(node.attrs["axis"]).tolist()
    kept = iter(w for axis, w in enumerate(box) if not (node.attrs["keepdims"] and axis in reduced))
    windows = enumerate(whole(node.args[0]))
    return [tuple(inner.get(axis, w) if axis in reduced else next(kept) for axis, w in windows)], {}


def _matmul(node: Node, box: Box, inner: _Windows) -> _Plan:
    x, y = node.args
    terms = inner.get(len(x.shape) - 1, range(x.shape[-1]))
    batch = list(box)
    columns = (batch.pop(),) if len(y.shape) > 1 else ()
    rows = (batch.pop(),) if len(x.shape) > 1 else ()
    x_batch, y_batch = (_broadcast(arg.shape[:-2], tuple(batch)) for arg in (x, y))
    return [(*x_batch, *rows, terms), (*y_batch, terms, *columns)], {}


def _transpose(node: Node, box: Box, inner: _Windows) -> _Plan:
    return [tuple(box[node.attrs["axes"].index(axis)] for axis in range(len(box)))], {}


def _flip(node: Node, box: Box, inner: _Windows) -> _Plan:
    for axis in node.attrs["axis"]:
        length = node.shape[axis]
        box = narrowed(box, axis, range(length - box[axis].stop, length - box[axis].start))
    return [box], {}


def _reshape(node: Node, box: Box, inner: _Windows) -> _Plan:
    """Any window of the right size will do; start near the element that the box starts with."""
    source, size = node.args[0].shape, math.prod(_shape(box))
    first = np.unravel_index(np.ravel_multi_index([w.start for w in box], node.shape), source)
    windows = []
    for length, start in zip(reversed(source), reversed(first), strict=True):
        count = next(n for n in range(min(length, size), 0, -1) if size % n == 0)
        size //= count
        begin = min(int(start), length - count)
        windows.append(range(begin, begin + count))
    return [tuple(reversed(windows))], {"shape": _shape(box)}


def _slice(node: Node, box: Box, inner: _Windows) -> _Plan:
    """What lies before and after the slice stays, since an offset is often the fault."""
    windows, starts, stops = [], [], []
    for axis, (window, length) in enumerate(zip(box, node.args[0].shape, strict=True)):
        start, stop, step = (node.attrs[name][axis] for name in ("start", "stop", "step"))
        dropped = (node.shape[axis] - len(window)) * step
        kept = range(window.start * step, window.start * step + length - dropped)
        stop -= dropped
        if axis in inner:
            kept = inner[axis]
            start, stop = start - kept.start, min(stop, kept.stop) - kept.start
        windows.append(kept)
        starts.append(start)
        stops.append(stop)
    return [tuple(windows)], {"start": starts, "stop": stops}


def _pad(node: Node, box: Box, inner: _Windows) -> _Plan:
    windows, widths = [], []
    for window, length, pair in zip(box, node.args[0].shape, node.attrs["pad_width"], strict=True):
        kept = _overlap(window, pair[0], length)
        if length and not kept:
            raise ValueError("only padding is left")
        before = len(_overlap(window, 0, pair[0]))
        windows.append(kept if length else range(0))
        widths.append((before, len(window) - before - len(kept)))
    return [tuple(windows)], {"pad_width": widths}


def _concatenate(node: Node, box: Box, inner: _Windows) -> _Plan:
    axis, offset = node.attrs["axis"], 0
    boxes = []
    for arg in node.args:
        kept = _overlap(box[axis], offset, arg.shape[axis]) if arg.shape[axis] else range(0)
        boxes.append(narrowed(box, axis, kept) if kept or not arg.shape[axis] else None)
        offset += arg.shape[axis]
    return boxes, {}


def _stack(node: Node, box: Box, inner: _Windows) -> _Plan:
    axis = node.attrs["axis"]
    rest = (*box[:axis], *box[axis + 1 :])
    return [rest if index in box[axis] else None for index in range(len(node.args))], {}


def _tile(node: Node, box: Box, inner: _Windows) -> _Plan:
    windows, reps = [], []
    for axis, (window, length) in enumerate(zip(box, node.args[0].shape, strict=True)):
        if len(window) < length:
            start = min(window.start % length, length - len(window))
            windows.append(range(start, start + len(window)))
            reps.append(1)
        else:
            windows.append(inner.get(axis, range(length)))
            reps.append(len(window) // length if length else node.attrs["reps"][axis])
    return [tuple(windows)], {"reps": reps}


def _take(node: Node, box: Box, inner: _Windows) -> _Plan:
    (x, indices), axis = node.args, node.attrs["axis"]
    end = axis + len(indices.shape)
    return [(*box[:axis], inner.get(axis, range(x.shape[axis])), *box[end:]), box[axis:end]], {}


def _triangle(node: Node, box: Box, inner: _Windows) -> _Plan:
    return [box], {"k": node.attrs["k"] + box[-2].start - box[-1].start}


_RULES = {
    "matmul": _matmul,
    "matmul_wide": _matmul,
    "transpose": _transpose,
    "flip": _flip,
    "reshape": _reshape,
    "slice": _slice,
    "pad": _pad,
    "concatenate": _concatenate,
    "stack": _stack,
    "tile": _tile,
    "take": _take,
    "triu": _triangle,
    "tril": _triangle,
}
