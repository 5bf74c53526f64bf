"""A run reduced to what a matrix or a comparison needs, so that the rest can be let go."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from conformance.results import (
    FAILURES,
    UNCHECKED,
    CaseRecord,
    Category,
    Conclusion,
    Results,
    Row,
    Status,
    category,
    conclude,
    in_order,
    shown_status,
)

EXCUSED = (Status.KNOWN, UNCHECKED)
# Statuses that say whether a backend got a case right.
JUDGED = (Status.PASS, Status.KNOWN, *FAILURES)


class Outcome(NamedTuple):
    """As much of a row as a matrix or a comparison needs."""

    status: str
    category: Category
    finite_error: float | None  # the largest, in ULP, of right and wrong values alike
    infinite_error: bool  # as when a NaN is lost
    modelled: bool
    statistical: bool
    meets_strict: bool
    values: int
    wrong: int
    checks: tuple[str, ...]  # those that found something, the gravest first
    unexcused: tuple[str, ...]  # those of them that no deviation excuses
    explanation: str
    excuses: tuple[str, ...]  # the reasons of the deviations that it rests on
    listings: dict[str, str]  # its generated code, by title

    @property
    def error(self) -> float | None:
        return math.inf if self.infinite_error else self.finite_error


@dataclass(frozen=True)
class ReducedRun:
    header: Results  # without its rows
    conclusion: Conclusion
    cases: dict[str, CaseRecord]  # in order, with only what identifies each
    outcomes: dict[str, dict[str, Outcome]]  # by backend, then by case


def header_of(results: Results) -> Results:
    return results | {"results": [], "cases": {}, "deviations": {}, "listings": {}}


def reduce_run(results: Results) -> ReducedRun:
    records = results.get("cases", {})
    cases: dict[str, CaseRecord] = {}
    table: dict[str, dict[str, Outcome]] = {name: {} for name in results["backends"]}
    for row in results["results"]:
        table[row["backend"]][row["case"]] = outcome_of(row, results)
        if row["case"] not in cases:
            record = records.get(row["case"], CaseRecord(graph="", ops=[]))
            digest = record.get("digest", "")
            cases[row["case"]] = CaseRecord(graph=record["graph"], ops=[], digest=digest)
    return ReducedRun(header_of(results), conclude(results), cases, table)


def outcome_of(row: Row, results: Results) -> Outcome:
    findings = sorted(row.get("findings", ()), key=lambda each: gravity(each["check"]))
    entries, texts = results.get("deviations", {}), results.get("listings", {})
    return Outcome(
        status=shown_status(row),
        category=category(row),
        finite_error=row.get("max_ulp"),
        infinite_error=_has_infinite_error(row),
        modelled=row.get("modelled", False),
        statistical=row.get("statistical", False),
        meets_strict=row.get("meets") == "strict",
        values=row.get("values", 0),
        wrong=max((each.get("wrong", 0) for each in findings), default=0),
        checks=tuple(each["check"] for each in findings),
        unexcused=tuple(each["check"] for each in findings if "deviations" not in each),
        explanation=explanation(row),
        excuses=tuple(entries[key]["reason"] for key in deviation_keys(row) if key in entries),
        listings={
            title: texts[key] for title, key in row.get("listings", {}).items() if key in texts
        },
    )


def count(outcomes: Iterable[Outcome]) -> dict[str, int]:
    """As `count_statuses`, for outcomes that may be from several runs."""
    counts = Counter(outcome.status for outcome in outcomes)
    return {status: counts[status] for status in in_order(counts)}


def strict_passes(outcomes: Iterable[Outcome]) -> int:
    return sum(each.status == Status.PASS and each.meets_strict for each in outcomes)


def gravity(check: str) -> int:
    """Sorts a crash before a stray write, that before wrong values, and a static check last."""
    order = {"crash": 0, "timeout": 1, "error": 2, "value": 4, "static": 5}
    return order.get(check.partition(":")[0], 3)


def _has_infinite_error(row: Row) -> bool:
    """`max_ulp` leaves such errors out, and is absent for integers, which have no ULP."""
    worst = row.get("worst")
    if not worst or row.get("max_ulp") is None:
        return False
    return worst["ulp"] is None and row["status"] in (Status.KNOWN, Status.FAIL)


def explanation(row: Row) -> str:
    """Why a row is not a pass: its first finding that no deviation excuses, or its reason."""
    findings = sorted(row.get("findings", ()), key=lambda finding: "deviations" in finding)
    return findings[0]["message"] if findings else row.get("reason", "")


def deviation_keys(row: Row) -> list[str]:
    """The entries that excuse any part of a row."""
    keys = (key for finding in row.get("findings", ()) for key in finding.get("deviations", ()))
    return list(dict.fromkeys(keys))


def op_of(case: str) -> str:
    """The family and op of a case's id, as in "unary/sqrt"."""
    return "/".join(case.split("/")[:2])
