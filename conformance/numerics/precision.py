"""Two sets of the same functions: NumPy's in float64, and mpmath's on arrays of 120-bit numbers.

An op's reference is written once, against either. float64 is precise enough for the narrower
dtypes. float64 itself needs mpmath, because long double is not wider on every platform.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..graph.dtypes import Array


class _Functions:
    """What is the same at both precisions."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def sigmoid(self, x: Any) -> Any:
        small = self.exp(-abs(x))
        return np.where(x < 0, small, 1) / (1 + small)

    def sum(self, x: Any) -> Any:
        return x.sum(axis=-1, keepdims=True)

    def max(self, x: Any) -> Any:
        return x.max(axis=-1, keepdims=True)


class _Double(_Functions):
    def power(self, x: Array, y: Array) -> Array:
        # np.power turns a scalar exponent of 0.5 into sqrt, which differs from pow at -inf and -0.
        return np.asarray(np.float_power(x, y) if x.dtype.kind == "f" else np.power(x, y))

    def erf(self, x: Array) -> Array:
        return _each(math.erf, x)

    def erfc(self, x: Array) -> Array:
        return _each(math.erfc, x)


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


class _Precise(_Functions):
    def __init__(self) -> None:
        import mpmath  # slow to import, and only float64 cases need it

        mp = mpmath.mp.clone()
        mp.prec = 120
        self.pi = +mp.pi
        same = """sqrt exp expm1 log log10 log1p sin cos tan asin acos atan sinh cosh tanh
            asinh acosh atanh erf erfc"""
        unary = {name: getattr(mp, name) for name in same.split()} | {
            "number": mp.mpf,
            "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
            "exp2": lambda x: mp.power(2, x),
            "log2": lambda x: mp.log(x) / mp.ln2,
        }
        binary = {name: getattr(mp, name) for name in ("power", "atan2", "hypot")} | {
            "floor_divide": lambda x, y: mp.floor(mp.fdiv(x, y, rounding="f")),
            "logaddexp": lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))),
        }
        for arity, functions in ((1, unary), (2, binary)):
            for name, function in functions.items():
                setattr(self, name, np.frompyfunc(function, arity, 1))


DOUBLE: Any = _Double()
_precise = cache(_Precise)


def precisely(function: Callable[..., Any], *operands: Array) -> tuple[Array, Array]:
    """`function(lib, *operands)` in 120 bits, as a float64 value and its residual."""
    lib = _precise()
    exact = np.asarray(function(lib, *map(lib.number, operands)), object)
    value = exact.astype(np.float64)
    finite = np.where(np.isfinite(value), value, 0.0)
    return value, np.where(np.isfinite(value), (exact - lib.number(finite)).astype(np.float64), 0.0)
