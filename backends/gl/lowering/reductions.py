"""Reductions and normalisations. Each is written for the rows of a matrix."""

from collections.abc import Callable
from functools import partial

from conformance import Node
from conformance.dtypes import FLOATS

from .. import primitives as p
from ..lengths import Shape
from ..primitives import apply, cast, reduce_rows, widened


def _reduction(rule: Callable[..., Node]) -> Callable[..., Node]:
    def lowered(x: Node, axis: int | Shape, keepdims: bool = False, **attrs: int) -> Node:
        rows = p.as_rows(x, [axis] if isinstance(axis, int) else axis)
        return rule(widened(rows), **attrs)

    return lowered


def _along_axis(rule: Callable[..., Node]) -> Callable[..., Node]:
    def lowered(x: Node, axis: int, **attrs: float) -> Node:
        rows = rule(widened(p.as_rows(x, [axis])), **attrs)
        return p.from_rows(rows, x.shape, axis)

    return lowered


def mean(x: Node, ddof: int = 0) -> Node:
    return apply("divide", reduce_rows("sum", x), p.uniform(x.shape[1] - ddof, x.dtype))


def _centred(x: Node) -> Node:
    return apply("subtract", x, mean(x))


def _var(x: Node, ddof: int) -> Node:
    return mean(apply("square", _centred(x)), ddof)


def _first(reduction: str, reaches: str, x: Node) -> Node:
    found = apply(reaches, x, reduce_rows(reduction, x))
    if x.dtype in FLOATS:
        found = apply("logical_or", found, apply("isnan", x))
    last = p.uniform(x.shape[1] - 1, "int32")
    return reduce_rows("min", apply("where", found, p.positions(x.shape, 1), last))


def _below_max(x: Node) -> Node:
    return apply("subtract", x, reduce_rows("max", x))


def _log_sum_exp(shifted: Node) -> Node:
    return apply("log", reduce_rows("sum", apply("exp", shifted)))


def _logsumexp(x: Node) -> Node:
    peak = reduce_rows("max", x)
    return apply(
        "where", apply("isinf", peak), peak, apply("add", peak, _log_sum_exp(_below_max(x)))
    )


def softmax(x: Node) -> Node:
    weights = apply("exp", _below_max(x))
    return apply("divide", weights, reduce_rows("sum", weights))


def _log_softmax(x: Node) -> Node:
    return apply("subtract", _below_max(x), _log_sum_exp(_below_max(x)))


def _rms_norm(x: Node, eps: float) -> Node:
    spread = apply("add", mean(apply("square", x)), p.uniform(eps, x.dtype))
    return apply("multiply", x, apply("rsqrt", spread))


def layernorm(x: Node, eps: float) -> Node:
    return _rms_norm(_centred(x), eps)


RULES: dict[str, Callable[..., Node]] = {
    "sum": _reduction(partial(reduce_rows, "sum")),
    "prod": _reduction(partial(reduce_rows, "prod")),
    "min": _reduction(partial(reduce_rows, "min")),
    "max": _reduction(partial(reduce_rows, "max")),
    "any": _reduction(lambda x: reduce_rows("max", cast(x, "bool"))),
    "all": _reduction(lambda x: reduce_rows("min", cast(x, "bool"))),
    "mean": _reduction(mean),
    "var": _reduction(_var),
    "std": _reduction(lambda x, ddof: apply("sqrt", _var(x, ddof))),
    "argmin": _reduction(partial(_first, "min", "less_equal")),
    "argmax": _reduction(partial(_first, "max", "greater_equal")),
    "logsumexp": _reduction(_logsumexp),
    "cumsum": _along_axis(partial(p.scan_rows, "sum")),
    "cumprod": _along_axis(partial(p.scan_rows, "prod")),
    "cummax": _along_axis(partial(p.scan_rows, "max")),
    "softmax": _along_axis(softmax),
    "log_softmax": _along_axis(_log_softmax),
    "layernorm": _along_axis(layernorm),
    "rms_norm": _along_axis(_rms_norm),
}
