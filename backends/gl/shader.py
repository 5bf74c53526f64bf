"""Writes the GLSL that computes one element of a node from the buffers beneath it."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from conformance import Node, Unsupported
from conformance.dtypes import FLOATS, ITEMSIZE

from . import library
from .elementwise import EXPRESSIONS, conversion
from .lengths import Number, derive
from .representation import REPRESENTATIONS, bits_type, words

INT64_EXTENSION = "GL_ARB_gpu_shader_int64"
INT64_VERSION = 450  # the extension allows 400, but glslang has its functions only from 450

_HEADER = "#version 430\n"
_INT64_HEADER = f"#version {INT64_VERSION}\n#extension {INT64_EXTENSION} : require\n"

# The groups form a grid, since one axis may hold as few as 65,535.
_MAIN = """\
void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint i = group * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (i >= invocations) return;
"""


class Shader:
    """A compute shader being written. Its invocations are numbered by `i`.

    Lengths and strides are uniforms, so graphs that differ only in shape get the same source.
    """

    def __init__(self, stored: Collection[Node], group_size: int) -> None:
        self.buffers: dict[Node, str] = {}  # those read, bound from 1 up; the output is at 0
        self.uniforms: dict[str, Number] = {}
        self._stored = stored
        self._declarations = [f"layout(local_size_x = {group_size}) in;"]
        self._functions: dict[str, None] = {}
        self._lines: list[str] = []
        self._depth = 1
        self._variables = 0
        self._known: dict[tuple[Node, str], str] = {}

    def source(self) -> str:
        parts = [
            *self._declarations,
            f"uniform uint {', '.join(['invocations', *self.uniforms])};\n",
            *self._functions,
            _MAIN + "\n".join([*self._lines, "}\n"]),
        ]
        text = "\n".join(parts)
        return (_INT64_HEADER if "int64_t" in text or "64vec" in text else _HEADER) + text

    def declare_result(self, type_: str, access: str = "writeonly") -> None:
        self._declarations.append(_buffer(0, access, type_, "result"))

    def write(self, code: str) -> None:
        self._lines += ["    " * self._depth + line for line in code.splitlines()]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        outside = dict(self._known)
        self.write(header + " {")
        self._depth += 1
        yield
        self._depth -= 1
        self.write("}")
        self._known = outside

    def let(self, type_: str, expression: str) -> str:
        name = f"v{self._variables}"
        self._variables += 1
        self.write(f"{type_} {name} = {expression};")
        return name

    def uniform(self, role: str, value: Number) -> str:
        name = f"{role}{len(self.uniforms)}"
        self.uniforms[name] = value
        return name

    def buffer(self, node: Node, type_: str) -> str:
        if node not in self.buffers:
            name = self.buffers[node] = f"data{len(self.buffers)}"
            self._declarations.append(_buffer(len(self.buffers), "readonly", type_, name))
        return self.buffers[node]

    def typed(self, code: str, dtype: str) -> str:
        """Specialise code for a dtype, and include the functions that it calls."""
        type_ = REPRESENTATIONS[dtype].type
        code = library.specialise(code, type_)
        self._functions |= dict.fromkeys(library.definitions(code, type_))
        return code

    def value(self, node: Node, index: str) -> str:
        """A variable that holds an element of the node, decoded."""
        held = REPRESENTATIONS[node.dtype]
        bits = self.bits(node, index)
        return bits if held.decode == "{}" else self.let(held.type, held.decode.format(bits))

    def encoded(self, value: str, dtype: str) -> str:
        return self.typed(REPRESENTATIONS[dtype].encode.format(value), dtype)

    def bits(self, node: Node, index: str) -> str:
        """A variable that holds the bits of the node's element at a flat index."""
        if (node, index) not in self._known:
            # A view of an iota may reach past its end, so a buffer could not stand for it.
            is_loaded = node in self._stored and node.op != "iota"
            bits = self._load(node, index) if is_loaded else self.compute(node, index)
            if not bits.isidentifier():
                bits = self.let(bits_type(node.dtype), bits)
            self._known[node, index] = bits
        return self._known[node, index]

    def compute(self, node: Node, index: str) -> str:
        """An expression for those bits, from the node's arguments."""
        match node.op:
            case "constant":
                return _join([f"0x{word:X}u" for word in words(node.attrs["value"], node.dtype)])
            case "uniform":
                count = len(words(0, node.dtype))
                scalar = [derive(_word, node.attrs["value"], node.dtype, i) for i in range(count)]
                return _join([self.uniform("scalar", word) for word in scalar])
            case "iota":
                return index
            case "reshape" | "contiguous" | "bitcast":
                return self.bits(node.args[0], index)
            case "view":
                return self.bits(node.args[0], self._view_index(node, index))
            case "lookup":
                return self._lookup(node, index)
            case "concatenate":
                return self._concatenate(node, index)
            case "where":
                return "bool({}) ? {} : {}".format(*(self.bits(arg, index) for arg in node.args))
        return self._arithmetic(node, index)

    def _load(self, node: Node, index: str) -> str:
        name = self.buffer(node, bits_type(node.dtype))
        width = 8 * ITEMSIZE[node.dtype]
        if node.op != "input" or width >= 32:
            return f"{name}[{index}]"
        count = 32 // width  # only the graph's own inputs are packed
        shift = f"int({index} % {count}u) * {width}"
        return f"bitfieldExtract({name}[{index} / {count}u], {shift}, {width})"

    def _arithmetic(self, node: Node, index: str) -> str:
        dtype = node.args[0].dtype
        if node.op == "cast":
            expression = conversion(dtype, node.dtype)
        elif (node.op, dtype) in EXPRESSIONS:
            expression = EXPRESSIONS[node.op, dtype]
        else:
            raise Unsupported(f"no {node.op} for {dtype}")
        operands = {name: self.value(x, index) for name, x in zip("xyz", node.args, strict=False)}
        # Without `precise`, GLSL may reassociate across nodes, which changes what a chain means.
        qualifier = "precise " if dtype in FLOATS or node.dtype in FLOATS else ""
        code = self.typed(expression.format(**operands), dtype)
        result = self.let(qualifier + REPRESENTATIONS[node.dtype].type, code)
        return self.encoded(result, node.dtype)

    def _view_index(self, node: Node, index: str) -> str:
        terms = [self.uniform("offset", node.attrs["offset"])]
        lengths = [length for length, _ in node.attrs["axes"]]
        for axis, (length, step) in enumerate(node.attrs["axes"]):
            if step != 0:
                inner = math.prod(lengths[axis + 1 :])
                term = index if inner == 1 else f"{index} / {self.uniform('inner', inner)}"
                if axis > 0:
                    term += f" % {self.uniform('length', length)}"
                terms.append(f"{term} * {self.uniform('step', step)}")
        return self.let("uint", " + ".join(terms))

    def _lookup(self, node: Node, index: str) -> str:
        """An index out of range has no meaning, but must not read outside the buffer."""
        x, indices = node.args
        chosen, last = self.bits(indices, index), self.uniform("last", x.size - 1)
        return self.bits(x, self.let("uint", f"min({chosen}, {last})"))

    def _concatenate(self, node: Node, index: str) -> str:
        """Only the part that holds the element is read, since another may be empty."""
        axis = node.attrs["axis"]
        width = self.uniform("width", math.prod(node.shape[axis:]))
        row, column = self.let("uint", f"{index} / {width}"), self.let("uint", f"{index} % {width}")
        type_ = bits_type(node.dtype)
        result = self.let(type_, f"{type_}(0)")
        for part in node.args:
            length = self.uniform("width", math.prod(part.shape[axis:]))
            with self.block(f"if ({column} < {length})"):
                inside = self.let("uint", f"{row} * {length} + {column}")
                self.write(f"{result} = {self.bits(part, inside)};")
            self.write(f"{column} -= {length};")  # it wraps past every later part once it is found
        return result


def _word(value: float, dtype: str, position: int) -> int:
    return words(value, dtype)[position]


def _join(halves: list[str]) -> str:
    return halves[0] if len(halves) == 1 else f"uvec2({', '.join(halves)})"


def _buffer(binding: int, access: str, type_: str, name: str) -> str:
    layout = f"layout(std430, binding = {binding})"
    return f"{layout} restrict {access} buffer Buffer{binding} {{ {type_} {name}[]; }};"
