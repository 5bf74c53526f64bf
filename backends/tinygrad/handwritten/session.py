"""One run of `conformance kernel`: checking a file, and then timing it."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from conformance import Case, Graph, Unavailable, Unsupported
from conformance.results import Status
from conformance.run import timing
from conformance.run.backend import BackendError, Host, OpenBackend, Worker
from conformance.run.checker import Checker, Reference
from conformance.run.options import Options
from conformance.support.discovery import BackendSpec
from conformance.support.errors import ExitStatus, UsageError

from . import backend, baselines

_GUARD_HINT = "Each buffer lies against a guard page: look for a read or a write outside one."


def open_backend(file: Path | None, function: str) -> OpenBackend:
    """tinygrad's deviations excuse tinygrad's code, not the user's, so none applies."""
    spec = BackendSpec("kernel", backend.__name__, "HandwrittenBackend", f"{function}:{file}")
    return OpenBackend(spec, Options(deviations=None))


def listing(worker: Worker, graph: Graph) -> str:
    """The generated kernel. Raises UsageError if there is not exactly one."""
    try:
        return worker.request(_listing, graph)
    except (BackendError, Unsupported) as error:
        raise UsageError(f"tinygrad generates no kernel for this case: {error}") from None


def check_and_time(
    checker: Checker, file: Path, case: Case, cases: Sequence[Case], seconds: float, timeout: float
) -> ExitStatus:
    """Check `cases`, which share a graph, and time `case` if they all pass."""
    worker = checker.worker
    architecture, emulated, warnings = worker.request(_build, case.graph)
    if warnings:
        print(warnings, file=sys.stderr)
    if emulated and not importlib.util.find_spec("unicorn"):
        remedy = "pip install 'backend-conformance[unicorn]'"
        raise Unavailable(f"{file} is for {architecture}, and unicorn is not installed", remedy)
    worker.request(_load, case.graph)

    capabilities = worker.probe()
    place = f"{architecture}, emulated by unicorn" if emulated else capabilities.device
    print(f"{file}: {case.graph}\n{place}; {capabilities.compiler}\n", flush=True)
    usual, worker.timeout = worker.timeout, timeout
    if not _check(checker, case, cases):
        print("\nThe kernel is wrong, so it was not timed.")
        return ExitStatus.DOES_NOT_CONFORM
    if emulated:
        print("\nThe kernel is right. It was emulated, so it was not timed.")
        return ExitStatus.CONFORMS
    worker.timeout = max(usual, timeout) + seconds  # for all the rounds, and building the baselines
    return _time(worker, Reference(case), seconds)


def _check(checker: Checker, named: Case, cases: Sequence[Case]) -> bool:
    statuses, hint = set(), False
    for case in cases:
        if checker.worker.timeouts:
            print(f"{Status.NOT_RUN:8} {case.id}")
            continue
        outcome = checker.check(Reference(case), redraw=case.id == named.id)
        statuses.add(outcome.row["status"])
        print(f"{outcome.row['status']:8} {case.id}")
        for finding in outcome.row.get("findings", []):
            print(*(f"         {line}" for line in finding["message"].splitlines()), sep="\n")
            hint |= finding["message"] in ("SIGSEGV", "SIGBUS")
        sys.stdout.flush()
    if hint:
        print(f"\n{_GUARD_HINT}")
    return statuses - {Status.UNJUDGED} == {Status.PASS}


def _time(worker: Worker, reference: Reference, seconds: float) -> ExitStatus:
    graph, inputs = reference.case.graph, reference.inputs()
    generated, remarks = _try_generated(worker, reference)
    try:
        samples, output = worker.request(baselines.time_all, graph, inputs, generated, seconds)
        findings = reference.oracle().judge(output, "strict").findings
    except BackendError as error:
        findings = [error.finding]
    if findings:
        print(f"\nThe kernel went wrong when it was called repeatedly: {findings[0].message}")
        return ExitStatus.DOES_NOT_CONFORM

    yours, spread = timing.median_and_spread(samples[baselines.YOURS])
    if spread > yours / 4:
        remarks.append("The spread is wide, so the ratios are rough. Is the machine busy?")
    rows = [["", "best", "median", "spread", "throughput", "speed of yours"]]
    for name, times in samples.items():
        median, spread = timing.median_and_spread(times)
        amount, unit = timing.throughput(graph, median)
        if name == baselines.LOADS:
            amount, unit = sum(array.nbytes for array in inputs) / median / 1e9, "GB/s"
        rows.append([name, *map(timing.time_text, (min(times), median, spread))])
        rows[-1] += [f"{timing.rounded(amount)} {unit}", f"{median / yours:.2f}x"]
    rounds = len(samples[baselines.YOURS])
    print(f"\n{timing.table(rows)}\n", *remarks, sep="\n")
    print(f"{rounds:,} rounds on {reference.case.id}, in the same memory, with no transfers.")
    return ExitStatus.CONFORMS


def _try_generated(worker: Worker, reference: Reference) -> tuple[list[str], list[str]]:
    """Which of tinygrad's kernels run, so that a crash of theirs is not put down to the user's."""
    working, remarks = [], []
    for name in (baselines.GENERATED, baselines.SPLIT):
        try:
            output = worker.request(
                baselines.answer, reference.case.graph, reference.inputs(), name
            )
        except BackendError as error:
            remarks.append(f"{name}, is left out: {error}")
            continue
        if output is not None:
            working.append(name)
            if reference.oracle().judge(output, "strict").findings:
                remarks.append(f"{name}, is outside the bounds that yours was held to.")
    return working, remarks


# These are requests, which run in the backend's process.


def _listing(host: Host, graph: Graph) -> str:
    return str(host.backend.listing(graph))


def _build(host: Host, graph: Graph) -> tuple[str, bool, str]:
    build = host.backend.build(graph)
    return build.architecture, build.emulated, build.warnings


def _load(host: Host, graph: Graph) -> None:
    """Unlike `Worker.compile`, this lets a UsageError through."""
    host.backend.compile(graph)
