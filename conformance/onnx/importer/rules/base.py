"""What a rule is: a function that writes one ONNX operator in this project's ops.

A rule's parameters are the operator's inputs, in order, and its attributes, under ONNX's names.
So `axes` is found whether the model's opset has it as an input or as an attribute. A parameter's
annotation says in what form it comes:

- `Node`: a tensor that the backend will be given;
- `WithValues`: the same, with the values that it has in this run;
- `Context`: not an input, but what else a rule may need to know;
- anything else: plain Python values, such as a shape, which become part of the graph.

A rule returns a node, or one for each output, with None for an output that it does not give.
It raises `Declined` for a use that it cannot express, and ValueError for operands that do not fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.lib.array_utils import normalize_axis_index

from ....graph.dtypes import Array
from ....graph.node import Node, constant
from ....ops import op
from ....ops.steps import as_dtype, reshaped, sliced

Ints = Sequence[int]
Rule = Callable[..., Node | Sequence[Node | None]]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, Rule] = {}  # by operator, as in "Gelu" or "com.microsoft.Gelu"


class Declined(Exception):
    """The node is valid ONNX, but cannot be written in this project's ops."""


@dataclass(frozen=True)
class WithValues:
    node: Node
    array: Array


@dataclass
class Context:
    opset: int
    outputs: int  # how many the node has
    table: Callable[[Array], Node]  # turns an array that the rule computed into a constant
    not_judged: str = ""  # the rule sets this if a runtime may rightly give another result


def rule(*operators: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(operators, function))
        return function

    return register


def apply(name: str, *operands: Node | float, **attrs: Any) -> Node:
    """Like `op`, but a Python number becomes a constant of the last tensor's dtype."""
    dtype = [x.dtype for x in operands if isinstance(x, Node)][-1]
    return op(name, *(x if isinstance(x, Node) else constant(x, dtype) for x in operands), **attrs)


def add_if_given(x: Node, y: Node | None) -> Node:
    return x if y is None else op("add", x, y)


def transpose(x: Node, axes: Ints) -> Node:
    return x if list(axes) == sorted(axes) else op("transpose", x, axes=axes)


def axis_of(x: Node, axis: int) -> int:
    return normalize_axis_index(axis, len(x.shape))


def along(x: Node, axis: int, like: Node) -> Node:
    """A vector, shaped so that it broadcasts along one axis of `like`."""
    return reshaped(x, (x.size, *[1] * (len(like.shape) - axis_of(like, axis) - 1)))


def slice_axis(x: Node, axis: int, start: int, stop: int, step: int = 1) -> Node:
    """Like `sliced`, but a slice of the whole axis adds no node."""
    is_whole = (start, stop, step) == (0, x.shape[axis], 1)
    return x if is_whole else sliced(x, axis, start, stop, step)


def positions(indices: WithValues, length: int) -> Node:
    """ONNX's indices, which may count from the end, as int32 from 0."""
    array, node = indices.array, as_dtype(indices.node, "int32")
    if array.size and not -length <= array.min() <= array.max() < length:
        raise ValueError(f"indices from {array.min()} to {array.max()}, for an axis of {length}")
    if (array < 0).any():
        return op("where", apply("less", node, 0), apply("add", node, length), node)
    return node
