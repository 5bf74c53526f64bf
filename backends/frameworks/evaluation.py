"""Writing each node in a framework's terms, in one of the ways that its users write it."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance import Node
from conformance.dtypes import FLOATS, INTEGERS
from conformance.ops import walk, with_sizes

from ..composites import Table
from ..spelling import Speller

AS_OPERATOR = "as an operator"
NESTED = "in a nested compiled function"
_OPERATORS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "power": "pow"},
    **{"floor_divide": "floordiv", "remainder": "mod", "matmul": "matmul"},
    **{"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le"},
    **{"greater": "gt", "greater_equal": "ge", "left_shift": "lshift", "right_shift": "rshift"},
    **{"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor", "bitwise_not": "invert"},
    **{"negative": "neg", "abs": "abs"},
}


def by_tensors(x: Any, *indices: Any, axes: Sequence[int]) -> Any:
    """The op `index`."""
    key: list[Any] = [slice(None)] * x.ndim
    for axis, each in zip(axes, indices, strict=True):
        key[axis] = each
    return x[tuple(key)]


def method(name: str) -> Callable[..., Any]:
    """An op as the method of that name on its first operand."""
    return lambda x, *others, **attrs: getattr(x, name)(*others, **attrs)


def _slice_from_the_end(
    x: Any, start: Sequence[int], stop: Sequence[int], step: Sequence[int]
) -> Any:
    spans = zip(start, stop, step, x.shape, strict=True)
    return x[
        tuple(slice(a - n if a < n else n, b - n if b < n else None, c) for a, b, c, n in spans)
    ]


def _take_from_the_end(x: Any, indices: Any, axis: int) -> Any:
    if not indices.ndim:  # PyTorch would read it as a Python integer, which it cannot compile
        return _take_from_the_end(x, indices[None], axis).squeeze(axis)
    return by_tensors(x, indices - x.shape[axis], axes=[axis])


# The ways that every framework has, by the phrase that a result's notes use for each.
COMMON_SPELLINGS: dict[str, Table] = {
    AS_OPERATOR: {name: getattr(operator, theirs) for name, theirs in _OPERATORS.items()},
    "with negative indices": {"slice": _slice_from_the_end, "take": _take_from_the_end},
}


@dataclass(frozen=True)
class Writer:
    """Evaluates nodes over a framework's values."""

    speller: Speller
    spellings: Mapping[str, Table]  # the ways that some ops have beside their plain one
    # call(way, is_nested, op, *operands, **attrs), where the plain way is "".
    call: Callable[..., Any]
    promote: Callable[[str, str], str]  # the framework's dtype for operands of two dtypes
    # Ops that need more than their operands, each called as function(node, *operands).
    special: Table
    most_nested: float = math.inf  # ops
    _nested: set[Node] = field(default_factory=set)

    def evaluate(
        self, roots: Sequence[Node], inputs: Sequence[Any], sizes: Mapping[str, Any]
    ) -> list[Any]:
        values: dict[Node, Any] = {}
        for node in walk(roots):
            if node.op == "input":
                values[node] = inputs[node.attrs["index"]]
            elif node.op == "constant":
                values[node] = self.call("", False, node.op, node.attrs["value"], dtype=node.dtype)
            elif node.op in self.special:
                values[node] = self.special[node.op](node, *(values[arg] for arg in node.args))
            else:
                values[node] = self._write(node, values, sizes)
        return [values[root] for root in roots]

    def _write(self, node: Node, values: Mapping[Node, Any], sizes: Mapping[str, Any]) -> Any:
        choose = self.speller.choose
        attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
        ways = [way for way, table in self.spellings.items() if node.op in table]
        way = "" if node.sizes or not ways else choose(node, *ways)
        operands = [values[arg] for arg in node.args]
        if node.op in _OPERATORS and len(operands) == 2 and node.op != "matmul":
            for position, (arg, other) in enumerate((node.args, node.args[::-1])):
                if _is_scalar(arg, other) and choose(node, "with a Python scalar"):
                    way, operands[position] = AS_OPERATOR, arg.attrs["value"]
                elif self._is_promotion(arg, other) and choose(node, "with implicit promotion"):
                    operands[position] = values[arg.args[0]]
        is_computing = bool(node.args) and not node.writable and not node.sizes
        are_tensors = not any(isinstance(x, int | float) for x in operands)
        can_nest = is_computing and are_tensors and len(self._nested) < self.most_nested
        if can_nest and choose(node, NESTED, "", ""):
            self._nested.add(node)
        attrs |= self.speller.axes(node)
        value = self.call(way, node in self._nested, node.op, *operands, **attrs)
        # This does nothing where the framework's own rule gives the dtype.
        return self.call("", False, "cast", value, dtype=node.dtype)

    def _is_promotion(self, arg: Node, other: Node) -> bool:
        """Whether the framework would make this cast by itself, beside the other operand."""
        if arg.op != "cast" or other.op in ("cast", "constant") or not (arg.shape and other.shape):
            return False
        source = arg.args[0].dtype
        is_alike = any(source in kind and arg.dtype in kind for kind in (FLOATS, INTEGERS))
        return is_alike and self.promote(source, other.dtype) == arg.dtype


def _is_scalar(arg: Node, other: Node) -> bool:
    """Python's integers stand for int64 at most."""
    is_number = arg.dtype in FLOATS + INTEGERS and arg.dtype != "uint64"
    return is_number and arg.op == "constant" and other.op != "constant"
