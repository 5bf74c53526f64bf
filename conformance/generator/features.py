"""Giving a program a feature: replay, a schedule, a size at each call, or several devices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..graph.case import Call
from ..graph.node import Node, evaluate, tensor
from ..graph.size import Size
from ..ops import op
from ..ops.nodes import with_operands
from .growth import Program, with_inputs

_LENGTH_ATTRIBUTES = ("shape", "stop")
_VIEWS = ("slice", "transpose", "reshape", "flip", "broadcast_to")


def replayed(program: Program) -> Program:
    """A JIT usually runs its first call plainly and captures its second, so there are three."""
    graph = program.graph.replace(replay=True)
    return replace(program, graph=graph, calls=program.calls or [Call()] * 3)


def scheduled(program: Program, seed: int) -> Program:
    return replace(program, graph=program.graph.replace(seed=seed))


def with_strided_arguments(program: Program) -> Program:
    """Each view of an input is taken before the call, and not inside the compiled function."""
    graph, views = program.graph, set(program.graph.inputs)
    for node in graph.nodes:
        if node.op in _VIEWS and node.args[0] in views and node not in graph.outputs:
            views.add(node)

    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node in views or not args:
            return node
        passed = [op("strided_argument", x) if x in views and x.args else x for x in args]
        return with_operands(node, passed)

    return replace(program, graph=graph.with_roots(evaluate(graph.roots, rebuilt)))


def with_scalar_arguments(program: Program) -> Program:
    """Each input of one element is passed by value."""

    def by_value(x: Node) -> Node:
        if x.size != 1:
            return x
        return op("scalar_argument", tensor(x.attrs["index"], (), x.dtype))

    graph = program.graph.with_roots(with_inputs(program.graph.roots, by_value))
    arrays = [array.reshape(x.shape) for array, x in zip(program.arrays, graph.inputs, strict=True)]
    return replace(program, graph=graph, arrays=arrays)


def transferred(program: Program) -> Program:
    """Every input goes to a second device."""
    roots = with_inputs(program.graph.roots, lambda x: op("transfer", x, device=1))
    return replace(program, graph=program.graph.with_roots(roots))


def sharded(program: Program, length: int, devices: int) -> Program:
    """Each input is split along its first axis of this length, or else copied to every device."""

    def split(x: Node) -> Node:
        axis = x.shape.index(length) if length in x.shape else None
        return op("shard", x, axis=axis, devices=devices)

    return replace(program, graph=program.graph.with_roots(with_inputs(program.graph.roots, split)))


def dynamic(program: Program, length: int) -> Program:
    """Every axis of this length gets a size that each call gives. Raises ValueError if it cannot.

    The size goes as low as the ops and the data allow.
    """
    for least in (0, 1, length // 2):
        size = Size("n", least, length)
        # The first two differ from the ends, so that a JIT which keeps either size is wrong.
        sizes = [length - 2, max(least, 2), length, least]
        graph = program.graph.with_roots(_with_size(program.graph.roots, size))
        candidate = replace(program, graph=graph, calls=[Call({"n": n}) for n in sizes])
        if graph.sizes and candidate.can_take(program.arrays):
            return candidate
    raise ValueError(f"the axes of length {length} cannot vary")


def _with_size(roots: Sequence[Node], size: Size) -> list[Node]:
    def sized(lengths: Sequence[int]) -> tuple[Any, ...]:
        return tuple(size if n == size.greatest else n for n in lengths)

    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.op == "input":
            return tensor(node.attrs["index"], sized(node.shape), node.dtype)
        if not node.args:
            return node
        attrs = {k: sized(v) if k in _LENGTH_ATTRIBUTES else v for k, v in node.attrs.items()}
        return op(node.op, *args, **attrs)

    return evaluate(roots, rebuilt)
