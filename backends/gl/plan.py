"""Cuts a graph into dispatches, and writes the shader of each."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from conformance import Graph, Node, op
from conformance.dtypes import ITEMSIZE

from . import library
from .elementwise import combination
from .lowering import lower
from .primitives import CHUNK, TILE_COLUMNS, TILE_ROWS, ceil_divide, primitive
from .representation import bits_type
from .shader import Shader

# What one shader may fuse. OpenGL promises eight buffers, and the output takes one. The longest
# loop of an op is a float64 fmod's 2,100 trips, so this many ops stay inside llvmpipe's limit.
_MAX_LOADS = 7
_MAX_OPS = 24

_SCALARS = ("constant", "uniform")
_LOOP_FREE = (*_SCALARS, "iota", "reshape", "view", "cast", "bitcast", "multiply", "square")


@dataclass(frozen=True)
class Step:
    """One dispatch. It fills the buffer of `writes` from those of `reads`."""

    source: str
    uniforms: Mapping[str, int]
    invocations: int
    reads: tuple[Node, ...]
    writes: Node


def buffer_bytes(node: Node) -> int:
    """An input is packed, as NumPy has it. Any other buffer has whole words for each element."""
    itemsize = ITEMSIZE[node.dtype] if node.op == "input" else max(ITEMSIZE[node.dtype], 4)
    return 4 * ceil_divide(node.size * itemsize, 4)


def plan(graph: Graph) -> list[Step]:
    """The dispatches in order. The last writes the output, packed. An empty output needs none."""
    if graph.output.size == 0:
        return []
    output = _without_reshape(lower(graph))
    if output.op == "input":
        output = op("contiguous", output)
    if ITEMSIZE[output.dtype] < 4:
        count = ceil_divide(output.size * ITEMSIZE[output.dtype], 4)
        output = primitive("pack", [output], (count,), "uint32")
    nodes: dict[Node, None] = {}
    _add_in_order(output, nodes)
    stored = _choose_stored(nodes) | {output}
    return [_step(node, stored) for node in nodes if node in stored and node.op != "input"]


def _without_reshape(node: Node) -> Node:
    return node.args[0] if node.op == "reshape" else node


def _add_in_order(node: Node, nodes: dict[Node, None]) -> None:
    if node not in nodes:
        for arg in node.args:
            _add_in_order(arg, nodes)
        nodes[node] = None


def _choose_stored(nodes: Collection[Node]) -> set[Node]:
    """The nodes that get a buffer. The others are computed inside the shaders that use them."""
    stored: set[Node] = set()

    def fused(node: Node) -> Iterator[Node]:
        for arg in node.args:
            if arg not in stored:
                yield arg
                yield from fused(arg)

    def loads(node: Node) -> int:
        """At most this many, whichever nodes beneath it are stored later."""
        args = [arg for arg in node.args if arg.op not in _SCALARS]
        return max(1, sum(1 if arg in stored else loads(arg) for arg in args))

    for node in nodes:
        inside = list(fused(node))
        if node.op in ("input", "contiguous", *_WRITERS):
            stored.add(node)
        if node.op in ("tiled_matmul", "pack"):
            stored.update(map(_without_reshape, node.args))
        elif (
            len(inside) >= _MAX_OPS
            or loads(node) > _MAX_LOADS
            # A loop inside a fold's own loop would multiply the trips.
            or (node.op in ("fold", "scan") and any(x.op not in _LOOP_FREE for x in inside))
        ):
            args = map(_without_reshape, node.args)
            stored.update(arg for arg in args if arg.op not in _SCALARS)
    return stored


def _step(node: Node, stored: Collection[Node]) -> Step:
    shader = Shader(stored)
    invocations = _WRITERS.get(node.op, _write_elements)(shader, node)
    if node.op == "tiled_matmul":
        source = shader.source(shader.typed("T4", node.dtype))
    else:
        source = shader.source(bits_type(node.dtype))
    uniforms = shader.uniforms | {"invocations": invocations}
    return Step(source, uniforms, invocations, tuple(shader.buffers), node)


# Each of these writes the body of a shader, and returns how many invocations it needs.


def _write_elements(shader: Shader, node: Node) -> int:
    shader.write(f"result[i] = {shader.compute(node, 'i')};")
    return node.size


def _write_pack(shader: Shader, node: Node) -> int:
    """One invocation writes a whole word, so that no two of them write the same one."""
    (x,) = node.args
    width = 8 * ITEMSIZE[x.dtype]
    last = shader.uniform("last", x.size - 1)
    word = "0u"
    for place in range(32 // width):
        bits = shader.bits(x, shader.let("uint", f"min(i * {32 // width}u + {place}u, {last})"))
        word = shader.let("uint", f"bitfieldInsert({word}, {bits}, {place * width}, {width})")
    shader.write(f"result[i] = {word};")
    return node.size


def _write_chunk_bounds(shader: Shader, x: Node) -> int:
    """Invocation `i` takes the elements from `start` to `stop`, which are one chunk of a row."""
    rows, length = x.shape
    count = ceil_divide(length, CHUNK)
    chunks, width = shader.uniform("chunks", count), shader.uniform("length", length)
    shader.write(f"uint row = i / {chunks}, chunk = i % {chunks};")
    shader.write(f"uint start = row * {width} + chunk * {CHUNK}u;")
    shader.write(f"uint stop = min(start + {CHUNK}u, (row + 1u) * {width});")
    return rows * count


def _write_fold(shader: Shader, node: Node) -> int:
    (x,) = node.args
    invocations = _write_chunk_bounds(shader, x)
    shader.write(shader.typed("T total = T(0);", x.dtype))
    with shader.block("for (uint k = start; k < stop; k++)"):
        term = shader.value(x, "k")
        combined = combination(node.attrs["reduction"], x.dtype).format(x="total", y=term)
        shader.write(f"total = k == start ? {term} : ({combined});")
    shader.write(f"result[i] = {shader.encoded('total', x.dtype)};")
    return invocations


def _write_scan(shader: Shader, node: Node) -> int:
    x, totals = node.args
    invocations = _write_chunk_bounds(shader, x)
    shader.write(shader.typed("T total = T(0);", x.dtype))
    with shader.block("if (chunk > 0u)"):
        shader.write(f"total = {shader.value(totals, shader.let('uint', 'i - 1u'))};")
    with shader.block("for (uint k = start; k < stop; k++)"):
        shader.write(f"total += {shader.value(x, 'k')};")
        shader.write(f"result[k] = {shader.encoded('total', x.dtype)};")
    return invocations


def _write_matmul(shader: Shader, node: Node) -> int:
    vector = shader.typed("T4", node.dtype)
    left, right = (shader.buffer(_without_reshape(arg), vector) for arg in node.args)
    (_, rows, depth), columns = node.args[0].shape, node.shape[2]
    shader.uniforms |= {"height": rows, "depth": depth // 4, "width": columns // 4}
    shader.write(f"const uint ROWS = {TILE_ROWS}u, VECTORS = {TILE_COLUMNS // 4}u;")
    code = library.read("matmul").replace("LEFT", left).replace("RIGHT", right)
    shader.write(shader.typed(code, node.dtype))
    return node.size // (TILE_ROWS * TILE_COLUMNS)


_WRITERS = {
    "pack": _write_pack,
    "fold": _write_fold,
    "scan": _write_scan,
    "tiled_matmul": _write_matmul,
}
