"""Builds the interpreter in C, and hands waves to it and back."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from conformance.dtypes import Array
from conformance.support.cache import Store
from conformance.support.machine import cpu_identity

from ....tinygrad import environment, libraries
from ...instruction import SCC, VGPR, Listing
from ..waves import UNWRITTEN, WAVE_SIZE, Waves
from .encoding import FIRST_VGPR, MICRO_OP_SIZE, STOP, encode
from .opcodes import CASES

ENDED = -1

Interpreter = Callable[..., int]


@cache
def interpreter() -> Interpreter | None:
    """`run` of interpreter.c, or None if this machine cannot build it."""
    if not (clang := environment.clang()):
        return None
    template = Path(__file__).with_name("interpreter.c").read_text(encoding="utf-8")
    source = template.replace("// OPCODES", CASES)
    store = Store(__name__, clang.fingerprint, libraries.command(clang), cpu_identity())
    try:
        if not (binary := store.get(source)):
            store.put(source, binary := libraries.build(clang, source))
        run = libraries.load(binary)["run"]
    except (libraries.CompileError, OSError):
        return None
    run.restype = ctypes.c_int64
    return run


class NativeKernel:
    """A kernel's code as micro-ops."""

    def __init__(self, listing: Listing, run: Interpreter) -> None:
        self._run = run
        encoded = [encode(instruction) for instruction in listing.instructions.values()]
        self._ops = np.frombuffer(b"".join([STOP, *(each.data for each in encoded)]), np.uint8)
        self._vgprs = max(1, *(each.vgprs for each in encoded))
        # A word that starts no instruction leads to the STOP at the front.
        words = np.array(list(listing.instructions)) // 4
        counts = np.array([len(each.data) for each in encoded]) // MICRO_OP_SIZE
        self._first_ops = np.zeros(words[-1] + 1, np.int32)
        self._first_ops[words] = 1 + counts.cumsum() - counts

    def run(self, waves: Waves, start: int, limit: int) -> tuple[Array, int]:
        """Run the waves that are at `start` as far as they will go, or past `limit` instructions.

        Returns the offset at which each stopped, or ENDED, and the most instructions that one ran.
        """
        places = np.full((waves.count, 1), start, np.int64)
        if waves.running is not None:
            places[~waves.running] = ENDED
        scalars = np.full((waves.count, VGPR), UNWRITTEN)
        vectors = np.full((waves.count, FIRST_VGPR + self._vgprs, WAVE_SIZE), UNWRITTEN)

        def register(code: int) -> Array:
            if code < VGPR:
                return scalars[:, code : code + 1]
            return vectors[:, code - VGPR + FIRST_VGPR, : waves.lanes]

        for code, value in enumerate(waves.registers[: VGPR + self._vgprs]):
            if value is not UNWRITTEN:
                register(code)[:] = value
        buffers, lds = waves.memory["GLOBAL"].regions(), waves.memory["DS"].regions()
        arguments: tuple[Array | int, ...] = (
            *(self._ops, self._first_ops, 4 * len(self._first_ops), limit),
            *(waves.count, waves.lanes, places, scalars, vectors, vectors.shape[1]),
            *(buffers, len(buffers), lds),
        )
        done = self._run(*map(_argument, arguments))
        if waves.running is not None or (places != ENDED).any():
            changed = (scalars != UNWRITTEN).any(axis=0).nonzero()[0].tolist()
            waves.registers[:VGPR] = [UNWRITTEN] * VGPR
            # The pair that begins at the last register ends past it.
            end = min(VGPR + self._vgprs, len(waves.registers))
            for code in (*changed, *range(VGPR, end)):
                waves.registers[code] = register(code)
            waves.registers[SCC] = register(SCC) != 0
        return places, done


def _argument(value: Array | int) -> ctypes.c_int64 | ctypes.c_void_p:
    return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_void_p(value.ctypes.data)
