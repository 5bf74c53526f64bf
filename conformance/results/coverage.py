"""For each backend: what a run was asked to check, what it checked, and why the rest was not.

A case is *checked* if it failed, or if its values were compared with a bound. (For a compile-only
backend, compiling is all that was asked.) A case is *claimed* if the backend's capabilities cover
it. A backend that lists only `matmul` and is given 184 cases, of which it passes 4 and declines 1,
has checked 4 of 5 claimed cases; the other 179 are outside its claims.

A model is counted in nodes, and every node that computes is claimed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from .records import ModelRecord, Results, Row
from .status import FAILURES, Status


class Category(StrEnum):
    """What a row counts as."""

    PASSED = "passed"
    KNOWN = "known"
    COMPILED = "compiled"
    FAILED = "failed"
    ANY_ANSWER = "any-answer"  # known, by a deviation that would excuse any answer
    NO_ANSWER = "no-answer"  # a known error, crash or timeout, so no value was compared
    UNJUDGED = "unjudged"
    DECLINED = "declined"
    UNAVAILABLE = "unavailable"
    NOT_RUN = "not-run"
    UNCLAIMED = "unclaimed"


CHECKED = (Category.PASSED, Category.KNOWN, Category.COMPILED, Category.FAILED)
_NEVER_ANSWERED = (Category.NO_ANSWER, Category.DECLINED, Category.UNCLAIMED)

_BY_STATUS: dict[str, Category] = {
    Status.PASS: Category.PASSED,
    Status.COMPILED: Category.COMPILED,
    Status.UNAVAILABLE: Category.UNAVAILABLE,
    Status.NOT_RUN: Category.NOT_RUN,
    **dict.fromkeys(FAILURES, Category.FAILED),
}
_WITHOUT_VALUES = ("error", "crash", "timeout", "shape")  # the checks of findings
_WHY_NOT_CHECKED = {
    Category.ANY_ANSWER: "a deviation would excuse any answer",
    Category.NO_ANSWER: "a known fault leaves no answer",
    Category.UNJUDGED: "could not be judged",
    Category.DECLINED: "declined",
    Category.UNAVAILABLE: "unavailable",
    Category.NOT_RUN: "not run",
    Category.UNCLAIMED: "outside its claims",
}


def category(row: Row) -> Category:
    if row["status"] == Status.UNSUPPORTED:
        return Category.DECLINED if row.get("declined") else Category.UNCLAIMED
    if row["status"] != Status.KNOWN:  # a later version's status is never taken for a check
        return _BY_STATUS.get(row["status"], Category.UNJUDGED)
    checks = {finding["check"] for finding in row.get("findings", ())}
    if checks.intersection(_WITHOUT_VALUES) or ("memory" in checks and "values" not in row):
        return Category.NO_ANSWER
    return Category.ANY_ANSWER if row.get("unchecked") else Category.KNOWN


def why_not_checked(row: Row) -> str:
    """A few words, with the row's own reason if it has one. Empty if the row was checked."""
    if not (words := _WHY_NOT_CHECKED.get(category(row))):
        return ""
    detail = row.get("reason", "").strip().partition("\n")[0]
    return f"{words}: {detail}" if detail else words


@dataclass
class Coverage:
    """How much of a run one backend checked."""

    unit: str = "case"  # or "graph" in fuzzing, or "node" of a model
    rows: Counter[Category] = field(default_factory=Counter)
    checked: int = 0
    not_checked: Counter[str] = field(default_factory=Counter)  # the claimed rest, by reason
    unclaimed: int = 0
    lost: dict[str, str] = field(default_factory=dict)  # checks and features, with the reason
    waived: dict[str, str] = field(default_factory=dict)  # lost too, but accepted by the user
    whole_not_run: str = ""  # of a model: why it gave no answer as a whole

    @property
    def claimed(self) -> int:
        return self.checked + self.not_checked.total()

    @property
    def selected(self) -> int:
        return self.claimed + self.unclaimed

    def _add(self, kind: Category, reason: str, count: int = 1) -> None:
        self.rows[kind] += count
        if kind in CHECKED:
            self.checked += count
        elif kind == Category.UNCLAIMED:
            self.unclaimed += count
        else:
            self.not_checked[reason] += count


def coverage(results: Results) -> dict[str, Coverage]:
    """By backend."""
    run = results.get("run", {})
    unit = "graph" if run.get("kind") == "fuzz" else "case"
    found = {name: Coverage(unit) for name in results["backends"]}
    for row in results["results"]:
        found[row["backend"]]._add(category(row), why_not_checked(row))
    for name, record in results["backends"].items():
        each = found[name]
        for kind in Category:
            if count := record.get("omitted_rows", {}).get(kind):
                each._add(kind, _WHY_NOT_CHECKED.get(kind, ""), count)
        for lost, reason in record.get("lost", {}).items():
            (each.waived if lost in run.get("waived", ()) else each.lost)[lost] = reason
        if model := results.get("model"):
            rows = [row for row in results["results"] if row["backend"] == name]
            whole = [row for row in rows if row["case"] in model["whole"]]
            if whole and all(category(row) in _NEVER_ANSWERED for row in whole):
                each.whole_not_run = why_not_checked(whole[0])
            reasons = list(_why_nodes_not_checked(model, rows))
            each.unit, each.checked, each.unclaimed = "node", reasons.count(""), 0
            each.not_checked = Counter(filter(None, reasons))
    return found


def _why_nodes_not_checked(model: ModelRecord, rows: Iterable[Row]) -> Iterable[str]:
    """For each node that computes, in the model's order: the reason, or "" if it was checked."""
    by_case = {row["case"]: why_not_checked(row) for row in rows}
    for node in model["nodes"]:
        if node["state"] == "not-imported":
            yield f"{node['op']} was not imported: {node.get('reason', '')}"
        elif node["state"] != "folded":
            reasons = (by_case.get(case, "not run") for case in node.get("cases", ()))
            yield next((f"{node['op']}: {reason}" for reason in reasons if reason), "")
