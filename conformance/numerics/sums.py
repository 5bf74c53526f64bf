"""Expectations for float sums, products and matrix products, which may go in any order.

The classical bound for n terms grows with n until it says nothing. But small integers add and
multiply without rounding in any order, and wherever the terms are such, the answer is demanded.
"""

from dataclasses import replace

import numpy as np

from ..graph.dtypes import Array
from . import rounding
from .estimate import ErrorModel, Estimate
from .expected import Expected, correctly_rounded, within

_ANY_ORDER = "n u sum(abs(terms)) for any order, and exact on small integers (the classical bound)"
_PRODUCTS_AT_ONCE = 2**20


def _is_whole(x: Estimate) -> bool:
    sample = x.value.flat[:16]  # settles it for nearly all data that is not
    if x.error.any() or not (np.rint(sample) == sample).all():
        return False
    return bool((np.rint(x.value) == x.value).all())


def _running_sums(terms: Array) -> tuple[Array, Array]:
    """Running sums along the last axis, and what each has lost in float64."""
    sums = np.cumsum(terms, axis=-1)
    lost = np.zeros(terms.shape)
    lost[..., 1:] = rounding.sum_residual(sums[..., :-1], terms[..., 1:])
    return sums, np.cumsum(lost, axis=-1)


def _precise_sum(terms: Array) -> tuple[Array, Array]:
    if terms.shape[-1] == 0:
        return terms.sum(axis=-1), terms.sum(axis=-1)
    sums, lost = _running_sums(terms)
    return sums[..., -1], lost[..., -1]


def _normalised(value: Array, lost: Array | None) -> tuple[Array, Array | None]:
    if lost is None:
        return np.asarray(value), None
    return np.asarray(value + lost), rounding.sum_residual(value, lost)


def _settle(value: Array, lost: Array | None, error: Array, model: ErrorModel) -> Expected:
    """Accept an accumulator within `error` of the answer, rounded once more to the dtype."""
    value, residual = _normalised(value, lost)
    if not error.any():
        result = correctly_rounded(value, residual, model)
    else:
        last_rounding = model.ulp(np.abs(value) + error) * (1 if model.relaxed else 0.5)
        result = within(value, residual, error + last_rounding, model)
    return replace(result, signed_zero=False, rule=_ANY_ORDER)


def _accumulation_error(
    count: Array | int, magnitude: Array, total: Array, whole: bool, model: ErrorModel
) -> Array:
    """`magnitude` is the sum of the finite terms' magnitudes."""
    accumulator = model.accumulator.format
    if whole and (magnitude <= 2.0**accumulator.precision).all():
        return np.zeros(magnitude.shape)
    error = model.summation_error(count, magnitude, total)
    return np.where(magnitude + error > accumulator.largest, np.inf, error)  # in some order


def _magnitudes(x: Estimate) -> Array:
    magnitudes = np.abs(rounding.finite_or_zero(x.value))
    return magnitudes + x.error if x.error.ndim else magnitudes


def _sum_of(x: Estimate) -> tuple[Array, Array | None, Array]:
    model, terms = x.model, x.value
    value, lost = _precise_sum(terms) if model.dtype == "float64" else (terms.sum(axis=-1), None)
    magnitude = np.asarray(_magnitudes(x).sum(axis=-1))
    error = _accumulation_error(terms.shape[-1], magnitude, value, _is_whole(x), model)
    return value, lost, np.asarray(error + (x.error.sum(axis=-1) if x.error.ndim else 0))


def total(x: Estimate) -> Expected:
    value, lost, error = _sum_of(x)
    return _settle(value, lost, error, x.model).with_unchecked(np.isinf(error))


def mean(x: Estimate) -> Expected:
    model, count = x.model, x.value.shape[-1]
    value, lost, error = _sum_of(x)
    value, residual = _normalised(value, lost)
    if residual is not None:
        residual = rounding.quotient_residual(value, np.asarray(float(count))) + residual / count
    answer = np.asarray(value / count)
    # The accumulator is divided, or multiplied by a rounded 1 / n, before it is narrowed.
    wide = model.accumulator
    quotient = Estimate(wide, value, error) / count
    tolerance = np.fmax(model.rounded(answer, quotient.error).error, 3 * model.ulp(answer))
    result = within(answer, residual, tolerance, model).with_unchecked(np.isinf(error))
    return replace(result, signed_zero=False, rule=f"a division after {_ANY_ORDER}")


