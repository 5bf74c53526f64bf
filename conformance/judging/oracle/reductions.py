"""Expectations for ops that combine the elements along axes: reductions, softmax and matmul."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...model.dtypes import FORMATS, Array
from ...model.graph import Node
from ...model.protocol import Profile
from ...numerics import sums
from ...numerics.bounds import OWN
from ...numerics.estimate import ErrorModel
from ...numerics.expected import Expected, as_operand, within
from ...numerics.precision import DOUBLE, precisely
from .elementwise import over_intervals

_SUMS = {"sum": sums.total, "prod": sums.product, "mean": sums.mean, "cumsum": sums.running_total}


def _mean(m: Any, x: Any, count: int) -> Any:
    return m.sum(x) / count


def _variance(m: Any, x: Any, count: int, ddof: int) -> Any:
    deviation = x - _mean(m, x, count)
    return _mean(m, deviation * deviation, count - ddof)


def _softmax(m: Any, x: Any, count: int) -> Any:
    weights = m.exp(x - m.max(x))
    return weights / m.sum(weights)


def _log_softmax(m: Any, x: Any, count: int) -> Any:
    shifted = x - m.max(x)
    return shifted - m.log(m.sum(m.exp(shifted)))


def _rms_norm(m: Any, x: Any, count: int, eps: float) -> Any:
    return x / m.sqrt(_mean(m, x * x, count) + eps)


# Each formula gives the answer in higher precision and, run on estimates, the bound.
_FORMULAS: dict[str, Callable[..., Any]] = {
    "var": _variance,
    "std": lambda m, x, count, ddof: m.sqrt(_variance(m, x, count, ddof)),
    "logsumexp": lambda m, x, count: m.max(x) + m.log(m.sum(m.exp(x - m.max(x)))),
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "layernorm": lambda m, x, count, eps: _rms_norm(m, x - _mean(m, x, count), count, eps),
    "rms_norm": _rms_norm,
}


def expect(node: Node, x: Expected, profile: Profile) -> Expected:
    """Lay the operand out as rows, work along each row, and put the results back in shape."""
    axis = node.attrs["axis"]
    axes = axis if isinstance(axis, tuple) else (axis,)
    shape = node.args[0].shape
    count = math.prod(shape[i] for i in axes)
    others = [n for i, n in enumerate(shape) if i not in axes]
    last = range(len(others), len(shape))
    rows = x.map(lambda a: np.moveaxis(a, axes, last).reshape(math.prod(others), count))

    if rows.is_float:
        m = ErrorModel(profile, node.args[0].dtype)
        rows = as_operand(rows, m)
        result = _along_float_rows(node, rows, m) if node.size else rows.map(np.ravel)
    else:
        result = _along_integer_rows(node, rows)

    if rows.free is not None:
        if node.op == "cumsum":
            result = result.freed(np.logical_or.accumulate(rows.free, axis=-1))
        else:
            keep = result.value.ndim == 2
            result = result.freed(np.asarray(rows.free.any(axis=-1, keepdims=keep)))
    if node.size == 0:
        return Expected.exactly(np.zeros(node.shape, node.dtype))
    if "keepdims" in node.attrs:
        return result.map(lambda a: a.reshape(node.shape))
    return result.map(lambda a: np.moveaxis(a.reshape(*others, count), -1, axis))


def _along_integer_rows(node: Node, rows: Expected) -> Expected:
    function = getattr(np, node.op)
    if node.op in ("min", "max", "any", "all") and rows.value.dtype == bool:
        parts = (rows.value, rows.low, rows.high)
        return Expected(*(function(part, axis=-1) for part in parts))
    result = Expected.exactly(function(rows.value, axis=-1).astype(node.dtype))
    unknown = rows.uncertain()
    if unknown is None:
        return result
    return result.freed(np.asarray(unknown.any(axis=-1, keepdims=node.op == "cumsum")))


def _along_float_rows(node: Node, rows: Expected, m: ErrorModel) -> Expected:
    if node.op in _SUMS:
        return _SUMS[node.op](rows.estimate(m))
    if node.op in _FORMULAS:
        return _by_formula(node, rows, m)
    if node.op in ("any", "all"):
        return _along_integer_rows(node, over_intervals(lambda x: Expected.exactly(x != 0), [rows]))
    if node.op in ("min", "max"):
        function = getattr(np, node.op)
        value, low, high = (function(x, axis=-1) for x in (rows.centre, rows.low, rows.high))
        return Expected(value, low, high, signed_zero=False)
    return _position(node, rows)


def _position(node: Node, rows: Expected) -> Expected:
    """argmin or argmax. It is open where an uncertain element could be the extreme, or not."""
    result = Expected.exactly(getattr(np, node.op)(rows.centre, axis=-1).astype(node.dtype))
    uncertain = rows.uncertain()
    if uncertain is None:
        return result
    low, high = (rows.low, rows.high) if node.op == "argmax" else (-rows.high, -rows.low)
    contenders = high >= low.max(axis=-1, keepdims=True)
    return result.freed((contenders.sum(axis=-1) > 1) & (contenders & uncertain).any(axis=-1))


def _by_formula(node: Node, rows: Expected, m: ErrorModel) -> Expected:
    attrs = {name: node.attrs[name] for name in ("ddof", "eps") if name in node.attrs}
    x = rows.centre
    formula = partial(_FORMULAS[node.op], count=x.shape[-1], **attrs)
    value, residual = formula(DOUBLE, x), None
    if m.dtype == "float64":
        plain, residual = ~np.isnan(value).any(axis=-1), np.zeros(value.shape)
        value[plain], residual[plain] = precisely(formula, x[plain])
    if node.op == "logsumexp":  # the shift makes NaN of an infinite maximum, which is the answer
        value = np.where(np.isinf(DOUBLE.max(x)), DOUBLE.max(x), value)

    def steps(model: ErrorModel, operand: Any) -> Any:
        return formula(model, replace(operand, m=model))

    tolerance = m.tolerance(steps, value, [rows.estimate(m)], may_overflow=False)
    if node.op == "layernorm":
        # However the mean of a nearly constant row rounds, the result's squares add up to n.
        tolerance = np.minimum(tolerance, np.abs(value) + 2 * math.sqrt(x.shape[-1]))
    result = within(value, residual, tolerance, m)
    return replace(result, signed_zero=False, rule=f"as its formula, sums in any order ({OWN})")


def expect_matmul(node: Node, x: Expected, y: Expected, profile: Profile) -> Expected:
    if x.value.ndim == 1:
        x = x.map(lambda a: a[None, :])
    if y.value.ndim == 1:
        y = y.map(lambda a: a[:, None])
    if node.dtype in FORMATS:
        m = ErrorModel(profile, node.args[0].dtype)
        x, y = as_operand(x, m), as_operand(y, m)
        result = sums.matrix_product(x.estimate(m), y.estimate(m), ErrorModel(profile, node.dtype))
    else:
        x, y = x.freed(x.uncertain()), y.freed(y.uncertain())
        result = Expected.exactly(x.value.astype(node.dtype) @ y.value.astype(node.dtype))

    def spread(free: Array | None, axis: int) -> Array | None:
        return None if free is None else np.asarray(free.any(axis=axis, keepdims=True))

    return result.freed(spread(x.free, -1), spread(y.free, -2)).map(lambda a: a.reshape(node.shape))
