"""From the judged calls of a case to the keys of its row, and from a finding's record to words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..deviations import Deviation
from ..graph.dtypes import FLOATS
from ..oracle.diagnosis import describe_values
from ..oracle.findings import Finding, Verdict
from ..results import FindingRecord, Row, Sample
from ..support.privacy import shorten
from ..worker import Execution

MESSAGE_LIMIT = 2_000  # characters


@dataclass
class AccountedCall:
    """One call of a kernel, with its findings held against the deviations."""

    execution: Execution
    verdict: Verdict
    findings: list[tuple[Finding, list[Deviation] | None]]  # each with the entries that excuse it
    unchecked: bool = False  # whether those entries would have excused nonsense too

    @property
    def unexcused(self) -> list[Finding]:
        return [finding for finding, entries in self.findings if entries is None]

    @property
    def severity(self) -> tuple[bool, bool]:
        """Whether the values are wrong beyond any deviation, and whether they are wrong at all."""
        return any(f.check == "value" for f in self.unexcused), bool(self.verdict.findings)


def finding_records(calls: Sequence[AccountedCall]) -> list[FindingRecord]:
    """Later calls' findings are left out where they would only repeat earlier ones."""
    kept: list[tuple[Finding, list[Deviation] | None]] = []
    for call in calls:
        checks = {finding.check for finding, _ in kept}
        failed = {finding.check for finding, entries in kept if entries is None}
        used = {entry for _, entries in kept for entry in entries or ()}
        kept += [
            (finding, entries)
            for finding, entries in call.findings
            if finding.check not in checks
            or (finding.check not in failed and (entries is None or not used.issuperset(entries)))
        ]
    records = []
    for finding, entries in sorted(kept, key=lambda pair: pair[1] is not None):
        record = finding_record(finding)
        if entries is not None:
            record["deviations"] = [entry.key for entry in entries]
        records.append(record)
    return records


def finding_record(finding: Finding) -> FindingRecord:
    record: FindingRecord = {"check": finding.check, "message": finding.message}
    if (wrong := finding.mismatches) is None:
        return record
    record["wrong"], record["compared"] = len(wrong.ulp), wrong.compared
    places = [finding.when]
    if wrong.graph and wrong.node:
        if wrong.node.dtype in FLOATS:
            record["symptom"] = finding.symptom
        if wrong.node in wrong.graph.updated:
            places.insert(0, f"in {wrong.node} after its update")
        elif wrong.graph.returns_tuple:
            places.insert(0, f"in output {wrong.graph.outputs.index(wrong.node)}")
    if where := ", ".join(filter(None, places)):
        record["where"] = where
    return record


def describe_finding(
    finding: FindingRecord, worst: Sample | None, brief: bool = False
) -> tuple[str, str]:
    """What is wrong, and for values the worst of them."""
    if not worst or "compared" not in finding:
        return finding["message"].strip(), ""
    counts = finding["wrong"], finding["compared"]
    summary, detail = describe_values(*counts, worst, finding.get("symptom"), brief)
    return summary + (f" ({finding['where']})" if "where" in finding else ""), detail


def add_measurements(row: Row, calls: Sequence[AccountedCall], own: int) -> None:
    """Only the first `own` calls add to `values`. Any other repeats the case on new data."""
    verdicts = [call.verdict for call in calls]
    if calls[0].execution.output is None:
        return
    row["values"] = sum(verdict.values for verdict in verdicts[:own])
    errors = [v.max_ulp for v in verdicts if v.max_ulp is not None and math.isfinite(v.max_ulp)]
    if errors:
        row["max_ulp"] = float(f"{max(errors):.4g}") if max(errors) < 1e308 else max(errors)
    if meets := Verdict.loosest_met(verdicts):
        row["meets"] = meets
    if any(call.execution.modelled for call in calls):
        row["modelled"] = True
    if any(verdict.statistical for verdict in verdicts):
        row["statistical"] = True

    # The sample is from the first call that explains the status, or else from the least accurate.
    least_accurate = max(verdicts, key=lambda verdict: verdict.max_ulp or 0)
    worst_call = max(calls, key=lambda call: call.severity).verdict
    shown = worst_call if worst_call.findings else least_accurate
    if shown.worst and (shown.findings or (shown.max_ulp or 0) > 0.5):
        row["worst"] = shown.worst
    if shown.error_map:
        row["error_map"] = shown.error_map
    if least_accurate.curve:
        row["curve"] = least_accurate.curve


def add_checks(row: Row, calls: Sequence[AccountedCall]) -> None:
    notes = []
    for call in calls:
        notes += call.execution.notes
        for check in call.execution.checks:
            if not check.informational:
                checks = row.setdefault("checks", {})
                checks[check.name] = check.passed and checks.get(check.name, True)
            elif not check.passed:
                notes.append(f"{check.name}: {check.message or 'failed'}")
    if notes:
        row["notes"] = [shortened(note) for note in dict.fromkeys(notes)]


def shortened(text: str) -> str:
    return shorten(text, MESSAGE_LIMIT)
