"""One case on one backend: from an execution to a row of the results.

with Worker(find_backend("ctypes")) as worker:
    outcome = Checker(worker).check(Reference(case))
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .. import deviations
from ..deviations import Deviation
from ..graph.case import Case
from ..graph.dtypes import FLOATS, Array
from ..graph.graph import Graph
from ..graph.profile import PROFILES, STRICT
from ..oracle.findings import Finding
from ..results import Row, Status
from ..support.privacy import shorten
from ..worker import Worker
from .calls import JudgedCall, make_calls
from .reference import Reference
from .rows import AccountedCall, add_checks, add_measurements, finding_records, shortened

__all__ = ["Checker", "Outcome", "Reference", "status_of"]

LISTING_LIMIT = 12_000  # characters
KNOWN_LISTING_LIMIT = 3_000  # there can be thousands of known deviations


@dataclass
class Outcome:
    """A row, and what lies behind it."""

    row: Row
    unexcused: list[Finding] = field(default_factory=list)  # from every call
    output: Array | None = None  # of the first call
    seconds: float = 0.0  # that its call took
    worst_index: tuple[int, ...] | None = None  # in `output`, if the row shows a wrong value there
    listings: dict[str, str] = field(default_factory=dict)  # by the keys that the row gives
    graph: Graph | None = None
    inputs_digest: str = ""  # empty if the inputs were never made


class Checker:
    """Runs cases on a worker and judges them.

    `entries` are the backend's own deviations and `extra`, or none without `use_deviations`.
    `deviations` are those of them that are in force on this backend.
    Building one probes the backend, and raises what `Worker.probe` does.
    """

    def __init__(
        self, worker: Worker, extra: Sequence[Deviation] = (), use_deviations: bool = True
    ) -> None:
        self.worker = worker
        self.capabilities = worker.probe()
        self.profile = worker.profile
        own = (e for path in self.capabilities.deviations for e in deviations.load(path))
        self.entries = list(dict.fromkeys([*own, *extra])) if use_deviations else []
        self.deviations = deviations.applicable(self.entries, worker.spec.name, self.capabilities)

    def check(
        self, reference: Reference, redraw: bool = False, try_profiles: bool = False
    ) -> Outcome:
        """Run a case, and with `redraw` run its kernel again on new data.

        With `try_profiles`, the row of wrong values names the bundled profiles that allow them.
        Whatever the backend does ends up in the row. An exception is a fault of the suite's.
        """
        row: Row = {"backend": self.worker.spec.name, "case": reference.case.id, "status": ""}
        calls: list[AccountedCall] = []
        made = list(make_calls(self.worker, reference, at_least=1 + redraw))
        for each in made:
            call = self._account_for(each)
            calls.append(_as_later(call, calls, reference.case) if calls else call)
        first, last, graph = calls[0], calls[-1].execution, reference.case.graph
        reason = last.not_run or last.unsupported
        if reason is not None and not any(call.findings for call in calls):
            row["status"] = Status.NOT_RUN if last.not_run else Status.UNSUPPORTED
            row["reason"] = shortened(reason)
            if not last.not_run and not self.worker.unclaimed(graph):
                row["declined"] = True
            return Outcome(row)

        unexcused = [finding for call in calls for finding in call.unexcused]
        outcome = Outcome(row, unexcused, first.execution.output, first.execution.seconds)
        outcome.graph, outcome.inputs_digest = graph, reference.inputs_digest
        add_measurements(row, calls, own=reference.case.call_count)
        shows_first_output = row.get("worst") is first.verdict.worst and not first.verdict.position
        if first.verdict.findings and "worst" in row and shows_first_output:
            outcome.worst_index = tuple(row["worst"]["index"])
        add_checks(row, calls)
        if records := finding_records(calls):
            row["status"] = status_of(unexcused) if unexcused else Status.KNOWN
            row["findings"] = records
            if not unexcused and any(call.unchecked for call in calls):
                row["unchecked"] = True
            if stderr := next((d.execution.stderr for d in calls if d.execution.stderr), ""):
                row["stderr"] = stderr
            self.add_listings(outcome)
            if try_profiles and (profiles := self._profiles_that_allow(unexcused, made)):
                row["allowed_by"] = profiles
        elif self.capabilities.kind == "compile-only":
            row["status"] = Status.COMPILED
        elif row.get("values") or not any(call.verdict.reason for call in calls):
            row["status"] = Status.PASS
        else:
            row["status"] = Status.UNJUDGED
            row["reason"] = next(call.verdict.reason for call in calls if call.verdict.reason)
            row.pop("meets", None)
        return outcome

    def _profiles_that_allow(self, wrong: list[Finding], calls: list[JudgedCall]) -> list[str]:
        """The bundled profiles under which a case's wrong values would be judged right."""
        if not wrong or not all(each.mismatches for each in wrong):
            return []
        if calls[0].reference.case.graph.dtypes.isdisjoint(FLOATS):
            return []  # the bundled profiles agree on integers
        return [
            name
            for name, profile in PROFILES.items()
            if profile not in (STRICT, self.profile)
            if all(self._is_right(replace(call, profile=profile)) for call in calls)
        ]

    def _is_right(self, call: JudgedCall) -> bool:
        """A call that is left unjudged is not."""
        return not self._account_for(call).unexcused and not call.verdict.reason

    def _account_for(self, call: JudgedCall) -> AccountedCall:
        """Hold each of the call's findings against the deviations."""
        case, verdict = call.reference.case, call.verdict
        # A copy, since a failed compile's execution serves every case of its graph.
        brief = [replace(f, message=shortened(f.message)) for f in call.execution.findings]
        execution = replace(call.execution, findings=brief)
        findings = execution.with_notes([*verdict.findings, *brief])
        accounts = [deviations.account(f, case.id, self.deviations, case.graph) for f in findings]
        if any(each.entries and not each.excused for each in accounts):
            # Judge again, so that the value which is shown is one that no deviation explains.
            pairs = zip(findings, accounts, strict=True)
            left = {f.mismatches.node: each.left for f, each in pairs if f.mismatches}
            verdict = call.oracle.judge(
                execution.outputs, call.profile, lambda wrong: np.asarray(left[wrong.node])
            )
            findings = execution.with_notes([*verdict.findings, *brief])
        excuses = [each.entries if each.excused else None for each in accounts]
        unchecked = any(each.unchecked for each in accounts)
        return AccountedCall(
            execution, verdict, list(zip(findings, excuses, strict=True)), unchecked
        )

    def add_listings(self, outcome: Outcome) -> None:
        """Put the kernel's code in the row: all of it for a finding, and else only the first."""
        assert outcome.graph
        listings = list(self.worker.listings(outcome.graph).items())
        limit = KNOWN_LISTING_LIMIT if outcome.row["status"] == Status.KNOWN else LISTING_LIMIT
        for title, whole in listings if "findings" in outcome.row else listings[:1]:
            text = shorten(whole, limit)
            key = hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
            outcome.listings[key] = text
            outcome.row.setdefault("listings", {})[title] = key


