"""Adapters for ONNX Runtime, PyTorch and JAX. Each library is an optional extra.

An adapter's module imports its library only when it is probed. The modules beside it import the
library at once: those ending in `_ops` and `_layers` name its own function for each op.
"""

import importlib
from types import ModuleType

from packaging.version import Version

from conformance import Unavailable


def require(module: str, extra: str, oldest: str = "0") -> ModuleType:
    """Import a library of at least the `oldest` release, or say how to install one."""
    remedy = f"pip install 'backend-conformance[{extra}]'"
    try:
        library = importlib.import_module(module)
    except ImportError as error:
        raise Unavailable(f"cannot import {module}: {error}", remedy) from error
    # A nightly build or a release candidate counts as the release that it leads to.
    if Version(Version(library.__version__).base_version) < Version(oldest):
        reason = f"{module} {library.__version__} is too old: {oldest} or later is needed"
        raise Unavailable(reason, remedy)
    return library
