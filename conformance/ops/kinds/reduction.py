"""Ops that combine the elements along axes, which the oracle lays out as the rows of a matrix."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...graph.dtypes import FORMATS, Array
from ...graph.node import Node
from ...numerics import trial_steps
from ...numerics.bounds import OWN
from ...numerics.estimate import ErrorModel, Estimate
from ...numerics.expected import Expected, as_operand, within
from ...numerics.precision import DOUBLE, precisely
from ..crops import Box, Crop, Cropper, InnerRanges, crop_alike, whole
from ..options import AXES, AXIS, EPSILONS, flag
from ..record import Context, Op
from .elementwise import overflows

FloatRule = Callable[..., Expected]  # of (rows, model, **attributes other than axis and keepdims)

_DDOF = {"": 0, "ddof1": 1, "ddof2": 2}  # a flag for "unbiased" cannot hold the last
_OPTIONS = {"keepdims": flag("keepdims"), "ddof": _DDOF, "eps": EPSILONS}


def reduced_axes(node: Node) -> tuple[int, ...]:
    axis = node.attrs["axis"]
    return axis if isinstance(axis, tuple) else (axis,)


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    if "keepdims" not in node.attrs:
        return crop_alike(node, box, inner)
    reduced = reduced_axes(node)
    kept = (w for axis, w in enumerate(box) if not (node.attrs["keepdims"] and axis in reduced))
    windows = enumerate(whole(node.args[0]))
    return [tuple(inner.get(a, w) if a in reduced else next(kept) for a, w in windows)], {}


@dataclass(frozen=True, kw_only=True)
class Reduction(Op):
    """An op with the attribute `axis`. One without `keepdims` gives a whole row for each row."""

    floats: FloatRule | None = None  # see `by_formula`
    integers: Callable[..., Any] | None = None  # a function such as np.sum, called with axis=-1
    # From the rows in float64: the least and greatest values that any order can meet on the way.
    extremes: Callable[[Array], tuple[Array, Array]] | None = None
    monotonic: bool = False  # whether raising a bool element can only raise the result
    running: bool = False  # whether each element of the result depends only on those before it
    crop: Cropper = _crop
    cost: Callable[[Node], int] = lambda node: node.args[0].size
    inner_axes: Callable[[Node], Sequence[int]] = lambda node: (
        reduced_axes(node) if "keepdims" in node.attrs else ()
    )

    def __post_init__(self) -> None:
        for dtype in self.dtypes:
            rule = "floats" if dtype in FORMATS else "integers"
            if getattr(self, rule) is None:
                raise ValueError(f"{self.name} is defined for {dtype}, so it needs `{rule}`")
        attrs = inspect.signature(self.signature).parameters
        axes = AXES if "axis" in attrs and attrs["axis"].default is None else AXIS
        usual = {name: each for name, each in {"axis": axes, **_OPTIONS}.items() if name in attrs}
        object.__setattr__(self, "options", {**usual, **self.options})

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        if node.size == 0:
            return Expected.exactly(np.zeros(node.shape, node.dtype))
        axes, operand = reduced_axes(node), node.args[0]
        count = math.prod(operand.shape[i] for i in axes)
        others = [n for i, n in enumerate(operand.shape) if i not in axes]
        last = range(len(others), len(operand.shape))
        rows = args[0].map(lambda a: np.moveaxis(a, axes, last).reshape(math.prod(others), count))

        if rows.is_float:
            assert self.floats
            model = context.model(operand.dtype).for_result(context.is_intermediate(node))
            rows = as_operand(rows, model)
            attrs = {k: v for k, v in node.attrs.items() if k not in ("axis", "keepdims")}
            result, unknown = self.floats(rows, model, **attrs), rows.unchecked
        else:
            result, unknown = self._on_integers(node, rows, context)

        if unknown is not None and self.running:
            result = result.with_unchecked(np.logical_or.accumulate(unknown, axis=-1))
        elif unknown is not None:
            result = result.with_unchecked(
                np.asarray(unknown.any(axis=-1, keepdims=result.value.ndim == 2))
            )
        if "keepdims" in node.attrs:
            return result.map(lambda a: a.reshape(node.shape))
        return result.map(lambda a: np.moveaxis(a.reshape(*others, count), -1, axes[0]))

    def _on_integers(
        self, node: Node, rows: Expected, context: Context
    ) -> tuple[Expected, Array | None]:
        """The result, and the mask of elements whose values are not known."""
        assert self.integers
        if self.monotonic and rows.value.dtype == bool:
            return across_interval(self.integers, rows), rows.unchecked
        result = Expected.exactly(self.integers(rows.value, axis=-1).astype(node.dtype))
        if self.extremes and context.profile.integer_overflow == "optional":
            result = result.with_unchecked(
                overflows(*self.extremes(rows.value.astype(float)), node.dtype)
            )
        return result, rows.unknown()


def across_interval(function: Callable[..., Any], rows: Expected) -> Expected:
    """For a monotonic function, whose extremes are at the ends of its operands' intervals."""
    value, low, high = (function(x, axis=-1) for x in (rows.centre, rows.low, rows.high))
    return Expected(value, low, high, signed_zero=not rows.is_float)


def by_formula(
    formula: Callable[..., Any],
    limits: Callable[[Array, Array, Array], tuple[Array, Array]] | None = None,
) -> FloatRule:
    """The rule that an op is as accurate as `formula(lib, rows, **attrs)` with sums in any order.

    `lib.sum` and `lib.max` work along each row. `limits(rows, answer, tolerance)` may correct the
    last two where the formula does not hold.
    """

    def rule(rows: Expected, model: ErrorModel, **attrs: Any) -> Expected:
        x, steps = rows.centre, partial(formula, **attrs)
        value = trial_steps.computed(steps, x, model) if model.trial else steps(DOUBLE, x)
        residual, tolerance = None, np.zeros(())
        if model.dtype == "float64" and model.is_precise:
            plain, residual = ~np.isnan(value).any(axis=-1), np.zeros(value.shape)
            value[plain], residual[plain] = precisely(steps, x[plain])
        if not model.trial:
            tolerance = model.tolerance(steps, value, [rows.estimate(model)], may_overflow=False)
        if limits:
            value, tolerance = limits(x, value, tolerance)
        result = within(value, residual, tolerance, model)
        return replace(result, signed_zero=False, rule=f"as its formula, sums in any order ({OWN})")

    return rule


def on_estimates(function: Callable[[Estimate], Expected]) -> FloatRule:
    return lambda rows, model: function(rows.estimate(model))
