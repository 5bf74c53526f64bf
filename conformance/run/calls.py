"""The one loop that makes a case's calls on a backend, for every command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..graph.dtypes import Array, dtype_of
from ..graph.profile import Profile
from ..oracle import Oracle
from ..oracle.findings import Finding, Verdict
from ..worker import Execution, Worker
from .reference import Reference


@dataclass
class JudgedCall:
    """One call of a kernel. It is judged when its verdict is first asked for."""

    reference: Reference
    earlier_outputs: Sequence[Sequence[Array]]  # of the calls before it
    profile: Profile
    execution: Execution

    @cached_property
    def _given(self) -> tuple[list[Array], Oracle]:
        return self.reference.after(self.earlier_outputs)

    @property
    def inputs(self) -> list[Array]:
        """What it was really given: a reused buffer holds what the backend left in it."""
        return self._given[0]

    @property
    def oracle(self) -> Oracle:
        return self._given[1]

    @cached_property
    def verdict(self) -> Verdict:
        outputs = self.execution.outputs
        return self.oracle.judge(outputs, self.profile) if outputs else Verdict()

    @property
    def findings(self) -> list[Finding]:
        """The oracle's, then those of the backend's process. No deviation has been applied."""
        return self.execution.with_notes([*self.verdict.findings, *self.execution.findings])

    @property
    def is_well_formed(self) -> bool:
        """Whether it returned the right shapes and dtypes, which a later call could be given."""
        forms = [(array.shape, dtype_of(array)) for array in self.execution.outputs]
        return bool(forms) and forms == [(x.shape, x.dtype) for x in self.oracle.graph.results]


def make_calls(worker: Worker, reference: Reference, at_least: int = 1) -> Iterator[JudgedCall]:
    """Make the case's calls in order, up to the first that is not well formed.

    A case that lists no calls is called `at_least` times, each time on a new draw.
    """
    case, outputs = reference.case, list[Sequence[Array]]()
    for number in range(len(case.calls) or max(case.call_count, at_least)):
        call = JudgedCall(reference, tuple(outputs), worker.profile, worker.compile(case.graph))
        if worker.can_call:  # else the inputs need never be made
            call.execution = worker.run(case.graph, call.inputs, reference.call(number), number)
        yield call
        if not call.is_well_formed:
            return
        outputs.append(call.execution.outputs)
