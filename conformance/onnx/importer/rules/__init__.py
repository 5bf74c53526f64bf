"""ONNX's operators in this project's ops. `base` says how to write a rule."""

from . import (  # noqa: F401  (importing a module registers its rules)
    attention,
    elementwise,
    indexing,
    layout,
    normalisations,
    products,
    quantized,
    reductions,
    resize,
    windows,
)
from .base import RULES, Context, Declined, Known

__all__ = ["RULES", "Context", "Declined", "Known"]
