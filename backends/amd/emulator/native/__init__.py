"""A fast path in C, for kernels with too few waves to hide NumPy's cost for each instruction.

It has only the common opcodes, and reports nothing. A wave stops before an instruction that is not
here or an access that would fault, and the emulator in NumPy takes it from there.
"""

from .running import ENDED, NativeKernel, interpreter

__all__ = ["ENDED", "NativeKernel", "interpreter"]
