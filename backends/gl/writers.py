"""The body of each kind of shader. Each writer returns how many invocations it needs."""

from conformance import Node
from conformance.dtypes import ITEMSIZE

from . import library
from .elementwise import combination
from .lengths import Number, ceil_divide
from .primitives import without_reshape
from .representation import bits_type
from .schedule import Schedule
from .shader import Shader


def write_body(shader: Shader, node: Node, schedule: Schedule) -> Number:
    if node.op in WHOLE_SHADERS:
        return WHOLE_SHADERS[node.op](shader, node, schedule)
    shader.declare_result(bits_type(node.dtype))
    shader.write(f"result[i] = {shader.compute(node, 'i')};")
    return node.size


def _pack(shader: Shader, node: Node, schedule: Schedule) -> Number:
    """One invocation writes a whole word, so that no two of them write the same one."""
    (x,) = node.args
    shader.declare_result("uint")
    width = 8 * ITEMSIZE[x.dtype]
    last = shader.uniform("last", x.size - 1)
    word = "0u"
    for place in range(32 // width):
        bits = shader.bits(x, shader.let("uint", f"min(i * {32 // width}u + {place}u, {last})"))
        word = shader.let("uint", f"bitfieldInsert({word}, {bits}, {place * width}, {width})")
    shader.write(f"result[i] = {word};")
    return node.size


def _write(shader: Shader, node: Node, schedule: Schedule) -> Number:
    """An update, in place. Narrow elements share a word, so each is written atomically."""
    place, bits = (shader.bits(x, "i") for x in node.args)
    width = 8 * ITEMSIZE[node.dtype]
    if width >= 32:
        shader.declare_result(bits_type(node.dtype))
        shader.write(f"result[{place}] = {bits};")
    else:
        shader.declare_result("uint", access="coherent")
        word = f"result[{place} / {32 // width}u]"
        shift = shader.let("uint", f"{place} % {32 // width}u * {width}u")
        shader.write(f"atomicAnd({word}, ~(0x{2**width - 1:X}u << {shift}));")
        shader.write(f"atomicOr({word}, {bits} << {shift});")
    return node.size


def _start_chunk(shader: Shader, node: Node, chunks: Number, chunk: int) -> None:
    """Invocation `i` takes the elements from `start` to `stop`, which are one chunk of a row."""
    shader.declare_result(bits_type(node.dtype))
    count, width = shader.uniform("chunks", chunks), shader.uniform("length", node.args[0].shape[1])
    shader.write(f"uint row = i / {count}, chunk = i % {count};")
    shader.write(f"uint start = row * {width} + chunk * {chunk}u;")
    shader.write(f"uint stop = min(start + {chunk}u, (row + 1u) * {width});")
    identity = int(node.attrs["reduction"] in ("prod", "min"))  # the min of no values is `all`
    shader.write(shader.typed(f"T total = T({identity});", node.dtype))


def _take_term(shader: Shader, node: Node, is_first: str) -> None:
    term = shader.value(node.args[0], "k")
    combined = combination(node.attrs["reduction"], node.dtype).format(x="total", y=term)
    shader.write(f"total = {is_first} ? {term} : ({combined});")


def _fold(shader: Shader, node: Node, schedule: Schedule) -> Number:
    _start_chunk(shader, node, node.shape[1], schedule.chunk)
    with shader.block("for (uint k = start; k < stop; k++)"):
        _take_term(shader, node, "k == start")
    shader.write(f"result[i] = {shader.encoded('total', node.dtype)};")
    return node.size


def _scan(shader: Shader, node: Node, schedule: Schedule) -> Number:
    totals = node.args[1]
    _start_chunk(shader, node, totals.shape[1], schedule.chunk)
    with shader.block("if (chunk > 0u)"):
        shader.write(f"total = {shader.value(totals, shader.let('uint', 'i - 1u'))};")
    with shader.block("for (uint k = start; k < stop; k++)"):
        _take_term(shader, node, "k == start && chunk == 0u")
        shader.write(f"result[k] = {shader.encoded('total', node.dtype)};")
    return totals.size


def _exchange(shader: Shader, node: Node, schedule: Schedule) -> Number:
    """A column whose partner is past the end of the row is its own partner."""
    keys, order = node.args
    shader.declare_result("uint")
    width, mask = (
        shader.uniform("length", node.shape[1]),
        shader.uniform("mask", node.attrs["mask"]),
    )
    shader.write(f"uint column = i % {width}, other = column ^ {mask};")
    shader.write(f"uint partner = other < {width} ? i - column + other : i;")
    mine, theirs = shader.bits(order, "i"), shader.bits(order, "partner")
    my_key, their_key = shader.value(keys, mine), shader.value(keys, theirs)
    shader.write(
        f"bool first = {my_key} == {their_key} ? {mine} < {theirs} : {my_key} < {their_key};"
    )
    shader.write(f"result[i] = first == (i < partner) ? {mine} : {theirs};")
    return node.size


def _tiled_matmul(shader: Shader, node: Node, schedule: Schedule) -> Number:
    """Its operands are [batch, rows, depth] and [batch, depth, columns], in whole tiles."""
    vector = shader.typed("T4", node.dtype)
    shader.declare_result(vector)
    left, right = (shader.buffer(without_reshape(arg), vector) for arg in node.args)
    (_, rows, depth), columns = node.args[0].shape, node.shape[-1]
    shader.uniforms |= {
        "height": rows,
        "depth": ceil_divide(depth, 4),
        "width": ceil_divide(columns, 4),
    }
    shader.write(f"const uint ROWS = {schedule.tile_rows}u;")
    shader.write(f"const uint VECTORS = {schedule.tile_columns // 4}u;")
    code = library.read("matmul").replace("LEFT", left).replace("RIGHT", right)
    shader.write(shader.typed(code, node.dtype))
    return ceil_divide(node.size, schedule.tile_rows * schedule.tile_columns)


WHOLE_SHADERS = {
    "pack": _pack,
    "write": _write,
    "fold": _fold,
    "scan": _scan,
    "exchange": _exchange,
    "tiled_matmul": _tiled_matmul,
}
"""The primitives that cannot be fused into another's shader."""
