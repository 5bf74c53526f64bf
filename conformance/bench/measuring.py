"""Checks a workload on each backend and times it there."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from ..graph.dtypes import Array
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..results import Benchmark, Status
from ..run import timing
from ..run.checker import Checker, Reference, status_of
from ..worker import BackendError, Host
from .workloads import PROGRAM_CACHE, PROGRAM_CACHE_ROUNDS

_TURNS = 20
_LONGEST_TURN = 0.25  # seconds, so that a turn is never taken for a hang


@dataclass
class _Entrant:
    """One backend on one workload."""

    checker: Checker
    record: Benchmark
    compile: float = 0.0
    first_call: float = 0.0
    kernels: list[float] = field(default_factory=list)  # empty if the backend does not say

    @property
    def is_right(self) -> bool:
        return self.record["status"] in (Status.PASS, Status.KNOWN)

    def check(self, reference: Reference, when: str = "") -> float:
        """Run the case and judge its answer. Returns the time of the call."""
        outcome = self.checker.check(reference)
        self.record["status"] = outcome.row["status"]
        if not self.is_right:
            reason = outcome.unexcused[0].message if outcome.unexcused else outcome.row["reason"]
            self.record["reason"] = when + reason
        return outcome.seconds

    def start(self, reference: Reference) -> None:
        start = time.perf_counter()
        self.checker.worker.compile(reference.case.graph)
        self.compile = time.perf_counter() - start
        self.first_call = self.check(reference)

    def take_turn(self, seconds: float) -> list[float]:
        """The times of its calls; none if it failed."""
        with self.recording_failure():
            calls, kernels = self.checker.worker.request(_call_for, seconds)
            self.kernels += kernels
            return calls
        return []

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            yield
        except BackendError as error:
            self.record["status"] = status_of([error.finding])
            self.record["reason"] = f"while it was timed: {error}"
        except Unsupported as error:
            self.record["status"] = Status.ERROR
            self.record["reason"] = f"declined while it was timed: {error}"


def measure(
    name: str, reference: Reference, checkers: Sequence[Checker], seconds: float
) -> list[Benchmark]:
    """Time a workload for about `seconds` on each backend whose answer is right."""
    graph = reference.case.graph
    entrants = [_Entrant(checker, _record(name, checker)) for checker in checkers]
    for entrant in entrants:
        entrant.start(reference)
        if entrant.is_right:
            with entrant.recording_failure():
                entrant.checker.worker.compile(graph)  # in case its process has been replaced
                entrant.checker.worker.request(_hold, reference.inputs())

    turn = min(seconds / _TURNS, _LONGEST_TURN)
    turns = {e.record["backend"]: partial(e.take_turn, turn) for e in entrants if e.is_right}
    calls = timing.take_turns(turns, seconds * len(turns))

    for entrant in entrants:
        if entrant.is_right:
            with entrant.recording_failure():
                entrant.checker.worker.request(_hold, [])
                entrant.check(reference, "wrong after it was timed: ")
        if entrant.is_right:
            _add_times(entrant.record, graph, calls[entrant.record["backend"]])
            entrant.record.update({"compile": entrant.compile, "first_call": entrant.first_call})
            if entrant.kernels:
                entrant.record["kernel"] = timing.median_and_spread(entrant.kernels)[0]
    records = [entrant.record for entrant in entrants]
    baseline = next((r.get("median") for r in records if r["backend"] == "numpy"), None)
    for record in records:
        if baseline and "median" in record:
            record["speed_vs_numpy"] = baseline / record["median"]
    return records


def measure_program_cache(reference: Reference, checker: Checker) -> list[Benchmark]:
    """A compile and a call, many times over: with the cache cleared each time, then with it kept.

    Empty unless the backend has a method `clear_cache`.
    """
    graph, worker = reference.case.graph, checker.worker
    entrant = _Entrant(checker, _record(PROGRAM_CACHE, checker))
    records: list[Benchmark] = []
    with entrant.recording_failure():
        if not worker.request(_has_program_cache):
            return []
        entrant.check(reference)
        for variant in ("cleared", "kept") if entrant.is_right else ():
            worker.request(_hold, reference.inputs())
            times = [
                worker.request(_compile_and_call, graph, variant == "cleared" or not count)
                for count in range(PROGRAM_CACHE_ROUNDS)
            ]
            records.append({**entrant.record, "name": f"{PROGRAM_CACHE}-{variant}"})
            records[-1]["total"] = sum(times)
            _add_times(records[-1], graph, times)
        if entrant.is_right:  # this runs the kernel that came from the cache
            entrant.check(reference, "wrong after it was timed: ")
    return records if entrant.is_right else [entrant.record]


def _record(name: str, checker: Checker) -> Benchmark:
    return {"name": name, "backend": checker.worker.spec.name, "status": ""}


def _add_times(record: Benchmark, graph: Graph, seconds: Sequence[float]) -> None:
    record["median"], record["spread"] = timing.median_and_spread(seconds)
    record["throughput"], record["unit"] = timing.throughput(graph, record["median"])


# The rest runs in the backend's process, where the inputs stay between turns.
_inputs: list[Array] = []


def _hold(host: Host, inputs: list[Array]) -> None:
    _inputs[:] = inputs


def _call_for(host: Host, seconds: float) -> tuple[list[float], list[float]]:
    """Call the kernel at least once. Returns each call's time, and the kernel's own account."""
    kernel, own = host.kernel, []
    assert kernel is not None

    def call() -> None:
        kernel(*_inputs)
        own.append(getattr(kernel, "seconds", None))

    return timing.call_for(call, seconds), [float(each) for each in own if each]


def _has_program_cache(host: Host) -> bool:
    return callable(getattr(host.backend, "clear_cache", None))


def _compile_and_call(host: Host, graph: Graph, clear: bool) -> float:
    if clear:
        host.kernel = None
        host.backend.clear_cache()
    start = time.perf_counter()
    host.kernel = host.backend.compile(graph)
    host.kernel(*_inputs)
    return time.perf_counter() - start
