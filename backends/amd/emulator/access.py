"""Loads and stores."""

import re
from collections.abc import Callable

import numpy as np

from ..instruction import OFF, Operand, Operation
from ..signatures import access_bits, width
from . import memory
from .values import I64, U32, Unimplemented, Value, anywhere, as_i32
from .waves import Reader, Waves, reader, writer

Step = Callable[[Waves], None]

_PLAIN = re.compile(
    r"(s|global|scratch|ds)_(load|store)(_2addr(_stride64)?)?(_d16(_hi)?)?_[biu]\d+(_d16(_hi)?)?"
)


def bind(operation: Operation) -> Step:
    starts, length = offsets(operation), access_bits(operation.name) // 8
    addresses = [_address(operation, offset, length) for offset in starts]
    return (_load if operation.results else _store)(operation, addresses, length)


def offsets(operation: Operation) -> list[int]:
    """What is added to the address. Some LDS instructions make two accesses."""
    name, modifiers = operation.name, operation.modifiers
    if not _PLAIN.fullmatch(name) or "gds" in modifiers:
        raise Unimplemented(name)
    if "offset" in modifiers:
        return [modifiers["offset"]]
    stride = access_bits(name) // 8 * (64 if "stride64" in name else 1)
    return [stride * modifiers["offset0"], stride * modifiers["offset1"]]


def is_signed(operation: Operation) -> bool:
    return re.search(r"_i(8|16)", operation.name) is not None


def _address(operation: Operation, offset: int, length: int) -> Reader:
    first, last = operation.sources[0], operation.sources[-1]
    if operation.encoding in ("DS", "SCRATCH"):  # these wrap at 32 bits
        read_first, read_last = reader(first), reader(last)
        if operation.encoding == "DS":
            return lambda waves: _number(read_first(waves) + U32(offset))
        return lambda waves: _number(as_i32(read_first(waves) + read_last(waves))) + offset

    base, index = (first, last) if first.type == "u64" else (last, first)
    low, high = reader(Operand(base.code, "u32")), reader(Operand(base.code + 1, "i32"))
    read_index = None if index.code == OFF else reader(index)
    is_scalar = operation.encoding == "SMEM"

    def address(waves: Waves) -> Value:
        total = (_number(high(waves)) << 32) + offset + _number(low(waves))
        if read_index:
            total = total + _number(read_index(waves))
        # Scalar loads ignore the bits of an address that would misalign them.
        return total & -min(length, 4) if is_scalar else total

    return address


def _number(value: Value) -> Value:
    """An address that is the same everywhere is a Python integer, as those are far quicker."""
    return I64(value) if value.ndim else int(value)


def data_registers(operation: Operation) -> list[Operand]:
    """The registers that a load fills or a store empties, a word or less in each."""
    operands = operation.results or operation.sources[1 : 1 + len(offsets(operation))]
    if "_d16" in operation.name:
        return [Operand(operands[0].code, "u16", high="_d16_hi" in operation.name)]
    return [Operand(x.code + i, "u32") for x in operands for i in range(width(x.type, "rdna3"))]


def _load(operation: Operation, addresses: list[Reader], length: int) -> Step:
    is_scalar = operation.encoding == "SMEM"
    space = "GLOBAL" if is_scalar else operation.encoding
    writers = [writer(register) for register in data_registers(operation)]
    signed = np.dtype(f"i{length}").type if is_signed(operation) else None

    def step(waves: Waves) -> None:
        active = waves.running if is_scalar else waves.active
        if active is not None and not anywhere(active):
            return
        words: list[Value] = []
        for address in addresses:
            words += memory.load(waves.memory[space], address(waves), length, active)
        for index, word in enumerate(words):
            writers[index](waves, signed(word) if signed else word)

    return step


def _store(operation: Operation, addresses: list[Reader], length: int) -> Step:
    every = [reader(register) for register in data_registers(operation)]
    count = len(every) // len(addresses)
    data = [every[first : first + count] for first in range(0, len(every), count)]

    def step(waves: Waves) -> None:
        if waves.active is not None and not anywhere(waves.active):
            return
        for address, readers in zip(addresses, data, strict=True):
            words = [read(waves) for read in readers]
            space = waves.memory[operation.encoding]
            memory.store(space, address(waves), length, waves.active, words)

    return step
