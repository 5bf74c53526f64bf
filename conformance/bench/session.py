"""One run of `conformance bench`: its backends, what it prints, and its report."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from ..judging.deviations import Deviation
from ..model.protocol import Unavailable
from ..results import FAILURES, FORMAT, BackendRecord, Benchmark, Results
from ..runner.terminal import Terminal
from ..session import output
from ..session.checking import Checker, Reference
from ..support.discovery import BackendSpec
from ..support.errors import ExitStatus
from ..worker import BackendError, Worker
from . import figures, timing
from .workloads import PROGRAM_CACHE, PROGRAM_CACHE_ROUNDS, WORKLOADS

# With a cache on disk, the time to compile would depend on what ran before.
_NO_DISK_CACHES = {"CONFORMANCE_NO_CACHE": "1", "MESA_SHADER_CACHE_DISABLE": "true"}
_LEGEND = """
A call takes and returns NumPy arrays, so its times include transfers and memory checks.
The kernel's time leaves those out. The spread is the interquartile range."""


class Session:
    def __init__(
        self,
        timeout: float,
        seconds: float,
        label: str | None,
        deviations: Sequence[Deviation] | None,  # beyond the backends' own; None for none at all
    ) -> None:
        self._timeout, self._seconds, self._label = timeout, seconds, label
        self._deviations = deviations
        self._checkers: list[Checker] = []  # of the backends that can be timed
        self._backends: dict[str, BackendRecord] = {}
        self._benchmarks: list[Benchmark] = []
        self._broken: list[str] = []  # whose probe raised or died
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    def run(self, specs: Sequence[BackendSpec], names: Sequence[str], folder: Path) -> bool:
        """Time the workloads and write the report. Returns whether every file could be made."""
        os.environ.update(_NO_DISK_CACHES)
        with ExitStack() as stack:
            for spec in specs:
                self._enter(stack.enter_context(Worker(spec, self._timeout)))
            Terminal().backends(self._backends)
            for name, record in self._backends.items():
                if record.get("kind") in ("emulated", "compile-only"):
                    print(f"{name} is {record['kind']}, so it is not timed.")
            print(_LEGEND, flush=True)
            try:
                for name in names:
                    self._measure(name)
            except KeyboardInterrupt:
                self._write(folder, complete=False)
                raise
        return self._write(folder, complete=True)

    def status(self, required: Sequence[str]) -> ExitStatus:
        """`required` are the backends that were named. With none, any but numpy will do."""
        if self._broken or any(record["status"] in FAILURES for record in self._benchmarks):
            return ExitStatus.DOES_NOT_CONFORM
        timed = {record["backend"] for record in self._benchmarks if "median" in record}
        missing = [name for name in required if name not in timed]
        if missing or not (required or timed - {"numpy"}):
            print(f"Nothing was timed on {', '.join(missing) or 'any backend but numpy'}.")
            return ExitStatus.NOT_CHECKED
        return ExitStatus.CONFORMS

    def _enter(self, worker: Worker) -> None:
        backend = worker.spec.name
        try:
            checker = Checker(worker, self._deviations or (), self._deviations is not None)
        except (Unavailable, BackendError) as error:
            self._backends[backend] = output.backend_record(error)
            self._broken += [backend] if isinstance(error, BackendError) else []
            return
        self._backends[backend] = output.backend_record(checker.capabilities)
        if checker.capabilities.kind in ("hardware", "software"):
            self._checkers.append(checker)
        else:
            worker.close()

    def _measure(self, name: str) -> None:
        reference = Reference(WORKLOADS[name])
        if name == PROGRAM_CACHE:
            for checker in self._checkers:
                if records := timing.measure_program_cache(reference, checker):
                    self._benchmarks += records
                    print(f"\n{_program_cache_text(records)}", flush=True)
        else:
            records = timing.measure(name, reference, self._checkers, self._seconds)
            self._benchmarks += records
            print(f"\n{_table(name, records)}", flush=True)

    def _write(self, folder: Path, complete: bool) -> bool:
        results: Results = {
            "format": FORMAT,
            "complete": complete,
            "platform": output.platform_record(self._backends, self._label),
            "run": {
                "started": self._started.strftime("%Y-%m-%dT%H:%M:%SZ"),
                "seconds": round(time.monotonic() - self._clock, 1),
                "version": version("backend-conformance"),
            },
            "backends": self._backends,
            "results": [],
            "benchmarks": self._benchmarks,
        }
        faults = output.write_report(results, folder)
        for fault in faults:
            print(fault, file=sys.stderr)
        print(f"\nReport: {folder / 'index.html'}")
        return not faults


def _table(name: str, records: Sequence[Benchmark]) -> str:
    graph = WORKLOADS[name].graph
    of_call = ("compile", "first call", "median", "spread", "throughput", "vs NumPy")
    rows = [[name, *of_call, "| kernel", "throughput", "vs NumPy"]]
    for record in records:
        if "median" not in record:
            rows.append([f"  {record['backend']}", _verdict(record)])
            continue
        times = record["compile"], record["first_call"], record["median"], record["spread"]
        row = [f"  {record['backend']}", *map(figures.time_text, times)]
        speed = record.get("speed_vs_numpy")
        row += [figures.throughput_text(graph, record["median"]), _ratio(speed)]
        if kernel := record.get("kernel"):
            row += [figures.time_text(kernel), figures.throughput_text(graph, kernel)]
            row += [_ratio(speed and speed * record["median"] / kernel)]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    return figures.table(rows)


def _program_cache_text(records: Sequence[Benchmark]) -> str:
    heading = f"{PROGRAM_CACHE} of {records[0]['backend']}"
    if "total" not in records[0]:
        return f"{heading}: {_verdict(records[0])}"
    cleared, kept = (record["total"] for record in records)
    return (
        f"{heading}: {PROGRAM_CACHE_ROUNDS} matmuls at 256, each compiled and called\n"
        f"  cleared each time  {figures.time_text(cleared)}\n"
        f"  kept               {figures.time_text(kept)}, {_ratio(cleared / kept)} as fast"
    )


def _verdict(record: Benchmark) -> str:
    first_line = record["reason"].partition("\n")[0]
    return f"{record['status']}: {first_line}"


def _ratio(speed: float | None) -> str:
    return f"{figures.rounded(speed)}x" if speed else ""
