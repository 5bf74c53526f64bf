"""Expectations for elementwise ops, on exact operands and on intervals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...model.dtypes import FORMATS, ITEMSIZE, Array
from ...model.graph import Node
from ...model.protocol import Profile
from ...numerics import rounding
from ...numerics.estimate import ErrorModel
from ...numerics.expected import Expected, as_operand, correctly_rounded, within
from ...numerics.precision import DOUBLE, precisely
from ...ops import ELEMENTWISE
from ...ops.record import Elementwise

# float64 does these correctly rounded, and what it loses can be had without mpmath.
_RESIDUALS: dict[str, Callable[..., Array]] = {
    "add": rounding.sum_residual,
    "subtract": lambda x, y: rounding.sum_residual(x, -y),
    "multiply": rounding.product_residual,
    "square": lambda x: rounding.product_residual(x, x),
    "divide": rounding.quotient_residual,
    "reciprocal": lambda x: rounding.quotient_residual(np.ones(()), x),
    "sqrt": rounding.root_residual,
}


def expect(node: Node, args: Sequence[Expected], profile: Profile, is_output: bool) -> Expected:
    op, dtype = ELEMENTWISE[node.op], node.args[-1].dtype
    args = [
        arg if arg.value.shape == node.shape else arg.map(lambda a: np.broadcast_to(a, node.shape))
        for arg in args
    ]
    if op.name == "where":
        return _select(*args)
    if dtype not in FORMATS:
        return _on_integers(op, args)

    m = ErrorModel(profile, dtype)
    # Inside a chain a product may fuse with a sum, and 16-bit arithmetic may stay in float32.
    may_skip_rounding = not is_output and (
        op.name in ("multiply", "square") or ITEMSIZE[dtype] == 2
    )
    result = over_intervals(
        lambda *operands: _at(op, m, operands, may_skip_rounding),
        [as_operand(arg, m) for arg in args],
        op.piece,
    )
    if node.dtype == "bool":
        return result
    bound = op.bound(profile, dtype)
    signed_zero = result.signed_zero and op.signed_zero
    return replace(result, signed_zero=signed_zero, rule=f"{bound.text} ({bound.source})")


def needs_mpmath(op: Elementwise, dtype: str) -> bool:
    return dtype == "float64" and op.strict.double.tolerance is not None


def _on_integers(op: Elementwise, args: Sequence[Expected]) -> Expected:
    operands = [arg.value for arg in args]
    undefined = op.undefined(*operands) if op.undefined else None
    unknown = [mask for arg in args for mask in (arg.free, arg.uncertain())]
    return Expected.exactly(op.evaluate(DOUBLE, *operands)).freed(undefined, *unknown)


def _select(condition: Expected, x: Expected, y: Expected) -> Expected:
    def pick(for_x: Array, for_y: Array) -> Array:
        return np.where(condition.value, for_x, for_y)

    low = pick(x.low, y.low)
    high = low if x.is_point and y.is_point else pick(x.high, y.high)
    free = pick(*(np.zeros((), bool) if arg.free is None else arg.free for arg in (x, y)))
    either = condition.uncertain()
    if condition.free is not None:
        either = condition.free if either is None else either | condition.free
    if either is not None:
        low = np.where(either, np.minimum(x.low, y.low), low)
        high = np.where(either, np.maximum(x.high, y.high), high)
        for unknown in (x.free, y.free, x.low != x.low, y.low != y.low):
            free = free if unknown is None else free | (either & unknown)
    signed_zero = x.signed_zero and y.signed_zero and either is None
    return Expected(pick(x.value, y.value), low, high, signed_zero=signed_zero).freed(free)


def _reference(
    op: Elementwise, dtype: str, operands: Sequence[Array]
) -> tuple[Array, Array | None]:
    """The true answer, as a float64 value and the residual that it leaves."""
    value = np.asarray(op.evaluate(DOUBLE, *operands))
    # Even narrow operands can be too far apart for float64 to hold their sum.
    if op.name in _RESIDUALS and (dtype == "float64" or op.name in ("add", "subtract")):
        return value, np.where(np.isfinite(value), _RESIDUALS[op.name](*operands), 0.0)
    if not needs_mpmath(op, dtype):
        return value, None
    # mpmath has no signed zero and raises at poles; there float64's answer stands.
    plain = np.all([np.isfinite(x) & (x != 0) for x in (value, *operands)], axis=0)
    value, residual = value.copy(), np.zeros(value.shape)
    value[plain], residual[plain] = precisely(op.evaluate, *(x[plain] for x in operands))
    return value, residual


def _at(
    op: Elementwise, m: ErrorModel, operands: Sequence[Array], may_skip_rounding: bool
) -> Expected:
    """The expectation for exactly these float operands."""
    value, residual = _reference(op, m.dtype, operands)
    bound = op.bound(m.profile, m.dtype)
    if value.dtype == bool:
        result = Expected(value, value, value)
    elif bound.tolerance is not None:
        # Just above a power of two the ULP is the larger gap, though `value` is that power.
        answer = value if residual is None else rounding.outward(value, residual)
        result = within(value, residual, bound.tolerance(m, answer, *operands), m)
    elif not bound.rounds:
        result = as_operand(Expected(value, value, value), m)
    else:
        result = correctly_rounded(value, residual, m)
        if may_skip_rounding:
            unrounded = value if residual is None else rounding.toward(value, residual)
            low, high = np.minimum(result.low, unrounded), np.maximum(result.high, unrounded)
            same = low == high  # keep the sign of a zero, which minimum and maximum may not
            low, high = np.where(same, result.low, low), np.where(same, result.low, high)
            result = replace(result, low=low, high=high)
    return result.freed(op.undefined(*operands)) if op.undefined else result


def over_intervals(
    at: Callable[..., Expected],
    args: Sequence[Expected],
    piece: Callable[..., Array] | None = None,
) -> Expected:
    """Widen `at(*operands)` to every result that the float operands' intervals allow.

    The extremes of a function that is monotonic on each side of zero are at the intervals' ends or
    at a zero. Where `piece` tells of another turn or jump inside them, nothing is demanded.
    """
    centres = [arg.centre for arg in args]
    result = at(*centres).freed(*(arg.free for arg in args))
    doubts = [arg.uncertain() for arg in args]
    doubts += [arg.low == 0 for arg in args if not arg.signed_zero]
    doubt = np.zeros(result.value.shape, bool)
    for mask in doubts:
        if mask is not None:
            doubt |= mask
    if not doubt.any():
        return result

    low, high = result.low[doubt], result.high[doubt]
    value, label = result.value[doubt], piece(*(x[doubt] for x in centres)) if piece else None
    free = np.zeros(low.shape, bool)
    signed_zero = result.signed_zero
    for corner in itertools.product(*(_extremes(arg, doubt) for arg in args)):
        other = at(*corner)
        if other.free is not None:
            free |= other.free
        if piece is not None:
            free |= piece(*corner) != label
        if result.is_float:
            free |= np.isnan(other.low) != np.isnan(value)
            both_zero = (other.low <= 0) & (other.high >= 0) & (value == 0)
            signed_zero &= not (both_zero & (np.signbit(other.value) != np.signbit(value))).any()
        low = np.where(other.low < low, other.low, low)
        high = np.where(other.high > high, other.high, high)

    def scattered(whole: Array, part: Array) -> Array:
        whole = np.array(whole)
        whole[doubt] = part
        return whole

    return replace(
        result,
        low=scattered(result.low, low),
        high=scattered(result.high, high),
        signed_zero=signed_zero,
    ).freed(scattered(np.zeros(doubt.shape, bool), free))


def _extremes(x: Expected, chosen: Array) -> list[Array]:
    low, high = x.low[chosen], x.high[chosen]
    extremes = [low] if x.is_point else [low, high]
    has_zero = (low <= 0) & (high >= 0)
    if x.signed_zero:
        has_zero &= low < high
    if has_zero.any():
        extremes += [np.where(has_zero, zero, low) for zero in (0.0, -0.0)]
    return extremes