def running_total(x: Estimate) -> Expected:
    model, terms = x.model, x.value
    value, lost = (
        _running_sums(terms) if model.dtype == "float64" else (terms.cumsum(axis=-1), None)
    )
    counts = np.arange(1, terms.shape[-1] + 1)
    error = _accumulation_error(counts, _magnitudes(x).cumsum(axis=-1), value, _is_whole(x), model)
    error = error + (x.error.cumsum(axis=-1) if x.error.ndim else 0)
    return _settle(value, lost, error, model).with_unchecked(np.isinf(error))


def product(x: Estimate) -> Expected:
    model, factors = x.model, x.value
    value, lost = np.asarray(factors.prod(axis=-1)), None
    if model.dtype == "float64" and factors.shape[-1]:
        running = np.cumprod(factors, axis=-1)
        steps = rounding.product_residual(running[..., :-1], factors[..., 1:]) / running[..., 1:]
        value = running[..., -1]
        lost = rounding.finite_or_zero(value * steps.sum(axis=-1))
    sizes = np.where(np.isfinite(factors) & (factors != 0), np.abs(factors), 1.0)
    greatest, least = np.maximum(sizes, 1).prod(axis=-1), np.minimum(sizes, 1).prod(axis=-1)
    if _is_whole(x) and (greatest <= 2.0**model.format.precision).all():
        return _settle(value, lost, np.zeros(()), model)
    relative = np.where(x.error > 0, x.error / np.abs(factors), 0)
    growth = np.expm1(relative.sum(axis=-1) + factors.shape[-1] * model.roundoff)
    leaves_range = (greatest * (1 + growth) > model.format.largest) | (
        least < model.format.smallest_normal
    )
    result = _settle(value, lost, np.abs(rounding.finite_or_zero(value)) * growth, model)
    rule = "n u abs(product) for any order, and exact on small integers (the classical bound)"
    return replace(result, rule=rule).with_unchecked(leaves_range)


def matrix_product(x: Estimate, y: Estimate, model: ErrorModel) -> Expected:
    """Both have at least two axes. Products may round to their dtype. `model` is the result's."""
    count = x.value.shape[-1]
    finite = np.isfinite(x.value).all() and np.isfinite(y.value).all()
    if model.dtype == "float64" or not finite:  # a BLAS may skip a zero, and so lose 0 * inf
        value, lost = _precise_matmul(x.value, y.value)
    else:
        value, lost = x.value @ y.value, None
    x_size, y_size = _magnitudes(x), _magnitudes(y)
    magnitude = x_size @ y_size
    largest_product = x_size.max(initial=0) * y_size.max(initial=0)
    whole = _is_whole(x) and _is_whole(y) and largest_product <= 2.0**x.model.format.precision
    error = _accumulation_error(count, magnitude, value, whole, model)
    if not whole:
        error = error + x.model.roundoff * magnitude + count * x.model.underflow
    if x.error.ndim:
        error = error + x.error @ y_size
    if y.error.ndim:
        error = error + x_size @ y.error
    return _settle(value, lost, error, model).with_unchecked(~np.isfinite(error))


def _precise_matmul(x: Array, y: Array) -> tuple[Array, Array]:
    rows, columns = x[..., :, None, :], np.swapaxes(y, -1, -2)[..., None, :, :]
    shape = np.broadcast_shapes(rows.shape, columns.shape)
    value, lost = np.zeros(shape[:-1]), np.zeros(shape[:-1])
    step = max(1, _PRODUCTS_AT_ONCE * shape[-3] // max(1, int(np.prod(shape))))
    for start in range(0, shape[-3], step):
        some = rows[..., start : start + step, :, :]
        sums, sums_lost = _precise_sum(some * columns)
        value[..., start : start + step, :] = sums
        products_lost = rounding.product_residual(some, columns).sum(axis=-1)
        lost[..., start : start + step, :] = sums_lost + products_lost
    return value, lost
