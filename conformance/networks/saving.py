"""Cases files for a model: one that reads the model again, and one that needs no weights."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..graph.case import Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from .plan import Plan

_WITH_WEIGHTS = '''\
"""The cases of `conformance model`, for `conformance repro`. It reads the model again."""

from pathlib import Path

from conformance.networks import model_cases

HERE = Path(__file__).resolve().parent


def cases():
    return model_cases({model}, inputs={inputs}, sizes={sizes!r})
'''

_SIGNATURES = '''\
"""A model's signatures, without its weights. Written by `conformance model --save-cases`.

Each input is uniform over the range that it had in the model. Run them with

    conformance run --cases THIS_FILE signature -b BACKEND
"""

from math import inf, nan  # noqa: F401

from conformance import Case, Graph, constant, op, tensor  # noqa: F401


def case(name, output, *ranges):
    graph = Graph(output)

    def inputs(random):
        arrays = []
        for x, (low, high) in zip(graph.inputs, ranges, strict=True):
            draw = random.uniform if isinstance(low, float) else random.integers
            arrays.append(draw(low, high, x.shape).astype(x.dtype))
        return arrays

    return Case(name, graph, inputs)


def cases():
'''


def with_weights(folder: Path, model: Path, inputs: Path | None, sizes: Mapping[str, int]) -> str:
    """The source of a file in `folder`. Its paths are relative, so it names no home folder."""

    def from_here(path: Path) -> str:
        relative = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
        return f"HERE / {Path(relative).as_posix()!r}"

    return _WITH_WEIGHTS.format(
        model=from_here(model), inputs=inputs and from_here(inputs), sizes=dict(sizes)
    )


def signatures(plan: Plan) -> tuple[str, int]:
    """The source of a file with the first node or window of each graph, and how many it has."""
    first: dict[Graph, Case] = {}
    for piece in [*plan.nodes, *plan.windows]:
        first.setdefault(piece.case.graph, piece.case)
    return _SIGNATURES + "\n".join(map(_source, first.values())), len(first)


def _source(case: Case) -> str:
    names = {node: f"t{number}" for number, node in enumerate(case.graph.nodes)}
    lines = []
    for node, name in names.items():
        if node.op == "input":
            call = f"tensor({node.attrs['index']}, {node.shape}, {node.dtype!r})"
        elif node.op == "constant":
            call = f"constant({node.attrs['value']!r}, {node.dtype!r})"
        else:
            attrs = [f"{key}={value!r}" for key, value in node.attrs.items()]
            call = f"op({', '.join([repr(node.op), *(names[x] for x in node.args), *attrs])})"
        lines.append(f"{name} = {call}")
    # A family of their own lets a pattern select them without the bundled `model` cases.
    case_id = f"signature/{case.id.partition('/')[2]}"
    ranges = [repr(_range(array)) for array in case.arrays()]
    lines.append(f"yield case({', '.join([repr(case_id), names[case.graph.output], *ranges])})")
    return "".join(f"    {line}\n" for line in lines)


def _range(array: Array) -> tuple[float, float]:
    """For floats it is rounded to three digits, so that it gives no weight away."""
    if array.dtype.kind in "iub":
        return (int(array.min()), int(array.max())) if array.size else (0, 0)
    finite = array[np.isfinite(array)]
    ends = (finite.min(), finite.max()) if finite.size else (0, 0)
    low, high = (float(f"{float(end):.3g}") for end in ends)
    return low, high
