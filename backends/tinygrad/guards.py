"""The byte patterns that show up unwritten outputs and stray writes."""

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


def changed_input(index: int, given: Array, found: Array) -> Violation:
    """Describe an input whose buffer, `found`, no longer holds the bytes of `given`."""
    byte = np.flatnonzero(as_bytes(given) != found)[0]
    return Violation("memory", f"changed input {index} at element {byte // given.itemsize}")


def as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def checked_inputs(plan: Plan, inputs: tuple[Array, ...]) -> dict[int, Array]:
    """The inputs by buffer. The wrong size would be copied over memory that is not theirs."""
    given, wanted = [x.nbytes for x in inputs], [plan.sizes[buffer] for buffer in plan.inputs]
    if given != wanted:
        raise ValueError(f"the kernel takes inputs of {wanted} bytes, not {given}")
    return {b: np.ascontiguousarray(x) for b, x in zip(plan.inputs, inputs, strict=True)}


def as_output(plan: Plan, data: Array) -> Array:
    """The output buffer's bytes as an array."""
    # NumPy would take the poison for True.
    if plan.dtype == "bool" and (unwritten := data == POISON).any():
        raise Violation("memory", f"never wrote element {unwritten.argmax()} of the output")
    return data.view(plan.dtype).reshape(plan.shape)
