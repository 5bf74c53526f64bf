"""The reductions, softmax and the normalisations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..graph.dtypes import DTYPES, FLOATS, NUMBERS, Array
from ..numerics import rounding, sums
from ..numerics.estimate import ErrorModel, Estimate
from ..numerics.expected import Expected
from ..numerics.intervals import over_intervals
from ..numerics.precision import DOUBLE
from . import signatures
from .kinds.reduction import FloatRule, Reduction, across_interval, by_formula


def _on_estimates(function: Callable[[Estimate], Expected]) -> FloatRule:
    return lambda rows, model: function(rows.estimate(model))


def _sum_extremes(rows: Array, total: Callable[..., Any] = np.sum) -> tuple[Array, Array]:
    return total(np.minimum(rows, 0), axis=-1), total(np.maximum(rows, 0), axis=-1)


def _product_extremes(rows: Array) -> tuple[Array, Array]:
    return np.zeros(()), np.maximum(np.abs(rows), 1).prod(axis=-1)


def _extreme(name: str, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        result = across_interval(function, rows)
        if not model.relaxed:
            return result
        # WGSL lets min and max of two subnormals be either.
        least = model.format.smallest_normal
        open_ended = (np.abs(result.value) < least)[:, None] & (np.abs(rows.value) < least)
        candidates = np.where(open_ended, rows.value, result.value[:, None])
        return result.widened_to(candidates.min(axis=-1)).widened_to(candidates.max(axis=-1))

    return Reduction(
        name,
        "reduce",
        "NaN if any element is",
        DTYPES,
        signatures.filled_reduction,
        floats=on_floats,
        integers=function,
        monotonic=True,
        parts=parts,
    )


def _logical(name: str, meaning: str, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        return across_interval(function, over_intervals(lambda x: Expected.exactly(x != 0), [rows]))

    return Reduction(
        name,
        "reduce",
        meaning,
        DTYPES,
        signatures.logical_reduction,
        floats=on_floats,
        integers=function,
        monotonic=True,
        parts=parts,
    )


def _position(name: str, greatest: bool, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        """It is open where an uncertain element could be the extreme, or not."""
        result = Expected.exactly(function(rows.centre, axis=-1).astype("int32"))
        if (uncertain := rows.uncertain()) is None:
            return result
        low, high = (rows.low, rows.high) if greatest else (-rows.high, -rows.low)
        contenders = high >= low.max(axis=-1, keepdims=True)
        return result.with_unchecked(
            (contenders.sum(axis=-1) > 1) & (contenders & uncertain).any(axis=-1)
        )

    meaning = f"the first {'greatest' if greatest else 'least'} element or NaN, as int32"
    return Reduction(
        name,
        "reduce",
        meaning,
        DTYPES,
        signatures.arg_reduction,
        floats=on_floats,
        integers=function,
        parts=parts,
    )


def _mean(lib: Any, x: Any, ddof: int = 0) -> Any:
    return lib.sum(x) / (x.shape[-1] - ddof)


def _variance(lib: Any, x: Any, ddof: int) -> Any:
    deviation = x - _mean(lib, x)
    return _mean(lib, deviation * deviation, ddof)


def _logsumexp(lib: Any, x: Any) -> Any:
    return lib.max(x) + lib.log(lib.sum(lib.exp(x - lib.max(x))))


def _infinite_maximum(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    """The shift makes NaN of an infinite maximum, which is itself the answer."""
    return np.where(np.isinf(DOUBLE.max(x)), DOUBLE.max(x), answer), tolerance


def _softmax(lib: Any, x: Any) -> Any:
    weights = lib.exp(x - lib.max(x))
    return weights / lib.sum(weights)


def _log_softmax(lib: Any, x: Any) -> Any:
    shifted = x - lib.max(x)
    return shifted - lib.log(lib.sum(lib.exp(shifted)))


def _rms_norm(lib: Any, x: Any, eps: float) -> Any:
    return x / lib.sqrt(_mean(lib, x * x) + eps)


def _layernorm(lib: Any, x: Any, eps: float) -> Any:
    return _rms_norm(lib, x - _mean(lib, x), eps)


def _of_squares(rule: FloatRule) -> FloatRule:
    """A row has no right answer if the sum of its squares overflows, as it does in any library."""

    def checked(rows: Expected, model: ErrorModel, **attrs: Any) -> Expected:
        x = rounding.finite_or_zero(rows.centre)
        overflows = DOUBLE.sum(x * x) > model.accumulator.format.largest
        return rule(rows, model, **attrs).with_unchecked(overflows)

    return checked


def _unit_variance(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    """However the mean of a nearly constant row rounds, the result's squares add up to n."""
    return answer, np.minimum(tolerance, np.abs(answer) + 2 * math.sqrt(x.shape[-1]))


