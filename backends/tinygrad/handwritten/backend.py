"""The `ctypes` backend with the user's code in the place of tinygrad's."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from conformance import Graph, Kernel, Node
from conformance.dtypes import ITEMSIZE, Array
from conformance.support.errors import UsageError

from .. import ctypes as ctypes_backend
from .. import libraries
from ..host import HostKernel
from ..plan import Plan
from . import compiler


class HandwrittenBackend(ctypes_backend.CtypesBackend):
    """Built with the text `FUNCTION:FILE`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._function, _, file = text.partition(":")
        self._file = Path(file)
        self.schedule = cache(self._schedule)
        self.build = cache(self._build_file)

    def listing(self, graph: Graph) -> str:
        """The generated kernel as a file to start from, with what each parameter is."""
        plan = self.schedule(graph)
        (step,) = plan.steps
        lines = [f"// {graph}", "//"]
        for position, argument in enumerate(step.arguments):
            node = _node(graph, plan, argument.buffer)
            name = "the output" if argument.buffer not in plan.inputs else f"input {node}"
            if first := argument.offset // ITEMSIZE[node.dtype]:
                name += f", from element {first}"
            length = self._lengths(graph)[position]
            lines.append(f"// Parameter {position} is {name}. LENGTH{position} is {length}.")
        source = step.source.replace(f" {step.name}(", f" {self._function}(", 1)
        return "\n".join([*lines, "", source.strip()])

    def generated(self, graph: Graph) -> Plan:
        """The Plan whose one kernel the user's replaces."""
        plan = self.schedule(graph)
        (step,) = plan.steps
        binary = libraries.build(self.renderer.compiler.clang, step.source)
        return replace(plan, steps=(replace(step, binary=binary),))

    def handwritten(self, graph: Graph) -> Plan:
        """The same, with nothing left in it of tinygrad's code."""
        plan, binary = self.schedule(graph), self.build(graph).binary
        step = replace(plan.steps[0], name=self._function, source="", binary=binary, program=None)
        return replace(plan, steps=(step,))

    def compile(self, graph: Graph) -> Kernel:
        guarded = self._load(graph)

        def kernel(*inputs: Array) -> Array:
            guarded.tight = False
            output: Array = guarded(*inputs)
            # A load that is thrown away harms no canary, so once more without them. If that
            # crashes, the last line written becomes the message.
            print("it reads just past the end of a buffer", file=sys.stderr)
            guarded.tight = True
            guarded(*inputs)
            return output

        return kernel

    def _load(self, graph: Graph) -> HostKernel:
        plan, build = self.handwritten(graph), self.build(graph)
        if build.emulated:
            from .emulation import EmulatedKernel

            return EmulatedKernel(plan, build)
        try:
            return HostKernel(plan, ctypes_backend.load)
        except AttributeError:
            raise compiler.missing_function(self._file, self._function) from None
        except OSError as error:
            reason = str(error).partition(".so: ")[2] or error
            raise UsageError(f"{self._file} cannot be loaded: {reason}") from None

    def _schedule(self, graph: Graph) -> Plan:
        """Never from the cache, whose Plans split a long reduction into several kernels."""
        from tinygrad import Context

        with Context(SPLIT_REDUCEOP=0):
            plan = self.generate(graph, compiled=False)
        if not plan.steps:
            raise UsageError("this case's output is empty, so it has no kernel to replace")
        if plan.constants:
            raise UsageError("this case has a constant tensor, and a kernel is given only inputs")
        if len(plan.steps) > 1:
            raise UsageError(
                f"tinygrad schedules {len(plan.steps)} kernels for this case"
                f" ({', '.join(step.name for step in plan.steps)}), and a file replaces just one"
            )
        return plan

    def _build_file(self, graph: Graph) -> compiler.Build:
        clang = self.renderer.compiler.clang
        return compiler.build(clang, self._file, self._function, self._lengths(graph))

    def _lengths(self, graph: Graph) -> list[int]:
        """How many elements each parameter points to."""
        plan = self.schedule(graph)
        return [
            argument.size // ITEMSIZE[_node(graph, plan, argument.buffer).dtype]
            for argument in plan.steps[0].arguments
        ]


def _node(graph: Graph, plan: Plan, buffer: int) -> Node:
    return graph.inputs[plan.inputs.index(buffer)] if buffer in plan.inputs else graph.output
