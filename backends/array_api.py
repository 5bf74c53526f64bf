"""`array-api:MODULE[:DEVICE]`: any library that follows the Array API standard, such as torch."""

import importlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import array_api_compat
import numpy as np

from conformance import Capabilities, Graph, Kernel, Unavailable, Unsupported
from conformance.dtypes import DTYPES, Array

from .composites import Table, composites, in_float32
from .numpy import math_library

_SAME_NAME = """
    negative abs sign square floor ceil trunc reciprocal sqrt exp expm1 log log2 log10 log1p
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh isnan isinf isfinite signbit
    add subtract multiply divide floor_divide remainder copysign logaddexp atan2 hypot
    equal not_equal bitwise_and bitwise_or bitwise_xor where broadcast_to flip roll triu tril
"""
_RENAMED = {
    "rint": "round",
    "power": "pow",
    "bitwise_not": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
}
# Not in the standard, but tested where a library has them.
_EXTENSIONS = ("exp2", "cbrt", "rsqrt", "erf", "erfc", "fmod")
# The standard defines the first only on numbers, and the second only on booleans.
_ORDERING = "minimum maximum less less_equal greater greater_equal min max argmin argmax"
_LOGICAL = "logical_not logical_and logical_or logical_xor any all"
_SIXTEEN_BIT = ("float16", "bfloat16")
_DEVIATIONS = {"numpy": ["numpy.toml"], "array_api_strict": ["numpy.toml"], "torch": ["torch.toml"]}


class ArrayApiBackend:
    def __init__(self, module: str) -> None:
        self._name, _, self._wanted_device = module.partition(":")

    def probe(self) -> Capabilities:
        package = self._name.partition(".")[0]
        try:
            module = importlib.import_module(self._name)
        except (ImportError, ValueError) as error:
            raise Unavailable(f"cannot import {self._name!r}: {error}", "install it") from error
        try:
            sample = module.asarray([0.0])
            self._xp = xp = array_api_compat.array_namespace(sample)
        except (AttributeError, TypeError) as error:
            reason = f"{self._name} does not follow the Array API standard: {error}"
            raise Unavailable(reason, "name a module such as torch or jax.numpy") from error
        self._device = (
            self._find_device() if self._wanted_device else array_api_compat.device(sample)
        )
        self._table = _table(xp, self._device)
        # With the standard's own list, JAX leaves out the 64-bit types that it would narrow.
        self._dtypes = dict(xp.__array_namespace_info__().dtypes(device=self._device))
        self._dtypes |= {name: getattr(xp, name) for name in _SIXTEEN_BIT if hasattr(xp, name)}
        device = str(self._device)
        version = getattr(importlib.import_module(package), "__version__", "unknown")
        return Capabilities(
            device=f"{self._name} on {device}",
            driver=math_library() if package == "numpy" else "",
            versions={package: str(version)},
            kind="software" if "cpu" in device.lower() else "hardware",
            deviations=[Path(__file__).with_name(name) for name in _DEVIATIONS.get(package, ())],
            ops=self._table.keys() - {"constant"},
            dtypes=self._dtypes.keys() & DTYPES,
            features=("outputs", "dynamic", "strided"),
            may_decline=True,  # a library may lack an op for one of its dtypes
        )

    def _find_device(self) -> Any:
        """The standard gives devices no names, so this is the first whose text has that given."""
        devices = [
            each for each in self._xp.__array_namespace_info__().devices() if each is not None
        ]
        for device in devices:
            if self._wanted_device.lower() in str(device).lower():
                return device
        reason = f"{self._name} has no device {self._wanted_device!r}"
        raise Unavailable(reason, f"name one of {', '.join(map(str, devices))}")

    def compile(self, graph: Graph) -> Kernel:
        def kernel(*inputs: Array, **sizes: int) -> Any:
            operands = [self._from_numpy(x) for x in inputs]
            try:
                with np.errstate(all="ignore"):
                    result = graph.fold(self._table, operands, self._cast, sizes)
            except NotImplementedError as error:  # torch's way to decline a dtype
                raise Unsupported(str(error).partition("\n")[0]) from error
            if graph.returns_tuple:
                return tuple(map(self._to_numpy, result, [y.dtype for y in graph.outputs]))
            return self._to_numpy(result, graph.output.dtype)

        return kernel

    def _cast(self, x: Any, dtype: str) -> Any:
        return self._xp.astype(self._xp.asarray(x), self._dtypes[dtype], copy=False)

    def _from_numpy(self, x: Array) -> Any:
        if x.dtype == "bfloat16":  # which no library takes from NumPy but as its bits
            return self._from_numpy(x.view(np.int16)).view(self._xp.bfloat16)
        return self._xp.asarray(x, device=self._device)

    def _to_numpy(self, x: Any, dtype: str) -> Array:
        if dtype == "bfloat16":
            return self._to_numpy(x.view(self._xp.int16), "int16").view(dtype)
        if "cpu" not in str(self._device).lower():
            x = np.from_dlpack(x, device="cpu")  # the standard's only way to the host
        return np.array(np.asarray(x), order="C")  # a copy, since a view would alias its input


