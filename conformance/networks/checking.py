"""Running a model's cases on backends, and narrowing down a failure of the whole model."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..graph.case import Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..results import FAILURES, Status
from ..run.backend import OpenBackend
from ..run.checker import Outcome, Reference
from ..run.pool import Submit
from ..run.session import Session
from ..worker.host import Counters
from .cases import CaseMaker
from .parts import Part, Plan, Planner
from .reading import Reading
from .verdict import Findings

_BATCH = 16  # cases in one task, which a backend may compile together
_HOLDS_A_WRONG_NODE = "not run, since it holds a node that is wrong alone"
# The spans that a bisection tries may hold this many times the model's nodes in all.
_SEARCH_BUDGET = 2
_SMALL_SPAN = 40  # nodes: one so small is tried whatever is left of that


class _Job(NamedTuple):
    case: Case
    # The backends to check it on. For a deep graph, each has the keys of the deviations that it
    # has shown in smaller ones: trying any other would take as long as judging the graph did.
    backends: Mapping[str, Collection[str] | None]
    right: Array | None = None  # the reference's result, for a node whose error is plotted


class _Answer(NamedTuple):
    outcome: Outcome  # with only what the results need
    counters: Counters
    error: float | None  # relative to `_Job.right`


def _check(session: Session, jobs: Sequence[_Job]) -> list[list[_Answer]]:
    """Runs in any process of the pool. There is an answer for each job and backend."""
    answers: list[list[_Answer]] = []
    for at, job in enumerate(jobs):
        is_deep = any(shown is not None for shown in job.backends.values())
        reference = Reference(job.case, finds_meets=not is_deep)
        answers.append([])
        for name, shown in job.backends.items():
            backend = session.backends[name]
            backend.prepare(job.case, (later.case.graph for later in jobs[at:]))
            with _only_deviations(backend, shown):
                found = backend.check(reference)
            error = None if job.right is None else _relative_error(found.output, job.right)
            outcome = Outcome(found.row, listings=found.listings, inputs_digest=found.inputs_digest)
            answers[-1].append(_Answer(outcome, backend.worker.take_counters(), error))
    return answers


@contextmanager
def _only_deviations(backend: OpenBackend, keys: Collection[str] | None) -> Iterator[None]:
    """Of the entries about the values of ops, keep only these for a while."""
    if keys is None or not backend.checker:
        yield
        return
    every = backend.checker.deviations
    backend.checker.deviations = [
        entry
        for entry in every
        if entry.key in keys
        or entry.check != "value"
        or not all(r.is_about_ops for r in entry.rules)
    ]
    try:
        yield
    finally:
        backend.checker.deviations = every


def _relative_error(got: Array | None, right: Array) -> float | None:
    """The largest error over the largest right value. In ULP, results near zero would swamp it."""
    if got is None or (got.shape, got.dtype) != (right.shape, right.dtype):
        return None
    with np.errstate(all="ignore"):
        got, right = got.astype(np.float64), right.astype(np.float64)
        differ = (got != right) & ~(np.isnan(got) & np.isnan(right))
        largest = np.abs(right[np.isfinite(right)]).max(initial=0) or 1.0
        error = float(f"{np.abs(got - right)[differ].max(initial=0) / largest:.3g}")
    return error if np.isfinite(error) else None


class ModelCheck:
    """Fills in `findings` as the rows come, so that an interrupt loses nothing."""

    def __init__(self, session: Session, reading: Reading, maker: CaseMaker, plan: Plan) -> None:
        self._session, self._reading, self._maker, self._plan = session, reading, maker, plan
        self.findings = {name: Findings(reading.network.steps, plan) for name in session.backends}

    def run(self, submit: Submit, jobs: int) -> None:
        plan = self._plan
        self._run_all(submit, jobs, _batches(plan.nodes))
        whole, shown_by_nodes = [[part] for part in plan.whole], self._deviations_shown()
        if jobs == 1:
            self._run_all(submit, jobs, [*_batches(plan.windows), *whole])
        else:  # the slowest starts first, and again if a window's deviation may excuse it
            self._run_all(submit, jobs, [*whole, *_batches(plan.windows)])
            failed = any(found.whole_failed for found in self.findings.values())
            if failed and self._deviations_shown() != shown_by_nodes:
                self._run_all(submit, jobs, whole)
        for name, found in self.findings.items():
            if (culprit := found.culprit()) and culprit.kind == "whole":
                self._narrow_down(submit, name, culprit)

    def _deviations_shown(self) -> dict[str, set[str]]:
        return {name: set(found.deviations) for name, found in self.findings.items()}

    def _run_all(self, submit: Submit, jobs: int, batches: Iterable[list[Part]]) -> None:
        running: dict[Future[Any], list[tuple[Part, Case]]] = {}

        def wait_for(most_left: int) -> None:
            while len(running) > most_left:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    pairs = running.pop(future)
                    for (part, case), each in zip(pairs, future.result(), strict=True):
                        for answer in each:
                            self._keep(part, case, answer)

        for parts in batches:
            tasks = [self._job(part) for part in parts]
            cases = [task.case for task in tasks]
            running[submit(_check, tasks)] = list(zip(parts, cases, strict=True))
            wait_for(2 * (jobs - 1))  # each task that waits holds its data
        wait_for(0)

    def _job(self, part: Part) -> _Job:
        case, backends = self._maker.case(part), dict[str, set[str] | None]()
        for name, found in self.findings.items():
            if part.kind == "window" and found.wrong.intersection(part.nodes):
                row = self._session.backends[name].row(case, Status.UNJUDGED, _HOLDS_A_WRONG_NODE)
                self._keep(part, case, _Answer(Outcome(row), {}, None))
            else:
                backends[name] = set(found.deviations) if part.is_deep else None
        is_plotted = part.kind == "node" and not part.exact
        right = self._reading.network.values[part.outputs[0]] if is_plotted else None
        return _Job(case, backends, right)

    def _keep(self, part: Part, case: Case, answer: _Answer) -> None:
        outcome, backend = answer.outcome, self._session.backends[answer.outcome.row["backend"]]
        if outcome.row["status"] in (Status.PASS, Status.UNJUDGED) and not part.exact:
            reasons = [self._reading.why_no_check(name) for name in part.outputs]
            if all(reasons):
                outcome.row = backend.row(case, Status.UNJUDGED, reasons[0])
        backend.worker.counters = answer.counters
        self._session.keep(case, outcome)
        self.findings[backend.name].add(part, outcome.row, answer.error)

    def _narrow_down(self, submit: Submit, name: str, whole: Part) -> None:
        """Bisect: drop half of the nodes while the rest is still wrong, then a quarter, and so on.

        Only the smallest span that was wrong gets a row.
        """
        planner, numbers = Planner(self._reading.network), whole.nodes
        several_outputs = "outputs" in self._session.backends[name].record.get("features", ())
        shown = {name: self.findings[name].deviations}
        smallest, step, budget = None, len(numbers) // 2, _SEARCH_BUDGET * len(numbers)
        while step:
            middle = numbers[step // 2 : len(numbers) - (step + 1) // 2]
            for kept in dict.fromkeys([numbers[:-step], numbers[step:], middle]):
                is_affordable = len(kept) <= max(budget, _SMALL_SPAN)
                if is_affordable and (parts := planner.span(kept[0], kept[-1])):
                    part = parts[-1 if several_outputs else 0]
                    case, budget = self._maker.case(part), budget - len(kept)
                    ((answer,),) = submit(_check, [_Job(case, shown)]).result()
                    if answer.outcome.row["status"] in FAILURES:
                        smallest, numbers = (part, case, answer), kept
                        break
            else:
                step //= 2
            step = min(step, len(numbers) // 2)
        if smallest:
            self._keep(*smallest)


def _batches(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Parts with one graph are put together, since they may share a kernel."""
    groups: dict[Graph, list[Part]] = {}
    for part in parts:
        groups.setdefault(part.formula.graph, []).append(part)
    ordered = itertools.chain(*groups.values())
    while batch := list(itertools.islice(ordered, _BATCH)):
        yield batch


def the_session(session: Session) -> Session:
    """The state of each process of the pool."""
    return session
