"""Running sums, products and maxima."""

from dataclasses import replace

import numpy as np

from ..graph.dtypes import NUMBERS
from ..graph.node import Node
from ..numerics import rounding, sums
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected, within
from . import signatures
from .derivatives import Decomposition, Pullback
from .gradients.tape import Tape
from .kinds.reduction import Reduction, across_interval, on_estimates, reduced_axes
from .nodes import op
from .steps import greatest_where, positions_along, reshaped, sliced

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
    leaves_range |= np.isinf(value) & np.logical_or.accumulate(sums.may_be_zero(x), axis=-1)
    result = within(value, residual, np.abs(rounding.finite_or_zero(value)) * growth, model)
    return replace(result, signed_zero=False, rule=_RULE).with_unchecked(leaves_range)


def _cumsum_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("flip", op("cumsum", op("flip", cotangent, **node.attrs), **node.attrs), **node.attrs)


def cumprod_graph(tape: Tape, x: Node, axis: int) -> Node:
    """A Hillis-Steele scan. It has no division, so its derivative is right at zeros too."""
    length = x.shape[axis]
    for shift in (2**power for power in range((length - 1).bit_length())):
        widths = [(shift * (each == axis), 0) for each in range(len(x.shape))]
        x = op(
            "multiply", x, op("pad", sliced(x, axis, 0, length - shift), pad_width=widths, value=1)
        )
    return x


def _cummax_graph(tape: Tape, x: Node, axis: int) -> Node:
    places = positions_along(x, axis, "int32")
    return greatest_where(op("less_equal", reshaped(places, (*places.shape, 1)), places), x, axis)


SCANS = [
    Reduction(
        "cumsum",
        "reduce",
        "inclusive running sums",
        NUMBERS,
        signatures.along_axis,
        floats=on_estimates(sums.running_total),
        integers=np.cumsum,
        extremes=lambda rows: (np.minimum(rows, 0).cumsum(-1), np.maximum(rows, 0).cumsum(-1)),
        running=True,
        parts="sum",
        adds=True,
        derivative=Pullback(_cumsum_pullback),
    ),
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
        derivative=Decomposition(cumprod_graph),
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
        derivative=Decomposition(_cummax_graph, exact=True, tied_axes=reduced_axes),
    ),
]
