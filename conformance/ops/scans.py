"""Running sums, products and maxima."""

from typing import Any

import numpy as np

from ..graph.dtypes import NUMBERS
from ..graph.node import Node
from ..numerics import sums
from . import signatures
from .derivatives import Decomposition, Pullback
from .gradients.tape import Tape
from .kinds.reduction import Reduction, across_interval, on_estimates, reduced_axes
from .nodes import op
from .steps import greatest_where, positions_along, reshaped, sliced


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


def _scan(name: str, meaning: str, **facts: Any) -> Reduction:
    return Reduction(name, "reduce", meaning, NUMBERS, signatures.along_axis, running=True, **facts)


SCANS = [
    _scan(
        "cumsum",
        "inclusive running sums",
        floats=on_estimates(sums.running_total),
        integers=np.cumsum,
        extremes=lambda rows: (np.minimum(rows, 0).cumsum(-1), np.maximum(rows, 0).cumsum(-1)),
        parts="sum",
        adds=True,
        derivative=Pullback(_cumsum_pullback),
    ),
    _scan(
        "cumprod",
        "inclusive running products; integers wrap",
        floats=on_estimates(sums.running_product),
        integers=np.cumprod,
        extremes=lambda rows: (np.zeros(()), np.maximum(np.abs(rows), 1).cumprod(axis=-1)),
        parts="prod",
        derivative=Decomposition(cumprod_graph),
    ),
    _scan(
        "cummax",
        "inclusive running maxima; NaN from the first NaN on",
        floats=lambda rows, _: across_interval(np.maximum.accumulate, rows),
        integers=np.maximum.accumulate,
        parts="max",
        derivative=Decomposition(_cummax_graph, exact=True, tied_axes=reduced_axes),
    ),
]
