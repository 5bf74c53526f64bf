"""The translation from graphs to tinygrad.

It produces Python source, so the code that a backend runs is the code that a bug report shows.
"""

from collections.abc import Mapping
from typing import Any

from conformance import Graph, Unsupported

from . import spellings

IMPORTS = spellings.IMPORTS


def source(graph: Graph) -> str:
    """The source of `compute`, a function from input Tensors to the output, not yet realized.

    Raises `Unsupported` if tinygrad has no op for one of the graph's.
    """
    if missing := graph.ops - spellings.SPELLINGS.keys():
        raise Unsupported(f"tinygrad has no {', '.join(sorted(missing))}")
    last = graph.output
    while last.op == "contiguous":  # storing the result does this
        last = last.args[0]
    names = {node: str(node) for node in graph.inputs}
    lines = [f"def compute({', '.join(names.values())}):"]
    for node in graph.nodes[: graph.nodes.index(last) + 1]:
        if node.op not in ("input", "constant"):
            names[node] = f"t{len(lines)}"
            lines.append(f"{names[node]} = {spellings.expression(node, names)}")
    result = names.get(last) or spellings.expression(last, names)
    lines += [
        "# Into a buffer of its own, so that a kernel runs even where the result is only a view.",
        f"return Tensor.empty({result}.shape, dtype={result}.dtype).assign({result})",
    ]
    return "\n    ".join(lines) + "\n"


def define(text: str, name: str, given: Mapping[str, Any] | None = None) -> Any:
    """Run generated source, which may use what is `given`, and return the value of that name."""
    namespace = dict(given or {})
    exec(compile(text, "<translated graph>", "exec"), namespace)
    return namespace[name]
