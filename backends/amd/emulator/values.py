"""Values that vary by wave and by lane, and the form of the tables that compute them."""

import itertools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Value = Any
"""A NumPy array of the shape (waves, lanes), (waves, 1) or (1, lanes), or a NumPy scalar.

What is the same along an axis is stored, and so computed, once. A value is never changed in place.
"""

# Each of these converts a scalar or an array. Integers wrap.
U16: Any = np.uint16
U32: Any = np.uint32
U64: Any = np.uint64
I16: Any = np.int16
I32: Any = np.int32
I64: Any = np.int64
F32: Any = np.float32
F64: Any = np.float64

Function = Callable[..., Any]


class Unimplemented(Exception):
    """The emulator lacks an opcode, or a way of using one."""


class Rule(NamedTuple):
    """What an opcode computes: `function(*sources, *reads)` gives `(*results, *writes)`."""

    function: Function
    reads: tuple[str, ...] = ()  # implicit operands: "result", "scc" or "exec"
    writes: tuple[str, ...] = ()
    raw: bool = False  # floats come and go as their bits


def expand(pattern: str) -> list[str]:
    """The mnemonics in a text such as "v_{add,sub}_f32 v_mov_b32", with braces as in a shell."""
    return [
        "".join(parts)
        for word in pattern.split()
        for parts in itertools.product(*(part.split(",") for part in re.split("[{}]", word)))
    ]


def rules(table: Mapping[str, Function], **options: Any) -> dict[str, Rule]:
    """A group of opcodes that have the same implicit operands."""
    return {
        name: Rule(function, **options)
        for pattern, function in table.items()
        for name in expand(pattern)
    }


def _reinterpreting(source: Any, target: Any) -> Function:
    """Like `value.view(target)`, which for a scalar is five times slower than this."""
    given = np.zeros(1, source)
    found = given.view(target)

    def reinterpret(value: Value) -> Value:
        if value.ndim:
            return value.view(target)
        given[0] = value
        return found[0]

    return reinterpret


as_i32, _from_i32 = _reinterpreting(U32, I32), _reinterpreting(I32, U32)
as_f32, from_f32 = _reinterpreting(U32, F32), _reinterpreting(F32, U32)
as_f64, from_f64 = _reinterpreting(U64, F64), _reinterpreting(F64, U64)


def to_word(value: Value) -> Value:
    """`U32(value)`, with short cuts for the usual scalars."""
    kind = type(value)
    return value if kind is U32 else _from_i32(value) if kind is I32 else U32(value)


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    if condition.ndim == 0:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


def anywhere(condition: Value) -> bool:
    return bool(np.count_nonzero(condition) if condition.ndim else condition)
