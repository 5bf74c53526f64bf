"""Trying an example on a backend, and telling whether it still shows the same fault."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..judging.causes.evidence import gist
from ..judging.deviations import MEASURABLE, Deviation, for_other_data, left_over
from ..judging.findings import SYMPTOMS, Finding, Mismatches, Verdict
from ..judging.oracle import Oracle
from ..judging.profiles import find_profile
from ..model.dtypes import Array
from ..model.exceptions import Unsupported
from ..model.profile import Profile
from ..worker import BackendError, Execution, Host, Worker
from ..worker.client import is_compiled
from .cropping import Example


@dataclass(frozen=True)
class Attempt:
    example: Example
    execution: Execution
    oracle: Oracle
    profile: Profile
    verdict: Verdict

    @property
    def findings(self) -> list[Finding]:
        return [*self.verdict.findings, *self.execution.findings]


def attempt(worker: Worker, example: Example) -> Attempt:
    """Run the example on a new kernel, as a script would, and judge its last call."""
    claims = worker.probe()
    if is_compiled(worker.compile(example.graph)):
        # The worker may have kept this graph's kernel, with whatever state earlier calls left.
        with suppress(BackendError, Unsupported):
            worker.request(Host.compile, example.graph, claims.kind != "compile-only")
    for inputs in example.calls:
        execution = worker.run(example.graph, inputs)
    oracle = Oracle(example.graph, example.calls[-1])
    output = execution.output
    verdict = Verdict() if output is None else oracle.judge(output, claims.profile)
    return Attempt(example, execution, oracle, find_profile(claims.profile), verdict)


class Fault:
    """One finding of a case, to be recognised in smaller examples."""

    def __init__(
        self, first: Attempt, finding: Finding, case_id: str, deviations: Sequence[Deviation]
    ) -> None:
        self.check = finding.check
        self._gist = gist(finding.message) if self.check in ("error", "crash") else ""
        self._symptoms: Sequence[int] = ()
        self._known: list[Deviation] = []
        self._may_be_undefined = not finding.mismatches and _is_undefined(first)
        if wrong := finding.mismatches:
            # A new fault must not shrink into a known one. A share means nothing once shrunk.
            self._known = for_other_data(deviations, [case_id])
            if not left_over(wrong, self._known).any():
                self._known = []
            left = left_over(wrong, self._known)
            worst = int(wrong.symptom[np.where(left, wrong.ulp, -1).argmax()])
            sized = [index for index, name in enumerate(SYMPTOMS) if name in MEASURABLE]
            self._symptoms = sized if worst in sized else [worst]

    def shown_by(self, attempt: Attempt) -> Finding | None:
        for finding in attempt.findings:
            if finding.check != self.check:
                continue
            if self._symptoms:
                if finding.mismatches and self._elements(finding.mismatches).any():
                    return finding
            # A division by zero may trap, so a crash on one is not the fault that is followed.
            elif gist(finding.message).startswith(self._gist) and (
                self._may_be_undefined or not _is_undefined(attempt)
            ):
                return finding
        return None

    def worst_index(self, attempt: Attempt) -> tuple[int, ...]:
        """Where in the output the fault is worst, or the first element if it has no place."""
        finding, output = self.shown_by(attempt), attempt.execution.output
        if not finding or not finding.mismatches or output is None:
            return (0,) * len(attempt.example.graph.output.shape)
        wrong = finding.mismatches
        position = np.where(self._elements(wrong), wrong.ulp, -1).argmax()
        with np.errstate(all="ignore"):
            flat = attempt.oracle.compare(output, attempt.profile).wrong[position]
        return tuple(map(int, np.unravel_index(flat, output.shape)))

    def _elements(self, wrong: Mismatches) -> Array:
        return np.asarray(left_over(wrong, self._known) & np.isin(wrong.symptom, self._symptoms))


def _is_undefined(attempt: Attempt) -> bool:
    free = attempt.oracle.expected("strict").free
    return free is not None and bool(free.any())
