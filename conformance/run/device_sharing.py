"""How many processes can use the backends at once. Some devices can be opened only by one."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from ..graph.case import Case
from ..results import Status
from ..support.discovery import BackendSpec
from .backend import OpenBackend
from .checker import Reference

_TRIAL_SECONDS = 10.0  # a process that waits for the device is given up after this long
_TRIAL_CASES = 5


def processes_allowed(backend: OpenBackend, wanted: int, cases: Sequence[Case]) -> tuple[int, str]:
    """At most `wanted`, and if it is fewer, a sentence that says why."""
    if not backend.checker or wanted == 1:
        return wanted, ""
    claims = backend.checker.capabilities
    if claims.processes is not None:
        allowed, why = claims.processes, "allows"
    elif claims.kind != "hardware" and _is_bundled_whole(backend.worker.spec):
        return wanted, ""
    else:
        allowed, why = _by_trial(backend, wanted, cases), "worked in"
    if allowed >= wanted:
        return wanted, ""
    return allowed, f"{backend.name} {why} only {allowed} of {wanted} processes at once"


def _is_bundled_whole(spec: BackendSpec) -> bool:
    """`ctypes` is ours down to its device. `tinygrad:CL` is our adapter on anybody's device."""
    return spec.source.startswith("conformance.backends.") and spec.argument is None


def _by_trial(first: OpenBackend, wanted: int, cases: Sequence[Case]) -> int:
    """Open more processes beside the first. Each runs a case, as that may be what opens it."""
    timeout = min(first.options.timeout, _TRIAL_SECONDS)
    case = _case_that_runs(first, timeout, cases)

    def works(other: OpenBackend) -> bool:
        other.probe()
        if other.record != first.record or not other.checker:
            return False
        return not case or "values" in other.checker.check(Reference(case)).row

    # A library that cannot open its device may fail even to import, and that is no wrong call.
    options = dataclasses.replace(first.options, timeout=timeout, named=False)
    others = [OpenBackend(first.worker.spec, options) for _ in range(wanted - 1)]
    with ThreadPoolExecutor(wanted) as threads, ExitStack() as stack:
        for other in others:
            stack.callback(other.worker.close)
        return 1 + sum(threads.map(works, others))


def _case_that_runs(backend: OpenBackend, timeout: float, cases: Sequence[Case]) -> Case | None:
    """One of the first few that gives an answer, right or wrong."""
    assert backend.checker
    claimed = [case for case in cases if not backend.worker.unclaimed(case.graph)]
    usual, backend.worker.timeout = backend.worker.timeout, timeout
    try:
        for case in claimed[:_TRIAL_CASES]:
            row = backend.checker.check(Reference(case)).row
            if "values" in row:
                return case
            if row["status"] == Status.TIMEOUT:
                return None
    finally:
        backend.worker.timeout = usual
    return None
