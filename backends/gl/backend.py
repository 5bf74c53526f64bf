"""The adapter: what the driver is, and the caches of programs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from conformance import Capabilities, Graph, Unavailable, Unsupported

from .buffers import BufferPool
from .context import check_errors, open_context
from .kernel import Dispatch, GLKernel
from .plan import buffer_bytes, plan
from .shader import INT64_EXTENSION

if TYPE_CHECKING:
    import moderngl

_SOFTWARE = re.compile(r"llvmpipe|lavapipe|softpipe|swrast|swiftshader|software|basic render", re.I)
_CACHED_GRAPHS = 64
_CACHED_PROGRAMS = 512


class GLBackend:
    """`device` is the N of `-b gl:N`: a position in EGL's list of devices."""

    def __init__(self, device: str = "") -> None:
        self._device = device
        # Graphs that differ only in shape have the same source, hence the second cache.
        self._dispatches = lru_cache(_CACHED_GRAPHS)(self._build_dispatches)
        self._program = lru_cache(_CACHED_PROGRAMS)(self._build_program)
        self._compiles = 0

    def probe(self) -> Capabilities:
        context, origin = self._open()
        device = context.info["GL_RENDERER"]
        return Capabilities(
            device=device,
            driver=f"OpenGL {context.info['GL_VERSION']} ({origin})",
            versions={"moderngl": metadata.version("moderngl")},
            profile="relaxed",
            kind="software" if _SOFTWARE.search(device) else "hardware",
            deviations=[Path(__file__).with_name("deviations.toml")],
        )

    def compile(self, graph: Graph) -> GLKernel:
        before = self._compiles
        dispatches = self._dispatches(graph)
        kernel = GLKernel(self._context, self._pool, graph, dispatches)
        kernel.counters["compiles"] = self._compiles - before
        kernel.counters["cache_hits"] = len(dispatches) - kernel.counters["compiles"]
        return kernel

    def clear_cache(self) -> None:
        """Forget every program, so that the next `compile` starts from nothing."""
        self._dispatches.cache_clear()
        self._program.cache_clear()

    def _open(self) -> tuple[moderngl.Context, str]:
        if self._device and not self._device.isdecimal():
            raise Unavailable(
                f"{self._device!r} is not the number of an EGL device", "name one as in `-b gl:1`"
            )
        return open_context(int(self._device) if self._device else None)

    @cached_property
    def _context(self) -> moderngl.Context:
        return self._open()[0]

    @cached_property
    def _pool(self) -> BufferPool:
        return BufferPool(self._context)

    def _build_dispatches(self, graph: Graph) -> Sequence[Dispatch]:
        if graph.dtypes & {"int64", "uint64"} and INT64_EXTENSION not in self._context.extensions:
            raise Unsupported(f"64-bit integers need {INT64_EXTENSION}, which the driver lacks")
        steps = plan(graph)
        largest = self._context.info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"]
        for step in steps:
            if (size := max(map(buffer_bytes, (*step.reads, step.writes)))) > largest:
                raise Unsupported(f"it needs a buffer of {size:,} bytes; the limit is {largest:,}")
        return [(step, self._program(step.source)) for step in steps]

    def _build_program(self, source: str) -> moderngl.ComputeShader:
        program = self._context.compute_shader(source)
        check_errors(self._context, "compiling a shader")
        self._compiles += 1
        return program
