"""Launches a kernel, and follows its control flow.

Waves run in lock step. When they part at a branch, those at the lowest address go first, which
brings them together again where the paths meet. A small batch is handed to the fast path in C,
which runs each wave as far as it can.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conformance import Violation

from ..code_object import Descriptor
from ..instruction import EXEC, VGPR, Instruction, Listing
from ..targets import Family
from . import native
from .access import Step
from .memory import Buffer, Fault, GlobalMemory, Memory, PrivateMemory
from .steps import BARRIERS, BRANCHES, bind, branch_distance
from .values import U32, Unimplemented, Value, anywhere
from .waves import WAVE_SIZE, Reader, Waves

Size = Sequence[int]  # x, y and z

STEP_LIMIT = 20_000_000
"""When a kernel counts as a runaway. The catalogue's longest loop takes under a tenth of this."""

NATIVE_WAVES = 128
"""A batch of up to this many waves takes the fast path in C. NumPy is as quick for more."""

_STEPS_BETWEEN_HANDOVERS = 100  # which keeps the cost of moving the registers a small share
_LANES_PER_STEP = 512  # this many more lanes cost as much as one more instruction
_LANES_PER_BATCH = 1 << 15  # enough to hide Python's overhead, and few enough to stay in the cache
_NEAREST_WITH_SUBNORMALS = 0xF0
_KERNARG_POINTER = 1 << 3
_TTMP7, _TTMP9 = 115, 117


@dataclass(slots=True)
class _Block:
    """Instructions that run one after another."""

    steps: list[tuple[int, Step]] = field(default_factory=list)  # with their offsets
    last: int = 0  # the offset of the last instruction
    following: int | None = None  # None: the waves end here
    condition: Reader | None = None  # for a branch to `target`
    target: int = 0
    is_barrier: bool = False


