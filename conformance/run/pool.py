"""Sharing a command's work out among processes, each of which opens the backends for itself.

with process_pool(session, jobs, partial(Searcher, seed=7)) as submit:
    future = submit(Searcher.check, indices)  # runs `searcher.check(indices)` in some process
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.util import Finalize
from typing import Any

from .options import Options
from .session import Session

Submit = Callable[..., Future[Any]]  # takes a function of the state, and its other arguments

_state: object  # in each process of a pool


@contextmanager
def process_pool(
    session: Session,
    jobs: int,
    make_state: Callable[[Session], object],
    options: Options | None = None,
) -> Iterator[Submit]:
    """`make_state` is called once in each process. It, the tasks and their results must pickle.

    With one job there is no other process, and `submit` does the task before it returns.
    Otherwise the processes open `options`, or by default those of the session.
    """
    if jobs == 1:
        state = make_state(session)

        def run_now(function: Callable[..., Any], *args: Any) -> Future[Any]:
            future: Future[Any] = Future()
            future.set_result(function(state, *args))
            return future

        yield run_now
        return
    session.close()  # its processes would only hold the devices
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        jobs, context, _start, (options or session.options, make_state)
    ) as pool:
        try:
            yield lambda function, *args: pool.submit(_run, function, *args)
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()  # a task may have a long way to go
            raise


def _start(options: Options, make_state: Callable[[Session], object]) -> None:
    global _state
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    session = Session(options)
    Finalize(session, session.close, exitpriority=0)
    session.open()
    _state = make_state(session)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(function: Callable[..., Any], *args: Any) -> Any:
    return function(_state, *args)
