"""The search itself: calls, graph, shape, values. The package's docstring has an example."""

import hashlib
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...graph.case import Case
from ...graph.dtypes import FLOATS, Array
from ...graph.node import Node, evaluate
from ...ops import bind
from ...ops.crops import narrowed, whole
from ...oracle import Oracle
from ...support.limits import MAX_ELEMENTS
from ...worker import Worker
from .attempt import Attempt, Fault, attempt
from .cropping import Inner, inner_axes, rewrite
from .programs import Candidate, shorter_programs, simpler_programs

_FEW = 16  # elements, each of which is then worth simplifying by itself


class Shrinker:
    """`best` is always an attempt that shows the fault, so the search can stop at any time."""

    def __init__(self, worker: Worker, fault: Fault, first: Attempt) -> None:
        self.best = first
        self.attempts = 0
        self._worker = worker
        self._fault = fault
        self._deadline = math.inf
        self._tried = {_identity(first.example)}

    def shrink_graph(self, seconds: float, suspects: Collection[str] = ()) -> None:
        """Drop calls, features and ops, but keep the shapes and values. Raises TimeoutError.

        Each op among `suspects` is first tried alone, which usually saves the search.
        """
        self._deadline = time.monotonic() + seconds
        example = self.best.example
        nodes = [] if example.graph.sizes else example.graph.nodes
        any(self._accept(partial(_alone, example, node)) for node in nodes if node.op in suspects)
        before = None
        while self.best is not before:
            before = self.best
            self._exhaust(simpler_programs)
            self._exhaust(_smaller_graphs)

    def shrink(self, seconds: float) -> None:
        """Raises TimeoutError if the time runs out first."""
        self._deadline = time.monotonic() + seconds
        # An axis is often held up by another, or by an op, that goes later in the round.
        before = None
        while self.best is not before:
            before = self.best
            self._exhaust(simpler_programs)
            self._exhaust(_smaller_graphs)
            example = self.best.example
            if not (example.graph.returns_tuple or example.graph.sizes):
                self._shrink_shape()
            if example.graph.features or example.calls:
                self._exhaust(shorter_programs)
        self._simplify_values()

    def _exhaust(self, candidates: Callable[[Case], Iterator[Candidate]]) -> None:
        while any(map(self._accept, candidates(self.best.example))):
            pass

    def _accept(self, candidate: Candidate) -> bool:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        if max(node.size for node in self.best.example.graph.nodes) > MAX_ELEMENTS:
            return False  # the size is what such a case tests, and an attempt would take gigabytes
        try:
            example = candidate()
            if _weight(example) > _weight(self.best.example) or _identity(example) in self._tried:
                return False
            self._tried.add(_identity(example))
            outcome = attempt(self._worker, example, self.best.before)
        except ValueError:
            return False
        self.attempts += 1
        if self._fault.shown_by(outcome):
            self.best = outcome
        return self.best is outcome

    def _shrink_shape(self) -> None:
        example = self.best.example
        if example.graph.output.size > 1:
            box = tuple(range(i, i + 1) for i in self._fault.worst_index(self.best))
            self._accept(partial(rewrite, example, box=box))

        for axis in range(len(example.graph.output.shape)):
            example = self.best.example
            length, focus = example.graph.output.shape[axis], self._fault.worst_index(self.best)
            self._trim(length, focus[axis], partial(_output_window, example, axis))
        # Each rewrite makes new nodes, so the axes are looked up afresh.
        index = 0
        while index < len(axes := inner_axes(self.best.example.graph)):
            inner = axes[index]
            length = inner.node.args[0].shape[inner.axis]
            self._trim(length, 0, partial(_inner_window, self.best.example, inner))
            index += 1

    def _trim(self, length: int, focus: int, keep: Callable[[range], Case]) -> None:
        """Shorten an axis from both ends. Steps are powers of two, so a vector's tail stays one."""
        if length < 2 or self._accept(partial(keep, range(focus, focus + 1))):
            return
        window = range(length)
        step = 1 << (length - 1).bit_length() - 1
        while step:
            for shorter in (window[:-step], window[step:]):
                if shorter and self._accept(partial(keep, shorter)):
                    window = shorter
                    break
            else:
                step //= 2

    def _simplify_values(self) -> None:
        example = self.best.example
        for index, node in enumerate(example.graph.inputs):
            if example.calls and index in example.calls[-1].reuse:
                continue
            if node.size > _FEW:
                self._fill_with_ones(index, node.size)
            # The elements that could not be replaced by 1 trigger the fault.
            flat = self.best.example.datasets[-1][index].reshape(-1)
            with np.errstate(invalid="ignore"):
                telling = np.flatnonzero(flat != 1).tolist()
            for position in telling if len(telling) <= _FEW else ():
                span = range(position, position + 1)
                for value in _plainer(flat[position], node.dtype):
                    if self._accept(partial(_filled, self.best.example, index, span, value)):
                        break

    def _fill_with_ones(self, index: int, size: int) -> None:
        """Bisect for the few elements that matter, and give up when they are many."""
        spans = [range(size)]
        while 0 < len(spans) <= _FEW // 2:
            needed = [
                span
                for span in spans
                if not self._accept(partial(_filled, self.best.example, index, span, 1))
                and len(span) > 1
            ]
            spans = [half for s in needed for half in (s[: len(s) // 2], s[len(s) // 2 :])]


def _smaller_graphs(example: Case) -> Iterator[Candidate]:
    graph = example.graph
    steps = [n for n in graph.nodes if not n.is_leaf and (graph.returns_tuple or n != graph.output)]
    for node in steps:
        yield partial(rewrite, example, output=node)
    for node in reversed(steps) if not graph.sizes else ():
        yield partial(_with_values_given, example, [node])
    for node in steps:
        for arg in node.args:
            if (arg.shape, arg.dtype) == (node.shape, node.dtype):
                yield partial(rewrite, example, replace={node: arg})


def _with_values_given(example: Case, nodes: Sequence[Node]) -> Case:
    """The example with an input in each node's place, holding what the node should compute."""
    parts = {node: rewrite(example, output=node) for node in nodes}
    values = {
        node: [Oracle(part.graph, inputs).answers()[0] for inputs in part.datasets]
        for node, part in parts.items()
    }
    return rewrite(example, replace=values)


def _alone(example: Case, node: Node) -> Case:
    """Just this op, on the right values of its operands."""
    part = rewrite(example, output=node)
    return _with_values_given(part, [arg for arg in part.graph.output.args if not arg.is_leaf])


def _output_window(example: Case, axis: int, window: range) -> Case:
    return rewrite(example, box=narrowed(whole(example.graph.output), axis, window))


def _inner_window(example: Case, inner: Inner, window: range) -> Case:
    return rewrite(example, inner={inner: window})


def _filled(example: Case, index: int, span: range, value: float) -> Case:
    inputs = list(example.datasets[-1])
    inputs[index] = inputs[index].copy()
    with np.errstate(over="ignore"):
        inputs[index].reshape(-1)[span.start : span.stop] = value
    return replace(example, inputs=[*example.datasets[:-1], inputs])


def _plainer(scalar: Array, dtype: str) -> list[float]:
    """Values that are easier to read than this one, the easiest first."""
    if dtype == "bool":
        return []
    value = float(scalar) if dtype in FLOATS else int(scalar)
    if not math.isfinite(value):
        return [1]
    if dtype in FLOATS:
        rounded = [float(f"{value:.{digits}g}") for digits in (1, 2, 3)]
    else:  # toward zero, to stay inside the dtype
        units = [10**power for power in range(len(str(abs(value))) - 1, 0, -1)][:3]
        rounded = [int(abs(value)) // unit * unit * (1 if value > 0 else -1) for unit in units]
    options = list(dict.fromkeys([1, 2, *rounded, value]))
    return options[: options.index(value)]


def _weight(example: Case) -> int:
    """Counts a shared node at each use, as cropping may have to give each use its own copy."""
    graph = example.graph
    if graph.sizes and example.calls:  # a slice that starts at a size is shortest at its greatest
        graph = bind(graph, example.calls[-1].sizes)
    weights: list[int] = evaluate(graph.roots, lambda node, args: 1 + node.size + sum(args))
    return sum(weights)


def _identity(example: Case) -> tuple[object, ...]:
    data = hashlib.blake2b(b"".join(x.tobytes() for each in example.datasets for x in each))
    return example.graph, len(example.datasets), repr(example.calls), data.digest()
