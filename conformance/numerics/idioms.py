"""The shortcuts of fast kernels, which a profile with `fast_idioms` allows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..graph.dtypes import Array
from .bounds import OWN, Bound
from .estimate import ErrorModel


class Idiom(NamedTuple):
    text: str
    steps: Callable[..., Any]  # a formula with the error of the shortcut
    absolute: float = 0  # a further error, in units of roundoff


def softplus(lib: Any, x: Any) -> Any:
    return lib.maximum(x, 0) + lib.log(1 + lib.exp(-abs(x)))


# sigmoid through tanh is in `ErrorModel.sigmoid`, where the formulas that use sigmoid get it too.
IDIOMS = {
    "exp": Idiom("exp2(x log2(e))", lambda lib, x: lib.exp2(x * math.log2(math.e))),
    "log": Idiom("log2(x) log(2)", lambda lib, x: lib.log2(x) * math.log(2), absolute=8),
    "divide": Idiom("x (1 / y)", lambda lib, x, y: x * (1 / y)),
    "sqrt": Idiom("x rsqrt(x)", lambda lib, x: x * lib.rsqrt(x)),
    "rsqrt": Idiom("1 / sqrt(x)", lambda lib, x: 1 / lib.sqrt(x)),
    "power": Idiom("exp2(y log2(x))", lambda lib, x, y: lib.exp2(y * lib.log2(abs(x)))),
    "tanh": Idiom("2 sigmoid(2 x) - 1", lambda lib, x: 2 * lib.sigmoid(2 * x) - 1),
    "erf": Idiom("a polynomial", lambda lib, x: lib.erf(x), absolute=16),
    "softplus": Idiom("log(1 + exp(x))", softplus),
    "log_sigmoid": Idiom("-log(1 + exp(-x))", lambda lib, x: softplus(lib, -x)),
}


def allowing_idiom(name: str, bound: Bound) -> Bound:
    """The bound of an op, widened to the error of its idiom when computed in at least float32."""
    if (idiom := IDIOMS.get(name)) is None:
        return bound

    def tolerance(model: ErrorModel, answer: Array, *operands: Array) -> Array:
        plain = replace(model.profile, fast_idioms=False)
        wide = ErrorModel(plain, model.accumulator.dtype, model.primitives)
        error = wide.tolerance(idiom.steps, answer, operands, may_overflow=False)
        error = error + idiom.absolute * wide.roundoff + model.ulp(answer) / 2
        usual = bound.tolerance(model, answer, *operands) if bound.tolerance else 0
        return np.maximum(usual, np.where(np.isfinite(error), error, 0))

    return Bound(f"{bound.text}, or as {idiom.text}", OWN, tolerance)
