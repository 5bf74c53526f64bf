"""One case on one backend: from an execution to a row of the results.

with Worker(find_backend("ctypes")) as worker:
    outcome = Checker(worker).check(Reference(case))
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..judging import deviations
from ..judging.deviations import Deviation
from ..judging.findings import Finding, Verdict
from ..judging.oracle import Oracle
from ..model.case import Case
from ..model.dtypes import Array
from ..results import FindingRecord, Row
from ..support.privacy import scrub
from ..worker import Execution, Worker

MESSAGE_LIMIT = 2_000  # characters
LISTING_LIMIT = 12_000
KNOWN_LISTING_LIMIT = 3_000  # there can be thousands of known deviations


class Reference:
    """A case's inputs and oracle, made when first needed and shared by all backends."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._inputs: dict[int, list[Array]] = {}
        self._oracles: dict[int, Oracle] = {}

    def inputs(self, draw: int = 0) -> list[Array]:
        if draw not in self._inputs:
            self._inputs[draw] = self.case.arrays(draw)
        return self._inputs[draw]

    def oracle(self, draw: int = 0) -> Oracle:
        if draw not in self._oracles:
            self._oracles[draw] = Oracle(self.case.graph, self.inputs(draw))
        return self._oracles[draw]


@dataclass
class Outcome:
    """A row, and what lies behind it."""

    row: Row
    unexcused: list[Finding] = field(default_factory=list)  # from both draws
    output: Array | None = None  # of the first draw
    seconds: float = 0.0  # that its call took
    worst_index: tuple[int, ...] | None = None  # in `output`, if the row shows a wrong value there
    listings: dict[str, str] = field(default_factory=dict)  # by the keys that the row gives


@dataclass
class _Draw:
    execution: Execution
    verdict: Verdict
    findings: list[tuple[Finding, list[Deviation] | None]]  # each with the entries that excuse it

    @property
    def unexcused(self) -> list[Finding]:
        return [finding for finding, entries in self.findings if entries is None]

    @property
    def badness(self) -> tuple[bool, bool]:
        """Whether the values are wrong beyond any deviation, and whether they are wrong at all."""
        return any(f.check == "value" for f in self.unexcused), bool(self.verdict.findings)


class Checker:
    """Runs cases on a worker and judges them.

    The deviations in force are the backend's own and `extra`, or none without `use_deviations`.
    Building one probes the backend, and raises what `Worker.probe` does.
    """

    def __init__(
        self, worker: Worker, extra: Sequence[Deviation] = (), use_deviations: bool = True
    ) -> None:
        self.worker = worker
        self.capabilities = worker.probe()
        self.deviations: list[Deviation] = []
        if use_deviations:
            own = [e for path in self.capabilities.deviations for e in deviations.load(path)]
            entries = dict.fromkeys([*own, *extra])
            self.deviations = deviations.applicable(entries, worker.spec.name, self.capabilities)

    def check(self, reference: Reference, redraw: bool = False) -> Outcome:
        """Run a case, and with `redraw` run its kernel again on new data.

        Whatever the backend does ends up in the row. An exception is a fault of the suite's.
        """
        row: Row = {"backend": self.worker.spec.name, "case": reference.case.id, "status": ""}
        draws = [self._draw(reference, 0)]
        first = draws[0]
        if first.execution.unsupported is not None:
            row.update({"status": "unsupported", "reason": _tidy(first.execution.unsupported)})
            return Outcome(row)
        if redraw and first.execution.output is not None:
            draws.append(self._second_draw(reference, first))

        outcome = Outcome(
            row, [f for draw in draws for f in draw.unexcused], first.execution.output
        )
        outcome.seconds = first.execution.seconds
        _add_measurements(row, draws)
        if first.verdict.findings and "worst" in row and row["worst"] is first.verdict.worst:
            outcome.worst_index = tuple(row["worst"]["index"])
        _add_checks(row, draws)
        if records := _finding_records(draws):
            row["status"] = status_of(outcome.unexcused) if outcome.unexcused else "known"
            row["findings"] = records
            if stderr := next((d.execution.stderr for d in draws if d.execution.stderr), ""):
                row["stderr"] = scrub(stderr)
            self._add_listings(outcome, reference.case)
        elif self.capabilities.kind == "compile-only":
            row["status"] = "compiled"
        elif row.get("values") or not reference.case.graph.output.size:
            row["status"] = "pass"
        elif self.capabilities.profile == "relaxed":
            row["status"] = "unjudged"
            row["reason"] = "the relaxed profile constrains none of these values"
            row.pop("meets", None)
        else:
            raise ValueError(f"{reference.case.id} leaves the strict profile no value to compare")
        return outcome

    def _draw(self, reference: Reference, draw: int) -> _Draw:
        case = reference.case
        execution = self.worker.compile(case.graph)
        if self.worker.can_call:  # else the inputs need never be made
            execution = self.worker.run(case.graph, reference.inputs(draw))
        verdict = Verdict()
        if execution.output is not None:
            verdict = reference.oracle(draw).judge(execution.output, self.capabilities.profile)
        reported = [replace(f, message=_tidy(f.message)) for f in execution.findings]
        findings = [
            (finding, deviations.excuse(finding, case.id, self.deviations))
            for finding in [*verdict.findings, *reported]
        ]
        return _Draw(execution, verdict, findings)

    def _second_draw(self, reference: Reference, first: _Draw) -> _Draw:
        second = self._draw(reference, 1)
        if (reason := second.execution.unsupported) is not None:
            second.findings = [(Finding("error", _tidy(f"declined: {reason}")), None)]
        said = {(finding.check, finding.message) for finding, _ in first.findings}
        fine = not any(not finding.check.startswith("static:") for finding, _ in first.findings)
        when = "on a second run with new data" + (", after a first that was right" if fine else "")
        second.findings = [
            (replace(finding, message=_append(finding.message, f"({when})")), entries)
            for finding, entries in second.findings
            if finding.mismatches is not None or (finding.check, finding.message) not in said
        ]
        return second

    def _add_listings(self, outcome: Outcome, case: Case) -> None:
        limit = LISTING_LIMIT if outcome.unexcused else KNOWN_LISTING_LIMIT
        for title, whole in self.worker.listings(case.graph).items():
            text = scrub(_shorten(whole, limit))
            key = hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
            outcome.listings[key] = text
            outcome.row.setdefault("listings", {})[scrub(title)] = key