def _table(xp: Any, device: Any) -> Table:
    def cast(x: Any, dtype: str) -> Any:
        return xp.astype(x, getattr(xp, dtype), copy=False)

    def widened(function: Callable[..., Any]) -> Callable[..., Any]:
        narrow = [getattr(xp, name) for name in _SIXTEEN_BIT if hasattr(xp, name)]
        return in_float32(function, lambda x: x.dtype in narrow, cast)

    def on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *xs, **attrs: function(
            *(cast(x, "int8") if x.dtype == xp.bool else x for x in xs), **attrs
        )

    def on_booleans(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *xs, **attrs: function(*(cast(x, "bool") for x in xs), **attrs)

    def pad(x: Any, pad_width: Sequence[tuple[int, int]], value: float) -> Any:
        for axis, widths in enumerate(pad_width):
            before, after = (
                xp.full(
                    (*x.shape[:axis], width, *x.shape[axis + 1 :]),
                    value,
                    dtype=x.dtype,
                    device=device,
                )
                for width in widths
            )
            x = xp.concat([before, x, after], axis=axis)
        return x

    def take(x: Any, indices: Any, axis: int) -> Any:
        taken = xp.take(x, cast(xp.reshape(indices, (-1,)), "int32"), axis=axis)
        return xp.reshape(taken, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def arange(start: int, stop: int, step: int, dtype: str) -> Any:
        if not range(start, stop, step):  # torch refuses a range that runs backwards
            stop = start
        return xp.arange(start, stop, step, device=device)

    accumulating: Table = {
        **composites(xp),
        "sum": lambda x, **attrs: xp.sum(x, dtype=x.dtype, **attrs),
        "prod": lambda x, **attrs: xp.prod(x, dtype=x.dtype, **attrs),
        "cumsum": lambda x, axis: xp.cumulative_sum(x, axis=axis, dtype=x.dtype),
        "mean": xp.mean,
        "var": lambda x, ddof, **attrs: xp.var(x, correction=ddof, **attrs),
        "std": lambda x, ddof, **attrs: xp.std(x, correction=ddof, **attrs),
        "matmul": xp.matmul,
    }
    if hasattr(xp, "erf"):
        accumulating["gelu"] = lambda x: x / 2 * (1 + xp.erf(x / math.sqrt(2)))
    if hasattr(xp, "einsum"):
        accumulating["einsum"] = lambda *xs, equation: xp.einsum(equation, *xs)
    table: Table = {
        **{name: widened(function) for name, function in accumulating.items()},
        **{name: getattr(xp, name) for name in _SAME_NAME.split()},
        **{name: getattr(xp, standard) for name, standard in _RENAMED.items()},
        **{name: getattr(xp, name) for name in _EXTENSIONS if hasattr(xp, name)},
        **{name: on_numbers(getattr(xp, name)) for name in _ORDERING.split()},
        **{name: on_booleans(getattr(xp, name)) for name in _LOGICAL.split()},
        "constant": lambda value, dtype: xp.asarray(value, dtype=getattr(xp, dtype), device=device),
        "relu": lambda x: xp.maximum(x, xp.zeros_like(x)),
        "clip": lambda x, low, high: xp.minimum(xp.maximum(x, low), high),
        "matmul_wide": lambda x, y, dtype: xp.matmul(cast(x, dtype), cast(y, dtype)),
        "cast": cast,
        "contiguous": lambda x: xp.asarray(x, copy=True),
        "reshape": lambda x, shape: xp.reshape(x, shape),
        "transpose": lambda x, axes: xp.permute_dims(x, axes),
        "slice": lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
        "pad": pad,
        "concatenate": lambda *xs, axis: xp.concat(xs, axis=axis),
        "stack": lambda *xs, axis: xp.stack(xs, axis=axis),
        "tile": lambda x, reps: xp.tile(x, reps),
        "take": take,
        "arange": arange,
        "strided_argument": lambda x: x,  # each op is given the library's own view as it is
    }
    if hasattr(xp.asarray(0), "view"):
        table["bitcast"] = lambda x, dtype: x.view(getattr(xp, dtype))
    return table
