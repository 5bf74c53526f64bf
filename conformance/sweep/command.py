"""Sweeps of some ops on some backends, from probing to the written report."""

import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..deviations import Deviation, for_other_data
from ..results import FAILURES, Conclusion, Status, Sweep
from ..run import catalogue
from ..run.arguments import cores
from ..run.backend import OpenBackend
from ..run.checker import Checker
from ..run.device_sharing import processes_allowed
from ..run.journal import Journal
from ..run.options import Options
from ..run.pool import process_pool
from ..run.session import Session
from ..support import cache
from ..support.console import Console
from ..support.errors import ExitStatus
from ..support.text import counted, one_line
from . import binade, summary
from .binade import Binade, Span, Stopped

_SECONDS_BETWEEN_LINES = 10  # of progress, in a log

Limits = tuple[float, float] | None  # the least and greatest input


def sweep(options: Options, ops: Sequence[str], limits: Limits) -> ExitStatus:
    """Sweep, and write the report even if that is interrupted. Raises UsageError."""
    with Session(options) as session:
        sweeper, interrupted = _Sweeper(session, limits), False
        try:
            for backend in session.backends.values():
                for name in ops:
                    sweeper.sweep(backend, name)
        except KeyboardInterrupt:
            interrupted = True
            print("The same command goes on from here.")
        results = session.results()
        results["sweeps"] = sweeper.sweeps
        status = session.finish(results, interrupted, _conclude(sweeper.sweeps))
    if status not in (ExitStatus.INTERRUPTED, ExitStatus.USAGE):
        for journal in sweeper.finished:
            journal.close(finished=True)
    return status


def _conclude(sweeps: Sequence[Sweep]) -> Conclusion:
    statuses = {each["status"] for each in sweeps}
    extent = f"Checked {counted(sum(each['values'] for each in sweeps), 'value')}."
    if statuses.intersection(FAILURES):
        return Conclusion(ExitStatus.DOES_NOT_CONFORM, f"Does not conform. {extent}")
    if statuses <= {Status.PASS, Status.KNOWN}:
        return Conclusion(ExitStatus.CONFORMS, f"Conforms. {extent}")
    return Conclusion(ExitStatus.NOT_CHECKED, f"Not checked: a sweep compared nothing. {extent}")


@dataclass
class _Sweeper:
    session: Session
    limits: Limits
    sweeps: list[Sweep] = field(default_factory=list)
    finished: list[Journal] = field(default_factory=list)
    _console: Console = field(default_factory=Console)
    _last_line: float = field(default_factory=time.monotonic)

    def sweep(self, backend: OpenBackend, name: str) -> None:
        spans, stopped = binade.spans(self.limits), None
        done: dict[Span, Binade] = {}
        try:
            self._sweep(backend, name, spans, done)
        except Stopped as error:
            stopped = error
        finally:
            in_order = [done[span] for span in spans if span in done]
            record = summary.record(name, backend.name, in_order, len(done) == len(spans))
            if stopped:
                record["status"], record["reason"] = stopped.args
            if self.limits:
                record["range"] = list(map(repr, self.limits))
            self.sweeps.append(record)
            if sys.stdout.isatty():
                print("\r\033[K", end="")
            for line in summary.lines(record):
                self._console.say(line)

    def _sweep(
        self, backend: OpenBackend, name: str, spans: list[Span], done: dict[Span, Binade]
    ) -> None:
        """Fill `done` with each span's result. Raises Stopped."""
        options, title = self.session.options, f"{name} on {backend.name}"
        # A sweep has every class of input, so it takes the entries of all the op's float32 cases.
        # A share of one case's values says nothing about a binade's, so that limit is left out,
        # and with it any entry that has no other.
        in_force = _checker_if_it_executes(backend).deviations
        cases = catalogue.select([f"unary/{name}/float32"], "full").cases
        entries = for_other_data(in_force, [case.id for case in cases])
        identity = _identity(backend, name, spans, entries)
        journal = Journal(Path(options.out or "", f".sweep-{identity}.jsonl"), {})
        done |= {tuple(entry["span"]): entry["binade"] for entry in journal.resume()}
        left = [span for span in spans if span not in done]
        if done:
            self._console.say(f"{title}: resuming, with {len(left)} of {len(spans)} left")
        wanted = max(1, min(options.jobs or cores(), len(left)))
        jobs, why = processes_allowed(backend, wanted, cases)
        if why:
            self._console.say(f"{why}.")
        journal.begin()
        # The other processes open this backend alone.
        only = replace(options, backends={backend.name: options.backends[backend.name]})
        checker_of = partial(_checker_of, backend.name)
        with closing(journal), process_pool(self.session, jobs, checker_of, only) as submit:
            # With one job a task is done as it is submitted, so only a few are given out at a time.
            running: dict[Future[Binade], Span] = {}
            while left or running:
                while left and len(running) < jobs:
                    span = left.pop(0)
                    running[submit(binade.check, name, span, entries)] = span
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    span = running.pop(future)
                    done[span] = future.result()
                    journal.add(json.dumps({"span": span, "binade": done[span]}))
                self._show(f"{title}: {len(done)} of {len(spans)} binades")
        self.finished.append(journal)

    def _show(self, text: str) -> None:
        if sys.stdout.isatty():
            print(f"\r{one_line(text)}", end="", flush=True)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.say(text)


def _checker_of(name: str, session: Session) -> Checker:
    return _checker_if_it_executes(session.backends[name])


def _checker_if_it_executes(backend: OpenBackend) -> Checker:
    """Raises Stopped."""
    if not backend.checker:
        reason = "; ".join(filter(None, (backend.record["reason"], backend.record.get("remedy"))))
        raise Stopped(backend.status_without_start, reason)
    if backend.record["kind"] == "compile-only":
        raise Stopped(Status.UNSUPPORTED, "the backend compiles, but executes nothing")
    return backend.checker


def _identity(
    backend: OpenBackend, name: str, spans: Sequence[Span], entries: Sequence[Deviation]
) -> str:
    """An edited backend must not resume, so its code and a sample of its answers go in."""
    graph, each = binade.graph_of(name), binade.CHUNK // len(spans)
    sample = np.concatenate([np.linspace(a, b - 1, each).astype(np.uint32) for a, b in spans])
    answers, _ = binade.execute(_checker_if_it_executes(backend), graph, sample.view(np.float32))
    described = (backend.name, backend.record, backend.worker.listings(graph))
    keys = [entry.key for entry in entries]
    suite = version("backend-conformance")
    return cache.digest(suite, name, spans, keys, described, answers.tobytes())[:16]