_summing = partial(Reduction, adds=True)

REDUCTIONS = [
    _summing(
        "sum",
        "reduce",
        "integers wrap",
        NUMBERS,
        signatures.reduction,
        floats=_on_estimates(sums.total),
        integers=np.sum,
        extremes=_sum_extremes,
        parts="add",
    ),
    Reduction(
        "prod",
        "reduce",
        "integers wrap",
        NUMBERS,
        signatures.reduction,
        floats=_on_estimates(sums.product),
        integers=np.prod,
        extremes=_product_extremes,
        parts="multiply",
    ),
    _extreme("min", parts="max minimum"),
    _extreme("max", parts="maximum"),
    _summing(
        "mean",
        "reduce",
        "sum / n",
        FLOATS,
        signatures.filled_reduction,
        floats=_on_estimates(sums.mean),
        parts="sum divide",
    ),
    _summing(
        "var",
        "reduce",
        "sum((x - mean)^2) / (n - ddof)",
        FLOATS,
        signatures.variance,
        floats=_of_squares(by_formula(_variance)),
        parts="mean subtract square",
    ),
    _summing(
        "std",
        "reduce",
        "sqrt(var)",
        FLOATS,
        signatures.variance,
        floats=_of_squares(by_formula(lambda lib, x, ddof: lib.sqrt(_variance(lib, x, ddof)))),
        parts="var sqrt",
    ),
    _logical("any", "whether any element is not zero", parts="max logical_or"),
    _logical("all", "whether no element is zero", parts="min logical_and"),
    _position("argmin", greatest=False, parts="argmax min"),
    _position("argmax", greatest=True, parts="max equal"),
    _summing(
        "cumsum",
        "reduce",
        "inclusive running sums",
        NUMBERS,
        signatures.along_axis,
        floats=_on_estimates(sums.running_total),
        integers=np.cumsum,
        extremes=partial(_sum_extremes, total=np.cumsum),
        running=True,
        parts="sum",
    ),
    _summing(
        "logsumexp",
        "reduce",
        "log(sum(exp(x))), without overflow",
        FLOATS,
        signatures.filled_reduction,
        floats=by_formula(_logsumexp, _infinite_maximum),
        parts="max subtract exp sum log",
    ),
]

NORMALISATIONS = [
    _summing(
        "softmax",
        "softmax",
        "exp(x - max) / sum(exp(x - max))",
        FLOATS,
        signatures.along_axis,
        floats=by_formula(_softmax),
        parts="max subtract exp sum divide",
    ),
    _summing(
        "log_softmax",
        "softmax",
        "x - max - log(sum(exp(x - max)))",
        FLOATS,
        signatures.along_axis,
        floats=by_formula(_log_softmax),
        parts="logsumexp softmax",
    ),
    _summing(
        "layernorm",
        "softmax",
        "(x - mean) / sqrt(var + eps)",
        FLOATS,
        signatures.normalisation,
        floats=_of_squares(by_formula(_layernorm, _unit_variance)),
        parts="var rsqrt",
    ),
    Reduction(
        "rms_norm",
        "softmax",
        "x / sqrt(mean(x^2) + eps)",
        FLOATS,
        signatures.normalisation,
        floats=_of_squares(by_formula(_rms_norm)),
        parts="mean square rsqrt",
    ),
]
