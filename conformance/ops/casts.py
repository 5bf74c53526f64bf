"""The ops that change a tensor's dtype."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import DTYPES, FLOAT8, FLOATS, FORMATS, ITEMSIZE, NUMBERS, Array, integer_range
from ..graph.node import Node
from ..graph.random import Random
from ..numerics import rounding
from ..numerics.expected import Expected, as_operand, correctly_rounded
from ..numerics.intervals import over_intervals
from . import signatures
from .derivatives import Pullback
from .kinds.elementwise import Elementwise
from .record import Context
from .steps import as_dtype

_ROUNDED = "correctly rounded, in one step (IEEE 754)"


def _expect_cast(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    (x,) = args
    source, target = node.args[0].dtype, node.dtype
    if source not in FORMATS:
        if target not in FORMATS:
            return Expected.exactly(x.value.astype(target)).with_unchecked(x.unknown())
        result = correctly_rounded(*_integer_as_pair(x.value), context.model(target))
        return replace(result, rule=_ROUNDED).with_unchecked(x.unknown())

    x = as_operand(x, context.model(source))
    if target not in FORMATS:
        return over_intervals(lambda value: _truncated(value, target), [x])
    if ITEMSIZE[target] > ITEMSIZE[source]:  # nothing rounds
        widened = Expected(x.centre, x.low, x.high, None, x.unchecked, x.signed_zero, rule=_ROUNDED)
        return as_operand(widened, context.model(target))
    # A cast to 8 bits quantizes on purpose, so no profile lets it keep more.
    may_not_round = context.profile.intermediate_rounding == "optional" and target not in FLOAT8
    model = context.model(target).for_result(may_not_round and context.is_intermediate(node))
    result = over_intervals(lambda value: correctly_rounded(value, None, model), [x])
    if target in FLOAT8:
        result = _with_either_overflow_rule(result, target)
        if context.is_intermediate(node):
            result = result.with_unchecked(result.nan_allowed)
    return replace(result, rule=_ROUNDED)


def _with_either_overflow_rule(x: Expected, dtype: str) -> Expected:
    """An overflow may saturate, or give an infinity, or NaN where the format has no infinity."""
    largest, overflows = FORMATS[dtype].largest, np.isinf(x.low) | np.isinf(x.high)
    value = np.clip(x.value, -largest, largest)
    low, high = np.minimum(x.low, largest), np.maximum(x.high, -largest)
    if np.isinf(np.array(np.inf).astype(dtype)):
        return replace(x, value=value, low=low, high=high)
    # The formats that are named "uz" have just one zero.
    signed_zero = x.signed_zero and not dtype.endswith("uz")
    low, high = np.maximum(low, -largest), np.minimum(high, largest)
    return replace(
        x, value=value, low=low, high=high, nan_allowed=overflows, signed_zero=signed_zero
    )


def _integer_as_pair(x: Array) -> tuple[Array, Array | None]:
    """float64 cannot hold 64 bits, and rounding through it would round twice."""
    if x.itemsize < 8:
        return x.astype(np.float64), None
    high = np.asarray((x >> 32).astype(np.float64) * 2.0**32)
    low = np.asarray((x & 0xFFFFFFFF).astype(np.float64))
    return np.asarray(high + low), rounding.sum_residual(high, low)


def _truncated(value: Array, dtype: str) -> Expected:
    if dtype == "bool":
        return Expected.exactly(value != 0)
    least, greatest = integer_range(dtype)
    whole = np.trunc(value)
    fits = (whole >= float(least)) & (whole < float(greatest + 1))
    return Expected.exactly(np.where(fits, whole, 0).astype(dtype)).with_unchecked(~fits)


def _expect_bitcast(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    (x,) = args
    if x.bit_exact is not None:
        return Expected.exactly(x.bit_exact.view(node.dtype), x.unchecked)
    result = Expected.exactly(x.low.astype(node.args[0].dtype).view(node.dtype))
    if x.is_float:
        # After arithmetic, a NaN's bits are unspecified, and a zero's sign may be.
        result = result.with_unchecked(np.isnan(x.low), None if x.signed_zero else x.low == 0)
    return result.with_unchecked(x.unknown())


def _other_dtype(x: Node, random: Random) -> str:
    return random.pick(
        [name for name in (FLOATS if x.dtype in FLOAT8 else DTYPES) if name != x.dtype]
    )


def _same_width(x: Node, random: Random) -> str:
    return random.pick([n for n in NUMBERS if n != x.dtype and ITEMSIZE[n] == ITEMSIZE[x.dtype]])


CASTS = [
    Elementwise(
        "cast",
        "cast",
        "NumPy's astype, with one rounding",
        DTYPES + FLOAT8,
        signatures.cast,
        oracle=_expect_cast,
        derivative=Pullback(
            lambda tape, node, _, cotangent: as_dtype(cotangent, node.args[0].dtype)
        ),
        options={"dtype": {"": _other_dtype}},
    ),
    Elementwise(
        "bitcast",
        "cast",
        "the same bits, as a dtype of the same width",
        NUMBERS + FLOAT8,
        signatures.bitcast,
        oracle=_expect_bitcast,
        options={"dtype": {"": _same_width}},
        writable=True,
    ),
]
