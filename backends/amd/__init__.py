"""AMD's backends: round trips of real machine code, an emulator for it, and the hardware.

`decoder` and `llvm` import tinygrad, so they and what uses them (`parser` and `roundtrip`) are
imported only after a backend has started it.
"""

from .backend import CdnaBackend, Rdna3Backend, Rdna4Backend
from .hardware import HardwareBackend

__all__ = ["CdnaBackend", "HardwareBackend", "Rdna3Backend", "Rdna4Backend"]
