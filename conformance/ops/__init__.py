"""The op vocabulary. Ops take NumPy's names and meanings, where NumPy has them."""

from .activations import ACTIVATIONS
from .binary import BINARY
from .record import Elementwise, Op
from .structural import STRUCTURAL
from .unary import UNARY

ELEMENTWISE: dict[str, Elementwise] = {op.name: op for op in (*UNARY, *ACTIVATIONS, *BINARY)}
OPS: dict[str, Op] = {**ELEMENTWISE, **{op.name: op for op in STRUCTURAL}}
