"""The translation from graphs to tinygrad.

It produces Python source, so the code that a backend runs is the code that a bug report shows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance import Graph, Node, Unsupported
from conformance.dtypes import ITEMSIZE
from conformance.ops import split_arguments

from . import spellings
from .expressions import expression, perhaps_nested
from .program_writer import ProgramWriter, scalar_inputs
from .sharding import PLACEMENT_OPS, sharded_inputs

FILE_NAME = "<translated graph>"  # in tracebacks

_IMPORTS = "from tinygrad import Tensor, dtypes, nn\n"
# What a program needs if it holds such a call.
_HELPERS = {
    "function(lambda": """import tinygrad

function = getattr(tinygrad, "function", lambda body: body)  # new in 0.13
""",
    "written(": """

def written(target, index, value):
    target[index] = value
    return target
""",
}


def fits_a_plan(graph: Graph) -> bool:
    """Whether the graph is a fixed list of kernels from inputs to outputs."""
    return graph.features <= {"outputs", "gradients", "strided", "ceil_mode", "large"}


def source(graph: Graph) -> str:
    """The source of `compute`, which takes Tensors, makes any updates and lists the outputs.

    Raises `Unsupported` if tinygrad has no op for one of the graph's.
    """
    if missing := graph.ops.difference(spellings.SPELLINGS, PLACEMENT_OPS):
        raise Unsupported(f"tinygrad has no {', '.join(sorted(missing))}")
    if fits_a_plan(graph):
        body = _lazy_function(graph)
    elif _replays_views(graph):
        outer, inner = split_arguments(graph)
        body = f"{_views_function(outer, inner)}\n\n{ProgramWriter(inner).write()}"
    else:
        body = ProgramWriter(graph).write()
    helpers = "".join(text for call, text in _HELPERS.items() if call in body)
    return f"{_IMPORTS}{helpers}\n\n{body}"


def caller_source(graph: Graph, by_bits: bool = False) -> str:
    """The source that makes `kernel` of `compute`. `by_bits` is for a script, with no ml_dtypes."""
    sharded, scalars = sharded_inputs(graph), scalar_inputs(graph)
    lines = ["parameters = ["]
    for node in graph.inputs:
        options = ", updated=True" if node in graph.updated else ""
        if shard := sharded.get(node):
            options += f", shards={shard.attrs['devices'], shard.attrs['axis']}"
        if node in scalars:
            options += f", scalar={f'scalar_{node}', spellings.variable_dtype(node.dtype)}"
        lines.append(f"    Parameter({spellings.dtype(node.dtype)}, {node.shape}{options}),")
    dtypes = [numpy_stand_in(x.dtype) if by_bits else x.dtype for x in graph.outputs]
    sizes = {size.name: (size.least, size.greatest) for size in graph.sizes}
    options = f"{sizes}, {graph.replay}, {graph.fetch!r}" + ", views" * _replays_views(graph)
    lines += ["]", f"kernel = Caller(compute, parameters, {dtypes}, {options})"]
    return "\n".join(lines) + "\n"


def numpy_stand_in(dtype: str) -> str:
    """The dtype itself if plain NumPy has it, or else the unsigned integer that holds its bits."""
    return dtype if hasattr(np, dtype) else f"uint{8 * ITEMSIZE[dtype]}"


def define(text: str, name: str, given: Mapping[str, Any] | None = None) -> Any:
    """Run generated source, which may use what is `given`, and return the value of that name."""
    namespace = dict(given or {})
    exec(compile(text, FILE_NAME, "exec"), namespace)
    return namespace[name]


def _definitions(graph: Graph, function: str) -> tuple[list[str], dict[Node, str]]:
    """The first lines of a function, with one for each op, and the names that they give."""
    names = {node: str(node) for node in graph.inputs}
    lines = [f"def {function}({', '.join(names.values())}):"]
    for node in graph.nodes:
        if not node.is_leaf:
            text = perhaps_nested(node, expression(node, names), names.values())
            names[node] = f"t{len(lines)}"
            lines.append(f"{names[node]} = {text}")
    return lines, names


def _lazy_function(graph: Graph) -> str:
    """A `compute` that realizes nothing, so that its kernels can be listed without running them."""
    lines, names = _definitions(graph, "compute")
    lines.append("# Into buffers of their own, so that a kernel runs even for a mere view.")
    results = []
    for node in graph.outputs:
        while node.op == "contiguous":  # the assignment does this
            node = node.args[0]
        name = names.get(node) or expression(node, names)
        results.append(f"Tensor.empty({name}.shape, dtype={spellings.dtype(node.dtype)})")
        results[-1] += f".assign({name})"
    lines.append(f"return [{', '.join(results)}]")
    return "\n    ".join(lines) + "\n"


def _replays_views(graph: Graph) -> bool:
    """Only to a JIT does it matter whether a view is taken before the call or inside it."""
    return graph.replay and "strided" in graph.features


def _views_function(outer: Graph, inner: Graph) -> str:
    """The source of `views`, which gives the arguments of a `compute` that is replayed."""
    if inner.features & {"updates", "scalars"} or len(outer.outputs) > len(outer.inputs):
        raise Unsupported("a JIT takes each buffer once, and a view only as an operand")
    lines, names = _definitions(outer, "views")
    lines.append(f"return [{', '.join(names[node] for node in outer.outputs)}]")
    return "\n    ".join(lines) + "\n"
