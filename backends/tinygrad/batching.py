"""Compiling the C of many graphs in one call, since starting clang costs more than a kernel."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from conformance import Graph
from conformance.support import cache

from .backend import TinygradBackend, plan_key
from .plan import Plan, Step
from .translation import fits_a_plan

_BATCH_SIZE = 128  # kernels; by then, starting clang is a small part of the call
# `optnone` keeps the function where it is written, and out of the section for cold code.
_TRAP = "static __attribute__((used, optnone)) void trap{number}(void) {{ __builtin_trap(); }}"

Combine = Callable[[Sequence[Step]], tuple[bytes, Sequence[Step]]]
"""Gives one binary for some steps, and each step as it is to call that binary."""


class Batches:
    """A backend's Plans that share binaries. A draft is a Plan with sources but no binaries."""

    def __init__(self, backend: TinygradBackend, combine: Combine) -> None:
        self.backend = backend
        self._combine = combine
        self._prepared: dict[Graph, Plan] = {}
        self._last_binary = "", b""  # its key and bytes: neighbouring graphs share one

    def prepare(self, graphs: Iterable[Graph]) -> None:
        """Errors are ignored here: `compile` meets each again, for the graph that has it."""
        earlier, self._prepared = self._prepared, {}
        missing: dict[Graph, Plan] = {}
        for graph in dict.fromkeys(filter(fits_a_plan, graphs)):
            with contextlib.suppress(Exception):
                if plan := earlier.get(graph) or self.find(graph):
                    self._prepared[graph] = plan
                else:
                    missing[graph] = self.backend.generate(graph, compiled=False)
            if sum(len(plan.steps) for plan in missing.values()) >= _BATCH_SIZE:
                self._build_or_bisect(list(missing.items()))
                missing.clear()
        if missing:
            self._build_or_bisect(list(missing.items()))

    def find(self, graph: Graph) -> Plan | None:
        """The graph's Plan, if it was prepared or is in the cache."""
        if graph in self._prepared:
            return self._prepared[graph]
        store = self.backend.store
        if not (store and (entry := store.get(_key(graph)))):
            return None
        plan, binary_key = entry
        if self._last_binary[0] != binary_key:
            if (binary := store.get(binary_key)) is None:
                return None
            self._last_binary = binary_key, binary
        return _with_binary(plan, self._last_binary[1])

    def build(self, batch: Sequence[tuple[Graph, Plan]]) -> dict[Graph, Plan]:
        """Compile drafts into one binary, and store them."""
        drafted = [_renamed(step) for _, plan in batch for step in plan.steps]
        binary, steps = self._combine(drafted)
        remaining = iter(steps)
        plans = {
            graph: replace(plan, steps=tuple(next(remaining) for _ in plan.steps))
            for graph, plan in batch
        }
        if store := self.backend.store:
            binary_key = cache.digest(*(step.source for step in drafted))
            store.put(binary_key, binary)
            for graph, plan in plans.items():
                store.put(_key(graph), (plan, binary_key))
        return {graph: _with_binary(plan, binary) for graph, plan in plans.items()}

    def _build_or_bisect(self, batch: Sequence[tuple[Graph, Plan]]) -> None:
        """A batch that fails is halved, until the bad graph is alone."""
        try:
            self._prepared |= self.build(batch)
        except Exception:
            if half := len(batch) // 2:
                self._build_or_bisect(batch[:half])
                self._build_or_bisect(batch[half:])


def joined(sources: Iterable[str]) -> str:
    """Kernels as one source, each followed by a trap.

    clang writes no code for a path that it takes to be unreachable, such as a division by zero. A
    kernel that takes that path would run on into the next one, which would decide the verdict.
    """
    return "\n".join(f"{source}\n{_TRAP.format(number=n)}" for n, source in enumerate(sources))


def _key(graph: Graph) -> str:
    return f"batched {plan_key(graph)}"


def _renamed(step: Step) -> Step:
    """tinygrad names kernels by their shapes, so different ones in a binary would collide."""
    name = f"{step.name}_{cache.digest(step.source)[:12]}"
    return replace(step, name=name, source=step.source.replace(f" {step.name}(", f" {name}(", 1))


def _with_binary(plan: Plan, binary: bytes) -> Plan:
    return replace(plan, steps=tuple(replace(step, binary=binary) for step in plan.steps))
