"""The backends of one pytest process, and the running of (case, backend) pairs on them."""

import dataclasses
import itertools
import traceback
from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, TypedDict

from ..judging.deviations import Measurement, measure
from ..model.case import Case
from ..model.graph import Graph
from ..model.protocol import Unavailable
from ..numerics.display import describe
from ..results import BackendRecord, Platform, Row
from ..session import catalogue
from ..session.checking import Checker, Outcome, Reference
from ..session.output import backend_record, platform_record
from ..support import heap
from ..support.discovery import find_backend
from ..support.errors import UsageError
from ..support.privacy import scrub
from ..worker import BackendError, Worker
from .settings import Settings

BATCH = 48  # graphs given to `prepare` at a time
HANGS_PER_OP = 3  # in a row, after which the rest of the op is not run
HANGS_PER_BACKEND = 8


class Site(TypedDict):
    """Where cases run. Only results from equal sites belong to one platform."""

    platform: Platform
    catalogue: str
    backends: dict[str, BackendRecord]
    deviations: dict[str, list[tuple[Any, ...]]]  # the fields of each backend's entries


class Message(TypedDict):
    """What one item sends to the recorder, as JSON."""

    row: Row
    listings: NotRequired[dict[str, str]]
    counters: NotRequired[dict[str, int | list[str]]]
    measurements: NotRequired[list[Measurement]]
    answers: NotRequired[dict[str, dict[str, str]]]
    fault: NotRequired[str]  # a traceback from the suite's own code


class _Hangs:
    """Stops a backend that keeps hanging from costing the timeout thousands of times."""

    def __init__(self) -> None:
        self._in_a_row: list[str] = []
        self._given_up: set[str] = set()

    def reason_to_skip(self, case: Case) -> str | None:
        if len(self._in_a_row) >= HANGS_PER_BACKEND:
            return f"the backend hung {HANGS_PER_BACKEND} times in a row"
        if (op := self._op(case)) in self._given_up:
            return f"the backend hung {HANGS_PER_OP} times in a row on {op}"
        return None

    def note(self, case: Case, status: str, waited: bool) -> None:
        if status == "timeout" and waited:
            self._in_a_row.append(op := self._op(case))
            if self._in_a_row.count(op) >= HANGS_PER_OP:
                self._given_up.add(op)
        elif status not in ("timeout", "unsupported"):
            self._in_a_row.clear()

    @staticmethod
    def _op(case: Case) -> str:
        return case.id.rsplit("/", 2)[0]


class _Backend:
    """A backend in a run, whether or not it could be started."""

    def __init__(self, worker: Worker, settings: Settings) -> None:
        self.worker = worker
        self.checker: Checker | None = None
        self.hangs = _Hangs()
        self.prepared: set[Graph] = set()
        self._failure: BackendError | None = None
        try:
            self.record = backend_record(worker.probe())
        except UsageError as error:
            if settings.named:
                raise
            self.record = backend_record(Unavailable(str(error)))
        except Unavailable as error:
            self.record = backend_record(error)
        except BackendError as error:
            self.record, self._failure = backend_record(error), error
        else:
            extra = settings.deviations
            self.checker = Checker(worker, extra or (), use_deviations=extra is not None)

    def row(self, case: Case, status: str, reason: str) -> Row:
        return {
            "backend": self.worker.spec.name,
            "case": case.id,
            "status": status,
            "reason": reason,
        }

    def row_without_probe(self, case: Case) -> Row:
        """Absence is declared, by raising Unavailable. A probe that breaks is a failure."""
        row = self.row(case, "unavailable", self.record["reason"])
        if self._failure:
            check = self._failure.finding.check
            row["status"] = check if check in ("crash", "timeout") else "error"
            row["findings"] = [{"check": row["status"], "message": row.pop("reason")}]
            if self._failure.stderr:  # once is enough
                row["stderr"], self._failure.stderr = scrub(self._failure.stderr), ""
        return row


