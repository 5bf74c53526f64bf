"""The tables in docs/ops.md come from the code. Run this file to write them again."""

import inspect
import itertools
from pathlib import Path

from conformance.dtypes import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS
from conformance.ops import OPS

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
GROUPS = {
    frozenset(FLOATS): "floats",
    frozenset(INTEGERS): "integers",
    frozenset(INTEGERS + BOOL): "integers, bool",
    frozenset(NUMBERS): "numbers",
    frozenset(DTYPES): "all",
}


def call(op):
    signature = inspect.signature(op.signature)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{op.name}{inspect.Signature(bare)}"


def current_page():
    introduction, mark, _ = PAGE.read_text(encoding="utf-8").partition("-->\n")
    lines = []
    for family, ops in itertools.groupby(OPS.values(), lambda op: op.family):
        lines += ["", f"## {family}", "", "| Op | Dtypes | Meaning |", "|---|---|---|"]
        for op in ops:
            meaning = op.meaning.replace("|", r"\|")
            lines.append(f"| `{call(op)}` | {GROUPS[frozenset(op.dtypes)]} | {meaning} |")
    return introduction + mark + "\n".join(lines) + "\n"


def test_the_op_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"run `python {__file__}`"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
