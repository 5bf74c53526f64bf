"""Requests to a backend's process, which starts when it is needed and again after it is lost."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, TypeVarTuple

import psutil

from ..graph.exceptions import Unavailable, Unsupported
from ..graph.protocol import Capabilities
from ..oracle.findings import Finding
from ..support.discovery import BackendSpec
from ..support.errors import UsageError
from ..support.limits import DEFAULT_MEMORY_GB, DEFAULT_TIMEOUT
from ..support.privacy import scrub
from . import forking, memory
from .host import BackendError, Configuration, Host
from .process import Process, fork, spawn

PROBE_TIMEOUT = 30.0  # at least: a large library is slow to import, however short --timeout is

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


@dataclass(eq=False)
class Connection:
    """The half of a `Worker` that knows nothing of graphs."""

    spec: BackendSpec
    timeout: float = DEFAULT_TIMEOUT  # for each request: a compile, or a call
    in_process: bool = False  # then there is no limit, and no protection from a crash
    memory_limit: float | None = None  # in GB
    configuration: Configuration = field(default_factory=Configuration)

    def __post_init__(self) -> None:
        self.restarts = 0  # how many processes have been lost or given up
        self._host = Host() if self.in_process else None
        self._process: Process | None = None
        self._template: Process | None = None
        self._may_fork = sys.platform == "linux"
        usual = min(DEFAULT_MEMORY_GB * 2**30, psutil.virtual_memory().total // 2)
        self._bytes_allowed = int(self.memory_limit * 2**30) if self.memory_limit else usual
        self._growth = memory.Growth(0)
        self._capabilities: Capabilities | None = None
        self._prepares_left = 0  # how many more times `prepare` may hang

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def dismiss(self) -> None:
        """Let the process begin to exit, so that several do so side by side. `close` follows."""
        if self._process:
            self._process.channel.close()

    def close(self) -> None:
        """End the backend's processes. It is safe to call this again."""
        for process in (self._process, self._template):
            if process and not process.ended:
                process.end(grace=2 if self._capabilities else 0)
                process.log.file.close()
        self._process = self._template = None
        self.restarts += 1

    def launch(self) -> None:
        """Begin `probe` without waiting for it, so that several backends start side by side."""
        if not self._host and not self._process and self._capabilities is None:
            self._process = spawn(self._bytes_allowed)
            self._process.send_ahead((Host.probe, [self.spec, self.configuration]))

    def probe(self) -> Capabilities:
        """What the backend claims.

        Raises Unavailable; UsageError if the adapter is not one; BackendError if it fails.
        """
        if self._capabilities is None:
            self._start()
        assert self._capabilities is not None
        return self._capabilities

    def request(self, function: Callable[[Host, *Ts], T], *args: *Ts) -> T:
        """Call `function(host, *args)` where the backend is. It must be importable by its name.

        After `compile`, `host.kernel` is the graph's kernel. Raises BackendError or Unsupported.
        """
        self.probe()
        if not self._host and not self._process:
            self._start_again()
        result: T = self._exchange(function, args, self.timeout)
        return result

    def _exchange(self, function: Callable[..., Any], args: Sequence[Any], timeout: float) -> Any:
        process = self._process
        if self._host:
            outcome, value = self._host.answer(function, args)
        else:
            assert process is not None
            try:
                outcome, value = process.exchange((function, args), timeout)
            finally:
                if process.ended:
                    self._discard()
        if outcome == "returned":
            return value
        if outcome == "raised":
            raise value
        finding, trace = value
        written = process.log.tail()[0] if process else ""
        raise BackendError(finding, f"{written}\n{scrub(trace)[-1500:]}".strip())

    def _start(self) -> None:
        if not self._host and not self._process:
            self._process = spawn(self._bytes_allowed)
        try:
            claimed, prepares, pid = self._exchange(
                Host.probe, [self.spec, self.configuration], max(self.timeout, PROBE_TIMEOUT)
            )
        except Unsupported as error:
            self._discard()
            raise Unavailable(error.reason) from None
        except BaseException:
            self._discard()
            raise
        if self._capabilities is None:
            self._capabilities, self._prepares_left = claimed, 2 if prepares else 0
        if self._process:
            self._process.follow(pid)
            self._growth = memory.Growth(self._process.memory())

    def _start_again(self) -> None:
        if not self._template:
            try:
                self._start()
            except (Unavailable, UsageError) as error:
                message = f"the backend did not start again: {error}"
                raise BackendError(Finding("error", message)) from None
            if not (self._may_fork and self._exchange(forking.serve, [], PROBE_TIMEOUT)):
                self._may_fork = False
                return
            self._template, self._process = self._process, None
        assert self._template is not None
        try:
            self._process = fork(self._template)
            self._growth = memory.Growth(self._template.memory())
        except (EOFError, OSError):
            self._template.end()
            self._template.log.file.close()
            self._template, self._may_fork = None, False
            self._start_again()

    def _discard(self) -> None:
        if self._process:
            if not self._process.ended:
                self._process.end()
            if not self._template:  # whose log its forks share
                self._process.log.file.close()
        self._process = None
        self.restarts += 1
