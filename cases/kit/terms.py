"""Writing expressions with Python's operators."""

from dataclasses import dataclass
from functools import partialmethod

from conformance import Node, constant, op


@dataclass(frozen=True)
class Term:
    """A node that can be written with operators."""

    node: Node

    def apply(self, name: str, *others: "Term | float") -> "Term":
        return Term(op(name, self.node, *map(self.operand, others)))

    def operand(self, other: "Term | float") -> Node:
        return other.node if isinstance(other, Term) else constant(other, self.node.dtype)

    def to(self, dtype: str, name: str = "cast") -> "Term":
        return Term(op(name, self.node, dtype=dtype))

    __add__ = partialmethod(apply, "add")
    __sub__ = partialmethod(apply, "subtract")
    __mul__ = partialmethod(apply, "multiply")
    __truediv__ = partialmethod(apply, "divide")
    __floordiv__ = partialmethod(apply, "floor_divide")
    __mod__ = partialmethod(apply, "remainder")
    __and__ = partialmethod(apply, "bitwise_and")
    __or__ = partialmethod(apply, "bitwise_or")
    __xor__ = partialmethod(apply, "bitwise_xor")
    __lshift__ = partialmethod(apply, "left_shift")
    __rshift__ = partialmethod(apply, "right_shift")
    __lt__ = partialmethod(apply, "less")
    __gt__ = partialmethod(apply, "greater")
    __ge__ = partialmethod(apply, "greater_equal")
    __neg__ = partialmethod(apply, "negative")
    __invert__ = partialmethod(apply, "logical_not")
