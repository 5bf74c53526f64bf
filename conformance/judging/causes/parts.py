"""What composite ops are usually built from.

This only orders and groups failures. An op is blamed for another only when both fail, so a backend
that builds its ops in some other way loses nothing.
"""

from ...ops import OPS, parts_of

__all__ = ["CARRIERS", "parts_of"]

# Ops that carry an operand to the op under test, or its result away.
CARRIERS = frozenset(op.name for op in OPS.values() if op.family in ("layout", "cast"))
