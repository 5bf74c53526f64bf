"""What every report says about a run: its verdict, its counts and what limits them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from conformance.results import (
    FAILURES,
    UNCHECKED,
    BackendRecord,
    Benchmark,
    Category,
    Conclusion,
    Coverage,
    DeviationRecord,
    Results,
    Row,
    Status,
    Sweep,
    category,
    conclude,
    count_statuses,
    coverage,
    in_order,
)
from conformance.support.errors import ExitStatus
from conformance.support.text import counted

from . import selection
from .outcomes import JUDGED, deviation_keys
from .text import figure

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
        "No answer was called right or wrong, most often because the bounds would let a wrong one "
        "through. Each case gives its reason. It is not a pass."
    ),
    Status.UNSUPPORTED: "The backend does not claim the case's ops, dtypes or features.",
    Status.UNAVAILABLE: "The hardware or library is absent.",
    Status.NOT_RUN: "Selected, but never reached.",
    "statistical": (
        "Worst-case bounds are too wide for so long a sum or so deep a graph, so the answer was "
        "held to a margin around modelled rounding noise."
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
        # An entry with limits can still accept any answer to one case.
        if len(used) == 1 and row.get("unchecked"):
            used[0].excuses_anything = True
    shown = [each for each in entries.values() if each.cases or needs_attention(each.record)]
    return sorted(shown, key=lambda entry: (not entry.excuses_anything, -entry.total))


def needs_attention(entry: DeviationRecord) -> bool:
    """Whether a report lists the entry even if it excused nothing."""
    return bool(entry.get("stale") or entry.get("excuses_anything") or entry.get("unmatched"))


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


def conclusion(results: Results) -> Conclusion:
    """The run's verdict. Benchmarks and sweeps are judged as if each were a case."""
    if not (rows := measurement_rows(results)):
        return conclude(results)
    ran = [row for row in rows if row["status"] != Status.UNAVAILABLE] or rows
    backends = {row["backend"]: BackendRecord(available=True) for row in ran}
    return conclude(results | {"results": ran, "backends": backends})


def headline(concluded: Conclusion, categories: Mapping[Category, int]) -> Headline:
    """A verdict's first words as the title, in the colour of the rows that decide it."""
    title, *detail = re.split(r"[:.] ", concluded.sentence, maxsplit=1)
    status = Status.FAIL if categories.get(Category.FAILED) else Status.NOT_RUN
    if concluded.status == ExitStatus.CONFORMS:
        executed = categories.get(Category.PASSED) or categories.get(Category.KNOWN)
        status = Status.PASS if executed else Status.COMPILED
    return Headline(status, title, "".join(detail))


def run_headline(results: Results) -> Headline:
    rows = results["results"] or measurement_rows(results)
    return headline(conclusion(results), Counter(map(category, rows)))


def status_counts(results: Results) -> dict[str, Counts]:
    """By backend. For fuzzing, these are of all the graphs that it tried."""
    counts: dict[str, Counts] = dict(count_statuses(results))
    for name in counts:
        if graphs := selection.fuzzed_graphs(results, name):
            counts[name] = {status: graphs[status] for status in in_order(graphs)}
    return counts


def checked(covered: Coverage) -> str:
    """As in "4 of 5 cases", where 5 were within the backend's claims."""
    return f"{covered.checked:,} of {counted(covered.claimed, covered.unit)}"


def not_checked(covered: Coverage, most: int) -> list[tuple[int, str]]:
    """The commonest reasons, each with its count, and then the count of the rest."""
    reasons = [(count, reason) for reason, count in covered.not_checked.most_common(most)]
    if rest := covered.not_checked.total() - sum(count for count, _ in reasons):
        reasons.append((rest, "for other reasons"))
    return reasons


def caveats(results: Results) -> list[str]:
    """Sentences that a reader needs before trusting the counts."""
    notes = []
    run = results["run"]
    if not results["complete"]:
        notes.append(f"The run is incomplete{': ' * ('stopped' in run)}{run.get('stopped', '')}.")
    if (shard := run.get("shard")) and shard[1] > 1:
        notes.append(f"This is only shard {shard[0]}/{shard[1]} of a run.")
    notes += run.get("shard_problems", [])
    if not run.get("deviations", True):
        notes.append("Deviations were turned off, so known faults count as new failures.")
    for name, covered in coverage(results).items():
        notes += (f"{name} has lost {what}: {why}" for what, why in covered.lost.items())
        notes += (f"{name} has lost {what} (waived): {why}" for what, why in covered.waived.items())
        notes += _omissions(results, name)
    judged = {row["backend"] for row in results["results"] if row["status"] in JUDGED}
    if judged == {"numpy"} and len(results["backends"]) > 1:
        notes.append("Only numpy, the suite's own control, had its values checked.")
    return notes


def _omissions(results: Results, backend: str) -> Iterator[str]:
    """How a fuzzing run's rows fall short of its counts."""
    omitted = results["backends"][backend].get("omitted_rows", {})
    rows = [row for row in results["results"] if row["backend"] == backend]
    if alike := omitted.get(Category.FAILED):
        finds = sum(row["status"] in FAILURES for row in rows)
        yield (
            f"The {finds + alike:,} failing graphs come to {counted(finds, 'find')}. "
            "Each is listed once, in its smallest form."
        )
    if others := sum(omitted.values()) - (alike or 0):
        yield f"The matrix leaves out {counted(others, 'graph')} that did not fail."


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
