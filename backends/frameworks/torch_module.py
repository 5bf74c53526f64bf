"""A graph as a PyTorch module: straight-line code from FX, which `torch.compile` can trace."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import fx

from conformance import Graph
from conformance.dtypes import Array

from . import features
from .torch_ops import TABLE, cast

_ALIASING = {"slice", "transpose", "bitcast"}  # the views that always share their operand's memory


def as_tensor(x: Array, device: str) -> Any:
    """A copy, by way of its bits, since PyTorch takes only NumPy's own dtypes."""
    return torch.tensor(x.view(f"i{x.itemsize}"), device=device).view(getattr(torch, x.dtype.name))


def as_module(graph: Graph, device: str) -> Any:
    """Takes the inputs, their numberings and the sizes, and returns `graph.results`."""
    code = _Code(features.without_updates(graph), device, [size.name for size in graph.sizes])
    values = code.evaluate()
    outputs = values[: len(graph.outputs)]
    # A result may be a view of an input, so all are copied before anything is written.
    if graph.updates or graph.replay:
        outputs = tuple(y.clone() for y in outputs)
    writes = [
        (update, target, value.clone(), stored.clone(), places.long())
        for update, (target, value, stored, places) in features.writes(graph, values)
    ]
    for update, target, value, stored, places in writes:
        if all(view.op in _ALIASING for view in update.views):
            target.copy_(value)
        else:
            code.inputs[update.input.attrs["index"]].put_(places, stored)
    return code.module([*outputs, *(code.inputs[x.attrs["index"]] for x in graph.updated)])


class _Code:
    """A module that is being written. Each operation on one of its values adds a line."""

    def __init__(self, graph: Graph, device: str, sizes: Sequence[str]) -> None:
        self._graph, self._device = graph, device
        self._lines = fx.Graph()
        self._tracer = fx.proxy.GraphAppendingTracer(self._lines)
        self._members: dict[str, Any] = {}
        self._functions = features.differentiated(graph)
        self.inputs = [self._line("placeholder", f"x{n}") for n in range(len(graph.inputs))]
        self._sizes = {name: self._line("placeholder", f"size_{name}") for name in sizes}

    def evaluate(self) -> tuple[Any, ...]:
        table = {
            name: functools.partial(self._line, "call_function", _apply, name) for name in TABLE
        }
        table["constant"] = functools.partial(table["constant"], device=self._device)
        own = {"tensor_constant": self._tensor_constant, "gradient": self._gradient}
        return features.as_tuple(self._graph.fold({**table, **own}, self.inputs, cast, self._sizes))

    def module(self, results: Sequence[Any]) -> Any:
        self._lines.output(tuple(y.node for y in results))
        return fx.GraphModule(self._members, self._lines)

    def _line(self, kind: str, target: Any, /, *args: Any, **keywords: Any) -> Any:
        return self._tracer.create_proxy(kind, target, args, keywords)

    def _member(self, value: Any) -> Any:
        self._members[name := f"member{len(self._members)}"] = value
        return self._line("get_attr", name)

    def _tensor_constant(self, data: bytes, shape: Sequence[int], dtype: str) -> Any:
        return self._member(as_tensor(np.frombuffer(data, dtype).reshape(shape), self._device))

    def _gradient(self, y: Any, x: Any, cotangent: Any) -> Any:
        graph, index = next(self._functions)
        inner = _Code(graph, self._device, list(self._sizes))
        function = self._member(inner.module(inner.evaluate()[:1]))
        arguments = [*self.inputs, *self._sizes.values()]
        return self._line("call_function", _pull_back, function, index, cotangent, *arguments)


def _apply(name: str, /, *args: Any, **attrs: Any) -> Any:
    """FX can only call a function that it can find by name, which a lambda is not."""
    return TABLE[name](*args, **attrs)


def _pull_back(function: Any, index: int, cotangent: Any, *arguments: Any) -> Any:
    before, after = arguments[:index], arguments[index + 1 :]
    _, pull_back = torch.func.vjp(lambda x: function(*before, x, *after)[0], arguments[index])
    return pull_back(cotangent)[0]
