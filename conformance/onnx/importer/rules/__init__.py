"""ONNX's operators in this project's ops. `base` says how to write a rule."""

from . import (  # noqa: F401  (importing a module registers its rules)
    attention,
    elementwise,
    indexing,
    layout,
    microsoft,
    microsoft_attention,
    normalisations,
    products,
    quantized,
    reductions,
    resize,
    windows,
)
from .base import RULES, Context, Declined, WithValues

__all__ = ["RULES", "Context", "Declined", "WithValues"]
