"""Applying a function to operands that are known only to lie in intervals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import Array
from .expected import Expected


def over_intervals(
    at: Callable[..., Expected],
    args: Sequence[Expected],
    piece: Callable[..., Array] | None = None,
) -> Expected:
    """Widen `at(*operands)` to every result that the float operands' intervals allow.

    The extremes of a function that is monotonic on each side of zero are at the intervals' ends or
    at a zero. `piece` labels the monotonic pieces of any other function, and an element whose
    interval spans two of them is left unchecked.
    """
    centres = [arg.centre for arg in args]
    result = at(*centres).with_unchecked(*(arg.unchecked for arg in args))
    masks = [arg.uncertain() for arg in args]
    masks += [arg.low == 0 for arg in args if not arg.signed_zero]
    unsure = np.zeros(result.value.shape, bool)
    for mask in masks:
        if mask is not None:
            unsure |= mask
    if not unsure.any():
        return result

    low, high = result.low[unsure], result.high[unsure]
    value, label = result.value[unsure], piece(*(x[unsure] for x in centres)) if piece else None
    unchecked = np.zeros(low.shape, bool)
    signed_zero = result.signed_zero
    for corner in itertools.product(*(_extremes(arg, unsure) for arg in args)):
        other = at(*corner)
        unchecked |= other.unchecked_mask
        if piece is not None:
            unchecked |= piece(*corner) != label
        if result.is_float:
            unchecked |= np.isnan(other.low) != np.isnan(value)
            both_zero = (other.low <= 0) & (other.high >= 0) & (value == 0)
            signed_zero &= not (both_zero & (np.signbit(other.value) != np.signbit(value))).any()
        low = np.where(other.low < low, other.low, low)
        high = np.where(other.high > high, other.high, high)

    def scattered(whole: Array, part: Array) -> Array:
        whole = np.array(whole)
        whole[unsure] = part
        return whole

    return replace(
        result,
        low=scattered(result.low, low),
        high=scattered(result.high, high),
        signed_zero=signed_zero,
    ).with_unchecked(scattered(np.zeros(unsure.shape, bool), unchecked))


def _extremes(x: Expected, chosen: Array) -> list[Array]:
    low, high = x.low[chosen], x.high[chosen]
    extremes = [low] if x.is_point else [low, high]
    has_zero = (low <= 0) & (high >= 0)
    if x.signed_zero:  # a zero at an end is there already, with its sign
        has_zero = (low < 0) & (high > 0)
    if has_zero.any():
        extremes += [np.where(has_zero, zero, low) for zero in (0.0, -0.0)]
    return extremes
