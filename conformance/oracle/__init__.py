"""The oracle: the right answer in higher precision, and how far off an answer may be.

It shares no code with any backend. docs/reference/accuracy.md states the rules that it applies.
"""

from .judge import Oracle
from .propagate import Adjust, Usual

__all__ = ["Adjust", "Oracle", "Usual"]
