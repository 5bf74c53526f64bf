"""One backend, opened for a command: its probe, and a row for any case whatever becomes of it."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from .. import probes
from ..graph.case import Case
from ..graph.dtypes import Array, dtype_of
from ..graph.exceptions import Unavailable
from ..graph.graph import Graph
from ..results import Arithmetic, Row, Status
from ..support.discovery import BackendSpec
from ..support.errors import UsageError
from ..worker import BackendError, Configuration, Host, Worker
from .catalogue import op_of
from .checker import Checker, Outcome, Reference, status_of
from .diagnosis import Diagnoser
from .metadata import backend_record
from .options import Options
from .retries import Retrier

# `conformance kernel` makes requests of a worker, and backends may not import conformance.worker.
__all__ = ["BackendError", "Host", "OpenBackend", "Worker"]

BATCH = 48  # graphs given to `prepare` at a time
HANGS_PER_OP = 3  # in a row, after which the rest of the op is not run
HANGS_PER_BACKEND = 8

_WORTH_SHRINKING = (Status.FAIL, Status.ERROR, Status.CRASH)


class OpenBackend:
    """A backend, whether or not it could be started. `with` probes it, and closes it after."""

    def __init__(self, spec: BackendSpec, options: Options) -> None:
        self.name = spec.name
        configuration = Configuration(options.adapter_options, options.profile)
        self.worker = Worker(
            spec, options.timeout, options.in_process, options.memory_limit, configuration
        )
        self.checker: Checker | None = None  # stays None if it did not start
        self.problem: Unavailable | BackendError | None = None  # why it did not
        self.options = options
        self._hangs = _Hangs()
        self._prepared: set[Graph] = set()

    def __enter__(self) -> Self:
        try:
            self.probe()
        except BaseException:
            self.worker.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.worker.close()

    def probe(self) -> None:
        """Set `record`, and `checker` or `problem`. Raises UsageError for a named non-adapter."""
        try:
            self.worker.probe()
        except UsageError as error:
            if self.options.named:
                raise
            self.problem = Unavailable(str(error))
        except (Unavailable, BackendError) as error:
            self.problem = error
        if self.problem:
            self.record = backend_record(self.problem)
            return
        extra = self.options.deviations
        self.checker = Checker(self.worker, extra or (), extra is not None)
        self._retrier, self._diagnoser = Retrier(self.checker), Diagnoser(self.checker)
        held_to = dataclasses.replace(self.checker.capabilities, profile=self.checker.profile)
        self.record = backend_record(held_to)

    @property
    def status_without_start(self) -> Status:
        """Absence is declared, by raising Unavailable. A probe that breaks is a failure."""
        if not isinstance(self.problem, BackendError):
            return Status.UNAVAILABLE
        status = status_of([self.problem.finding])
        return Status.ERROR if status == Status.FAIL else status

    def row(self, case: Case, status: Status, reason: str) -> Row:
        return {"backend": self.name, "case": case.id, "status": status, "reason": reason}

    def prepare(self, case: Case, upcoming: Iterable[Graph]) -> None:
        """Let the backend compile ahead. `upcoming` are the graphs from this case's on."""
        if not self.checker or case.graph in self._prepared:
            return
        if self._hangs.reason_to_skip(case) or self.worker.unclaimed(case.graph):
            return
        distinct = (graph for graph, _ in itertools.groupby(upcoming))
        claimed = (graph for graph in distinct if not self.worker.unclaimed(graph))
        batch = list(dict.fromkeys(itertools.islice(claimed, BATCH)))
        self._prepared = set(batch)
        if len(batch) > 1:
            self.worker.prepare(batch)

    def check(self, reference: Reference, redraw: bool = False, retry: bool = False) -> Outcome:
        """Run and judge a case. With `redraw`, its kernel is run again on new data.

        With `retry`, a failure is looked into: it is tried again in new processes, and shrunk.
        """
        case = reference.case
        if not self.checker:
            return Outcome(self._row_without_start(case))
        reason = self._hangs.reason_to_skip(case)
        if reason and not self.worker.unclaimed(case.graph):
            return Outcome(self.row(case, Status.NOT_RUN, reason))
        timeouts = self.worker.timeouts
        retry &= not self.options.in_process  # a debugger would stop each time
        checker = self._retrier if retry else self.checker
        outcome = checker.check(reference, redraw)
        row = outcome.row
        self._hangs.note(case, row["status"], self.worker.timeouts > timeouts)
        if row["status"] == Status.TIMEOUT and self.worker.first_call_timed_out(case.graph):
            self._hangs.slow_graphs.add(case.graph)
        if retry and row["status"] in _WORTH_SHRINKING and "unstable" not in row:
            self._diagnoser.diagnose(case, outcome)
        return outcome

    def measure_arithmetic(self, subjects: Iterable[probes.Subject]) -> list[Arithmetic]:
        """The records of those that the backend runs. A fault in a probe fails no case."""

        def run(graph: Graph, inputs: Sequence[Array]) -> Array:
            output, wanted = self.worker.run(graph, inputs).output, graph.output
            if output is None or (output.shape, dtype_of(output)) != (wanted.shape, wanted.dtype):
                raise probes.NoAnswer
            return output

        if not self.checker or self.checker.capabilities.kind == "compile-only":
            return []
        measured = [facts for subject in subjects if (facts := probes.measure(subject, run))]
        self.worker.take_counters()  # which are to count the cases' work alone
        return measured

    def _row_without_start(self, case: Case) -> Row:
        row = self.row(case, self.status_without_start, self.record["reason"])
        if isinstance(self.problem, BackendError):
            row["findings"] = [{"check": row["status"], "message": row.pop("reason")}]
            if self.problem.stderr:  # once is enough
                row["stderr"], self.problem.stderr = self.problem.stderr, ""
        return row


class _Hangs:
    """Stops a backend that keeps hanging from costing the timeout thousands of times."""

    def __init__(self) -> None:
        self.slow_graphs: set[Graph] = set()  # whose first call ran out of time
        self._in_a_row = 0
        self._in_a_row_by_op: Counter[str] = Counter()

    def reason_to_skip(self, case: Case) -> str | None:
        if case.graph in self.slow_graphs:
            return "its kernel's first call timed out in another case (--timeout allows longer)"
        if self._in_a_row >= HANGS_PER_BACKEND:
            return f"the backend hung {HANGS_PER_BACKEND} times in a row"
        if self._in_a_row_by_op[op := op_of(case)] >= HANGS_PER_OP:
            return f"the backend hung {HANGS_PER_OP} times in a row on {op}"
        return None

    def note(self, case: Case, status: str, waited: bool) -> None:
        if status == Status.TIMEOUT and waited:
            self._in_a_row += 1
            self._in_a_row_by_op[op_of(case)] += 1
        elif status not in (Status.TIMEOUT, Status.UNSUPPORTED):
            self._in_a_row = self._in_a_row_by_op[op_of(case)] = 0
