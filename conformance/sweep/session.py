"""Sweeps of some ops on some backends, from probing to the written report."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..judging.deviations import Deviation
from ..model.protocol import Unavailable
from ..results import FAILURES, FORMAT, BackendRecord, Results, Run, Sweep
from ..session import catalogue, output
from ..session.checking import Checker, status_of
from ..support import cache
from ..support.discovery import BackendSpec
from ..support.errors import ExitStatus
from ..worker import BackendError, Worker
from . import binade, pool, summary
from .binade import Span, Stopped
from .progress import Progress

_SECONDS_BETWEEN_LINES = 10  # of progress, in a log


@dataclass
class Session:
    limits: tuple[float, float] | None
    deviations: Sequence[Deviation] | None  # beyond the backends' own; None for none at all
    folder: Path
    label: str | None
    jobs: int
    timeout: float
    backends: dict[str, BackendRecord] = field(default_factory=dict)
    sweeps: list[Sweep] = field(default_factory=list)
    _finished: list[Progress] = field(default_factory=list)
    _last_line: float = field(default_factory=time.monotonic)

    def run(self, specs: Sequence[BackendSpec], names: Sequence[str]) -> ExitStatus:
        """Sweep, and write the report even if that is interrupted."""
        started, clock = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), time.monotonic()
        checkers = {spec: self._probe(spec, names) for spec in specs}
        interrupted = False
        try:
            for spec, checker in checkers.items():
                for name in names if checker else ():
                    assert checker
                    self._sweep(spec, checker, name)
        except KeyboardInterrupt:
            interrupted = True
            print("Interrupted. The same command goes on from here.")
        finally:
            for checker in filter(None, checkers.values()):
                checker.worker.close()

        seconds = round(time.monotonic() - clock, 1)
        run = Run(started=started, seconds=seconds, version=version("backend-conformance"))
        results = Results(
            format=FORMAT,
            complete=not interrupted,
            platform=output.platform_record(self.backends, self.label),
            backends=self.backends,
            results=[],
            run=run | {"deviations": self.deviations is not None},
            sweeps=self.sweeps,
        )
        faults = output.write_report(results, self.folder)
        print(*faults, f"Report: {self.folder / 'index.html'}", sep="\n")
        if interrupted:
            return ExitStatus.INTERRUPTED
        for progress in self._finished:
            progress.discard()
        return ExitStatus.SUITE_FAULT if faults else self._status()

    def _status(self) -> ExitStatus:
        statuses = {sweep["status"] for sweep in self.sweeps}
        if statuses & set(FAILURES):
            return ExitStatus.DOES_NOT_CONFORM
        return ExitStatus.CONFORMS if statuses <= {"pass", "known"} else ExitStatus.NOT_CHECKED

    def _probe(self, spec: BackendSpec, names: Sequence[str]) -> Checker | None:
        worker = Worker(spec, self.timeout)
        try:
            checker = Checker(worker, self.deviations or (), self.deviations is not None)
        except (Unavailable, BackendError) as error:
            record = self.backends[spec.name] = output.backend_record(error)
            status = "unavailable" if isinstance(error, Unavailable) else status_of([error.finding])
            reason = "; ".join(filter(None, (record["reason"], record.get("remedy"))))
        else:
            self.backends[spec.name] = output.backend_record(checker.capabilities)
            if checker.capabilities.kind != "compile-only":
                return checker
            status, reason = "unsupported", "the backend compiles, but executes nothing"
        worker.close()
        for name in names:
            stopped = summary.record(name, spec.name, [], complete=False)
            self._add(stopped | {"status": status, "reason": reason})
        return None

    def _sweep(self, spec: BackendSpec, checker: Checker, name: str) -> None:
        spans, entries = binade.spans(self.limits), _entries_for(name, checker.deviations)
        progress, stopped = None, None
        try:
            progress = Progress(self.folder, self._identity(checker.worker, name, spans, entries))
            left = [span for span in spans if span not in progress.done]
            if len(left) < len(spans):
                print(f"{name} on {spec.name}: resuming, with {len(left)} of {len(spans)} left")
            for span, result in pool.check_all(spec, name, left, entries, self.jobs, self.timeout):
                progress.add(span, result)
                self._show(f"{name} on {spec.name}: {len(progress.done)} of {len(spans)} binades")
            self._finished.append(progress)
        except Stopped as error:
            stopped = error
        finally:
            done = [progress.done[s] for s in spans if s in progress.done] if progress else []
            sweep = summary.record(name, spec.name, done, len(done) == len(spans))
            if stopped:
                sweep["status"], sweep["reason"] = stopped.args
            if self.limits:
                sweep["range"] = list(map(repr, self.limits))
            self._add(sweep)

    def _identity(
        self, worker: Worker, name: str, spans: Sequence[Span], entries: Sequence[Deviation]
    ) -> str:
        """An edited backend must not resume, so its code and a sample of its answers go in."""
        graph, each = binade.graph_of(name), binade.CHUNK // len(spans)
        sample = np.concatenate([np.linspace(a, b - 1, each).astype(np.uint32) for a, b in spans])
        answers, _ = binade.execute(worker, graph, sample.view(np.float32))
        backend = (worker.spec.name, self.backends[worker.spec.name], worker.listings(graph))
        keys = [entry.key for entry in entries]
        suite = version("backend-conformance")
        return cache.digest(suite, name, spans, keys, backend, answers.tobytes())[:16]

    def _show(self, text: str) -> None:
        if sys.stdout.isatty():
            print(f"\r{text}", end="", flush=True)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            print(text, flush=True)

    def _add(self, sweep: Sweep) -> None:
        self.sweeps.append(sweep)
        clear = "\r\033[K" if sys.stdout.isatty() else ""
        print(clear + "\n".join(summary.lines(sweep)), flush=True)


def _entries_for(name: str, entries: Sequence[Deviation]) -> list[Deviation]:
    """A sweep has every class of input, so it takes the entries of all the op's float32 cases.

    A share of one case's values says nothing about a binade's, so that limit is left out, and with
    it any entry that has no other.
    """
    ids = [case.id for case in catalogue.select([f"unary/{name}/float32"], "full").cases]
    return [
        replace(entry, max_share=None)
        for entry in entries
        if entry.check == "value"
        and any(map(entry.covers, ids))
        and (
            entry.max_share is None
            or entry.max_ulp is not None
            or entry.max_abs is not None
            or entry.input_range
        )
    ]
