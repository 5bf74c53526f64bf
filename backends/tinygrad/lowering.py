"""Turns a graph into a Plan with tinygrad's scheduler and code generator, which are private API."""

from typing import Any

from tinygrad import Context, Tensor, codegen
from tinygrad.engine.realize import compile_linear, run_linear

from conformance import Graph
from conformance.dtypes import ITEMSIZE

from . import spellings, translate
from .plan import Argument, Plan, Step


def make_plan(graph: Graph, dev: str) -> Plan:
    """Schedule and compile a graph for a `DEV` string, with no cache of tinygrad's or ours."""
    compute = translate.define(f"{translate.IMPORTS}\n{translate.source(graph)}", "compute")
    # Without the memory planner, each intermediate has a buffer to itself whose end can be guarded.
    with Context(DEV=dev, NO_MEMORY_PLANNER=1, SCACHE=0, TRACEMETA=0):
        inputs = empty_inputs(graph)
        result = compute(*inputs)
        try:
            steps: list[Step] = []
            buffers = _Buffers()
            input_buffers = tuple(buffers.of_tensor(tensor) for tensor in inputs)
            if result.numel():
                steps = _steps(compile_linear(result.schedule_linear()), buffers)
            output = buffers.of_tensor(result)
        finally:
            codegen.to_program_cache.clear()  # it would keep every kernel of a run in memory
    dtype = graph.output.dtype  # the translation ends in a cast to it
    assert buffers.sizes[output] == result.numel() * ITEMSIZE[dtype]
    return Plan(tuple(buffers.sizes), input_buffers, output, result.shape, dtype, tuple(steps))


def empty_inputs(graph: Graph) -> list[Any]:
    return [Tensor.empty(x.shape, dtype=spellings.DTYPES[x.dtype]) for x in graph.inputs]


class _Buffers:
    """Numbers tinygrad's buffers in the order in which they appear."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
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


def _steps(linear: Any, buffers: _Buffers) -> list[Step]:
    steps = []
    for call in linear.src:
        program, *operands = call.src
        if program.op.name == "BUFFER_VIEW":  # tinygrad 0.13 names its views in steps of their own
            run_linear(linear.replace(src=(call,)))
            continue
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
            arguments=tuple(buffers.argument(operands[i].buffer) for i in program.arg.globals),
            values=program.arg.vals({}),
            program=program.to_elf() if hasattr(program, "to_elf") else program,
        )
        steps.append(step)
    return steps
