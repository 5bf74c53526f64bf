"""Arrays and graphs as Python source."""

import base64
import math
import zlib
from dataclasses import astuple

import numpy as np

from ..graph.dtypes import FORMATS, Array, bits, dtype_of
from ..graph.graph import Graph
from ..graph.size import Size

_LISTED = 32  # elements that are still readable as a list

# Functions that `array_source` may call, by name.
HELPERS = {
    "unpack": """\
def unpack(text, dtype):
    return np.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype)
""",
    "ones_but": """\
def ones_but(size, dtype, positions, values):
    array = np.ones(size, dtype)
    array[positions] = values
    return array
""",
}


def graph_source(graph: Graph) -> str:
    """Statements that define `graph`, after the import that they need."""
    used = ["Graph", *["Size"] * bool(graph.sizes), *["Update"] * bool(graph.updates)]
    used += ["constant"] * any(node.op == "constant" for node in graph.nodes) + ["op", "tensor"]
    return "\n".join([f"from conformance import {', '.join(used)}\n", *graph_lines(graph), ""])


def graph_lines(graph: Graph) -> list[str]:
    """A statement for each node, and one that defines `graph`."""
    names = {node: f"n{index}" for index, node in enumerate(graph.nodes)}
    lines = []
    for node, name in names.items():
        if node.op == "input":
            shape = _literal(node.attrs.get("shape", node.shape))
            call = f"tensor({node.attrs['index']}, {shape}, {node.dtype!r})"
        elif node.op == "constant":
            call = f"constant({_literal(node.attrs['value'])}, {node.dtype!r})"
        else:
            attrs = [f"{key}={_literal(value)}" for key, value in node.attrs.items()]
            call = f"op({', '.join([repr(node.op), *(names[arg] for arg in node.args), *attrs])})"
        lines.append(f"{name} = {call}")

    outputs = ", ".join(names[node] for node in graph.outputs)
    arguments = [outputs if len(graph.outputs) == 1 else f"[{outputs}]"]
    if updates := [f"Update({names[u.target]}, {names[u.value]})" for u in graph.updates]:
        arguments.append(f"[{', '.join(updates)}]")
    arguments += ["replay=True"] * graph.replay + [f"seed={graph.seed}"] * (graph.seed is not None)
    arguments += [f"fetch={graph.fetch!r}"] * (graph.fetch != "together")
    return [*lines, f"graph = Graph({', '.join(arguments)})"]


def is_foreign(dtype: str) -> bool:
    """Whether NumPy alone lacks it. A stand-alone script holds such values as their bits."""
    return np.dtype(dtype).type.__module__ != "numpy"


def array_source(array: Array, standalone: bool = False) -> str:
    """An expression for the array, exact to the bit."""
    if standalone and is_foreign(dtype_of(array)):
        return array_source(bits(array))
    dtype, flat = dtype_of(array), array.reshape(-1)
    reshape = "" if array.ndim == 1 else f".reshape({array.shape})"
    if flat.size > _LISTED:
        if (bits(flat) == bits(flat)[0]).all():
            return f"{array_source(flat[:1])}.repeat({flat.size}){reshape}"
        others = np.flatnonzero(bits(flat) != bits(np.ones(1, dtype)))
        if others.size <= _LISTED:
            patch = f"{others.tolist()}, {array_source(flat[others])}"
            return f'ones_but({flat.size}, "{dtype}", {patch}){reshape}'
        text = base64.b64encode(zlib.compress(flat.tobytes(), 1)).decode()
        return f'unpack("{text}", "{dtype}"){reshape}'

    if dtype not in FORMATS:
        return f'np.array({flat.tolist()}, "{dtype}"){reshape}'
    with np.errstate(invalid="ignore"):
        values = flat.astype(np.float64).tolist()
    values = [_shortest(value, dtype) for value in values]
    if np.array(values, dtype).tobytes() == flat.tobytes():
        return f'np.array([{", ".join(map(_literal, values))}], "{dtype}"){reshape}'
    patterns = ", ".join(map(hex, bits(flat).tolist()))  # a NaN with a sign or a payload
    return f'np.array([{patterns}], "{bits(flat).dtype}").view("{dtype}"){reshape}'


def _shortest(value: float, dtype: str) -> float:
    if math.isnan(value):
        return math.nan
    return value if dtype == "float64" else float(str(np.float32(value)))


def _literal(value: object) -> str:
    if isinstance(value, Size):
        return f"Size{astuple(value)}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        sign = "-" if math.copysign(1, value) < 0 else ""
        return f'float("{sign}{abs(value)}")'
    return repr(value)
