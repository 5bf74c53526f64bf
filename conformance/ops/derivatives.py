"""The three forms that an op's `derivative` can take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..graph.node import Node

# For an op that picks one of several tied elements: the axes along which they share its cotangent.
TiedAxes = Callable[[Node], tuple[int, ...]]


@dataclass(frozen=True)
class Partials:
    """For an elementwise op: its partial derivative by each operand, in NumPy and float64."""

    functions: Sequence[Callable[..., Any]]  # each takes all the operands
    # The usual formula cancels terms of this size, as 1 - tanh(x)^2 does, so errors are absolute.
    scale: float = 0
    exact: bool = False  # it is a small integer that is constant between kinks


@dataclass(frozen=True)
class Pullback:
    """`function(tape, node, position, cotangent)` builds the cotangent of one operand.

    The result may still be broadcast. It gets the bounds of the ops that it is built from.
    """

    function: Callable[..., Node]
    tied_axes: TiedAxes | None = None


@dataclass(frozen=True)
class Decomposition:
    """`function(tape, *operands, **attrs)` builds an equal graph, which is differentiated instead.

    Libraries have formulas of their own, so it also gets one derivative's error, unless `exact`.
    """

    function: Callable[..., Node]
    exact: bool = False
    tied_axes: TiedAxes | None = None


# A bare function is the derivative of an elementwise op of one operand.
Derivative = Partials | Pullback | Decomposition | Callable[..., Any]


def smooth(*functions: Callable[..., Any], scale: float = 0) -> Partials:
    return Partials(functions, scale)


def stepped(*functions: Callable[..., Any]) -> Partials:
    return Partials(functions, exact=True)
