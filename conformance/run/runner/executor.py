"""The running of (case, backend) pairs in one pytest process."""

import traceback
from collections.abc import Iterable, Sequence

from ... import probes
from ...graph.case import Case
from ...graph.graph import Graph
from ...numerics.display import describe
from ...results import Status
from ...results.publishing import published
from ..catalogue import Selection
from ..checker import Outcome, Reference
from ..session import Session
from ..tally import Message


class Executor:
    """Runs pairs. It is quickest given them graph by graph and case by case."""

    def __init__(
        self, session: Session, selection: Selection, drafting: bool, keeps_code: bool
    ) -> None:
        """With `keeps_code`, rows that pass have a listing too, for a later `diff` to show."""
        self._keeps_code = keeps_code
        self._session = session
        self._redrawn = selection.redrawn
        self._probes = probes.schedule(selection.cases)
        self._drafting = drafting
        self._reference: Reference | None = None
        self._outcomes: dict[str, Outcome] = {}  # for the case of `_reference`

    def run(
        self, case: Case, name: str, upcoming: Iterable[Graph], compare: Sequence[str] = ()
    ) -> Message:
        """Run one pair. The message is scrubbed here, since only this machine knows its secrets.

        `upcoming` gives the backend's graphs from this one on. `compare` names all the backends
        of the case, when this is the last of them.
        """
        backend = self._session.backends[name]
        if not self._reference or self._reference.case is not case:
            self._reference, self._outcomes = Reference(case), {}
        try:
            backend.prepare(case, upcoming)
            message = self._session.message(self._check(self._reference, name), self._drafting)
            if len(compare) > 1 and (answers := self._answers(self._reference, compare)):
                message["answers"] = answers
            if message["row"]["status"] not in (Status.TIMEOUT, Status.NOT_RUN) and (
                subjects := self._probes.get(case.id)
            ):
                message["arithmetic"] = backend.measure_arithmetic(subjects)
        except MemoryError:
            row = backend.row(
                case, Status.NOT_RUN, "this machine has too little memory to judge it"
            )
            message, self._outcomes[name] = {"row": row}, Outcome(row)
        except Exception as error:
            reason = f"a fault in the suite: {type(error).__name__}: {error}"
            row = backend.row(case, Status.NOT_RUN, reason)
            message = {"row": row, "fault": traceback.format_exc()}
            self._outcomes[name] = Outcome(row)
        return published(message)

    def _check(self, reference: Reference, name: str) -> Outcome:
        redraw = reference.case.id in self._redrawn
        backend = self._session.backends[name]
        outcome = self._outcomes[name] = backend.check(reference, redraw, retry=True)
        passed = outcome.row["status"] in (Status.PASS, Status.COMPILED)
        if passed and self._keeps_code and backend.checker:
            backend.checker.add_listings(outcome)
        return outcome

    def _answers(self, reference: Reference, names: Sequence[str]) -> dict[str, dict[str, str]]:
        """Every backend's value at the worst element of each backend that is wrong."""
        for name in names:
            if name not in self._outcomes:  # xdist split this case between two processes
                self._check(reference, name)
                self._session.backends[name].worker.take_counters()
        outcomes = [self._outcomes[name] for name in names]
        shape = reference.case.graph.output.shape
        return {
            ",".join(map(str, index)): {
                other.row["backend"]: describe(other.output[index])
                for other in outcomes
                if other.output is not None and other.output.shape == shape
            }
            for index in (outcome.worst_index for outcome in outcomes)
            if index is not None
        }
