"""The failures of a run, grouped with their like and kept in a folder as they come."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..graph.case import Case
from ..graph.dtypes import RECORDS
from ..ops import OPS, Movement
from ..repro.literals import HELPERS, array_source, graph_source
from ..run.checker import Outcome
from ..support.messages import gist
from ..support.textfiles import write_text

# After this many failures have shrunk to one signature, others that contain it are not shrunk.
_CONVINCING = 3


class Signature(NamedTuple):
    """What failures of one fault have in common, once they are shrunk."""

    check: str
    message: str  # without its numbers; empty for wrong values
    ops: frozenset[str] = frozenset()  # and features
    kinds: frozenset[str] = frozenset()  # of dtype, as in "float"

    def is_within(self, other: "Signature") -> bool:
        return self[:2] == other[:2] and self.ops <= other.ops and self.kinds <= other.kinds


@dataclass(frozen=True)
class Failure:
    index: int
    case: Case
    outcome: Outcome
    script: Path | None = None

    @property
    def signature(self) -> Signature:
        finding = self.outcome.row["findings"][0]
        if finding["check"] == "error":
            return Signature("error", gist(finding["message"]))
        graph = self.case.graph
        computing = frozenset(name for name in graph.ops if not isinstance(OPS[name], Movement))
        kinds = frozenset(RECORDS[node.dtype].kind for node in graph.nodes)
        return Signature(finding["check"], "", (computing or graph.ops) | graph.features, kinds)


class Finds:
    """The first failure of each signature, and how many graphs showed it."""

    def __init__(self, out: Path) -> None:
        names = itertools.chain(["finds"], (f"finds-{number}" for number in itertools.count(2)))
        self.folder = next(out / name for name in names if not (out / name).exists())
        self.file = self.folder / "cases.py"
        self.first: dict[Signature, Failure] = {}
        self.counts: Counter[Signature] = Counter()

    def absorb(self, failure: Failure) -> bool:
        """Count a failure that is not shrunk yet under an earlier find, if that is safe enough."""
        own = failure.signature
        for signature in self.first:
            if signature.is_within(own) and (own.message or self.counts[signature] >= _CONVINCING):
                self.counts[signature] += 1
                return True
        return False

    def add(self, failure: Failure) -> bool:
        """Whether it is the first of its kind."""
        signature = failure.signature
        self.counts[signature] += 1
        if signature in self.first:
            if failure.script:  # two processes met the fault at once
                failure.script.unlink()
            return False
        self.first[signature] = failure
        self.save()
        return True

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text(self.file, _cases_file([each.case for each in self.first.values()]))

    def noted(self) -> list[Failure]:
        """Each find, with its count in its row."""
        finds = []
        for signature, failure in self.first.items():
            row = failure.outcome.row.copy()
            if more := self.counts[signature] - 1:
                note = f"Other graphs that failed like it: {more:,}."
                row["notes"] = [*row.get("notes", ()), note]
            finds.append(replace(failure, outcome=replace(failure.outcome, row=row)))
        return finds


def name_of(case: Case) -> str:
    """The seed and the index as an identifier, such as seed7_120."""
    return case.id.rpartition("/")[2].replace("-", "_")


def _cases_file(cases: Sequence[Case]) -> str:
    """The source of a file for `conformance run --cases`."""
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
