"""NumPy at the case's own precision: a control for the suite itself."""

import math
import platform
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib.introspect import opt_func_info

from conformance import Capabilities, Graph, Kernel, bind
from conformance.dtypes import DTYPES, FLOAT8
from conformance.ops import final_states

from .composites import Table, composites, in_float32
from .numpy_models import COMPUTING, MOVING

_NATIVE = """
    negative abs sign square bitwise_not floor ceil trunc rint reciprocal sqrt cbrt
    exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    isnan isinf isfinite signbit logical_not
    add subtract multiply divide floor_divide remainder fmod power copysign logaddexp atan2 hypot
    minimum maximum equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift
    where clip min max any all argmin argmax transpose broadcast_to flip tile roll take triu tril
"""
_ACCUMULATING = ("sum", "prod", "mean", "var", "std", "cumsum", "matmul")


def _cast(x: Any, dtype: str) -> Any:
    return np.asarray(x).astype(dtype, copy=False)


def _in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    return in_float32(function, lambda x: x.dtype in ("float16", "bfloat16"), _cast)


def _pad(x: Any, pad_width: Any, value: float) -> Any:
    return np.pad(x, pad_width, constant_values=_cast(value, x.dtype)) if x.ndim else x


def _from_libm(function: Callable[[float], float]) -> Callable[..., Any]:
    """For the functions that NumPy lacks."""
    return lambda x: np.vectorize(function, otypes=[np.float64])(_cast(x, "float64"))


def _updated(x: Any, positions: Any, values: Any) -> Any:
    x = x.copy(order="C")
    x.reshape(-1)[positions] = values
    return x


_erf = _from_libm(math.erf)


TABLE: Table = {
    **{name: _in_float32(function) for name, function in composites(np).items()},
    **{name: getattr(np, name) for name in _NATIVE.split()},
    **{name: _in_float32(getattr(np, name)) for name in _ACCUMULATING},
    **{name: _in_float32(function) for name, function in COMPUTING.items()},
    **MOVING,
    "erf": _erf,
    "erfc": _from_libm(math.erfc),
    "einsum": _in_float32(lambda *xs, equation: np.einsum(equation, *xs)),
    "arange": lambda start, stop, step, dtype: np.array(range(start, stop, step), dtype),
    "flat_indices": lambda x: np.arange(x.size).reshape(x.shape),
    "updated": _updated,
    "scalar_argument": lambda x: x,
    "strided_argument": lambda x: x,  # NumPy's views are strided as they are
    "gelu": _in_float32(lambda x: x / 2 * (1 + _erf(x / math.sqrt(2)))),
    "constant": np.array,
    "relu": lambda x: np.maximum(x, np.zeros_like(x)),
    "matmul_wide": lambda x, y, dtype: np.matmul(_cast(x, dtype), _cast(y, dtype)),
    "cast": _cast,
    "bitcast": lambda x, dtype: x.view(dtype),
    "contiguous": lambda x: x.copy(order="C"),
    "reshape": lambda x, shape: x.reshape(shape),
    "slice": lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "pad": _pad,
    "concatenate": lambda *xs, axis: np.concatenate(xs, axis),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "shard": lambda x, axis, devices: x.copy(),
    "transfer": lambda x, device: x.copy(),
}


def math_library() -> str:
    """Where NumPy's float64 functions come from, which depends on the CPU."""
    target = opt_func_info("^cbrt$").get("cbrt", {}).get("dd", {}).get("current", "baseline")
    if not target.startswith("baseline"):
        return f"SVML for {target}"
    return " ".join(platform.libc_ver()).strip() or "the C library"


class NumpyBackend:
    table = TABLE

    def probe(self) -> Capabilities:
        return Capabilities(
            device=f"NumPy on {platform.machine()}",
            driver=math_library(),
            versions={"numpy": np.__version__, "ml_dtypes": ml_dtypes.__version__},
            deviations=[Path(__file__).with_name("numpy.toml")],
            ops=self.table.keys() - {"constant"},
            dtypes=DTYPES + FLOAT8,
            # As the control for these cases. It has no capture, devices or schedules to test.
            features=(
                *("outputs", "updates", "sequences", "replay", "lazy", "dynamic", "scalars"),
                *("strided", "devices", "schedules", "ceil_mode", "large"),
            ),
        )

    def compile(self, graph: Graph) -> Kernel:
        def kernel(*inputs: Any, **sizes: int) -> Any:
            fixed = bind(graph, sizes)
            nodes = [*fixed.outputs, *final_states(fixed.updates)]
            with np.errstate(all="ignore"):
                values = (Graph(nodes) if graph.updates else fixed).values(
                    self.table, inputs, _cast
                )
            results = tuple(_unshared(values[node], inputs) for node in nodes)
            return results if graph.returns_tuple else results[0]

        return kernel


def _unshared(result: Any, inputs: Sequence[Any]) -> Any:
    """Copying only a view of an input keeps this a fair baseline for `conformance bench`."""
    aliased = any(np.may_share_memory(result, x) or result is x for x in inputs)
    return np.array(result, order="C", copy=aliased or None)
