"""Instructions that move data between lanes: lane reads and writes, and WMMA."""

from collections.abc import Callable

import numpy as np

from ..instruction import EXEC, VGPR, Operand, Operation
from ..signatures import width
from .access import Step
from .integers import trailing_zeros
from .values import F64, I64, U16, U32, Unimplemented, Value, expand, select
from .waves import WAVE_SIZE, Waves, reader, writer


def _in_lane(waves: Waves, value: Value, lane: Value) -> Value:
    if value.ndim == 0 or value.shape[1] == 1:
        return value
    lanes = np.broadcast_to(lane, (waves.count, 1))
    return np.take_along_axis(waves.spread(value), lanes, axis=1)


def _read_first_lane(operation: Operation) -> Step:
    read, write = reader(operation.sources[0]), writer(operation.results[0])

    def step(waves: Waves) -> None:
        enabled = waves.registers[EXEC]
        lane = select(enabled == 0, U32(0), trailing_zeros(enabled))
        write(waves, _in_lane(waves, read(waves), lane))

    return step


def _read_lane(operation: Operation) -> Step:
    read, read_lane = map(reader, operation.sources)
    write = writer(operation.results[0])

    def step(waves: Waves) -> None:
        waves.widen()
        write(waves, _in_lane(waves, read(waves), read_lane(waves) % WAVE_SIZE))

    return step


def _write_lane(operation: Operation) -> Step:
    read, read_lane = map(reader, operation.sources)
    code = operation.results[0].code

    def step(waves: Waves) -> None:
        """EXEC is ignored."""
        waves.widen()
        chosen = np.arange(WAVE_SIZE)[None] == read_lane(waves) % WAVE_SIZE
        if waves.running is not None:
            chosen = chosen & waves.running
        waves.registers[code] = np.where(chosen, read(waves), waves.registers[code])

    return step


_ELEMENTS = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i32": "int32"}


def _elements(waves: Waves, operand: Operand, dtype: str) -> Value:
    """What each lane holds of a matrix, by wave, half of the wave, lane in that half, and place."""
    codes = [
        operand.code + i * (operand.code >= VGPR)  # a constant fills every register
        for i in range(width(operand.type, "rdna3"))
    ]
    words = [waves.spread(reader(Operand(code, "u32"))(waves)) for code in codes]
    return np.ascontiguousarray(np.stack(words, -1)).view(dtype).reshape(waves.count, 2, 16, -1)


def _wmma(operation: Operation) -> Step:
    """D = A B + C, all 16 x 16. Lanes n and n + 16 hold row n of A, and column n of the rest.

    The products are summed in float64 and rounded once: the ISA does not give the hardware's order.
    """
    name, modifiers = operation.name, operation.modifiers
    _, _, result_type, _, factor_type = name.split("_")
    a, b, c = operation.sources
    is_integer = factor_type == "iu8"
    signs = modifiers.get("neg", 0)
    if modifiers.keys() & {"neg_hi", "clmp"} or (signs and not is_integer):
        raise Unimplemented(f"{name} with modifiers")
    dtypes = [_ELEMENTS.get(factor_type) or ("int8" if signs >> i & 1 else "uint8") for i in (0, 1)]
    dtype = _ELEMENTS[result_type]
    if c.code < VGPR and np.dtype(dtype).itemsize == 2 and reader(c)(None):  # type: ignore[arg-type]
        raise Unimplemented(f"{name} with a constant other than 0")
    # RDNA3 repeats a factor in each half of the wave. RDNA4 gives each half 8 of a row's 16.
    is_rdna3 = 4 * width(a.type, "rdna3") == 16 * np.dtype(dtypes[0]).itemsize
    # RDNA3 keeps a 16-bit result in one half of each register.
    is_spaced = is_rdna3 and np.dtype(dtype).itemsize == 2
    used = slice(modifiers.get("opsel", 0) >> 2, None, 2) if is_spaced else slice(None)
    # The halves of the wave have alternate rows on RDNA3, and rows 0-7 and 8-15 on RDNA4.
    rows = np.arange(16).reshape(8, 2).T if is_rdna3 else np.arange(16).reshape(2, 8)
    first = operation.results[0].code
    writers = [
        writer(
            Operand(first + i, "u16", high=used.start == 1)
            if is_spaced
            else Operand(first + i, "u32")
        )
        for i in range(width(c.type, "rdna3"))
    ]

    def factor(waves: Waves, operand: Operand, dtype: str) -> Value:
        elements = _elements(waves, operand, dtype)
        if not is_rdna3:
            return F64(np.concatenate([elements[:, 0], elements[:, 1]], axis=-1))
        if elements[:, 0].tobytes() != elements[:, 1].tobytes():
            # The ISA leaves the result undefined.
            where = "" if waves.mask(EXEC).all() else ", in a branch that only some lanes take"
            raise Unimplemented(
                f"{name} on a factor that differs between the halves of a wave{where}"
            )
        return F64(elements[:, 0])

    def step(waves: Waves) -> None:
        waves.widen()
        product = factor(waves, a, dtypes[0]) @ factor(waves, b, dtypes[1]).swapaxes(1, 2)
        total = product[:, rows].swapaxes(2, 3) + F64(_elements(waves, c, dtype)[..., used])
        result = (I64(total) if is_integer else total).astype(dtype, order="C")
        words = result.view(U16 if is_spaced else U32).reshape(waves.count, WAVE_SIZE, -1)
        for i, write in enumerate(writers):
            write(waves, words[:, :, i])

    return step


FLOAT_WMMA = expand("v_wmma_{f32,f16}_16x16x16_f16 v_wmma_{f32,bf16}_16x16x16_bf16")

BINDERS: dict[str, Callable[[Operation], Step]] = {
    "v_readfirstlane_b32": _read_first_lane,
    "v_readlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    **dict.fromkeys([*FLOAT_WMMA, "v_wmma_i32_16x16x16_iu8"], _wmma),
}
