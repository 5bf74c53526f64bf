"""The adapter: what the driver is, and the caches of programs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from conformance import Capabilities, Graph, Unavailable, Unsupported

from .context import check_errors, open_context
from .kernel import GLKernel
from .lowering import OPS
from .memory import BufferPool
from .plan import Plan, plan
from .representation import REPRESENTATIONS
from .shader import INT64_EXTENSION, INT64_VERSION

if TYPE_CHECKING:
    import moderngl

FEATURES = ("outputs", "updates", "replay", "dynamic", "scalars", "schedules", "ceil_mode", "large")

_SOFTWARE = re.compile(r"llvmpipe|lavapipe|softpipe|swrast|swiftshader|software|basic render", re.I)
_CACHED_GRAPHS = 64
_CACHED_PROGRAMS = 512


class GLBackend:
    """`device` is the N of `-b gl:N`: a position in EGL's list of devices."""

    def __init__(self, device: str = "") -> None:
        self._device = device
        # Graphs that differ only in shape have the same source, hence the second cache.
        self._compiled = lru_cache(_CACHED_GRAPHS)(self._compile)
        self._program = lru_cache(_CACHED_PROGRAMS)(self._build_program)
        self._compiles = 0

    def probe(self) -> Capabilities:
        if self._device and not self._device.isdecimal():
            raise Unavailable(
                f"{self._device!r} is not the number of an EGL device", "name one as in `-b gl:1`"
            )
        context, origin = open_context(int(self._device) if self._device else None)
        self._context, self._pool = context, BufferPool(context)
        device = context.info["GL_RENDERER"]
        return Capabilities(
            device=device,
            driver=f"OpenGL {context.info['GL_VERSION']} ({origin})",
            versions={"moderngl": metadata.version("moderngl")},
            profile="relaxed",
            kind="software" if _SOFTWARE.search(device) else "hardware",
            deviations=[Path(__file__).with_name("deviations.toml")],
            ops=OPS,
            dtypes=tuple(REPRESENTATIONS),
            features=FEATURES,
            may_decline=True,  # a driver may lack 64-bit integers, or large buffers
        )

    def compile(self, graph: Graph) -> GLKernel:
        before = self._compiles
        planned, programs = self._compiled(graph)
        kernel = GLKernel(self._context, self._pool, graph, planned, programs)
        kernel.counters["compiles"] = self._compiles - before
        kernel.counters["cache_hits"] = len(programs) - kernel.counters["compiles"]
        return kernel

    def clear_cache(self) -> None:
        """Forget every program, so that the next `compile` starts from nothing."""
        self._compiled.cache_clear()
        self._program.cache_clear()

    def _compile(self, graph: Graph) -> tuple[Plan, Sequence[moderngl.ComputeShader]]:
        planned = plan(graph)
        return planned, [self._program(step.source) for step in planned.steps]

    def _build_program(self, source: str) -> moderngl.ComputeShader:
        context = self._context
        has_int64 = INT64_EXTENSION in context.extensions and context.version_code >= INT64_VERSION
        if INT64_EXTENSION in source and not has_int64:
            raise Unsupported(f"64-bit integers need OpenGL 4.5 with {INT64_EXTENSION}")
        program = context.compute_shader(source)
        check_errors(context, "compiling a shader")
        self._compiles += 1
        return program