def status_of(findings: Iterable[Finding]) -> Status:
    """The status that these findings give a row, if no deviation excuses them."""
    checks = {finding.check for finding in findings}
    fatal = (Status.CRASH, Status.TIMEOUT, Status.ERROR)
    return next((status for status in fatal if status in checks), Status.FAIL)


def _as_later(call: AccountedCall, earlier: Sequence[AccountedCall], case: Case) -> AccountedCall:
    """Its findings say which call they are from, and do not repeat the earlier ones."""
    before = [finding for each in earlier for finding, _ in each.findings]
    said = {(finding.check, finding.message) for finding in before}
    if case.call_count > 1:
        sizes = case.calls[len(earlier)].sizes if case.calls else {}
        when = f"on call {len(earlier) + 1} of {case.call_count}"
        when += "".join(f", {name} = {value}" for name, value in sizes.items())
    else:
        first_was_right = all(finding.check.startswith("static:") for finding in before)
        when = "on a second run with new data" + ", after a first that was right" * first_was_right
    findings = [
        (replace(finding, message=_append(finding.message, f"({when})"), when=when), entries)
        for finding, entries in call.findings
        if finding.mismatches is not None or (finding.check, finding.message) not in said
    ]
    return replace(call, findings=findings)


def _append(message: str, remark: str) -> str:
    """Add to the first line, which is all that a summary shows."""
    first, newline, rest = message.partition("\n")
    return f"{first} {remark}{newline}{rest}"
