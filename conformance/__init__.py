"""A conformance suite for tensor backends.

The names here are the public API: all that an adapter or a file of cases needs.
"""

from .case import Case
from .graph import Graph, Node, constant, op, tensor
from .protocol import Backend, Capabilities, Check, Kernel, Unavailable, Unsupported, Violation
from .random import Random

__all__ = [
    "Backend",
    "Capabilities",
    "Case",
    "Check",
    "Graph",
    "Kernel",
    "Node",
    "Random",
    "Unavailable",
    "Unsupported",
    "Violation",
    "constant",
    "op",
    "tensor",
]
