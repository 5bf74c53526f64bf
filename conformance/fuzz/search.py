"""The work of one process: checking a batch of graphs, and shrinking a failure."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..graph.case import Case
from ..repro import script
from ..repro.command import HANG_SECONDS
from ..results import FAILURES, Status
from ..run.checker import Outcome, Reference
from ..run.session import Session
from ..run.shrinking import Shrinker, first_failure
from ..support.importing import describe_exception
from .finds import Failure, Signature, name_of
from .graphs import Generator, case_id


@dataclass
class Batch:
    failures: list[Failure] = field(default_factory=list)
    others: list[tuple[Case, Outcome]] = field(default_factory=list)
    suite_faults: dict[int, str] = field(default_factory=dict)  # our own exceptions, by index
    impossible: int = 0  # indices for which the claims allowed no graph


class Searcher:
    """Its results are plain data, and can be sent to another process."""

    def __init__(self, session: Session, seed: int) -> None:
        (backend,) = session.backends.values()
        if not backend.checker:
            raise RuntimeError(f"{backend.name} did not start a second time: {backend.problem}")
        self._backend, self._checker = backend, backend.checker
        self._generator = Generator(backend.checker.capabilities, seed)

    def check(self, indices: Sequence[int], deadline: float) -> Batch:
        """`deadline` is by `time.time`, which all processes share."""
        batch, cases = Batch(), dict[int, Case]()
        for index in indices:
            with _costing_one_graph(batch, index):
                case = self._generator.case(index)
                cases |= {index: case} if case else {}
                batch.impossible += case is None
        for index, case in cases.items():
            if time.time() > deadline:
                break
            with _costing_one_graph(batch, index):
                self._backend.prepare(case, (each.graph for each in cases.values()))
                outcome = self._outcome(case)
                if outcome.row["status"] in FAILURES:
                    batch.failures.append(Failure(index, case, outcome))
                else:
                    batch.others.append((replace(case, inputs=[()]), outcome))
        return batch

    def shrink(
        self, failure: Failure, seconds: float, known: Collection[Signature], folder: Path
    ) -> Failure:
        """The smallest form that fails too. Unless its kind is `known`, with a script."""
        worker, timeout = self._backend.worker, self._backend.worker.timeout
        if failure.outcome.row["status"] == Status.TIMEOUT:
            worker.timeout = min(timeout, HANG_SECONDS)
        try:
            if not (found := first_failure(self._checker, failure.case, failure.outcome)):
                return failure
            first, fault = found
            shrinker = Shrinker(worker, fault, first)
            with suppress(TimeoutError):
                shrinker.shrink(seconds)
            small, name = shrinker.best.example, failure.case.id.rpartition("/")[2]
            small = replace(small, id=case_id(small.graph.nodes, name))
            outcome = self._outcome(small)
        except Exception:  # the failure is real, whatever went wrong in shrinking it
            return failure
        finally:
            worker.timeout = timeout
        if outcome.row["status"] in FAILURES:
            failure = Failure(failure.index, small, outcome)
        finding = fault.shown_by(shrinker.best)
        if failure.signature in known or not finding:
            return failure
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"repro_{name_of(small)}.py"
        script.write(worker, f"{small.id} on {self._backend.name}", shrinker.best, finding, path)
        return replace(failure, script=path)

    def _outcome(self, case: Case) -> Outcome:
        outcome = self._backend.check(Reference(case))
        # A finding's measurements can neither be pickled nor kept for long.
        unexcused = [replace(finding, mismatches=None) for finding in outcome.unexcused]
        return replace(outcome, unexcused=unexcused)


@contextmanager
def _costing_one_graph(batch: Batch, index: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        batch.suite_faults[index] = describe_exception(error)
