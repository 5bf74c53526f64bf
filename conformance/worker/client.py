"""The suite's side of a worker."""

import dataclasses
import gc
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import psutil

from ..judging.findings import Finding, Kind
from ..model.case import Call
from ..model.dtypes import Array
from ..model.exceptions import Unavailable, Unsupported
from ..model.graph import Graph
from ..model.protocol import Capabilities
from ..support.discovery import BackendSpec
from ..support.errors import UsageError
from ..support.limits import DEFAULT_MEMORY_GB, DEFAULT_TIMEOUT
from ..support.privacy import scrub
from . import claims, forking, memory
from .host import BackendError, Counters, Execution, Host
from .process import Process, fork, spawn

PROBE_TIMEOUT = 30.0  # at least: a large library is slow to import, however short --timeout is

P = ParamSpec("P")
T = TypeVar("T")


class Worker:
    """One backend. Its process starts when it is needed, and again after it is lost.

    `timeout` limits each request: a compile, or a call. `memory_limit` is in GB. With `in_process`
    there is no process, and so no limit and no protection from a crash.
    """

    def __init__(
        self,
        spec: BackendSpec,
        timeout: float = DEFAULT_TIMEOUT,
        in_process: bool = False,
        memory_limit: float | None = None,
    ) -> None:
        self.spec = spec
        self.timeout = timeout
        self.timeouts = 0  # how many times a compile or a call has hung
        self.restarts = 0  # how many processes have been lost or given up
        self.counters: Counters = {}  # what the kernels have counted
        self._host = Host() if in_process else None
        self._process: Process | None = None
        self._template: Process | None = None
        self._may_fork = sys.platform == "linux"
        usual = min(DEFAULT_MEMORY_GB * 2**30, psutil.virtual_memory().total // 2)
        self._memory_limit = int(memory_limit * 2**30) if memory_limit else usual
        self._growth = memory.Growth(0)
        self._capabilities: Capabilities | None = None
        self._prepares_left = 0  # how many more times `prepare` may hang
        # The last graph asked for, what came of compiling it, and whether the process still has it.
        self._graph: Graph | None = None
        self._compiled = Execution()
        self._has_kernel = False
        self._listings: dict[str, str] = {}
        self._has_answered = self._has_declined = False  # in any call for this graph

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
        self._process = self._template = self._graph = None

    def restart(self) -> None:
        """Forget everything that has been run. The next request gets a new process."""
        self._discard()
        self._graph = None

    def launch(self) -> None:
        """Begin `probe` without waiting for it, so that several backends start side by side."""
        if not self._host and not self._process and self._capabilities is None:
            self._process = spawn(self._memory_limit)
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
            self._has_answered = self._has_declined = False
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
        if message := self._inconsistent_decline(execution, inputs, call):
            execution = Execution(findings=[Finding("error", message, exception="Unsupported")])
        if self._host:
            execution.outputs = tuple(np.array(x, order="C") for x in execution.outputs)
        execution.checks = execution.checks or compiled.checks
        self._limit_memory(execution, inputs, call)
        return _with_static_findings(execution)

    def _inconsistent_decline(
        self, execution: Execution, inputs: Sequence[Array], call: Call | None
    ) -> str:
        """A decline holds for a whole graph. Otherwise a kernel could decline the hard inputs."""
        self._has_answered |= bool(execution.outputs)
        if execution.unsupported is None:
            ran_after_all = self._has_declined and execution.outputs
            return "the kernel ran these inputs, but declined others" if ran_after_all else ""
        if call and call.reuse:  # a JIT may refuse how the buffers are shared, whatever they hold
            return ""
        if not self._has_answered and not self._has_declined:  # there may be no other case to go by
            ones = [np.ones_like(array) for array in inputs]
            self._has_answered = bool(self._execute(Host.call, ones, call).outputs)
        self._has_declined = not self._has_answered
        message = f"the kernel declined these inputs, but runs others: {execution.unsupported}"
        return message if self._has_answered else ""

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
        counters, self.counters = self.counters, {}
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
            self._start_again()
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
            return Execution(findings=[Finding("error", message, exception="Unsupported")])
        add_counters(self.counters, counters)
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
            raise BackendError(finding, f"{written}\n{scrub(trace)[-1500:]}".strip())
        if outcome == "unavailable":
            raise Unavailable(*value)
        raise Unsupported(value) if outcome == "unsupported" else UsageError(value)

    def _start(self) -> None:
        if not self._host and not self._process:
            self._process = spawn(self._memory_limit)
        try:
            claimed, prepares, pid = self._exchange(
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
        self._process, self._has_kernel = None, False
        self.restarts += 1

    def _limit_memory(
        self, execution: Execution, inputs: Sequence[Array], call: Call | None
    ) -> None:
        """Replace a process that has grown large, unless it has only warmed up."""
        if not (process := self._process) or not self._growth.is_large_after_call(process.memory()):
            return

        def size_after_call() -> int:
            self.request(_call_and_collect, inputs, call)
            return process.memory()

        size, leak = process.memory(), 0.0
        with suppress(BackendError, Unsupported):
            leak = memory.leak_per_call(size_after_call)
        if leak:
            message = f"the kernel leaks memory: about {leak / 2**20:,.1f} MB on every call"
            execution.findings.append(Finding("memory", message, kind=Kind.LEAK))
        elif self._growth.accept_as_warm_up(size):
            return
        else:
            note = f"the backend's memory had grown to {size >> 20:,} MB, so it was restarted"
            execution.notes.append(note)
        self._discard()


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
