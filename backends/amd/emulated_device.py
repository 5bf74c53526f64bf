"""The emulator as the machine behind a tinygrad device, so that Tensors can run on it."""

from collections.abc import Sequence
from typing import Any

from ..tinygrad.ops_hosted import Launch, Memory, Sizes
from .code_object import Descriptor, sections
from .emulator import Buffer, Program
from .roundtrip import RoundTrips
from .targets import Family


class EmulatedGpu:
    def __init__(self, round_trips: RoundTrips, family: Family) -> None:
        self._round_trips = round_trips
        self._family = family

    def allocate(self, size: int) -> Memory:
        buffer = Buffer(f"a buffer of {size} bytes", size)
        return Memory(buffer, buffer.bytes)

    def load(self, program: Any) -> Launch:
        parts = sections(program.lib)
        (listing,) = self._round_trips.read([(program.name, parts[".text"])])
        emulated = Program(listing, Descriptor.parse(parts[".rodata"]), self._family)

        def launch(buffers: Sequence[Memory], groups: Sizes, size: Sizes, values: Sizes) -> None:
            arguments = [
                (owner, data.ctypes.data - owner.bytes.ctypes.data) for owner, data in buffers
            ]
            formats = "".join(dtype.fmt for _, _, dtype, _ in program.signature[len(buffers) :])
            emulated.run(arguments, groups, size, values, formats)

        return launch
