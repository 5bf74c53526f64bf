"""An interpreter for RDNA3 and RDNA4 machine code: in NumPy, with a fast path in C."""

from .dispatch import Program
from .memory import Buffer
from .steps import APPROXIMATE, bind
from .values import Unimplemented

__all__ = ["APPROXIMATE", "Buffer", "Program", "Unimplemented", "bind"]
