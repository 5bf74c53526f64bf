"""Sweeps of some ops on some backends, from probing to the written report."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..deviations import Deviation, for_other_data
from ..graph.case import Case
from ..results import FAILURES, Conclusion, Status, Sweep
from ..run import catalogue
from ..run.arguments import cores
from ..run.backend import OpenBackend
from ..run.checker import Checker
from ..run.device_sharing import processes_allowed
from ..run.options import Options
from ..run.session import Session
from ..support import cache
from ..support.errors import ExitStatus
from . import binade, pool, summary
from .binade import Span, Stopped
from .progress import Progress

_SECONDS_BETWEEN_LINES = 10  # of progress, in a log

Limits = tuple[float, float] | None  # the least and greatest input


def sweep(options: Options, ops: Sequence[str], limits: Limits) -> ExitStatus:
    """Sweep, and write the report even if that is interrupted. Raises UsageError."""
    sweeper, interrupted = _Sweeper(options, limits), False
    with Session(options) as session:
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
        for progress in sweeper.finished:
            progress.discard()
    return status


def _conclude(sweeps: Sequence[Sweep]) -> Conclusion:
    statuses = {each["status"] for each in sweeps}
    if statuses.intersection(FAILURES):
        return Conclusion(ExitStatus.DOES_NOT_CONFORM, "Does not conform.")
    if statuses <= {Status.PASS, Status.KNOWN}:
        return Conclusion(ExitStatus.CONFORMS, "Conforms.")
    return Conclusion(ExitStatus.NOT_CHECKED, "Not checked: a sweep compared nothing.")


@dataclass
class _Sweeper:
    options: Options
    limits: Limits
    sweeps: list[Sweep] = field(default_factory=list)
    finished: list[Progress] = field(default_factory=list)
    _last_line: float = field(default_factory=time.monotonic)

    def sweep(self, backend: OpenBackend, name: str) -> None:
        spans = binade.spans(self.limits)
        progress, stopped = None, None
        try:
            checker = _checker_if_it_executes(backend)
            entries = _entries_for(name, checker.deviations)
            identity = _identity(backend, name, spans, entries)
            progress = Progress(Path(self.options.out or ""), identity)
            left = [span for span in spans if span not in progress.done]
            title = f"{name} on {backend.name}"
            if len(left) < len(spans):
                print(f"{title}: resuming, with {len(left)} of {len(spans)} left")
            jobs = self._jobs(backend, name)
            backend.worker.close()  # the device may take only so many processes
            for span, result in pool.check_all(
                backend.worker.spec, self.options, name, left, checker.profile, entries, jobs
            ):
                progress.add(span, result)
                self._show(f"{title}: {len(progress.done)} of {len(spans)} binades")
            self.finished.append(progress)
        except Stopped as error:
            stopped = error
        finally:
            done = [progress.done[s] for s in spans if s in progress.done] if progress else []
            record = summary.record(name, backend.name, done, len(done) == len(spans))
            if stopped:
                record["status"], record["reason"] = stopped.args
            if self.limits:
                record["range"] = list(map(repr, self.limits))
            self.sweeps.append(record)
            clear = "\r\033[K" if sys.stdout.isatty() else ""
            print(clear + "\n".join(summary.lines(record)), flush=True)

    def _jobs(self, backend: OpenBackend, name: str) -> int:
        wanted = self.options.jobs or cores()
        jobs, why = processes_allowed(backend, self.options, wanted, _cases_of(name))
        if why:
            print(f"{why}.")
        return jobs

    def _show(self, text: str) -> None:
        if sys.stdout.isatty():
            print(f"\r{text}", end="", flush=True)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            print(text, flush=True)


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
    answers, _ = binade.execute(backend.worker, graph, sample.view(np.float32))
    described = (backend.name, backend.record, backend.worker.listings(graph))
    keys = [entry.key for entry in entries]
    suite = version("backend-conformance")
    return cache.digest(suite, name, spans, keys, described, answers.tobytes())[:16]


def _cases_of(name: str) -> list[Case]:
    return catalogue.select([f"unary/{name}/float32"], "full").cases


def _entries_for(name: str, entries: Sequence[Deviation]) -> list[Deviation]:
    """A sweep has every class of input, so it takes the entries of all the op's float32 cases.

    A share of one case's values says nothing about a binade's, so that limit is left out, and with
    it any entry that has no other.
    """
    return for_other_data(entries, [case.id for case in _cases_of(name)])
