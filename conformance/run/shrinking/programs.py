"""Simpler forms of an example that is more than one call of one function."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...graph.case import Call, Case, Result
from ...graph.graph import Graph
from ...graph.node import Node, evaluate, tensor
from ...graph.size import Size
from ...ops import OPS, bind, op
from .cropping import rewrite

Candidate = Callable[[], Case]

# A backend that follows the tinygrad ones takes bit 32 + k of a seed to leave out its choice k.
_SEED_MASKS = [1 << bit for bit in range(32, 40)]
_LENGTH_ATTRIBUTES = ("shape", "start", "stop")


def simpler_programs(example: Case) -> Iterator[Candidate]:
    """Each has one call, reused buffer, result or feature fewer."""
    graph = example.graph
    earlier = range(len(example.datasets) - 1)
    for dropped in [earlier] * (len(earlier) > 1) + [range(n, n + 1) for n in reversed(earlier)]:
        yield partial(_without_calls, example, dropped)
    for number, link in enumerate(example.calls):
        for index in link.reuse:
            yield partial(_without_reuse, example, number, index)
    if graph.sizes:
        yield partial(_with_fixed_sizes, example)
    elif example.calls and not any(link.reuse for link in example.calls):
        yield partial(replace, example, calls=())
    if graph.replay:
        yield partial(_with_graph, example, replay=False)
    if graph.fetch != "together":
        yield partial(_with_graph, example, fetch="together")
    if graph.seed is not None:
        for seed in (None, *(graph.seed | mask for mask in _SEED_MASKS)):
            yield partial(_with_graph, example, seed=seed)
    if graph.returns_tuple:
        for output in graph.outputs:
            yield partial(rewrite, example, output=output)
        for position in range(len(graph.outputs) + len(graph.updates)):
            yield partial(rewrite, example, without=position)


def shorter_programs(example: Case) -> Iterator[Candidate]:
    """Each shortens every axis of one length, or one size. That keeps updates and reuse fitting."""
    lengths = {n for node in example.graph.inputs for n in node.attrs.get("shape", node.shape)}
    for length in sorted((n for n in lengths if isinstance(n, int)), reverse=True):
        for shorter in _shorter(length):
            yield partial(_resized, example, partial(_shortened, length, shorter), {})
    for size in example.graph.sizes:
        for cap in (n for n in _shorter(size.greatest) if n >= size.least):
            yield partial(_resized, example, partial(_capped, size.name, cap), {size.name: cap})


def _shorter(length: int) -> list[int]:
    return sorted({n for n in (1, 2, 3, 4, 8, length // 2) if 0 < n < length})


def _without_calls(example: Case, dropped: range) -> Case:
    kept = [number for number in range(len(example.datasets)) if number not in dropped]

    def relinked(link: Call) -> Call:
        reuse: dict[int, Result | int] = {}
        for index, source in link.reuse.items():
            if not isinstance(source, Result):
                reuse[index] = source
            elif source.call in kept:
                reuse[index] = Result(kept.index(source.call), source.position)
        return Call(link.sizes, reuse)

    links = [relinked(example.calls[number]) for number in kept] if example.calls else ()
    return replace(example, inputs=[example.datasets[number] for number in kept], calls=links)


def _without_reuse(example: Case, number: int, index: int) -> Case:
    links = list(example.calls)
    reuse = {other: source for other, source in links[number].reuse.items() if other != index}
    links[number] = Call(links[number].sizes, reuse)
    return replace(example, calls=links)


def _with_graph(example: Case, **changes: Any) -> Case:
    return replace(example, graph=example.graph.replace(**changes))


def _with_fixed_sizes(example: Case) -> Case:
    graph = bind(example.graph, example.calls[-1].sizes if example.calls else {})
    return _fitted(example, graph, [Call(reuse=link.reuse) for link in example.calls])


def _shortened(length: int, shorter: int, value: Any) -> Any:
    """A number near the end of the axis, as in a slice that stops one short, moves with the end."""
    if isinstance(value, int) and length // 2 < value <= length:
        return max(0, value - (length - shorter))
    return value


def _capped(name: str, cap: int, value: Any) -> Any:
    return replace(value, greatest=cap) if isinstance(value, Size) and value.name == name else value


def _resized(example: Case, change: Callable[[Any], Any], caps: Mapping[str, int]) -> Case:
    def changed(value: Any) -> Any:
        return tuple(map(changed, value)) if isinstance(value, tuple) else change(value)

    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.op == "input":
            shape = changed(node.attrs.get("shape", node.shape))
            return tensor(node.attrs["index"], shape, node.dtype)
        if node.is_leaf:
            return node
        names = [name for name in node.attrs if caps or name in _LENGTH_ATTRIBUTES]
        new = op(node.op, *args, **{**node.attrs, **{n: changed(node.attrs[n]) for n in names}})
        if OPS[node.op].index_limits(new) != OPS[node.op].index_limits(node):
            raise ValueError("the indices may point past a shorter axis")
        return new

    links = [
        Call({name: min(n, caps.get(name, n)) for name, n in link.sizes.items()}, link.reuse)
        for link in example.calls
    ]
    return _fitted(example, example.graph.with_roots(evaluate(example.graph.roots, rebuilt)), links)


def _fitted(example: Case, graph: Graph, links: list[Call]) -> Case:
    """The example with this graph, and each array cut to fit it."""
    corners = [tuple(map(slice, node.shape)) for node in graph.inputs]
    calls = [
        [np.array(array[corner]) for array, corner in zip(inputs, corners, strict=True)]
        for inputs in example.datasets
    ]
    if [array.shape for array in calls[0]] != [node.shape for node in graph.inputs]:
        raise ValueError("an input has grown")
    return replace(example, graph=graph, inputs=calls, calls=links)
