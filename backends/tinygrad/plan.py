"""A graph as tinygrad compiled it for one target: plain data that any runner can execute."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from conformance.dtypes import Shape


class Argument(NamedTuple):
    """The part of a buffer that a kernel is given."""

    buffer: int  # an index into `Plan.sizes`
    offset: int  # in bytes
    size: int  # in bytes


class Output(NamedTuple):
    buffer: int  # one of its own, never an input's
    shape: Shape  # according to tinygrad
    dtype: str


@dataclass(frozen=True)
class Step:
    """One kernel launch."""

    name: str  # of the function in the binary
    source: str
    binary: bytes
    global_size: tuple[int, ...]  # groups along each axis
    local_size: tuple[int, ...] | None  # threads in a group
    arguments: tuple[Argument, ...]
    values: tuple[int | None, ...] = ()  # after the buffers; None stands for a CPU thread's number
    program: Any = None  # what tinygrad's own runtime loads


@dataclass(frozen=True)
class Plan:
    """Fill the buffers of inputs and constants, launch the steps in order, and read the outputs."""

    steps: tuple[Step, ...]  # none if every output is empty
    sizes: tuple[int, ...] = ()  # of each buffer, in bytes; 0 for an empty tensor
    inputs: tuple[int, ...] = ()  # the buffer of each input
    outputs: tuple[Output, ...] = ()
    constants: tuple[tuple[int, bytes], ...] = ()  # a buffer, and what it holds

    def describe(self, buffer: int) -> str:
        """A buffer's name in a message."""
        if buffer in self.inputs:
            return f"input {self.inputs.index(buffer)}"
        outputs = [output.buffer for output in self.outputs]
        if buffer in outputs:
            return "the output" if len(outputs) == 1 else f"output {outputs.index(buffer)}"
        return "a constant" if buffer in dict(self.constants) else "an intermediate buffer"
