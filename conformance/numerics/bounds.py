"""Ways to state the error bound of an elementwise op. docs/reference/accuracy.md has sources."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..graph.dtypes import ITEMSIZE, Array

OPENCL = "OpenCL C"
VULKAN = "Vulkan and WGSL"
IEEE = "IEEE 754"
OWN = "this project's own"
STATED = "the profile's own"

# tolerance(model, answer, *operands) is an absolute error, and infinite where there is no bound.
# `model` is the `ErrorModel` of the dtype and profile.
Tolerance = Callable[..., Array]


@dataclass(frozen=True)
class Bound:
    text: str
    source: str
    tolerance: Tolerance | None = None  # None: the answer, correctly rounded
    rounds: bool = True  # False: the answer is always representable


class Accuracy(NamedTuple):
    """A bound for each width of float. bfloat16 takes float16's."""

    half: Bound
    single: Bound
    double: Bound

    def of(self, dtype: str) -> Bound:
        bound = {2: self.half, 4: self.single, 8: self.double}[ITEMSIZE[dtype]]
        if dtype == "bfloat16" and bound.source in (OPENCL, VULKAN):
            return replace(bound, source=f"{OWN}, after {bound.source} for float16")
        return bound


def stated(ulp: float, absolute: float) -> Bound:
    """A bound that a profile gives an op in place of its base's."""
    text = " or ".join(
        [f"{ulp:g} ULP"] * bool(ulp or not absolute) + [f"absolute {absolute:g}"] * bool(absolute)
    )
    # The correctly rounded answer must meet any bound.
    return Bound(
        text,
        STATED,
        lambda model, answer, *_: np.maximum(max(ulp, 0.5) * model.ulp(answer), absolute),
    )


def everywhere(bound: Bound) -> Accuracy:
    return Accuracy(bound, bound, bound)


CORRECTLY_ROUNDED = Bound("correctly rounded", IEEE)
ROUNDED = everywhere(CORRECTLY_ROUNDED)
EXACT = everywhere(Bound("exact", IEEE, rounds=False))


def _ulps(count: float, source: str) -> Bound:
    return Bound(f"{count} ULP", source, lambda model, answer, *_: count * model.ulp(answer))


def ulps(half: float, wider: float, source: str = OPENCL) -> Accuracy:
    return Accuracy(_ulps(half, source), _ulps(wider, source), _ulps(wider, source))


def ulps_unless_representable(half: float, single: float) -> Accuracy:
    """OpenCL's bounds for sqrt and divide, but an answer such as sqrt(25) must be exact."""

    def bound(count: float) -> Bound:
        return Bound(
            f"{count} ULP, and exact where the answer is representable",
            f"{OPENCL}; the exactness is {OWN}",
            lambda model, answer, *_: np.where(model.holds(answer), 0, count * model.ulp(answer)),
        )

    return Accuracy(bound(half), bound(single), CORRECTLY_ROUNDED)


def formula(text: str, steps: Callable[..., Any], source: str = OWN) -> Accuracy:
    """The error that `steps(lib, *operands)` gathers when each step has its own."""

    def tolerance(model: Any, answer: Array, *operands: Array) -> Array:
        # A specification gives no bound where a step of its formula overflows. Our own still do.
        return np.asarray(model.tolerance(steps, answer, operands, may_overflow=source != OWN))

    return everywhere(Bound(f"as {text}", source, tolerance))


def or_absolute(accuracy: Accuracy, half: float, wider: float) -> Accuracy:
    """The looser of `accuracy` and an absolute error."""

    def loosen(bound: Bound, limit: float) -> Bound:
        inner = bound.tolerance
        assert inner is not None
        return replace(
            bound,
            text=f"{bound.text}, or absolute {limit}",
            tolerance=lambda *args: np.maximum(inner(*args), limit),
        )

    return Accuracy(*map(loosen, accuracy, (half, wider, wider)))


def _exponential(base: int) -> Bound:
    def tolerance(model: Any, answer: Array, x: Array) -> Array:
        # Beyond 2,000 the answer is zero or infinite in every dtype.
        return np.asarray((base + 2 * np.minimum(np.abs(x), 2000)) * model.ulp(answer))

    return Bound(f"{base} + 2 abs(x) ULP", VULKAN, tolerance)


def _logarithmic(power: int) -> Bound:
    def tolerance(model: Any, answer: Array, x: Array) -> Array:
        return np.where((x >= 0.5) & (x <= 2), 2.0**power, 3 * model.ulp(answer))

    return Bound(f"absolute 2^{power} on [0.5, 2], else 3 ULP", VULKAN, tolerance)


def _periodic(power: int) -> Bound:
    def tolerance(model: Any, answer: Array, x: Array) -> Array:
        return np.where(np.abs(x) <= np.pi, 2.0**power, np.inf)

    return Bound(f"absolute 2^{power} on [-pi, pi]", VULKAN, tolerance)


def _over_normal_divisor(count: float, normal_dividend: bool = False) -> Bound:
    def tolerance(model: Any, answer: Array, *operands: Array) -> Array:
        divisor, least = np.abs(operands[-1]), model.format.smallest_normal
        inside = (divisor >= least) & (divisor <= 1 / least)
        if normal_dividend:
            inside &= np.abs(operands[0]) >= least
        return np.where(inside, count * model.ulp(answer), np.inf)

    which = "both operands and the divisor's" if normal_dividend else "the divisor and its"
    return Bound(f"{count} ULP where {which} reciprocal are normal", VULKAN, tolerance)


def _among_subnormals(model: Any, answer: Array, *operands: Array) -> Array:
    least = model.format.smallest_normal
    subnormals = sum(((x != 0) & (np.abs(x) < least)).astype(int) for x in operands)
    return np.where((subnormals > 1) & (np.abs(answer) < least), 2 * least, 0)


# float64 need only be as good as float32.
RELAXED_EXP = Accuracy(*map(_exponential, (1, 3, 3)))
RELAXED_LOG = Accuracy(*map(_logarithmic, (-7, -21, -21)))
RELAXED_SIN = Accuracy(*map(_periodic, (-7, -11, -11)))
RELAXED_DIVIDE = everywhere(_over_normal_divisor(2.5))
RELAXED_ATAN2 = Accuracy(*(_over_normal_divisor(count, True) for count in (5, 4096, 4096)))
RELAXED_EXTREME = everywhere(
    Bound("exact, but of two subnormals either", "WGSL", _among_subnormals)
)
