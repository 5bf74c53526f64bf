"""The byte patterns that show up unwritten outputs and stray writes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance import Violation
from conformance.dtypes import Array

from .plan import Plan

# As a float of any width, each is far from an ordinary answer. Neither is a valid bool.
POISON = 0x7B  # fills outputs and intermediates before a call
CANARY = 0xFD  # lies beside every buffer


def stray_write(name: str, size: int, canary: bytes, start: int) -> Violation:
    """Describe a damaged canary that lies at byte `start` of a buffer of `size` bytes."""
    damaged = [start + offset for offset, byte in enumerate(canary) if byte != CANARY]
    side = "before the start" if start < 0 else "past the end"
    return Violation(
        "memory",
        f"wrote {side} of {name}: bytes {damaged[0]} to {damaged[-1]} of a buffer of {size}",
    )


def changed_input(name: str, given: Array, found: Array) -> Violation:
    """Describe a read-only buffer, `found`, that no longer holds the bytes of `given`."""
    byte = np.flatnonzero(as_bytes(given) != found)[0]
    return Violation("memory", f"changed {name} at element {byte // given.itemsize}")


def as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def read_only_contents(plan: Plan, inputs: Sequence[Array]) -> dict[int, Array]:
    """The inputs and constants by buffer. An input of the wrong size would overrun its buffer."""
    given, wanted = [x.nbytes for x in inputs], [plan.sizes[buffer] for buffer in plan.inputs]
    if given != wanted:
        raise ValueError(f"the kernel takes inputs of {wanted} bytes, not {given}")
    contents = {b: np.ascontiguousarray(x) for b, x in zip(plan.inputs, inputs, strict=True)}
    return contents | {buffer: np.frombuffer(data, np.uint8) for buffer, data in plan.constants}


def read_outputs(plan: Plan, read: Callable[[int], Array]) -> Any:
    """What a kernel returns: one array, or a tuple of several. `read` gives a buffer's bytes."""
    arrays = []
    for buffer, shape, dtype in plan.outputs:
        data = read(buffer)
        # NumPy would take the poison for True.
        if dtype == "bool" and (unwritten := data == POISON).any():
            message = f"never wrote element {unwritten.argmax()} of {plan.describe(buffer)}"
            raise Violation("memory", message)
        arrays.append(data.view(dtype).reshape(shape))
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
