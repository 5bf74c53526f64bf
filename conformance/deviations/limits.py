"""A rule's limits: held against wrong values, or widening what an op inside a graph may give."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS, Array, integer_range
from ..graph.node import Node
from ..numerics import rounding
from ..numerics.expected import Expected
from ..oracle.findings import SYMPTOMS, Mismatches
from .entry import MEASURABLE, Deviation, Range
from .selection import is_elementwise


def inside(rule: Deviation, wrong: Mismatches) -> Array:
    """Which of the wrong elements are inside every limit but `max_share`."""
    result = np.ones(len(wrong.ulp), bool)
    if rule.symptom:
        result &= _has_symptom(wrong, rule.symptom)
    for limit, error in ((rule.max_ulp, wrong.ulp), (rule.max_abs, wrong.absolute)):
        if limit is not None:
            # An error without a size is excused only by a rule that names its symptom.
            result &= np.where(_has_symptom(wrong, MEASURABLE), error <= limit, bool(rule.symptom))
    if rule.input_range:
        result &= _in_range(rule.input_range, [(x, x) for x in wrong.operands])
    return result


def _has_symptom(wrong: Mismatches, names: Sequence[str]) -> Array:
    return np.asarray(np.array([name in names for name in SYMPTOMS])[wrong.symptom])


def _in_range(ranges: Iterable[Range], operands: Sequence[tuple[Array, Array]]) -> Array:
    """Where some operand, given as its least and greatest value, may be in one of the ranges."""
    result = np.zeros((), bool)
    for low, high in ranges:
        for least, most in operands:
            overlaps = np.isnan(least) if math.isnan(low) else (low <= most) & (least <= high)
            result = result | overlaps
    return result


def reach_of(rule: Deviation, node: Node, args: Sequence[Expected]) -> Array:
    """The elements of the node that `input_range` lets the rule touch."""
    if not rule.input_range:
        return np.ones(node.shape, bool)
    if not is_elementwise(node):
        return np.zeros(node.shape, bool)
    ends = [(np.asarray(x.low, np.float64), np.asarray(x.high, np.float64)) for x in args]
    return np.broadcast_to(_in_range(rule.input_range, ends), node.shape)


def _ceiling(rule: Deviation, node: Node, value: Array) -> Array:
    """The largest absolute error that the rule allows beside each value."""
    unit = rounding.ulp(value, FORMATS[node.dtype]) if node.dtype in FORMATS else 1.0
    ulps = (rule.max_ulp or math.inf) * unit
    return np.broadcast_to(np.fmin(ulps, rule.max_abs or math.inf), node.shape)


def _symptoms(rule: Deviation) -> Sequence[str]:
    return rule.symptom or (MEASURABLE if rule.has_ceiling else tuple(SYMPTOMS))


def widened(rule: Deviation, node: Node, args: Sequence[Expected], x: Expected) -> Expected | None:
    """`x`, and all that the rule's limits allow around it. None if they add nothing."""
    reach, symptoms = reach_of(rule, node, args), _symptoms(rule)
    if not reach.any():
        return None
    if not rule.symptom and not rule.has_ceiling:
        return x.with_unchecked(reach)
    result = x
    if "inexact" in symptoms:
        finite = reach & np.isfinite(x.value)
        result = (
            _spread(rule, node, args, x, finite) if rule.has_ceiling else x.with_unchecked(finite)
        )
    if x.is_float:
        if "nan-lost" in symptoms:
            result = result.with_unchecked(reach & np.isnan(x.low))
        if "infinity-lost" in symptoms:
            result = result.with_unchecked(reach & np.isinf(x.low) & (x.low == x.high))
        if "zero-sign" in symptoms and (reach & (x.low <= 0) & (x.high >= 0)).any():
            result = replace(result, signed_zero=False, bit_exact=None)
        if "nan-changed" in symptoms and x.bit_exact is not None and np.isnan(x.low).any():
            result = replace(result, bit_exact=None)
    return None if result is x else result


