"""The result of each sort of step in a trial (see `trials.py`). `model` must have a trial."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..graph.dtypes import ITEMSIZE, Array
from . import rounding
from .estimate import ErrorModel
from .precision import DOUBLE
from .trials import chance_of_repeat, norm


def rounded(value: Array, model: ErrorModel) -> Array:
    """A correctly rounded step."""
    assert model.trial
    nearest = rounding.nearest(value, model.format)
    if model.trial.leans and model.trial.amplitude == 1 and not model.relaxed:
        return flushed(nearest, model)
    size = np.minimum(model.ulp(value) / 2, np.abs(value))
    return flushed(model.trial.moved(value, np.where(nearest == value, 0, size)), model)


def approximated(value: Array, tolerance: Array, model: ErrorModel) -> Array:
    """A step that is within `tolerance`."""
    assert model.trial
    # 16-bit bounds reach a few percent, but real kernels stay near one rounding. The whole bound
    # is kept only for a shader's own float16 arithmetic, and for a profile that states bounds.
    is_native = model.relaxed and model.dtype == "float16"
    if ITEMSIZE[model.dtype] == 2 and not is_native and not model.profile.bounds:
        tolerance = np.clip(model.ulp(value) / 2, tolerance / 4, tolerance)
    return flushed(model.trial.moved(value, tolerance), model)


def flushed(value: Array, model: ErrorModel) -> Array:
    """Flushing is an error that leans, so only a leaning trial flushes."""
    assert model.trial
    if not (model.flushes and model.trial.leans and model.trial.amplitude):
        return value
    return np.where(np.abs(value) < model.format.smallest_normal, value * 0, value)


def computed(formula: Callable[..., Any], x: Array, model: ErrorModel) -> Array:
    """`formula(lib, x)`, with an error at each step."""
    lib = _Steps(model)
    return np.asarray(formula(lib, _Number(lib, x)).value)


class _Steps:
    """A formula's `lib`, in which each function has the error that the op of its name may have."""

    def __init__(self, model: ErrorModel) -> None:
        assert model.trial
        self._trial, self._model = model.trial, model

    def __getattr__(self, name: str) -> Callable[..., _Number]:
        return partial(self._step, name)

    def sum(self, x: _Number) -> _Number:
        terms, total = x.value, DOUBLE.sum(x.value)
        repeats = chance_of_repeat(terms)[..., None]
        size = self._trial.sum_error(terms.shape[-1], norm(terms, DOUBLE.sum), total, repeats)
        total = self._trial.moved(total, self._model.accumulator.roundoff * size)
        return _Number(self, rounded(total, self._model))

    def _step(self, name: str, *operands: Any) -> _Number:
        model = self._model
        values = [self._value_of(x) for x in operands]
        if (record := model.primitives.get(name)) is None or name == "where":
            return _Number(self, getattr(DOUBLE, name)(*values))
        value = np.asarray(record.evaluate(DOUBLE, *values))
        if (bound := record.bound(model.profile, model.dtype)).tolerance:
            value = approximated(value, bound.tolerance(model, value, *values), model)
        elif bound.rounds:
            value = rounded(value, model)
        return _Number(self, value)

    def _value_of(self, x: Any) -> Array:
        """A Python number is a constant, which the dtype may not hold."""
        if isinstance(x, _Number):
            return x.value
        if type(x) in (int, float) and abs(x) <= self._model.format.largest:
            return rounded(np.asarray(x, np.float64), self._model)
        return np.asarray(x)


class _Number(NDArrayOperatorsMixin):
    """An array in a formula, whose operators are steps too."""

    def __init__(self, lib: _Steps, value: Array) -> None:
        self._lib, self.value, self.shape = lib, value, value.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *operands: Any, **_: Any) -> _Number:
        return getattr(self._lib, ufunc.__name__)(*operands)  # type: ignore[no-any-return]
