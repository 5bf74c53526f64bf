"""Times the user's kernel beside its baselines: in one process, in turns, on the same memory.

The functions that take a `Host` are requests, which run in the backend's process.
"""

import ctypes
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from conformance import Graph
from conformance.dtypes import Array
from conformance.run import timing
from conformance.run.backend import Host

from ...numpy import NumpyBackend
from .. import guards, libraries
from ..host import GuardedBuffer
from ..plan import Plan

YOURS = "yours"
GENERATED = "tinygrad, as one kernel"
SPLIT = "tinygrad, as it splits it"
NUMPY = "NumPy"
LOADS = "only loading the inputs"

_STREAMS = (1, 2, 4, 8)
_SAMPLE_SECONDS = 1e-3  # shorter calls are averaged over this long


class _PreloadedKernel:
    """A Plan on buffers that stay where they are, so that a call is nothing but its kernels."""

    def __init__(self, plan: Plan, inputs: Sequence[GuardedBuffer]) -> None:
        given = dict(zip(plan.inputs, inputs, strict=True))
        self._plan = plan
        self._buffers = [given.get(n) or GuardedBuffer(size) for n, size in enumerate(plan.sizes)]
        self._buffers[plan.outputs[0].buffer].data[:] = guards.POISON
        self._calls = [
            partial(
                libraries.function(step.binary, step.name),
                *(
                    ctypes.c_void_p(self._buffers[a.buffer].address + a.offset)
                    for a in step.arguments
                ),
            )
            for step in plan.steps
        ]

    def __call__(self) -> None:
        for call in self._calls:
            call()

    def output(self) -> Array:
        for number, buffer in enumerate(self._buffers):
            buffer.check_canaries(self._plan.describe(number))
        output: Array = guards.read_outputs(self._plan, lambda n: self._buffers[n].data.copy())
        return output


def answer(host: Host, graph: Graph, inputs: Sequence[Array], name: str) -> Array | None:
    """What GENERATED or SPLIT computes. None if splitting changes nothing."""
    plan = _plan(host, graph, name)
    if name == SPLIT and len(plan.steps) == 1:
        return None
    kernel = _PreloadedKernel(plan, _placed(inputs))
    kernel()
    return kernel.output()


def time_all(
    host: Host, graph: Graph, inputs: Sequence[Array], generated: Sequence[str], seconds: float
) -> tuple[dict[str, list[float]], Array]:
    """Samples of each kernel's time, and the answer that the user's kernel gave last."""
    buffers = _placed(inputs)
    arrays = [b.data.view(x.dtype).reshape(x.shape) for b, x in zip(buffers, inputs, strict=True)]
    yours = _PreloadedKernel(_plan(host, graph, YOURS), buffers)
    calls: dict[str, Callable[[], object]] = {YOURS: yours}
    calls |= {name: _PreloadedKernel(_plan(host, graph, name), buffers) for name in generated}
    if graph.ops <= NumpyBackend.table.keys():
        calls[NUMPY] = partial(NumpyBackend().compile(graph), *arrays)
    loops = _load_loops(host, buffers)

    turns = {name: partial(_sample, call) for name, call in (calls | loops).items()}
    for turn in turns.values():
        turn()  # the first call touches new pages
    samples = timing.take_turns(turns, seconds)
    by_streams = [sorted(samples.pop(name)) for name in loops]
    samples[LOADS] = min(by_streams, key=lambda times: times[len(times) // 2])
    return samples, yours.output()


def _plan(host: Host, graph: Graph, name: str) -> Plan:
    backend = host.backend
    make = {YOURS: backend.handwritten, GENERATED: backend.generated, SPLIT: backend.plan}[name]
    plan: Plan = make(graph)
    return plan


def _placed(inputs: Sequence[Array]) -> list[GuardedBuffer]:
    buffers = [GuardedBuffer(array.nbytes) for array in inputs]
    for buffer, array in zip(buffers, inputs, strict=True):
        buffer.data[:] = guards.as_bytes(array)
    return buffers


def _load_loops(host: Host, buffers: Sequence[GuardedBuffer]) -> dict[str, Callable[[], object]]:
    source = Path(__file__).with_name("loads.c").read_text(encoding="utf-8")
    binary = libraries.build(host.backend.renderer.compiler.clang, source)
    spans = [(ctypes.c_void_p(b.address), ctypes.c_size_t(b.data.size)) for b in buffers]

    def load_all(function: Callable[..., None]) -> None:
        for span in spans:
            function(*span)

    names = [f"load_{streams}" for streams in _STREAMS]
    return {name: partial(load_all, libraries.function(binary, name)) for name in names}


def _sample(call: Callable[[], object]) -> list[float]:
    return [statistics.fmean(timing.call_for(call, _SAMPLE_SECONDS))]
