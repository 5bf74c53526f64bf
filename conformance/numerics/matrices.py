"""The expectation for a float matrix product, computed as the profile's `products` say."""

import math
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..graph.profile import Products
from . import rounding, sums, trials
from .estimate import ErrorModel, Estimate
from .expected import Expected

_PRODUCTS_AT_ONCE = 2**20


def matrix_product(x: Estimate, y: Estimate, model: ErrorModel, products: Products) -> Expected:
    """Both have at least two axes. `model` is the result's."""
    count, accumulator = x.value.shape[-1], _accumulator(model, x.model.dtype, products)
    is_described = products.accumulator_bits or products.rounding
    own = model.of(accumulator.dtype) if is_described else x.model  # the products'
    x, y = _as_read(x, products), _as_read(y, products)
    x_size, y_size = sums.magnitudes(x), sums.magnitudes(y)
    magnitude = x_size @ y_size
    largest_product = x_size.max(initial=0) * y_size.max(initial=0)
    whole = sums.is_whole(x) and sums.is_whole(y) and largest_product <= 2.0**own.format.precision
    if own.trial and not whole and own.roundoff > accumulator.roundoff:  # else it is negligible
        x, y = _with_product_error(x, own.trial), _with_product_error(y, own.trial)

    finite = np.isfinite(x.value).all() and np.isfinite(y.value).all()
    # A BLAS may skip a zero, and so lose 0 * inf.
    if (model.dtype == "float64" and model.is_precise) or not finite:
        value, lost = _precise_matmul(x.value, y.value)
    else:
        value, lost = x.value @ y.value, None

    error = sums.accumulation_error(
        count,
        magnitude,
        whole,
        accumulator,
        lambda trial: _error_in_trial(x.value, y.value, value, trial, accumulator, products),
    )
    if own.trial and not whole:
        # Products that underflow lose what has their sign, so those losses cancel as they do.
        one_sided = rounding.finite_or_zero(np.abs(value) / magnitude) * own.trial.leans
        lost_products = own.underflow * (math.sqrt(count) + count * one_sided) / 2
        error = error + np.minimum(lost_products, magnitude)
    elif not whole:
        error = error + own.roundoff * magnitude + count * own.underflow
    if x.error.ndim:
        error = error + x.error @ y_size
    if y.error.ndim:
        error = error + x_size @ y.error
    if not finite:
        undecided = np.isinf(x.value) @ sums.may_be_zero(y) | sums.may_be_zero(x) @ np.isinf(
            y.value
        )
        error = np.where(undecided, np.inf, error)
    return sums.settle(value, lost, error, model)


def _as_read(x: Estimate, products: Products) -> Estimate:
    """An operand that is cut to `operand_bits` may go to either neighbour."""
    if (products.operand_bits or 53) >= x.model.format.precision:
        return x
    narrow = replace(x.model.format, precision=products.operand_bits or 53)
    is_kept = (rounding.nearest(x.value, narrow) == x.value) & (x.error == 0)
    gap = np.where(is_kept, 0, rounding.ulp(np.abs(x.value) + x.error, narrow))
    gap = np.where(np.isfinite(x.value), gap, 0)
    if x.model.trial:
        return Estimate(x.model, x.model.trial.moved(x.value, gap / 2), x.error)
    return Estimate(x.model, x.value, x.error + gap)


def _with_product_error(x: Estimate, trial: trials.Trial) -> Estimate:
    """Half of each product's rounding, put on an operand so that no product need be formed."""
    if trial.leans and not x.model.relaxed:
        return x
    size = np.abs(x.value) * x.model.format.epsilon / 4
    return Estimate(x.model, trial.moved(x.value, size), x.error)


def _accumulator(model: ErrorModel, operand: str, products: Products) -> ErrorModel:
    accumulator = model.of(model.accumulator.dtype)
    if (bits := products.accumulator_bits) == FORMATS[operand].precision:
        accumulator = model.of(operand)  # with its range, too
    elif bits:
        accumulator.format = replace(accumulator.format, precision=bits)
    truncates = products.rounding == "truncate" or model.relaxed
    accumulator.roundoff = accumulator.format.epsilon / (1 if truncates else 2)
    return accumulator


def _error_in_trial(
    x: Array,
    y: Array,
    total: Array,
    trial: trials.Trial,
    accumulator: ErrorModel,
    products: Products,
) -> Array:
    """In units of the accumulator's roundoff."""
    count, x, y = x.shape[-1], rounding.finite_or_zero(x), rounding.finite_or_zero(y)
    x_scale, y_scale = (np.abs(each).max(initial=2.0**-1022) for each in (x, y))
    norm = np.sqrt(np.square(x / x_scale) @ np.square(y / y_scale)) * x_scale * y_scale
    norm = np.where(norm > 0, norm, np.inf)  # the squares may have underflowed
    columns = trials.chance_of_repeat(np.swapaxes(y, -1, -2))
    repeats = trials.chance_of_repeat(x)[..., None] * columns[..., None, :]
    # Terms that are smaller than the sum's ULP are lost, however the accumulator rounds.
    if products.rounding != "nearest" or count * accumulator.roundoff > 1 / 8:
        return trial.sum_error(count, norm, total, repeats)
    if trial.leans:
        return np.zeros(())
    ends = [count * quarter // 4 for quarter in (1, 2, 3, 4)]
    peak = np.max([np.abs(x[..., :end] @ y[..., :end, :]) for end in ends], axis=0)
    return np.asarray(np.sqrt(count * (1 + count * repeats)) * (norm + peak) / 2)


def _precise_matmul(x: Array, y: Array) -> tuple[Array, Array]:
    rows, columns = x[..., :, None, :], np.swapaxes(y, -1, -2)[..., None, :, :]
    shape = np.broadcast_shapes(rows.shape, columns.shape)
    value, lost = np.zeros(shape[:-1]), np.zeros(shape[:-1])
    step = max(1, _PRODUCTS_AT_ONCE * shape[-3] // max(1, math.prod(shape)))
    for start in range(0, shape[-3], step):
        some = rows[..., start : start + step, :, :]
        totals, totals_lost = sums.precise_sum(some * columns)
        value[..., start : start + step, :] = totals
        products_lost = rounding.product_residual(some, columns).sum(axis=-1)
        lost[..., start : start + step, :] = totals_lost + products_lost
    return value, lost
