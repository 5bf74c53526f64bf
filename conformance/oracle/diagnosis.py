"""Say what a comparison showed: in words, and as the data behind the report's plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import FORMATS, Array, Shape, dtype_of
from ..numerics import rounding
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
    wanted = (expected.value if expected.bit_exact is None else expected.bit_exact)[
        index : index + 1
    ]
    if expected.is_float and expected.bit_exact is None:
        residual = None if expected.residual is None else expected.residual[index : index + 1]
        wanted = rounding.nearest(wanted, FORMATS[dtype], residual).astype(dtype)
    sample = Sample(
        index=[int(i) for i in np.unravel_index(index, shape)],
        inputs=[describe(operand.flat[index]) for operand in operands],
        got=describe(comparison.output[index]),
        wanted=describe(wanted[0]),
        ulp=finite_or_none(comparison.ulp[index]),
        bound=finite_or_none(comparison.bound(np.array([index]))[0]),
        rule=f"{profile}: {expected.rule}",
    )
    if any(map(_is_subnormal, [wanted[0], *(operand.flat[index] for operand in operands)])):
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


def message(comparison: Comparison, worst: Sample, symptom: int) -> str:
    """One line: how many values are wrong, and all about the worst."""
    count = comparison.wrong.size
    where = " and ".join(worst["inputs"]) or f"index {worst['index']}"
    if breach := comparison.jointly_wrong:
        return f"{breach}; at {where} got {worst['got']}, wanted {worst['wanted']}"
    text = (
        f"{count:,} of {comparison.compared:,} values {'is' if count == 1 else 'are'} wrong; "
        f"at {where} got {worst['got']}, wanted {worst['wanted']}"
    )
    if not comparison.expected.is_float:
        return text
    if worst["ulp"] is None:
        return f"{text}: {list(SYMPTOMS.values())[symptom]}"
    error, bound = describe_error(worst["ulp"]), describe_error(worst["bound"])
    error = f"just over {error}" if error == bound else error
    return f"{text}: {error} against a bound of {bound}, {worst['rule']}"


def curve(comparison: Comparison, errors: Array, x: Array, groups: Array) -> list[CurvePoint]:
    """The worst error in each row of `groups`, which holds indices of neighbouring inputs."""
    worst = groups[np.arange(len(groups)), errors[groups].argmax(axis=1)]
    if comparison.expected.unchecked is not None:
        worst = worst[~comparison.expected.unchecked[worst]]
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