class Program:
    """A kernel that is ready to run."""

    def __init__(self, listing: Listing, descriptor: Descriptor, family: Family) -> None:
        if descriptor.wave_size != WAVE_SIZE:
            raise Unimplemented(f"the emulator has no wave{descriptor.wave_size}")
        if descriptor.float_mode != _NEAREST_WITH_SUBNORMALS:
            raise Unimplemented(f"the emulator has no float mode {descriptor.float_mode:#x}")
        if descriptor.user_sgprs & ~_KERNARG_POINTER:
            raise Unimplemented(f"the emulator has no user SGPRs {descriptor.user_sgprs:#b}")
        self._listing = listing
        self._descriptor = descriptor
        self._family = family
        self._blocks: dict[int, _Block] = {}
        self._targets = {
            _target(offset, instruction)
            for offset, instruction in listing.instructions.items()
            if instruction.operations and instruction.operations[0].name in BRANCHES
        }

    def run(
        self,
        arguments: Sequence[tuple[Buffer, int]],
        groups: Size,
        group_size: Size,
        values: Sequence[int] = (),
        formats: str = "",
    ) -> None:
        """Run a grid of workgroups.

        Each argument is a buffer and an offset in it. The `values` follow those, in the `struct`
        module's `formats`, or else as int32.
        """
        global_memory = GlobalMemory()
        pointers = [global_memory.map(buffer) + offset for buffer, offset in arguments]
        packed = struct.pack(
            f"@{len(pointers)}Q{formats or 'i' * len(values)}0Q", *pointers, *values
        )
        kernarg = Buffer("the kernel's arguments", len(packed), writable=False)
        kernarg.bytes[:] = np.frombuffer(packed, np.uint8)
        kernarg_pointer = global_memory.map(kernarg)
        batch = max(1, _LANES_PER_BATCH // math.prod(group_size))
        total = math.prod(groups)
        with np.errstate(all="ignore"):
            for first in range(0, total, batch):
                numbers = np.arange(first, min(first + batch, total), dtype=np.uint32)
                waves = self._launch(numbers, groups, group_size, global_memory)
                if self._descriptor.user_sgprs:
                    waves.registers[:2] = U32(kernarg_pointer % 2**32), U32(kernarg_pointer >> 32)
                self._execute(waves)

    def _launch(self, numbers: Value, groups: Size, size: Size, buffers: GlobalMemory) -> Waves:
        """The waves of some workgroups, with their registers as the hardware sets them up."""
        descriptor, threads = self._descriptor, math.prod(size)
        waves_per_group, lanes = -(-threads // WAVE_SIZE), min(threads, WAVE_SIZE)
        if descriptor.scratch_bytes:
            lanes = WAVE_SIZE  # each has its own scratch, even if it is idle at first
        count = len(numbers) * waves_per_group
        group, wave = np.divmod(np.arange(count, dtype=np.uint32)[:, None], waves_per_group)
        if waves_per_group == 1:
            wave = U32(0)
        memory: Memory = {
            "GLOBAL": buffers,
            "DS": PrivateMemory("LDS", descriptor.lds_bytes, group),
            "SCRATCH": PrivateMemory(
                "scratch",
                descriptor.scratch_bytes,
                np.arange(count * lanes).reshape(count, lanes)
                if descriptor.scratch_bytes
                else group,
            ),
        }
        waves = Waves(count, lanes, memory)
        registers = waves.registers

        x, y, z = _coordinates(numbers[group] if len(numbers) > 1 else numbers[0], groups)
        if self._family == "rdna4":
            registers[_TTMP9], registers[_TTMP7] = x, y | z << 16
        else:
            wanted = [id_ for id_, on in zip((x, y, z), descriptor.group_ids, strict=True) if on]
            first = descriptor.user_sgpr_count
            registers[first : first + len(wanted)] = wanted

        thread = wave * WAVE_SIZE + np.arange(lanes, dtype=np.uint32)[None]
        x, y, z = _coordinates(thread, size)
        registers[VGPR] = x | y << 10 | z << 20
        if threads % lanes:
            waves.set_mask(EXEC, thread < threads)
        else:
            waves.set_scalar(EXEC, U32((1 << lanes) - 1))
        return waves

    def _execute(self, waves: Waves) -> None:
        waiting: dict[int, Value] = {}  # the waves that are not running, by where they resume
        at_barrier: dict[int, Value] = {}
        limit = int(STEP_LIMIT / (1 + waves.count * waves.lanes / _LANES_PER_STEP))
        fast_path = self._fast_path if waves.count <= NATIVE_WAVES else None
        start = steps = next_handover = 0
        while True:
            if fast_path and steps >= next_handover:
                places, done = fast_path.run(waves, start, limit - steps)
                steps += done
                next_handover = steps + _STEPS_BETWEEN_HANDOVERS
                for place in set(places.ravel().tolist()) - {native.ENDED}:
                    _queue(waiting, place, places == place)
            else:
                block = self._blocks.get(start) or self._block(start)
                self._run_block(block, waves)
                steps += 1 + len(block.steps)
                if steps > limit:
                    message = f"a runaway, stopped at {self._describe(block.last)}"
                    raise Violation("timeout", message)
                taken = block.condition(waves) if block.condition else np.False_
                if taken.size == 1 and not (waiting or at_barrier):  # all are together
                    following = block.target if taken else block.following
                    if following is None:
                        return
                    start = following
                    continue
                running = waves.running
                running = np.ones((waves.count, 1), bool) if running is None else running
                _queue(waiting, block.target, running & taken)
                if block.following is not None:
                    queue = at_barrier if block.is_barrier else waiting
                    _queue(queue, block.following, running & ~taken)
            if not waiting:  # every wave has ended or reached a barrier
                waiting, at_barrier = at_barrier, {}
            if not waiting:
                return
            start = min(waiting)
            waves.resume(waiting.pop(start))

    @cached_property
    def _fast_path(self) -> native.NativeKernel | None:
        run = native.interpreter()
        return native.NativeKernel(self._listing, run) if run else None

    def _run_block(self, block: _Block, waves: Waves) -> None:
        for offset, step in block.steps:
            try:
                step(waves)
            except Fault as fault:
                raise Violation("memory", f"{self._describe(offset)} {fault}") from None
            except Unimplemented as error:
                raise self._lacking(offset, error) from None

    def _block(self, start: int) -> _Block:
        """Bind the instructions from `start` to the next branch, or to where one lands."""
        block, offset = _Block(), start
        while True:
            instruction = self._listing.instructions.get(offset)
            if instruction is None or instruction.text == "s_code_end":
                message = f"{self._listing.name}+{offset:#x} is reached, but is no instruction"
                raise Violation("crash", message)
            if not instruction.operations:
                raise Unimplemented(f"{self._describe(offset)} could not be read, so cannot be run")
            try:
                if step := bind(instruction.operations):
                    block.steps.append((offset, step))
            except Unimplemented as error:
                raise self._lacking(offset, error) from None
            name = instruction.operations[0].name
            block.last, offset = offset, offset + len(instruction.data)
            if name in BRANCHES:
                block.condition, block.target = BRANCHES[name], _target(block.last, instruction)
            block.is_barrier = name in BARRIERS
            if block.condition or block.is_barrier or name == "s_endpgm" or offset in self._targets:
                block.following = None if name == "s_endpgm" else offset
                self._blocks[start] = block
                return block

    def _describe(self, offset: int) -> str:
        return f"{self._listing.name}+{offset:#x}: `{self._listing.instructions[offset]}`"

    def _lacking(self, offset: int, error: Unimplemented) -> Unimplemented:
        return Unimplemented(f"the emulator has no {error} ({self._describe(offset)})")


def _target(offset: int, branch: Instruction) -> int:
    return offset + 4 + branch_distance(branch.operations[0])


def _queue(queue: dict[int, Value], offset: int, waves: Value) -> None:
    if anywhere(waves):
        queue[offset] = queue[offset] | waves if offset in queue else waves


def _coordinates(number: Value, size: Size) -> list[Value]:
    """x, y and z, where x varies fastest."""
    strides = 1, size[0], size[0] * size[1]
    return [
        number // stride % length if length > 1 else U32(0)
        for stride, length in zip(strides, size, strict=True)
    ]
