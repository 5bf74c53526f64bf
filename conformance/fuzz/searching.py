"""The work of one process: checking a batch of graphs, and shrinking a failure."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..graph.case import Call
from ..repro import script
from ..repro.command import HANG_SECONDS
from ..results import FAILURES, Status, shown_status
from ..run.checker import Outcome, Reference
from ..run.session import Session
from ..run.shrinking import Shrinker, first_failure
from .finds import Failure, Signature
from .generating import Generator
from .trial import Trial

_CALLS = 8  # of a saved case whose fault needs several, each on one of the example's datasets


@dataclass
class Batch:
    statuses: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    others: list[tuple[Trial, Outcome]] = field(default_factory=list)


class Searcher:
    """Its results are plain data, and can be sent to another process."""

    def __init__(self, session: Session, seed: int) -> None:
        (backend,) = session.backends.values()
        if not backend.checker:
            raise RuntimeError(f"{backend.name} did not start a second time: {backend.problem}")
        self._backend, self._checker = backend, backend.checker
        self._generator = Generator(backend.checker.capabilities, seed)

    def check(self, indices: Sequence[int], deadline: float, with_others: bool) -> Batch:
        """`deadline` is by `time.time`, which all processes share."""
        trials = {index: trial for index in indices if (trial := self._generator.trial(index))}
        batch = Batch(Counter({Status.UNSUPPORTED: len(indices) - len(trials)}))
        for index, trial in trials.items():
            if time.time() > deadline:
                break
            self._backend.prepare(trial.case(), (each.graph for each in trials.values()))
            outcome = self._outcome(trial)
            batch.statuses[shown_status(outcome.row)] += 1
            if outcome.row["status"] in FAILURES:
                batch.failures.append(Failure(index, trial, outcome))
            elif with_others:
                batch.others.append((replace(trial, datasets=()), outcome))
        return batch

    def shrink(
        self, failure: Failure, seconds: float, known: Collection[Signature], folder: Path
    ) -> Failure:
        """The smallest form that fails too. Unless its kind is `known`, with a script."""
        worker, timeout = self._backend.worker, self._backend.worker.timeout
        if failure.outcome.row["status"] == Status.TIMEOUT:
            worker.timeout = min(timeout, HANG_SECONDS)
        try:
            found = first_failure(self._checker, failure.trial.case(), failure.outcome)
            if not found:
                return failure
            first, fault = found
            shrinker = Shrinker(worker, fault, first)
            with suppress(TimeoutError):
                shrinker.shrink(seconds)
            example = shrinker.best.example
            links = list(example.calls) or [Call()] * len(example.datasets)
            calls = (links * _CALLS)[:_CALLS] if len(links) > 1 else example.calls
            trial = Trial(failure.trial.name, example.graph, example.datasets, calls)
            outcome = self._outcome(trial)
        finally:
            worker.timeout = timeout
        if outcome.row["status"] in FAILURES:
            failure = Failure(failure.index, trial, outcome)
        finding = fault.shown_by(shrinker.best)
        if failure.signature in known or not finding:
            return failure
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"repro_{trial.name.replace('-', '_')}.py"
        script.write(worker, f"{trial.id} on {self._backend.name}", shrinker.best, finding, path)
        return replace(failure, script=path)

    def _outcome(self, trial: Trial) -> Outcome:
        outcome = self._backend.check(Reference(trial.case()))
        # A finding's measurements can neither be pickled nor kept for long.
        unexcused = [replace(finding, mismatches=None) for finding in outcome.unexcused]
        return Outcome(outcome.row, unexcused, listings=outcome.listings, graph=outcome.graph)
