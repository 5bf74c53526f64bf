"""What every report says about a run: its counts, its headline and what limits it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from conformance.results import (
    FAILURES,
    UNCHECKED,
    BackendRecord,
    Benchmark,
    DeviationRecord,
    Results,
    Row,
    Status,
    Sweep,
    in_order,
    shown_status,
)

from .outcomes import JUDGED, deviation_keys
from .text import figure, plural

Counts = Mapping[str, int]

# The words that a reader meets beside a result.
MEANINGS: dict[str, str] = {
    Status.PASS: "The backend ran the case, and its values were within its profile's bounds.",
    Status.KNOWN: "A wrong result, crash or failed check that a recorded deviation explains.",
    UNCHECKED: "Excused by a deviation that would accept any answer, so it shows nothing.",
    Status.FAIL: "A wrong value, shape or dtype, a stray write or a failed static check.",
    Status.ERROR: "The backend raised an exception.",
    Status.CRASH: "The backend's process died.",
    Status.TIMEOUT: "The backend hung.",
    Status.COMPILED: "Built and checked statically, never executed.",
    Status.UNJUDGED: (
        "The backend ran the case, but its profile bounds too few of the values for an answer "
        "to be called right or wrong. It is not a pass."
    ),
    Status.UNSUPPORTED: "The backend does not claim the case's ops, dtypes or features.",
    Status.UNAVAILABLE: "The hardware or library is absent.",
    Status.NOT_RUN: "Selected, but never reached.",
    "statistical": (
        "Worst-case bounds say nothing about so deep a graph, so the answer was held to a wide "
        "margin around modelled rounding noise."
    ),
    "modelled": "From an emulator's model of instructions that the hardware only approximates.",
}


@dataclass(frozen=True)
class Headline:
    status: str  # whose colour and symbol it takes
    title: str
    detail: str


@dataclass
class DeviationUse:
    key: str
    record: DeviationRecord
    cases: dict[str, list[str]] = field(default_factory=dict)  # those it excuses, by backend
    excuses_anything: bool = False  # in some case at least

    @property
    def total(self) -> int:
        return sum(map(len, self.cases.values()))

    @property
    def selects(self) -> str:
        return self.record.get("selects") or " ".join(self.record["cases"])


def deviation_uses(results: Results) -> list[DeviationUse]:
    """Entries that would excuse anything, then those in use, most used first, then stale ones."""
    records = results.get("deviations", {})
    entries = {
        key: DeviationUse(key, record, excuses_anything=record.get("excuses_anything", False))
        for key, record in records.items()
    }
    for row in results["results"]:
        used = [entries[key] for key in deviation_keys(row) if key in entries]
        for entry in used:
            entry.cases.setdefault(row["backend"], []).append(row["case"])
        # A chaotic entry has limits, but accepts any answer within them.
        if len(used) == 1 and row.get("unchecked"):
            used[0].excuses_anything = True
    shown = [
        entry
        for entry in entries.values()
        if entry.cases or entry.record.get("stale") or entry.excuses_anything
    ]
    return sorted(shown, key=lambda entry: (not entry.excuses_anything, -entry.total))


def total(counts: Counts, statuses: Iterable[str]) -> int:
    return sum(counts.get(status, 0) for status in statuses)


def kind(backend: BackendRecord) -> str:
    """An available backend that does not say what it is must not pass for hardware."""
    return (backend.get("kind") or "kind not stated") if backend["available"] else ""


def largest_error_note(row: Row) -> str:
    """A finding quotes its worst wrong value. The matrix gives the largest error of any value."""
    largest, worst = row.get("max_ulp"), row.get("worst")
    if not largest or not worst or (worst["ulp"] and figure(worst["ulp"]) == figure(largest)):
        return ""
    return f"The largest finite error of any value, wrong or allowed, is {figure(largest)} ULP."


def row_marks(row: Row) -> list[str]:
    """Words that qualify a row's verdict."""
    marks = [word for word in ("modelled", "statistical") if row.get(word)]
    if unstable := row.get("unstable"):
        marks.append("depends on earlier cases" if unstable == "order" else unstable)
    return marks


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
    counts = Counter(map(shown_status, results["results"]))
    parts = [f"{counts[status]:,} {status}" for status in in_order(counts)]
    if benchmarks := results.get("benchmarks"):
        parts.append(plural(len(benchmarks), "benchmark"))
    if sweeps := results.get("sweeps"):
        parts.append(plural(len(sweeps), "sweep"))
    detail = ", ".join(parts) or "There are no results"
    counts.update(row["status"] for row in measurement_rows(results))
    if failures := total(counts, FAILURES):
        return Headline(Status.FAIL, plural(failures, "new failure"), detail)
    # A model's window is left out on purpose once a node in it is known to be wrong.
    if not results["complete"] or (counts[Status.NOT_RUN] and "model" not in results):
        return Headline(Status.NOT_RUN, "Incomplete", detail)
    if counts[UNCHECKED]:
        title = f"No new failures, {counts[UNCHECKED]:,} unchecked"
        return Headline(
            UNCHECKED, title if total(counts, JUDGED) else "Nothing was checked", detail
        )
    if total(counts, JUDGED):
        return Headline(Status.PASS, "No new failures", detail)
    if counts[Status.COMPILED]:
        return Headline(Status.COMPILED, "Compiled, never executed", detail)
    return Headline(Status.NOT_RUN, "Nothing was checked", detail)


def caveats(results: Results) -> list[str]:
    """Sentences that a reader needs before trusting the counts."""
    notes = []
    run = results.get("run", {})
    if not results["complete"]:
        notes.append("The run is incomplete.")
    if (shard := run.get("shard")) and shard[1] > 1:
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
    if "model" in results:
        return f"only the model {results['model']['name']}"
    run = results.get("run", {})
    if (seed := run.get("seed")) is not None:
        return f"only fuzzing, from seed {seed}"
    parts = [f"{run['level']} level"] if run.get("level") else []
    if patterns := run.get("patterns"):
        more = f" and {len(patterns) - 3} more" * (len(patterns) > 3)
        parts.append(f"only {' '.join(patterns[:3])}{more}")
    return ", ".join(parts + ["only small cases"] * run.get("small", False))


def started(results: Results) -> datetime | None:
    """When the run began, if it says so in a way that can be read."""
    try:
        moment = datetime.fromisoformat(results.get("run", {}).get("started", ""))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def date(results: Results) -> str:
    moment = started(results)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else ""
