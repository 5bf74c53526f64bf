"""Say what a comparison showed: as a verdict, in words, and as the data of the report's plots."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.dtypes import FORMATS, Array, Shape, dtype_of
from ..graph.node import Node
from ..graph.profile import Profile
from ..numerics.display import describe, describe_error
from ..ops import OPS
from ..results import CurvePoint, ErrorMap, Sample
from .compare import Comparison
from .findings import SYMPTOMS, Finding, Mismatches, Verdict

_MAP_CELLS = 48  # along each side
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
    verdict = Verdict(max_ulp=finite_or_none(finite[index]))
    if finite[index] > 0.5 and not any_wrong:
        worst = sample(comparison, index, node.shape, operands, profile.name)
        verdict = replace(verdict, worst=worst)
    is_lone_unary = node.args and OPS[node.op].family == "unary" and node.args[0].op == "input"
    if is_lone_unary and (finite[index] > 0 or any_wrong):
        verdict = replace(verdict, curve=_curve(comparison, each, operands[0]))
    return verdict


def _curve(comparison: Comparison, errors: Array, operand: Array) -> list[CurvePoint] | None:
    """The worst error in each group of neighbouring inputs."""
    x = np.ravel(operand).astype(np.float64)
    finite = np.flatnonzero(np.isfinite(x))
    if finite.size < 2 * _CURVE_POINTS:
        return None
    order = finite[np.argsort(x[finite])]
    groups = np.pad(order, (0, -order.size % _CURVE_POINTS), mode="edge").reshape(_CURVE_POINTS, -1)
    worst = groups[np.arange(len(groups)), errors[groups].argmax(axis=1)]
    worst = worst[~comparison.expected.unchecked_mask[worst]]
    columns = (x[worst].tolist(), errors[worst].tolist(), comparison.bound(worst).tolist())
    return [
        (finite_or_none(at) or at, finite_or_none(error), finite_or_none(bound))
        for at, error, bound in zip(*columns, strict=True)
    ]


def diagnosed(
    wrong: Mismatches, operands: Sequence[Array], profile: str, among: Array | None
) -> Verdict:
    """The finding of a result with wrong values, the worst of them, and where they are.

    `among` marks the wrong elements from which the worst is chosen, if it marks any.
    """
    comparison, shape = wrong.comparison, wrong.node.shape
    shown = wrong.ulp if among is None or not among.any() else np.where(among, wrong.ulp, -1)
    position = int(shown.argmax())
    worst = sample(comparison, int(wrong.indices[position]), shape, operands, profile)
    symptom = list(SYMPTOMS)[int(wrong.symptom[position])]
    named = symptom if comparison.expected.is_float else None
    message = "; ".join(describe_values(wrong.ulp.size, wrong.compared, worst, named))
    grid = _error_map(wrong.indices, shape) if len(shape) > 1 else None
    return Verdict([Finding("value", message, wrong, symptom=symptom)], worst=worst, error_map=grid)


def finite_or_none(number: float) -> float | None:
    """To four figures, and fit for JSON."""
    rounded = float(f"{number:.4g}")
    return rounded if math.isfinite(rounded) else None


def sample(
    comparison: Comparison, index: int, shape: Shape, operands: Sequence[Array], profile: str
) -> Sample:
    expected, dtype = comparison.expected, dtype_of(comparison.output)
    (wanted,) = expected.moved(lambda array: array[index : index + 1]).answer(dtype)
    sample = Sample(
        index=[int(i) for i in np.unravel_index(index, shape)],
        inputs=[describe(operand.flat[index]) for operand in operands],
        got=describe(comparison.output[index]),
        wanted=describe(wanted),
        ulp=finite_or_none(comparison.ulp[index]),
        bound=finite_or_none(comparison.bound(np.array([index]))[0]),
        rule=f"{profile}: {expected.rule}",
    )
    if any(map(_is_subnormal, [wanted, *(operand.flat[index] for operand in operands)])):
        sample["subnormal"] = True
    if breach := comparison.jointly_wrong:
        sample["joint"] = {
            "statistic": "bias" if breach.is_bias else "rms",
            "measured": float(breach.measured),
            "limit": float(breach.limit),
        }
    return sample


def _is_subnormal(scalar: Any) -> bool:
    format = FORMATS.get(dtype_of(np.asarray(scalar)))
    return format is not None and 0 < abs(float(scalar)) < format.smallest_normal


def describe_values(
    count: int, compared: int, worst: Sample, symptom: str | None, brief: bool = False
) -> tuple[str, str]:
    """How many values are wrong, and all about the worst. Integers have no symptom."""
    text = describe_sample(worst, brief)
    if joint := worst.get("joint"):
        together = f"{compared:,} values are each within their bound, but together"
        together = "the value is within its worst-case bound, but" if compared == 1 else together
        measured, limit = joint["measured"], joint["limit"]
        if joint["statistic"] == "rms":
            return f"{together} the RMS error is {measured / limit:.3g} times its limit", text
        side = "large" if measured > 0 else "small"
        off = f"{100 * abs(measured):.3g}% too {side}, where {100 * limit:.3g}% is allowed"
        return f"{together} {off}", text
    summary = f"{count:,} of {compared:,} values {'is' if count == 1 else 'are'} wrong"
    if symptom is None:
        return summary, text
    if worst["ulp"] is None:
        return summary, f"{text}: {SYMPTOMS[symptom]}"
    error, bound = describe_error(worst["ulp"]), describe_error(worst["bound"])
    text += f": {'just over ' * (error == bound)}{error} against a bound of {bound}"
    return summary, text if brief else f"{text}, {worst['rule']}"


def describe_sample(sample: Sample, brief: bool = False) -> str:
    """`brief` leaves out the hex that follows each number, which would double the line."""
    numbers = (*sample["inputs"], sample["got"], sample["wanted"])
    *inputs, got, wanted = (number.split()[0] if brief else number for number in numbers)
    where = " and ".join(inputs) or f"index {sample['index']}"
    return f"at {where} got {got}, wanted {wanted}"


def _error_map(wrong: Array, shape: Shape) -> ErrorMap:
    """Shrink the mask of wrong elements to a grid of digits."""
    height, width = math.prod(shape[:-1]), shape[-1]
    rows, columns = min(height, _MAP_CELLS), min(width, _MAP_CELLS)
    row_of, column_of = np.arange(height) * rows // height, np.arange(width) * columns // width
    cells = row_of[wrong // width] * columns + column_of[wrong % width]
    counts = np.bincount(cells, minlength=rows * columns).reshape(rows, columns)
    digits = np.ceil(9 * counts / np.outer(np.bincount(row_of), np.bincount(column_of)))
    return ErrorMap(
        shape=[height, width], rows=["".join(map(str, row)) for row in digits.astype(int).tolist()]
    )
