import os
from functools import cache
from unittest import mock

import numpy as np
import pytest

from conformance.backends.amd.code_object import Descriptor
from conformance.backends.amd.emulator import Buffer, Program
from conformance.backends.amd.targets import family_of
from conformance.backends.tinygrad import environment

ARCHS = {"rdna3": "gfx1100", "rdna4": "gfx1201", "cdna": "gfx942", "cdna4": "gfx950"}


class Machine:
    """Assembles programs for one processor with LLVM, reads them back, and runs them."""

    def __init__(self, generation):
        self.arch = ARCHS[generation]
        self.family = family_of(self.arch)
        with mock.patch.dict(os.environ):  # other tests' subprocesses must not inherit DEV or CC
            environment.start(f"NULL:AMDLLVM:{self.arch}")
            from conformance.backends.amd.llvm import Assembler
            from conformance.backends.amd.roundtrip import RoundTrips

            self._assembler = Assembler(self.arch)
        self.new_round_trips = lambda: RoundTrips(self.arch)
        self._round_trips = self.new_round_trips()

    def assemble(self, text):
        return self._assembler.assemble([line.strip() for line in text.strip().splitlines()])

    def read(self, code):
        return self._round_trips.read([("test", code)])[0]

    def program(self, text, lds_bytes=0, scratch_bytes=0):
        """It starts with its arguments at s[0:1], its thread in v0 and its group's x in s2."""
        if self.family == "rdna4":
            text = f"s_mov_b32 s2, ttmp9\n{text}"
        listing = self.read(self.assemble(f"{text}\ns_endpgm"))
        for instruction in listing.instructions.values():
            assert "reassemble" not in instruction.problems, instruction
        descriptor = Descriptor(
            lds_bytes,
            scratch_bytes,
            float_mode=0xF0,
            user_sgpr_count=2,
            user_sgprs=0b1000,
            group_ids=(True, True, True),
            wave_size=32,
        )
        return Program(listing, descriptor, self.family)

    def run(self, text, data, threads=1, groups=1, **memory):
        """Run a program on a copy of an array, whose address is in s[20:21], and return that."""
        buffer = Buffer("the data", data.nbytes)
        buffer.bytes[:] = data.reshape(-1).view(np.uint8)
        program = self.program(f"s_load_b64 s[20:21], s[0:1], 0x0\n{text}", **memory)
        program.run([(buffer, 0)], (groups, 1, 1), (threads, 1, 1))
        return buffer.bytes.view(data.dtype).reshape(data.shape)


@pytest.fixture(scope="session")
def machines():
    """The machine for a key of ARCHS."""
    return cache(Machine)


@pytest.fixture(params=["rdna3", "rdna4"])
def machine(request, machines):
    return machines(request.param)
