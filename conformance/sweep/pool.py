"""Binades on every core. Each process of the pool judges what a worker of its own computes."""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache

from ..judging.deviations import Deviation
from ..support import heap
from ..support.discovery import BackendSpec
from ..worker import Worker
from . import binade
from .binade import Binade, Span


def check_all(
    spec: BackendSpec,
    name: str,
    spans: Sequence[Span],
    deviations: Sequence[Deviation],
    jobs: int,
    timeout: float,
) -> Iterator[tuple[Span, Binade]]:
    """Each span with its result, as it is finished. Raises Stopped."""
    if not spans:
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(spans)), context, _start)
    try:
        futures = {
            pool.submit(_check, spec, timeout, name, span, deviations): span for span in spans
        }
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    heap.keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


@cache
def _worker(spec: BackendSpec, timeout: float) -> Worker:
    worker = Worker(spec, timeout)
    multiprocessing.util.Finalize(worker, worker.close, exitpriority=0)
    return worker


def _check(
    spec: BackendSpec, timeout: float, name: str, span: Span, deviations: Sequence[Deviation]
) -> Binade:
    return binade.check(_worker(spec, timeout), name, span, deviations)
