"""A conformance suite for tensor backends.

The names here are the public API: all that an adapter or a file of cases needs.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .graph.case import Call, Case, CaseGroup, Level, Result
    from .graph.exceptions import Unavailable, Unsupported, Violation
    from .graph.graph import Graph, Update
    from .graph.node import Node, constant, tensor
    from .graph.profile import Profile
    from .graph.protocol import Backend, Capabilities, Check, Kernel, Kind
    from .graph.random import Random
    from .graph.size import Size
    from .ops import bind, op

__all__ = [
    "Backend",
    "Call",
    "Capabilities",
    "Case",
    "CaseGroup",
    "Check",
    "Graph",
    "Kernel",
    "Kind",
    "Level",
    "Node",
    "Profile",
    "Random",
    "Result",
    "Size",
    "Unavailable",
    "Unsupported",
    "Update",
    "Violation",
    "bind",
    "constant",
    "op",
    "tensor",
]
_MODULES = ("exceptions", "size", "profile", "case", "random", "node", "graph", "protocol")

if not TYPE_CHECKING:

    def __getattr__(name):
        """The names are loaded on first use, so that `conformance --help` waits for no NumPy."""
        if name in __all__:
            for module in (*(f".graph.{module}" for module in _MODULES), ".ops"):
                if name in (found := vars(importlib.import_module(module, __name__))):
                    return found[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
