"""The op vocabulary. Ops take NumPy's names and meanings, where NumPy has them."""

from .binary import BINARY
from .record import Op
from .structural import STRUCTURAL
from .unary import UNARY

OPS: dict[str, Op] = {op.name: op for op in (*UNARY, *BINARY, *STRUCTURAL)}
