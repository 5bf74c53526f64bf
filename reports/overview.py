"""What every report says about a run: its counts, its headline and what limits it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from conformance.results import FAILURES, STATUSES, BackendRecord, Benchmark, Results, Row, Sweep

from .text import plural

# Statuses that say whether a backend got a case right.
JUDGED = ("pass", "known", *FAILURES)

Counts = Mapping[str, int]


@dataclass(frozen=True)
class Headline:
    status: str  # whose colour and symbol it takes
    title: str
    detail: str


class Outcome(NamedTuple):
    """As much of a row as a comparison needs."""

    status: str
    error: float | None  # in ULP; infinite if, say, a NaN was lost
    finite_error: float | None
    modelled: bool


def outcomes(results: Results) -> dict[str, dict[str, Outcome]]:
    """Backend -> case -> outcome."""
    table: dict[str, dict[str, Outcome]] = {name: {} for name in results["backends"]}
    for row in results["results"]:
        modelled = row.get("modelled", False)
        outcome = Outcome(row["status"], _worst_error(row), row.get("max_ulp"), modelled)
        table[row["backend"]][row["case"]] = outcome
    return table


def count_statuses(results: Results) -> dict[str, Counts]:
    """For each backend, how many rows have each status."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in results["backends"]}
    for row in results["results"]:
        counts[row["backend"]][row["status"]] += 1
    return {
        name: {status: count[status] for status in in_order(count)}
        for name, count in counts.items()
    }


def in_order(statuses: Iterable[str]) -> list[str]:
    """Each status once: ours in their usual order, then any that a later version has added."""
    present = set(statuses)
    return [status for status in STATUSES if status in present] + sorted(present - set(STATUSES))


def total(counts: Counts, statuses: Iterable[str]) -> int:
    return sum(counts.get(status, 0) for status in statuses)


def _worst_error(row: Row) -> float | None:
    """In ULP. `max_ulp` leaves out errors that are not finite, and integer outputs have none."""
    finite, worst = row.get("max_ulp"), row.get("worst")
    if finite is not None and worst and worst["ulp"] is None and row["status"] in ("known", "fail"):
        return math.inf
    return finite


def op_of(case: str) -> str:
    """The family and op of a case's id, as in "unary/sqrt"."""
    return "/".join(case.split("/")[:2])


def kind(backend: BackendRecord) -> str:
    """An available backend that does not say what it is must not pass for hardware."""
    return (backend.get("kind") or "kind not stated") if backend["available"] else ""


def explanation(row: Row) -> str:
    """Why a row is not a pass: its first finding that no deviation excuses, or its reason."""
    findings = sorted(row.get("findings", []), key=lambda finding: "deviations" in finding)
    return findings[0]["message"] if findings else row.get("reason", "")


def measurement_rows(results: Results) -> list[Row]:
    """The verdicts on benchmarks and sweeps, as rows, for a run that has none of its own."""
    if results["results"]:
        return []
    measured: list[tuple[Benchmark | Sweep, str, str]] = [
        (each, f"bench/{each['name']}", "") for each in results.get("benchmarks", [])
    ]
    measured += (
        (each, f"sweep/{each['op']}", f"{each['wrong']:,} of {each['values']:,} values are wrong")
        for each in results.get("sweeps", [])
    )
    return [
        Row(backend=each["backend"], case=id, status=each["status"], reason=each.get("reason", why))
        for each, id, why in measured
    ]


def swept(sweep: Sweep) -> str:
    """Which inputs a sweep was asked to cover."""
    return " to ".join(sweep.get("range", [])) or "every float32"


def headline(results: Results) -> Headline:
    counts = Counter(row["status"] for row in results["results"])
    parts = [f"{count:,} {status}" for status in in_order(counts) if (count := counts[status])]
    if benchmarks := results.get("benchmarks"):
        parts.append(plural(len(benchmarks), "benchmark"))
    if sweeps := results.get("sweeps"):
        parts.append(plural(len(sweeps), "sweep"))
    detail = ", ".join(parts) or "There are no results"
    counts.update(row["status"] for row in measurement_rows(results))
    if failures := total(counts, FAILURES):
        return Headline("fail", plural(failures, "new failure"), detail)
    if not results["complete"] or counts["not-run"]:
        return Headline("not-run", "Incomplete", detail)
    if total(counts, JUDGED):
        return Headline("pass", "No new failures", detail)
    if counts["compiled"]:
        return Headline("compiled", "Compiled, never executed", detail)
    return Headline("not-run", "Nothing was checked", detail)


def caveats(results: Results) -> list[str]:
    """Sentences that a reader needs before trusting the counts."""
    notes = []
    run = results.get("run", {})
    if not results["complete"]:
        notes.append("The run is incomplete.")
    if shard := run.get("shard"):
        notes.append(f"This is only shard {shard[0]}/{shard[1]} of a run.")
    notes += run.get("shard_problems", [])
    if not run.get("deviations", True):
        notes.append("Deviations were turned off, so known faults count as new failures.")
    checked = {row["backend"] for row in results["results"] if row["status"] in JUDGED}
    if checked == {"numpy"} and len(results["backends"]) > 1:
        notes.append("Only numpy, the suite's own control, had its values checked.")
    return notes


def scope(results: Results) -> str:
    """Which cases the run selected, as in "smoke level, only unary/exp"."""
    run = results.get("run", {})
    parts = [f"{run['level']} level"] if run.get("level") else []
    if patterns := run.get("patterns"):
        more = f" and {len(patterns) - 3} more" * (len(patterns) > 3)
        parts.append(f"only {' '.join(patterns[:3])}{more}")
    return ", ".join(parts)


def started(results: Results) -> datetime | None:
    """When the run began, if it says so in a way that can be read."""
    try:
        moment = datetime.fromisoformat(results.get("run", {}).get("started", ""))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def date(results: Results) -> str:
    moment = started(results)
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""
