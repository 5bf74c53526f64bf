"""Batches for tinygrad's CPU device, through that device's own compiler and loader.

The loader enters a binary at its first function. So that function is a switch, whose last argument
says which kernel to call. The kernels are never inlined, and are compiled as they would be alone.
"""

import platform
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .batching import joined
from .plan import Step

# Static, because the loader cannot link a call to a function that is exported.
_APART = "static __attribute__((noinline, used))"
_HEADER = """
static void choose({parameters});
void batch({parameters}) {{ choose({arguments}); }}
"""
# Through a volatile pointer, or clang drops the call to a kernel that it takes to be unreachable.
_CALL = "case {number}: {{ __typeof__({name}) *volatile call = {name}; call({values}); break; }}"
_FOOTER = """
static void choose({parameters}) {{ switch (kernel) {{
{calls}
}} }}
"""


def can_batch(device: Any) -> bool:
    """Only tinygrad's own C device on x86-64 Linux. A BEAM search times each kernel alone."""
    from tinygrad import helpers

    classes = type(device).__name__, type(device.renderer.compiler).__name__
    is_usual = classes == ("CPUDevice", "ClangCompiler")
    is_tried = (sys.platform, platform.machine()) == ("linux", "x86_64")
    return is_usual and is_tried and not helpers.BEAM


def combine(device: Any, steps: Sequence[Step]) -> tuple[bytes, Sequence[Step]]:
    from tinygrad import dtypes

    kernels = {step.name: step for step in steps}
    width = max((len(step.arguments) for step in steps), default=0)
    buffers = [f"buffer{position}" for position in range(width)]
    calls = [
        _CALL.format(
            number=number,
            name=name,
            values=", ".join(buffers[: len(step.arguments)] + ["core_id"] * len(step.values)),
        )
        for number, (name, step) in enumerate(kernels.items())
    ]
    parts = {
        "parameters": ", ".join([*(f"void *{b}" for b in buffers), "int core_id, int kernel"]),
        "arguments": ", ".join([*buffers, "core_id, kernel"]),
        "calls": "\n".join(calls),
    }
    sources = [
        step.source.replace(f"void {name}(", f"{_APART} void {name}(")
        for name, step in kernels.items()
    ]
    source = "\n".join([_HEADER.format(**parts), joined(sources), _FOOTER.format(**parts)])
    binary = device.renderer.compiler.compile(source)

    signature = (("core_id", width, dtypes.int, ()),)
    numbers = {name: number for number, name in enumerate(kernels)}
    switched = [
        replace(
            step,
            arguments=(step.arguments * width)[:width],  # the kernel gets only its own
            values=(0, numbers[step.name]),
            program=replace(step.program, name="batch", signature=signature, profile_key=None),
        )
        for step in steps
    ]
    if switched:  # one symbol that it cannot link would keep all the kernels from loading
        device.runtime(replace(switched[0].program, lib=binary))
    return binary, switched
