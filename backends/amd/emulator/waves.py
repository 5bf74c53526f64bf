"""The state of the waves that run together, and access to it through operands."""

from collections.abc import Callable
from functools import lru_cache, reduce

import numpy as np

from ..instruction import (
    EXEC,
    INLINE_FLOATS,
    INLINE_INTEGERS,
    LITERAL,
    NULL,
    OFF,
    SCC,
    VGPR,
    Operand,
)
from ..signatures import HALVES
from . import values
from .floats import from_half, to_half
from .integers import joined
from .memory import Memory
from .values import I16, I32, I64, U16, U32, U64, Function, Unimplemented, Value, select

WAVE_SIZE = 32
UNWRITTEN = U32(0xFFD5_FDAD)  # a NaN as a float32, and as two halves
_LANE_BITS = U32(1) << np.arange(WAVE_SIZE, dtype=np.uint32)
_FIRST_LANES = [U32((1 << count) - 1) for count in range(WAVE_SIZE + 1)]


class Waves:
    """Registers hold uint32 values, except that SCC is a boolean."""

    def __init__(self, count: int, lanes: int, memory: Memory) -> None:
        self.count = count
        # A small workgroup leaves the upper lanes idle, and they are not stored.
        self.lanes = lanes
        self.memory = memory
        self.registers: list[Value] = [UNWRITTEN] * (VGPR + 256)
        self.registers[SCC] = np.False_
        self.running: Value = None  # which waves are at this instruction; None if all are
        self.active: Value = None  # which lanes of those EXEC enables; None if all
        self._masks: dict[int, tuple[Value, Value]] = {}  # the last lane masks, packed and not

    def resume(self, running: Value) -> None:
        """Choose the waves to step."""
        self.running = None if running is None or running.all() else running
        self._update_active()

    def _update_active(self) -> None:
        enabled = self.registers[EXEC]
        if self.lanes < WAVE_SIZE and np.any(enabled >> self.lanes):
            self.widen()
            return
        active = self.mask(EXEC) if self.running is None else self.mask(EXEC) & self.running
        self.active = None if active.all() else active

    def widen(self) -> None:
        """Store every lane from now on."""
        if self.lanes == WAVE_SIZE:
            return
        padding = ((0, 0), (0, WAVE_SIZE - self.lanes))
        for code, value in enumerate(self.registers[VGPR:], start=VGPR):
            if value.ndim and value.shape[1] > 1:
                self.registers[code] = np.pad(value, padding, constant_values=UNWRITTEN)
        self.lanes = WAVE_SIZE
        self._masks.clear()
        self._update_active()

    def set_scalar(self, code: int, value: Value) -> None:
        if self.running is not None:
            value = np.where(self.running, value, self.registers[code])
        self.registers[code] = value
        if code == EXEC:
            self._update_active()

    def set_vector(self, code: int, value: Value) -> None:
        if self.active is not None:
            value = select(self.active, value, self.registers[code])
        self.registers[code] = value

    def mask(self, code: int) -> Value:
        """A scalar register as a boolean for each lane."""
        packed = self.registers[code]
        last = self._masks.get(code)
        return last[1] if last is not None and last[0] is packed else self.unpack(packed)

    def unpack(self, packed: Value) -> Value:
        if self.lanes == 1:
            return packed & 1 != 0
        return packed & _LANE_BITS[None, : self.lanes] != 0

    def set_mask(self, code: int, flags: Value) -> None:
        """Lanes that are not active get a zero."""
        if self.active is not None:
            flags = flags & self.active
        if flags.ndim == 0:
            packed = _FIRST_LANES[self.lanes if flags else 0]
        elif flags.shape[1] == 1:
            packed = flags * _FIRST_LANES[self.lanes]
        elif self.lanes in (8, 16, 32):
            octets = np.packbits(flags, bitorder="little")
            packed = U32(octets.view(f"<u{self.lanes // 8}"))[:, None]
        else:
            packed = flags @ _LANE_BITS[: self.lanes, None]
        self._masks[code] = packed, flags
        self.set_scalar(code, packed)

    def spread(self, value: Value) -> Value:
        """The value with both of its axes in full."""
        return np.broadcast_to(value, (self.count, self.lanes))


