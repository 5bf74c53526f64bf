"""The tables in docs/reference/ops.md come from the code. Run this file to write them again."""

import inspect
import itertools
from pathlib import Path

from conformance.dtypes import DTYPES, FLOAT8, FLOATS, INTEGERS, NUMBERS
from conformance.ops import OPS

PAGE = Path(__file__).parents[2] / "docs/reference/ops.md"
GROUPS = {
    "all": DTYPES,
    "numbers": NUMBERS,
    "integers": INTEGERS,
    "floats": FLOATS,
    "float8": FLOAT8,
}


def dtypes(op):
    """The largest groups that the op takes, then its other dtypes."""
    names, left = [], list(op.dtypes)
    for name, group in GROUPS.items():
        if set(group) <= set(left):
            names.append(name)
            left = [dtype for dtype in left if dtype not in group]
    return ", ".join(names + left)


def call(op):
    signature = inspect.signature(op.signature)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{op.name}{inspect.Signature(bare)}"


def table_row(cells):
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def current_page():
    introduction, mark, _ = PAGE.read_text(encoding="utf-8").partition("-->\n")
    lines = []
    for family, ops in itertools.groupby(OPS.values(), lambda op: op.family):
        rows = [[f"`{call(op)}`", dtypes(op), op.meaning, op.held_to] for op in ops]
        width = 4 if any(row[3] for row in rows) else 3
        head, *body = (row[:width] for row in [["Op", "Dtypes", "Meaning", "Bound"], *rows])
        lines += ["", f"## {family}", "", table_row(head), "|---" * width + "|"]
        lines += map(table_row, body)
    return introduction + mark + "\n".join(lines) + "\n"


def test_the_op_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"run `python {__file__}`"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
