"""From the comparison of one array to a verdict on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS, Array, dtype_of
from ..graph.node import Node
from ..graph.profile import Profile
from ..ops import OPS
from ..results import CurvePoint
from . import diagnosis
from .compare import Comparison
from .findings import SYMPTOMS, Finding, Mismatches, Verdict

_CURVE_POINTS = 32


def wrong_form(node: Node, output: Array) -> Finding | None:
    if dtype_of(output) != node.dtype:
        return Finding("dtype", f"got {dtype_of(output)}, wanted {node.dtype}")
    if output.shape != node.shape:
        return Finding("shape", f"got shape {output.shape}, wanted {node.shape}")
    return None


def errors(comparison: Comparison, operands: Sequence[Array], profile: Profile) -> Array:
    """The errors in ULP, leaving out any flushing of subnormals that the profile allows.

    A flushed value is millions of ULP off, which would hide how accurate the op is.
    """
    if profile.subnormals == "required":
        return comparison.ulp
    least = FORMATS[dtype_of(comparison.output)].smallest_normal
    flushable = np.abs(comparison.expected.value) < least
    for operand in operands:
        if format := FORMATS.get(dtype_of(operand)):
            size = np.abs(operand.astype(np.float64)).ravel()
            flushable |= (size > 0) & (size < format.smallest_normal)
    flushable[comparison.wrong] = False
    return np.where(flushable, 0, comparison.ulp)


def measured(
    comparison: Comparison, node: Node, operands: Sequence[Array], profile: Profile
) -> Verdict:
    """The largest error of a float result, where it is, and the error's curve."""
    any_wrong = bool(comparison.wrong.size)
    if comparison.expected.bit_exact is not None and not any_wrong:
        return Verdict(max_ulp=0.0)
    each = errors(comparison, operands, profile)
    finite = np.where(np.isinf(each), 0, each) if any_wrong else each
    index = int(finite.argmax())
    verdict = Verdict(max_ulp=diagnosis.finite_or_none(finite[index]))
    if finite[index] > 0.5 and not any_wrong:
        worst = diagnosis.sample(comparison, index, node.shape, operands, profile.name)
        verdict = replace(verdict, worst=worst)
    is_lone_unary = node.args and OPS[node.op].family == "unary" and node.args[0].op == "input"
    if is_lone_unary and (finite[index] > 0 or any_wrong):
        verdict = replace(verdict, curve=_curve(comparison, each, operands[0]))
    return verdict


def _curve(comparison: Comparison, errors: Array, operand: Array) -> list[CurvePoint] | None:
    x = np.ravel(operand).astype(np.float64)
    finite = np.flatnonzero(np.isfinite(x))
    if finite.size < 2 * _CURVE_POINTS:
        return None
    order = finite[np.argsort(x[finite])]
    order = np.pad(order, (0, -order.size % _CURVE_POINTS), mode="edge")
    return diagnosis.curve(comparison, errors, x, order.reshape(_CURVE_POINTS, -1))


def diagnosed(
    comparison: Comparison,
    wrong: Mismatches,
    node: Node,
    operands: Sequence[Array],
    profile: str,
    among: Array | None = None,
) -> Verdict:
    """The finding of a result with wrong values, the worst of them, and where they are.

    `among` marks the wrong elements from which the worst is chosen, if it marks any.
    """
    shown = wrong.ulp if among is None or not among.any() else np.where(among, wrong.ulp, -1)
    position = int(shown.argmax())
    index = int(comparison.wrong[position])
    worst = diagnosis.sample(comparison, index, node.shape, operands, profile)
    symptom = list(SYMPTOMS)[int(wrong.symptom[position])]
    named = symptom if comparison.expected.is_float else None
    message = "; ".join(diagnosis.describe_values(wrong.ulp.size, wrong.compared, worst, named))
    error_map = diagnosis.error_map(comparison.wrong, node.shape) if len(node.shape) > 1 else None
    return Verdict(
        [Finding("value", message, wrong, symptom=symptom)], worst=worst, error_map=error_map
    )
