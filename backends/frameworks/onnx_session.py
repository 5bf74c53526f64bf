"""A graph as an ONNX Runtime session."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from conformance import Graph, Node, Size, Unsupported
from conformance.dtypes import Array

from .onnx_ops import RULES
from .onnx_writer import Writer, element_type, size_input

_CPU = "CPUExecutionProvider"
_LEVELS = [  # what a schedule's seed chooses among; any other graph gets the last
    getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{name}")
    for name in ("DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL")
]


class Session:
    """A kernel."""

    def __init__(self, graph: Graph, provider: str) -> None:
        self._model = _export(graph)
        self._returns_tuple = graph.returns_tuple
        options = _options()
        if graph.seed is not None:
            options.graph_optimization_level = _LEVELS[graph.seed % len(_LEVELS)]
            options.intra_op_num_threads = 1 + graph.seed // len(_LEVELS) % 4
        if provider != _CPU:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            self._session = _open(self._model, provider, options)
        except (errors.NotImplemented, errors.InvalidGraph, errors.Fail) as error:
            if reason := _declined(error, provider):
                raise Unsupported(reason) from error
            raise

    @property
    def listings(self) -> dict[str, str]:
        return {"ONNX": onnx.printer.to_text(self._model)}

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        feed = {f"x{index}": _to_runtime(x) for index, x in enumerate(inputs)}
        for name, value in sizes.items():
            feed[size_input(name)] = _to_runtime(np.array([value], np.int64))
        results = tuple(map(_to_numpy, self._session.run_with_ort_values(None, feed)))
        return results if self._returns_tuple else results[0]


def starts(provider: str) -> bool:
    """ONNX Runtime lists the providers that it was built with, even those that cannot load."""
    write = Writer()
    output = helper.make_empty_tensor_value_info(write("Identity", write.constant(0, "float32")))
    return provider in _open(write.model([], [output]), provider, _options()).get_providers()


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised as well as logged
    # Two threads reach the parallel kernels. By default each session starts one for every core.
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _open(model: Any, provider: str, options: Any) -> Any:
    source = model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, [provider], enable_fallback=False)


def _declined(error: Exception, provider: str) -> str | None:
    """Why the session was refused, if that is for lack of a kernel and not a fault."""
    message = str(error)
    if isinstance(error, errors.NotImplemented):
        return f"{provider} has no kernel for an operator with this dtype"
    if "Type Error: Type" in message:
        return "ONNX does not define an operator for this dtype"
    if "fallback to CPU EP has been explicitly disabled" in message:
        return f"{provider} would leave a node to the CPU"
    return None


def _export(graph: Graph) -> Any:
    write = Writer()
    names: dict[Node, str] = {}
    for node in graph.nodes:
        if node.op == "input":
            names[node] = f"x{node.attrs['index']}"
        elif node.op == "constant":
            names[node] = write.constant(node.attrs["value"], node.dtype)
        else:
            names[node] = RULES[node.op](write, node, *(names[x] for x in node.args), **node.attrs)
    inputs = [_declare(names[x], x.dtype, x.attrs.get("shape", x.shape)) for x in graph.inputs]
    inputs += [_declare(size_input(size.name), "int64", [1]) for size in graph.sizes]
    # Identity gives each output a name and a buffer of its own. Its shape is left to the runtime.
    outputs = [_declare(write("Identity", names[y]), y.dtype, None) for y in graph.outputs]
    return write.model(inputs, outputs)


def _declare(name: str, dtype: str, shape: Sequence[int | Size] | None) -> Any:
    lengths = None if shape is None else [str(n) if isinstance(n, Size) else n for n in shape]
    return helper.make_tensor_value_info(name, element_type(dtype), lengths)


def _to_runtime(x: Array) -> Any:
    """By way of its bits, since the bindings know only NumPy's own dtypes."""
    kind = element_type(x.dtype.name)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(x.view(f"u{x.itemsize}"), kind)


def _to_numpy(value: Any) -> Array:
    result = np.empty(value.shape(), helper.tensor_dtype_to_np_dtype(value.element_type()))
    if result.size:
        ctypes.memmove(result.ctypes.data, value.data_ptr(), result.nbytes)
    return result
