"""Loads and stores."""

import re
from collections.abc import Callable

import numpy as np

from ..instruction import OFF, Operand, Operation
from ..signatures import access_bits
from . import memory
from .values import I32, I64, U32, Unimplemented, Value, anywhere
from .waves import Reader, Waves, reader, writer

Step = Callable[[Waves], None]

_PLAIN = re.compile(
    r"(s|global|scratch|ds)_(load|store)(_2addr(_stride64)?)?(_d16(_hi)?)?_[biu]\d+(_d16(_hi)?)?"
)


def bind(operation: Operation) -> Step:
    name, modifiers = operation.name, operation.modifiers
    if not _PLAIN.fullmatch(name) or "gds" in modifiers:
        raise Unimplemented(name)
    length = access_bits(name) // 8
    if "offset" in modifiers:
        offsets = [modifiers["offset"]]
    else:
        stride = length * (64 if "stride64" in name else 1)
        offsets = [stride * modifiers["offset0"], stride * modifiers["offset1"]]
    addresses = [_address(operation, offset, length) for offset in offsets]
    return (_load if operation.results else _store)(operation, addresses, length)


def _address(operation: Operation, offset: int, length: int) -> Reader:
    first, last = operation.sources[0], operation.sources[-1]
    read_first = reader(first)
    if operation.encoding == "DS":
        return lambda waves: I64(read_first(waves) + U32(offset))
    read_last = reader(last)
    if operation.encoding == "SCRATCH":
        return lambda waves: I64(I32(read_first(waves) + read_last(waves))) + offset
    # Scalar loads ignore the bits of an address that would misalign them.
    aligned = -min(length, 4) if operation.encoding == "SMEM" else -1
    if last.code == OFF:
        return lambda waves: I64(read_first(waves)) + offset & aligned
    return lambda waves: I64(read_last(waves)) + offset + I64(read_first(waves)) & aligned


def _data(operation: Operation, register: Operand, length: int) -> list[Operand]:
    """The registers that a load fills or a store empties."""
    if "_d16" in operation.name:
        return [Operand(register.code, "u16", high="_d16_hi" in operation.name)]
    return [Operand(register.code + i, "u32") for i in range(max(1, length // 4))]


def _load(operation: Operation, addresses: list[Reader], length: int) -> Step:
    is_scalar = operation.encoding == "SMEM"
    space = "GLOBAL" if is_scalar else operation.encoding
    writers = [writer(o) for o in _data(operation, operation.results[0], length * len(addresses))]
    signed = re.search(r"_i(8|16)", operation.name) and np.dtype(f"i{length}").type

    def step(waves: Waves) -> None:
        active = waves.running if is_scalar else waves.active
        if active is not None and not anywhere(active):
            return
        words: list[Value] = []
        for address in addresses:
            words += memory.load(waves.memory[space], address(waves), length, active)
        for write, word in zip(writers, words, strict=True):
            write(waves, signed(word) if signed else word)

    return step


def _store(operation: Operation, addresses: list[Reader], length: int) -> Step:
    data = [
        [reader(operand) for operand in _data(operation, register, length)]
        for register in operation.sources[1 : 1 + len(addresses)]
    ]

    def step(waves: Waves) -> None:
        if waves.active is not None and not anywhere(waves.active):
            return
        for address, readers in zip(addresses, data, strict=True):
            words = [read(waves) for read in readers]
            space = waves.memory[operation.encoding]
            memory.store(space, address(waves), length, waves.active, words)

    return step
