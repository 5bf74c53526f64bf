"""Adapters for ONNX Runtime, PyTorch and JAX. Each library is an optional extra.

An adapter's module imports its library only when it is probed. The modules beside it import the
library at once: those ending in `_ops` and `_layers` name its own function for each op.
"""

import importlib
from types import ModuleType

from conformance import Unavailable
from conformance.support.importing import library_problem


def require(module: str, extra: str, oldest: str = "0") -> ModuleType:
    """Import a library of at least the `oldest` release, or say how to install one."""
    if problem := library_problem(module, oldest):
        raise Unavailable(problem, f"pip install 'backend-conformance[{extra}]'")
    return importlib.import_module(module)
