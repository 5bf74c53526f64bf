"""Reductions and running sums."""

from functools import partial

import numpy as np

from ....graph.node import Node
from ....ops import op
from ....ops.steps import as_dtype
from .base import RULES, Ints, apply, axis_of, rule, slice_axis

# For each Reduce operator: the op on each element, the reduction, and the op on its result.
_REDUCTIONS = {
    "Sum": (None, "sum", None),
    "Prod": (None, "prod", None),
    "Min": (None, "min", None),
    "Max": (None, "max", None),
    "Mean": (None, "mean", None),
    "LogSumExp": (None, "logsumexp", None),
    "LogSum": (None, "sum", "log"),
    "SumSquare": ("square", "sum", None),
    "L1": ("abs", "sum", None),
    "L2": ("square", "sum", "sqrt"),
}


def _reduction(
    kind: str, x: Node, axes: Ints = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Node:
    before, reduction, after = _REDUCTIONS[kind]
    y = op(before, x) if before else x
    if axes or not noop_with_empty_axes:
        y = op(reduction, y, axis=axes or None, keepdims=bool(keepdims))
    return op(after, y) if after else y


def _arg_reduction(
    name: str, x: Node, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Node:
    searched = op("flip", x, axis=axis) if select_last_index else x
    index = op(name, searched, axis=axis, keepdims=bool(keepdims))
    if select_last_index:
        index = apply("subtract", x.shape[axis] - 1, index)
    return as_dtype(index, "int64")


def _global_pool(name: str, x: Node) -> Node:
    return op(name, x, axis=range(2, len(x.shape)), keepdims=True)


def _running(
    name: str, identity: int, x: Node, axis: int | Ints, *, exclusive: int = 0, reverse: int = 0
) -> Node:
    axis = axis_of(x, np.asarray(axis).item())
    y = op("flip", x, axis=axis) if reverse else x
    if exclusive:
        widths = [(int(other == axis), 0) for other in range(len(x.shape))]
        y = slice_axis(op("pad", y, pad_width=widths, value=identity), axis, 0, x.shape[axis])
    y = op(name, y, axis=axis)
    return op("flip", y, axis=axis) if reverse else y


RULES.update({f"Reduce{kind}": partial(_reduction, kind) for kind in _REDUCTIONS})
RULES.update(
    ArgMin=partial(_arg_reduction, "argmin"),
    ArgMax=partial(_arg_reduction, "argmax"),
    GlobalAveragePool=partial(_global_pool, "mean"),
    GlobalMaxPool=partial(_global_pool, "max"),
    CumSum=partial(_running, "cumsum", 0),
    CumProd=partial(_running, "cumprod", 1),
)


@rule("LpNormalization")
def lp_normalization(x: Node, *, axis: int = -1, p: int = 2) -> Node:
    norm = _reduction(f"L{p}", x, [axis])
    return apply("where", apply("equal", norm, 0), 0, op("divide", x, norm))
