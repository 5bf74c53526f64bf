"""Adapters for ONNX Runtime, PyTorch and JAX. Each library is an optional extra.

An adapter's module imports its library only when it is probed. The modules beside it import the
library at once: those ending in `_ops` and `_layers` name its own function for each op.
"""

import importlib
from types import ModuleType

from conformance import Unavailable


def require(module: str, extra: str) -> ModuleType:
    """Import a library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"pip install 'backend-conformance[{extra}]'"
        raise Unavailable(f"cannot import {module}: {error}", remedy) from error
