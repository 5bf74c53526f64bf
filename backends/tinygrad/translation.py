"""The translation from graphs to tinygrad.

It produces Python source, so the code that a backend runs is the code that a bug report shows.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance import Graph, Node, Unsupported
from conformance.dtypes import ITEMSIZE

from . import spellings
from .expressions import choose, expression
from .program_writer import ProgramWriter
from .sharding import PLACEMENT_OPS, sharded_inputs

FILE_NAME = "<translated graph>"  # in tracebacks

_IMPORTS = "from tinygrad import Tensor, dtypes, nn\n"
_FUNCTION = """import tinygrad

function = getattr(tinygrad, "function", lambda body: body)  # new in 0.13
"""


def fits_a_plan(graph: Graph) -> bool:
    """Whether the graph is a fixed list of kernels from inputs to outputs."""
    return graph.features <= {"outputs", "gradients"}


def source(graph: Graph) -> str:
    """The source of `compute`, which takes Tensors, makes any updates and lists the outputs.

    Raises `Unsupported` if tinygrad has no op for one of the graph's.
    """
    if missing := graph.ops.difference(spellings.SPELLINGS, PLACEMENT_OPS):
        raise Unsupported(f"tinygrad has no {', '.join(sorted(missing))}")
    body = _lazy_function(graph) if fits_a_plan(graph) else ProgramWriter(graph).write()
    return f"{_IMPORTS}{_FUNCTION if 'function(lambda' in body else ''}\n\n{body}"


def caller_source(graph: Graph, by_bits: bool = False) -> str:
    """The source that makes `kernel` of `compute`. `by_bits` is for a script, with no ml_dtypes."""
    sharded = sharded_inputs(graph)
    lines = ["parameters = ["]
    for node in graph.inputs:
        options = ", updated=True" if node in graph.updated else ""
        if shard := sharded.get(node):
            options += f", shards={shard.attrs['devices'], shard.attrs['axis']}"
        lines.append(f"    Parameter({spellings.dtype(node.dtype)}, {node.shape}{options}),")
    dtypes = [numpy_stand_in(x.dtype) if by_bits else x.dtype for x in graph.outputs]
    sizes = {size.name: (size.least, size.greatest) for size in graph.sizes}
    lines += ["]", f"kernel = Caller(compute, parameters, {dtypes}, {sizes}, {graph.replay})"]
    return "\n".join(lines) + "\n"


def numpy_stand_in(dtype: str) -> str:
    """The dtype itself if plain NumPy has it, or else the unsigned integer that holds its bits."""
    return dtype if hasattr(np, dtype) else f"uint{8 * ITEMSIZE[dtype]}"


def define(text: str, name: str, given: Mapping[str, Any] | None = None) -> Any:
    """Run generated source, which may use what is `given`, and return the value of that name."""
    namespace = dict(given or {})
    exec(compile(text, FILE_NAME, "exec"), namespace)
    return namespace[name]


def _lazy_function(graph: Graph) -> str:
    """A `compute` that realizes nothing, so that its kernels can be listed without running them."""
    names = {node: str(node) for node in graph.inputs}
    lines = [f"def compute({', '.join(names.values())}):"]
    for node in graph.nodes:
        if not node.is_leaf:
            text = _perhaps_nested(node, expression(node, names))
            names[node] = f"t{len(lines)}"
            lines.append(f"{names[node]} = {text}")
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


def _perhaps_nested(node: Node, text: str) -> str:
    """Now and then an op is the body of a `function`, which tinygrad inlines as it schedules."""
    if node.op == "gradient" or not node.args or not choose(node, "nested", [0] * 7 + [1]):
        return text
    names = ", ".join(dict.fromkeys(re.findall(r"(?<![\w.'])(?:[a-z]|[tx]\d+)(?![\w'])", text)))
    return f"function(lambda {names}: {text})({names})" if names else text
