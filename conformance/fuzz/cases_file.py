"""Cases as the source of a file for `conformance run --cases`."""

import textwrap
from collections.abc import Sequence

from ..graph.case import Case
from ..repro.literals import HELPERS, array_source, graph_source


def name_of(case: Case) -> str:
    """The seed and the index as an identifier, such as seed7_120."""
    return case.id.rpartition("/")[2].replace("-", "_")


def cases_file(cases: Sequence[Case]) -> str:
    parts = [_function(case) for case in cases]
    helpers = [text for name, text in HELPERS.items() if any(f"{name}(" in p for p in parts)]
    header = '"""The faults that `conformance fuzz` found, as cases."""\n\n'
    header += "import base64\nimport zlib\n\n" if HELPERS["unpack"] in helpers else ""
    header += "import numpy as np\n\nfrom conformance import Call, Case\n"
    listed = "def cases():\n" + "".join(f"    yield {name_of(case)}()\n" for case in cases)
    return "\n\n".join([header, *helpers, *parts, listed])


def _function(case: Case) -> str:
    lines = [*graph_source(case.graph).splitlines(), "datasets = ["]
    lines += (f"    [{', '.join(map(array_source, arrays))}]," for arrays in case.datasets)
    listed = ", ".join(f"Call({dict(call.sizes) or ''})" for call in case.calls)
    calls = f", calls=[{listed}]" if listed else ""
    lines += ["]", f"return Case({case.id!r}, graph, datasets{calls})"]
    return f"def {name_of(case)}():\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
