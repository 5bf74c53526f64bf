"""Expectations for casts and bitcasts."""

from dataclasses import replace

import numpy as np

from ...model.dtypes import FORMATS, Array, integer_range
from ...model.graph import Node
from ...model.protocol import Profile
from ...numerics import rounding
from ...numerics.estimate import ErrorModel
from ...numerics.expected import Expected, as_operand, correctly_rounded
from .elementwise import over_intervals

_ROUNDED = "correctly rounded, in one step (IEEE 754)"


def expect_cast(node: Node, x: Expected, profile: Profile) -> Expected:
    source, target = node.args[0].dtype, node.dtype
    if source not in FORMATS:
        if target not in FORMATS:
            return Expected.exactly(x.value.astype(target)).freed(x.free, x.uncertain())
        result = correctly_rounded(*_integer_as_pair(x.value), ErrorModel(profile, target))
        return replace(result, rule=_ROUNDED).freed(x.free, x.uncertain())

    x = as_operand(x, ErrorModel(profile, source))
    if target not in FORMATS:
        return over_intervals(lambda value: _truncated(value, target), [x])
    m = ErrorModel(profile, target)
    return replace(
        over_intervals(lambda value: correctly_rounded(value, None, m), [x]), rule=_ROUNDED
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
    return Expected.exactly(np.where(fits, whole, 0).astype(dtype)).freed(~fits)


def expect_bitcast(node: Node, x: Expected) -> Expected:
    if x.stored is not None:
        return Expected.exactly(x.stored.view(node.dtype), x.free)
    result = Expected.exactly(x.low.astype(node.args[0].dtype).view(node.dtype))
    if x.is_float:
        # Arithmetic leaves a NaN's bits open, and sometimes a zero's.
        result = result.freed(np.isnan(x.low), None if x.signed_zero else x.low == 0)
    return result.freed(x.free, x.uncertain())
