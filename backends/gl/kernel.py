"""Runs a graph's dispatches."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from conformance import Graph, Unsupported, Violation
from conformance.dtypes import Array, dtype_of

from .context import check_errors
from .lengths import Binding, ceil_divide
from .memory import Buffer, BufferPool, KernelMemory
from .plan import Plan
from .schedule import LONGEST

if TYPE_CHECKING:
    import moderngl

_MAX_GROUPS = 65_535  # on one axis: all that OpenGL promises


class GLKernel:
    """A compiled graph. `seconds` is the time of the last call's dispatches, without transfers."""

    def __init__(
        self,
        context: moderngl.Context,
        pool: BufferPool,
        graph: Graph,
        plan: Plan,
        programs: Sequence[moderngl.ComputeShader],
    ) -> None:
        self._context, self._pool, self._graph = context, pool, graph
        self._plan, self._programs = plan, programs
        self._largest: int = context.info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"]
        self._check_limits(Binding(graph, {}))
        self._memory = KernelMemory(pool, graph, plan)
        # A replay's group counts are recorded on the device, and its dispatches read them there.
        self._commands: moderngl.Buffer | None = None
        self._recorded_grids: list[tuple[int, int, int]] = []
        self.listings = {
            f"GLSL, dispatch {number} of {len(plan.steps)}": step.source
            for number, step in enumerate(plan.steps, 1)
        }
        self.notes = [f"Schedule: {plan.schedule}."] if graph.seed is not None else []
        self.counters = {"compiles": 0, "cache_hits": 0, "dispatches": 0, "allocations": 0}
        self.seconds = 0.0

    def __call__(self, *inputs: Array, **sizes: int) -> Array | tuple[Array, ...]:
        graph, binding = self._graph, Binding(self._graph, sizes, inputs)
        given = [(dtype_of(array), array.shape) for array in inputs]
        wanted = [(node.dtype, binding.shapes[node]) for node in graph.inputs]
        if given != wanted:
            raise ValueError(f"the inputs are {given}, but the graph takes {wanted}")
        self._check_limits(binding)
        allocations = self._pool.allocations
        with self._memory.buffers(inputs, binding) as buffers:
            self.counters["allocations"] += self._pool.allocations - allocations
            self._context.finish()
            check_errors(self._context, "uploading the inputs")
            self._dispatch(buffers, binding)
            results = [
                buffers[number].read(binding.shapes[node], node.dtype)
                for node, number in zip(graph.results, self._plan.results, strict=True)
            ]
            self._check_memory(buffers, inputs, results)
            if graph.features:
                for array, number in zip(results, self._plan.results, strict=True):
                    self._memory.keep(array, buffers[number])
        return tuple(results) if graph.returns_tuple else results[0]

    def _check_limits(self, binding: Binding) -> None:
        size = max(binding[size] for size in self._plan.buffer_bytes)
        if size > self._largest:
            raise Unsupported(
                f"it needs a buffer of {size:,} bytes; the limit is {self._largest:,}"
            )
        length = max((binding[length] for length in self._plan.lengths), default=0)
        if length > LONGEST:
            raise Unsupported(f"it has a step of {length:,} values; the limit is {LONGEST:,}")

    def _dispatch(self, buffers: Sequence[Buffer], binding: Binding) -> None:
        steps, group_size = self._plan.steps, self._plan.schedule.group_size
        grids = [_grid(ceil_divide(binding[step.invocations], group_size)) for step in steps]
        if self._graph.replay and grids != self._recorded_grids:
            self._commands = self._context.buffer(np.array(grids, np.uint32))
            self._recorded_grids = grids
        start = time.perf_counter()
        for number, (step, program) in enumerate(zip(steps, self._programs, strict=True)):
            if 0 in grids[number]:
                continue
            for index, buffer in enumerate(step.buffers):
                buffers[buffer].bind(index, self._largest)
            for name, value in step.uniforms.items():
                if program.get(name, None):  # the compiler drops those that it does not need
                    program[name] = binding[value] % 2**32  # a negative step works by wrapping
            if self._commands is None:
                program.run(*grids[number])
            else:
                program.run_indirect(self._commands, offset=12 * number)
            self._context.memory_barrier()
            check_errors(self._context, f"dispatching {grids[number]} groups")
            self.counters["dispatches"] += 1
        self._context.finish()
        self.seconds = time.perf_counter() - start

    def _check_memory(
        self, buffers: Sequence[Buffer], inputs: Sequence[Array], results: Sequence[Array]
    ) -> None:
        overrun = [buffer for buffer in buffers if not buffer.guard_intact()]
        updated = [buffers[number] for number in self._plan.results]
        changed = [
            node
            for node, array, buffer in zip(self._graph.inputs, inputs, buffers, strict=False)
            if buffer not in updated and not buffer.holds(np.ascontiguousarray(array))
        ]
        check_errors(self._context, "reading the results")
        if overrun:
            raise Violation(
                "memory", f"wrote past the end of a buffer of {overrun[0].size:,} bytes"
            )
        if changed:
            raise Violation("memory", f"changed the buffer of input {changed[0]}")
        # NumPy would take the poison for True.
        if any(x.dtype == bool and x.view(np.uint8).max(initial=0) > 1 for x in results):
            raise Violation("memory", "left part of a bool output unwritten")


def _grid(groups: int) -> tuple[int, int, int]:
    rows = max(1, ceil_divide(groups, _MAX_GROUPS))
    return ceil_divide(groups, rows), rows, 1
