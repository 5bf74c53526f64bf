"""Running a failed case again in new processes, to tell a steady fault from an unstable one."""

import time
from collections import Counter, deque
from collections.abc import Sequence

from ..graph.case import Case
from ..oracle.findings import FindingKind
from ..results import FAILURES, Row, Status
from .catalogue import op_of
from .checker import Checker, Outcome, Reference

REMEMBERED = 64  # the earlier cases that are searched for the cause of a failure
STEADY_PER_OP = 3  # after this many failures that came back, an op's others are not tried again
# A broken backend fails thousands of cases, so there is a budget: these seconds, and this share
# of the run.
_SECONDS, _SHARE = 5.0, 0.1
_SEARCH_SECONDS = 30.0

Step = tuple[Case, bool]  # a case, and whether it was run twice


class Retrier:
    """Checks cases as its checker does, and marks the failures that a new process does not have."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._worker = checker, checker.worker
        self._history: deque[Step] = deque(maxlen=REMEMBERED)  # of the current process
        self._steady: Counter[str] = Counter()
        self._began, self._spent = time.monotonic(), 0.0

    def check(self, reference: Reference, redraw: bool) -> Outcome:
        restarts = self._worker.restarts
        outcome = self._checker.check(reference, redraw, try_profiles=True)
        step = reference.case, redraw
        if outcome.row["status"] in FAILURES and self._is_worth_retrying(reference.case, outcome):
            start, counters = time.monotonic(), self._worker.take_counters()
            self._retry(outcome.row, step)
            self._worker.restart()  # or the next case would meet what the retries left behind
            self._worker.counters = counters
            self._spent += time.monotonic() - start
        elif outcome.row["status"] != Status.UNSUPPORTED or self._worker.can_call:
            self._history.append(step)
        if self._worker.restarts > restarts:
            self._history.clear()
        return outcome

    def _is_worth_retrying(self, case: Case, outcome: Outcome) -> bool:
        return (
            self._steady[op_of(case)] < STEADY_PER_OP
            and self._spent < _SECONDS + _SHARE * (time.monotonic() - self._began)
            # A slow compile is as slow in a new process.
            and not self._worker.compile_timed_out(case.graph)
            and not self._worker.first_call_timed_out(case.graph)
            and not any(finding.kind == FindingKind.LEAK for finding in outcome.unexcused)
        )

    def _retry(self, row: Row, step: Step) -> None:
        tries = 1 if row["status"] == Status.TIMEOUT else 2
        failures = sum(self._fails(step) for _ in range(tries))
        if failures == tries:
            self._steady[op_of(step[0])] += 1
            return
        if not failures and (earlier := self._earlier_cases_needed(step)):
            row["unstable"], row["after"] = "order", [case.id for case, _ in earlier]
            note = f"It depends on earlier cases: it fails after {', '.join(row['after'])}"
            note += ", and not in a new process."
        else:
            row["unstable"] = "flaky"
            note = f"It is flaky: it failed {failures} of {tries} more tries in new processes."
        row.setdefault("notes", []).append(note)

    def _earlier_cases_needed(self, step: Step) -> list[Step]:
        """A few of the cases before it, after which it fails. Empty if it does not do so twice."""
        needed, deadline = list(self._history), time.monotonic() + _SEARCH_SECONDS
        if not needed or not self._fails(step, needed):
            return []
        length = len(needed)
        while length > 1:
            length = (length + 1) // 2
            for start in reversed(range(0, len(needed), length)):
                fewer = needed[:start] + needed[start + length :]
                if fewer and time.monotonic() < deadline and self._fails(step, fewer):
                    needed = fewer
        return needed if self._fails(step, needed) else []

    def _fails(self, step: Step, earlier: Sequence[Step] = ()) -> bool:
        self._worker.restart()
        for case, redraw in (*earlier, step):
            outcome = self._checker.check(Reference(case), redraw)
        return outcome.row["status"] in FAILURES
