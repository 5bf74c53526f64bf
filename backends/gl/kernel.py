"""Runs a graph's dispatches."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from conformance import Graph, Node, Violation
from conformance.dtypes import Array, dtype_of

from .buffers import Buffer, BufferPool
from .context import check_errors
from .plan import Step, buffer_bytes
from .primitives import ceil_divide
from .shader import GROUP_SIZE

if TYPE_CHECKING:
    import moderngl

_MAX_GROUPS = 65_535  # on one axis: all that OpenGL promises

Dispatch = tuple[Step, "moderngl.ComputeShader"]


class GLKernel:
    """A compiled graph. `seconds` is the time of the last call's dispatches, without transfers."""

    def __init__(
        self, context: moderngl.Context, pool: BufferPool, graph: Graph, steps: Sequence[Dispatch]
    ) -> None:
        self._context, self._pool, self._graph, self._steps = context, pool, graph, steps
        self.listings = {
            f"GLSL, dispatch {number} of {len(steps)}": step.source
            for number, (step, _) in enumerate(steps, 1)
        }
        self.counters = {"compiles": 0, "cache_hits": 0, "dispatches": 0, "allocations": 0}
        self.seconds = 0.0

    def __call__(self, *inputs: Array) -> Array:
        given = [(dtype_of(array), array.shape) for array in inputs]
        wanted = [(node.dtype, node.shape) for node in self._graph.inputs]
        if given != wanted:
            raise ValueError(f"the inputs are {given}, but the graph takes {wanted}")
        like = np.empty(self._graph.output.shape, self._graph.output.dtype)
        if not self._steps:
            return like
        arrays = dict(zip(self._graph.inputs, map(np.ascontiguousarray, inputs), strict=True))
        buffers: dict[Node, Buffer] = {}
        try:
            self._upload(buffers, arrays)
            self._dispatch(buffers)
            output = buffers[self._steps[-1][0].writes].read(like)
            self._check_memory(buffers, arrays, output)
        finally:
            for buffer in buffers.values():
                self._pool.give_back(buffer)
        return output

    def _upload(self, buffers: dict[Node, Buffer], arrays: dict[Node, Array]) -> None:
        allocations = self._pool.allocations
        for step, _ in self._steps:
            for node in (*step.reads, step.writes):
                if node not in buffers:
                    buffers[node] = self._pool.take(buffer_bytes(node))
                    buffers[node].fill(arrays.get(node))
        self.counters["allocations"] += self._pool.allocations - allocations
        self._context.finish()
        check_errors(self._context, "uploading the inputs")

    def _dispatch(self, buffers: dict[Node, Buffer]) -> None:
        largest = self._context.info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"]
        start = time.perf_counter()
        for step, program in self._steps:
            for binding, node in enumerate((step.writes, *step.reads)):
                buffers[node].bind(binding, largest)
            for name, value in step.uniforms.items():
                if program.get(name, None):  # the compiler drops those that it does not need
                    program[name] = value
            groups = ceil_divide(step.invocations, GROUP_SIZE)
            rows = ceil_divide(groups, _MAX_GROUPS)
            program.run(ceil_divide(groups, rows), rows)
            self._context.memory_barrier()
            check_errors(self._context, f"dispatching {groups:,} groups")
            self.counters["dispatches"] += 1
        self._context.finish()
        self.seconds = time.perf_counter() - start

    def _check_memory(
        self, buffers: dict[Node, Buffer], arrays: dict[Node, Array], output: Array
    ) -> None:
        overrun = [buffer for buffer in buffers.values() if not buffer.guard_intact()]
        changed = [x for x in arrays if x in buffers and not buffers[x].holds(arrays[x])]
        check_errors(self._context, "reading the results")
        if overrun:
            raise Violation(
                "memory", f"wrote past the end of a buffer of {overrun[0].size:,} bytes"
            )
        if changed:
            raise Violation("memory", f"changed the buffer of input {changed[0]}")
        # NumPy would take the poison for True.
        if output.dtype == bool and output.view(np.uint8).max() > 1:
            raise Violation("memory", "left part of a bool output unwritten")
