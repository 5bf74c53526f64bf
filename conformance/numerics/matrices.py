"""The expectation for a float matrix product, computed as the profile's `products` say."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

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
    finite = np.isfinite(x.value).all() and np.isfinite(y.value).all()
    if model.dtype == "float64" and (model.is_precise or not finite):
        value, lost = _precise_matmul(x.value, y.value)
    elif finite:
        value, lost = x.value @ y.value, None
    else:  # a BLAS may skip a zero, and so lose 0 * inf
        value, lost = np.einsum("...ij,...jk->...ik", x.value, y.value), None

    if own.trial is None:
        error = sums.accumulation_error(count, magnitude, whole, accumulator)
        error = error if whole else error + own.roundoff * magnitude + count * own.underflow
    else:
        terms = _Terms(x_size, y_size, magnitude, rounding.finite_or_zero(value))
        in_trial = partial(_accumulation_in_trial, terms, x.value, y.value, accumulator, products)
        error = sums.accumulation_error(count, magnitude, whole, accumulator, in_trial)
        error = error if whole else error + _rounding_in_trial(terms, own, own.trial)
    if x.error.ndim:
        error = error + x.error @ y_size
    if y.error.ndim:
        error = error + x_size @ y.error
    if not finite:
        undecided = np.isinf(x.value) @ sums.may_be_zero(y)
        undecided |= sums.may_be_zero(x) @ np.isinf(y.value)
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


def _accumulator(model: ErrorModel, operand: str, products: Products) -> ErrorModel:
    accumulator = model.of(model.accumulator.dtype)
    if (bits := products.accumulator_bits) == FORMATS[operand].precision:
        accumulator = model.of(operand)  # with its range, too
    elif bits:
        accumulator.format = replace(accumulator.format, precision=bits)
    truncates = products.rounding == "truncate" or model.relaxed
    accumulator.roundoff = accumulator.format.epsilon / (1 if truncates else 2)
    return accumulator


@dataclass(frozen=True)
class _Terms:
    """What a trial needs to know of the products in each element of the result."""

    x_size: Array
    y_size: Array
    magnitude: Array
    total: Array

    @property
    def count(self) -> int:
        return int(self.x_size.shape[-1])

    @cached_property
    def norm(self) -> Array:
        norm = np.sqrt(np.square(self.x_size) @ np.square(self.y_size))
        # These limits matter where the squares leave the range of float64.
        least = self.magnitude / math.sqrt(self.count or 1)
        return np.asarray(np.fmax(np.fmin(norm, self.magnitude), least))

    @cached_property
    def repeats(self) -> Array:
        """A product repeats only if both factors do, so one operand often settles it."""
        rows = trials.chance_of_repeat(self.x_size)[..., None]
        if rows.max(initial=0) * self.count < 1 / 2:
            return rows
        return rows * trials.chance_of_repeat(np.swapaxes(self.y_size, -1, -2))[..., None, :]


def _rounding_in_trial(terms: _Terms, model: ErrorModel, trial: trials.Trial) -> Array:
    """The size of the error from rounding each product."""
    # Errors that all have their term's sign cancel as the terms do.
    one_sided = np.abs(terms.total) * trial.leans
    share = rounding.finite_or_zero(one_sided / terms.magnitude)
    underflow = model.underflow * (math.sqrt(terms.count) + terms.count * share) / 2
    if trial.leans:
        # Where few products are distinct, every element of the result has the same errors.
        shared = terms.magnitude * np.minimum(2 * np.sqrt(terms.repeats), 1.4)
        size = shared + one_sided * model.relaxed
    else:
        size = terms.norm * np.sqrt(1 + terms.count * terms.repeats)
    half_ulp = 0.36 * model.format.epsilon  # relative to the value, on average
    return np.asarray(half_ulp * size + np.minimum(underflow, terms.magnitude))


def _accumulation_in_trial(
    terms: _Terms,
    x: Array,
    y: Array,
    accumulator: ErrorModel,
    products: Products,
    trial: trials.Trial,
) -> Array:
    """In units of the accumulator's roundoff."""
    count = terms.count
    # Terms that are smaller than the sum's ULP are lost, however the accumulator rounds.
    if products.rounding != "nearest" or count * accumulator.roundoff > 1 / 8:
        return trial.sum_error(count, terms.norm, terms.total, terms.repeats)
    if trial.leans:  # only repeated terms can round the same way
        return np.asarray(count * np.sqrt(terms.repeats) * (terms.norm + np.abs(terms.total)) / 2)
    ends = [count * quarter // 4 for quarter in (1, 2, 3, 4)]
    peak = np.max([np.abs(x[..., :end] @ y[..., :end, :]) for end in ends], axis=0)
    return np.asarray(np.sqrt(count * (1 + count * terms.repeats)) * (terms.norm + peak) / 2)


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
