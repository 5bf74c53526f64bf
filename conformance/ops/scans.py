"""Running products and maxima."""

from dataclasses import replace

import numpy as np

from ..graph.dtypes import NUMBERS
from ..numerics import rounding
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected, within
from . import signatures
from .kinds.reduction import Reduction, across_interval

_RULE = "n u abs(product) for any order, and exact on small integers (the classical bound)"


def _running_product(rows: Expected, model: ErrorModel) -> Expected:
    x = rows.estimate(model)
    value, residual = np.cumprod(x.value, axis=-1), None
    if model.dtype == "float64":
        lost = np.zeros(value.shape)
        lost[:, 1:] = rounding.product_residual(value[:, :-1], x.value[:, 1:]) / value[:, 1:]
        residual = rounding.finite_or_zero(value * lost.cumsum(axis=-1))
    # The extremes that any order of multiplying can meet.
    sizes = np.where(np.isfinite(x.value) & (x.value != 0), np.abs(x.value), 1.0)
    greatest, least = np.maximum(sizes, 1).cumprod(axis=-1), np.minimum(sizes, 1).cumprod(axis=-1)
    is_whole = np.logical_and.accumulate(np.rint(x.value) == x.value, axis=-1)
    roundings = np.where(
        is_whole & (greatest <= 2.0**model.format.precision), 0, np.arange(value.shape[-1])
    )
    carried = np.where(x.error > 0, x.error / np.abs(x.value), 0).cumsum(axis=-1)
    growth = np.expm1(carried + roundings * model.roundoff)
    leaves_range = ~(greatest * (1 + growth) <= model.format.largest)
    leaves_range |= least < model.format.smallest_normal
    result = within(value, residual, np.abs(rounding.finite_or_zero(value)) * growth, model)
    return replace(result, signed_zero=False, rule=_RULE).with_unchecked(leaves_range)


SCANS = [
    Reduction(
        "cumprod",
        "reduce",
        "inclusive running products; integers wrap",
        NUMBERS,
        signatures.along_axis,
        floats=_running_product,
        integers=np.cumprod,
        extremes=lambda rows: (np.zeros(()), np.maximum(np.abs(rows), 1).cumprod(axis=-1)),
        running=True,
        parts="prod",
    ),
    Reduction(
        "cummax",
        "reduce",
        "inclusive running maxima; NaN from the first NaN on",
        NUMBERS,
        signatures.along_axis,
        floats=lambda rows, _: across_interval(np.maximum.accumulate, rows),
        integers=np.maximum.accumulate,
        running=True,
        parts="max",
    ),
]
