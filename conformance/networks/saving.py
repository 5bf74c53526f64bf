"""Cases files for a model: one that reads the model again, and one that needs no weights."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..graph.case import Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..repro.literals import graph_lines
from ..support.folders import OutputFolder
from ..support.textfiles import write_text
from .cases import CaseMaker
from .parts import Part, Plan
from .reading import Reading

_FILE = "model_cases.py"
_WITH_WEIGHTS = '''\
"""The cases of `conformance model`, for `conformance repro`. It reads the model again."""

from pathlib import Path

from conformance.networks import model_cases

HERE = Path(__file__).resolve().parent


def cases():
    return model_cases({arguments})
'''

_SIGNATURES = '''\
"""A model's signatures, without its weights. Written by `conformance model --save-cases`.

Each input is uniform over the range that it had in the model. Run them with

    conformance run --cases THIS_FILE signature -b BACKEND
"""

from conformance import Case, Graph, constant, op, tensor  # noqa: F401


def case(name, graph, *ranges):
    def inputs(random):
        arrays = []
        for x, (low, high) in zip(graph.inputs, ranges, strict=True):
            draw = random.uniform if isinstance(low, float) else random.integers
            arrays.append(draw(low, high, x.shape).astype(x.dtype))
        return arrays

    return Case(name, graph, inputs)


def cases():
'''


class CasesFile:
    """The file in the report's folder. Making one raises UsageError if the user's is in the way."""

    def __init__(
        self, folder: Path, model: Path, inputs: Path | None, sizes: Mapping[str, int]
    ) -> None:
        def from_here(path: Path) -> str:  # so that the file names no home folder
            relative = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
            return f"HERE / {Path(relative).as_posix()!r}"

        self.path = folder / _FILE
        self._arguments = f"{from_here(model)}, inputs={inputs and from_here(inputs)}"
        self._arguments += f", sizes={dict(sizes)!r}"
        OutputFolder(folder, _is_as_written).check(_FILE)

    def write(self, constant_weights: bool, spans: Sequence[tuple[int, int]] = ()) -> None:
        arguments = self._arguments + ", constant_weights=False" * (not constant_weights)
        arguments += f", spans={spans}" * bool(spans)
        folder = OutputFolder(self.path.parent, _is_as_written)
        folder.write(_FILE, _WITH_WEIGHTS.format(arguments=arguments))


def _is_as_written(file: Path) -> bool:
    start, _, end = map(re.escape, _WITH_WEIGHTS.partition("{arguments}"))
    return bool(re.fullmatch(f"{start}.*{end}", file.read_text("utf-8", errors="replace")))


def save_signatures(path: Path, reading: Reading, plan: Plan) -> int:
    """Write the first node or window of each graph, and return how many there are."""
    first: dict[Graph, Part] = {}
    for part in [*plan.nodes, *plan.windows]:
        first.setdefault(part.formula.graph, part)
    cases = map(CaseMaker(reading, constant_weights=False, for_onnx=False).case, first.values())
    write_text(path, _SIGNATURES + "\n".join(map(_source, cases)))
    return len(first)


def _source(case: Case) -> str:
    lines = graph_lines(case.graph)
    # A family of their own lets a pattern select them without the bundled `model` cases.
    case_id = f"signature/{case.id.partition('/')[2]}"
    ranges = [repr(_range(array)) for array in case.arrays()]
    lines.append(f"yield case({', '.join([repr(case_id), 'graph', *ranges])})")
    return "".join(f"    {line}\n" for line in lines)


def _range(array: Array) -> tuple[float, float]:
    """For floats it is rounded to three digits, so that it gives no weight away."""
    if array.dtype.kind in "iub":
        return (int(array.min()), int(array.max())) if array.size else (0, 0)
    finite = array[np.isfinite(array)]
    ends = (finite.min(), finite.max()) if finite.size else (0, 0)
    low, high = (float(f"{float(end):.3g}") for end in ends)
    return low, high
