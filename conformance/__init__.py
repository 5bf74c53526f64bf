"""A conformance suite for tensor backends.

The names here are the public API: all that an adapter or a file of cases needs.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model.case import Case
    from .model.graph import Graph, Node, constant, op, tensor
    from .model.protocol import (
        Backend,
        Capabilities,
        Check,
        Kernel,
        Unavailable,
        Unsupported,
        Violation,
    )
    from .model.random import Random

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

if not TYPE_CHECKING:

    def __getattr__(name):
        """The names are loaded on first use, so that `conformance --help` waits for no NumPy."""
        if name in __all__:
            for module in (".model.protocol", ".model.random", ".model.graph", ".model.case"):
                if name in (found := vars(importlib.import_module(module, __name__))):
                    return found[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
