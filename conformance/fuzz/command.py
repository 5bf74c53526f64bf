"""The course of `conformance fuzz`: sharing out the graphs, and reporting what they showed."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..results import Category, Results, Status, category, shown_status
from ..run.arguments import cores
from ..run.backend import OpenBackend
from ..run.options import Options
from ..run.pool import Submit, process_pool
from ..run.report import interrupts_ignored
from ..run.session import Session
from ..support.console import Console, near
from ..support.errors import ExitStatus
from ..support.privacy import public_path
from ..support.text import counted
from .finds import Failure, Finds
from .graphs import Generator
from .search import Batch, Searcher

ROWS_KEPT = 2_000  # of the graphs that did not fail; later ones are only counted
_BATCH = 16
_PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Budget:
    """Which graphs to try, and for how long."""

    seed: int
    start: int
    count: int | None
    seconds: float
    shard: tuple[int, int]
    shrink_seconds: float

    def batches(self) -> Iterator[list[int]]:
        part, parts = self.shard
        indices = itertools.islice(itertools.count(self.start), part - 1, self.count, parts)
        while batch := list(itertools.islice(indices, _BATCH)):
            yield batch


def fuzz(options: Options, budget: Budget) -> ExitStatus:
    """Raises UsageError."""
    with Session(options) as session:
        (backend,) = session.backends.values()
        session.begin(0)
        session.terminal.stop()
        if not backend.checker:
            return session.finish(session.results())
        campaign, interrupted = _Campaign(session, budget), False
        try:
            jobs = _jobs(session, backend, budget)
            with process_pool(session, jobs, partial(Searcher, seed=budget.seed)) as submit:
                campaign.search(submit, jobs)
        except KeyboardInterrupt:
            interrupted = True
        with interrupts_ignored():
            results = campaign.results()
        return session.finish(results, interrupted)


def _jobs(session: Session, backend: OpenBackend, budget: Budget) -> int:
    assert backend.checker
    wanted = 1 if session.options.in_process else session.options.jobs or cores()
    wanted = len(list(itertools.islice(budget.batches(), wanted))) or 1
    case = Generator(backend.checker.capabilities, budget.seed).case(budget.start)
    return session.processes_allowed(wanted, [case] if case else [])[0]


class _Campaign:
    def __init__(self, session: Session, budget: Budget) -> None:
        assert session.options.out
        self._session, self._budget = session, budget
        self._console = Console()
        self._finds = Finds(Path(session.options.out))
        self._statuses: Counter[str] = Counter()
        self._unshrunk: dict[int, Failure] = {}  # by index, until it is among the finds
        self._rows = 0
        self._omitted: Counter[str] = Counter()  # by category: graphs that have no row
        self._console.say((f"Fuzzing with --seed {budget.seed}", "bold"))

    def search(self, submit: Submit, jobs: int) -> None:
        began = shown = time.time()
        deadline, batches = began + self._budget.seconds, self._budget.batches()
        running: set[Future[Any]] = set()
        waiting: list[Failure] = []
        while True:
            while len(running) < jobs and (task := self._next_task(waiting, batches, deadline)):
                running.add(submit(*task))
            if not running:
                return
            done, running = wait(running, _PROGRESS_SECONDS, FIRST_COMPLETED)
            for result in (future.result() for future in done):
                if isinstance(result, Batch):
                    self._count(result)
                    waiting += result.failures
                else:
                    self._found(result)
            if time.time() > shown + _PROGRESS_SECONDS:
                shown = time.time()
                finds = counted(len(self._finds.first), "find")
                self._console.say(f"{shown - began:.0f} s: {self._summary()}; {finds}")

    def _next_task(
        self, waiting: list[Failure], batches: Iterator[list[int]], deadline: float
    ) -> tuple[Any, ...] | None:
        """Failures come first. Those that are left when the time is well past stay as they are."""
        seconds = self._budget.shrink_seconds
        while waiting and time.time() < deadline + seconds:
            failure = waiting.pop(0)
            if not self._finds.absorb(failure):
                return Searcher.shrink, failure, seconds, set(self._finds.first), self._finds.folder
            del self._unshrunk[failure.index]
        if time.time() < deadline and (indices := next(batches, None)):
            return Searcher.check, indices, deadline
        return None

    def _count(self, batch: Batch) -> None:
        self._unshrunk |= {failure.index: failure for failure in batch.failures}
        self._statuses.update(failure.outcome.row["status"] for failure in batch.failures)
        self._omitted.update({Category.FAILED: len(batch.failures)})
        for case, outcome in batch.others:
            self._statuses[shown_status(outcome.row)] += 1
            if self._rows < ROWS_KEPT:
                self._session.keep(case, outcome)
                self._rows += 1
            else:
                self._omitted[category(outcome.row)] += 1
        for index, problem in batch.suite_faults.items():
            lead = f"Graph {index} was passed over, for a fault in the suite itself: "
            self._console.say((lead, "yellow"), problem)
        self._statuses += Counter(
            {Status.UNJUDGED: len(batch.suite_faults), Status.UNSUPPORTED: batch.impossible}
        )
        self._omitted += Counter(
            {Category.UNJUDGED: len(batch.suite_faults), Category.UNCLAIMED: batch.impossible}
        )

    def _found(self, failure: Failure) -> None:
        if self._finds.add(failure):
            self._console.say((f"Found {failure.case.id}: ", "red"), str(failure.case.graph))
        del self._unshrunk[failure.index]

    def results(self) -> Results:
        # Ctrl-C may have come while a find was being recorded.
        recorded = {failure.index for failure in self._finds.first.values()}
        for failure in list(self._unshrunk.values()):
            if failure.index not in recorded and not self._finds.absorb(failure):
                self._found(failure)
        for failure in self._finds.noted():
            self._session.keep(failure.case, failure.outcome)
        results = self._session.results()
        results["run"]["seed"] = self._budget.seed
        if self._budget.start:
            results["run"]["start"] = self._budget.start
        if self._finds.first:
            self._finds.save()
            results["run"]["case_files"] = [public_path(self._finds.file)]
            finds, folder = counted(len(self._finds.first), "find"), near(self._finds.folder)
            self._console.say(f"The failures come down to {finds}, saved with scripts in {folder}")
        (record,) = results["backends"].values()
        record["counters"] = {f"graphs {status}": n for status, n in sorted(self._statuses.items())}
        record["omitted_rows"] = dict(
            self._omitted - Counter({Category.FAILED: len(self._finds.first)})
        )
        # Random graphs can pass by every entry without showing that it is stale.
        entries = results["deviations"].items()
        results["deviations"] = {key: entry for key, entry in entries if not entry.get("stale")}
        return results

    def _summary(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self._statuses.most_common())
        return counted(self._statuses.total(), "graph") + (f" ({counts})" if counts else "")
