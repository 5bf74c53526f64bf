"""One run of `conformance bench`: its backends, what it prints, and its report."""

import dataclasses
import os
from collections.abc import Iterator, Sequence

from ..results import FAILURES, Benchmark, Conclusion
from ..run import timing
from ..run.checker import Checker, Reference
from ..run.options import Options
from ..run.session import Session
from ..support.errors import ExitStatus
from ..support.text import lines_of
from .measuring import measure, measure_program_cache
from .workloads import PROGRAM_CACHE, PROGRAM_CACHE_ROUNDS, WORKLOADS

# With a cache on disk, the time to compile would depend on what ran before.
_NO_DISK_CACHES = {"CONFORMANCE_NO_CACHE": "1", "MESA_SHADER_CACHE_DISABLE": "true"}
_LEGEND = """
A call takes and returns NumPy arrays, so its times include transfers and memory checks.
The kernel's time leaves those out. The spread is the interquartile range."""


def bench(options: Options, workloads: Sequence[str], seconds: float) -> ExitStatus:
    """Time the workloads and write the report. Raises UsageError."""
    os.environ.update(_NO_DISK_CACHES)
    required = list(options.backends) if options.named else []
    options = dataclasses.replace(options, backends={"numpy": "numpy", **options.backends})
    benchmarks: list[Benchmark] = []
    interrupted = False
    with Session(options) as session:
        session.terminal.backends(session.environment["backends"])
        checkers = _to_be_timed(session)
        print(_LEGEND, flush=True)
        try:
            for name in workloads:
                for records, text in _measure(name, checkers, seconds):
                    benchmarks += records  # first, so that whatever was printed outlives a Ctrl-C
                    print("", *lines_of(text), sep="\n", flush=True)
        except KeyboardInterrupt:
            interrupted = True
        results = session.results()
        results["benchmarks"] = benchmarks
        return session.finish(results, interrupted, _conclude(session, benchmarks, required))


def _to_be_timed(session: Session) -> list[Checker]:
    checkers = []
    for name, backend in session.backends.items():
        if (kind := backend.record.get("kind")) in ("emulated", "compile-only"):
            print(f"{name} is {kind}, so it is not timed.")
            backend.worker.close()
        elif backend.checker:
            checkers.append(backend.checker)
    return checkers


def _measure(
    name: str, checkers: Sequence[Checker], seconds: float
) -> Iterator[tuple[list[Benchmark], str]]:
    """Records, with the text that shows them."""
    reference = Reference(WORKLOADS[name])
    if name != PROGRAM_CACHE:
        records = measure(name, reference, checkers, seconds)
        yield records, _table(name, records)
        return
    for checker in checkers:
        if records := measure_program_cache(reference, checker):
            yield records, _program_cache_text(records)


def _conclude(
    session: Session, benchmarks: Sequence[Benchmark], required: Sequence[str]
) -> Conclusion:
    """`required` are the backends that were named. With none, any but numpy will do."""
    wrong = [name for name, b in session.backends.items() if b.status_without_start in FAILURES]
    wrong += [record["backend"] for record in benchmarks if record["status"] in FAILURES]
    if wrong:
        sentence = f"Does not conform: {', '.join(dict.fromkeys(wrong))}."
        return Conclusion(ExitStatus.DOES_NOT_CONFORM, sentence)
    timed = {record["backend"] for record in benchmarks if "median" in record}
    missing = [name for name in required if name not in timed]
    if missing or not (required or timed - {"numpy"}):
        sentence = f"Nothing was timed on {', '.join(missing) or 'any backend but numpy'}."
        return Conclusion(ExitStatus.NOT_CHECKED, sentence)
    return Conclusion(ExitStatus.CONFORMS, "No answer was wrong.")


def _table(name: str, records: Sequence[Benchmark]) -> str:
    graph = WORKLOADS[name].graph
    of_call = ("compile", "first call", "median", "spread", "throughput", "vs NumPy")
    rows = [[name, *of_call, "| kernel", "throughput", "vs NumPy"]]
    for record in records:
        if "median" not in record:
            rows.append([f"  {record['backend']}", _verdict(record)])
            continue
        times = record["compile"], record["first_call"], record["median"], record["spread"]
        row = [f"  {record['backend']}", *map(timing.time_text, times)]
        speed = record.get("speed_vs_numpy")
        row += [timing.throughput_text(graph, record["median"]), _ratio(speed)]
        if kernel := record.get("kernel"):
            row += [timing.time_text(kernel), timing.throughput_text(graph, kernel)]
            row += [_ratio(speed and speed * record["median"] / kernel)]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    return timing.table(rows)


def _program_cache_text(records: Sequence[Benchmark]) -> str:
    heading = f"{PROGRAM_CACHE} of {records[0]['backend']}"
    if "total" not in records[0]:
        return f"{heading}: {_verdict(records[0])}"
    cleared, kept = (record["total"] for record in records)
    return (
        f"{heading}: {PROGRAM_CACHE_ROUNDS} matmuls at 256, each compiled and called\n"
        f"  cleared each time  {timing.time_text(cleared)}\n"
        f"  kept               {timing.time_text(kept)}, {_ratio(cleared / kept)} as fast"
    )


def _verdict(record: Benchmark) -> str:
    first_line = record["reason"].partition("\n")[0]
    return f"{record['status']}: {first_line}"


def _ratio(speed: float | None) -> str:
    return f"{timing.rounded(speed)}x" if speed else ""
