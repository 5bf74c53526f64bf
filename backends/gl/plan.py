"""Cuts a graph into dispatches, and chooses the buffers that they read and write."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from conformance import Graph, Node
from conformance.dtypes import ITEMSIZE
from conformance.ops import walk

from .lengths import Number, ceil_divide
from .lowering import lower
from .primitives import primitive, without_reshape
from .schedule import Schedule
from .shader import Shader
from .writers import WHOLE_SHADERS, write_body

_MAX_LOADS = 7  # of one shader. OpenGL promises eight buffers, and the output takes one.

_SCALARS = ("constant", "uniform")
_FREE = (*_SCALARS, "iota")  # to compute
_LOOP_FREE = {
    *(*_FREE, "reshape", "view", "lookup", "concatenate", "cast", "bitcast"),
    *("add", "subtract", "multiply", "square", "equal", "where"),
}


@dataclass(frozen=True)
class Step:
    """One dispatch. Its first buffer is written, and the others are read."""

    source: str
    uniforms: Mapping[str, Number]
    invocations: Number
    buffers: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """Buffers are numbered, and the graph's inputs come first."""

    schedule: Schedule
    steps: Sequence[Step]
    buffer_bytes: Sequence[Number]
    constants: Mapping[int, bytes]  # by buffer
    results: Sequence[int]  # the buffer of each of `Graph.results`, packed as NumPy has it
    lengths: Collection[Number]  # of all the nodes, including those that get no buffer


def plan(graph: Graph) -> Plan:
    schedule = Schedule.of(graph.seed)
    inputs, outputs, writes = lower(graph)
    roots = schedule.split([*outputs, *writes])
    outputs = _as_results(roots[: len(outputs)])
    writes = [_from_copies(write) for write in roots[len(outputs) :] if write.size != 0]

    # Every value is computed before the first write, so every read sees what was there before.
    nodes = walk([*outputs, *(arg for write in writes for arg in write.args)])
    stored = _choose_stored(nodes, schedule) | {*outputs}
    computed = [node for node in nodes if node in stored and node.op != "input" and node.size != 0]
    shaders = [(node, Shader(stored, schedule.group_size)) for node in (*computed, *writes)]
    invocations = [write_body(shader, node, schedule) for node, shader in shaders]

    tensors = [node for node in nodes if "data" in node.attrs]
    numbers, buffer_bytes = _assign_buffers([*inputs, *tensors, *outputs], shaders)
    steps = [
        Step(
            shader.source(),
            shader.uniforms | {"invocations": count},
            count,
            tuple(numbers[x] for x in (node, *shader.buffers)),
        )
        for (node, shader), count in zip(shaders, invocations, strict=True)
    ]
    results = [numbers[x] for x in outputs] + [x.attrs["index"] for x in graph.updated]
    constants = {numbers[node]: node.attrs["data"] for node in tensors}
    return Plan(schedule, steps, buffer_bytes, constants, results, {node.size for node in nodes})


def _copy(x: Node, **attrs: int) -> Node:
    return primitive("contiguous", [x], x.shape, x.dtype, **attrs)


def _as_results(outputs: Sequence[Node]) -> list[Node]:
    """Each gets a packed buffer of its own, which a later call may be given and update."""
    results: list[Node] = []
    for position, x in enumerate(map(without_reshape, outputs)):
        if ITEMSIZE[x.dtype] < 4:
            count = ceil_divide(x.size * ITEMSIZE[x.dtype], 4)
            x = primitive("pack", [x], (count,), "uint32", position=position)
        elif x.op == "input" or x in results:
            x = _copy(x, position=position)
        results.append(x)
    return results


def _from_copies(write: Node) -> Node:
    """A write reads only copies, since an input may have been written by the time that it runs."""
    return primitive("write", list(map(_copy, write.args)), write.shape, write.dtype, **write.attrs)


class _Fused(NamedTuple):
    """Upper bounds on what a shader takes on to compute one element of a node."""

    ops: int
    loads: int
    has_loop: bool


def _choose_stored(nodes: Sequence[Node], schedule: Schedule) -> set[Node]:
    """The nodes that get a buffer. The others are computed inside the shaders that use them."""
    stored: set[Node] = set()
    fused: dict[Node, _Fused] = {}

    def beneath(node: Node) -> _Fused:
        parts = [
            _Fused(0, 1, False) if without_reshape(arg) in stored else fused[arg]
            for arg in node.args
        ]
        ops, loads = sum(part.ops for part in parts), sum(part.loads for part in parts)
        return _Fused(ops, loads, any(part.has_loop for part in parts))

    for node in nodes:
        if node.op in ("input", "contiguous", *WHOLE_SHADERS):
            stored.add(node)
        inside = beneath(node)
        if node.op in ("tiled_matmul", "pack", "exchange"):
            stored.update(map(without_reshape, node.args))
        elif (
            inside.ops >= schedule.fused_ops
            or inside.loads > _MAX_LOADS
            # A loop inside a fold's own loop would multiply the trips.
            or (node.op in ("fold", "scan") and inside.has_loop)
        ):
            stored.update(x for x in map(without_reshape, node.args) if x.op not in _FREE)
        inside = beneath(node)
        # A node that reads no buffer counts as a load too, since it may yet be stored.
        loads = max(inside.loads, node.op not in _SCALARS)
        fused[node] = _Fused(inside.ops + 1, loads, inside.has_loop or node.op not in _LOOP_FREE)
    return stored


def _assign_buffers(
    lasting: Sequence[Node], shaders: Sequence[tuple[Node, Shader]]
) -> tuple[dict[Node, int], list[Number]]:
    """Each node's buffer, and each buffer's size.

    A node that is not `lasting` gives up its buffer after its last reader.
    """
    numbers = {node: number for number, node in enumerate(lasting)}
    sizes = [_bytes(node) for node in numbers]
    kept = set(numbers)
    last_readers = {x: node for node, shader in shaders for x in shader.buffers}
    free: dict[Number, list[int]] = defaultdict(list)
    for node, shader in shaders:
        if node.op == "write":
            numbers[node] = node.attrs["index"]
            continue
        if node not in kept and free[_bytes(node)]:
            numbers[node] = free[_bytes(node)].pop()
        elif node not in kept:
            numbers[node] = len(sizes)
            sizes.append(_bytes(node))
        for x in shader.buffers:
            if last_readers[x] == node and x not in kept:
                free[_bytes(x)].append(numbers[x])
    return numbers, sizes


def _bytes(node: Node) -> Number:
    """An input is packed, as NumPy has it. Any other buffer has whole words for each element."""
    itemsize = ITEMSIZE[node.dtype] if node.op == "input" else max(ITEMSIZE[node.dtype], 4)
    return 4 * ceil_divide(node.size * itemsize, 4)
