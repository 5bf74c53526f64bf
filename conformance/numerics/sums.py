"""Expectations for float sums and products, which may go in any order.

The classical bound for n terms grows with n until it says nothing. But small integers add and
multiply without rounding in any order, and wherever the terms are such, the answer is demanded.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..graph.dtypes import Array
from . import rounding, trials
from .estimate import ErrorModel, Estimate
from .expected import Expected, correctly_rounded, within

_ANY_ORDER = "n u sum(abs(terms)) for any order, and exact on small integers (the classical bound)"
_PRODUCT = "n u abs(product) for any order, and exact on small integers (the classical bound)"


def is_whole(x: Estimate) -> bool:
    """Whether every element is exactly an integer."""
    sample = x.value.flat[:16]  # a quick way out for nearly all other data
    if x.error.any() or not (np.rint(sample) == sample).all():
        return False
    return bool((np.rint(x.value) == x.value).all())


def _running_sums(terms: Array) -> tuple[Array, Array]:
    """Running sums along the last axis, and what each has lost in float64."""
    sums = np.cumsum(terms, axis=-1)
    lost = np.zeros(terms.shape)
    lost[..., 1:] = rounding.sum_residual(sums[..., :-1], terms[..., 1:])
    return sums, np.cumsum(lost, axis=-1)


def precise_sum(terms: Array) -> tuple[Array, Array]:
    if terms.shape[-1] == 0:
        return terms.sum(axis=-1), terms.sum(axis=-1)
    sums, lost = _running_sums(terms)
    return sums[..., -1], lost[..., -1]


def _normalised(value: Array, lost: Array | None) -> tuple[Array, Array | None]:
    if lost is None:
        return np.asarray(value), None
    return np.asarray(value + lost), rounding.sum_residual(value, lost)


def settle(value: Array, lost: Array | None, error: Array, model: ErrorModel) -> Expected:
    """Accept an accumulator within `error` of the answer, rounded once more to the dtype.

    The answer is `value + lost`. Where the error is not finite, nothing is demanded.
    """
    value, residual = _normalised(value, lost)
    if not error.any():
        result = correctly_rounded(value, residual, model)
    elif model.trial:
        result = correctly_rounded(model.trial.moved(value, error), None, model)
    else:
        last_rounding = model.ulp(np.abs(value) + error) * (1 if model.relaxed else 0.5)
        result = within(value, residual, error + last_rounding, model)
    result = result.with_unchecked(np.asarray(~np.isfinite(error)))
    return replace(result, signed_zero=False, rule=_ANY_ORDER)


def accumulation_error(
    count: Array | int,
    magnitude: Array,
    whole: bool,
    accumulator: ErrorModel,
    in_trial: Callable[[trials.Trial], Array] | None = None,
) -> Array:
    """The error of adding `count` terms, whose finite magnitudes add up to `magnitude`.

    `whole` says that the terms are integers. `in_trial` gives a trial's error, in roundoffs.
    """
    if whole and (magnitude <= 2.0**accumulator.format.precision).all():
        return np.zeros(magnitude.shape)
    size = count * magnitude
    if accumulator.trial and in_trial:
        size = np.fmin(size, in_trial(accumulator.trial))
    error = accumulator.roundoff * size + count * accumulator.underflow
    may_overflow = magnitude + error > accumulator.format.largest  # in some order of summing
    return np.where(may_overflow, np.inf, error)


def magnitudes(x: Estimate) -> Array:
    """The greatest that each finite element may have."""
    sizes = np.abs(rounding.finite_or_zero(x.value))
    return sizes + x.error if x.error.ndim else sizes


def may_be_zero(x: Estimate) -> Array:
    """Where an element may or may not be zero, so that an infinity times it has no one answer."""
    return np.asarray((x.error > 0) & (x.error >= np.abs(x.value)))


def _sum_error(x: Estimate, value: Array, count: Array | int, add: Callable[..., Array]) -> Array:
    """`add` sums along the last axis as the op does, and keeps that axis."""

    def in_trial(trial: trials.Trial) -> Array:
        repeats = trials.chance_of_repeat(x.value)[..., None]
        return trial.sum_error(count, trials.norm(x.value, add), value, repeats)

    magnitude = add(magnitudes(x))
    error = accumulation_error(count, magnitude, is_whole(x), x.model.accumulator, in_trial)
    return error + add(x.error) if x.error.ndim else error


def _sum_of(x: Estimate) -> tuple[Array, Array | None, Array]:
    terms, add = x.value, partial(np.sum, axis=-1, keepdims=True)
    value, lost = precise_sum(terms) if x.model.dtype == "float64" else (terms.sum(axis=-1), None)
    return value, lost, _sum_error(x, value[..., None], terms.shape[-1], add)[..., 0]


def total(x: Estimate) -> Expected:
    return settle(*_sum_of(x), x.model)


def mean(x: Estimate) -> Expected:
    model, count = x.model, x.value.shape[-1]
    value, lost, error = _sum_of(x)
    value, residual = _normalised(value, lost)
    overflows = np.isinf(error)
    if model.trial:
        value, error = model.trial.moved(value, error), np.zeros(())
    if residual is not None:
        residual = rounding.quotient_residual(value, np.asarray(float(count))) + residual / count
    answer = np.asarray(value / count)
    # The accumulator is divided, or multiplied by a rounded 1 / n, before it is narrowed.
    wide = model.accumulator
    quotient = Estimate(wide, value, error) / count
    tolerance = np.fmax(model.rounded(answer, quotient.error).error, 3 * model.ulp(answer))
    result = within(answer, residual, tolerance, model).with_unchecked(overflows)
    return replace(result, signed_zero=False, rule=f"a division after {_ANY_ORDER}")


def running_total(x: Estimate) -> Expected:
    model, terms = x.model, x.value
    value, lost = (
        _running_sums(terms) if model.dtype == "float64" else (terms.cumsum(axis=-1), None)
    )
    counts = np.arange(1, terms.shape[-1] + 1)
    return settle(value, lost, _sum_error(x, value, counts, partial(np.cumsum, axis=-1)), model)


def _product_extremes(factors: Array, multiply: Callable[..., Array]) -> tuple[Array, Array]:
    """The greatest and least magnitudes that any order of multiplying can meet."""
    sizes = np.where(np.isfinite(factors) & (factors != 0), np.abs(factors), 1.0)
    return multiply(np.maximum(sizes, 1), axis=-1), multiply(np.minimum(sizes, 1), axis=-1)


def product(x: Estimate) -> Expected:
    model, factors = x.model, x.value
    value, lost = np.asarray(factors.prod(axis=-1)), None
    if model.dtype == "float64" and factors.shape[-1]:
        running = np.cumprod(factors, axis=-1)
        steps = rounding.product_residual(running[..., :-1], factors[..., 1:]) / running[..., 1:]
        value = running[..., -1]
        lost = rounding.finite_or_zero(value * steps.sum(axis=-1))
    greatest, least = _product_extremes(factors, np.prod)
    if is_whole(x) and (greatest <= 2.0**model.format.precision).all():
        return settle(value, lost, np.zeros(()), model)
    relative = np.where(x.error > 0, x.error / np.abs(factors), 0)
    growth = np.expm1(relative.sum(axis=-1) + factors.shape[-1] * model.roundoff)
    leaves_range = (greatest * (1 + growth) > model.format.largest) | (
        least < model.format.smallest_normal
    )
    leaves_range |= np.isinf(factors).any(axis=-1) & may_be_zero(x).any(axis=-1)
    result = settle(value, lost, np.abs(rounding.finite_or_zero(value)) * growth, model)
    return replace(result, rule=_PRODUCT).with_unchecked(leaves_range)


def running_product(x: Estimate) -> Expected:
    model, value, residual = x.model, np.cumprod(x.value, axis=-1), None
    if model.dtype == "float64":
        lost = np.zeros(value.shape)
        lost[:, 1:] = rounding.product_residual(value[:, :-1], x.value[:, 1:]) / value[:, 1:]
        residual = rounding.finite_or_zero(value * lost.cumsum(axis=-1))
    greatest, least = _product_extremes(x.value, np.cumprod)
    is_exact = np.logical_and.accumulate(np.rint(x.value) == x.value, axis=-1)
    is_exact &= greatest <= 2.0**model.format.precision
    roundings = np.where(is_exact, 0, np.arange(value.shape[-1]))
    carried = np.where(x.error > 0, x.error / np.abs(x.value), 0).cumsum(axis=-1)
    growth = np.expm1(carried + roundings * model.roundoff)
    leaves_range = ~(greatest * (1 + growth) <= model.format.largest)
    leaves_range |= least < model.format.smallest_normal
    leaves_range |= np.isinf(value) & np.logical_or.accumulate(may_be_zero(x), axis=-1)
    result = within(value, residual, np.abs(rounding.finite_or_zero(value)) * growth, model)
    return replace(result, signed_zero=False, rule=_PRODUCT).with_unchecked(leaves_range)
