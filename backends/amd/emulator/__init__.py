"""An interpreter for RDNA3 and RDNA4 machine code, which steps many waves at once in NumPy."""

from .dispatch import Program
from .memory import Buffer
from .steps import APPROXIMATE, bind
from .values import Unimplemented

__all__ = ["APPROXIMATE", "Buffer", "Program", "Unimplemented", "bind"]
