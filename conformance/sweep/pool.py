"""Binades on every core. Each process of the pool judges what a worker of its own computes."""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

from ..deviations import Deviation
from ..graph.profile import Profile
from ..run.options import Options
from ..support import heap
from ..support.discovery import BackendSpec
from ..worker import Worker
from . import binade
from .binade import Binade, Span


def check_all(
    spec: BackendSpec,
    options: Options,
    name: str,
    spans: Sequence[Span],
    profile: Profile,
    deviations: Sequence[Deviation],
    jobs: int,
) -> Iterator[tuple[Span, Binade]]:
    """Each span with its result, as it is finished. Raises Stopped."""
    if not spans:
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(spans)), context, _start, (spec, options))
    try:
        futures = {pool.submit(_check, name, span, profile, deviations): span for span in spans}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


_worker: Worker  # in each process of the pool


def _start(spec: BackendSpec, options: Options) -> None:
    global _worker
    _worker = options.worker(spec)
    multiprocessing.util.Finalize(_worker, _worker.close, exitpriority=0)
    heap.keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _check(name: str, span: Span, profile: Profile, deviations: Sequence[Deviation]) -> Binade:
    return binade.check(_worker, name, span, profile, deviations)