Reader = Callable[[Waves], Value]
Writer = Callable[[Waves, Value], None]

# From an operand's bits to its value, and back.
_DECODE: dict[str, Function] = {
    "i16": I16,
    "i32": values.as_i32,
    "i64": I64,
    "f16": from_half,
    "f32": values.as_f32,
    "f64": values.as_f64,
}
_ENCODE: dict[str, Function] = {
    "f16": to_half,
    "f32": values.from_f32,
    "f64": values.from_f64,
}


def type_bits(type_: str) -> int:
    return 16 if type_ in HALVES else 64 if type_.endswith("64") else 32


def constant_bits(operand: Operand) -> int | None:
    """The 32 or 64 bits that a constant operand stands for. None for a register."""
    code, type_ = operand.code, operand.type
    if code in (NULL, OFF):
        return 0
    if code in INLINE_INTEGERS:
        return INLINE_INTEGERS[code] % (1 << max(32, type_bits(type_)))
    if code in INLINE_FLOATS:
        size = 2 if type_.endswith("f16") else max(32, type_bits(type_)) // 8
        return int(np.array(INLINE_FLOATS[code], f"f{size}").view(f"u{size}"))
    if code == LITERAL:
        if type_ == "i64":
            return int(U64(I32(U32(operand.literal))))
        return operand.literal << 32 if type_ == "f64" else operand.literal
    if EXEC + 1 < code < VGPR and type_ != "scc":
        raise Unimplemented(f"the operand code {code}")
    return None


@lru_cache(maxsize=1 << 14)
def reader(operand: Operand, raw: bool = False) -> Reader:
    """Gives the operand's value, after its modifiers. If `raw`, a float is left as its bits."""
    code, constant, bits = operand.code, constant_bits(operand), type_bits(operand.type)
    if operand.type == "mask":
        if constant is None:
            return lambda waves: waves.mask(code)
        return lambda waves: waves.unpack(U32(constant))

    stages: list[Function] = []
    if bits == 16:
        stages.append((lambda word: U16(word >> 16)) if operand.high else U16)
    sign = 1 << (bits - 1)
    if operand.absolute:
        stages.append(lambda value: value & (sign - 1))
    if operand.negate:
        stages.append(lambda value: value ^ sign)
    if operand.type in _DECODE and not raw:
        stages.append(_DECODE[operand.type])

    if constant is not None:
        value = U64(constant) if bits == 64 else U32(constant)
        for stage in stages:
            value = stage(value)
        return lambda waves: value
    if bits == 64:
        convert = reduce(_then, stages) if stages else U64
        return lambda waves: convert(joined(waves.registers[code], waves.registers[code + 1]))
    if not stages:
        return lambda waves: waves.registers[code]
    convert = reduce(_then, stages)
    return lambda waves: convert(waves.registers[code])


def _then(first: Function, second: Function) -> Function:
    return lambda value: second(first(value))


@lru_cache(maxsize=1 << 14)
def writer(operand: Operand) -> Writer:
    """Stores a value in the operand. An integer of another width is converted."""
    code, bits = operand.code, type_bits(operand.type)
    store = Waves.set_vector if code >= VGPR else Waves.set_scalar
    encode = _ENCODE.get(operand.type, {16: U16, 32: values.to_word, 64: U64}[bits])

    def write_half(waves: Waves, value: Value) -> None:
        """The other half of a VGPR is kept."""
        half, old = U32(encode(value)), waves.registers[code]
        store(waves, code, half << 16 | old & 0xFFFF if operand.high else old & 0xFFFF0000 | half)

    def write_pair(waves: Waves, value: Value) -> None:
        pair = encode(value)
        store(waves, code, U32(pair))
        store(waves, code + 1, U32(pair >> 32))

    if code == NULL:
        return lambda waves, value: None
    if operand.type == "mask":
        return lambda waves, value: waves.set_mask(code, value)
    if operand.type == "scc":
        return lambda waves, value: store(waves, code, value)
    if bits == 16 and code < VGPR:
        return lambda waves, value: store(waves, code, U32(encode(value)))
    if bits == 32:
        return lambda waves, value: store(waves, code, encode(value))
    return write_half if bits == 16 else write_pair