def status_of(findings: Iterable[Finding]) -> str:
    """The status that these findings give a row, if no deviation excuses them."""
    checks = {finding.check for finding in findings}
    return next((check for check in ("crash", "timeout", "error") if check in checks), "fail")


def _finding_records(draws: Sequence[_Draw]) -> list[FindingRecord]:
    """The second draw's findings are left out where they would only repeat the first's."""
    first, *later = draws
    checks = {finding.check for finding, _ in first.findings}
    failed = {finding.check for finding in first.unexcused}
    used = {entry for _, entries in first.findings for entry in entries or ()}
    kept = first.findings + [
        (finding, entries)
        for draw in later
        for finding, entries in draw.findings
        if finding.check not in checks
        or (finding.check not in failed and (entries is None or not used.issuperset(entries)))
    ]
    records = []
    for finding, entries in sorted(kept, key=lambda pair: pair[1] is not None):
        record: FindingRecord = {"check": finding.check, "message": finding.message}
        if finding.mismatches is not None:
            record["wrong"] = len(finding.mismatches.ulp)
        if entries is not None:
            record["deviations"] = [entry.key for entry in entries]
        records.append(record)
    return records


def _add_measurements(row: Row, draws: Sequence[_Draw]) -> None:
    verdicts = [draw.verdict for draw in draws]
    if draws[0].execution.output is None:
        return
    row["values"] = verdicts[0].values
    errors = [v.max_ulp for v in verdicts if v.max_ulp is not None and math.isfinite(v.max_ulp)]
    if errors:
        row["max_ulp"] = float(f"{max(errors):.4g}") if max(errors) < 1e308 else max(errors)
    profiles = {verdict.meets for verdict in verdicts}
    if None not in profiles:
        row["meets"] = "relaxed" if "relaxed" in profiles else "strict"
    if any(draw.execution.modelled for draw in draws):
        row["modelled"] = True

    # A sample from the second draw is shown only if it is the one that explains the status.
    shown = max(draws, key=lambda draw: draw.badness).verdict
    if shown.worst and (shown.findings or (shown.max_ulp or 0) > 0.5):
        row["worst"] = shown.worst
    if shown.error_map:
        row["error_map"] = shown.error_map
    if verdicts[0].curve:
        row["curve"] = verdicts[0].curve


def _add_checks(row: Row, draws: Sequence[_Draw]) -> None:
    notes = []
    for draw in draws:
        notes += draw.execution.notes
        for check in draw.execution.checks:
            if not check.informational:
                checks = row.setdefault("checks", {})
                checks[check.name] = check.passed and checks.get(check.name, True)
            elif not check.passed:
                notes.append(f"{check.name}: {check.message or 'failed'}")
    if notes:
        row["notes"] = [_tidy(note) for note in dict.fromkeys(notes)]


def _append(message: str, remark: str) -> str:
    """Add to the first line, which is all that a summary shows."""
    first, newline, rest = message.partition("\n")
    return f"{first} {remark}{newline}{rest}"


def _tidy(text: str) -> str:
    return scrub(_shorten(text, MESSAGE_LIMIT))


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n... and {len(text) - limit:,} more characters"
