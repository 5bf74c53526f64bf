"""The suite's side of a worker."""

import dataclasses
import gc
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from ..judging.findings import Finding
from ..model.case import Call
from ..model.dtypes import Array
from ..model.exceptions import Unavailable, Unsupported
from ..model.graph import Graph
from ..model.protocol import Capabilities
from ..session.arguments import DEFAULT_TIMEOUT
from ..support.discovery import BackendSpec
from ..support.errors import UsageError
from . import claims, forking
from .host import BackendError, Counters, Execution, Host
from .process import Process, fork, spawn

PROBE_TIMEOUT = 30.0  # at least: a large library is slow to import, however short --timeout is
RESTART_ABOVE = 750 * 2**20  # resident bytes, between cases
GROWTH_ALLOWED = 400 * 2**20  # for a backend that starts near or above that

P = ParamSpec("P")
T = TypeVar("T")


class Worker:
    """One backend. Its process starts when it is needed, and again after it is lost.

    `timeout` limits each request: a compile, or a call. With `in_process` there is no process,
    and so no timeout and no protection from a crash.
    """

    def __init__(
        self, spec: BackendSpec, timeout: float = DEFAULT_TIMEOUT, in_process: bool = False
    ) -> None:
        self.spec = spec
        self.timeout = timeout
        self.timeouts = 0  # how many times a compile or a call has hung
        self._host = Host() if in_process else None
        self._process: Process | None = None
        self._template: Process | None = None
        self._may_fork = sys.platform == "linux"
        self._memory_at_start = 0
        self._capabilities: Capabilities | None = None
        self._prepares_left = 0  # how many more times `prepare` may hang
        self._counters: Counters = {}
        # The last graph asked for, what came of compiling it, and whether the process still has it.
        self._graph: Graph | None = None
        self._compiled = Execution()
        self._has_kernel = False
        self._listings: dict[str, str] = {}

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

    def launch(self) -> None:
        """Begin `probe` without waiting for it, so that several backends start side by side."""
        if not self._host and not self._process and self._capabilities is None:
            self._process = spawn()
            self._process.send_ahead((Host.probe, [self.spec]))

    def probe(self) -> Capabilities:
        """What the backend claims.

        Raises Unavailable; UsageError if the adapter is not one; BackendError if it fails.
        """
        if self._capabilities is None:
            self._start()
        assert self._capabilities is not None
        return self._capabilities

    def unclaimed(self, graph: Graph) -> str | None:
        """Why the backend's capabilities rule the graph out, if they do."""
        return claims.unclaimed(self.probe(), graph)

    def prepare(self, graphs: Sequence[Graph]) -> None:
        """Tell the backend which graphs come next. Whatever goes wrong here shows in `compile`."""
        self.probe()
        if self._prepares_left and (claimed := [g for g in graphs if not self.unclaimed(g)]):
            try:
                self.request(Host.prepare, claimed)
            except BackendError as error:
                self._prepares_left -= error.finding.check == "timeout"
            except Unsupported:
                pass

    def compile(self, graph: Graph) -> Execution:
        """Make this graph's kernel the current one. A compile that failed is not tried again."""
        if graph != self._graph:
            self._graph, self._listings = graph, {}
        elif self._has_kernel or not is_compiled(self._compiled):
            return self._compiled
        self._has_kernel = False
        if reason := self.unclaimed(graph):
            self._compiled = Execution(unsupported=reason)
        else:
            self._compiled = self._execute(Host.compile, graph, self.probe().kind != "compile-only")
            self._has_kernel = is_compiled(self._compiled)
        self._compiled = _with_static_findings(self._compiled)
        return self._compiled

    @property
    def can_call(self) -> bool:
        """Whether the last `compile` left a kernel that executes."""
        return self._has_kernel and self.probe().kind != "compile-only"

    def run(
        self, graph: Graph, inputs: Sequence[Array], call: Call | None = None, number: int = 0
    ) -> Execution:
        """Compile the graph if need be, and call its kernel, unless the backend is compile-only.

        With `call`, this is call `number` of a case that has several.
        """
        compiled = self.compile(graph)
        if not self.can_call:
            return compiled
        # A process gets copies anyway. Here too, the oracle's inputs must stay as they are.
        copies = [array.copy() for array in inputs] if self._host else inputs
        execution = self._execute(Host.call, copies, call, number)
        if self._host:
            execution.outputs = tuple(np.array(x, order="C") for x in execution.outputs)
        execution.checks = execution.checks or compiled.checks
        self._limit_memory(execution, inputs, call)
        return _with_static_findings(execution)

    def listings(self, graph: Graph) -> dict[str, str]:
        """The kernel's source or disassembly, by title. Empty if there is none to be had."""
        if graph != self._graph or not self._listings:
            self.compile(graph)
            if self._has_kernel:
                with suppress(BackendError, Unsupported):
                    self._listings = self.request(Host.listings)
        return self._listings

    def script(self, graph: Graph) -> str | None:
        """Source that defines `kernel(*inputs)`, if the backend offers that for the graph."""
        with suppress(BackendError, Unsupported):
            return self.request(Host.script, graph)
        return None

    def take_counters(self) -> Counters:
        """What the kernels have counted since this was last called."""
        counters, self._counters = self._counters, {}
        return counters

    def request(
        self, function: Callable[Concatenate[Host, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `function(host, *args)` where the backend is. It must be importable by its name.

        After `compile`, `host.kernel` is the graph's kernel. Raises BackendError or Unsupported.
        """
        assert not kwargs, "a request takes positional arguments"
        self.probe()
        if not self._host and not self._process:
            self._restart()
        result: T = self._exchange(function, args, self.timeout)
        return result

    def _execute(self, function: Callable[..., Any], *args: Any) -> Execution:
        try:
            execution: Execution
            execution, counters = self.request(function, *args)
        except BackendError as error:
            self.timeouts += error.finding.check == "timeout"
            return Execution(findings=[error.finding], stderr=error.stderr)
        except UsageError as error:
            return Execution(findings=[Finding("error", str(error))])
        except Unsupported as error:
            if self._graph and claims.may_decline(self.probe(), self._graph):
                return Execution(unsupported=error.reason)
            message = f"declined ops and dtypes that its capabilities claim: {error.reason}"
            return Execution(findings=[Finding("error", message)])
        add_counters(self._counters, counters)
        assert isinstance(execution, Execution)
        return execution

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
        if outcome == "failed":
            finding, trace = value
            written = process.log.tail()[0] if process else ""
            raise BackendError(finding, f"{written}\n{trace[-1500:]}".strip())
        if outcome == "unavailable":
            raise Unavailable(*value)
        raise Unsupported(value) if outcome == "unsupported" else UsageError(value)

    def _start(self) -> None:
        if not self._host and not self._process:
            self._process = spawn()
        try:
            claimed, prepares = self._exchange(
                Host.probe, [self.spec], max(self.timeout, PROBE_TIMEOUT)
            )
        except Unsupported as error:
            self._discard()
            raise Unavailable(error.reason) from None
        except BaseException:
            self._discard()
            raise
        if self._capabilities is None:
            self._capabilities, self._prepares_left = claimed, 2 if prepares else 0
        self._memory_at_start = self._process.memory() if self._process else 0

    def _restart(self) -> None:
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
        except (EOFError, OSError):
            self.close()
            self._may_fork = False
            self._restart()

    def _discard(self) -> None:
        if self._process:
            if not self._process.ended:
                self._process.end()
            if not self._template:  # whose log its forks share
                self._process.log.file.close()
        self._process, self._has_kernel = None, False

    def _limit_memory(
        self, execution: Execution, inputs: Sequence[Array], call: Call | None
    ) -> None:
        """Replace a process that has grown large, after finding out whether its kernel leaks."""
        if not self._process:
            return
        size = self._process.memory()
        if size <= max(RESTART_ABOVE, self._memory_at_start + GROWTH_ALLOWED):
            return
        if leak := self._leak_per_call(self._process, inputs, call):
            message = f"the kernel leaks memory: about {leak / 2**20:,.1f} MB on every call"
            execution.findings.append(Finding("memory", message))
        else:
            note = f"the backend's memory had grown to {size >> 20:,} MB, so it was restarted"
            execution.notes.append(note)
        self._discard()

    def _leak_per_call(self, process: Process, inputs: Sequence[Array], call: Call | None) -> float:
        """A cache stops growing when the same call is repeated. A leak does not."""
        sizes: list[int] = []
        while len(sizes) < 4 or (len(sizes) < 10 and sizes[-1] - sizes[0] < GROWTH_ALLOWED):
            try:
                self.request(_call_and_collect, inputs, call)
            except (BackendError, Unsupported):
                return 0
            sizes.append(process.memory())
            if len(sizes) > 1 and sizes[-1] - sizes[-2] < 2**16:
                return 0
        return (sizes[-1] - sizes[0]) / (len(sizes) - 1)


def is_compiled(execution: Execution) -> bool:
    """Whether what `Worker.compile` returned left a kernel. A failed static check does."""
    stopped = len(execution.findings) > len(_failed_checks(execution))
    return execution.unsupported is None and not stopped


def add_counters(totals: Counters, more: Counters) -> None:
    for name, value in more.items():
        total = totals.get(name)
        if isinstance(value, int):
            totals[name] = value + (total if isinstance(total, int) else 0)
        elif isinstance(total, set):
            total.update(value)
        else:
            totals[name] = set(value)


def _failed_checks(execution: Execution) -> list[Finding]:
    return [
        Finding(f"static:{check.name}", check.message or "failed")
        for check in execution.checks
        if not check.passed and not check.informational
    ]


def _with_static_findings(execution: Execution) -> Execution:
    if failed := _failed_checks(execution):
        return dataclasses.replace(execution, findings=[*execution.findings, *failed])
    return execution


def _call_and_collect(host: Host, inputs: Sequence[Array], call: Call | None) -> None:
    host.call(inputs, call)
    gc.collect()
