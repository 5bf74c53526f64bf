"""The data that a page's script reads, packed so that the page stays small and opens at once.

The matrix is one block, unpacked when the page loads. All else is a block for each op and layer,
unpacked when a reader asks for it. Blocks are added, most useful first, until the page is full.
"""

import base64
import gzip
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.results import (
    FAILURES,
    STATUSES,
    UNCHECKED,
    CurvePoint,
    Results,
    Row,
    Status,
    in_order,
)

from .outcomes import EXCUSED, Outcome, gravity, op_of
from .overview import MEANINGS

_IN_OTHER_BLOCKS = {"backend", "case", "status", "max_ulp", "modelled", "curve", "listings"}
_RIGHT = (Status.PASS, Status.COMPILED)  # whose generated code is kept only for `diff`
# A cell's flags are these fields of its outcome, each a bit, the lowest first.
_FLAGS = ("infinite_error", "modelled", "statistical", "meets_strict")


@dataclass(frozen=True)
class Column:
    """One backend on one platform."""

    backend: str
    kind: str
    profile: str
    outcomes: Mapping[str, Outcome]  # by case
    # The rest are for the matrix of many platforms.
    platform: str = ""
    marks: Sequence[str] = ()
    reports: Sequence[str] = ()  # the address of each run that its results are from, newest first
    sources: Mapping[str, int] = field(default_factory=dict)  # by case: an index into `reports`


def pack(data: object) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def matrix(cases: Iterable[str], columns: Sequence[Column]) -> dict[str, Any]:
    """Each column as lists that run parallel to the list of cases."""
    ids = list(dict.fromkeys(cases))
    every = [each for column in columns for each in column.outcomes.values()]
    statuses = in_order(each.status for each in every)
    excused = {_excused_check(each) for each in every} - {""}
    checks = ["", *sorted(excused, key=lambda check: (gravity(check), check))]
    status_codes = {status: code for code, status in enumerate(statuses)}
    check_codes = {check: code for code, check in enumerate(checks)}

    def packed(column: Column) -> dict[str, Any]:
        cells = [column.outcomes.get(case) for case in ids]
        return vars(column) | {
            "outcomes": [cell and status_codes[cell.status] for cell in cells],
            "errors": [cell and cell.finite_error for cell in cells],
            "flags": [_flags(cell) if cell else 0 for cell in cells],
            "checks": [check_codes[_excused_check(cell)] if cell else 0 for cell in cells],
            "sources": [column.sources.get(case, 0) for case in ids] if column.sources else [],
        }

    return {
        "cases": ids,
        "statuses": statuses,
        "allStatuses": [*STATUSES, UNCHECKED],
        "checks": checks,
        "flags": _FLAGS,
        "meanings": MEANINGS,
        "columns": [packed(each) for each in columns],
    }


def _excused_check(outcome: Outcome) -> str:
    """The gravest check that an excused result failed. All static checks go by one name."""
    is_excused = outcome.status in EXCUSED and outcome.checks
    return outcome.checks[0].partition(":")[0] if is_excused else ""


def _flags(outcome: Outcome) -> int:
    return sum(getattr(outcome, name) << bit for bit, name in enumerate(_FLAGS))


def details(results: Results, room: int) -> dict[str, dict[str, str | None]]:
    """Op -> layer -> its packed block, or None if there was no room for it.

    A layer is one kind of detail, such as the diagnoses of failures or the curves of errors.
    """
    rows_by_op: dict[str, list[Row]] = {}
    for row in results["results"]:
        rows_by_op.setdefault(op_of(row["case"]), []).append(row)
    blocks: dict[str, dict[str, str | None]] = {op: {} for op in rows_by_op}
    for layer, build in _LAYERS.items():
        for op, rows in rows_by_op.items():
            if content := build(rows, results):
                block = pack(content) if room > 0 else None
                # A block that does not fit is skipped, so that smaller ones still can. It uses up
                # a little room all the same, so that a full page soon stops compressing blocks.
                if block and len(block) > room:
                    room -= len(block) // 20
                    block = None
                room -= len(block or "")
                blocks[op][layer] = block
    return blocks


def curve(points: Iterable[CurvePoint]) -> list[list[float | None]]:
    return [[_rounded(x), _rounded(ulp), _rounded(bound)] for x, ulp, bound in points]


def _rounded(number: float | None) -> float | None:
    if number is None:
        return None
    rounded = float(f"{number:.3g}")
    return rounded if math.isfinite(rounded) else number


def _diagnoses(rows: Iterable[Row]) -> list[Any]:
    """[case, backend, the rest of the row], with keys that this version does not know."""
    return [
        [row["case"], row["backend"], rest]
        for row in rows
        if (rest := {key: value for key, value in row.items() if key not in _IN_OTHER_BLOCKS})
    ]


def _graphs(rows: list[Row], results: Results) -> dict[str, Any]:
    cases = results.get("cases", {})
    return {row["case"]: cases[row["case"]] for row in rows if row["case"] in cases}


def _curves(rows: list[Row], results: Results) -> list[Any]:
    return [[row["case"], row["backend"], curve(row["curve"])] for row in rows if row.get("curve")]


def _listings(rows: Iterable[Row], results: Results) -> dict[str, Any]:
    texts = results.get("listings", {})
    titles = [(row["case"], row["backend"], row["listings"]) for row in rows if row.get("listings")]
    used = {key: texts[key] for *_, keys in titles for key in keys.values() if key in texts}
    return {"titles": titles, "texts": used} if used else {}


def _failing(rows: list[Row]) -> Iterable[Row]:
    return (row for row in rows if row["status"] in FAILURES)


def _others(rows: list[Row], *without: str) -> Iterable[Row]:
    return (row for row in rows if row["status"] not in (*FAILURES, *without))


# In order of use to a reader. assets/data.js reads each by its name.
_LAYERS: dict[str, Callable[[list[Row], Results], object]] = {
    "graphs": _graphs,
    "failures": lambda rows, _: _diagnoses(_failing(rows)),
    "others": lambda rows, _: _diagnoses(_others(rows, Status.PASS)),
    "curves": _curves,
    "failureListings": lambda rows, results: _listings(_failing(rows), results),
    "passes": lambda rows, _: _diagnoses(row for row in rows if row["status"] == Status.PASS),
    "otherListings": lambda rows, results: _listings(_others(rows, *_RIGHT), results),
}
