"""Adapters for ONNX Runtime, PyTorch and JAX. Each library is an optional extra.

An adapter's module, such as `torch`, imports its library only when it is probed. The modules whose
names start with its name import the library at once. Of those, `_ops` and `_layers` give the
library's function for each op, and `_program` is the kernel.
"""

import ast
import importlib
from types import ModuleType
from typing import Any

from conformance import Unavailable
from conformance.support.importing import library_problem


def require(module: str, extra: str, oldest: str = "0") -> ModuleType:
    """Import a library of at least the `oldest` release, or say how to install one."""
    if problem := library_problem(module, oldest):
        raise Unavailable(problem, f"pip install 'backend-conformance[{extra}]'")
    return importlib.import_module(module)


def option_value(text: str) -> Any:
    """What an `--option` gives a library: a truth value, a number, or else the text itself."""
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (SyntaxError, ValueError):
        return text
