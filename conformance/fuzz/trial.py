"""A case with its data written out, so that it can go to another process or into a file."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from ..graph.case import Call, Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.random import Random
from ..repro.literals import HELPERS, array_source, graph_source


@dataclass(frozen=True)
class Trial:
    name: str  # the seed and the index, as in seed7-120
    graph: Graph
    datasets: Sequence[Sequence[Array]]  # each call takes one of them
    calls: Sequence[Call] = ()

    @property
    def id(self) -> str:
        last = [node.op for node in self.graph.nodes if not node.is_leaf][-3:]
        return f"fuzz/{'-'.join(last) or 'input'}/{self.graph.nodes[0].dtype}/{self.name}"

    def case(self) -> Case:
        return Case(self.id, self.graph, self._inputs, calls=self.calls)

    def _inputs(self, random: Random) -> Sequence[Array]:
        return random.pick(self.datasets)

    def source(self, function: str) -> str:
        """A function that returns what `case` does."""
        lines = [*graph_source(self.graph).splitlines(), "datasets = ["]
        lines += (f"    [{', '.join(map(array_source, arrays))}]," for arrays in self.datasets)
        listed = ", ".join(f"Call({dict(call.sizes) or ''})" for call in self.calls)
        calls = f", calls=[{listed}]" if listed else ""
        lines += [
            "]",
            f"return Case({self.id!r}, graph, lambda random: random.pick(datasets){calls})",
        ]
        return f"def {function}():\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


def cases_file(trials: Sequence[Trial]) -> str:
    """The source of a file for `conformance run --cases`."""
    functions = {trial.name.replace("-", "_"): trial for trial in trials}
    parts = [trial.source(function) for function, trial in functions.items()]
    helpers = [text for name, text in HELPERS.items() if any(f"{name}(" in p for p in parts)]
    header = '"""The faults that `conformance fuzz` found, as cases."""\n\n'
    header += "import base64\nimport zlib\n\n" if HELPERS["unpack"] in helpers else ""
    header += "import numpy as np\n\nfrom conformance import Call, Case\n"
    listed = "def cases():\n" + "".join(f"    yield {function}()\n" for function in functions)
    return "\n\n".join([header, *helpers, *parts, listed])
