"""Reductions and running sums."""

from collections.abc import Callable

import numpy as np

from ....graph.node import Node
from ....ops import op
from .base import RULES, Ints, Rule, apply, axis_of, cast, rule, slice_axis

_Reduce = Callable[[str, Node], Node]  # applies a reduction along the node's axes

_FORMULAS: dict[str, Callable[[_Reduce, Node], Node]] = {
    "Sum": lambda reduce, x: reduce("sum", x),
    "Prod": lambda reduce, x: reduce("prod", x),
    "Min": lambda reduce, x: reduce("min", x),
    "Max": lambda reduce, x: reduce("max", x),
    "Mean": lambda reduce, x: reduce("mean", x),
    "LogSumExp": lambda reduce, x: reduce("logsumexp", x),
    "LogSum": lambda reduce, x: op("log", reduce("sum", x)),
    "SumSquare": lambda reduce, x: reduce("sum", op("square", x)),
    "L1": lambda reduce, x: reduce("sum", op("abs", x)),
    "L2": lambda reduce, x: op("sqrt", reduce("sum", op("square", x))),
}


def _reduction(formula: Callable[[_Reduce, Node], Node]) -> Rule:
    def translate(
        x: Node, axes: Ints = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Node:
        if not axes and noop_with_empty_axes:
            return formula(lambda name, y: y, x)
        return formula(lambda name, y: op(name, y, axis=axes or None, keepdims=bool(keepdims)), x)

    return translate


def _arg_reduction(name: str) -> Rule:
    def translate(x: Node, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Node:
        searched = op("flip", x, axis=axis) if select_last_index else x
        index = op(name, searched, axis=axis, keepdims=bool(keepdims))
        if select_last_index:
            index = apply("subtract", x.shape[axis] - 1, index)
        return cast(index, "int64")

    return translate


def _global_pool(name: str) -> Rule:
    def translate(x: Node) -> Node:
        return op(name, x, axis=range(2, len(x.shape)), keepdims=True)

    return translate


def _running(name: str, identity: int) -> Rule:
    def translate(x: Node, axis: int | Ints, *, exclusive: int = 0, reverse: int = 0) -> Node:
        axis = axis_of(x, np.asarray(axis).item())
        y = op("flip", x, axis=axis) if reverse else x
        if exclusive:
            widths = [(int(other == axis), 0) for other in range(len(x.shape))]
            y = slice_axis(op("pad", y, pad_width=widths, value=identity), axis, 0, x.shape[axis])
        y = op(name, y, axis=axis)
        return op("flip", y, axis=axis) if reverse else y

    return translate


RULES.update({f"Reduce{name}": _reduction(formula) for name, formula in _FORMULAS.items()})
RULES.update(
    ArgMin=_arg_reduction("argmin"),
    ArgMax=_arg_reduction("argmax"),
    GlobalAveragePool=_global_pool("mean"),
    GlobalMaxPool=_global_pool("max"),
    CumSum=_running("cumsum", 0),
    CumProd=_running("cumprod", 1),
)


@rule("LpNormalization")
def lp_normalization(x: Node, *, axis: int = -1, p: int = 2) -> Node:
    norm = _FORMULAS[f"L{p}"](lambda name, y: op(name, y, axis=axis, keepdims=True), x)
    return apply("where", apply("equal", norm, 0), 0, op("divide", x, norm))
