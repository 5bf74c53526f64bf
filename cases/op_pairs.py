"""Every class of op as the producer of every other, which is what a compiler fuses.

The ops of a class take turns, so that each of them is in some pair.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from conformance import Case, Node, Random, constant, op
from conformance.dtypes import FLOATS, UNSIGNED, Array
from conformance.ops import ELEMENTWISE, OPS

from . import compound, floats
from .building import Values, standard_if
from .compound import Operands

# Turns go by position, so changing a list would take released cases away.
CLASSES = {
    "constant": "multiply add divide subtract power maximum",
    "arithmetic": """add multiply subtract divide copysign power logaddexp floor_divide remainder
        fmod bitwise_and bitwise_or bitwise_xor left_shift right_shift""",
    "piecewise": "negative abs square relu sign floor ceil trunc rint relu6 bitwise_not",
    "function": """exp sqrt reciprocal log sigmoid rsqrt tanh exp2 silu sin log2 gelu cos softplus
        leaky_relu erf elu gelu_tanh hardswish softsign log10 mish hardsigmoid log_sigmoid tan asin
        acos atan sinh cosh asinh acosh atanh expm1 log1p cbrt atan2 hypot""",
    "comparison": """less equal greater_equal not_equal less_equal greater logical_and logical_or
        logical_xor logical_not isnan isinf isfinite signbit""",
    "selection": "where maximum minimum clip",
    "cast": "cast cast bitcast",
    "layout": """pad transpose concatenate slice take broadcast_to reshape flip triu tile roll stack
        tril contiguous""",
    "sum": "sum mean sum prod var logsumexp std",
    "order": "max min argmax any argmin all",
    "row": "cumsum softmax layernorm log_softmax rms_norm",
    "matmul": "matmul matmul matmul matmul_wide",
}
_DTYPES = ("float32", "int32", "float16", "int8")
_SHAPE = (4, 6, 8)
_CONSTANTS = {"multiply": -2, "add": 3, "divide": -4, "subtract": 5, "power": 2, "maximum": -1}
_CASTS = {"float32": "float16", "int32": "float32", "int8": "int32", "bool": "int32"}
_BITCASTS = {"float32": "int32", "int32": "uint32", "float16": "int16", "int8": "uint8"}
_WIDER = {"float32": "float64", "float16": "float32", "int32": "int64", "int8": "int32"}


def cases() -> Iterator[Case]:
    turns = {kind: deque(names.split()) for kind, names in CLASSES.items()}
    met: set[str] = set()
    for dtype in _DTYPES:
        for first, second in itertools.product(CLASSES, repeat=2):
            if pair := _next_pair(first, second, turns, dtype):
                output, operands = pair
                names = {output.op, _producer(output).op}
                level = standard_if(dtype == _DTYPES[0] or not names <= met)
                met |= names
                classes = _classes(first, output.op, dtype)
                yield from operands.cases(output, f"{first}-then-{second}", classes, level)


def _producer(output: Node) -> Node:
    return next(arg for arg in output.args if arg.args)


def _classes(first: str, consumer: str, dtype: str) -> dict[str, Values]:
    classes: dict[str, Values] = {"exact": compound.exact}
    if first != "row":  # the norm of a row of equal values has a wide bound
        classes["ties"] = compound.ties
    if dtype in FLOATS and consumer != "bitcast":  # the bits of a rounded sum are open
        classes["ordinary"] = compound.ordinary
    return classes


def _next_pair(
    first: str, second: str, turns: dict[str, deque[str]], dtype: str
) -> tuple[Node, Operands] | None:
    """The two ops that have waited longest, of those that fit together, and their inputs."""
    producers = [name for name in turns[first] if dtype in OPS[name].dtypes]
    for producer in producers:
        with suppress(ValueError):
            made = _produce(first, producer, dtype, Operands())
            consumers = [name for name in turns[second] if made.dtype in OPS[name].dtypes]
            for consumer in sorted(consumers, key=lambda name: name == producer):
                with suppress(ValueError):
                    operands = Operands()
                    x = _produce(first, producer, dtype, operands)
                    output = _apply(second, consumer, x, -1, operands)
                    for kind, name in ((first, producer), (second, consumer)):
                        turns[kind].remove(name)
                        turns[kind].append(name)
                    return output, operands
    return None


def _produce(kind: str, name: str, dtype: str, operands: Operands) -> Node:
    """No NaN comes of it, which would say little about the next op."""
    values: Values | None = None
    if kind == "function":
        low, high = ELEMENTWISE[name].domain
        values = partial(floats.uniform, low=low, high=high)
    return _apply(kind, name, operands.new(_SHAPE, dtype, values), 1, operands)


def _apply(kind: str, name: str, x: Node, axis: int, operands: Operands) -> Node:
    """Raises ValueError if the op does not suit `x`."""
    if kind == "constant":
        return op(name, x, _constant(_CONSTANTS[name], x))
    if kind == "layout":
        return compound.moved(name, x, operands)
    if kind in ("sum", "order", "row"):
        return op(name, x, axis=axis)
    if name == "bitcast" and x.args and OPS[x.op].family == "softmax":
        raise ValueError("the bits of an approximation are open")
    if kind == "cast":
        targets = _CASTS if name == "cast" else _BITCASTS
        return op(name, x, dtype=targets.get(x.dtype, "float32"))
    if kind == "matmul":
        attrs: dict[str, Any] = {"dtype": _WIDER.get(x.dtype)} if name == "matmul_wide" else {}
        return op(name, x, operands.new((x.shape[-1], 5), x.dtype), **attrs)
    if name == "where" and x.dtype == "bool":
        return op(name, x, operands.new(x.shape, "float32"), constant(-3, "float32"))
    if name == "where":
        return op(name, operands.new(x.shape, "bool"), x, operands.new(x.shape, x.dtype))
    if name == "clip":
        return op(name, x, _constant(-2, x), _constant(3, x))
    if OPS[name].family == "unary":
        return op(name, x)
    counts = _counts if name in ("power", "left_shift", "right_shift") else None
    return op(name, x, operands.new(x.shape, x.dtype, counts))


def _constant(value: int, like: Node) -> Node:
    return constant(abs(value) if like.dtype in UNSIGNED else value, like.dtype)


def _counts(random: Random, dtype: str, count: int) -> Array:
    return random.integers(1, 3, count).astype(dtype)
