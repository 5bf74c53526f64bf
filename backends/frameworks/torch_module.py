"""A graph as a PyTorch module: straight-line code from FX, which `torch.compile` can trace."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx

from conformance import Graph, Node, Update
from conformance.dtypes import Array
from conformance.ops import positions

from ..spelling import Speller
from .evaluation import Writer
from .torch_ops import SPELLINGS, TABLE, dtype_name

# The views that always share their operand's memory, so that `copy_` writes through them.
_ALIASING = {"slice", "transpose", "bitcast"}
_TAKES_DEVICE = {"constant", "arange", "scalar_argument"}
# From PyTorch 2.8, Inductor compiles such a function apart from its caller.
_as_region = getattr(torch.compiler, "nested_compile_region", None)
_MOST_REGIONS = 8  # Dynamo refuses more versions of one nested function


def as_tensor(x: Array, device: str) -> Any:
    """A copy, by way of its bits, since PyTorch takes only NumPy's own dtypes."""
    return torch.tensor(x.view(f"i{x.itemsize}"), device=device).view(getattr(torch, x.dtype.name))


def scalar_inputs(graph: Graph) -> list[int]:
    """The numbers of the inputs that the module also takes as Python scalars."""
    return [node.args[0].attrs["index"] for node in graph.nodes if node.op == "scalar_argument"]


def as_module(graph: Graph, device: str, speller: Speller, is_compiled: bool = False) -> Any:
    """Takes the inputs, the sizes and the scalars. Returns the outputs, and writes the updates."""
    code = _Code(graph, device, speller, is_compiled)
    needed = [node for update in graph.updates for node in (_place_of(update), update.value)]
    values = code.evaluate([*graph.outputs, *needed])
    outputs, rest = values[: len(graph.outputs)], values[len(graph.outputs) :]
    # A result may be a view of an input, so all are copied before anything is written.
    if graph.updates or graph.replay:
        outputs = [y.clone() for y in outputs]
    sources = [value.clone() for value in rest[1::2]]
    places = [
        x if _is_aliased(u) else x.long() for u, x in zip(graph.updates, rest[::2], strict=True)
    ]
    for update, place, value in zip(graph.updates, places, sources, strict=True):
        if _is_aliased(update):
            place.copy_(value)
        else:
            stored = value.view(getattr(torch, update.input.dtype))
            code.inputs[update.input.attrs["index"]].put_(place, stored)
    return code.module(outputs)


def _is_aliased(update: Update) -> bool:
    return all(view.op in _ALIASING for view in update.views)


def _place_of(update: Update) -> Node:
    """A view to copy into, or else the positions to write at."""
    return update.target if _is_aliased(update) else positions(update)


class _Code:
    """A module that is being written. Each operation on one of its values adds a line."""

    def __init__(self, graph: Graph, device: str, speller: Speller, can_nest: bool) -> None:
        self._graph, self._device, self._speller = graph, device, speller
        self._most_nested = _MOST_REGIONS if can_nest and _as_region else 0
        self._lines = fx.Graph()
        self._tracer = fx.proxy.GraphAppendingTracer(self._lines)
        self._members: dict[str, Any] = {}
        self.inputs = [self._line("placeholder", f"x{n}") for n in range(len(graph.inputs))]
        self._sizes = {s.name: self._line("placeholder", f"size_{s.name}") for s in graph.sizes}
        self._scalars = {n: self._line("placeholder", f"scalar{n}") for n in scalar_inputs(graph)}

    def evaluate(self, roots: Sequence[Node]) -> list[Any]:
        special: dict[str, Callable[..., Any]] = {
            "tensor_constant": self._tensor_constant,
            "scalar_argument": self._scalar_argument,
            "gradient": self._gradient,
        }
        writer = Writer(self._speller, SPELLINGS, self._call, _promote, special, self._most_nested)
        return writer.evaluate(roots, self.inputs, self._sizes)

    def module(self, results: Sequence[Any]) -> Any:
        self._lines.output(tuple(y.node for y in results))
        return fx.GraphModule(self._members, self._lines)

    def _line(self, kind: str, target: Any, /, *args: Any, **keywords: Any) -> Any:
        return self._tracer.create_proxy(kind, target, args, keywords)

    def _call(self, way: str, is_nested: bool, name: str, /, *args: Any, **attrs: Any) -> Any:
        attrs |= {"device": self._device} if name in _TAKES_DEVICE else {}
        return self._line(
            "call_function", _nested if is_nested else _apply, way, name, *args, **attrs
        )

    def _member(self, value: Any) -> Any:
        self._members[name := f"member{len(self._members)}"] = value
        return self._line("get_attr", name)

    def _tensor_constant(self, node: Node) -> Any:
        array = np.frombuffer(node.attrs["data"], node.dtype).reshape(node.shape)
        return self._member(as_tensor(array, self._device))

    def _scalar_argument(self, node: Node, x: Any) -> Any:
        value = self._scalars[node.args[0].attrs["index"]]
        return self._call("", False, node.op, value, dtype=node.dtype)

    def _gradient(self, node: Node, y: Any, x: Any, cotangent: Any) -> Any:
        inner = _Code(self._graph, self._device, self._speller, can_nest=False)
        function = self._member(inner.module(inner.evaluate(node.args[:1])))
        arguments = [*self.inputs, *self._sizes.values(), *self._scalars.values()]
        index = node.args[1].attrs["index"]
        return self._line("call_function", _pull_back, function, index, cotangent, *arguments)


def _promote(one: str, other: str) -> str:
    return dtype_name(torch.promote_types(getattr(torch, one), getattr(torch, other)))


def _apply(way: str, name: str, /, *args: Any, **attrs: Any) -> Any:
    """FX can only call a function that it can find by name, which a lambda is not."""
    return (SPELLINGS[way] if way else TABLE)[name](*args, **attrs)


def _copy_of_result(way: str, name: str, /, *args: Any, **attrs: Any) -> Any:
    """A region may not return a view of its operand."""
    return _apply(way, name, *args, **attrs).clone()


_region = _as_region(_copy_of_result) if _as_region else _copy_of_result


def _nested(way: str, name: str, x: Any, /, *others: Any, **attrs: Any) -> Any:
    """A region's operands may not share memory."""
    return _region(way, name, x, *(each.clone() for each in others), **attrs)


def _pull_back(function: Any, index: int, cotangent: Any, *arguments: Any) -> Any:
    before, after = arguments[:index], arguments[index + 1 :]
    _, pull_back = torch.func.vjp(lambda x: function(*before, x, *after)[0], arguments[index])
    return pull_back(cotangent)[0]
