"""Searchers on several cores, or just one in this process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.util import Finalize
from typing import Any

from ..run.options import Options
from ..run.session import Session
from .searching import Searcher

Submit = Callable[..., Future[Any]]  # takes a method of Searcher, and its arguments


@contextmanager
def searchers(session: Session, seed: int, jobs: int) -> Iterator[Submit]:
    if jobs == 1:
        searcher = Searcher(session, seed)

        def run_now(method: Callable[..., Any], *args: Any) -> Future[Any]:
            future: Future[Any] = Future()
            future.set_result(method(searcher, *args))
            return future

        yield run_now
        return
    session.close()  # its process would only hold the device
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, _start, (session.options, seed)) as pool:
        try:
            yield lambda method, *args: pool.submit(_run, method, *args)
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()  # a shrink may have a long way to go
            raise


_searcher: Searcher  # in each process of the pool


def _start(options: Options, seed: int) -> None:
    global _searcher
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    session = Session(options)
    Finalize(session, session.close, exitpriority=0)
    session.open()
    _searcher = Searcher(session, seed)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(method: Callable[..., Any], *args: Any) -> Any:
    return method(_searcher, *args)