def _spread(
    rule: Deviation, node: Node, args: Sequence[Expected], x: Expected, reach: Array
) -> Expected:
    """Widen the interval by the rule's ceiling."""
    if not x.is_float:
        if node.dtype == "bool":
            return x.with_unchecked(reach & (_ceiling(rule, node, x.value) >= 1))
        least, most = integer_range(str(x.value.dtype))
        step = np.where(reach, np.minimum(_ceiling(rule, node, x.value), most // 2), 0)
        step = step.astype(x.value.dtype)
        low, high = np.maximum(x.low, least + step) - step, np.minimum(x.high, most - step) + step
        return replace(x, low=low, high=high)

    # A limit is on the distance from the true answer. With exact operands that is known, and
    # otherwise it may be at either end of the interval.
    doubts = [mask for arg in args if (mask := arg.uncertain()) is not None]
    unsure = np.zeros((), bool)
    for mask in doubts:
        unsure = unsure | (mask if is_elementwise(node) else mask.any())
    low, high = np.where(unsure, x.low, x.value), np.where(unsure, x.high, x.value)
    low, high = low - _ceiling(rule, node, low), high + _ceiling(rule, node, high)
    return replace(
        x,
        low=np.where(reach & (low < x.low), low, x.low),
        high=np.where(reach & (high > x.high), high, x.high),
        bit_exact=None,
    )


def around(
    rule: Deviation, node: Node, args: Sequence[Expected], x: Expected, usual: Expected
) -> Expected:
    """A formula's result `x`, widened by the rule's ceiling. Outside `input_range`, `usual`."""
    if rule.has_ceiling and x.is_float:
        ceiling = rounding.finite_or_zero(_ceiling(rule, node, x.value))
        x = x.widened_to(x.low - ceiling).widened_to(x.high + ceiling)
    if not rule.input_range:
        return x
    reach = reach_of(rule, node, args)

    def pick(inside: Array | None, outside: Array | None) -> Array:
        return np.where(
            reach, False if inside is None else inside, False if outside is None else outside
        )

    value, low, high = pick(x.value, usual.value), pick(x.low, usual.low), pick(x.high, usual.high)
    result = Expected(value, low, high, signed_zero=x.signed_zero and usual.signed_zero)
    return result.with_unchecked(pick(x.unchecked, usual.unchecked))


def substitutes(
    rule: Deviation, node: Node, args: Sequence[Expected], x: Expected
) -> Iterator[tuple[str, Expected, bool]]:
    """The results that the rule's symptoms allow instead of `x`, and that no interval holds.

    Each has a name, and whether it is likely: it is if a limit says which elements it is for.
    """
    if not x.is_float or not rule.symptom:
        return
    reach = reach_of(rule, node, args)
    finite = reach & np.isfinite(x.value)
    placed, choices = bool(rule.input_range), []
    if "flushed" in rule.symptom and "inexact" not in rule.symptom:
        near = finite & (x.value != 0) & (np.abs(x.value) <= _ceiling(rule, node, x.value))
        choices.append(("zero", near, np.copysign(0.0, x.value), placed or rule.has_ceiling))
    if "infinity-made" in rule.symptom:
        choices.append(("other infinity", finite, np.copysign(np.inf, -x.value), False))
        choices.append(("infinity", finite, np.copysign(np.inf, x.value), placed))
    if "nan-made" in rule.symptom:
        choices.append(("NaN", reach & ~np.isnan(x.value), np.array(np.nan), placed))
    for name, where, value, likely in choices:
        if where.any():
            centre, low, high = (np.where(where, value, each) for each in (x.value, x.low, x.high))
            signed_zero = x.signed_zero and name != "zero"
            yield (
                name,
                Expected(centre, low, high, unchecked=x.unchecked, signed_zero=signed_zero),
                likely,
            )
