"""Ops that compute each element from the same element of each operand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ...graph.dtypes import FORMATS, ITEMSIZE, Array, FloatFormat, integer_range
from ...graph.node import Node
from ...graph.profile import Profile
from ...numerics import rounding
from ...numerics.bounds import EXACT, STATED, Accuracy, Bound, stated
from ...numerics.estimate import SATURATED, ErrorModel
from ...numerics.expected import Expected, as_operand, correctly_rounded, unrounded_too, within
from ...numerics.idioms import allowing_idiom
from ...numerics.intervals import over_intervals
from ...numerics.precision import DOUBLE, precisely
from ..crops import Cropper, crop_alike
from ..options import Domain
from ..record import Context, Op

# The shape of the operands after the first.
_BROADCASTS: Domain = {
    "": lambda x, _: x.shape,
    "row": lambda x, _: x.shape[-1:],
    "column": lambda x, _: (*x.shape[:-1], 1),
    "outer": lambda x, _: (2, *(3 if length == 1 else 1 for length in x.shape)),
}


@dataclass(frozen=True, kw_only=True)
class Elementwise(Op):
    """Operands broadcast as in NumPy."""

    # reference(lib, *operands), where `lib` has NumPy's functions in float64 or in more precision.
    # None: the function of the op's name.
    reference: Callable[..., Any] | None = None
    # What float64 loses of the answer, for the ops where that can be had without mpmath.
    residual: Callable[..., Array] | None = None
    strict: Accuracy = EXACT
    relaxed: Accuracy | None = None  # None: the same as strict
    signed_zero: bool = True  # whether the sign of a zero answer is fixed
    is_product: bool = False  # then it may fuse with an addition, and skip its own rounding
    wraps: bool = False  # whether an integer result can overflow
    undefined: Callable[..., Array] | None = None  # marks operands that have no one right answer
    # A second right answer for float operands, where standards differ. NaN where there is none.
    alternative: Callable[..., Array] | None = None
    # Numbers the ranges on which the op is monotonic. A new range always starts at zero.
    piece: Callable[..., Array] | None = None
    domain: tuple[float, float] = (-8, 8)  # of ordinary float inputs
    landmarks: Callable[[FloatFormat], Sequence[float]] | None = None  # inputs worth testing
    crop: Cropper = crop_alike
    align: Callable[[Node, Array], Array | None] = lambda node, x: np.broadcast_to(x, node.shape)

    def __post_init__(self) -> None:
        if not (self.reference or self.oracle or hasattr(DOUBLE, self.name)):
            raise ValueError(f"{self.name} needs a `reference`, since NumPy has no such function")
        if self.arity > 1:
            object.__setattr__(self, "options", {"other": _BROADCASTS, **self.options})

    def bound(self, profile: Profile, dtype: str) -> Bound:
        if own := profile.bounds.get(f"{self.name}/{dtype}") or profile.bounds.get(self.name):
            return stated(**own)
        bound = ((profile.base == "relaxed" and self.relaxed) or self.strict).of(dtype)
        return allowing_idiom(self.name, bound) if profile.fast_idioms else bound

    def evaluate(self, lib: Any, *operands: Any) -> Any:
        if self.reference is None:
            return getattr(lib, self.name)(*operands)
        return self.reference(lib, *operands)

    def needs_mpmath(self, dtype: str) -> bool:
        return dtype == "float64" and self.strict.double.tolerance is not None

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        args, dtype = _broadcast(args, node), node.args[0].dtype
        if self.oracle:
            return self.oracle(node, args, context)
        if dtype not in FORMATS:
            return self._on_integers(args, dtype, context.profile)
        model = context.model(dtype).for_result(context.is_intermediate(node))
        # A product may fuse with the addition after it.
        may_fuse = self.is_product and context.feeds_an_addition(node)
        result = over_intervals(
            lambda *operands: self._at(model, operands, may_fuse),
            [as_operand(arg, model) for arg in args],
            self.piece,
        )
        if node.dtype == "bool":
            return result
        if self.alternative:
            result = _or(result, self.alternative(*(arg.centre for arg in args)))
            if context.is_intermediate(node):
                result = result.with_unchecked(result.nan_allowed)
        bound = self.bound(context.profile, dtype)
        signed_zero = result.signed_zero and self.signed_zero
        return replace(result, signed_zero=signed_zero, rule=f"{bound.text} ({bound.source})")

    def _on_integers(self, args: Sequence[Expected], dtype: str, profile: Profile) -> Expected:
        operands = [arg.value for arg in args]
        unknown = [arg.unknown() for arg in args]
        if self.undefined:
            unknown.append(self.undefined(*operands))
        if self.wraps and profile.integer_overflow == "optional":
            true = self.evaluate(DOUBLE, *(x.astype(np.float64) for x in operands))
            unknown.append(overflows(true, true, dtype))
        return Expected.exactly(self.evaluate(DOUBLE, *operands)).with_unchecked(*unknown)

    def _answer(self, model: ErrorModel, operands: Sequence[Array]) -> tuple[Array, Array | None]:
        """The true answer, as a float64 value and the residual that it leaves."""
        value = np.asarray(self.evaluate(DOUBLE, *operands))
        # Even narrow operands can be too far apart for float64 to hold their sum.
        if self.residual and (model.dtype == "float64" or self.adds):
            return value, np.where(np.isfinite(value), self.residual(*operands), 0.0)
        if not (self.needs_mpmath(model.dtype) and model.is_precise):
            return value, None
        # mpmath has no signed zero and raises at poles; there float64's answer stands.
        plain = np.all([np.isfinite(x) & (x != 0) for x in (value, *operands)], axis=0)
        value, residual = value.copy(), np.zeros(value.shape)
        value[plain], residual[plain] = precisely(self.evaluate, *(x[plain] for x in operands))
        return value, residual

    def _at(self, model: ErrorModel, operands: Sequence[Array], may_fuse: bool) -> Expected:
        """The expectation for exactly these float operands."""
        value, residual = self._answer(model, operands)
        bound = self.bound(model.profile, model.dtype)
        if value.dtype == bool:
            result = Expected(value, value, value)
        elif bound.tolerance is not None:
            # Just above a power of two the ULP is the larger gap, though `value` is that power.
            answer = value if residual is None else rounding.outward(value, residual)
            tolerance = bound.tolerance(model, answer, *operands)
            if not model.relaxed and bound.source != STATED:
                value, residual, tolerance = self._at_limits(
                    model, operands, value, residual, tolerance
                )
            result = within(value, residual, tolerance, model)
        elif not bound.rounds:
            result = as_operand(Expected(value, value, value), model)
        else:
            result = correctly_rounded(value, residual, model)
            result = unrounded_too(result) if may_fuse and not model.trial else result
        return result.with_unchecked(self.undefined(*operands)) if self.undefined else result

    def _at_limits(
        self,
        model: ErrorModel,
        operands: Sequence[Array],
        value: Array,
        residual: Array | None,
        tolerance: Array,
    ) -> tuple[Array, Array | None, Array]:
        """Demand a limit that is an integer, at an infinity or where a function has saturated."""
        x, *others = operands
        if others:
            limit, reached = value, reduce(np.logical_or, map(np.isinf, operands))
        elif (reached := np.abs(x) >= SATURATED).any():
            limit = np.where(x < 0, *self.evaluate(DOUBLE, np.array([-np.inf, np.inf])))
            gap = np.abs(value - limit + (0 if residual is None else residual))
            reached = reached & (gap <= 2.0**-20 * model.ulp(limit))
        if not reached.any():
            return value, residual, tolerance
        reached = reached & (np.rint(limit) == limit) & np.isfinite(tolerance)
        residual = None if residual is None else np.where(reached, 0.0, residual)
        value = np.where(reached, np.copysign(limit, value), value)
        return value, residual, np.where(reached, 0.0, tolerance)


def overflows(least: Array, greatest: Array, dtype: str) -> Array:
    """Where float64 estimates of an integer's extremes are, or may be, outside the dtype."""
    low, high = integer_range(dtype)
    margin = 1 - 2.0**-50 if ITEMSIZE[dtype] == 8 else 1  # float64 rounds 64-bit integers
    return np.asarray((least < low * margin) | (greatest > high * margin))


def _or(usual: Expected, other: Array) -> Expected:
    instead_of_nan = np.isnan(usual.low) & ~np.isnan(other)
    low = np.where(instead_of_nan | (other < usual.low), other, usual.low)
    high = np.where(instead_of_nan | (other > usual.high), other, usual.high)
    value = np.where(instead_of_nan, other, usual.value)
    return replace(usual, value=value, low=low, high=high, nan_allowed=instead_of_nan)


def _broadcast(args: Sequence[Expected], node: Node) -> list[Expected]:
    return [
        arg if arg.value.shape == node.shape else arg.map(lambda a: np.broadcast_to(a, node.shape))
        for arg in args
    ]
