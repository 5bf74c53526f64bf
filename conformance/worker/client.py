"""The suite's side of a worker."""

import dataclasses
import gc
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..graph.case import Call
from ..graph.dtypes import Array
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..graph.profile import Profile
from ..oracle.findings import Finding, FindingKind
from ..oracle.profiles import find_profile
from ..support.errors import UsageError
from . import claims, memory
from .connection import Connection
from .health import Health
from .host import BackendError, Counters, Execution, Host
from .process import NO_ANSWER

_IN_FIRST_CALL = "in the kernel's first call, which hangs or is still compiling"
_IN_LATER_CALL = "from a kernel that had answered before, so it seems to hang"


class Worker(Connection):
    """One backend, and the kernel that it compiled last."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.timeouts = 0  # how many times a compile or a call has hung
        self.counters: Counters = {}  # what the kernels have counted
        # The last graph asked for, what came of compiling it, and which process has its kernel.
        self._graph: Graph | None = None
        self._compiled = Execution()  # without the findings of its static checks
        self._compiled_in: int | None = None  # by the number of restarts before it
        self._listings: dict[str, str] = {}
        self._has_answered = self._has_declined = False  # in any call for this graph
        self._was_called = False  # since it was compiled
        # The graphs that ran out of time before their first answer, and the limit then in force.
        self._slow_compiles: dict[tuple[Graph, float], Execution] = {}
        self._slow_first_calls: set[tuple[Graph, float]] = set()
        self._ever_answered: set[str] = set()  # the digests of graphs, in any process
        self._health = Health()

    @cached_property
    def profile(self) -> Profile:
        """What the backend is held to: the one that it was configured with, or else its own."""
        return find_profile(self.configuration.profile or self.probe().profile)

    def restart(self) -> None:
        """Forget everything that has been run. The next request gets a new process."""
        self._discard()
        self._graph = None

    def unclaimed(self, graph: Graph) -> str | None:
        """Why the backend's capabilities or the memory limit rule the graph out, if they do."""
        if (reason := claims.unclaimed(self.probe(), graph)) or "large" not in graph.features:
            return reason
        needed = memory.large_bytes(graph)
        if needed > self._bytes_allowed and self.probe().kind in ("software", "emulated"):
            return f"it needs {needed / 2**30:.1f} GB of memory (see --memory-limit)"
        return None

    def prepare(self, graphs: Sequence[Graph]) -> None:
        """Tell the backend which graphs come next. Whatever goes wrong here shows in `compile`."""
        self.probe()
        if self._prepares_left and (claimed := [g for g in graphs if not self.unclaimed(g)]):
            self._recover()
            try:
                self.request(Host.prepare, claimed)
            except BackendError as error:
                self._health.note_error(error.finding, self.restarts)
                self._prepares_left -= error.finding.check == "timeout"
            except Unsupported:
                pass

    def compile(self, graph: Graph) -> Execution:
        """Make this graph's kernel the current one. A compile that failed is not tried again."""
        if graph != self._graph:
            self._graph, self._listings = graph, {}
            self._has_answered = self._has_declined = False
        elif not _left_a_kernel(self._compiled):
            return self._compiled
        elif self._has_kernel:
            self._recover()
            if self._has_kernel:
                return _with_static_findings(self._compiled)
        self._compiled_in, self._was_called = None, False
        if reason := self.unclaimed(graph):
            self._compiled = Execution(unsupported=reason)
        else:
            self._compiled = self._slow_compiles.get((graph, self.timeout)) or self._compile(graph)
        return _with_static_findings(self._compiled)

    def _compile(self, graph: Graph) -> Execution:
        self._recover()
        compiled = self._execute(Host.compile, graph, self.probe().kind != "compile-only")
        self._compiled_in = self.restarts if _left_a_kernel(compiled) else None
        if _explain_timeout(compiled, "while compiling"):
            self._slow_compiles[graph, self.timeout] = compiled
        return compiled

    def compile_timed_out(self, graph: Graph) -> bool:
        return (graph, self.timeout) in self._slow_compiles

    def first_call_timed_out(self, graph: Graph) -> bool:
        """Many backends compile in a kernel's first call."""
        return (graph, self.timeout) in self._slow_first_calls

    def _recover(self) -> None:
        """After an error, replace the process unless it can still do what it once did."""
        if not self._host and self._health.is_in_doubt(self.restarts):
            self._compiled_in = None  # the test makes another kernel the current one
            if not self._health.test(self):
                self._discard()

    def drop_used_kernel(self) -> None:
        """Make the next run compile again if calls may have left state in the kernel."""
        if self._was_called:
            self._compiled_in = None

    @property
    def _has_kernel(self) -> bool:
        return self._compiled_in == self.restarts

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
        # A replay captures its first calls, and those must be this case's and not an earlier one's.
        if graph.replay and call and number == 0:
            self.drop_used_kernel()
        compiled = self.compile(graph)
        if not self.can_call:
            return compiled
        is_first, self._was_called = graph.digest not in self._ever_answered, True
        # A process gets copies anyway. Here too, the oracle's inputs must stay as they are.
        copies = [array.copy() for array in inputs] if self._host else inputs
        execution = self._execute(Host.call, copies, call, number)
        if _explain_timeout(execution, _IN_FIRST_CALL if is_first else _IN_LATER_CALL) and is_first:
            self._slow_first_calls.add((graph, self.timeout))
        if execution.outputs:
            self._ever_answered.add(graph.digest)
            if not execution.findings:
                self._health.note_success(graph, inputs, execution.outputs)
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
            if graph != self._graph or not self._has_kernel:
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

    def _execute(self, function: Callable[..., Execution], *args: Any) -> Execution:
        try:
            execution = self.request(function, *args)
        except BackendError as error:
            self.timeouts += error.finding.check == "timeout"
            self._health.note_error(error.finding, self.restarts)
            if self._graph and memory.is_lacking(self._graph, error.finding.message):
                return Execution(unsupported=f"there is too little memory: {error.finding.message}")
            return Execution(findings=[error.finding], stderr=error.stderr)
        except UsageError as error:
            return Execution(findings=[Finding("error", str(error))])
        except Unsupported as error:
            if self._graph and claims.may_decline(self.probe(), self._graph):
                return Execution(unsupported=error.reason)
            message = f"declined ops and dtypes that its capabilities claim: {error.reason}"
            return Execution(findings=[Finding("error", message, exception="Unsupported")])
        add_counters(self.counters, execution.counters)
        return execution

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
            execution.findings.append(Finding("memory", message, kind=FindingKind.LEAK))
        elif self._growth.accept_as_warm_up(size):
            return
        else:
            note = f"the backend's memory had grown to {size >> 20:,} MB, so it was restarted"
            execution.notes.append(note)
        self._discard()