class Executor:
    """Runs pairs. It is quickest given them graph by graph and case by case."""

    def __init__(self, settings: Settings, redrawn: frozenset[str]) -> None:
        self._settings = settings
        self._redrawn = redrawn
        self._workers = {
            name: Worker(find_backend(text), settings.timeout, settings.in_process)
            for name, text in settings.backends.items()
        }
        self._backends: dict[str, _Backend] = {}
        self._reference: Reference | None = None
        self._outcomes: dict[str, Outcome] = {}  # for the case of `_reference`

    def start(self) -> Site:
        """Probe every backend. Raises UsageError."""
        heap.keep_freed_memory()
        for worker in self._workers.values():
            worker.launch()
        self._backends = {
            name: _Backend(worker, self._settings) for name, worker in self._workers.items()
        }
        records = {name: backend.record for name, backend in self._backends.items()}
        return {
            "platform": platform_record(records, self._settings.label),
            "catalogue": catalogue.digest(self._settings.case_files),
            "backends": records,
            "deviations": {
                name: [dataclasses.astuple(entry) for entry in backend.checker.deviations]
                for name, backend in self._backends.items()
                if backend.checker
            },
        }

    def close(self) -> None:
        for worker in self._workers.values():
            worker.dismiss()
        for worker in self._workers.values():
            worker.close()

    def run(
        self, case: Case, name: str, upcoming: Iterable[Graph], compare: Sequence[str] = ()
    ) -> Message:
        """Run one pair.

        `upcoming` gives the backend's graphs from this one on. `compare` names all the backends
        of the case, when this is the last of them.
        """
        backend = self._backends[name]
        if not self._reference or self._reference.case is not case:
            self._reference, self._outcomes = Reference(case), {}
        try:
            if backend.checker and case.graph not in backend.prepared:
                self._prepare(backend, case, upcoming)
            outcome = self._outcomes[name] = self._check(backend, self._reference)
            message = self._message(backend, outcome)
            if len(compare) > 1 and (answers := self._answers(self._reference, compare)):
                message["answers"] = answers
        except Exception as error:
            reason = scrub(f"a fault in the suite: {type(error).__name__}: {error}")
            message = {"row": backend.row(case, "not-run", reason), "fault": traceback.format_exc()}
            self._outcomes[name] = Outcome(message["row"])
        return message

    def _prepare(self, backend: _Backend, case: Case, upcoming: Iterable[Graph]) -> None:
        if backend.hangs.reason_to_skip(case) or backend.worker.unclaimed(case.graph):
            return
        distinct = (graph for graph, _ in itertools.groupby(upcoming))
        claimed = (graph for graph in distinct if not backend.worker.unclaimed(graph))
        batch = list(dict.fromkeys(itertools.islice(claimed, BATCH)))
        backend.prepared = set(batch)
        if len(batch) > 1:
            backend.worker.prepare(batch)

    def _check(self, backend: _Backend, reference: Reference) -> Outcome:
        case = reference.case
        if not backend.checker:
            return Outcome(backend.row_without_probe(case))
        reason = backend.hangs.reason_to_skip(case)
        if reason and not backend.worker.unclaimed(case.graph):
            return Outcome(backend.row(case, "not-run", reason))
        timeouts = backend.worker.timeouts
        outcome = backend.checker.check(reference, redraw=case.id in self._redrawn)
        backend.hangs.note(case, outcome.row["status"], backend.worker.timeouts > timeouts)
        return outcome

    def _message(self, backend: _Backend, outcome: Outcome) -> Message:
        message: Message = {"row": outcome.row}
        if outcome.listings:
            message["listings"] = outcome.listings
        if counters := backend.worker.take_counters():
            message["counters"] = {
                name: value if isinstance(value, int) else sorted(value)
                for name, value in counters.items()
            }
        if self._settings.draft and backend.checker:
            message["measurements"] = [
                measure(finding, outcome.row["case"], backend.checker.deviations)
                for finding in outcome.unexcused
            ]
        return message

    def _answers(self, reference: Reference, names: Sequence[str]) -> dict[str, dict[str, str]]:
        """Every backend's value at the worst element of each backend that is wrong."""
        for name in names:
            if name not in self._outcomes:  # xdist split this case between two processes
                self._outcomes[name] = self._check(self._backends[name], reference)
                self._workers[name].take_counters()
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
