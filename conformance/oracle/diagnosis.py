"""Say what a comparison showed: in words, and as the data behind the report's plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import FORMATS, Array, Shape, dtype_of
from ..numerics.display import describe, describe_error
from ..results import CurvePoint, ErrorMap, Sample
from .compare import Comparison
from .findings import SYMPTOMS

_MAP_CELLS = 48  # along each side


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


def curve(comparison: Comparison, errors: Array, x: Array, groups: Array) -> list[CurvePoint]:
    """The worst error in each row of `groups`, which holds indices of neighbouring inputs."""
    worst = groups[np.arange(len(groups)), errors[groups].argmax(axis=1)]
    worst = worst[~comparison.expected.unchecked_mask[worst]]
    columns = (x[worst].tolist(), errors[worst].tolist(), comparison.bound(worst).tolist())
    return [
        (finite_or_none(at) or at, finite_or_none(error), finite_or_none(bound))
        for at, error, bound in zip(*columns, strict=True)
    ]


def error_map(wrong: Array, shape: Shape) -> ErrorMap:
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