def _left_a_kernel(compiled: Execution) -> bool:
    return compiled.unsupported is None and not compiled.findings


def add_counters(totals: Counters, more: Mapping[str, int | Iterable[str]]) -> None:
    for name, value in more.items():
        total = totals.get(name)
        if isinstance(value, int):
            totals[name] = value + (total if isinstance(total, int) else 0)
        elif isinstance(total, set):
            total.update(value)
        else:
            totals[name] = set(value)


def _explain_timeout(execution: Execution, when: str) -> bool:
    """Whether it timed out. If so, its message now says when, and what to do."""
    if not execution.findings or (finding := execution.findings[0]).check != "timeout":
        return False
    if not finding.message.startswith(NO_ANSWER):  # the kernel's own Violation
        return False
    message = f"{finding.message} {when} (--timeout allows longer)"
    execution.findings[0] = dataclasses.replace(finding, message=message)
    return True


def _with_static_findings(execution: Execution) -> Execution:
    failed = [
        Finding(f"static:{check.name}", check.message or "failed")
        for check in execution.checks
        if not check.passed and not check.informational
    ]
    return dataclasses.replace(execution, findings=[*execution.findings, *failed])


def _call_and_collect(host: Host, inputs: Sequence[Array], call: Call | None) -> None:
    host.call(inputs, call)
    gc.collect()
