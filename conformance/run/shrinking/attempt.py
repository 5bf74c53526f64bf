"""Trying an example on a backend, and telling whether it still shows the same fault."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...deviations import (
    MEASURABLE,
    Deviation,
    account,
    excuse,
    for_any_case,
    for_other_data,
    left_over,
)
from ...graph.case import Case
from ...graph.dtypes import Array
from ...graph.profile import Profile
from ...oracle import Oracle
from ...oracle.findings import SYMPTOMS, Finding, Mismatches, Verdict
from ...support.messages import gist
from ...worker import Execution, Worker
from ..calls import make_calls
from ..checker import Checker, Outcome, Reference


@dataclass(frozen=True)
class Attempt:
    """An example is a case with its data written out. Its last call is the one that is judged."""

    example: Case
    before: Sequence[Case]  # what had to run first, in the same process
    execution: Execution
    oracle: Oracle
    profile: Profile
    verdict: Verdict
    findings: list[Finding]

    def position_of(self, finding: Finding) -> int:
        """Which of the graph's results a finding of wrong values is about."""
        assert finding.mismatches
        return self.oracle.graph.results.index(finding.mismatches.node)


def attempt(worker: Worker, example: Case, before: Sequence[Case] = ()) -> Attempt:
    """Run the example on a new kernel, as a script would, and judge its last call.

    The attempt's own example has the values that reused buffers really held, and stops at any call
    that left nothing to go on with. Raises ValueError if the example's parts do not fit.
    """
    if before:
        worker.restart()
    else:
        worker.drop_used_kernel()
    for case in (*before, example):
        calls = list(make_calls(worker, Reference(case)))
    pairs = zip(example.datasets, calls, strict=False)
    given = [list(map(_overlaid, planned, call.inputs)) for planned, call in pairs]
    example, last = replace(example, inputs=given, calls=example.calls[: len(calls)]), calls[-1]
    return Attempt(
        example, before, last.execution, last.oracle, last.profile, last.verdict, last.findings
    )


def _overlaid(whole: Array, part: Array) -> Array:
    """An input at its greatest size, with what a call was given in its first corner."""
    if part.shape == whole.shape:
        return part
    whole = whole.copy()
    whole[tuple(map(slice, part.shape))] = part
    return whole


def first_failure(
    checker: Checker, case: Case, outcome: Outcome, before: Sequence[Case] = ()
) -> tuple[Attempt, "Fault"] | None:
    """The fewest calls that show the outcome's first finding again, starting from a new kernel."""
    check = outcome.row["findings"][0]["check"]
    known = checker.deviations if outcome.unexcused else []
    for example, earlier in _first_calls(case, before):
        tried = attempt(checker.worker, example, earlier)
        for finding in tried.findings:
            if finding.check == check and not excuse(finding, case.id, known, case.graph):
                return tried, Fault(tried, finding, case.id, known)
    return None


def _first_calls(case: Case, before: Sequence[Case]) -> Iterator[tuple[Case, Sequence[Case]]]:
    """Examples with ever more of the case's calls, each with what must run before it."""
    if case.call_count > 1 or case.calls:
        datasets = case.datasets
        for count in range(1, len(datasets) + 1):
            yield replace(case, inputs=datasets[:count], calls=case.calls[:count]), before
        return
    # Earlier cases of the same graph are just earlier calls, and can then be shrunk with the last.
    same_kernel = all(each.graph == case.graph and not each.calls for each in before)
    earlier = [inputs for each in before if same_kernel for inputs in each.datasets]
    for draws in ([0], [1], [0, 1]):
        datasets = [*earlier, *map(case.arrays, draws)]
        yield replace(case, inputs=datasets), () if same_kernel else before


class Fault:
    """One finding of a case, to be recognised in smaller examples."""

    def __init__(
        self, first: Attempt, finding: Finding, case_id: str, deviations: Sequence[Deviation]
    ) -> None:
        self.check = finding.check
        self._gist = gist(finding.message) if self.check in ("error", "crash") else ""
        self._symptoms: Sequence[int] = ()
        self._known: list[Deviation] = []
        # Entries that hold for any graph and data, and that a smaller example may come under.
        self._general = for_any_case(deviations)
        self._may_be_undefined = not finding.mismatches and _is_undefined(first)
        if wrong := finding.mismatches:
            # A new fault must not shrink into a known one. A share means nothing once shrunk.
            self._known = for_other_data(deviations, [case_id])
            left: Array | None = left_over(wrong, self._known)
            if not np.any(left):
                # Then follow the kind of wrong value that the run itself left unexplained.
                self._known, left = [], account(finding, case_id, deviations).left
            assert left is not None
            worst = int(wrong.symptom[np.where(left, wrong.ulp, -1).argmax()])
            sized = [index for index, name in enumerate(SYMPTOMS) if name in MEASURABLE]
            self._symptoms = sized if worst in sized else [worst]

    def shown_by(self, attempt: Attempt) -> Finding | None:
        for finding in attempt.findings:
            graph = attempt.example.graph
            if finding.check != self.check or excuse(finding, "", self._general, graph):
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
        finding = self.shown_by(attempt)
        wrong, shape = finding and finding.mismatches, attempt.example.graph.output.shape
        if not wrong or wrong.indices is None:
            return (0,) * len(shape)
        flat = wrong.indices[np.where(self._elements(wrong), wrong.ulp, -1).argmax()]
        return tuple(map(int, np.unravel_index(flat, shape)))

    def _elements(self, wrong: Mismatches) -> Array:
        return np.asarray(left_over(wrong, self._known) & np.isin(wrong.symptom, self._symptoms))


def _is_undefined(attempt: Attempt) -> bool:
    positions = range(len(attempt.example.graph.results))
    each = (
        attempt.oracle.expected("strict", position=position).unchecked for position in positions
    )
    return any(free is not None and free.any() for free in each)
