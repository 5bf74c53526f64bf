"""Writes the tables of the docs that come from the op records: python tools/op_reference.py"""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from conformance.dtypes import DTYPES, FLOAT8, FLOATS, INTEGERS, NUMBERS
from conformance.graph.case import FAMILIES
from conformance.numerics.bounds import OWN, Bound
from conformance.ops import BUNDLED, ELEMENTWISE, Elementwise, Op

DOCS = Path(__file__).parents[1] / "docs" / "reference"
START = "<!-- Written by `python tools/op_reference.py`, up to the next comment. -->\n"
END = "<!-- End of the generated part. -->\n"
GROUPS = {
    "all": DTYPES,
    "numbers": NUMBERS,
    "integers": INTEGERS,
    "floats": FLOATS,
    "float8": FLOAT8,
}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells[: len(head)]) + " |"

    return [line(head), "|---" * len(head) + "|", *map(line, rows)]


def dtypes(record: Op) -> str:
    """The largest groups that the op takes, then its other dtypes."""
    names, left = [], list(record.dtypes)
    for name, group in GROUPS.items():
        if set(group) <= set(left):
            names.append(name)
            left = [dtype for dtype in left if dtype not in group]
    return ", ".join(names + left)


def call(record: Op) -> str:
    parameters = inspect.signature(record.signature).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"`{record.name}{bare}`"


def op_tables() -> list[str]:
    lines = []
    for family in FAMILIES:
        records = [record for record in BUNDLED.values() if record.family == family]
        rows = [[call(each), dtypes(each), each.meaning, each.bound_text] for each in records]
        head = ["Op", "Dtypes", "Meaning"] + ["Bound"] * any(each.bound_text for each in records)
        lines += [f"## {family}", "", *table(head, rows), ""] if rows else []
    return lines


def bound_cells(record: Elementwise) -> tuple[str, ...]:
    def text(bound: Bound) -> str:
        words = "as its formula" if bound.text == f"as {record.meaning}" else bound.text
        return words.replace("correctly rounded", "CR") + " †" * bound.source.startswith(OWN)

    strict = list(map(text, record.strict))
    relaxed = "; ".join(dict.fromkeys(map(text, record.relaxed or ())))
    # A cell that repeats the one on its left is left empty.
    return strict[0], *(b * (a != b) for a, b in pairwise(strict)), relaxed


def bounds_table() -> list[str]:
    names = defaultdict(list)
    for name, record in ELEMENTWISE.items():
        if (cells := bound_cells(record)) != ("exact", "", "", ""):
            names[cells].append(name)
    rows = [[", ".join(group), *cells] for cells, group in names.items()]
    return [*table(["Op", "16 bits", "float32", "float64", "relaxed"], rows), ""]


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    texts = {}
    for page, lines in ((DOCS / "ops.md", op_tables()), (DOCS / "accuracy.md", bounds_table())):
        head, rest = page.read_text(encoding="utf-8").split(START)
        texts[page] = "\n".join([head + START, *lines, END + rest.split(END)[1]])
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
