"""Turns a graph into a Plan with tinygrad's scheduler and code generator, which are private API."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tinygrad import Context, Tensor, codegen
from tinygrad.engine.realize import compile_linear

from conformance import Graph
from conformance.support.cache import Store

from . import spellings, translation
from .plan import Argument, Output, Plan, Step


def make_plan(graph: Graph, dev: str, store: Store | None, form: str) -> Plan:
    """Schedule a graph for a `DEV` string, and generate its kernels, with no cache of tinygrad's.

    Different graphs often have a kernel in common, so each is kept in `store`, under its `form`.
    """
    compute = translation.define(translation.source(graph), "compute")
    # Without the memory planner, each intermediate has a buffer to itself whose end can be guarded.
    # Graphs with several outputs keep the planner, so that it is tested too.
    with Context(DEV=dev, NO_MEMORY_PLANNER=int(len(graph.outputs) == 1), SCACHE=0):
        inputs = [Tensor.empty(x.shape, dtype=spellings.DTYPES[x.dtype]) for x in graph.inputs]
        results = compute(*inputs)
        buffers = _Buffers()
        input_buffers = tuple(map(buffers.of_tensor, inputs))
        steps: list[Step] = []
        try:
            if wanted := [result for result in results if result.numel()]:
                steps = _steps(Tensor.schedule_linear(*wanted), buffers, store, form)
        finally:
            codegen.to_program_cache.clear()  # it would keep every kernel of a run in memory
        outputs = tuple(
            Output(buffers.of_tensor(result), result.shape, node.dtype)
            for result, node in zip(results, graph.outputs, strict=True)
        )
    constants = tuple(buffers.constants.items())
    return Plan(tuple(steps), tuple(buffers.sizes), input_buffers, outputs, constants)


@contextmanager
def without_binaries(compiler: Any) -> Iterator[None]:
    """For a caller who will compile many sources in one call."""
    compiler.compile = lambda source: b""
    try:
        yield
    finally:
        del compiler.compile


class _Buffers:
    """Numbers tinygrad's buffers in the order in which they appear."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.constants: dict[int, bytes] = {}
        self._numbers: dict[Any, int] = {}

    def argument(self, buffer: Any) -> Argument:
        if buffer.base not in self._numbers:
            self._numbers[buffer.base] = len(self.sizes)
            self.sizes.append(buffer.base.nbytes)
        return Argument(self._numbers[buffer.base], buffer.offset, buffer.nbytes)

    def of_tensor(self, tensor: Any) -> int:
        if tensor.numel():
            return self.argument(tensor.uop.base.buffer).buffer
        self.sizes.append(0)
        return len(self.sizes) - 1


def _steps(linear: Any, buffers: _Buffers, store: Store | None, form: str) -> list[Step]:
    steps = []
    for call in linear.src:
        alone, (kernel, *operands) = linear.replace(src=(call,)), call.src
        if kernel.op.name == "COPY":  # of a constant's data, from the host
            destination, source = (operand.buffer for operand in operands)
            data = bytes(source.ensure_allocated().as_memoryview())
            buffers.constants[buffers.argument(destination).buffer] = data
            continue
        key = f"{form} kernel {kernel.key.hex()}"
        if not (generated := store and store.get(key)):
            generated = _generated(compile_linear(alone).src[0].src[0])
            if store:
                store.put(key, generated)
        step, used = generated
        arguments = tuple(buffers.argument(operands[position].buffer) for position in used)
        steps.append(replace(step, arguments=arguments))
    return steps


def _generated(program: Any) -> tuple[Step, tuple[int, ...]]:
    """The step without its arguments, and which of the call's operands those are."""
    if program.op.name != "PROGRAM":
        raise NotImplementedError(f"tinygrad scheduled a {program.op.name}, not a kernel")
    parts = {part.op.name: part.arg for part in program.src}
    global_size, local_size = program.arg.launch_dims({})
    step = Step(
        name=program.arg.function_name,
        source=parts["SOURCE"],
        binary=parts["BINARY"],
        global_size=global_size,
        local_size=local_size,
        arguments=(),
        values=program.arg.vals({}),
        program=program.to_elf(),
    )
    return step, tuple(program.arg.globals)
